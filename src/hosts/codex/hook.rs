//! Codex's hook payloads.

use memchr::memmem;
use serde_json::json;

use super::{events, transcript};
use crate::host_api::event::{Hooks, Trigger, Typed};
use crate::host_api::payload::Payload;
use crate::host_api::reverse::ReverseReader;
use crate::host_api::turn::{Approvals, TurnEvent};
use crate::hosts::lifecycle;
use crate::presence::notice::DECLINED;

/// How far back the settings of the current turn are looked for.
const LONGEST_TURN_BYTES: u64 = 256 << 20;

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

/// The reply that refuses the dialog in a payload, if a dialog would really open.
pub fn decline(payload: &Payload) -> Option<String> {
    const EVENT: &str = "PreToolUse";
    if payload.text("hook_event_name")? != EVENT {
        return if is_reviewed_automatically(payload) { None } else { lifecycle::decline(payload) };
    }
    // These two tools open a dialog without a PermissionRequest.
    let is_dialog = match payload.text("tool_name")?.as_str() {
        "request_user_input" => true,
        "request_permissions" => !is_reviewed_automatically(payload),
        _ => false,
    };
    let refusal = json!({"hookEventName": EVENT, "permissionDecision": "deny", "permissionDecisionReason": DECLINED});
    is_dialog.then(|| json!({"hookSpecificOutput": refusal}).to_string())
}

/// Codex runs the hook before its automatic reviewer, and only the rollout tells that there is one.
fn is_reviewed_automatically(payload: &Payload) -> bool {
    let approvals = |line: &[u8]| {
        memmem::find(line, b"\"approvals_reviewer\"")?;
        match events::read(line)?.events.pop()? {
            TurnEvent::Approvals(approvals) => Some(approvals),
            _ => None,
        }
    };
    let rollout = payload.text("transcript_path").and_then(|path| ReverseReader::open(path.as_str().into()).ok());
    rollout.and_then(|rollout| rollout.find(LONGEST_TURN_BYTES, approvals)) == Some(Approvals::Automatic)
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
