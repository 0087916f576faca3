//! What a session's thread and the main chat have in common.

use std::collections::VecDeque;

use serde_json::Value;

use super::absence::{AbsenceState, Context};
use super::ids::{AbsenceId, MessageId};
use super::outbox::{Attempt, AttemptResult, Outbox, remember};
use super::types::{Address, Cursor, Message, Millis};
use crate::sys::error::Error;

/// How many of the watch's reports a thread remembers, so that a restarted watch repeats none.
const REMEMBERED_REPORTS: usize = 32;

/// What the store needs from either kind of thread.
pub trait Thread {
    fn conversation(&self) -> &Conversation;

    /// Applies a return or a new absence that the thread has not seen yet.
    fn follow_presence(&mut self, context: &Context);

    /// Says what to do for the first queued post. The caller must save the thread before it does that.
    fn next_attempt(&mut self, context: &Context) -> Option<Attempt>;

    /// Applies the result of the last attempt.
    fn finish_attempt(&mut self, result: AttemptResult, context: &Context) -> Progress;
}

/// What follows an attempt.
#[derive(Debug, PartialEq)]
pub enum Progress {
    /// The next attempt can be made at once.
    Continue,
    /// The first post stays queued, and the outbox says why.
    Delayed,
    /// The model must make this tool call.
    NeedsToolCall(Value),
    Failed(Error),
}

/// The part of a thread's state that both kinds have.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Conversation {
    pub address: Address,
    /// A random word that ends a thread's first post, by which that post is found if its confirmation is lost.
    pub tag: String,
    pub cursor: Cursor,
    pub absence: AbsenceState,
    pub outbox: Outbox,
    /// Messages that were read, and are not yet matched to a question or, in the main chat, routed to a session.
    pub pending: VecDeque<Inbound>,
    /// The ids of the watch's last reports.
    pub reported: VecDeque<String>,
    /// The human's last message that has been dealt with here, and when that was.
    pub last_heard: MessageId,
    pub last_heard_at: Millis,
    /// When a post here last said that no session is at work.
    pub all_done_at: Millis,
}

/// A message from the human, with the way in which it reached the thread.
#[derive(Debug, Clone, PartialEq)]
pub struct Inbound {
    pub message: Message,
    pub via: Via,
    /// The absence in which it was written.
    pub absence: AbsenceId,
}

/// How a message reached a session's thread.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Via {
    /// It was written in the thread, or in a main chat where no other session can be meant.
    Thread,
    /// It was written in a main chat where another session's post can be meant too.
    Contested,
    /// It started with the session's name, as in `api: go on`.
    Name,
    /// It was for every session, as in `all: go on`.
    All,
}

impl Conversation {
    /// Whether that absence is over for this thread, which has since seen another begin.
    pub fn is_stale(&self, absence: &AbsenceId) -> bool {
        *absence != self.absence.id
    }

    pub fn has_reported(&self, id: &str) -> bool {
        self.reported.iter().any(|known| known == id)
    }

    /// Returns whether the report is new.
    pub fn remember_report(&mut self, id: &str) -> bool {
        let is_new = !self.has_reported(id);
        if is_new {
            remember(&mut self.reported, id.into(), REMEMBERED_REPORTS);
        }
        is_new
    }

    pub(super) fn note_heard(&mut self, message: &Message, now: Millis) {
        self.last_heard = message.id.clone().max(std::mem::take(&mut self.last_heard));
        self.last_heard_at = now;
    }

    pub(super) fn add_pending(&mut self, message: Message) {
        let absence = if self.absence.is_after(&message) { AbsenceId::earlier() } else { self.absence.id.clone() };
        self.pending.push_back(Inbound { message, via: Via::Thread, absence });
    }
}
