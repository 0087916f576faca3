//! The sessions on this machine, and what the tails of their transcripts show.

pub mod report;

use camino::Utf8PathBuf;
use serde::Deserialize;
use serde_json::value::RawValue;
use time::OffsetDateTime;

use crate::env::Env;
use crate::error::Error;
use crate::hosts::{Host, claude, codex};
use crate::notice::Header;
use crate::payload::Lenient;
use crate::state::State;
use crate::transcript::Tail;
use crate::worktree::Worktree;
use crate::{clock, text};

pub struct Session {
    pub host: Host,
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

pub struct Evidence {
    pub last_words: Option<Words>,
    pub has_notice: bool,
}

pub struct Listing {
    pub sessions: Vec<Session>,
    /// Why the live sessions are missing from it.
    pub problem: Option<Error>,
    /// Whether the session that asked was left out.
    pub is_others: bool,
}

impl Listing {
    pub fn of(env: Env, except: Option<&str>) -> Self {
        let (mut sessions, problem) =
            claude::sessions(env).map_or_else(|error| (Vec::new(), Some(error)), |live| (live, None));
        sessions.extend(codex::sessions(env, clock::now()));
        sessions.retain(|session| Some(session.id.as_str()) != except);
        Self { sessions, problem, is_others: except.is_some() }
    }

    /// Worktree and branch, and the session's name where those do not tell it from another.
    pub fn label(&self, session: &Session) -> String {
        let label = Worktree::around(&session.folder).label();
        let same = self.sessions.iter().filter(|other| Worktree::around(&other.folder).label() == label).count();
        match &session.name {
            Some(name) if same > 1 => format!("{label} [{}]", text::one_line(name, 30)),
            _ => label,
        }
    }
}

impl Session {
    pub fn evidence(&self, state: Option<&State>) -> Evidence {
        let words = if self.host == Host::Codex { codex::words } else { claude::words };
        let mut last_words = None;
        let listen =
            |block: &[u8]| last_words = block.rsplit(|&byte| byte == b'\n').find_map(words).or(last_words.take());
        let read = || Tail::read(self.transcript.as_deref()?, self.host.transcript_format()?, listen).ok();
        let notice = read().filter(|tail| !tail.is_compacted).and_then(|tail| tail.newest_notice);
        Evidence { last_words, has_notice: state.is_some_and(|state| notice == Some(Header::of(state))) }
    }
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
