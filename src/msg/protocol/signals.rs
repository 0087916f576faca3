//! What goes into a step, and what comes out.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::types::{BestEffortAction, Cursor, Failure, Message, Millis, Outgoing, Posted};
use crate::sys::error::Error;

/// The time of a step, and how the machine stands then.
#[derive(Debug, Clone)]
pub struct Context {
    pub now: Millis,
    pub away: Option<CurrentAbsence>,
    /// While the human is present: the last absence, and when it ended.
    pub returned: Option<(String, Millis)>,
    /// Whether a watch is listening.
    pub is_watched: bool,
}

/// How the absence under way began.
#[derive(Debug, Clone, PartialEq)]
pub struct CurrentAbsence {
    /// The state's `since`, as it is spelled there.
    pub id: String,
    pub since: Millis,
    /// When the state was last written.
    pub written: Millis,
}

impl CurrentAbsence {
    /// `since` is only to the second, and a clock that was set back can put it before the `previous` absence.
    pub fn began(&self, previous: Millis) -> Millis {
        let is_same_write = (0..2000).contains(&(self.written - self.since));
        if is_same_write || self.since <= previous { self.written } else { self.since }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Input {
    /// Only the moment, which may be after a return or in a new absence.
    Look,
    /// From here on the thread is on another transport, or with another recipient.
    Move {
        transport: String,
        recipient: String,
        tag: String,
    },
    /// The watch knows a label that tells the session from all others.
    Label(String),

    Open(Option<String>),
    Say(String),
    Ask(Ask),
    Close(Option<String>),
    /// The agent is about to be given the news.
    Offer,
    /// It has them.
    Taken,
    /// It waited, and there were none.
    TimedOut,

    /// Messages read in this thread, and how far that went.
    Heard(Vec<Message>, Cursor),
    /// A message of the main chat that is meant for this thread.
    Forwarded(Inbound),
    /// The main chat's first letter has been dealt with. A stray reached no session.
    Routed {
        answer: Option<String>,
        is_stray: bool,
    },
    /// A read found the thread deleted.
    Gone,

    Event(Report),
    /// Why what is unread has not been read.
    Overdue(String),
    /// The session's host was asked to wake it, with this ring.
    Rung(String),

    /// Send what is queued.
    Flush,
    /// Only find out whether a post in doubt arrived.
    Settle,
    Sent(Result<Posted, Failure>),
    Found(Result<Option<Posted>, Failure>),
    /// Do the chores.
    Tidy,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// No later effect may happen unless this one has.
    Save,
    /// Its result is the next input.
    Send(Outgoing),
    Find(Outgoing),
    Do(BestEffortAction),
    /// The model must make this tool call.
    Call(Value),
    Fail(Error),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    pub text: String,
    pub default: Option<String>,
    pub options: Vec<String>,
}

/// What the watch has to say.
#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    /// The same id is posted once.
    pub id: String,
    pub text: String,
    pub tone: Tone,
    /// The session's own last words, which it may have posted itself.
    pub words: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tone {
    Quiet,
    Rings,
    /// Rings, and invites a reply. So a plain "yes" after it is no yes to an earlier question.
    Calls,
    /// The words become a numbered question.
    Asks,
}

/// A message, and how it came.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Inbound {
    pub message: Message,
    pub via: Via,
    /// Written in an earlier absence.
    pub is_stale: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Via {
    /// In the thread, or in a main chat where nothing else can be meant.
    Thread,
    /// In a main chat where another session's post can be meant too.
    Contested,
    /// `NAME: text`.
    Name,
    /// `all: text`.
    All,
}
