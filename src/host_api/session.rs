//! A session as its host shows it.

use std::time::Duration;

use camino::Utf8PathBuf;
use time::OffsetDateTime;

use super::file_stamp::FileStamp;
use super::tool_use::ToolLog;
use super::turn::{LineKind, TurnRecord};
use crate::sys::error::{Error, Result};

/// What afkswitch can learn about one host's sessions, and do to them.
pub trait Sessions: Sync {
    fn source(&self, looks: Looks) -> Box<dyn SessionSource>;

    /// Parses one line of a transcript. Returns `None` for a line that says nothing about a turn.
    fn events(&self, line: &[u8]) -> Option<TurnRecord>;

    /// Strings that tell a line's kind. The first of them that the line holds decides.
    fn line_kinds(&self) -> &'static [(&'static str, LineKind)];

    /// The command that continues a session that has ended, without the session's id.
    fn resume(&self) -> &'static str;

    /// Whether the host has no listing, so that only its files tell which sessions are alive.
    fn is_inferred(&self) -> bool {
        false
    }

    /// Hands `line` to a session as its next prompt. Returns whether the host queued it, which does not yet prove
    /// that the session woke.
    #[cfg_attr(not(feature = "msg"), expect(dead_code))]
    fn wake(&self, _session: &Session, _line: &str) -> Result<bool> {
        Ok(false)
    }

    /// Finds one session's transcript, without asking the host.
    #[cfg_attr(not(feature = "msg"), expect(dead_code))]
    fn transcript_of(&self, _session_id: &str) -> Option<FileStamp> {
        None
    }

    /// Whether the host may have stopped waiting, by `now`, for the command that this session began at `started`.
    /// The model may then never see what the command prints.
    #[cfg_attr(not(feature = "msg"), expect(dead_code))]
    fn may_have_yielded(&self, _session_id: &str, _started: OffsetDateTime, _now: OffsetDateTime) -> bool {
        false
    }

    /// Reads a session's MCP calls, for a transport that only the model can reach.
    #[cfg_attr(not(feature = "msg"), expect(dead_code))]
    fn tool_log(&self) -> Option<ToolLog> {
        None
    }
}

/// How a [`SessionSource`] will be used.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Looks {
    /// A command looks once, and waits this long for the host.
    Once(Duration),
    /// The watch looks every second. No look after the first may wait for the host.
    Repeatedly,
}

/// One host's sessions over time. It is asked every second all night, so it does little until something changes.
pub trait SessionSource {
    /// Finds the live sessions, those that it saw alive earlier, and those whose transcripts changed since `since`.
    fn look(&mut self, since: OffsetDateTime) -> HostSessions;
}

/// What one look at a host found.
#[derive(Default)]
pub struct HostSessions {
    pub sessions: Vec<Session>,
    /// Whether the host's first list is still to come, so that live sessions may be missing from `sessions`.
    pub is_incomplete: bool,
    /// Why the host cannot say which sessions are alive.
    pub problem: Option<Error>,
}

/// One session, and where its files are.
#[derive(Clone, Default, PartialEq)]
pub struct Session {
    pub id: String,
    pub name: Option<String>,
    pub folder: Utf8PathBuf,
    /// The host's process. A session that `/clear` ended keeps it, and so shares it with its successor.
    pub pid: Option<i32>,
    pub activity: Activity,
    pub transcript: Option<FileStamp>,
    /// The files whose beginnings come before `transcript`, the newest first, each with the length that counts.
    pub earlier_transcripts: Vec<(Utf8PathBuf, u64)>,
    /// The transcripts of its subagents.
    pub subagents: Vec<FileStamp>,
    /// Whether it started before afkswitch was installed, and so has none of our hooks.
    pub predates_install: bool,
}

/// What the host says of a session. Its transcript says the rest.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Activity {
    /// It is in a turn, or a background task of its own is running.
    Busy,
    Idle,
    /// It is at a dialog. This holds the host's words for the dialog, and when it opened.
    Waiting(String, Option<OffsetDateTime>),
    /// It is alive, and the host tells no more.
    Alive,
    /// It is alive and its status has changed, but the host has yet to say how.
    Changing,
    Ended,
    /// The host could not say whether it is alive.
    #[default]
    Unlisted,
}
