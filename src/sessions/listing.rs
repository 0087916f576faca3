//! The sessions of every host at one moment.

use std::ops::Deref;
use std::sync::Arc;

use time::OffsetDateTime;

use super::conversation::{Conversation, EntryKind, Turn};
use super::message::ModelMessage;
use super::state::{self, SessionState};
use crate::host_api::host::Host;
use crate::host_api::session::{Activity, Session};
use crate::host_api::tool_call::{CallKind, Question, ToolCall};
use crate::host_api::transcript::{ScanFor, Tail};
use crate::host_api::turn::DeclinedBy;
use crate::presence::notice::Header;
use crate::presence::state::State;
use crate::sys::error::Error;
use crate::sys::worktree::Worktree;
use crate::sys::{platform, text};

/// What one look at all hosts found.
#[derive(Default)]
pub struct Listing {
    pub sessions: Vec<SessionInfo>,
    /// Whether a host's first list is still to come. Live sessions may then be missing, so "none" is not known.
    pub is_incomplete: bool,
    /// Why a host could not say which of its sessions are alive. Live sessions may be missing then too.
    pub problem: Option<Error>,
}

/// A session, and what it is doing.
pub struct SessionInfo {
    pub host: &'static Host,
    pub session: Session,
    pub worktree: Worktree,
    /// Its worktree and branch. The label is safe to show, and unlike any other in the listing.
    pub label: String,
    /// The same for the phone, where the branch is added only to tell two sessions apart.
    pub short_label: String,
    pub state: SessionState,
    /// When it came into that state.
    pub at: OffsetDateTime,
    /// The id of that event. It is the same in every process and after the session exits.
    pub event: String,
    pub liveness: Liveness,
    /// Why its transcript cannot be read.
    pub problem: Option<String>,
    pub conversation: Arc<Conversation>,
    pub subagent_conversations: Vec<Arc<Conversation>>,
}

/// A turn that ended on a question.
#[cfg_attr(not(feature = "msg"), allow(dead_code))]
pub struct AskingTurn<'a> {
    pub at: OffsetDateTime,
    /// The session had this `event` while the turn was its last.
    pub event: String,
    pub turn: &'a Turn,
    /// The turn's last words, whose `question` is never `None`.
    pub words: &'a ModelMessage,
}

/// Questions that wait for the human although no dialog is open: those that `--decline-dialogs` declined, and Codex's
/// questions that do not block.
#[cfg_attr(not(feature = "msg"), allow(dead_code))]
pub struct UnansweredQuestions<'a> {
    pub at: OffsetDateTime,
    pub call_id: &'a str,
    pub questions: &'a [Question],
}

/// What has become of a call that was at a dialog.
#[cfg_attr(not(feature = "msg"), allow(dead_code))]
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CallStatus {
    /// It has no result yet. It may have been allowed, and be running.
    Open,
    Declined(DeclinedBy),
    /// It has some other result, or its turn has ended.
    Closed,
}

impl Deref for SessionInfo {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

impl SessionInfo {
    pub fn is_alive(&self) -> bool {
        self.liveness == Liveness::Alive
    }

    pub fn has_ended(&self) -> bool {
        self.liveness == Liveness::Ended
    }

    pub fn status(&self) -> Status {
        match (&self.state, &self.activity) {
            _ if !self.is_alive() => Status::NotRunning,
            (state, _) if state.waits_at_keyboard() => Status::Waiting,
            (SessionState::Working { .. }, _) => Status::Busy,
            (SessionState::Idle, Activity::Alive) => Status::Unknown,
            _ => Status::Idle,
        }
    }

    /// When a session that is not known to be alive last wrote.
    pub fn last_active(&self) -> Option<OffsetDateTime> {
        if self.is_alive() { None } else { Some(self.transcript.as_ref().map_or(self.at, |file| file.changed)) }
    }

    /// For a session that has ended, a line for the human's shell that continues it.
    pub fn resume(&self) -> Option<String> {
        let is_plain_id = self.id.starts_with(|c: char| c.is_ascii_alphanumeric())
            && self.id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if !is_plain_id || !self.has_ended() {
            return None;
        }
        let resume = format!("{} {}", self.host.sessions?.resume(), self.id);
        // A folder's name that had to be altered to be shown would lead somewhere else.
        let folder = self.folder.as_str();
        if self.folder.is_absolute() && self.folder.is_dir() && text::one_line(folder, usize::MAX) == folder {
            return Some(platform::command_in_folder(folder, &resume));
        }
        Some(resume)
    }

    /// Whether the end of its transcript holds the notice for `state`, with no compaction after it.
    pub fn has_notice(&self, state: Option<&State>) -> bool {
        let (Some(state), Some(file), Some(format)) = (state, &self.transcript, self.host.hooks.transcript) else {
            return false;
        };
        let tail = Tail::read(&file.path, format, ScanFor::Notices);
        tail.is_ok_and(|tail| !tail.is_compacted && tail.newest_notice == Some(Header::of(state)))
    }

    /// Its own conversation, and then those of its subagents.
    pub fn conversations(&self) -> impl Iterator<Item = &Conversation> {
        std::iter::once(&self.conversation).chain(&self.subagent_conversations).map(|conversation| &**conversation)
    }
}

/// What the watch asks about a session.
#[cfg_attr(not(feature = "msg"), allow(dead_code))]
impl SessionInfo {
    /// The last turn in which the model did anything. For a session that has finished or failed, `state` is about it.
    pub fn last_turn(&self) -> Option<&Turn> {
        self.conversation.turns.iter().rfind(|turn| !turn.is_empty())
    }

    /// The latest turn that ended on a question, whatever has happened since.
    pub fn last_asking_turn(&self) -> Option<AskingTurn<'_>> {
        let turn = self.conversation.last_asking_turn()?;
        let event = state::event_id(&self.id, "finished", turn.at, "");
        Some(AskingTurn { at: turn.at?, event, turn, words: turn.closing_words()? })
    }

    /// When the human last typed a prompt in it. `/afk` and `/back` do not count.
    pub fn last_typed_at(&self) -> Option<OffsetDateTime> {
        self.conversation.turns.iter().rev().find_map(Turn::last_typed)?.at
    }

    /// The questions since the human's last prompt that have no dialog open, oldest first.
    pub fn unanswered_questions(&self) -> Vec<UnansweredQuestions<'_>> {
        let mut unanswered = Vec::new();
        for entry in self.conversation.entries() {
            let call = match &entry.kind {
                EntryKind::Typed(_) => {
                    unanswered.clear();
                    continue;
                }
                EntryKind::Asked(call) | EntryKind::Declined(call, DeclinedBy::Hook) => call,
                _ => continue,
            };
            if let (CallKind::Questions(questions) | CallKind::NonBlockingQuestions(questions), Some(at)) =
                (&call.kind, entry.at)
            {
                unanswered.push(UnansweredQuestions { at, call_id: &call.id, questions });
            }
        }
        unanswered
    }

    /// What has become of a call of its own or of a subagent's.
    pub fn call_status(&self, call_id: &str) -> CallStatus {
        let is_it = |call: &ToolCall| call.id == call_id;
        for conversation in self.conversations() {
            if conversation.open_calls.iter().any(|open| is_it(&open.call) && !open.is_in_doubt) {
                return CallStatus::Open;
            }
            for entry in conversation.entries() {
                if let EntryKind::Declined(call, declined_by) = &entry.kind
                    && is_it(call)
                {
                    return CallStatus::Declined(*declined_by);
                }
            }
        }
        CallStatus::Closed
    }

    /// A session named "api" in this state, for tests of what is said about one.
    #[cfg(test)]
    pub fn example(state: SessionState) -> Self {
        Self {
            host: crate::hosts::DEFAULT,
            session: Session { id: "id".into(), ..Session::default() },
            worktree: Worktree { root: "api".into(), branch: None },
            label: "api".into(),
            short_label: "api".into(),
            liveness: if matches!(state, SessionState::Died { .. }) { Liveness::Ended } else { Liveness::Alive },
            state,
            at: crate::sys::clock::now(),
            event: "event".into(),
            problem: None,
            conversation: Arc::default(),
            subagent_conversations: Vec::new(),
        }
    }
}

/// Whether a session's process still runs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Liveness {
    Alive,
    Ended,
    /// The host could not say, or has not said yet.
    Unknown,
}

impl Liveness {
    /// `is_closed` says that the transcript ends with the record of an orderly exit.
    pub fn of(activity: &Activity, is_closed: bool) -> Self {
        match activity {
            Activity::Unlisted if !is_closed => Self::Unknown,
            Activity::Unlisted | Activity::Ended => Self::Ended,
            _ => Self::Alive,
        }
    }
}

/// The coarse state of a session, which says when it will hear a notice.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Status {
    Busy,
    /// It is at a dialog.
    Waiting,
    Idle,
    /// It is alive, and nothing more is known.
    Unknown,
    /// It has ended, or is not known to be alive.
    NotRunning,
}

impl Status {
    /// The word for it in `afkswitch sessions`, as text and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Busy => "busy",
            Self::Waiting => "waiting",
            Self::Idle => "idle",
            Self::Unknown => "unknown",
            Self::NotRunning => "last active",
        }
    }
}
