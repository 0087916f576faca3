//! `presence-hook`: host JSON, a typed event, a pure decision, host JSON. It only ever reads.

mod decide;
#[cfg(test)]
#[path = "../../tests/support/records.rs"]
mod records;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use std::io::{self, Write};

use crate::host_api::event::{Event, Hooks};
use crate::host_api::payload::Payload;
use crate::host_api::transcript::Tail;
use crate::hosts;
use crate::presence::{note, notice, state};
use crate::sys::{env, platform};

pub fn main() {
    // Hosts show stderr and treat a failure as a reason to warn or to block the prompt.
    std::panic::set_hook(Box::new(|_| std::process::exit(0)));
    platform::give_up_after_a_second();
    if let Some(reply) = answer() {
        let _ = io::stdout().write_all(reply.as_bytes());
    }
}

fn answer() -> Option<String> {
    // Read first, whatever follows: Codex fails a hook that leaves its input unread.
    let payload = Payload::read(io::stdin().lock())?;
    let (hooks, event) = arguments(std::env::args().skip(1))?;
    let trigger = (hooks.trigger)(&payload, event.as_deref())?;
    let dir = env::state_dir().ok()?;
    let found = state::read(&dir).ok()?;
    let state = found.state()?;
    let tail = || Tail::read(trigger.transcript.as_deref()?, hooks.transcript?, |_| {}).ok();
    if !decide::speaks(state, trigger.event, tail) {
        return None;
    }
    let reminder = (state.is_away() && trigger.event != Event::AfterTools).then(|| {
        let note = note::aside(state.note(), 60);
        format!("afkswitch: you are marked away{note}. Type {}back if you are here.", hooks.sigil)
    });
    Some((hooks.reply)(trigger.name, &notice::render(state, state::has_messaging(&dir)), reminder.as_deref()) + "\n")
}

/// `--host` and `--event`, or `None` for anything else. Shared with `afkswitch slash`, which must not exit 2 either.
pub fn arguments(mut words: impl Iterator<Item = String>) -> Option<(&'static Hooks, Option<String>)> {
    let (mut hooks, mut event) = (hosts::HOOKS[0], None);
    while let Some(word) = words.next() {
        let (flag, value) = match word.split_once('=') {
            Some((flag, value)) => (flag, value.to_owned()),
            None => (word.as_str(), words.next()?),
        };
        match flag {
            "--host" => hooks = hosts::hooks_named(&value)?,
            "--event" => event = Some(value),
            _ => return None,
        }
    }
    Some((hooks, event))
}
