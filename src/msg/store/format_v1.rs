//! Thread files of format version 1, which the release 20b3134 wrote. They are only read.
//!
//! That version kept the thread in the worktree, and a small index in `threads/` with its path. A repository can supply
//! any file, so the thread counts only if it holds the same random word as the index.

use std::time::SystemTime;

use camino::Utf8Path;
use serde::Deserialize;
use serde_json::Value;

use super::format_v2;
use crate::msg::protocol::absence::AbsenceState;
use crate::msg::protocol::ids::{AbsenceId, MessageId, ThreadId};
use crate::msg::protocol::outbox::{Author, QueuedPost, Role, SentPost};
use crate::msg::protocol::questions::{Ask, Origin, Posting};
use crate::msg::protocol::session_thread::{SessionThread, Status};
use crate::msg::protocol::types::{Address, Millis, Post};
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{clock, files};

#[derive(Deserialize)]
struct Thread {
    transport: String,
    recipient: String,
    absence: String,
    label: String,
    task: Option<String>,
    tag: String,
    thread: Option<String>,
    last_post: String,
    cursor: format_v2::Cursor,
    status: format_v2::Status,
    /// The earliest files do not say who closed them, so they may hold the human's `end`.
    is_ended: Option<bool>,
    backoff: usize,
    pace: format_v2::Pace,
    unsent: Vec<Unsent>,
    delay: Option<String>,
    #[serde(default)]
    failures: Vec<String>,
    questions: Vec<Question>,
    held: Vec<format_v2::Reply>,
    log: Vec<String>,
}

#[derive(Deserialize)]
struct Unsent {
    text: String,
    rings: bool,
    /// The text of the question that this post is a part of.
    asks: Option<String>,
    /// Unix time in seconds.
    tried_at: Option<i64>,
}

#[derive(Deserialize)]
struct Question {
    text: String,
    posted: Option<String>,
    #[serde(default)]
    is_overtaken: bool,
}

/// Loads the thread at `path`, which the index names.
pub fn load(index: &[u8], path: &Utf8Path) -> Result<Option<SessionThread>> {
    let index: Value = serde_json::from_slice(index).unwrap_or_default();
    let stored = files::read_json::<Value>(path)?.unwrap_or_default();
    if !index["owner"].is_string() || stored["owner"] != index["owner"] {
        return Ok(None);
    }
    let damaged = |cause| Error::new(ErrorCode::InvalidFile, format!("cannot use {path}: {cause}"), "");
    let old: Thread = serde_json::from_value(stored).map_err(damaged)?;
    let saved = path.metadata().and_then(|file| file.modified()).unwrap_or(SystemTime::UNIX_EPOCH);
    let mut thread = old.upgrade(clock::millis(saved));
    thread.owner.worktree = path.ancestors().nth(2).unwrap_or(path).into();
    Ok(Some(thread))
}

impl Thread {
    /// `saved` stands in for the times that version 1 did not keep.
    fn upgrade(self, saved: Millis) -> SessionThread {
        let absence = AbsenceId::new(&self.absence);
        let status = Status::from(self.status);
        let mut thread = SessionThread {
            label: self.label,
            task: self.task,
            id: self.thread.as_ref().map(ThreadId::new),
            status: if status.is_closed() && self.is_ended != Some(false) { Status::Ended } else { status },
            has_header: true,
            log: self.log.into(),
            empty_waits: self.backoff,
            pace: self.pace.into(),
            ..SessionThread::default()
        };
        for held in self.held {
            let mut reply = held.load(&absence);
            reply.at = saved;
            thread.inbox.held.push(reply);
        }

        let conversation = &mut thread.conversation;
        conversation.address = Address { transport: self.transport, recipient: self.recipient };
        conversation.tag = self.tag;
        conversation.cursor = self.cursor.into();
        let began = clock::parse(&self.absence).map_or(saved, clock::millis);
        conversation.absence = AbsenceState { id: absence.clone(), began, ..AbsenceState::default() };

        let outbox = &mut conversation.outbox;
        outbox.delay = self.delay;
        outbox.failures = self.failures;
        if let Some(first_post) = self.thread {
            outbox.record_sent(SentPost::unknown(MessageId::new(first_post), Role::Header));
        }
        for old in self.questions {
            let number =
                thread.questions.add(Ask { text: old.text, ..Ask::default() }, Origin::Asked, absence.clone(), 0);
            if let (Some(question), Some(id)) = (thread.questions.get_mut(number), old.posted.map(MessageId::new)) {
                question.posting = Posting::Posted(id.clone());
                question.superseded_by = old.is_overtaken.then(|| id.clone());
                outbox.record_sent(SentPost::unknown(id, Role::Question(number)));
            }
        }
        if self.last_post.as_str() > outbox.last_sent_id().map_or("", MessageId::as_str) {
            outbox.record_sent(SentPost::unknown(MessageId::new(self.last_post), Role::Milestone));
        }
        for old in self.unsent {
            let role = match old.asks {
                // No question has the number 0, so the post of a question that was closed is dropped.
                Some(text) => Role::Question(thread.questions.number_of(&text).unwrap_or(0)),
                None if old.rings => Role::Header,
                None => Role::Milestone,
            };
            let post = Post { text: old.text, notify: old.rings, ..Post::default() };
            let tried_at = old.tried_at.map(|seconds| seconds.saturating_mul(1000));
            outbox.queue.push_back(QueuedPost { tried_at, ..QueuedPost::new(post, role, Author::Earlier) });
        }
        thread
    }
}
