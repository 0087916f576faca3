//! A message as Slack hands it back. Its `ts`, a time such as "1790000000.000100", is its id.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::text;
use crate::msg::protocol::format;
use crate::msg::protocol::ids::MessageId;
use crate::msg::protocol::types::{Message, Millis, Source};

/// One entry of a conversation's history or of a thread.
#[derive(Serialize, Deserialize)]
pub struct SlackMessage {
    pub ts: String,
    pub user: Option<String>,
    pub thread_ts: Option<String>,
    pub latest_reply: Option<String>,
    pub reply_count: Option<usize>,
    #[serde(default)]
    pub text: String,
    #[serde(default)]
    pub metadata: Value,
    pub edited: Option<Value>,
    bot_id: Option<String>,
    subtype: Option<String>,
    #[serde(default)]
    files: Vec<Value>,
    #[serde(default)]
    attachments: Vec<Value>,
}

impl SlackMessage {
    pub fn id(&self) -> MessageId {
        MessageId::new(&self.ts)
    }

    /// Its text as it was typed.
    pub fn words(&self) -> String {
        text::decode(&self.text)
    }

    pub fn has_sentinel(&self) -> bool {
        format::has_sentinel(&self.words())
    }

    /// Whether that user wrote it themselves, and not through an app.
    pub fn is_by(&self, user: &str) -> bool {
        let is_speech =
            matches!(self.subtype.as_deref(), None | Some("thread_broadcast" | "file_share" | "me_message"));
        is_speech && self.user.as_deref() == Some(user) && self.bot_id.is_none()
    }

    /// Gives `None` for a forward that has no words of the human's.
    pub fn to_message(&self, source: Source) -> Option<Message> {
        let name = |file: &Value| {
            ["name", "title", "mimetype"].iter().find_map(|key| file[key].as_str()).unwrap_or("file").into()
        };
        let mut attachments: Vec<String> = self.files.iter().map(name).collect();
        let text = self.words();
        let mut quotes = None;
        if let Some(shared) = self.attachments.iter().find(|it| it["is_share"] == true || it["is_msg_unfurl"] == true) {
            if attachments.is_empty() && text.split_whitespace().all(|word| word.contains("/archives/")) {
                return None;
            }
            attachments.push("forwarded message".into());
            quotes = Some(MessageId::new(shared["ts"].as_str().unwrap_or_default()));
        }
        Some(Message { id: self.id(), at: millis(&self.ts), text, attachments, quotes, source, ..Message::default() })
    }
}

pub fn millis(ts: &str) -> Millis {
    ts.replace('.', "").parse::<i64>().unwrap_or_default() / 1000
}

pub fn ts_at(at: Millis) -> String {
    format!("{:010}.{:03}000", at.max(0) / 1000, at.max(0) % 1000)
}

/// A `ts` a little before this one, for a bound that Slack takes as exclusive.
pub fn just_before(ts: &str) -> String {
    ts_at(millis(ts) - 1)
}
