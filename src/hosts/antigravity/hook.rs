//! Antigravity's hook JSON. It has no event for a prompt, so both of our hooks run before every model call.

use camino::Utf8Path;

use super::transcript;
use crate::host_api::event::{Audience, Event, Hooks, Slash, Trigger, Typed};
use crate::host_api::payload::Payload;
use crate::hosts::lifecycle;
use crate::presence::state;
use crate::sys::env;
use crate::sys::text::json_string;

pub static HOOKS: Hooks =
    Hooks { names: &["antigravity", "agy"], sigil: '/', trigger, reply, silence: "{}\n", transcript: None };

/// Both hooks and the model's shell have it.
pub const SESSION_VARIABLE: &str = "ANTIGRAVITY_CONVERSATION_ID";

const EVENT: &str = "PreInvocation";

/// Older versions do not name the event in the payload.
fn trigger(payload: &Payload, event: Option<&str>) -> Option<Trigger> {
    if event.is_some_and(|name| name != EVENT) {
        return None;
    }
    let audience = Audience::Session(session_id(payload));
    Some(Trigger { event: Event::ModelCall, name: EVENT, transcript: None, tail: None, audience })
}

fn session_id(payload: &Payload) -> Option<String> {
    env::var(SESSION_VARIABLE).or_else(|| payload.text("conversationId"))
}

/// The host parses this strictly: one unknown field fails the hook.
fn reply(_event: &str, context: &str, _message: Option<&str>) -> String {
    format!(r#"{{"injectSteps":[{{"ephemeralMessage":{}}}]}}"#, json_string(context))
}

/// An `/afk` that the human has only just typed.
///
/// `lastUserInput` stays the same at every model call, also in a turn that a timer starts hours later. So the command
/// counts only if the transcript shows that no model has answered it, and that it is newer than the state.
/// `/back` is never saved here, because a mistake in these guards would then end an absence.
pub fn typed(payload: &Payload) -> Option<Typed> {
    // A subagent's first input is a task that a model wrote.
    if payload.text("parentConversationId").is_some_and(|id| !id.is_empty()) {
        return None;
    }
    // Versions before 1.4.7, and some editors, leave this field out.
    let from_payload = match payload.bytes("lastUserInput") {
        Some(input) => Some(afk_arguments(&input)?),
        None => None,
    };
    let input = transcript::unanswered_input(Utf8Path::new(&payload.text("transcriptPath")?))?;
    let from_transcript = afk_arguments(input.text.as_bytes())?;
    let found = state::read(&env::state_dir().ok()?);
    if found.is_ok_and(|found| found.state().is_some_and(|state| input.at <= state.since.at)) {
        return None;
    }
    // The transcript may hold a shortened copy of a long note.
    let arguments = from_payload.unwrap_or(from_transcript);
    Some(Typed { slash: Slash::Afk, arguments, event: EVENT, session: session_id(payload), is_tick: false })
}

/// What follows `/afk`, if `input` is that command. The host may have put it in a `USER_REQUEST` element.
fn afk_arguments(input: &[u8]) -> Option<Vec<u8>> {
    let text = String::from_utf8_lossy(input);
    let prompt = match text.trim_start().strip_prefix("<USER_REQUEST>") {
        Some(rest) => rest.rsplit_once("</USER_REQUEST>").map_or(rest, |(request, _)| request),
        None => &text,
    };
    match lifecycle::split_command(prompt, HOOKS.sigil)? {
        (Slash::Afk, rest) => Some(lifecycle::arguments(input, rest)),
        _ => None,
    }
}
