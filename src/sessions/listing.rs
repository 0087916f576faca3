//! The sessions of every host at one moment.

use std::collections::HashMap;
use std::ops::Deref;

use time::OffsetDateTime;

use super::state::SessionState;
use crate::host_api::host::Host;
use crate::host_api::session::{Activity, Session};
use crate::host_api::transcript::{ScanFor, Tail};
use crate::presence::notice::Header;
use crate::presence::state::State;
use crate::sys::error::Error;
use crate::sys::worktree::Worktree;
use crate::sys::{platform, text};

#[derive(Default)]
pub struct Listing {
    pub sessions: Vec<SessionInfo>,
    /// Why a host could not say which of its sessions are alive.
    pub problem: Option<Error>,
}

pub struct SessionInfo {
    pub host: &'static Host,
    pub session: Session,
    pub worktree: Worktree,
    /// Safe to show, and unlike any other in the listing.
    pub label: String,
    pub state: SessionState,
    /// When it came to stand so.
    pub at: OffsetDateTime,
    /// Names that event: the same in every process and after the session exits, and different for the next one.
    pub event: String,
    /// Of this turn or an earlier one.
    pub last_words: Option<String>,
    pub liveness: Liveness,
    /// Whether its first turn came after the moment that was asked about.
    pub began_later: bool,
    /// Why its transcript tells nothing.
    pub problem: Option<String>,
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
            (SessionState::Dialog { .. }, _) => Status::Waiting,
            (SessionState::Working { .. }, _) => Status::Busy,
            (SessionState::Idle, Activity::Alive) => Status::Unknown,
            _ => Status::Idle,
        }
    }

    /// For one that is not known to be alive.
    pub fn last_active(&self) -> Option<OffsetDateTime> {
        (!self.is_alive()).then(|| self.transcript.as_ref().map_or(self.at, |file| file.changed))
    }

    /// If it has ended, a line for the human's shell that continues it.
    pub fn resume(&self) -> Option<String> {
        let is_plain = self.id.starts_with(|c: char| c.is_ascii_alphanumeric())
            && self.id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let resume = format!("{} {}", self.host.sessions.filter(|_| is_plain && self.has_ended())?.resume(), self.id);
        // A name that would have to be altered to be shown would lead somewhere else.
        let folder = self.folder.as_str();
        if self.folder.is_absolute() && self.folder.is_dir() && text::one_line(folder, usize::MAX) == folder {
            return Some(format!("cd {} && {resume}", platform::shell_word(folder)));
        }
        Some(resume)
    }

    pub fn has_notice(&self, state: Option<&State>) -> bool {
        let read = || Tail::read(&self.transcript.as_ref()?.path, self.host.hooks.transcript?, ScanFor::Notices).ok();
        let notice = || read().filter(|tail| !tail.is_compacted).and_then(|tail| tail.newest_notice);
        state.is_some_and(|state| notice() == Some(Header::of(state)))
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

/// Worktree and branch and then, for as long as two are alike, the name, the end of the id, and the id.
pub fn label(sessions: &mut [SessionInfo]) {
    let tags: [fn(&Session) -> Option<String>; 3] = [
        |session| session.name.as_ref().map(|name| text::one_line(name, 30)),
        // Ids that are made from the time start alike.
        |session| session.id.get(session.id.len().saturating_sub(4)..).map(|end| text::one_line(end, 4)),
        |session| Some(text::one_line(&session.id, 80)),
    ];
    sessions.iter_mut().for_each(|session| session.label = session.worktree.label());
    for tag in tags {
        let mut counts = HashMap::<String, [usize; 2]>::new();
        for session in &*sessions {
            let [all, live] = counts.entry(session.label.clone()).or_default();
            (*all, *live) = (*all + 1, *live + usize::from(session.is_alive()));
        }
        for session in &mut *sessions {
            // One that has ended gives way to one that is alive.
            let is_shared = counts[&session.label][usize::from(session.is_alive())] > 1;
            if let Some(tag) = tag(session).filter(|_| is_shared) {
                session.label = format!("{} [{tag}]", session.worktree.label());
            }
        }
    }
}
