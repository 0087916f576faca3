//! A thread's posts: those that wait, in order, and those that the phone has.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::types::{BestEffortAction, MessageId, Millis, Post};

/// How many posts can be told by a quote.
const REMEMBERED: usize = 200;
const REPEAT: &str = "\n(Sent again, in case the first try did not arrive.)";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Role {
    Header,
    /// The agent's words.
    Milestone,
    /// That question, or a part of it.
    Question(u32),
    /// The binary's own words, of no use once the absence is over.
    Aside,
    /// An aside that invites a reply.
    Call,
}

/// Whose post it is, within one run of the program.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) enum Author {
    /// Its author has been told that it is queued, so no error takes it back.
    #[default]
    Earlier,
    /// The same, but this verb repeats it, and so is told its fate.
    Repeating,
    ThisVerb,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Unsent {
    #[serde(flatten)]
    pub post: Post,
    pub role: Role,
    /// A try whose result is unknown. Saved before the try, so that it also covers a kill.
    pub tried_at: Option<Millis>,
    #[serde(skip)]
    pub author: Author,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Outbox {
    pub unsent: VecDeque<Unsent>,
    /// Why the first of them has not gone out.
    pub delay: Option<String>,
    pub posted: VecDeque<(MessageId, Role)>,
    /// The last few, however many posts have come since.
    pub headers: VecDeque<MessageId>,
    pub chores: Vec<BestEffortAction>,
}

impl Outbox {
    pub fn queue(&mut self, posts: Vec<Post>, role: Role, author: Author) {
        self.unsent.extend(posts.into_iter().map(|post| Unsent { post, role, tried_at: None, author }));
    }

    /// Whether these are the agent's last words and still wait. The same words after others are a new post.
    pub fn claim_repeat(&mut self, posts: &[Post]) -> bool {
        let mut agents = self.unsent.iter_mut().filter(|unsent| !matches!(unsent.role, Role::Aside | Role::Call));
        let same = agents.next_back().filter(|last| Some(&last.post) == posts.last());
        same.map(|last| last.author = Author::Repeating).is_some()
    }

    /// Readies the post in doubt for another try. It may have been seen, so no error takes it back.
    pub fn repeat_first(&mut self) -> Option<Role> {
        let unsent = self.unsent.front_mut()?;
        (unsent.tried_at, unsent.author) = (None, Author::Earlier);
        if !unsent.post.text.ends_with(REPEAT) {
            unsent.post.text += REPEAT;
        }
        Some(unsent.role)
    }

    /// They are under the question's last part.
    pub fn remove_buttons(&mut self, number: u32) {
        let post = self.posted.iter().rfind(|(_, role)| *role == Role::Question(number));
        self.chores.extend(post.map(|(mark, _)| BestEffortAction::RemoveButtons(mark.clone())));
    }

    pub fn record(&mut self, mark: MessageId, role: Role) {
        if role == Role::Header {
            remember(&mut self.headers, mark.clone(), 5);
        }
        remember(&mut self.posted, (mark, role), REMEMBERED);
    }

    pub fn role_of(&self, mark: &MessageId) -> Option<Role> {
        self.posted.iter().find(|(posted, _)| posted == mark).map(|(_, role)| *role)
    }

    pub fn last_post(&self) -> MessageId {
        self.posted.back().map(|(mark, _)| mark.clone()).unwrap_or_default()
    }

    /// Until it is known whether such a post arrived, no reply can be judged.
    pub fn has_doubt(&self) -> bool {
        let asks = |unsent: &Unsent| matches!(unsent.role, Role::Question(_) | Role::Call);
        self.unsent.front().is_some_and(|unsent| unsent.tried_at.is_some() && asks(unsent))
    }
}

/// Adds to a list that keeps only its last `limit`.
pub(super) fn remember<T>(list: &mut VecDeque<T>, item: T, limit: usize) {
    list.push_back(item);
    list.drain(..list.len().saturating_sub(limit));
}
