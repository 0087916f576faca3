//! What `presence-hook` reads in Claude Code's transcript. It parses only the fields that it needs, for speed.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::host_api::payload::Lenient;
use crate::host_api::transcript::{Format, Step, TailRecord};
use crate::presence::notice::Header;
use crate::sys::clock;

pub static FORMAT: Format = Format {
    notice_needle: r#""hook_additional_context""#,
    compaction_needle: r#""compact_boundary""#,
    conversation_needles: [r#""user""#, r#""assistant""#],
    parse: |bytes| record(line(bytes)?),
};

/// The format of a subagent's own transcript. All its records are marked as a subagent's, and [`FORMAT`] ignores those.
pub static SUBAGENT_FORMAT: Format = Format { parse: |bytes| record(serde_json::from_slice(bytes).ok()?), ..FORMAT };

/// One line of the transcript.
#[derive(Deserialize)]
pub struct ClaudeLine<'a> {
    #[serde(rename = "type", borrow)]
    pub kind: Cow<'a, str>,
    subtype: Option<String>,
    pub timestamp: Option<String>,
    #[serde(rename = "isSidechain", default)]
    is_subagent: bool,
    attachment: Option<Attachment<'a>>,
    pub message: Option<LineMessage<'a>>,
}

#[derive(Deserialize)]
struct Attachment<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

/// The message in a line of the user's or the model's.
#[derive(Deserialize)]
pub struct LineMessage<'a> {
    id: Option<String>,
    model: Option<String>,
    #[serde(borrow)]
    pub content: Option<&'a RawValue>,
}

/// Parses a line, unless it is a subagent's.
pub fn line(bytes: &[u8]) -> Option<ClaudeLine<'_>> {
    serde_json::from_slice(bytes).ok().filter(|line: &ClaudeLine| !line.is_subagent)
}

fn record(line: ClaudeLine) -> Option<TailRecord> {
    let step = match &*line.kind {
        "attachment" => {
            let content = line.attachment.filter(|found| found.kind == "hook_additional_context")?.content?;
            // Every hook on one event shares the record.
            let contexts: Vec<Lenient> = serde_json::from_str(content.get()).ok()?;
            return contexts
                .into_iter()
                .rev()
                .find_map(|context| Header::find(&context.text()))
                .map(TailRecord::Notice);
        }
        "system" => return (line.subtype? == "compact_boundary").then_some(TailRecord::Compaction),
        "assistant" => {
            // The host writes a synthetic message itself, with no model call and no hook.
            let real = line.message.filter(|message| message.model.as_deref() != Some("<synthetic>"));
            real.and_then(|message| message.id).map_or(Step::Other, Step::Reply)
        }
        "user" => Step::Other,
        _ => return None,
    };
    Some(TailRecord::Conversation(line.timestamp.as_deref().and_then(clock::parse), step))
}
