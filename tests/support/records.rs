//! Transcript lines in the shape that each host writes them.
#![allow(dead_code, reason = "the unit tests and the other suites each use a part")]

use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Dialect {
    Claude,
    Codex,
}

fn claude(kind: &str, at: &str, key: &str, body: Value) -> String {
    let line = json!({"parentUuid": "59317820", "isSidechain": false, key: body, "type": kind, "timestamp": at, "cwd": "/home/user/proj"});
    format!("{line}\n")
}

fn codex(kind: &str, at: &str, payload: Value) -> String {
    format!("{}\n", json!({"timestamp": at, "ordinal": 7, "type": kind, "payload": payload}))
}

fn codex_message(role: &str, kind: &str, text: &str, at: &str) -> String {
    let content = json!([{"type": "input_text", "text": text}]);
    let labels = json!({"content_item_kinds": [kind]});
    codex(
        "response_item",
        at,
        json!({"type": "message", "role": role, "content": content, "internal_chat_message_metadata_passthrough": labels}),
    )
}

fn codex_item(kind: &str, text: &str, at: &str) -> String {
    codex("event_msg", at, json!({"type": "item_completed", "item": {"type": kind, "aggregated_output": text}}))
}

impl Dialect {
    pub const BOTH: [Self; 2] = [Self::Claude, Self::Codex];

    pub fn name(self) -> &'static str {
        if self == Self::Claude { "claude" } else { "codex" }
    }

    pub fn after_tools(self) -> &'static str {
        if self == Self::Claude { "PostToolBatch" } else { "PostToolUse" }
    }

    pub fn hook_context(self, text: &str, at: &str) -> String {
        match self {
            Self::Claude => {
                claude("attachment", at, "attachment", json!({"type": "hook_additional_context", "content": [text]}))
            }
            Self::Codex => codex_message("developer", "hooks.additional_context", text, at),
        }
    }

    pub fn prompt(self, text: &str, at: &str) -> String {
        match self {
            Self::Claude => claude("user", at, "message", json!({"role": "user", "content": text})),
            Self::Codex => {
                let item = json!({"type": "UserMessage", "content": [{"type": "text", "text": text}]});
                codex_message("user", "user.text", text, at)
                    + &codex("event_msg", at, json!({"type": "item_completed", "item": item}))
            }
        }
    }

    pub fn answer(self, id: &str, text: &str, at: &str) -> String {
        match self {
            Self::Claude => claude(
                "assistant",
                at,
                "message",
                json!({"id": id, "role": "assistant", "model": "m", "content": [{"type": "text", "text": text}]}),
            ),
            Self::Codex => codex_item("AgentMessage", text, at) + &codex_message("assistant", "unknown", text, at),
        }
    }

    pub fn tool_call(self, id: &str, at: &str) -> String {
        match self {
            Self::Claude => claude(
                "assistant",
                at,
                "message",
                json!({"id": id, "role": "assistant", "model": "m", "content": [{"type": "tool_use", "name": "Bash"}]}),
            ),
            Self::Codex => {
                codex("response_item", at, json!({"type": "function_call", "name": "exec_command", "call_id": id}))
            }
        }
    }

    /// Written before the after-tools hook runs.
    pub fn tool_finished(self, output: &str, at: &str) -> String {
        match self {
            Self::Claude => claude(
                "user",
                at,
                "message",
                json!({"role": "user", "content": [{"type": "tool_result", "content": output}]}),
            ),
            Self::Codex => codex_item("CommandExecution", output, at),
        }
    }

    /// Written after the after-tools hook has run.
    pub fn tool_result(self, output: &str, at: &str) -> String {
        match self {
            Self::Claude => {
                format!("{}\n", json!({"type": "api-request-blob", "message": {"role": "user", "content": output}}))
            }
            Self::Codex => codex("response_item", at, json!({"type": "function_call_output", "output": output})),
        }
    }

    pub fn compaction(self, summary: &str, at: &str) -> String {
        match self {
            Self::Claude => claude("system", at, "subtype", json!("compact_boundary")) + &self.prompt(summary, at),
            Self::Codex => {
                codex("compacted", at, json!({"message": summary, "replacement_history": [{"role": "developer"}]}))
            }
        }
    }
}
