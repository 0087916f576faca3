//! What `presence-hook` reads in Codex's transcript. It parses only the fields that it needs, for speed.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::host_api::transcript::{Format, Step, TailRecord};
use crate::host_api::turn;
use crate::presence::notice::Header;
use crate::sys::clock;

pub static FORMAT: Format = Format {
    notice_needle: r#""developer""#,
    compaction_needle: r#""compacted""#,
    conversation_needles: [r#""response_item""#, r#""event_msg""#],
    parse: record,
};

#[derive(Deserialize)]
struct CodexLine<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    timestamp: Option<String>,
    #[serde(default)]
    payload: Item<'a>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Item<'a> {
    #[serde(rename = "type")]
    kind: String,
    role: Option<String>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    item: Option<Box<Item<'a>>>,
    #[serde(rename = "internal_chat_message_metadata_passthrough")]
    metadata: Option<Metadata>,
}

#[derive(Deserialize)]
struct Metadata {
    content_item_kinds: Option<Vec<String>>,
}

fn record(bytes: &[u8]) -> Option<TailRecord> {
    let CodexLine { kind, timestamp, payload } = serde_json::from_slice(bytes).ok()?;
    let step = match (&*kind, payload.kind.as_str(), payload.role.as_deref()) {
        ("compacted", ..) => return Some(TailRecord::Compaction),
        ("response_item", "message", Some("developer")) => match notice(&payload) {
            Some(header) => return Some(TailRecord::Notice(header)),
            None => Step::Other,
        },
        ("response_item", "message", Some("assistant")) => Step::ModelOutput,
        ("response_item", call, _) if call.ends_with("_call") => Step::ModelOutput,
        ("event_msg", "item_completed", _) => match payload.item.as_ref().map(|item| item.kind.as_str()) {
            Some("UserMessage" | "CommandExecution") => Step::HookDue,
            _ => Step::Other,
        },
        ("response_item" | "event_msg", ..) => Step::Other,
        _ => return None,
    };
    Some(TailRecord::Conversation(timestamp.as_deref().and_then(clock::parse), step))
}

fn notice(message: &Item) -> Option<Header> {
    // The kinds are internal to Codex and behind a feature flag, so they count only when they are present.
    let kinds = message.metadata.as_ref().and_then(|metadata| metadata.content_item_kinds.as_ref());
    if kinds.is_some_and(|kinds| kinds.iter().all(|kind| kind != "hooks.additional_context")) {
        return None;
    }
    turn::texts(message.content?).iter().rev().find_map(|text| Header::find(text))
}
