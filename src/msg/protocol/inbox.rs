//! What the human has said, from when it is judged until the agent has it.

use serde::{Deserialize, Serialize};

use super::types::{MessageId, Millis};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub kind: ReplyKind,
    pub text: String,
    pub at: Millis,
    pub mark: MessageId,
    /// The number and the text of its question.
    pub answers: Option<(u32, String)>,
    pub attachments: Vec<String>,
    /// A "yes" here is no yes to the open question: it is older, or it quotes another post.
    pub before_question: bool,
    /// More than one post was waiting for it, so a "yes" here is no yes to any one of them.
    pub ambiguous: bool,
    /// From an earlier absence.
    pub stale: bool,
    /// An `end` that also says to stop working.
    pub stops: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReplyKind {
    #[default]
    Text,
    Switch,
    Pause,
    Resume,
    End,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pace {
    #[default]
    Usual,
    Faster,
    Slower,
}

/// All that the agent has not been told.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct News {
    pub replies: Vec<Reply>,
    pub new_pace: Option<Pace>,
    /// Posts that were reported as queued, and then failed for good.
    pub failures: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Inbox {
    pub news: News,
    /// Replies that came during a pause.
    pub held: Vec<Reply>,
    /// Rises with each reply and each offer, so that each makes a ring, and a file, that differs from the last.
    pub serial: u64,
    /// Since when a reply of this absence has been unread.
    pub waiting_since: Option<Millis>,
    /// The phone has been told why.
    pub is_explained: bool,
    /// The last ring that went through the host.
    pub rung: String,
}

impl Inbox {
    pub fn deliver(&mut self, reply: Reply, now: Millis) {
        if !reply.stale {
            self.serial += 1;
            self.waiting_since.get_or_insert(now);
        }
        // A "no" in the thread can be read after a later "yes" in the main chat, and the last word must be last.
        let is_later =
            |other: &&Reply| (other.kind, reply.kind) == (ReplyKind::Text, ReplyKind::Text) && other.mark > reply.mark;
        let later = self.news.replies.iter().rev().take_while(is_later).count();
        self.news.replies.insert(self.news.replies.len() - later, reply);
    }

    pub fn release(&mut self, now: Millis) {
        std::mem::take(&mut self.held).into_iter().for_each(|reply| self.deliver(reply, now));
    }

    pub fn unread(&self) -> impl Iterator<Item = &Reply> {
        self.news.replies.iter().chain(&self.held)
    }
}
