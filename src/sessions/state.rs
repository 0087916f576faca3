//! Decides what a session is doing, from what its host says and from where its transcripts leave off.

use time::{Duration, OffsetDateTime};

use super::conversation::{Conversation, OpenCall, Turn, TurnEnd};
use super::message::{ClosingQuestion, ModelMessage};
use crate::host_api::file_stamp::FileStamp;
use crate::host_api::session::{Activity, Session};
use crate::host_api::tool_call::{CallKind, ToolCall};
use crate::host_api::turn::{AfterLimit, Approvals, Failure, FailureCause};

/// How long after a limit resets a host that will go on by itself may take to do so.
const CONTINUES_WITHIN: Duration = Duration::minutes(5);
/// A subagent that has written nothing for this long has died, since no step lasts so long.
pub const SUBAGENT_SILENCE: Duration = Duration::minutes(30);
/// How long a host may take to give a subagent's report to its parent.
const REPORT_DELAY: Duration = Duration::seconds(2);

/// What a session is doing. All text in it is untrusted and uncut.
#[derive(Debug, Clone, PartialEq)]
pub enum SessionState {
    /// It has had no turn, or its transcript tells nothing.
    Idle,
    /// It is in a turn, or waits for its own subagents.
    Working { step: Option<String> },
    /// Its turn is over. These are the turn's last words, which may be empty.
    Finished(ModelMessage),
    /// It or a subagent waits at the keyboard. `on` is the host's name for the dialog, such as "permission prompt".
    /// The call's kind tells a permission from a question or a plan.
    Dialog { on: String, call: Option<ToolCall>, is_subagent: bool },
    /// An API error or a usage limit ended its turn. `first_error_at` is the time of the first error since its last
    /// successful request.
    Failed { error: String, cause: FailureCause, first_error_at: OffsetDateTime },
    /// It was interrupted, or closed in good order, in mid-turn.
    Stopped { step: Option<String> },
    /// Its process went in mid-turn.
    Died { step: Option<String> },
}

impl SessionState {
    /// The word for it in JSON.
    pub fn name(&self) -> &'static str {
        match (self, self.after_limit()) {
            (Self::Idle, _) => "idle",
            (Self::Working { .. }, _) | (_, Some(AfterLimit::Continues)) => "working",
            (Self::Finished(_), _) => "finished",
            (Self::Dialog { .. }, _) | (_, Some(AfterLimit::MenuOpen)) => "dialog",
            (Self::Failed { .. }, _) => "failed",
            (Self::Stopped { .. }, _) => "stopped",
            (Self::Died { .. }, _) => "died",
        }
    }

    /// What becomes of the session, if it is at a usage limit.
    pub fn after_limit(&self) -> Option<AfterLimit> {
        match self {
            Self::Failed { cause: FailureCause::UsageLimit { then, .. }, .. } => Some(*then),
            _ => None,
        }
    }

    /// Whether it works, or will go on by itself after a usage limit.
    pub fn is_running(&self) -> bool {
        matches!(self, Self::Working { .. }) || self.after_limit() == Some(AfterLimit::Continues)
    }

    /// Whether a dialog or the menu of a usage limit is open.
    pub fn waits_at_keyboard(&self) -> bool {
        matches!(self, Self::Dialog { .. }) || self.after_limit() == Some(AfterLimit::MenuOpen)
    }

    /// The question that its finished turn closes on.
    pub fn question(&self) -> Option<&ClosingQuestion> {
        match self {
            Self::Finished(words) => words.question.as_ref(),
            _ => None,
        }
    }
}

/// A state, when it began, and the id of that event.
#[derive(Clone)]
pub struct StateChange {
    pub state: SessionState,
    pub at: OffsetDateTime,
    pub event: String,
}

/// The id of an event. Threads store it to know what was posted, so its form must not change.
pub fn event_id(session: &str, state_name: &str, at: Option<OffsetDateTime>, call: &str) -> String {
    let millis = at.map_or(0, |at| at.unix_timestamp_nanos() / 1_000_000);
    format!("{session}:{state_name}:{millis}:{call}")
}

/// All that is known of a session at one moment.
pub struct Evidence<'a> {
    pub session: &'a Session,
    pub conversation: &'a Conversation,
    pub subagents: Vec<(&'a FileStamp, &'a Conversation)>,
    /// Whether this session ran the command that is looking, whose prompt has no answer yet.
    pub is_asking: bool,
    pub now: OffsetDateTime,
}

/// A call that is at a dialog.
struct Blocked<'a> {
    open: &'a OpenCall,
    /// The command that needs approval, if the call is a script of several.
    command: Option<&'a str>,
    is_subagent: bool,
}

impl Evidence<'_> {
    pub fn decide(&self) -> StateChange {
        let turn = self.last_turn();
        let mut at = turn.and_then(|turn| turn.at);
        let mut call_id = "";
        let blocked = self.blocked_call();
        let state = match (&blocked, self.activity()) {
            (Some(blocked), activity) => {
                at = blocked.open.at;
                call_id = &blocked.open.call.id;
                blocked.state(activity)
            }
            (None, Activity::Waiting(on, _)) if !turn.is_some_and(is_at_limit) => {
                SessionState::Dialog { on: on.clone(), call: None, is_subagent: false }
            }
            (None, _) => self.state_of(turn),
        };
        let event = event_id(&self.session.id, state.name(), at, call_id);
        if let Activity::Waiting(_, opened) = self.session.activity {
            at = at.max(opened);
        }
        let at = at.or(self.session.transcript.as_ref().map(|file| file.changed));
        StateChange { state, at: at.unwrap_or(OffsetDateTime::UNIX_EPOCH), event }
    }

    /// The host reports only the present activity, so that is ignored if the transcript goes on past the moment asked about.
    fn activity(&self) -> &Activity {
        if self.conversation.has_moved_on { &Activity::Alive } else { &self.session.activity }
    }

    /// A slash command that was mistyped, or that a hook answered, can leave a prompt and nothing more.
    fn last_turn(&self) -> Option<&Turn> {
        let is_at_rest = matches!(self.activity(), Activity::Idle | Activity::Ended) || self.conversation.is_closed;
        let is_no_turn =
            |turn: &Turn| turn.is_empty() && (self.is_asking || (is_at_rest && turn.is_unanswered_command()));
        self.conversation.turns.iter().rfind(|turn| !is_no_turn(turn))
    }

    fn blocked_call(&self) -> Option<Blocked<'_>> {
        if self.conversation.has_moved_on {
            return None;
        }
        let subagents = self.subagents.iter().map(|&(_, conversation)| (conversation, true));
        let agents = std::iter::once((self.conversation, false)).chain(subagents);
        // An agent's calls come up in order, so only its first open call can be at a dialog.
        let candidates = agents.filter_map(|(conversation, is_subagent)| {
            let open = conversation.open_calls.iter().find(|open| !open.is_in_doubt)?;
            Some((conversation, Blocked { open, command: None, is_subagent }))
        });
        match self.session.activity {
            // Other agents may be in the middle of calls too. The dialog is for the last one made before it opened.
            Activity::Waiting(_, opened) => candidates.map(|(_, blocked)| blocked).min_by_key(|blocked| {
                let lead = opened.unwrap_or(self.now) - blocked.open.at.unwrap_or(OffsetDateTime::UNIX_EPOCH);
                (lead.whole_milliseconds() < -50, lead.abs())
            }),
            Activity::Alive => {
                let overdue =
                    candidates.filter_map(|(conversation, blocked)| blocked.if_overdue(conversation, self.now));
                overdue.min_by_key(|blocked| blocked.open.at)
            }
            _ => None,
        }
    }

    /// The state of a session in which no call is at a dialog.
    fn state_of(&self, turn: Option<&Turn>) -> SessionState {
        let activity = self.activity();
        let is_busy = matches!(activity, Activity::Busy | Activity::Changing);
        let Some(turn) = turn else {
            return if *activity == Activity::Busy { SessionState::Working { step: None } } else { SessionState::Idle };
        };
        let first_open = self.conversation.open_calls.iter().find(|open| !open.is_in_doubt);
        let step = first_open.map(|open| open.call.text.clone()).or(turn.last_step.clone());
        match (&turn.end, activity) {
            (TurnEnd::Failed(failure), _) => self.failed(failure, turn),
            (TurnEnd::Interrupted, _) => SessionState::Stopped { step },
            (TurnEnd::Words, _) if is_busy => SessionState::Working { step },
            (TurnEnd::Over { .. } | TurnEnd::Words, _) => self.finished(turn),
            (TurnEnd::MidTurn, _) if self.is_closed() => SessionState::Stopped { step },
            // Esc before the model's first word leaves no record.
            (TurnEnd::MidTurn, Activity::Idle) => SessionState::Stopped { step },
            (TurnEnd::MidTurn, Activity::Ended) => SessionState::Died { step },
            (TurnEnd::MidTurn, _) => SessionState::Working { step },
        }
    }

    fn is_closed(&self) -> bool {
        self.conversation.is_closed && matches!(self.activity(), Activity::Ended | Activity::Unlisted)
    }

    fn failed(&self, failure: &Failure, turn: &Turn) -> SessionState {
        let mut cause = failure.cause;
        if let FailureCause::UsageLimit { resets_at, then } = &mut cause {
            let is_overdue = resets_at.is_some_and(|reset| self.now - reset >= CONTINUES_WITHIN);
            match self.activity() {
                Activity::Waiting(..) => *then = AfterLimit::MenuOpen,
                activity if *activity == Activity::Ended || self.is_closed() => *then = AfterLimit::Stays,
                _ if *then == AfterLimit::Continues && is_overdue => *then = AfterLimit::Overdue,
                _ => {}
            }
        }
        let first_error_at = self.conversation.first_error_at.or(turn.at).unwrap_or(self.now);
        SessionState::Failed { error: failure.message.clone(), cause, first_error_at }
    }

    /// The state of a session whose model has stopped, which may still wait for a plan's approval or for subagents.
    fn finished(&self, turn: &Turn) -> SessionState {
        let mut words = turn.last_words.clone().unwrap_or_default();
        if let Some(plan) = &turn.proposed_plan {
            let call = ToolCall::plan(String::new(), plan);
            if self.session.activity == Activity::Alive && !turn.is_headless {
                return SessionState::Dialog { on: "input needed".into(), call: Some(call), is_subagent: false };
            }
            words.question = Some(ClosingQuestion::plain(&format!("Waiting for {}", call.text)));
        }
        if words.question.is_some() || self.is_closed() {
            return SessionState::Finished(words);
        }
        let step = Some("waiting for subagents".into());
        let host_counts_subagents = turn.end == TurnEnd::Over { has_subagents: true };
        let has_launched = !self.conversation.launched_subagents.is_empty();
        match self.activity() {
            Activity::Idle => SessionState::Finished(words),
            Activity::Ended if host_counts_subagents || (has_launched && self.has_running_subagent(turn)) => {
                SessionState::Died { step }
            }
            Activity::Ended => SessionState::Finished(words),
            _ if host_counts_subagents || self.has_running_subagent(turn) => SessionState::Working { step },
            _ => SessionState::Finished(words),
        }
    }

    /// Only Claude Code in a terminal counts a session's subagents. For the others, their own transcripts tell.
    fn has_running_subagent(&self, parent_turn: &Turn) -> bool {
        let is_running = |&(file, conversation): &(&FileStamp, &Conversation)| {
            conversation.turns.last().is_some_and(|turn| match turn.end {
                TurnEnd::MidTurn => self.now - file.changed < SUBAGENT_SILENCE,
                _ => turn.at > parent_turn.at && turn.at.is_some_and(|at| (self.now - at).abs() < REPORT_DELAY),
            })
        };
        // A workflow keeps its transcripts elsewhere, and a new subagent's is written a moment late.
        let has_no_transcript =
            |id: &String| !self.session.subagents.iter().any(|file| file.path.as_str().contains(id));
        self.subagents.iter().any(is_running) || self.conversation.launched_subagents.iter().any(has_no_transcript)
    }
}

fn is_at_limit(turn: &Turn) -> bool {
    matches!(&turn.end, TurnEnd::Failed(Failure { cause: FailureCause::UsageLimit { .. }, .. }))
}

impl<'a> Blocked<'a> {
    /// For a host that records no dialog: keeps the call if it has had no result for too long to be running.
    fn if_overdue(self, conversation: &'a Conversation, now: OffsetDateTime) -> Option<Self> {
        let OpenCall { call, at, .. } = self.open;
        if conversation.approvals == Approvals::Automatic && !matches!(call.kind, CallKind::Questions(_)) {
            return None;
        }
        match &conversation.expected_approval {
            Some(expected) if expected.opens_by <= now => {
                Some(Self { command: Some(&expected.approval.command), ..self })
            }
            _ if now - (*at)? >= call.is_dialog_after? => Some(self),
            _ => None,
        }
    }

    fn state(&self, activity: &Activity) -> SessionState {
        let mut call = self.open.call.clone();
        if let Some(command) = self.command {
            call.text = command.into();
        }
        let on = match (activity, &call.kind) {
            (Activity::Waiting(on, _), _) => on,
            (_, CallKind::Questions(_)) => "input needed",
            _ => "permission prompt",
        };
        SessionState::Dialog { on: on.into(), call: Some(call), is_subagent: self.is_subagent }
    }
}
