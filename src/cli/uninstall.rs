//! `uninstall`.

use std::process::ExitCode;

use super::install::{Selection, say};
use crate::hosts::installed::Site;
use crate::install::plan::Plan;
use crate::install::programs::Programs;
use crate::install::{leftovers, shared};
use crate::msg;
use crate::presence::state;
use crate::sys::env;
use crate::sys::error::Result;

/// The flags of `afkswitch uninstall`.
#[derive(clap::Args)]
pub struct UninstallArguments {
    #[command(flatten)]
    selection: Selection,
    /// Means nothing here, but scripts pass `install`'s flags.
    #[arg(long = "no-switch", hide = true)]
    _no_switch: bool,
}

pub fn run(UninstallArguments { selection, .. }: UninstallArguments) -> Result<ExitCode> {
    let sites = selection.sites(&Programs::find()?)?;
    let mut plans = Vec::new();
    for site in &sites {
        let mut plan = Plan::default();
        let layout = site.layout()?;
        let rules = site.host.setup.rules()?.filter(|_| !selection.project);
        // These go first, because the edits that follow need the same names for their own temp files.
        leftovers::remove(&mut plan, &layout, rules.as_ref().map(|rules| rules.path.as_path()));
        if let Some(rules) = rules {
            rules.set(&mut plan, false)?;
        }
        // Last, since the folders that were made for it go with it once they are empty.
        layout.uninstall(&mut plan)?;
        plans.extend((!plan.is_empty()).then(|| (site, plan, "removed".into())));
    }
    let is_nothing = plans.is_empty();
    let mut lines = selection.carry_out(plans)?;
    if is_nothing {
        lines.push(format!(
            "Nothing to remove from {}.",
            if selection.project { "this repository" } else { "your own settings" }
        ));
    }
    let mut left: Vec<_> = sites.iter().flat_map(|site| site.host.setup.left_installed(selection.project)).collect();
    if !selection.dry_run && !selection.project {
        left.extend(sites.iter().flat_map(backups));
    }
    if selection.is_plain() {
        left.extend(data());
    }
    if !left.is_empty() {
        lines.push("Left in place:".into());
        lines.extend(left.iter().map(|line| format!("  {line}")));
    }
    if !is_nothing && !selection.dry_run {
        lines.push("Next: restart any running sessions.".into());
    }
    say(&lines)
}

fn backups(site: &Site) -> Vec<String> {
    let rules = site.host.setup.rules().ok().flatten().map(|rules| rules.path);
    let files = site.layout().ok().map(|layout| layout.hooks_file).into_iter().chain(rules);
    let backups = files.map(|path| shared::backup_of(&path)).filter(|backup| backup.exists());
    backups
        .map(|backup| format!("{backup}: that file as it was before afkswitch. Delete it if you have no use for it."))
        .collect()
}

fn data() -> Vec<String> {
    let state = env::state_dir().ok().filter(|dir| dir.exists()).map(|dir| {
        let is_away = state::read(&dir).is_ok_and(|found| found.absence().is_some());
        format!(
            "{dir}: your state{}. Delete it to start afresh.",
            if is_away { ", in which you are still marked away" } else { "" }
        )
    });
    let config = msg::config_folder().ok().filter(|folder| folder.exists());
    state
        .into_iter()
        .chain(config.map(|folder| format!("{folder}: your messaging settings. Delete it to forget them.")))
        .collect()
}
