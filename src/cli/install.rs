//! `install`, and what `uninstall` shares with it.

use std::process::ExitCode;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::terminal::print;
use crate::host_api::host::Host;
use crate::hosts;
use crate::hosts::installed::{self, Site};
use crate::install::plan::Plan;
use crate::install::programs::Programs;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{platform, text};

/// The flags that say where `install` and `uninstall` act.
#[derive(clap::Args)]
pub struct Selection {
    /// A host to act on; may be repeated
    #[arg(long = "host", value_name = "HOST", ignore_case = true, value_parser = host_names())]
    hosts: Vec<&'static Host>,
    /// Act on the current repository instead of your home folder (Claude Code only)
    #[arg(long)]
    pub project: bool,
    /// Show the change without making it
    #[arg(long)]
    pub dry_run: bool,
}

/// The flags of `install`.
#[derive(clap::Args)]
pub struct InstallArguments {
    #[command(flatten)]
    selection: Selection,
    /// Leave out the clickable line above Claude Code's prompt
    #[arg(long, overrides_with = "switch")]
    no_switch: bool,
    /// Bring that line back
    #[arg(long)]
    switch: bool,
    /// While you are away, say no to each permission or question dialog, so that the agent goes on
    #[arg(long, overrides_with = "no_decline_dialogs")]
    decline_dialogs: bool,
    /// Let dialogs wait for you again
    #[arg(long)]
    no_decline_dialogs: bool,
}

fn host_names() -> impl TypedValueParser<Value = &'static Host> {
    let names = hosts::ALL.iter().map(|host| PossibleValue::new(host.name()).aliases(&host.hooks.names[1..]));
    PossibleValuesParser::new(names).try_map(|name| hosts::named(&name).ok_or("no such host"))
}

impl Selection {
    pub fn is_plain(&self) -> bool {
        self.hosts.is_empty() && !self.project
    }

    /// What was named, or else every host.
    pub fn sites(&self, programs: &Programs) -> Result<Vec<Site>> {
        if self.project && !self.hosts.iter().all(|host| host.setup.has_projects()) {
            let what = format!("--project works only for {}", hosts::DEFAULT.title);
            return Err(Error::new(ErrorCode::Usage, what, "Install other hosts without it."));
        }
        let is_meant = |host: &&&Host| match self.hosts.as_slice() {
            [] => !self.project || host.setup.has_projects(),
            named => named.contains(host),
        };
        hosts::ALL.iter().filter(is_meant).map(|host| Site::read(host, programs, self.project)).collect()
    }

    /// Makes all the plans or none, or else shows them. Each comes with its site and the words for its being done.
    pub fn carry_out(&self, plans: Vec<(&Site, Plan, String)>) -> Result<Vec<String>> {
        let mut whole = Plan::default();
        let mut lines = Vec::new();
        for (site, plan, done) in plans {
            let title =
                format!("{}{}", site.host.title, if site.options.project { ", in this repository" } else { "" });
            let kept: String = plan.backups().map(|backup| format!(" The earlier file is kept as {backup}.")).collect();
            let is_shown = self.dry_run && !plan.is_empty();
            lines.push(if is_shown {
                format!("{title}:\n{}", plan.describe())
            } else {
                format!("{title}: {done}.{kept}")
            });
            whole.extend(plan);
        }
        if !self.dry_run {
            whole.apply()?;
        } else if !whole.is_empty() {
            lines.push("Nothing was changed. Run it again without --dry-run to go ahead.".into());
        }
        Ok(lines)
    }
}

pub fn run(arguments: InstallArguments) -> Result<ExitCode> {
    let (selection, programs) = (&arguments.selection, Programs::find()?);
    if !platform::is_executable(&programs.hook) {
        let what = format!("{} is missing", programs.hook);
        return Err(Error::new(ErrorCode::NoBinary, what, "Install both binaries into one folder."));
    }
    let is_meant = |site: &Site| {
        !selection.is_plain() || site.is_installed || (!site.host.is_experimental && site.host.setup.is_found())
    };
    let (mut sites, others): (Vec<_>, Vec<_>) = selection.sites(&programs)?.into_iter().partition(is_meant);
    if selection.is_plain() {
        sites.extend(
            installed::sites(&programs)?.into_iter().filter(|site| site.options.project && site.is_safe_to_refresh),
        );
    }
    for Site { options, .. } in &mut sites {
        options.programs = programs.clone();
        options.switch = !arguments.no_switch && (arguments.switch || options.switch);
        options.decline_dialogs =
            !arguments.no_decline_dialogs && (arguments.decline_dialogs || options.decline_dialogs);
    }
    let (mut plans, mut notes, mut next) = (Vec::new(), Vec::new(), Vec::new());
    for site in &sites {
        let (layout, plan) = (site.layout()?, site.plan()?);
        let done = match (plan.is_empty(), site.is_installed) {
            (true, _) if !layout.is_installed() => "installed from its marketplace, so there is nothing to add".into(),
            (true, _) => "already up to date".into(),
            (false, true) => "updated".into(),
            (false, false) => format!("installed, with its hooks in {}", layout.hooks_file),
        };
        notes.extend(remarks(site, &arguments));
        if !selection.dry_run {
            notes.extend(
                layout
                    .edited()
                    .iter()
                    .map(|command| format!("Warning: replaced a hook that was edited to run: {command}")),
            );
            next.extend((!plan.is_empty()).then(|| format!("Next: {}", layout.next)));
        }
        plans.push((site, plan, done));
    }
    #[cfg(feature = "msg")]
    if !selection.dry_run && sites.iter().any(|site| site.options.messaging) {
        installed::create_unread_flag_folder()?;
    }
    let mut lines = selection.carry_out(plans)?;
    let mut problems: Vec<_> = sites.iter().flat_map(|site| site.host.setup.rivals()).collect();
    if !selection.dry_run {
        problems.extend(sites.iter().flat_map(|site| site.host.setup.obstacles().unwrap_or_else(|error| vec![error])));
        problems.extend(installed::messaging_gaps());
    }
    for warning in problems.iter().map(|problem| format!("Warning: {problem}")) {
        if !notes.contains(&warning) {
            notes.push(warning);
        }
    }
    lines.extend(notes);
    lines.extend(others.iter().filter(|site| site.host.setup.is_found()).map(|Site { host, .. }| {
        format!("Found {}, which is experimental: `afkswitch install --host {}` adds it.", host.title, host.name())
    }));
    next.dedup();
    say(&[lines, next].concat())?;
    if sites.is_empty() {
        return Err(Error::new(
            ErrorCode::NoHost,
            format!("{} was not found, so nothing was installed", hosts::DEFAULT.title),
            format!("Name a host, as in `afkswitch install --host {}`.", hosts::DEFAULT.name()),
        ));
    }
    Ok(ExitCode::SUCCESS)
}

/// Declining is said at every install, since it changes what an agent may do unattended.
fn remarks(site: &Site, arguments: &InstallArguments) -> Option<String> {
    let title = site.host.title;
    if arguments.decline_dialogs && !site.can_decline() {
        return Some(format!("Warning: {title} cannot decline dialogs, so they still wait for you there."));
    }
    (site.options.decline_dialogs && !arguments.selection.dry_run).then(|| {
        format!(
            "While you are away, {title}'s dialogs are declined. `afkswitch install --no-decline-dialogs` ends that."
        )
    })
}

pub fn say(lines: &[String]) -> Result<ExitCode> {
    lines.iter().try_fold(ExitCode::SUCCESS, |_, line| print(&text::lines(line)))
}
