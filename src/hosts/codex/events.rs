//! Turns the lines of Codex's transcript, which it calls a rollout, into events.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use time::OffsetDateTime;

use super::calls::{self, YieldTimes};
use crate::host_api::turn::{
    self, AfterLimit, Approvals, DeclinedBy, Failure, FailureCause, LineKind, Origin, TurnEvent, TurnRecord,
};
use crate::hosts::lifecycle;
use crate::sys::clock;

/// Each ends with the quote that closes a JSON string. Inside another string that would be escaped.
pub const LINE_KINDS: &[(&str, LineKind)] = &[
    (r#"_call_output""#, LineKind::ToolResult),
    (r#""CommandExecution""#, LineKind::ToolResult),
    (r#""token_count""#, LineKind::ToolResult),
    (r#""AgentMessage""#, LineKind::ModelOutput),
    (r#""assistant""#, LineKind::ModelOutput),
    (r#""request_user_input_async""#, LineKind::Other),
    (r#"_call""#, LineKind::ModelOutput),
    (r#""reasoning""#, LineKind::ModelOutput),
];

/// The values of `codex_error_info` for errors that may clear by themselves.
const PASSING_ERRORS: [&str; 7] = [
    "server_overloaded",
    "internal_server_error",
    "rate_limit_exceeded",
    "http_connection_failed",
    "response_stream_connection_failed",
    "response_stream_disconnected",
    "response_too_many_failed_attempts",
];

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: String,
    timestamp: Option<String>,
    #[serde(borrow)]
    payload: Payload<'a>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Payload<'a> {
    #[serde(rename = "type")]
    kind: String,
    role: Option<String>,
    name: String,
    call_id: String,
    arguments: Value,
    input: Value,
    error: Value,
    turn_attribution: Value,
    rate_limits: Value,
    approval_policy: Value,
    approvals_reviewer: Value,
    command: Value,
    #[serde(borrow)]
    output: Option<&'a RawValue>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    #[serde(borrow)]
    item: Option<Box<Payload<'a>>>,
    #[serde(borrow)]
    thread_settings: Option<Box<Payload<'a>>>,
}

impl Payload<'_> {
    fn arguments(&self) -> &str {
        self.arguments.as_str().unwrap_or_default()
    }

    fn input(&self) -> &str {
        self.input.as_str().unwrap_or_default()
    }
}

pub fn read(line: &[u8]) -> Option<TurnRecord> {
    let Line { kind, timestamp, payload } = serde_json::from_slice(line).ok()?;
    let at = timestamp.as_deref().and_then(clock::parse);
    let event = match (kind.as_str(), payload.kind.as_str()) {
        ("response_item", "message") if payload.role.as_deref() == Some("assistant") => {
            return Some(TurnRecord { at, events: of_words(&turn::texts(payload.content?).join("\n")) });
        }
        ("response_item", "function_call" | "custom_tool_call") => {
            let id = payload.call_id.clone();
            TurnEvent::Called(calls::describe(id, &payload.name, payload.arguments(), payload.input()))
        }
        ("response_item", "function_call_output" | "custom_tool_call_output") => {
            TurnEvent::Answered { declined: payload.output.and_then(declined_by), id: payload.call_id }
        }
        ("turn_context", _) => approvals(&payload),
        ("event_msg", "thread_settings_applied") => approvals(payload.thread_settings.as_ref()?),
        ("event_msg", "task_started") => started(payload.turn_attribution["turn_trigger"].as_str()),
        ("event_msg", "user_message") => prompt(payload.message),
        ("event_msg", "item_completed") => of_item(payload.item.as_ref()?)?,
        ("event_msg", "token_count") => TurnEvent::LimitResetsAt(limit_resets_at(&payload.rate_limits)?),
        ("event_msg", "turn_aborted") => TurnEvent::Interrupted,
        ("event_msg", "task_complete") if payload.error.is_null() => TurnEvent::Over { has_subagents: false },
        ("event_msg", "task_complete") => TurnEvent::Failed(failure(&payload.error)),
        _ => return None,
    };
    Some(TurnRecord { at, events: vec![event] })
}

/// If the line is a call that starts a command: when it was made, and how long the host waits for its output.
pub fn read_yield_times(line: &[u8]) -> Option<(OffsetDateTime, YieldTimes)> {
    let Line { timestamp, payload, .. } = serde_json::from_slice(line).ok()?;
    let times = YieldTimes::of(&payload.name, payload.arguments(), payload.input())?;
    Some((clock::parse(&timestamp?)?, times))
}

fn started(trigger: Option<&str>) -> TurnEvent {
    let origin = match trigger.unwrap_or_default() {
        "queue" => Origin::Peer,
        trigger if trigger.starts_with("automation") => Origin::Schedule,
        _ => Origin::Keyboard,
    };
    TurnEvent::Started { origin, is_headless: trigger == Some("exec") }
}

fn prompt(content: Option<&RawValue>) -> TurnEvent {
    let text = content.map(turn::texts).unwrap_or_default().join("\n");
    let origin = match Origin::of_our_line(&text) {
        Some(ours) => ours,
        None if lifecycle::split_command(&text, '$').is_some() => Origin::PresenceCommand,
        None => Origin::Keyboard,
    };
    TurnEvent::Prompt { origin, text }
}

fn of_item(item: &Payload) -> Option<TurnEvent> {
    match item.kind.as_str() {
        "UserMessage" => Some(prompt(item.content)),
        // The command is the last argument of its shell.
        "CommandExecution" => Some(TurnEvent::CommandFinished(item.command.as_array()?.last()?.as_str()?.into())),
        _ => None,
    }
}

fn approvals(settings: &Payload) -> TurnEvent {
    let has_reviewer = settings.approvals_reviewer.as_str().is_some_and(|reviewer| reviewer != "user");
    let is_automatic = has_reviewer || settings.approval_policy == "never";
    TurnEvent::Approvals(if is_automatic { Approvals::Automatic } else { Approvals::Occasional })
}

/// Takes out the markup that Codex has its model write for the host, and not for the human.
fn of_words(words: &str) -> Vec<TurnEvent> {
    let mut text = String::new();
    let mut plan = None::<String>;
    let (mut is_in_plan, mut is_in_citation) = (false, false);
    for line in words.split_inclusive('\n') {
        match line.trim() {
            "<proposed_plan>" => is_in_plan = true,
            "</proposed_plan>" => is_in_plan = false,
            tag if is_in_citation => is_in_citation = !tag.ends_with("</oai-mem-citation>"),
            // The desktop app draws a line such as `::git-push{cwd="/src"}` as a button.
            tag if tag.starts_with("::") && tag.contains('{') && tag.ends_with('}') => {}
            tag => {
                let (kept, citation) = line.split_once("<oai-mem-citation>").unwrap_or((line, ""));
                is_in_citation = kept != line && !citation.is_empty() && !tag.ends_with("</oai-mem-citation>");
                text += kept;
                if is_in_plan {
                    plan.get_or_insert_default().push_str(kept);
                }
            }
        }
    }
    if text.trim().is_empty() {
        return Vec::new();
    }
    let said = TurnEvent::Said { text: text.trim().into(), may_be_last: false };
    std::iter::once(said).chain(plan.map(TurnEvent::Proposed)).collect()
}

/// A refusal is the whole output of a direct call, and the error at the end of a script's output.
fn declined_by(output: &RawValue) -> Option<DeclinedBy> {
    if !output.get().contains("afkswitch declined") {
        return None;
    }
    let texts = turn::texts(output);
    if output.get().starts_with('"') {
        return DeclinedBy::of_error(texts.first()?);
    }
    // A script may catch the error and print it. Then it is known by the host's own wrapping.
    let is_refusal =
        |line: &&str| line.contains("Rejected(") || line.contains("rejected") || line.contains("blocked by");
    texts.iter().find_map(|text| match text.strip_prefix("Script error:\n") {
        Some(error) => DeclinedBy::of_error(error),
        None => DeclinedBy::of_error(text.lines().next().filter(is_refusal)?),
    })
}

/// The latest reset of the windows that are used up.
fn limit_resets_at(limits: &Value) -> Option<OffsetDateTime> {
    let windows = [&limits["primary"], &limits["secondary"]];
    let used_up = windows.into_iter().filter(|window| window["used_percent"].as_f64() >= Some(100.0));
    OffsetDateTime::from_unix_timestamp(used_up.filter_map(|window| window["resets_at"].as_i64()).max()?).ok()
}

fn failure(error: &Value) -> Failure {
    let message = error["message"].as_str().unwrap_or("the turn ended with an error");
    // The message may be the API's whole response.
    let response: Value = serde_json::from_str(message).unwrap_or_default();
    let message = response["error"]["message"].as_str().unwrap_or(message).into();
    // An error with details is an object with one key.
    let info = &error["codex_error_info"];
    let is = |name: &str| info == name || info.get(name).is_some();
    let cause = if is("usage_limit_exceeded") {
        FailureCause::UsageLimit { resets_at: None, then: AfterLimit::Stays }
    } else if PASSING_ERRORS.into_iter().any(is) {
        FailureCause::Passing
    } else {
        FailureCause::Other
    };
    Failure { message, cause }
}
