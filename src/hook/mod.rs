//! `presence-hook` reads a host's JSON, decides whether the model must be told anything, and replies. It writes no file.

mod decide;
#[cfg(test)]
#[path = "../../tests/support/records.rs"]
mod records;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use std::io::{self, Write};

use crate::host_api::event::{Audience, Event, Hooks};
use crate::host_api::payload::Payload;
use crate::host_api::transcript::Tail;
use crate::hosts;
use crate::presence::notice::Phone;
use crate::presence::state::{self, State};
use crate::presence::{note, notice, unread_flag};
use crate::sys::{env, platform};

/// Always ends with status 0.
pub fn main() {
    // Hosts show stderr and treat a failure as a reason to warn or to block the prompt.
    std::panic::set_hook(Box::new(|_| std::process::exit(0)));
    platform::give_up_after_a_second();
    // The input is read before anything can go wrong, because Codex fails a hook that leaves its input unread.
    let payload = Payload::read(io::stdin().lock());
    let Some((hooks, event)) = arguments(std::env::args().skip(1)) else { return };
    let reply = payload.and_then(|payload| answer(hooks, &payload, event.as_deref()));
    let reply = reply.as_deref().unwrap_or(hooks.silence);
    if !reply.is_empty() {
        platform::ignore_broken_pipes();
        let _ = io::stdout().write_all(reply.as_bytes());
    }
}

fn answer(hooks: &Hooks, payload: &Payload, event: Option<&str>) -> Option<String> {
    let trigger = (hooks.trigger)(payload, event)?;
    let dir = env::state_dir().ok()?;
    let found = state::read(&dir).ok()?;
    let state = found.state()?;
    let format = if let Audience::Subagent(Some(own)) = trigger.audience { Some(own) } else { hooks.transcript };
    let tail = |scope| trigger.tail.or_else(|| Tail::read(trigger.transcript.as_deref()?, format?, scope).ok());
    let speaks = decide::speaks(state, trigger.event, tail);
    let mut context = Vec::new();
    let mut message = None;
    match &trigger.audience {
        Audience::Subagent(_) if speaks => context.push(notice::render_for_subagent(state, state::has_messaging(&dir))),
        Audience::Subagent(_) => {}
        Audience::Session(id) => {
            // The notice comes first, because it is recognized in the transcript by how the context starts.
            if speaks {
                context.push(notice::render(state, Phone::of(&dir, hosts::is_watched(hooks))));
            }
            if state.is_away()
                && trigger.event != Event::NotOurs
                && id.as_ref().is_some_and(|id| unread_flag::has_unread(&dir, id))
            {
                context.push(unread_flag::WAKE_LINE.into());
            }
            if speaks && state.is_away() && trigger.event != Event::AfterTools {
                message = Some(reminder(state, hooks.sigil));
            }
        }
    }
    if context.is_empty() {
        return None;
    }
    Some((hooks.reply)(trigger.name, &context.join("\n\n"), message.as_deref()) + "\n")
}

/// The line for a human who is back and forgot to say so.
fn reminder(state: &State, sigil: char) -> String {
    format!("afkswitch: you are marked away{}. Type {sigil}back if you are here.", note::aside(state.note(), 60))
}

/// Parses `--host` and `--event`, and gives `None` for anything else. `afkswitch slash` uses this too, because a usage
/// error from clap would exit with 2, which blocks the prompt.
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
