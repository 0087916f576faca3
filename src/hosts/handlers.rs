//! Hooks that are declared in JSON as a `command`, with or without `args`.

use crate::host_api::setup::Probe;
use crate::install::invocation::{Invocation, Job};
use crate::install::layout::Layout;
use crate::install::shell::Shell;
use crate::sys::error::Result;

pub const START: &str = r#"{"hook_event_name":"SessionStart","source":"startup"}"#;

/// `start` is a payload for `presence-hook`, and `afk` a typed command for `slash`.
pub fn probes(layout: &Layout, start: &'static str, afk: &'static str) -> Result<Vec<Probe>> {
    probes_in(Shell::System, layout, start, afk)
}

pub fn probes_in(shell: Shell, layout: &Layout, start: &'static str, afk: &'static str) -> Result<Vec<Probe>> {
    let mut found = layout.found()?;
    // What the user has put around a command could make it write their real state.
    found.retain(|found| matches!(found.job, Job::Notice | Job::Slash) && !found.is_wrapped);
    found.sort_by(|a, b| (a.job, &a.words).cmp(&(b.job, &b.words)));
    found.dedup_by(|a, b| a.words == b.words);
    let probe = |Invocation { job, program, words, handler, .. }| {
        let line = handler["command"].as_str().filter(|_| handler.get("args").is_none());
        let is_slash = job == Job::Slash;
        Probe {
            program,
            argv: line.map_or(words, |line| shell.argv(line)),
            payload: if is_slash { afk } else { start },
            is_slash,
        }
    };
    Ok(found.into_iter().map(probe).collect())
}
