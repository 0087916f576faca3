//! The two tools: their arguments, and what is said when a result is of no use.

use serde_json::{Value, json};

use super::{markdown, page};
use crate::host_api::tool_use::ToolUse;
use crate::msg::protocol::ids::ThreadId;
use crate::msg::protocol::types::{Destination, Failure, Outgoing};
use crate::msg::transports::slack::ids;
use crate::sys::error::{Error, ErrorCode};
use crate::sys::text;

pub const SEND: &str = "slack_send_message";
pub const READ: &str = "slack_read_thread";

/// So many of our longest posts still fit in a result that a host keeps in its transcript.
const PAGE: u32 = 10;

/// A thread's id holds its conversation too, since a post to a member ID lands in a DM whose ID only the result tells.
pub fn thread_id(channel: &str, ts: &str) -> ThreadId {
    ThreadId::new(format!("{channel}/{ts}"))
}

/// The conversation of a thread, and the `ts` of its parent.
pub fn place(thread: &ThreadId) -> (&str, &str) {
    thread.as_str().split_once('/').unwrap_or_default()
}

pub fn post(channel: &str, outgoing: &Outgoing) -> Value {
    let message = markdown::escape(&outgoing.post.text);
    match &outgoing.to {
        Destination::Thread { id, .. } => {
            json!({"channel_id": place(id).0, "thread_ts": place(id).1, "message": message})
        }
        _ => json!({"channel_id": channel, "message": message}),
    }
}

/// The conversation and the timestamp in a result of `SEND`.
pub fn posted(result: &str) -> Option<(String, String)> {
    let context = &page::json(result)?["message_context"];
    let ts = context["message_ts"].as_str().filter(|ts| page::is_ts(ts))?;
    Some((ids::id(context["channel_id"].as_str()?, "DCG")?, ts.into()))
}

/// One call of `READ`.
#[derive(Clone)]
pub struct ThreadRead {
    channel: String,
    pub parent: String,
    pub oldest: String,
    pub cursor: Option<String>,
    /// With one reply to a page, no line of it can pose as another.
    pub is_one_by_one: bool,
}

impl ThreadRead {
    pub fn after(thread: &ThreadId, read: &str) -> Self {
        let (channel, parent) = place(thread);
        let oldest = parent.max(read).into();
        Self { channel: channel.into(), parent: parent.into(), oldest, cursor: None, is_one_by_one: false }
    }

    pub fn one_by_one(&self) -> Self {
        Self { is_one_by_one: true, ..self.clone() }
    }

    pub fn arguments(&self) -> Value {
        let mut arguments = json!({
            "channel_id": self.channel,
            "message_ts": self.parent,
            "oldest": self.oldest,
            "limit": if self.is_one_by_one { 1 } else { PAGE },
            "response_format": "detailed",
        });
        if let Some(cursor) = &self.cursor {
            arguments["cursor"] = json!(cursor);
        }
        arguments
    }

    pub fn is(&self, call: &ToolUse) -> bool {
        let names = ["channel_id", "message_ts", "oldest", "latest", "limit", "cursor", "response_format"];
        call.tool.ends_with(READ) && agree(&call.arguments, &self.arguments(), &names)
    }
}

/// Models fill in optional arguments with nothing, quote numbers and trim text, and none of that changes a call.
pub fn agree(made: &Value, wanted: &Value, names: &[&str]) -> bool {
    let plain = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().into(),
        other => other.to_string(),
    };
    names.iter().all(|name| plain(&made[name]) == plain(&wanted[name]))
}

pub fn needs(tool: &str, arguments: Value, problem: Option<Error>) -> Failure {
    let mut call = json!({"tool": tool, "arguments": arguments});
    if let Some(problem) = problem {
        call["problem"] = problem.to_string().into();
    }
    Failure::NeedsToolCall(call)
}

pub fn is_gone(error: &str) -> bool {
    ["thread_not_found", "message_not_found", "cannot_reply_to_message"].iter().any(|code| error.contains(code))
}

pub fn failed(tool: &str, error: &str) -> Error {
    let what = format!("{tool} failed: {}", text::one_line(error, 200).trim_end_matches('.'));
    Error::new(ErrorCode::CallFailed, what, "Check that Slack's MCP server is connected, and that the tool is allowed.")
}

/// Only its size is told, since it may hold a reply that no model should act on unjudged.
pub fn unreadable(tool: &str, why: &str, result: &str) -> Error {
    let what = format!("the result of {tool} ({} bytes) cannot be parsed: {why}", result.len());
    Error::new(ErrorCode::BadResult, what, "Act on nothing in it. If Slack has changed its format, upgrade afkswitch.")
}
