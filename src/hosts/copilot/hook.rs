//! Copilot CLI's hook payloads, which name neither their event nor the transcript.

use camino::Utf8PathBuf;

use super::transcript;
use crate::host_api::event::{Audience, Event, Hooks, Slash, Start, Trigger, Typed};
use crate::host_api::payload::Payload;
use crate::host_api::transcript::Tail;
use crate::hosts::lifecycle;
use crate::sys::env;
use crate::sys::error::Result;
use crate::sys::text::json_string;

pub static HOOKS: Hooks =
    Hooks { names: &["copilot"], sigil: '/', trigger, reply, silence: "", transcript: Some(&transcript::FORMAT) };

const PROMPT: &str = "userPromptSubmitted";

pub fn folder() -> Result<Utf8PathBuf> {
    env::folder("COPILOT_HOME", ".copilot")
}

/// sessionStart is not used: it comes with the first prompt anyway, and a resume loses its context.
fn trigger(payload: &Payload, _: Option<&str>) -> Option<Trigger> {
    let (name, event) = match payload.text("prompt") {
        Some(_) if is_subagent(payload) => (PROMPT, Event::Start(Start::Subagent)),
        Some(prompt) => (PROMPT, if command(&prompt).is_some() { Event::NotOurs } else { Event::Prompt }),
        None => payload.text("toolName").map(|_| ("postToolUse", Event::AfterTools))?,
    };
    if is_subagent(payload) {
        // It has no transcript of its own, so it is told only at its start.
        return Some(Trigger { event, name, transcript: None, tail: None, audience: Audience::Subagent(None) });
    }
    let id = payload.text("sessionId");
    let transcript =
        folder().ok().zip(id.as_ref()).map(|(home, id)| home.join(format!("session-state/{id}/events.jsonl")));
    // The file can be missing for a whole first turn, and a repeated notice is better than none.
    let tail = transcript.as_ref().filter(|path| !path.exists()).map(|_| Tail { is_whole: true, ..Tail::default() });
    Some(Trigger { event, name, transcript, tail, audience: Audience::Session(id) })
}

/// No field of a reply reaches the human.
fn reply(_event: &str, context: &str, _message: Option<&str>) -> String {
    format!(r#"{{"additionalContext":{}}}"#, json_string(context))
}

pub fn typed(payload: &Payload) -> Option<Typed> {
    // A subagent's task, which a model wrote, arrives as a prompt too.
    let raw = payload.bytes("prompt").filter(|_| !is_subagent(payload))?;
    let prompt = String::from_utf8_lossy(&raw);
    let (slash, rest) = command(&prompt)?;
    let (arguments, session) = (lifecycle::arguments(&raw, rest), payload.text("sessionId"));
    Some(Typed { slash, arguments, event: PROMPT, session, is_tick: false })
}

fn is_subagent(payload: &Payload) -> bool {
    payload.bytes("agentId").is_some()
}

/// Where a skill of ours has the host put what was typed.
pub fn arguments_block(name: &str) -> String {
    format!("\n<afkswitch {name}>\n$ARGUMENTS\n</afkswitch>\n")
}

/// The terminal sends a skill's expansion, and `-p` the bare words.
fn command(prompt: &str) -> Option<(Slash, &str)> {
    let Some(expansion) = prompt.strip_prefix("The user explicitly invoked the \"/") else {
        return lifecycle::split_command(prompt, '/');
    };
    let (name, skill) = expansion.split_once('"')?;
    let (_, rest) = skill.split_once(&format!("\n<afkswitch {name}>\n"))?;
    // A prompt too long to keep has lost the closing tag, and its note is refused for its length.
    Some((lifecycle::slash(name)?, rest.rsplit_once("\n</afkswitch>").map_or(rest, |(typed, _)| typed).trim()))
}
