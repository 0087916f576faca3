//! Where a session stands, from what its host says and where its transcripts leave off.

use time::OffsetDateTime;

use super::decisions;
use super::last_turn::{End, LastTurn};
use crate::host_api::session::{Activity, Session};
use crate::host_api::turn::ToolCall;

/// All text in it is untrusted, and uncut.
#[derive(Debug, Clone, PartialEq)]
pub enum SessionState {
    /// It has had no turn, or its transcript tells nothing.
    Idle,
    Working {
        step: Option<String>,
    },
    /// `question` is the part of its last words that asks something, with any options.
    Finished {
        words: String,
        question: Option<String>,
    },
    /// `on` is the kind of dialog, such as "permission prompt".
    Dialog {
        on: String,
        call: Option<ToolCall>,
        is_subagent: bool,
    },
    /// On an API error or a usage limit.
    Failed {
        error: String,
    },
    /// Interrupted or closed in mid-turn, in good order.
    Stopped {
        step: Option<String>,
    },
    Died {
        step: Option<String>,
    },
}

impl SessionState {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Working { .. } => "working",
            Self::Finished { .. } => "finished",
            Self::Dialog { .. } => "dialog",
            Self::Failed { .. } => "failed",
            Self::Stopped { .. } => "stopped",
            Self::Died { .. } => "died",
        }
    }
}

#[derive(Clone)]
pub struct StateChange {
    pub state: SessionState,
    pub at: OffsetDateTime,
    pub event: String,
}

pub fn judge(session: &Session, trail: &LastTurn, subagents: &[&LastTurn], now: OffsetDateTime) -> StateChange {
    let (state, at, call) = match dialog(session, trail, subagents, now) {
        Some(dialog) => dialog,
        None => (standing(&session.activity, trail), trail.at, ""),
    };
    let stamp = at.map_or(0, |at| at.unix_timestamp_nanos() / 1_000_000);
    let event = format!("{}:{}:{stamp}:{call}", session.id, state.name());
    let began = if let Activity::Waiting(_, began) = session.activity { began } else { None };
    let at = began.max(at).or(session.transcript.as_ref().map(|file| file.changed));
    StateChange { state, at: at.unwrap_or(OffsetDateTime::UNIX_EPOCH), event }
}

fn dialog<'a>(
    session: &Session,
    trail: &'a LastTurn,
    subagents: &[&'a LastTurn],
    now: OffsetDateTime,
) -> Option<(SessionState, Option<OffsetDateTime>, &'a str)> {
    if trail.has_moved_on {
        return None;
    }
    // An agent's calls come up in order, so only its first can be at a dialog.
    let trails = std::iter::once((trail, false)).chain(subagents.iter().map(|&trail| (trail, true)));
    let calls = trails.flat_map(|(trail, is_subagent)| {
        let is_overdue = |(call, at): &&(ToolCall, Option<OffsetDateTime>)| {
            call.is_dialog_after.zip(*at).is_some_and(|(limit, at)| now - at >= limit)
        };
        let mut oldest_first = trail.pending.iter().rev();
        let (call, at) = match session.activity {
            Activity::Waiting(..) => oldest_first.next()?,
            Activity::Alive => oldest_first.next().filter(is_overdue)?,
            _ => return None,
        };
        Some((call, *at, is_subagent))
    });
    let (on, found) = match &session.activity {
        // Other agents may be in the middle of calls too. The dialog is for the last one made before it opened.
        Activity::Waiting(on, began) => {
            let distance = |at: Option<OffsetDateTime>| began.unwrap_or(now) - at.unwrap_or(OffsetDateTime::UNIX_EPOCH);
            let is_later = |at| distance(at).whole_milliseconds() < -50;
            (on.as_str(), calls.min_by_key(|&(_, at, _)| (is_later(at), distance(at).abs())))
        }
        _ => {
            let found = calls.min_by_key(|&(_, at, _)| at)?;
            (if found.0.is_question { "input needed" } else { "permission prompt" }, Some(found))
        }
    };
    let state = SessionState::Dialog {
        on: on.into(),
        call: found.map(|(call, ..)| call.clone()),
        is_subagent: found.is_some_and(|(.., is_subagent)| is_subagent),
    };
    Some(found.map_or((state.clone(), trail.at, ""), |(call, at, _)| (state, at, &call.id)))
}

fn standing(activity: &Activity, trail: &LastTurn) -> SessionState {
    let call = trail.pending.last().map(|(call, _)| call).or(trail.last_call.as_ref());
    let step = call.map(|call| call.text.clone());
    let words = trail.last_words.clone().filter(|_| trail.has_spoken).unwrap_or_default();
    let question = decisions::closing_question(&words);
    // What the host says is about now, and not about a moment that the transcript has left behind.
    let activity = if trail.has_moved_on { &Activity::Alive } else { activity };
    let is_closed = trail.is_closed && matches!(activity, Activity::Ended | Activity::Unlisted);
    let delegates = trail.has_subagents && question.is_none() && !is_closed;
    match (&trail.end, activity) {
        (End::NoTurn, Activity::Busy) => SessionState::Working { step },
        (End::NoTurn, _) => SessionState::Idle,
        (End::Failed(error), _) => SessionState::Failed { error: error.clone() },
        (End::Interrupted, _) => SessionState::Stopped { step },
        (End::Over, Activity::Busy) if delegates => {
            SessionState::Working { step: Some("waiting for subagents".into()) }
        }
        (End::Over, Activity::Ended) if delegates => SessionState::Died { step: Some("waiting for subagents".into()) },
        (End::Words, Activity::Busy) => SessionState::Working { step },
        (End::Over | End::Words, _) => SessionState::Finished { words, question },
        (End::MidTurn, _) if is_closed => SessionState::Stopped { step },
        // Esc before the model's first word leaves no record.
        (End::MidTurn, Activity::Idle) => SessionState::Stopped { step },
        (End::MidTurn, Activity::Ended) => SessionState::Died { step },
        (End::MidTurn, _) => SessionState::Working { step },
    }
}
