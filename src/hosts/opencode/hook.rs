//! The payloads that our plugin, manifests/opencode/afkswitch.ts, writes. opencode itself has no command hooks.

use crate::host_api::event::{Audience, Event, Hooks, Trigger, Typed};
use crate::host_api::payload::Payload;
use crate::host_api::transcript::Tail;
use crate::hosts::lifecycle;
use crate::presence::notice::Header;

pub static HOOKS: Hooks =
    Hooks { names: &["opencode"], sigil: '/', trigger, reply: lifecycle::reply, silence: "", transcript: None };

/// The plugin sees all that the model is about to be sent, and passes on the newest notice in it as `told`.
fn trigger(payload: &Payload, _: Option<&str>) -> Option<Trigger> {
    let (name, event) = match payload.text("after")?.as_str() {
        "user" => ("user", Event::Prompt),
        "assistant" => ("assistant", Event::AfterTools),
        _ => return None,
    };
    let newest_notice = payload.text("told").and_then(|told| Header::find(&told));
    let audience = match payload.text("parent_id") {
        Some(_) => Audience::Subagent(None),
        None => Audience::Session(payload.text("session_id")),
    };
    let tail = Tail { is_whole: true, newest_notice, ..Tail::default() };
    Some(Trigger { event, name, transcript: None, tail: Some(tail), audience })
}

pub fn typed(payload: &Payload) -> Option<Typed> {
    let slash = lifecycle::slash(&payload.text("command")?)?;
    let arguments = payload.bytes("arguments").unwrap_or_default().trim_ascii().into();
    Some(Typed { slash, arguments, event: "command", session: payload.text("session_id"), is_tick: false })
}
