//! The hook protocol that Claude Code and Codex share.

use serde_json::json;

use crate::host_api::event::{Audience, Event, Slash, Start, Trigger};
use crate::host_api::payload::Payload;
use crate::presence::notice::DECLINED;
use crate::sys::text::{self, json_string};

pub fn trigger(
    payload: &Payload,
    name: Option<&str>,
    after_tools: &'static str,
    is_ours: fn(&str) -> bool,
) -> Option<Trigger> {
    let name = name.map(str::to_owned).or_else(|| payload.text("hook_event_name"))?;
    let name =
        ["SessionStart", "SubagentStart", "UserPromptSubmit", after_tools].into_iter().find(|known| *known == name)?;
    let is_subagent = name == "SubagentStart" || is_subagent(payload);
    let event = match name {
        "SubagentStart" => Event::Start(Start::Subagent),
        // A subagent's task, which is never a command of ours.
        "UserPromptSubmit" if is_subagent => Event::Prompt,
        "SessionStart" => Event::Start(match payload.text("source").as_deref() {
            Some("startup" | "clear") => Start::Fresh,
            Some("resume") => Start::Resume,
            Some("fork") => Start::Fork,
            // A new kind of start may have lost the notice or kept an old one, as a compaction may.
            _ => Start::Compact,
        }),
        // This context would be computed before `slash` saves, yet land after the context from `slash`.
        "UserPromptSubmit" if payload.text("prompt").is_some_and(|prompt| is_ours(&prompt)) => Event::NotOurs,
        "UserPromptSubmit" => Event::Prompt,
        _ => Event::AfterTools,
    };
    let audience = if is_subagent { Audience::Subagent(None) } else { Audience::Session(payload.text("session_id")) };
    Some(Trigger { event, name, transcript: payload.text("transcript_path").map(Into::into), tail: None, audience })
}

pub fn is_subagent(payload: &Payload) -> bool {
    payload.bytes("agent_id").is_some()
}

/// `afk` or `back`, bare or under the plugin's name.
pub fn slash(name: &str) -> Option<Slash> {
    match name.strip_prefix("afkswitch:").unwrap_or(name) {
        "afk" => Some(Slash::Afk),
        "back" => Some(Slash::Back),
        _ => None,
    }
}

/// The command of ours that `prompt` starts with, and what follows it.
pub fn split_command(prompt: &str, sigil: char) -> Option<(Slash, &str)> {
    let word = prompt.split_whitespace().next()?;
    Some((slash(word.strip_prefix(sigil)?)?, text::after_word(prompt, word)?))
}

/// The bytes of `rest`, which is the end of the lossy decoding of `raw`. Broken Unicode stays broken.
pub fn arguments(raw: &[u8], rest: &str) -> Vec<u8> {
    if str::from_utf8(raw).is_ok() { rest.into() } else { [rest.as_bytes(), b"\xff"].concat() }
}

/// Nothing of the payload goes into the reply, so no input can make it say anything but no.
pub fn decline(payload: &Payload) -> Option<String> {
    const EVENT: &str = "PermissionRequest";
    let is_dialog = payload.text("hook_event_name")? == EVENT && !payload.text("tool_name")?.is_empty();
    let refusal = json!({"hookEventName": EVENT, "decision": {"behavior": "deny", "message": DECLINED}});
    is_dialog.then(|| json!({"hookSpecificOutput": refusal}).to_string())
}

/// Codex drops a reply with any field beyond these.
pub fn reply(event: &str, context: &str, message: Option<&str>) -> String {
    let message = message.map(|message| format!(r#","systemMessage":{}"#, json_string(message))).unwrap_or_default();
    let context = json_string(context);
    format!(r#"{{"hookSpecificOutput":{{"hookEventName":"{event}","additionalContext":{context}}}{message}}}"#)
}
