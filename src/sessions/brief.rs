//! The brief: every session that was active in an absence, grouped by what it needs from the human.

use std::time::Duration;

use time::OffsetDateTime;

pub use super::history::PhoneMessage;
use super::history::{History, ItemKind};
use super::listing::SessionInfo;
use super::message::ClosingQuestion;
use super::state::SessionState;
use super::tracker::{KEYBOARD_LIMIT, Purpose, SessionTracker};
use crate::presence::absence::Absence;
use crate::sys::error::Error;

/// What messaging knows of an absence.
#[derive(Default)]
pub struct PhoneInput {
    pub open_items: Vec<OpenItem>,
    /// What the human wrote in this absence and a session got. A message that was never delivered is an open item.
    pub messages: Vec<PhoneMessage>,
    /// The ids of the sessions that are paused.
    pub paused: Vec<String>,
}

impl From<Vec<OpenItem>> for PhoneInput {
    fn from(open_items: Vec<OpenItem>) -> Self {
        Self { open_items, ..Self::default() }
    }
}

/// Something between the phone and a session that is still open.
pub struct OpenItem {
    /// The session's id, if it is known.
    pub session: Option<String>,
    /// This stands for the session if that is not in the brief.
    pub label: String,
    pub kind: OpenItemKind,
}

/// What is still open.
#[cfg_attr(not(feature = "msg"), expect(dead_code))]
pub enum OpenItemKind {
    /// A question from `msg ask` that has no answer.
    Question { text: String, is_posted: bool },
    /// A reply that the session never read.
    Unread(String),
    /// The phone could not be asked for replies, for this reason.
    CouldNotLook(String),
}

/// The headings of the brief, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    NeedsYou,
    Failed,
    Finished,
    Running,
}

impl Group {
    pub const ALL: [Self; 4] = [Self::NeedsYou, Self::Failed, Self::Finished, Self::Running];

    /// The word for it in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::NeedsYou => "needs_you",
            Self::Failed => "failed",
            Self::Finished => "finished",
            Self::Running => "running",
        }
    }

    pub fn heading(self) -> &'static str {
        match self {
            Self::NeedsYou => "Needs you",
            Self::Failed => "Failed",
            Self::Finished => "Finished",
            Self::Running => "Still running",
        }
    }
}

/// One session in the brief.
pub struct BriefRow {
    pub session: SessionInfo,
    pub history: History,
    pub open_items: Vec<OpenItem>,
    pub is_paused: bool,
}

/// All that the human is told of an absence.
#[derive(Default)]
pub struct Brief {
    /// The sessions in the order of their groups.
    pub sessions: Vec<BriefRow>,
    /// The open items that belong to none of those sessions.
    pub open_items: Vec<OpenItem>,
    /// Why a host could not say which of its sessions are alive.
    pub problem: Option<Error>,
}

impl Brief {
    /// `asker` is the session that the brief will be shown in, whose last words are on the screen already.
    pub fn gather(absence: &Absence, phone: impl Into<PhoneInput>, asker: Option<&str>) -> Self {
        Self::gather_within(KEYBOARD_LIMIT, absence, phone, asker)
    }

    /// The same, where a host may take `limit` to list its sessions.
    pub fn gather_within(
        limit: Duration,
        absence: &Absence,
        phone: impl Into<PhoneInput>,
        asker: Option<&str>,
    ) -> Self {
        let PhoneInput { mut open_items, mut messages, paused } = phone.into();
        let since = absence.since.at;
        let last_writes = absence.at_work.values().filter_map(|&at| OffsetDateTime::from_unix_timestamp(at).ok());
        let purpose = Purpose::Brief { since, until: absence.until, asker: asker.map(String::from) };
        let listing = SessionTracker::once_within(limit, last_writes.fold(since, Ord::min), purpose);
        let mut rows = Vec::new();
        for session in listing.sessions {
            let messages: Vec<_> = messages.extract_if(.., |message| message.session == session.id).collect();
            let row = BriefRow {
                history: History::of(&session, &messages, since),
                open_items: open_items.extract_if(.., |item| item.session.as_ref() == Some(&session.id)).collect(),
                is_paused: paused.contains(&session.id) && !session.has_ended(),
                session,
            };
            if row.is_worth_showing(absence, asker) {
                rows.push(row);
            }
        }
        rows.sort_by_cached_key(|row| (row.group(), row.session.label.clone()));
        Self { sessions: rows, open_items, problem: listing.problem }
    }

    /// Leaves out what was typed at the keyboard, which must not be sent to the phone.
    #[cfg(feature = "msg")]
    pub fn without_typed(mut self) -> Self {
        for row in &mut self.sessions {
            row.history.items.retain(|item| item.kind != ItemKind::Typed);
        }
        self
    }
}

impl BriefRow {
    pub fn group(&self) -> Group {
        let state = &self.session.state;
        if !self.open_items.is_empty()
            || self.history.needs_human()
            || self.question().is_some()
            || state.waits_at_keyboard()
        {
            Group::NeedsYou
        } else if state.is_running() {
            Group::Running
        } else if matches!(state, SessionState::Failed { .. } | SessionState::Died { .. }) {
            Group::Failed
        } else {
            Group::Finished
        }
    }

    /// The question that the session's own line asks.
    pub fn question(&self) -> Option<&ClosingQuestion> {
        match &self.history.headline {
            Some(words) => words.question.as_ref(),
            None => self.session.state.question(),
        }
    }

    fn is_worth_showing(&self, absence: &Absence, asker: Option<&str>) -> bool {
        if !self.open_items.is_empty() || self.is_paused {
            return true;
        }
        if !was_active(&self.session, absence) {
            return false;
        }
        let has_decided = self.history.items.iter().any(|item| item.kind == ItemKind::Decided);
        if matches!(self.group(), Group::NeedsYou | Group::Failed) || has_decided {
            return true;
        }
        let only_acknowledged = matches!(self.session.state, SessionState::Finished(_)) && !self.history.has_news;
        !only_acknowledged && asker != Some(&self.session.id)
    }
}

fn was_active(session: &SessionInfo, absence: &Absence) -> bool {
    let since = absence.since.at;
    let is_within = session.at >= since && absence.until.is_none_or(|until| session.at <= until);
    match &session.state {
        SessionState::Idle => session.problem.is_some() && session.at >= since,
        // These may have begun before the human left. A session that began after their return has no turn yet.
        state if session.is_alive() && (state.is_running() || state.waits_at_keyboard()) => {
            !(session.conversation.has_moved_on && session.conversation.turns.is_empty())
        }
        SessionState::Working { .. } | SessionState::Stopped { .. } | SessionState::Died { .. } => {
            is_within || absence.at_work.contains_key(&session.id)
        }
        _ => is_within,
    }
}
