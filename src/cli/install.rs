//! `install` and `uninstall`.

use std::process::ExitCode;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::terminal::print;
use crate::host_api::host::Host;
use crate::hosts;
use crate::install::layout::Options;
use crate::install::plan::Plan;
use crate::install::programs::Programs;
use crate::msg;
use crate::presence::state;
use crate::sys::env;
use crate::sys::error::{Error, Result};
use crate::sys::{platform, text};

#[derive(clap::Args)]
pub struct Arguments {
    /// A host to act on; may be repeated
    #[arg(long = "host", value_name = "HOST", ignore_case = true, value_parser = host_names())]
    hosts: Vec<&'static Host>,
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

fn host_names() -> impl TypedValueParser<Value = &'static Host> {
    let names = hosts::ALL.iter().map(|host| PossibleValue::new(host.name()).aliases(&host.hooks.names[1..]));
    PossibleValuesParser::new(names).try_map(|name| hosts::named(&name).ok_or("no such host"))
}

impl Arguments {
    fn resolve(&self, unnamed: &[&'static Host]) -> Result<(Vec<&'static Host>, Options)> {
        let mut hosts = match (self.hosts.is_empty(), self.project) {
            (true, true) => vec![hosts::DEFAULT],
            (true, false) => unnamed.to_vec(),
            (false, _) => self.hosts.clone(),
        };
        hosts.sort_by_key(|host| hosts::ALL.iter().position(|listed| listed == host));
        hosts.dedup();
        if self.project && !hosts.iter().all(|host| host.setup.has_projects()) {
            return Err(Error::new(
                "usage",
                format!("--project works only for {}", hosts::DEFAULT.title),
                "Install other hosts without it.",
            ));
        }
        Ok((hosts, Options { programs: Programs::find()?, project: self.project, switch: !self.no_switch }))
    }
}

pub fn install(arguments: Arguments) -> Result<ExitCode> {
    let (experimental, stable): (Vec<_>, Vec<_>) =
        hosts::ALL.iter().copied().filter(|host| host.setup.is_found()).partition(|host| host.is_experimental);
    let (hosts, options) = arguments.resolve(&stable)?;
    if !platform::is_executable(&options.programs.hook) {
        let what = format!("{} is missing", options.programs.hook);
        return Err(Error::new("no_binary", what, "Install both binaries into one folder."));
    }
    let mut plans = Vec::new();
    for &host in &hosts {
        let layout = host.setup.layout(&options)?;
        let mut plan = Plan::default();
        layout.install(&mut plan)?;
        plans.push((host, layout, plan));
    }
    let is_pending = arguments.dry_run && plans.iter().any(|(.., plan)| !plan.is_empty());
    let mut next = Vec::new();
    for (host, layout, plan) in plans {
        let place = &layout.hooks_file;
        carry_out(
            host,
            plan,
            arguments.dry_run,
            &format!("installed, with its hooks in {place}"),
            "already up to date",
        )?;
        for rival in host.setup.rivals() {
            say(&format!("Warning: {rival}"))?;
        }
        next.push(format!("Next: {}", layout.next));
    }
    for missing in msg::rule_checks().into_iter().filter_map(Result::err) {
        say(&format!("Warning: {missing}"))?;
    }
    for host in experimental.into_iter().filter(|_| arguments.hosts.is_empty() && !arguments.project) {
        if !host.setup.layout(&options)?.is_installed() {
            say(&format!(
                "Found {}, which is experimental: `afkswitch install --host {}` adds it.",
                host.title,
                host.name()
            ))?;
        } else {
            say(&format!("{} is left as it is: `afkswitch install --host {}` updates it.", host.title, host.name()))?;
        }
    }
    if hosts.is_empty() {
        return Err(Error::new(
            "no_host",
            format!("{} was not found, so nothing was installed", hosts::DEFAULT.title),
            format!("Name a host, as in `afkswitch install --host {}`.", hosts::DEFAULT.name()),
        ));
    }
    say(&if is_pending { DRY_RUN.into() } else { next.join("\n") })
}

pub fn uninstall(arguments: Arguments) -> Result<ExitCode> {
    let (hosts, options) = arguments.resolve(hosts::ALL)?;
    let mut plans = Vec::new();
    for &host in &hosts {
        let mut plan = Plan::default();
        host.setup.layout(&options)?.uninstall(&mut plan)?;
        if let (false, Some(rules)) = (arguments.project, host.setup.rules()?) {
            rules.set(&mut plan, false)?;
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
    } else if env::state_dir().and_then(|dir| state::read(&dir)).is_ok_and(|found| found.absence().is_some()) {
        "Next: restart any running sessions. You are still marked away, until `afkswitch back`."
    } else {
        "Next: restart any running sessions. Your state folder is left as it is."
    };
    for (host, plan) in plans {
        carry_out(host, plan, arguments.dry_run, "removed", "")?;
    }
    say(last)?;
    for left in hosts.iter().flat_map(|host| host.setup.left_installed(arguments.project)) {
        say(&left)?;
    }
    Ok(ExitCode::SUCCESS)
}

const DRY_RUN: &str = "Nothing was changed. Run it again without --dry-run to go ahead.";

fn carry_out(host: &Host, plan: Plan, dry_run: bool, done: &str, unchanged: &str) -> Result<ExitCode> {
    let title = host.title;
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
