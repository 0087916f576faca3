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

use camino::Utf8PathBuf;

use crate::env::Env;
use crate::hosts::Host;
use crate::payload::Payload;
use crate::transcript::Tail;
use crate::{notice, platform, state, text};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Event {
    Start(Start),
    Prompt,
    AfterTools,
    /// One model call, in a host that forgets the notice afterwards.
    ModelCall,
    /// A subagent's event, or our own command, which `afkswitch slash` answers once it has saved.
    NotOurs,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Start {
    Fresh,
    Resume,
    Compact,
    Fork,
}

/// One run of the hook, in words that belong to no host.
pub struct Call {
    pub event: Event,
    /// The host's name for the event, which its reply must repeat.
    pub name: &'static str,
    pub transcript: Option<Utf8PathBuf>,
}

pub fn main() {
    // Hosts show stderr and treat a failure as a reason to warn or to block the prompt.
    std::panic::set_hook(Box::new(|_| std::process::exit(0)));
    platform::give_up_after_a_second();
    if let Some(reply) = answer(Env::of_process()) {
        let _ = io::stdout().write_all(reply.as_bytes());
    }
}

fn answer(env: Env) -> Option<String> {
    // Read first, whatever follows: Codex fails a hook that leaves its input unread.
    let payload = Payload::read(io::stdin().lock())?;
    let (host, event) = arguments(std::env::args().skip(1))?;
    let call = host.call(&payload, event.as_deref())?;
    let dir = env.state_dir().ok()?;
    let found = state::read(&dir).ok()?;
    let state = found.state()?;
    let tail = || Tail::read(call.transcript.as_deref()?, host.transcript_format()?, |_| {}).ok();
    if !decide::speaks(state, call.event, tail) {
        return None;
    }
    let reminder = (state.is_away() && call.event != Event::AfterTools).then(|| {
        let note = text::aside(state.note(), 60);
        format!("afkswitch: you are marked away{note}. Type {} if you are here.", host.typed("back"))
    });
    Some(host.reply(call.name, &notice::render(state, state::has_messaging(&dir)), reminder.as_deref()))
}

/// `--host` and `--event`, or `None` for anything else. Shared with `afkswitch slash`, which must not exit 2 either.
pub fn arguments(mut words: impl Iterator<Item = String>) -> Option<(Host, Option<String>)> {
    let (mut host, mut event) = (Host::Claude, None);
    while let Some(word) = words.next() {
        let (flag, value) = match word.split_once('=') {
            Some((flag, value)) => (flag, value.to_owned()),
            None => (word.as_str(), words.next()?),
        };
        match flag {
            "--host" => host = Host::named(&value)?,
            "--event" => event = Some(value),
            _ => return None,
        }
    }
    Some((host, event))
}
