//! The calls that a session's model made to tools of MCP servers, with what each returned.

use serde_json::Value;
use time::OffsetDateTime;

use crate::sys::error::Result;

/// The finished calls of a session and its subagents to tools whose names end with one of `tools`, oldest first.
pub type ToolLog = fn(session: &str, tools: &[&str], since: OffsetDateTime) -> Result<Vec<ToolUse>>;

pub struct ToolUse {
    pub id: String,
    /// With whatever the host puts before the server's name for it.
    pub tool: String,
    pub arguments: Value,
    /// When its result came.
    pub at: OffsetDateTime,
    /// An error is the server's, or the host's refusal.
    pub result: Result<String, String>,
}
