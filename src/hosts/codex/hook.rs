//! Codex's hook payloads.

use serde_json::json;

use super::transcript;
use crate::host_api::event::{Hooks, Trigger, Typed};
use crate::host_api::payload::Payload;
use crate::hosts::lifecycle;
use crate::presence::notice::DECLINED;

pub static HOOKS: Hooks = Hooks {
    names: &["codex"],
    sigil: '$',
    trigger,
    reply: lifecycle::reply,
    silence: "",
    transcript: Some(&transcript::FORMAT),
};

fn trigger(payload: &Payload, event: Option<&str>) -> Option<Trigger> {
    lifecycle::trigger(payload, event, "PostToolUse", |prompt| lifecycle::split_command(prompt, '$').is_some())
}

pub fn decline(payload: &Payload) -> Option<String> {
    const EVENT: &str = "PreToolUse";
    if payload.text("hook_event_name")? != EVENT {
        return lifecycle::decline(payload);
    }
    // These two tools open a dialog without a PermissionRequest.
    let is_dialog = matches!(&*payload.text("tool_name")?, "request_user_input" | "request_permissions");
    let refusal = json!({"hookEventName": EVENT, "permissionDecision": "deny", "permissionDecisionReason": DECLINED});
    is_dialog.then(|| json!({"hookSpecificOutput": refusal}).to_string())
}

pub fn typed(payload: &Payload) -> Option<Typed> {
    const EVENT: &str = "UserPromptSubmit";
    // A subagent's task, which a model wrote, arrives as a prompt too.
    if payload.text("hook_event_name")? != EVENT || lifecycle::is_subagent(payload) {
        return None;
    }
    let raw = payload.bytes("prompt")?;
    let prompt = String::from_utf8_lossy(&raw);
    let (slash, rest) = lifecycle::split_command(&prompt, '$')?;
    Some(Typed {
        slash,
        arguments: lifecycle::arguments(&raw, rest),
        event: EVENT,
        session: payload.text("session_id"),
        is_tick: false,
    })
}
