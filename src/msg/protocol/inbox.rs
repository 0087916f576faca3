//! What the human has said to a session, from when it is matched to a question until the agent has read it.

use super::conversation::Inbound;
use super::ids::{AbsenceId, MessageId};
use super::types::Millis;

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
    /// The replies that came during a pause.
    pub held: Vec<Reply>,
    /// A change of pace that the agent has not been told of.
    pub new_pace: Option<Pace>,
    /// This rises with each reply, so that the unread flag changes and the host wakes the session again.
    pub serial: u64,
    /// Since when a reply of this absence has been ready and unread.
    pub unread_since: Option<Millis>,
    /// Whether the phone has been told why that reply is still unread.
    pub is_delay_explained: bool,
    /// The value of the unread flag for which the session's host was last asked to wake it.
    pub woken_for: String,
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
            self.serial += 1;
            self.unread_since.get_or_insert(now);
        }
        // A "no" in the thread can be read after a later "yes" in the main chat, and the human's last word must be last.
        let was_written_later =
            |other: &&Reply| other.kind == ReplyKind::Text && reply.kind == ReplyKind::Text && other.id > reply.id;
        let later_count = self.ready.iter().rev().take_while(was_written_later).count();
        self.ready.insert(self.ready.len() - later_count, reply);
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
