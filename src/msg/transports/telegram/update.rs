//! What the human said in one of Telegram's updates, if anything.

use serde_json::Value;

use super::inbox::{EDITED, StoredUpdate, mark};
use crate::msg::protocol::types::{Message, Millis, Source};
use crate::sys::text;

pub const KINDS: [&str; 3] = ["message", "edited_message", "callback_query"];

const ATTACHMENTS: &str =
    "animation audio checklist contact dice document location photo poll sticker story video video_note voice";

/// Anyone can write to a bot. Only this user is heard, and only in this chat.
#[derive(Clone, Copy, Default)]
pub struct Pair {
    pub chat: i64,
    pub user: i64,
}

impl Pair {
    pub fn hear(self, update: &Value, now: Millis) -> Option<StoredUpdate> {
        let (kind, body) = KINDS.into_iter().find_map(|kind| Some((kind, update.get(kind)?)))?;
        let wire = if kind == "callback_query" { &body["message"] } else { body };
        if body["from"]["id"] != self.user || wire["chat"]["id"] != self.chat {
            return None;
        }
        let id = wire["message_id"].as_i64()?;
        let (key, message) = match kind {
            // A tap has no date, but Telegram drops it unless it is fetched within minutes.
            "callback_query" => {
                let source = Source::Tap(body["data"].as_str()?.parse().ok()?);
                let tap = Message { at: now, quotes: Some(mark(id)), source, ..Message::default() };
                (format!("tap {}", body["id"].as_str()?), tap)
            }
            // The agent must hear that a yes has become a no, but what was answered stays answered.
            "edited_message" => {
                let edit = written(wire, &wire["edit_date"], now).filter(|edit| !edit.text.is_empty())?;
                let edit = Message { text: edit.text + EDITED, source: Source::Shared, ..edit };
                (format!("edit {id} {}", update["update_id"]), edit)
            }
            _ => (id.to_string(), Message { mark: mark(id), ..written(wire, &wire["date"], now)? }),
        };
        Some(StoredUpdate { serial: 0, key, chat: self.chat, topic: wire["message_thread_id"].as_i64(), id, message })
    }
}

/// `None` for a forward, and for a notice such as that of a new topic.
fn written(wire: &Value, date: &Value, now: Millis) -> Option<Message> {
    let has = |field: &str| wire.get(field).is_some();
    let words = wire["text"].as_str().or(wire["caption"].as_str()).unwrap_or_default();
    let attachment = ATTACHMENTS.split(' ').find(|kind| has(kind));
    if has("forward_origin") || (words.is_empty() && attachment.is_none()) {
        return None;
    }
    // Every message in a topic quotes the topic's creation, unless it quotes something else.
    let quoted = wire.get("reply_to_message").filter(|quoted| quoted.get("forum_topic_created").is_none());
    // One from another topic or chat is none of this thread's posts, and must not pass for a plain reply.
    let quoted = quoted.and_then(|quoted| quoted["message_id"].as_i64()).or(has("external_reply").then_some(0));
    Some(Message {
        at: date.as_i64()?.saturating_mul(1000).saturating_add(999).min(now),
        text: if text::after_word(words, "/start").is_some() { "/help" } else { words }.into(),
        attachments: Vec::from_iter(attachment.map(|kind| wire[kind]["file_name"].as_str().unwrap_or(kind).into())),
        quotes: quoted.map(mark),
        // Another bot's words, or a message that was scheduled before the question could be seen.
        source: if has("via_bot") || has("is_from_offline") { Source::Shared } else { Source::Typed },
        ..Message::default()
    })
}
