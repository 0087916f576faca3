//! One session's thread, and what the agent's words do to it. It touches nothing outside.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::hear::Reply;
use super::phone;
use super::transport::{Cursor, Kind, Mark, Post};
use crate::sys::text;

const BACKOFF_S: [u64; 5] = [60, 90, 270, 900, 1800];

/// This is stored, so a new field needs a value for the files that lack it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub transport: Kind,
    /// Only ever compared with the config's. Nothing is sent to it.
    pub recipient: String,
    pub absence: String,
    pub label: String,
    pub task: Option<String>,
    /// Ends the first post, so that it can be found if its confirmation is lost.
    pub tag: String,
    /// The mark of the first post, once that is confirmed.
    #[serde(rename = "thread")]
    pub root: Option<Mark>,
    pub last_post: Mark,
    #[serde(default)]
    pub last_header: Mark,
    pub cursor: Cursor,
    pub status: Status,
    /// Whether it was the human who closed it.
    pub is_ended: bool,
    /// Empty waits since the last reply.
    pub backoff: usize,
    pub pace: Pace,
    pub unsent: VecDeque<Unsent>,
    /// Why the first of them has not gone out.
    pub delay: Option<String>,
    /// Queued posts that then failed for good, until the agent has been told.
    #[serde(default)]
    pub failures: Vec<String>,
    pub questions: Vec<Question>,
    /// Replies that came during a pause.
    pub held: Vec<Reply>,
    /// The last five posts, shortened.
    pub log: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Open,
    Paused,
    Closed,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pace {
    Usual,
    Faster,
    Slower,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unsent {
    #[serde(flatten)]
    pub post: Post,
    /// The question that this post is, or is a part of.
    pub asks: Option<String>,
    /// Unix time of a try whose result is unknown. Saved before the try, so that it also covers a kill.
    pub tried_at: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    pub posted: Option<Mark>,
    /// `msg watch` has posted to the same chat since.
    #[serde(default)]
    pub is_overtaken: bool,
}

impl Thread {
    pub fn new(transport: Kind, recipient: &str, absence: &str, label: String, tag: String) -> Self {
        Self {
            transport,
            recipient: recipient.into(),
            absence: absence.into(),
            label,
            task: None,
            tag,
            root: None,
            last_post: Mark::new(),
            last_header: Mark::new(),
            cursor: Cursor::default(),
            status: Status::Open,
            is_ended: false,
            backoff: 0,
            pace: Pace::Usual,
            unsent: VecDeque::new(),
            delay: None,
            failures: Vec::new(),
            questions: Vec::new(),
            held: Vec::new(),
            log: Vec::new(),
        }
    }

    /// Carries an open thread into a later absence. The human has had the keyboard in between.
    pub fn resume_in(&mut self, absence: &str) {
        self.absence = absence.into();
        (self.status, self.backoff) = (Status::Open, 0);
        self.questions.clear();
    }

    pub fn queue(&mut self, text: &str, rings: bool) {
        self.queue_parts(phone::posts(text, rings), None);
    }

    /// Does nothing for a retry of a post that is still queued.
    fn queue_parts(&mut self, parts: Vec<Post>, asks: Option<String>) {
        if !self.unsent.iter().any(|unsent| Some(&unsent.post) == parts.last()) {
            self.unsent.extend(parts.into_iter().map(|post| Unsent { post, asks: asks.clone(), tried_at: None }));
        }
    }

    fn queue_question(&mut self, text: String) {
        self.queue_parts(phone::posts(&text, true), Some(text.clone()));
        self.questions.push(Question { text, posted: None, is_overtaken: false });
    }

    /// Starts a new thread on the phone: the header, then whatever is queued, then the questions that are still open.
    pub fn start_over(&mut self) {
        (self.root, self.cursor) = (None, Cursor::default());
        for question in std::mem::take(&mut self.questions) {
            self.queue_question(question.text);
        }
        for post in phone::posts(&phone::header(&self.label, self.task.as_deref()), true) {
            self.unsent.push_front(Unsent { post, asks: None, tried_at: None });
        }
    }

    pub fn say(&mut self, words: &str) {
        self.queue(words, false);
        self.remember(words);
    }

    /// Asking an open question again only goes on waiting for its answer.
    pub fn ask(&mut self, words: &str, default: Option<&str>) {
        let text = phone::question(words, default);
        if self.questions.iter().all(|open| open.text != text) {
            self.remember(&text);
            self.queue_question(text);
        }
    }

    pub fn close(&mut self, summary: Option<&str>) {
        let farewell = "Closed: nobody is listening here now.";
        match (self.status, summary) {
            (Status::Closed, Some(summary)) if self.log.last() != Some(&short(summary)) => self.say(summary),
            (Status::Closed, _) => {}
            (_, Some(summary)) => {
                self.queue(&format!("{summary}\n{farewell}"), false);
                self.remember(summary);
            }
            (_, None) => self.queue(farewell, false),
        }
        self.status = Status::Closed;
    }

    fn remember(&mut self, words: &str) {
        if self.log.last() != Some(&short(words)) {
            self.log.push(short(words));
            self.log.drain(..self.log.len().saturating_sub(5));
        }
    }

    /// Takes the first unsent post off the queue, as posted at `mark`.
    pub fn posted(&mut self, mark: Mark) {
        // What rings is a header, or the last part of a question.
        if let Some(Unsent { asks, .. }) = self.unsent.pop_front().filter(|unsent| unsent.post.rings) {
            match self.questions.iter_mut().find(|question| Some(&question.text) == asks.as_ref()) {
                Some(question) => question.posted = Some(mark.clone()),
                None if asks.is_none() => self.last_header = mark.clone(),
                None => {}
            }
        }
        self.last_post = mark;
    }

    /// Takes the first unsent post off the queue, as one that the phone will never get.
    pub fn not_posted(&mut self) {
        let asks = self.unsent.pop_front().and_then(|unsent| unsent.asks);
        self.questions.retain(|question| Some(&question.text) != asks.as_ref());
    }

    /// Whether this is a question that no longer needs an answer.
    pub fn is_moot(&self, unsent: &Unsent) -> bool {
        unsent.asks.as_ref().is_some_and(|asks| self.questions.iter().all(|question| question.text != *asks))
    }

    pub fn next_wake_s(&self) -> u64 {
        let last = BACKOFF_S.len() - 1;
        BACKOFF_S[if self.pace == Pace::Slower { last } else { self.backoff.saturating_sub(1).min(last) }]
    }
}

pub fn short(words: &str) -> String {
    text::one_line(words, 300)
}
