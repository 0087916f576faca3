//! Gemini CLI's hook payloads.

use super::transcript;
use crate::host_api::event::{Audience, Event, Hooks, Slash, Trigger, Typed};
use crate::host_api::payload::Payload;
use crate::hosts::lifecycle;

pub static HOOKS: Hooks =
    Hooks { names: &["gemini"], sigil: '/', trigger, reply, silence: "", transcript: Some(&transcript::FORMAT) };

const PROMPT: &str = "BeforeAgent";

/// Starts the prompt of each command of ours, before the command's name.
pub const TAG: &str = "afkswitch:";

/// SessionStart is not used: its context is dropped after /clear, and can cost a resumed session its first prompt.
fn trigger(payload: &Payload, event: Option<&str>) -> Option<Trigger> {
    let name = event.map(str::to_owned).or_else(|| payload.text("hook_event_name"))?;
    let (name, event) = match name.as_str() {
        PROMPT if payload.text("prompt").is_some_and(|prompt| command(&prompt).is_some()) => (PROMPT, Event::NotOurs),
        PROMPT => (PROMPT, Event::Prompt),
        // A subagent's looks the same, but what it is told stays out of this transcript.
        "AfterTool" => ("AfterTool", Event::AfterTools),
        _ => return None,
    };
    // The model's shell gets no session id, so `afkswitch msg` knows none to ring.
    let audience = Audience::Session(None);
    Some(Trigger { event, name, transcript: payload.text("transcript_path").map(Into::into), tail: None, audience })
}

/// The host escapes `<` and `>` but not `&`. With that escaped too, the transcript gives a note back exactly.
fn reply(event: &str, context: &str, message: Option<&str>) -> String {
    lifecycle::reply(event, &context.replace('&', "&amp;"), message)
}

/// Only an expansion counts. Bare words reach this event from other tools' hooks too, and gain the text of any `@file`.
pub fn typed(payload: &Payload) -> Option<Typed> {
    if payload.text("hook_event_name")? != PROMPT {
        return None;
    }
    let raw = payload.bytes("prompt")?;
    let prompt = String::from_utf8_lossy(&raw);
    let (slash, rest) = command(&prompt)?;
    let (arguments, session) = (lifecycle::arguments(&raw, rest), payload.text("session_id"));
    Some(Typed { slash, arguments, event: PROMPT, session, is_tick: false })
}

/// A command with no `{{args}}` gets the typed line appended untouched, under whatever name the host gave it.
fn command(prompt: &str) -> Option<(Slash, &str)> {
    let slash = lifecycle::slash(prompt.strip_prefix(TAG)?.lines().next()?)?;
    let typed = prompt.split_once("\n\n/").and_then(|(_, line)| line.split_once(char::is_whitespace));
    Some((slash, typed.map_or("", |(_, rest)| rest.trim())))
}
