//! A session as its host shows it.

use camino::Utf8PathBuf;
use serde::Deserialize;
use serde_json::value::RawValue;
use time::OffsetDateTime;

use super::payload::Lenient;
use crate::sys::clock;
use crate::sys::error::Result;

pub trait Sessions: Sync {
    fn list(&self) -> Result<Vec<Session>>;

    /// What the model said to the human in one line of its transcript.
    fn words(&self, line: &[u8]) -> Option<Words>;
}

pub struct Session {
    pub id: String,
    pub name: Option<String>,
    pub folder: Utf8PathBuf,
    pub activity: Activity,
    pub transcript: Option<Utf8PathBuf>,
    /// It has no hooks of ours, unless they were loaded by hand.
    pub predates_install: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Activity {
    Busy,
    Idle,
    /// On a dialog, in the host's words for it.
    Waiting(String),
    /// Alive, with a status that we do not know.
    Unknown,
    /// Not known to be alive.
    LastActive(OffsetDateTime),
}

/// Something that a session's model said. It is untrusted text.
pub struct Words {
    pub text: String,
    pub at: Option<OffsetDateTime>,
}

impl Words {
    /// The `text` of each block in a message's content, which both hosts store alike.
    pub fn texts(content: &RawValue) -> Vec<String> {
        #[derive(Deserialize)]
        struct Block {
            text: Option<Lenient>,
        }
        let blocks: Vec<Block> = serde_json::from_str(content.get()).unwrap_or_default();
        blocks.into_iter().filter_map(|block| Some(block.text?.text())).collect()
    }

    pub fn from_blocks(content: &RawValue, timestamp: Option<&str>) -> Option<Self> {
        let text = Self::texts(content).join("\n").trim().to_owned();
        (!text.is_empty()).then(|| Self { text, at: timestamp.and_then(clock::parse) })
    }

    /// The last line, if the session ended on a question.
    pub fn question(&self) -> Option<&str> {
        self.text.lines().next_back().filter(|line| line.trim_end_matches(['*', '_', ')', '"']).ends_with(['?', '？']))
    }
}
