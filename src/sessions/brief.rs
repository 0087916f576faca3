//! The brief: every session that was active in an absence, by what it needs from the human.

use time::OffsetDateTime;

use super::choices::Choices;
use super::earlier_question;
use super::listing::SessionInfo;
use super::state::SessionState;
use super::tracker::SessionTracker;
use crate::presence::absence::Absence;
use crate::sys::error::Error;

/// Something between the phone and a session that is still unsettled.
pub struct OpenItem {
    /// The session's id, if known.
    pub session: Option<String>,
    /// Stands for the session if that is not in the brief.
    pub label: String,
    pub kind: OpenItemKind,
}

#[cfg_attr(not(feature = "msg"), expect(dead_code))]
pub enum OpenItemKind {
    Question {
        text: String,
        is_posted: bool,
    },
    /// A reply that the session never read.
    Unread(String),
    /// Why the phone could not be asked for replies.
    CouldNotLook(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    NeedsYou,
    Failed,
    Finished,
    Running,
}

impl Group {
    pub const ALL: [Self; 4] = [Self::NeedsYou, Self::Failed, Self::Finished, Self::Running];

    /// In JSON, and as a heading.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::NeedsYou => ("needs_you", "Needs you"),
            Self::Failed => ("failed", "Failed"),
            Self::Finished => ("finished", "Finished"),
            Self::Running => ("running", "Still running"),
        }
    }
}

pub struct BriefRow {
    pub session: SessionInfo,
    pub choices: Choices,
    pub asked_earlier: Option<String>,
    pub phone: Vec<OpenItem>,
}

#[derive(Default)]
pub struct Brief {
    /// In the order of their groups.
    pub sessions: Vec<BriefRow>,
    /// What belongs to none of them.
    pub phone: Vec<OpenItem>,
    pub problem: Option<Error>,
}

impl Brief {
    /// `asker` is the session that it will be shown in, whose last words are on the screen already.
    pub fn gather(absence: &Absence, mut phone: Vec<OpenItem>, asker: Option<&str>) -> Self {
        let since = absence.since.at;
        let earlier = absence.at_work.values().filter_map(|&at| OffsetDateTime::from_unix_timestamp(at).ok());
        let listing = SessionTracker::once(earlier.fold(since, Ord::min), absence.until, asker);
        let mut sessions = Vec::new();
        for session in listing.sessions {
            let own = phone.extract_if(.., |item| item.session.as_ref() == Some(&session.id)).collect::<Vec<_>>();
            let is_within = session.at >= since && absence.until.is_none_or(|until| session.at <= until);
            let was_active = match session.state {
                SessionState::Idle => session.problem.is_some() && session.at >= since,
                // Either may have begun before the human left.
                SessionState::Working { .. } | SessionState::Dialog { .. } if session.is_alive() => {
                    !session.began_later
                }
                SessionState::Working { .. } | SessionState::Stopped { .. } | SessionState::Died { .. } => {
                    is_within || absence.at_work.contains_key(&session.id)
                }
                _ => is_within,
            };
            let Some(host) = session.host.sessions.filter(|_| was_active || !own.is_empty()) else { continue };
            let (choices, asked_earlier) =
                (Choices::of(&session, host, absence), earlier_question::question(&session, host, absence));
            let own_question =
                if let SessionState::Finished { question, .. } = &session.state { question } else { &None };
            let asked_earlier = asked_earlier.filter(|earlier| Some(earlier) != own_question.as_ref());
            let briefed = BriefRow { choices, asked_earlier, session, phone: own };
            let is_news =
                matches!(briefed.group(), Group::NeedsYou | Group::Failed) || !briefed.choices.decided.is_empty();
            if is_news || asker != Some(&briefed.session.id) {
                sessions.push(briefed);
            }
        }
        sessions.sort_by_cached_key(|briefed| (briefed.group() as u8, briefed.session.label.clone()));
        Self { sessions, phone, problem: listing.problem }
    }
}

impl BriefRow {
    pub fn group(&self) -> Group {
        let is_owed = !(self.phone.is_empty() && self.choices.put_off.is_empty() && self.choices.declined.is_empty());
        match self.session.state {
            _ if is_owed || self.asked_earlier.is_some() => Group::NeedsYou,
            SessionState::Dialog { .. } | SessionState::Finished { question: Some(_), .. } => Group::NeedsYou,
            SessionState::Failed { .. } | SessionState::Died { .. } => Group::Failed,
            SessionState::Working { .. } => Group::Running,
            SessionState::Idle | SessionState::Finished { .. } | SessionState::Stopped { .. } => Group::Finished,
        }
    }
}
