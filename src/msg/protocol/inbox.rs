//! What the human has said to a session, from when it is matched to a question until the agent has read it.

use std::collections::VecDeque;

use super::conversation::Inbound;
use super::ids::{AbsenceId, MessageId};
use super::outbox::remember;
use super::types::Millis;

/// Replies that come within this time of a wake cause no second one.
const ONE_WAKE_WITHIN: Millis = 5000;
const REMEMBERED_READ_REPLIES: usize = 200;
const REMEMBERED_CHARACTERS: usize = 4000;

/// A message from the human as the agent gets it.
#[derive(Debug, Clone, PartialEq)]
pub struct Reply {
    pub kind: ReplyKind,
    pub text: String,
    pub at: Millis,
    pub id: MessageId,
    /// The absence that it belongs to. An answer belongs to the absence of its question.
    pub absence: AbsenceId,
    pub answers: Option<AnsweredQuestion>,
    pub attachments: Vec<String>,
    /// A "yes" here is no yes to the open question, because it is older or quotes another post.
    pub before_question: bool,
    /// More than one post was waiting for a reply, so a "yes" here is no yes to any one of them.
    pub ambiguous: bool,
    /// The start of the post that the human was looking at.
    pub replying_to: Option<String>,
    /// It was written while a dialog was open, so a "yes" here may be meant for a call that was then declined.
    pub was_at_dialog: bool,
    /// It has been printed, but perhaps to nobody.
    pub is_repeat: bool,
}

/// A reply that the agent has been given.
#[derive(Debug, Clone, PartialEq)]
pub struct ReadReply {
    /// When the human wrote it.
    pub at: Millis,
    pub read_at: Millis,
    pub text: String,
    /// Whether it only steers the session, as `pause` does, and so says nothing to it.
    pub is_command: bool,
}

/// The question that a reply answers.
#[derive(Debug, Clone, PartialEq)]
pub struct AnsweredQuestion {
    pub number: u32,
    pub text: String,
}

/// Whether a reply is plain words, or which command it is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ReplyKind {
    Text,
    Switch,
    Pause,
    Resume,
    End,
    /// Like `End`, and the agent must also stop working.
    Stop,
}

/// How often a session looks for replies when no watch listens.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Pace {
    #[default]
    Usual,
    Faster,
    Slower,
}

/// A session's unread replies.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Inbox {
    /// The replies that the agent's next command will get.
    pub ready: Vec<Reply>,
    /// Each new reply waits here, and moves to `ready` at once unless the session is paused.
    pub held: Vec<Reply>,
    /// A change of pace that the agent has not been told of.
    pub new_pace: Option<Pace>,
    /// This rises with new replies, so that the unread flag changes and the host wakes the session again.
    pub serial: u64,
    /// Since when a reply of this absence has been ready and unread.
    pub unread_since: Option<Millis>,
    /// Whether the phone has been told why that reply is still unread.
    pub is_delay_explained: bool,
    /// The value of the unread flag for which the session's host was last asked to wake it.
    pub woken_for: String,
    /// When `serial` last rose for a reply.
    pub woken_at: Millis,
    /// What the agent has been given in this absence.
    pub delivered: VecDeque<ReadReply>,
}

impl ReplyKind {
    /// Whether it closes the thread.
    pub fn ends(self) -> bool {
        matches!(self, Self::End | Self::Stop)
    }
}

impl Reply {
    /// A reply that answers no question.
    pub fn new(inbound: &Inbound, kind: ReplyKind) -> Self {
        let message = &inbound.message;
        Self {
            kind,
            text: message.text.clone(),
            at: message.at,
            id: message.id.clone(),
            absence: inbound.absence.clone(),
            answers: None,
            attachments: message.attachments.clone(),
            before_question: false,
            ambiguous: false,
            replying_to: None,
            was_at_dialog: false,
            is_repeat: false,
        }
    }
}

impl Inbox {
    pub fn unread(&self) -> impl Iterator<Item = &Reply> {
        self.ready.iter().chain(&self.held)
    }

    /// Makes a reply ready for the agent. Only a reply of the `current` absence wakes the session.
    pub(super) fn add_ready(&mut self, reply: Reply, current: &AbsenceId, now: Millis) {
        if reply.absence == *current {
            self.wake(now);
        }
        // A "no" in the thread can be read after a later "yes" in the main chat, and the human's last word must be last.
        let was_written_later =
            |other: &&Reply| other.kind == ReplyKind::Text && reply.kind == ReplyKind::Text && other.id > reply.id;
        let later_count = self.ready.iter().rev().take_while(was_written_later).count();
        self.ready.insert(self.ready.len() - later_count, reply);
    }

    /// Changes the unread flag, unless the session has just been woken and will find this reply with the others.
    pub(super) fn wake(&mut self, now: Millis) {
        if self.unread_since.is_none() || (now - self.woken_at).abs() >= ONE_WAKE_WITHIN {
            self.serial += 1;
            self.woken_at = now;
        }
        self.unread_since.get_or_insert(now);
    }

    pub(super) fn note_read(&mut self, reply: &Reply, now: Millis) {
        let text = reply.text.chars().take(REMEMBERED_CHARACTERS).collect();
        let is_command = !matches!(reply.kind, ReplyKind::Text | ReplyKind::Switch);
        remember(
            &mut self.delivered,
            ReadReply { at: reply.at, read_at: now, text, is_command },
            REMEMBERED_READ_REPLIES,
        );
    }

    /// Whether the agent was given words, and whether it was given a command, after that time.
    pub(super) fn read_since(&self, time: Millis) -> (bool, bool) {
        let read = || self.delivered.iter().filter(|it| it.read_at > time);
        (read().any(|it| !it.is_command), read().any(|it| it.is_command))
    }

    pub(super) fn release_held(&mut self, current: &AbsenceId, now: Millis) {
        for reply in std::mem::take(&mut self.held) {
            self.add_ready(reply, current, now);
        }
    }

    /// Stops the waking of the session, and the wait for the post that explains a delay.
    pub(super) fn stop_waking(&mut self) {
        self.unread_since = None;
        self.is_delay_explained = false;
    }
}
