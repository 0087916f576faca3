//! A session as its host shows it.

use camino::Utf8PathBuf;
use time::OffsetDateTime;

use super::file_stamp::FileStamp;
use super::tool_use::ToolLog;
use super::turn::TurnRecord;
use crate::sys::error::{Error, Result};

pub trait Sessions: Sync {
    fn source(&self) -> Box<dyn SessionSource>;

    /// What one line of a transcript says about the turn, in order.
    fn events(&self, line: &[u8]) -> Option<TurnRecord>;

    /// The command that continues a session that has ended, up to its id.
    fn resume(&self) -> &'static str;

    /// Whether the host has no listing, so that only its files tell which sessions are alive.
    fn is_inferred(&self) -> bool {
        false
    }

    /// Hands `line` to a session as its next prompt. Returns whether the host queued it, which is not yet a wake.
    #[cfg_attr(not(feature = "msg"), expect(dead_code))]
    fn wake(&self, _session: &Session, _line: &str) -> Result<bool> {
        Ok(false)
    }

    /// For a transport that only the model can reach.
    #[cfg_attr(not(feature = "msg"), expect(dead_code))]
    fn tool_log(&self) -> Option<ToolLog> {
        None
    }
}

/// One host's sessions over time. It is asked every second all night, so it does little until something changes.
pub trait SessionSource {
    /// The live sessions, those that it saw alive, and those whose transcripts changed since then.
    /// With them, why it cannot tell which are alive.
    fn look(&mut self, since: OffsetDateTime) -> (Vec<Session>, Option<Error>);
}

#[derive(Clone, Default, PartialEq)]
pub struct Session {
    pub id: String,
    pub name: Option<String>,
    pub folder: Utf8PathBuf,
    /// The host's process. A session that `/clear` ended keeps it, and so shares it with its successor.
    pub pid: Option<i32>,
    pub activity: Activity,
    pub transcript: Option<FileStamp>,
    pub subagents: Vec<FileStamp>,
    /// It has no hooks of ours, unless they were loaded by hand.
    pub predates_install: bool,
}

/// What the host says of a session. Its transcript says the rest.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Activity {
    /// Perhaps only with a background task.
    Busy,
    Idle,
    /// On a dialog, in the host's words for it, and since when.
    Waiting(String, Option<OffsetDateTime>),
    /// Alive, and no more is known.
    Alive,
    Ended,
    /// The host could not say whether it is alive.
    #[default]
    Unlisted,
}
