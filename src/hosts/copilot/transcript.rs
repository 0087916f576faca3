//! Copilot CLI's transcript, which it calls events.

use std::borrow::Cow;

use serde::Deserialize;

use crate::host_api::payload::Lenient;
use crate::host_api::transcript::{Format, Step, TailRecord};
use crate::presence::notice::Header;
use crate::sys::clock;

pub static FORMAT: Format = Format {
    notice_needle: r#""additionalContext""#,
    compaction_needle: r#""session.compaction_complete""#,
    conversation_needles: [r#""hook.start""#, r#""assistant.message""#],
    parse: record,
};

#[derive(Deserialize)]
struct CopilotLine<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    timestamp: Option<String>,
    /// A subagent's events are copied here.
    #[serde(rename = "agentId")]
    agent: Option<String>,
    data: Data,
}

#[derive(Deserialize)]
struct Data {
    #[serde(rename = "hookType")]
    hook: Option<String>,
    output: Option<HookOutput>,
}

#[derive(Deserialize)]
struct HookOutput {
    #[serde(rename = "additionalContext")]
    context: Option<Lenient>,
}

fn record(bytes: &[u8]) -> Option<TailRecord> {
    let CopilotLine { kind, timestamp, data, .. } =
        serde_json::from_slice(bytes).ok().filter(|line: &CopilotLine| line.agent.is_none())?;
    let step = match (&*kind, data.hook.as_deref()) {
        ("session.compaction_complete", _) => return Some(TailRecord::Compaction),
        ("hook.end", _) => return Header::among(&data.output?.context?.text()).map(TailRecord::Notice),
        ("hook.start", Some("userPromptSubmitted" | "postToolUse")) => Step::HookDue,
        ("assistant.message", _) => Step::ModelOutput,
        _ => return None,
    };
    Some(TailRecord::Conversation(timestamp.as_deref().and_then(clock::parse), step))
}
