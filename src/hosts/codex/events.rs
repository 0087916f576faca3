//! The course of a turn in Codex's rollout.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use time::Duration;

use super::setup::folder;
use crate::host_api::file_stamp::children;
use crate::host_api::turn::{self, ToolCall, TurnEvent, TurnRecord};
use crate::presence::notice::DECLINED;
use crate::sys::{clock, files};

#[derive(Deserialize)]
struct RolloutLine<'a> {
    #[serde(rename = "type")]
    kind: String,
    timestamp: Option<String>,
    #[serde(borrow)]
    payload: Detail<'a>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Detail<'a> {
    #[serde(rename = "type")]
    kind: String,
    role: Option<String>,
    name: String,
    call_id: String,
    arguments: Value,
    input: Value,
    error: Value,
    #[serde(borrow)]
    output: Option<&'a RawValue>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

pub fn read(line: &[u8]) -> Option<TurnRecord> {
    let RolloutLine { kind, timestamp, payload } = serde_json::from_slice(line).ok()?;
    let event = match (kind.as_str(), payload.kind.as_str()) {
        ("event_msg", "task_started") => TurnEvent::Prompt,
        ("event_msg", "turn_aborted") => TurnEvent::Interrupted,
        ("event_msg", "task_complete") if payload.error.is_null() => TurnEvent::Over { has_subagents: false },
        ("event_msg", "task_complete") => TurnEvent::Failed(failure(&payload.error)),
        ("response_item", "message") if payload.role.as_deref() == Some("assistant") => {
            let text = turn::texts(payload.content?).join("\n").trim().to_owned();
            (!text.is_empty()).then_some(TurnEvent::Said { text, may_be_last: false })?
        }
        ("response_item", "function_call" | "custom_tool_call") => TurnEvent::Called(call(payload)),
        ("response_item", "function_call_output" | "custom_tool_call_output") => {
            TurnEvent::Answered { was_declined: payload.output.is_some_and(is_refusal), id: payload.call_id }
        }
        _ => return None,
    };
    Some(TurnRecord { at: timestamp.as_deref().and_then(clock::parse), events: vec![event] })
}

/// The host puts a few words of its own first. A command that prints the same text has a header of several lines.
fn is_refusal(output: &RawValue) -> bool {
    output.get().split_once(DECLINED).is_some_and(|(before, _)| before.starts_with('"') && !before.contains("\\n"))
}

/// The message may be the API's whole response.
fn failure(error: &Value) -> String {
    let message = error["message"].as_str().unwrap_or("the turn ended with an error");
    let response: Value = serde_json::from_str(message).unwrap_or_default();
    response["error"]["message"].as_str().unwrap_or(message).into()
}

/// An approval is not recorded. It shows only as a call that lacks a result for longer than it otherwise could.
fn call(detail: Detail) -> ToolCall {
    let arguments = detail.arguments.as_str().unwrap_or_default();
    let mut call = ToolCall::of(detail.call_id, &detail.name, arguments);
    let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
    let asks = arguments["sandbox_permissions"] == "require_escalated"
        || ["rm -f ", "rm -rf "].iter().any(|start| call.text.starts_with(start));
    // A command that runs gives a first result when its time to yield is up.
    let yields = Duration::milliseconds(arguments["yield_time_ms"].as_i64().unwrap_or(10_000).clamp(0, 30_000));
    call.is_dialog_after = match detail.name.as_str() {
        "request_user_input" | "request_permissions" => Some(Duration::ZERO),
        "exec_command" if asks && !is_allowed(&call.text) => Some(Duration::SECOND),
        "exec_command" => Some(yields + Duration::seconds(5)),
        "apply_patch" => Some(Duration::seconds(2)),
        _ => None,
    };
    let patch = detail.input.as_str().unwrap_or_default().lines();
    for (_, file) in patch.filter_map(|line| line.strip_prefix("*** ")?.split_once(" File: ")) {
        call.text += &format!(" {file}");
    }
    call
}

/// Whether a rule, as "don't ask again" writes them, lets the command run with no dialog.
fn is_allowed(command: &str) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    let allows = |rule: &str| {
        let pattern = rule.strip_prefix("prefix_rule(pattern=")?.strip_suffix(r#", decision="allow")"#)?;
        let pattern: Vec<Value> = serde_json::from_str(pattern).ok()?;
        let fits = |(part, word): (&Value, &String)| {
            part == word || part.as_array().is_some_and(|any| any.contains(&word.as_str().into()))
        };
        // A command that is more than plain words is stored whole, after its shell.
        Some((words.len() >= pattern.len() && pattern.iter().zip(&words).all(fits)) || pattern.last()? == command)
    };
    let mut rules = folder().into_iter().flat_map(|home| children(&home.join("rules")));
    rules.any(|path| {
        let rules = files::read(&path).ok().flatten().unwrap_or_default();
        String::from_utf8_lossy(&rules).lines().any(|rule| allows(rule.trim()) == Some(true))
    })
}
