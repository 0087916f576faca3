//! What every process on the machine knows of one bot. Telegram keeps no history, so this file is the history.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::msg::protocol::types::{Message, MessageId, Millis, Source};
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::files::{self, Mode};
use crate::sys::{clock, env};

/// Well over the day for which Telegram may give an unconfirmed message again.
const KEPT: Millis = 7 * 86_400_000;
const TOPICS_KEPT: usize = 1000;

/// Message ids rise through the chat, whoever writes and in whichever topic.
pub fn mark(id: i64) -> MessageId {
    format!("{id:012}")
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredUpdate {
    /// When it was stored, raised to be unique. Being a time, it goes on rising even if the file is lost.
    pub serial: Millis,
    /// The same whenever Telegram gives it again. Update ids are no use, since they can start again lower.
    pub key: String,
    pub chat: i64,
    pub topic: Option<i64>,
    /// The message that it is, or that it taps or edits.
    pub id: i64,
    /// A tap or an edit has no mark until it is stored.
    pub message: Message,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InboxContent {
    pub arrivals: Vec<StoredUpdate>,
    pub serial: Millis,
    /// The highest message id that we know of, ours or the human's.
    pub newest_id: i64,
    /// Those that we made, each with its thread's tag.
    pub topics: Vec<(String, i64)>,
    /// The offset with which the last look began.
    pub opening: i64,
    /// Until when Telegram has asked us to leave each method alone.
    pub holds: BTreeMap<String, Millis>,
}

impl InboxContent {
    /// Stores those of one page that are new.
    pub fn add(&mut self, page: &[StoredUpdate], now: Millis) {
        for (index, update) in page.iter().enumerate() {
            if self.knows(update) {
                continue;
            }
            let mut update = StoredUpdate { serial: now.max(self.serial + 1), ..update.clone() };
            (self.serial, self.newest_id) = (update.serial, self.newest_id.max(update.id));
            if update.message.mark.is_empty() {
                // After all that came before it, and before what the human wrote next.
                let next = page[index..].iter().find(|later| !later.message.mark.is_empty());
                let after = next.map_or(self.newest_id, |next| next.id - 1);
                update.message.mark = format!("{}.{}", mark(after), update.serial);
            }
            self.arrivals.push(update);
        }
    }

    pub fn is_in_our_topic(&self, update: &StoredUpdate) -> bool {
        self.topics.iter().any(|(_, topic)| Some(*topic) == update.topic)
    }

    fn knows(&self, new: &StoredUpdate) -> bool {
        let is_tap = |update: &StoredUpdate| matches!(update.message.source, Source::Tap(_));
        let earlier = || self.arrivals.iter().filter(|old| old.chat == new.chat);
        // Telegram also reports edits that change no word.
        let last_words = earlier().rfind(|old| old.id == new.id && !is_tap(old));
        earlier().any(|old| old.key == new.key)
            || (!is_tap(new) && last_words.is_some_and(|old| words(old) == words(new)))
    }
}

/// Ends the new words of an edited message.
pub const EDITED: &str = " [edited]";

fn words(update: &StoredUpdate) -> &str {
    update.message.text.trim_end_matches(EDITED)
}

pub struct Inbox(Utf8PathBuf);

impl Inbox {
    pub fn of(bot: &str) -> Result<Self> {
        Ok(Self(env::state_dir()?.join(format!("telegram/{bot}.json"))))
    }

    pub fn beside(&self, extension: &str) -> Utf8PathBuf {
        self.0.with_extension(extension)
    }

    /// Cheap, and different after a write.
    pub fn version(&self) -> Option<(SystemTime, u64)> {
        self.0.metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok()
    }

    /// A damaged file is the next edit's to report.
    pub fn read(&self) -> Result<InboxContent> {
        match files::read_json(&self.0) {
            Err(error) if error.code == ErrorCode::InvalidFile => Ok(InboxContent::default()),
            read => read.map(Option::unwrap_or_default),
        }
    }

    pub fn edit<T>(&self, change: impl FnOnce(&mut InboxContent, Millis) -> T) -> Result<T> {
        let _lock = files::lock(&self.beside("lock"), Duration::from_secs(10))?;
        let now = clock::now_millis();
        let mut content: InboxContent = match files::read_json(&self.0) {
            Err(error) if error.code == ErrorCode::InvalidFile => {
                let aside = self.beside(&format!("damaged-{}", now / 1000));
                std::fs::rename(&self.0, &aside).map_err(|cause| Error::write(&aside, cause))?;
                let what = format!("{}. It is set aside as {aside}, with any unread reply in it", error.what);
                return Err(Error::new(error.code, what, ""));
            }
            read => read?.unwrap_or_default(),
        };
        content.arrivals.retain(|update| now - update.serial < KEPT);
        content.topics.drain(..content.topics.len().saturating_sub(TOPICS_KEPT));
        let result = change(&mut content, now);
        files::write(&self.0, files::pretty_json(&content).as_bytes(), Mode::Private)?;
        Ok(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_3faf305_loads_whole() {
        let text = include_str!(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/integration/msg/stored/3faf305/every_field/telegram_inbox.json"
        ));
        assert_eq!(files::pretty_json(&serde_json::from_str::<InboxContent>(text).unwrap()), text);
    }
}
