//! Thread files of version 1, which lay in the worktree.

use serde::Deserialize;

use super::inbox::{Pace, Reply};
use super::outbox::{Author, Role, Unsent};
use super::questions::Question;
use super::signals::Ask;
use super::thread::{AbsenceState, Status, Thread};
use super::types::{Cursor, MessageId, Millis, Post};
use crate::sys::clock;

#[derive(Deserialize)]
pub struct ThreadV1 {
    transport: String,
    recipient: String,
    absence: String,
    label: String,
    task: Option<String>,
    tag: String,
    thread: Option<MessageId>,
    last_post: MessageId,
    cursor: Cursor,
    status: Status,
    /// The earliest files do not say who closed them, and may hold the human's `end`.
    is_ended: Option<bool>,
    backoff: usize,
    pace: Pace,
    unsent: Vec<UnsentV1>,
    delay: Option<String>,
    #[serde(default)]
    failures: Vec<String>,
    questions: Vec<QuestionV1>,
    held: Vec<Reply>,
    log: Vec<String>,
}

#[derive(Deserialize)]
struct UnsentV1 {
    #[serde(flatten)]
    post: Post,
    asks: Option<String>,
    /// In seconds.
    tried_at: Option<i64>,
}

#[derive(Deserialize)]
struct QuestionV1 {
    text: String,
    posted: Option<MessageId>,
    #[serde(default)]
    is_overtaken: bool,
}

impl ThreadV1 {
    /// `saved` stands in for the times that version 1 did not keep.
    pub fn upgrade(self, saved: Millis) -> Thread {
        let began = clock::parse(&self.absence).map_or(saved, clock::millis);
        let mut thread = Thread {
            transport: self.transport,
            recipient: self.recipient,
            label: Some(self.label),
            task: self.task,
            tag: self.tag,
            root: self.thread.clone(),
            cursor: self.cursor,
            stay: AbsenceState { is_announced: true, absence: self.absence, began, ..AbsenceState::default() },
            status: if self.status.is_over() && self.is_ended != Some(false) { Status::Ended } else { self.status },
            backoff: self.backoff,
            pace: self.pace,
            log: self.log.into(),
            ..Thread::default()
        };
        (thread.outbox.delay, thread.inbox.news.failures) = (self.delay, self.failures);
        thread.inbox.held = self.held.into_iter().map(|reply| Reply { at: saved, ..reply }).collect();
        self.thread.into_iter().for_each(|root| thread.outbox.record(root, Role::Header));
        for QuestionV1 { text, posted, is_overtaken } in self.questions {
            let (ask, overtaken) = (Ask { text, ..Ask::default() }, posted.clone().filter(|_| is_overtaken));
            let number =
                thread.questions.add(Question { ask, posted: posted.clone(), overtaken, ..Question::default() });
            posted.into_iter().for_each(|posted| thread.outbox.record(posted, Role::Question(number)));
        }
        if self.last_post > thread.outbox.last_post() {
            thread.outbox.record(self.last_post, Role::Milestone);
        }
        for UnsentV1 { post, asks, tried_at } in self.unsent {
            let role = match asks {
                // No question has the number 0, so a post of one that was closed is dropped.
                Some(text) => Role::Question(thread.number_of(&text).unwrap_or(0)),
                None if post.rings => Role::Header,
                None => Role::Milestone,
            };
            let tried_at = tried_at.map(|seconds| seconds.saturating_mul(1000));
            thread.outbox.unsent.push_back(Unsent { post, role, tried_at, author: Author::Earlier });
        }
        thread
    }
}
