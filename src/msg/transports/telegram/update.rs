//! What the human said in one of Telegram's updates, if anything.

use serde_json::Value;

use super::inbox::{StoredMessage, StoredSource, StoredUpdate, message_id};
use crate::msg::protocol::types::{EDITED, Millis};
use crate::sys::text;

pub const KINDS: [&str; 3] = ["message", "edited_message", "callback_query"];

const ATTACHMENTS: &str =
    "animation audio checklist contact dice document location photo poll sticker story video video_note voice";

/// The chat and the user that setup paired with the bot. Anyone can write to a bot, and nobody else is heard.
#[derive(Clone, Copy, Default)]
pub struct Pair {
    pub chat: i64,
    pub user: i64,
}

impl Pair {
    /// `clock_lead` is how far this machine's clock is ahead of Telegram's.
    pub fn read_update(self, update: &Value, now: Millis, clock_lead: Millis) -> Option<StoredUpdate> {
        let (kind, body) = KINDS.into_iter().find_map(|kind| Some((kind, update.get(kind)?)))?;
        let json = if kind == "callback_query" { &body["message"] } else { body };
        if body["from"]["id"] != self.user || json["chat"]["id"] != self.chat {
            return None;
        }
        let id = json["message_id"].as_i64()?;
        // A date has whole seconds, so this takes the end of that second.
        let time = |date: &Value| Some(date.as_i64()?.saturating_mul(1000).saturating_add(999 + clock_lead).min(now));
        let (key, message) = match kind {
            // A tap has no date, but Telegram drops it unless it is fetched within minutes.
            "callback_query" => {
                let source = StoredSource::Tap(body["data"].as_str()?.parse().ok()?);
                let quotes = Some(message_id(id).to_string());
                (
                    format!("tap {}", body["id"].as_str()?),
                    StoredMessage { at: now, quotes, source, ..Default::default() },
                )
            }
            // The agent must hear that a yes has become a no, but an answer that it has read stays an answer.
            "edited_message" => {
                let edit = read_message(json, time(&json["edit_date"])?).filter(|edit| !edit.text.is_empty())?;
                let edit = StoredMessage { text: edit.text + EDITED, source: StoredSource::Shared, ..edit };
                (format!("edit {id} {}", update["update_id"]), edit)
            }
            _ => {
                let message = read_message(json, time(&json["date"])?)?;
                (id.to_string(), StoredMessage { id: message_id(id).to_string(), ..message })
            }
        };
        Some(StoredUpdate { serial: 0, key, chat: self.chat, topic: json["message_thread_id"].as_i64(), id, message })
    }
}

/// Gives `None` for a forward, and for a service message such as that of a new topic.
fn read_message(json: &Value, at: Millis) -> Option<StoredMessage> {
    let has = |field: &str| json.get(field).is_some();
    let words = json["text"].as_str().or(json["caption"].as_str()).unwrap_or_default();
    let attachment = ATTACHMENTS.split(' ').find(|kind| has(kind));
    if has("forward_origin") || (words.is_empty() && attachment.is_none()) {
        return None;
    }
    // Every message in a topic quotes the topic's creation, unless it quotes something else.
    let quoted = json.get("reply_to_message").filter(|quoted| quoted.get("forum_topic_created").is_none());
    // A quote from another topic or chat gets the id 0. It is none of our posts, and must not pass for a plain reply.
    let quoted = quoted.and_then(|quoted| quoted["message_id"].as_i64()).or(has("external_reply").then_some(0));
    // These mark another bot's words, and a message that was scheduled before the question could be seen.
    let is_not_typed_now = has("via_bot") || has("is_from_offline");
    Some(StoredMessage {
        id: String::new(),
        at,
        text: if text::after_word(words, "/start").is_some() { "/help" } else { words }.into(),
        attachments: Vec::from_iter(attachment.map(|kind| json[kind]["file_name"].as_str().unwrap_or(kind).into())),
        quotes: quoted.map(|id| message_id(id).to_string()),
        source: if is_not_typed_now { StoredSource::Shared } else { StoredSource::Typed },
    })
}
