//! Turns the lines of Claude Code's transcript into events.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use time::OffsetDateTime;

use crate::host_api::tool_call::{CallKind, ToolCall};
use crate::host_api::turn::{
    self, AfterLimit, Approvals, DeclinedBy, Failure, FailureCause, LineKind, Origin, TurnEvent, TurnRecord,
};
use crate::hosts::lifecycle;
use crate::sys::clock;

/// Each is a JSON string with its quotes. Inside another string those would be escaped.
pub const LINE_KINDS: &[(&str, LineKind)] =
    &[(r#""tool_result""#, LineKind::ToolResult), (r#""assistant""#, LineKind::ModelOutput)];

/// How the host's answers to the commands that it runs by itself begin. These start no turn.
const LOCAL_COMMANDS: [&str; 6] =
    ["<command-name>", "<local-command-", "<bash-", "Unknown skill: ", "Unknown command: ", "Unknown slash command: "];
/// What the phone module logs when it ends a turn. The host records nothing else for that.
const STOPPED_FROM_PHONE: &str = "so afkswitch ended this turn";

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: String,
    subtype: Option<String>,
    timestamp: Option<String>,
    entrypoint: Option<String>,
    permission_mode: Option<String>,
    is_meta: bool,
    is_compact_summary: bool,
    is_api_error_message: bool,
    error: Value,
    api_error: Value,
    api_error_is_transient: Option<bool>,
    quota_limits: Value,
    origin: Value,
    turn_origin: Value,
    pending_background_agent_count: Option<u32>,
    #[serde(borrow)]
    message: Message<'a>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    #[serde(borrow)]
    attachment: Option<Attachment<'a>>,
    #[serde(borrow)]
    tool_use_result: Option<&'a RawValue>,
}

#[derive(Deserialize, Default)]
struct Message<'a> {
    model: Option<String>,
    stop_reason: Option<String>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Attachment<'a> {
    #[serde(rename = "type")]
    kind: String,
    origin: Value,
    is_meta: bool,
    #[serde(borrow)]
    prompt: Option<&'a RawValue>,
}

/// A block of a message's content.
#[derive(Deserialize, Default)]
#[serde(default)]
struct Block<'a> {
    #[serde(rename = "type")]
    kind: String,
    id: String,
    name: String,
    tool_use_id: String,
    is_error: Option<bool>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
}

/// The part of a tool's structured result that tells of a launch in the background.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Launch {
    status: String,
    agent_id: Option<String>,
    task_id: Option<String>,
}

pub fn read(line: &[u8]) -> Option<TurnRecord> {
    let line: Line = serde_json::from_slice(line).ok()?;
    let events = match (line.kind.as_str(), line.subtype.as_deref()) {
        ("assistant", _) => of_model(&line, line.message.content?),
        ("user", _) => of_user(&line, line.message.content?),
        ("attachment", _) => of_queued_message(line.attachment.as_ref()?)?,
        ("system", Some("turn_duration")) => {
            vec![TurnEvent::Over { has_subagents: line.pending_background_agent_count > Some(0) }]
        }
        ("system", Some("informational")) => vec![of_notice(&turn::texts(line.content?).concat())?],
        // The host writes this on `/exit`, `/clear` and a hang-up, and not on a crash.
        ("cost-state", _) => vec![TurnEvent::Closed],
        _ => return None,
    };
    Some(TurnRecord { at: line.timestamp.as_deref().and_then(clock::parse), events })
}

fn blocks<'a>(content: &'a RawValue, kind: &'a str) -> impl Iterator<Item = Block<'a>> {
    serde_json::from_str::<Vec<Block>>(content.get()).into_iter().flatten().filter(move |block| block.kind == kind)
}

fn of_model(line: &Line, content: &RawValue) -> Vec<TurnEvent> {
    let text = turn::texts(content).join("\n").trim().to_owned();
    if line.is_api_error_message {
        return vec![TurnEvent::Failed(Failure { cause: failure_cause(line), message: text })];
    }
    // The host writes filler of its own, such as "No response requested."
    if line.message.model.as_deref() == Some("<synthetic>") {
        return Vec::new();
    }
    let stop_reason = line.message.stop_reason.as_deref();
    let mut events = Vec::new();
    if !text.is_empty() {
        events.push(TurnEvent::Said { text, may_be_last: stop_reason != Some("tool_use") });
        // Only a session in a terminal records the end of a turn.
        let is_in_terminal = line.entrypoint.as_ref().is_none_or(|entrypoint| entrypoint == "cli");
        if !is_in_terminal && stop_reason == Some("end_turn") {
            events.push(TurnEvent::Over { has_subagents: false });
        }
    }
    events.extend(blocks(content, "tool_use").flat_map(of_call));
    events
}

fn of_call(block: Block) -> Vec<TurnEvent> {
    let input = block.input.map_or("", RawValue::get);
    let field = |name: &str| {
        let input: Value = serde_json::from_str(input).unwrap_or_default();
        input[name].as_str().unwrap_or_default().to_owned()
    };
    let call = ToolCall::of(block.id, &block.name, input);
    match block.name.as_str() {
        "ExitPlanMode" => vec![TurnEvent::Called(ToolCall::plan(call.id, &field("plan")))],
        "ToolSearch" | "ScheduleWakeup" => vec![TurnEvent::Called(ToolCall { kind: CallKind::Housekeeping, ..call })],
        "TaskStop" => vec![TurnEvent::Called(call), TurnEvent::TaskEnded { id: field("task_id"), is_subagent: false }],
        _ => vec![TurnEvent::Called(call)],
    }
}

fn failure_cause(line: &Line) -> FailureCause {
    let resets_at = line.quota_limits["resetsAt"].as_i64().and_then(|at| OffsetDateTime::from_unix_timestamp(at).ok());
    if line.api_error == "usage_limit_reached" || line.quota_limits["status"] == "rejected" {
        return FailureCause::UsageLimit { resets_at, then: AfterLimit::Stays };
    }
    match line.error.as_str() {
        Some("server_error" | "overloaded") => FailureCause::Passing,
        Some("rate_limit") if line.api_error_is_transient != Some(false) => FailureCause::Passing,
        _ => FailureCause::Other,
    }
}

/// Reads a line that the host shows to the human.
fn of_notice(notice: &str) -> Option<TurnEvent> {
    if notice.contains(STOPPED_FROM_PHONE) {
        Some(TurnEvent::Interrupted)
    } else if notice.starts_with("Automatic continue") {
        // The rest says that it was stopped, cancelled or turned off.
        Some(TurnEvent::WillContinue(false))
    } else if notice.contains("continue automatically") {
        Some(TurnEvent::WillContinue(true))
    } else {
        None
    }
}

fn of_user(line: &Line, content: &RawValue) -> Vec<TurnEvent> {
    let mut events: Vec<_> = blocks(content, "tool_result").map(of_result).collect();
    let text = turn::texts(content).join("\n");
    if text.starts_with("[Request interrupted by user") {
        events.push(TurnEvent::Interrupted);
        return events;
    }
    if !events.is_empty() {
        events.extend(line.tool_use_result.and_then(launched_subagent).map(TurnEvent::SubagentLaunched));
        return events;
    }
    let stated_origin = line.origin["kind"].as_str().or(line.turn_origin.as_str());
    let is_local = LOCAL_COMMANDS.iter().any(|start| text.starts_with(start));
    let is_prompt = line.turn_origin.is_string()
        || stated_origin == Some("auto-continuation")
        || !(line.is_meta || line.is_compact_summary || is_local);
    if !is_prompt {
        return events;
    }
    let text = as_typed(text);
    let origin =
        if line.turn_origin == "scheduled" { Origin::Schedule } else { origin(stated_origin, line.is_meta, &text) };
    events.push(TurnEvent::Started { origin, is_headless: line.entrypoint.as_deref() == Some("sdk-cli") });
    match line.permission_mode.as_deref() {
        Some("default") => events.push(TurnEvent::Approvals(Approvals::Manual)),
        Some(_) => events.push(TurnEvent::Approvals(Approvals::Occasional)),
        None => {}
    }
    events.extend(of_prompt(origin, text));
    events
}

fn of_result(block: Block) -> TurnEvent {
    let declined = match (block.is_error, block.content) {
        (Some(true), Some(error)) => DeclinedBy::of_error(&turn::texts(error).concat()),
        _ => None,
    };
    TurnEvent::Answered { id: block.tool_use_id, declined }
}

fn launched_subagent(result: &RawValue) -> Option<String> {
    let launch: Launch = serde_json::from_str(result.get()).ok()?;
    if launch.status == "async_launched" { launch.agent_id.or(launch.task_id) } else { None }
}

/// Reads a message that arrived in mid-turn, which the host records as an attachment.
fn of_queued_message(attachment: &Attachment) -> Option<Vec<TurnEvent>> {
    if attachment.kind != "queued_command" {
        return None;
    }
    let text = as_typed(turn::texts(attachment.prompt?).join("\n"));
    Some(of_prompt(origin(attachment.origin["kind"].as_str(), attachment.is_meta, &text), text))
}

/// The prompt, and the end of each background task that it tells of.
fn of_prompt(origin: Origin, text: String) -> Vec<TurnEvent> {
    let ended = |notification: &str| {
        let is_subagent = between(notification, "summary").is_some_and(|summary| summary.starts_with("Agent "));
        Some(TurnEvent::TaskEnded { id: between(notification, "task-id")?.into(), is_subagent })
    };
    let mut events: Vec<_> = text.split("<task-notification>").skip(1).filter_map(ended).collect();
    events.insert(0, TurnEvent::Prompt { origin, text });
    events
}

/// `stated` is the host's word for where a prompt came from. Older versions have none.
fn origin(stated: Option<&str>, is_meta: bool, text: &str) -> Origin {
    if let Some(ours) = Origin::of_our_line(text) {
        return ours;
    }
    match stated.unwrap_or_default() {
        "auto-continuation" | "auto_continuation" => Origin::AutoContinue,
        "peer" | "coordinator" => Origin::Peer,
        "task-notification" | "task_notification" | "plugin" => Origin::BackgroundTask,
        _ if is_meta || text.starts_with("<task-notification>") => Origin::BackgroundTask,
        _ if lifecycle::split_command(text, '/').is_some() => Origin::PresenceCommand,
        _ => Origin::Keyboard,
    }
}

/// The host records a slash command as tags. This gives it back as "/name arguments".
fn as_typed(text: String) -> String {
    match between(&text, "command-name") {
        Some(name) if text.starts_with("<command-") => {
            format!("{name} {}", between(&text, "command-args").unwrap_or_default()).trim_end().to_owned()
        }
        _ => text,
    }
}

/// The text inside the first `<tag>`.
fn between<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    Some(rest.split_once(&format!("</{tag}>"))?.0)
}
