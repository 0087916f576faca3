//! Gemini CLI's transcript.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::host_api::payload::Lenient;
use crate::host_api::transcript::{Format, Step, TailRecord};
use crate::presence::notice::Header;
use crate::sys::clock;

pub static FORMAT: Format = Format {
    notice_needle: "[AFKSwitch g",
    compaction_needle: r#"{"$"#,
    conversation_needles: [r#""user""#, r#""gemini""#],
    parse: record,
};

#[derive(Deserialize)]
struct GeminiLine<'a> {
    #[serde(rename = "type", borrow, default)]
    kind: Cow<'a, str>,
    id: Option<String>,
    timestamp: Option<String>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    #[serde(rename = "$patch", default)]
    patch: Patch,
    #[serde(rename = "$rewindTo")]
    rewind: Option<IgnoredAny>,
}

#[derive(Deserialize, Default)]
struct Patch {
    /// By a compression, or by a resume, which then costs one repeat.
    #[serde(rename = "removeIds")]
    removed: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct MessagePart {
    text: Option<Lenient>,
    #[serde(rename = "functionResponse")]
    result: Option<ToolResult>,
}

#[derive(Deserialize)]
struct ToolResult {
    response: Response,
}

#[derive(Deserialize)]
struct Response {
    output: Option<Lenient>,
}

fn record(bytes: &[u8]) -> Option<TailRecord> {
    let line: GeminiLine = serde_json::from_slice(bytes).ok()?;
    let step = match &*line.kind {
        _ if line.patch.removed.or(line.rewind).is_some() => return Some(TailRecord::Compaction),
        "user" => match line.content.and_then(notice) {
            Some(header) => return Some(TailRecord::Notice(header)),
            None => Step::Other,
        },
        "gemini" => Step::Reply(line.id?),
        _ => return None,
    };
    Some(TailRecord::Conversation(line.timestamp.as_deref().and_then(clock::parse), step))
}

/// Hook context is a part of its own after the prompt, or the end of a tool's result.
fn notice(content: &RawValue) -> Option<Header> {
    let parts: Vec<MessagePart> = serde_json::from_str(content.get()).ok()?;
    parts.into_iter().enumerate().rev().find_map(|(position, part)| {
        let text = part.text.filter(|_| position > 0).or_else(|| part.result?.response.output)?.text();
        let (_, context) = text.strip_suffix("</hook_context>")?.rsplit_once("<hook_context>")?;
        Header::among(&context.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"))
    })
}
