//! The course of a turn in Claude Code's transcript.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::host_api::payload::Lenient;
use crate::host_api::turn::{self, ToolCall, TurnEvent, TurnRecord};
use crate::presence::notice::DECLINED;
use crate::sys::clock;

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Entry<'a> {
    #[serde(rename = "type")]
    kind: String,
    subtype: Option<String>,
    timestamp: Option<String>,
    entrypoint: Option<String>,
    is_meta: bool,
    is_compact_summary: bool,
    is_api_error_message: bool,
    turn_origin: Option<serde_json::Value>,
    pending_background_agent_count: Option<u32>,
    #[serde(borrow)]
    message: Body<'a>,
}

#[derive(Deserialize, Default)]
struct Body<'a> {
    model: Option<String>,
    stop_reason: Option<String>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Part<'a> {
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

pub fn read(line: &[u8]) -> Option<TurnRecord> {
    let entry: Entry = serde_json::from_slice(line).ok()?;
    let events = match (entry.kind.as_str(), entry.subtype.as_deref()) {
        ("assistant", _) => of_model(&entry, entry.message.content?),
        ("user", _) => of_user(&entry, entry.message.content?),
        ("system", Some("turn_duration")) => {
            vec![TurnEvent::Over { has_subagents: entry.pending_background_agent_count > Some(0) }]
        }
        // Written on `/exit`, `/clear` and a hang-up, and not on a crash.
        ("cost-state", _) => vec![TurnEvent::Closed],
        _ => return None,
    };
    Some(TurnRecord { at: entry.timestamp.as_deref().and_then(clock::parse), events })
}

fn parts<'a>(content: &'a RawValue, kind: &'a str) -> impl Iterator<Item = Part<'a>> {
    serde_json::from_str::<Vec<Part>>(content.get()).into_iter().flatten().filter(move |part| part.kind == kind)
}

fn of_model(entry: &Entry, content: &RawValue) -> Vec<TurnEvent> {
    let text = turn::texts(content).join("\n").trim().to_owned();
    if entry.is_api_error_message {
        return vec![TurnEvent::Failed(text)];
    }
    // The host's own filler, such as "No response requested."
    if entry.message.model.as_deref() == Some("<synthetic>") {
        return Vec::new();
    }
    let stop = entry.message.stop_reason.as_deref();
    // Only a terminal session records the end of a turn.
    let is_headless = entry.entrypoint.as_ref().is_some_and(|entrypoint| entrypoint != "cli");
    let said = (!text.is_empty()).then(|| TurnEvent::Said { text, may_be_last: stop != Some("tool_use") });
    let over = said.is_some() && is_headless && stop == Some("end_turn");
    let call = |part: Part| {
        let tool = if part.name == "ExitPlanMode" { "approval of its plan" } else { &part.name };
        TurnEvent::Called(ToolCall::of(part.id, tool, part.input.map_or("", RawValue::get)))
    };
    let over = over.then_some(TurnEvent::Over { has_subagents: false });
    said.into_iter().chain(parts(content, "tool_use").map(call)).chain(over).collect()
}

fn of_user(entry: &Entry, content: &RawValue) -> Vec<TurnEvent> {
    let answered = |part: Part| {
        let result = part.content.filter(|_| part.is_error == Some(true)).map(RawValue::get);
        TurnEvent::Answered {
            id: part.tool_use_id,
            was_declined: result.is_some_and(|it| it.trim_matches('"') == DECLINED),
        }
    };
    let mut events: Vec<_> = parts(content, "tool_result").map(answered).collect();
    let plain = content.get().starts_with('"').then(|| serde_json::from_str::<Lenient>(content.get()).ok());
    let text = plain.flatten().map_or_else(|| turn::texts(content).concat(), Lenient::text);
    // A command that the host runs by itself starts no turn.
    let is_local = ["<command-name>", "<local-command-", "<bash-"].iter().any(|tag| text.starts_with(tag));
    if text.starts_with("[Request interrupted by user") {
        events.push(TurnEvent::Interrupted);
    } else if events.is_empty()
        && (entry.turn_origin.is_some() || !(entry.is_meta || entry.is_compact_summary || is_local))
    {
        let is_woken = entry.turn_origin.as_ref().is_some_and(|it| it == "task_notification" || it == "peer");
        events.push(if is_woken { TurnEvent::Woken } else { TurnEvent::Prompt });
    }
    events
}
