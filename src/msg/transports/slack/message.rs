//! A message as Slack hands it back.

use serde::Deserialize;
use serde_json::Value;

use super::text;
use crate::msg::protocol::format;
use crate::msg::protocol::types::{Message, MessageId, Millis, Source};

#[derive(Deserialize)]
pub struct SlackMessage {
    pub ts: MessageId,
    pub user: Option<String>,
    pub thread_ts: Option<MessageId>,
    pub latest_reply: Option<MessageId>,
    pub reply_count: Option<usize>,
    #[serde(default)]
    pub text: String,
    bot_id: Option<String>,
    subtype: Option<String>,
    #[serde(default)]
    files: Vec<Value>,
    #[serde(default)]
    attachments: Vec<Value>,
}

impl SlackMessage {
    pub fn words(&self) -> String {
        text::decode(&self.text)
    }

    pub fn has_sentinel(&self) -> bool {
        format::has_sentinel(&self.words())
    }

    pub fn is_by(&self, user: &str) -> bool {
        let is_speech =
            matches!(self.subtype.as_deref(), None | Some("thread_broadcast" | "file_share" | "me_message"));
        is_speech && self.user.as_deref() == Some(user) && self.bot_id.is_none()
    }

    /// `None` for a forward with no words of the human's.
    pub fn message(&self, source: Source) -> Option<Message> {
        let name = |file: &Value| {
            ["name", "title", "mimetype"].iter().find_map(|key| file[key].as_str()).unwrap_or("file").into()
        };
        let mut attachments: Vec<String> = self.files.iter().map(name).collect();
        let shared = self.attachments.iter().find(|it| it["is_share"] == true || it["is_msg_unfurl"] == true);
        let text = self.words();
        if shared.is_some() && attachments.is_empty() && text.split_whitespace().all(|word| word.contains("/archives/"))
        {
            return None;
        }
        attachments.extend(shared.map(|_| "forwarded message".into()));
        let quotes = shared.map(|shared| shared["ts"].as_str().unwrap_or_default().into());
        Some(Message { mark: self.ts.clone(), at: millis(&self.ts), text, attachments, quotes, source })
    }
}

pub fn millis(ts: &str) -> Millis {
    ts.replace('.', "").parse::<i64>().unwrap_or_default() / 1000
}

pub fn mark(at: Millis) -> MessageId {
    format!("{:010}.{:03}000", at.max(0) / 1000, at.max(0) % 1000)
}

/// A mark a little before `ts`, for a bound that Slack takes as exclusive.
pub fn just_before(ts: &str) -> MessageId {
    mark(millis(ts) - 1)
}
