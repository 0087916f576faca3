//! The calls that a session's model made to tools of MCP servers, with what each returned.

use serde_json::Value;
use time::OffsetDateTime;

use crate::sys::error::Result;

/// Reads the finished calls of a session and its subagents to tools whose names end with one of `tools`, oldest
/// first.
pub type ToolLog = fn(session: &str, tools: &[&str], since: OffsetDateTime) -> Result<Vec<ToolUse>>;

/// One call to an MCP tool, and its result.
pub struct ToolUse {
    pub id: String,
    /// The tool's name, with whatever prefix the host gives it.
    pub tool: String,
    pub arguments: Value,
    /// When its result came.
    pub at: OffsetDateTime,
    /// The tool's output. An error is the server's error or the host's refusal.
    pub result: Result<String, String>,
}
