//! `msg allow`: what the hosts need before their agents can use the phone.

use super::transports::interface::ask;
use crate::hosts::installed::{self, Site};
use crate::install::plan::Plan;
use crate::install::programs::Programs;
use crate::install::rules::Rules;
use crate::presence::state;
use crate::sys::env;
use crate::sys::error::{Error, ErrorCode, Result};

pub fn run(is_yes: bool, say: fn(&str)) -> Result<()> {
    if !state::has_messaging(&env::state_dir()?) {
        return Err(Error::new(ErrorCode::NotSetUp, "no phone is set up", "Run `afkswitch msg setup --help` first."));
    }
    if offer(is_yes, say)? {
        let other = if advice(&installed::sites(&Programs::find()?)?).is_empty() { "" } else { "other " };
        say(&format!("Every {other}host has what messaging needs."));
        return Ok(());
    }
    Err(Error::new(
        ErrorCode::Usage,
        "some rules were not added",
        "Answer y at a terminal, or run `afkswitch msg allow --yes`.",
    ))
}

/// Adds the hook entries, which allow nothing, and each host's rules on a yes. Returns whether all are there.
pub fn offer(is_yes: bool, say: fn(&str)) -> Result<bool> {
    installed::create_unread_flag_folder()?;
    let entries = installed::plan_messaging(false)?;
    if !entries.is_empty() {
        entries.apply()?;
        say("Updated the hooks for messaging. Restart running sessions to use them.");
    }
    let mut has_all = true;
    let sites = installed::sites(&Programs::find()?)?;
    for (host, rules, _) in installed::rules(&sites) {
        let mut plan = Plan::default();
        rules.set(&mut plan, true)?;
        if plan.is_empty() {
            continue;
        }
        let (title, Rules { path, text: rules }) = (host.title, rules);
        say(&format!("\n{title} would stop at a permission prompt, or at its sandbox, before each message."));
        say(&format!(
            "These rules let it run these commands, which reach nobody but you. They go in {path}:\n\n{rules}"
        ));
        if is_yes || ask("Add them? [y/N]", "--yes").is_ok_and(|typed| ["y", "yes"].contains(&&*typed.to_lowercase())) {
            plan.apply()?;
            say("Added. Restart running sessions to use them. `afkswitch uninstall` removes them.");
        } else {
            has_all = false;
            say(&format!(
                "Not added, so {title} will stall when it tries to ask you. `afkswitch msg allow` asks again."
            ));
        }
    }
    advice(&sites).iter().for_each(|line| say(line));
    Ok(has_all)
}

/// For the hosts that cannot be given rules.
fn advice(sites: &[Site]) -> Vec<String> {
    let line = |Site { host, .. }: &Site| {
        let advice = host.setup.instead_of_rules()?;
        Some(format!(
            "{} has no rule this narrow, so it will ask before each message. To prevent that, {advice}.",
            host.title
        ))
    };
    sites.iter().filter_map(line).collect()
}
