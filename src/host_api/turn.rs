//! What a transcript says about the course of a turn. All text in it is untrusted.

use serde::Deserialize;
use serde_json::value::RawValue;
use time::{Duration, OffsetDateTime};

use super::payload::Lenient;

pub struct TurnRecord {
    pub at: Option<OffsetDateTime>,
    pub events: Vec<TurnEvent>,
}

pub enum TurnEvent {
    Prompt,
    /// A prompt that no human typed, such as the end of a background task.
    Woken,
    /// What the model said to the human. It `may_be_last` unless more is known to follow.
    Said {
        text: String,
        may_be_last: bool,
    },
    Called(ToolCall),
    /// The result of a call. It `was_declined` if our hook refused its dialog.
    Answered {
        id: String,
        was_declined: bool,
    },
    /// An API error or a usage limit ended the turn.
    Failed(String),
    Interrupted,
    /// The turn is over, though subagents may work on and start another.
    Over {
        has_subagents: bool,
    },
    /// The host left the session in good order.
    Closed,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ToolCall {
    pub id: String,
    /// The command, the tool and what it works on, or the question and its options.
    pub text: String,
    pub is_question: bool,
    /// For a host that records no dialog: a call that has had no result for this long is at one.
    pub is_dialog_after: Option<Duration>,
}

impl ToolCall {
    /// From a tool's input, whose fields the hosts name alike.
    pub fn of(id: String, tool: &str, input: &str) -> Self {
        let input: serde_json::Value = serde_json::from_str(input).unwrap_or_default();
        let field = |names: &[&str]| names.iter().find_map(|name| input[name].as_str());
        let question = |asked: &serde_json::Value| {
            let options = asked["options"].as_array().into_iter().flatten();
            let options: Vec<_> = options.filter_map(|option| option["label"].as_str()).collect();
            let options = if options.is_empty() { String::new() } else { format!(" ({})", options.join(" / ")) };
            Some(format!("{}{options}", asked["question"].as_str()?))
        };
        let questions: Vec<_> = input["questions"].as_array().into_iter().flatten().filter_map(question).collect();
        let object = field(&["file_path", "notebook_path", "url", "query", "pattern", "path", "description", "reason"]);
        let text = match (field(&["command", "cmd"]), object) {
            _ if !questions.is_empty() => questions.join("\n"),
            // An MCP tool names its fields as it likes.
            _ if tool.starts_with("mcp__") && input.is_object() => format!("{tool} {input}"),
            (Some(command), _) => command.into(),
            (None, Some(object)) => format!("{tool} {object}"),
            (None, None) => tool.into(),
        };
        Self { id, text, is_question: !questions.is_empty(), is_dialog_after: None }
    }
}

/// The `text` of each block in a message's content, which the hosts store alike.
pub fn texts(content: &RawValue) -> Vec<String> {
    #[derive(Deserialize)]
    struct Block {
        text: Option<Lenient>,
    }
    let blocks: Vec<Block> = serde_json::from_str(content.get()).unwrap_or_default();
    blocks.into_iter().filter_map(|block| Some(block.text?.text())).collect()
}
