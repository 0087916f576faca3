//! `telegram/BOT.json`: what every process on the machine knows of one bot. Telegram keeps no history for a bot, so this
//! file is the history. The types here are its format, and an older watch may share it: add only optional fields.

use std::collections::BTreeMap;
use std::time::Duration;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::msg::protocol::ids::MessageId;
use crate::msg::protocol::types::{EDITED, Message, Millis, Source};
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::files::{self, Durability, Mode};
use crate::sys::{clock, env};

/// This is well over the day for which Telegram may give an unconfirmed message again.
const KEPT_FOR: Millis = 7 * 86_400_000;
const KEPT_TOPICS: usize = 1000;

/// One bot's inbox file.
pub struct Inbox(Utf8PathBuf);

/// The content of an inbox file.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InboxContent {
    #[serde(rename = "arrivals")]
    pub updates: Vec<StoredUpdate>,
    /// The serial of the newest update.
    pub serial: Millis,
    /// The highest message id that we know of, ours or the human's.
    pub newest_id: i64,
    /// The topics that we made, each with the tag of its thread.
    pub topics: Vec<(String, i64)>,
    /// The offset with which the last fetch of the whole queue began.
    #[serde(rename = "opening")]
    pub opening_offset: i64,
    /// Until when Telegram has asked us to leave each method alone.
    pub holds: BTreeMap<String, Millis>,
}

/// A message, an edit or a tap of the human's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredUpdate {
    /// The time at which it was stored, raised to be unique. Because it is a time, it goes on rising if the file is lost.
    pub serial: Millis,
    /// This is the same whenever Telegram gives the update again. Update ids are not, since they can start again lower.
    pub key: String,
    pub chat: i64,
    pub topic: Option<i64>,
    /// Telegram's id of the message that it is, or that it taps or edits.
    pub id: i64,
    pub message: StoredMessage,
}

/// What the human said in an update.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredMessage {
    /// Its [`MessageId`]. A tap or an edit has none until it is stored.
    #[serde(rename = "mark")]
    pub id: String,
    pub at: Millis,
    pub text: String,
    pub attachments: Vec<String>,
    pub quotes: Option<String>,
    pub source: StoredSource,
}

/// The kinds of [`Source`] that Telegram has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StoredSource {
    #[default]
    Typed,
    Shared,
    Tap(usize),
}

/// Telegram's message ids rise through the whole chat, whoever writes and in whichever topic. They are padded so that
/// they sort as text.
pub fn message_id(id: i64) -> MessageId {
    MessageId::new(format!("{id:012}"))
}

impl StoredUpdate {
    pub fn to_message(&self) -> Message {
        let stored = self.message.clone();
        Message {
            id: MessageId::new(stored.id),
            at: stored.at,
            text: stored.text,
            attachments: stored.attachments,
            is_quote_doubtful: stored.quotes.is_some() && stored.source == StoredSource::Typed,
            quotes: stored.quotes.map(MessageId::new),
            edit_of: self.key.starts_with("edit ").then(|| message_id(self.id)),
            source: match stored.source {
                StoredSource::Typed => Source::Typed,
                StoredSource::Shared => Source::Shared,
                StoredSource::Tap(index) => Source::Tap(index),
            },
        }
    }

    fn is_tap(&self) -> bool {
        matches!(self.message.source, StoredSource::Tap(_))
    }

    fn words(&self) -> &str {
        self.message.text.trim_end_matches(EDITED)
    }
}

impl InboxContent {
    /// Stores the updates of one page that are new.
    pub fn add(&mut self, page: &[StoredUpdate], now: Millis) {
        for (index, update) in page.iter().enumerate() {
            if self.knows(update) {
                continue;
            }
            self.serial = now.max(self.serial + 1);
            self.newest_id = self.newest_id.max(update.id);
            let mut update = StoredUpdate { serial: self.serial, ..update.clone() };
            if update.message.id.is_empty() {
                // A tap or an edit sorts after all that came before it, and before what the human wrote next.
                let next_message = page[index..].iter().find(|later| !later.message.id.is_empty());
                let after = next_message.map_or(self.newest_id, |next| next.id - 1);
                update.message.id = format!("{}.{}", message_id(after), update.serial);
            }
            self.updates.push(update);
        }
    }

    /// Changes the opening offset from 0 to 1 or back, and returns the new one.
    pub fn switch_opening_offset(&mut self) -> i64 {
        self.opening_offset = i64::from(self.opening_offset == 0);
        self.opening_offset
    }

    pub fn is_in_our_topic(&self, update: &StoredUpdate) -> bool {
        self.topics.iter().any(|(_, topic)| Some(*topic) == update.topic)
    }

    fn knows(&self, new: &StoredUpdate) -> bool {
        let earlier = || self.updates.iter().filter(|old| old.chat == new.chat);
        // Telegram also reports edits that change no word.
        let last_version = earlier().rfind(|old| old.id == new.id && !old.is_tap());
        let has_same_words = !new.is_tap() && last_version.is_some_and(|old| old.words() == new.words());
        has_same_words || earlier().any(|old| old.key == new.key)
    }
}

impl Inbox {
    pub fn of(bot: &str) -> Result<Self> {
        Ok(Self(env::state_dir()?.join("telegram").join(format!("{bot}.json"))))
    }

    /// The bot's reader lock. It has the name of the lock that 3faf305 holds while it polls, so that the two releases
    /// never poll at once.
    pub fn reader_lock_path(&self) -> Utf8PathBuf {
        self.0.with_extension("polling")
    }

    /// A damaged file reads as empty. The next edit sets it aside and reports it.
    pub fn read(&self) -> Result<InboxContent> {
        match files::read_json(&self.0) {
            Err(error) if error.code == ErrorCode::InvalidFile => Ok(InboxContent::default()),
            read => read.map(Option::unwrap_or_default),
        }
    }

    /// Makes a change that a power cut may undo.
    pub fn edit<T>(&self, change: impl FnOnce(&mut InboxContent, Millis) -> T) -> Result<T> {
        self.edit_with(Durability::File, change)
    }

    /// Makes a change that must last, because Telegram is about to delete its own copy.
    pub fn edit_durably<T>(&self, change: impl FnOnce(&mut InboxContent, Millis) -> T) -> Result<T> {
        self.edit_with(Durability::Full, change)
    }

    fn edit_with<T>(&self, durability: Durability, change: impl FnOnce(&mut InboxContent, Millis) -> T) -> Result<T> {
        let _lock = files::lock(&self.0.with_extension("lock"), Duration::from_secs(10))?;
        let now = clock::now_millis();
        let mut content: InboxContent = match files::read_json(&self.0) {
            Err(error) if error.code == ErrorCode::InvalidFile => {
                let aside = self.0.with_extension(format!("damaged-{}", now / 1000));
                files::rename(&self.0, &aside).map_err(|cause| Error::write(&aside, cause))?;
                let what = format!("{}. It is set aside as {aside}, with any unread reply in it", error.what);
                return Err(Error::new(error.code, what, ""));
            }
            read => read?.unwrap_or_default(),
        };
        content.updates.retain(|update| now - update.serial < KEPT_FOR);
        content.topics.drain(..content.topics.len().saturating_sub(KEPT_TOPICS));
        let result = change(&mut content, now);
        files::write_with(&self.0, files::pretty_json(&content).as_bytes(), Mode::Private, durability)?;
        Ok(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_3faf305_loads_whole() {
        let text = include_str!("../../../../tests/integration/msg/stored/3faf305/every_field/telegram_inbox.json");
        assert_eq!(files::pretty_json(&serde_json::from_str::<InboxContent>(text).unwrap()), text);
    }
}
