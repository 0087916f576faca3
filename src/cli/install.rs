//! `install` and `uninstall`.

use std::process::ExitCode;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::print;
use crate::env::Env;
use crate::error::{Error, Result};
use crate::hosts::{Host, claude};
use crate::install::{Options, Plan, Programs};
use crate::{msg, platform, state, text};

#[derive(clap::Args)]
pub struct Arguments {
    /// A host to act on; may be repeated
    #[arg(long = "host", value_name = "HOST", ignore_case = true, value_parser = host_names())]
    hosts: Vec<Host>,
    /// Act on the current repository instead of your home folder (Claude Code only)
    #[arg(long)]
    project: bool,
    /// Show the change without making it
    #[arg(long)]
    dry_run: bool,
    /// Install without the clickable line above Claude Code's prompt
    #[arg(long)]
    no_switch: bool,
}

fn host_names() -> impl TypedValueParser<Value = Host> {
    let names =
        Host::ALL.map(|host| PossibleValue::new(host.name()).aliases((host == Host::Antigravity).then_some("agy")));
    PossibleValuesParser::new(names).try_map(|name| Host::named(&name).ok_or("no such host"))
}

impl Arguments {
    fn resolve(&self, env: Env, unnamed: &[Host]) -> Result<(Vec<Host>, Options)> {
        let mut hosts = match (self.hosts.is_empty(), self.project) {
            (true, true) => vec![Host::Claude],
            (true, false) => unnamed.to_vec(),
            (false, _) => self.hosts.clone(),
        };
        hosts.sort();
        hosts.dedup();
        if self.project && hosts != [Host::Claude] {
            return Err(Error::new("usage", "--project works only for Claude Code. Install other hosts without it."));
        }
        Ok((hosts, Options { programs: Programs::find(env)?, project: self.project, switch: !self.no_switch }))
    }
}

pub fn install(env: Env, arguments: Arguments) -> Result<ExitCode> {
    let (experimental, stable): (Vec<_>, Vec<_>) =
        Host::ALL.into_iter().filter(|host| host.is_found(env)).partition(|host| host.is_experimental());
    let (hosts, options) = arguments.resolve(env, &stable)?;
    if !platform::is_executable(&options.programs.hook) {
        let message = format!("{} is missing. Install both binaries into one folder.", options.programs.hook);
        return Err(Error::new("no_binary", message));
    }
    let mut plans = Vec::new();
    for &host in &hosts {
        let layout = host.layout(env, &options)?;
        let mut plan = Plan::default();
        layout.install(&mut plan)?;
        plans.push((host, layout, plan));
    }
    let is_pending = arguments.dry_run && plans.iter().any(|(.., plan)| !plan.is_empty());
    let mut next = Vec::new();
    for (host, layout, plan) in plans {
        let place = layout.hooks_file();
        carry_out(
            host,
            plan,
            arguments.dry_run,
            &format!("installed, with its hooks in {place}"),
            "already up to date",
        )?;
        for rival in host.rivals(env) {
            say(&format!("Warning: {rival}"))?;
        }
        next.push(format!("Next: {}", layout.next));
    }
    for missing in msg::rule_checks(env).into_iter().filter_map(Result::err) {
        say(&format!("Warning: {missing}"))?;
    }
    for host in experimental.into_iter().filter(|_| arguments.hosts.is_empty() && !arguments.project) {
        if !host.layout(env, &options)?.has_folder() {
            say(&format!(
                "Found {}, which is experimental: `afkswitch install --host {}` adds it.",
                host.title(),
                host.name()
            ))?;
        } else {
            say(&format!("{} is left as it is: `afkswitch install --host {}` updates it.", host.title(), host.name()))?;
        }
    }
    if hosts.is_empty() {
        let message = "Claude Code was not found, so nothing was installed. Name a host, as in `afkswitch install --host claude`.";
        return Err(Error::new("no_host", message));
    }
    say(&if is_pending { DRY_RUN.into() } else { next.join("\n") })
}

pub fn uninstall(env: Env, arguments: Arguments) -> Result<ExitCode> {
    let (hosts, options) = arguments.resolve(env, &Host::ALL)?;
    let mut plans = Vec::new();
    for &host in &hosts {
        let mut plan = Plan::default();
        host.layout(env, &options)?.uninstall(&mut plan)?;
        if !arguments.project {
            host.set_rules(env, &mut plan, false)?;
        }
        plans.push((host, plan));
    }
    plans.retain(|(_, plan)| !plan.is_empty());
    let last = if plans.is_empty() && arguments.project {
        "Nothing to remove from this repository."
    } else if plans.is_empty() {
        "Nothing to remove from your own settings."
    } else if arguments.dry_run {
        DRY_RUN
    } else if env.state_dir().and_then(|dir| state::read(&dir)).is_ok_and(|found| found.absence().is_some()) {
        "Next: restart any running sessions. You are still marked away, until `afkswitch back`."
    } else {
        "Next: restart any running sessions. Your state folder is left as it is."
    };
    for (host, plan) in plans {
        carry_out(host, plan, arguments.dry_run, "removed", "")?;
    }
    say(last)?;
    if hosts.contains(&Host::Claude) {
        for left in claude::plugin::left_installed(env, arguments.project) {
            say(&left)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

const DRY_RUN: &str = "Nothing was changed. Run it again without --dry-run to go ahead.";

fn carry_out(host: Host, plan: Plan, dry_run: bool, done: &str, unchanged: &str) -> Result<ExitCode> {
    let title = host.title();
    if plan.is_empty() {
        return say(&format!("{title}: {unchanged}."));
    }
    if dry_run {
        return say(&format!("{title}:\n{}", plan.describe().trim_end()));
    }
    let backups: String =
        plan.apply()?.iter().map(|backup| format!(" The earlier file is kept as {backup}.")).collect();
    say(&format!("{title}: {done}.{backups}"))
}

fn say(line: &str) -> Result<ExitCode> {
    print(&text::lines(line))
}
