//! The second half of a verb: read until there is something to say, say it, and only then move the cursor.

use std::time::{Duration, Instant};

use super::{Call, PATIENCE, Verb};
use crate::msg::answer::{Answer, Outcome};
use crate::msg::hear::Heard;
use crate::msg::registry::{Holder, Wish};
use crate::msg::thread::{Status, Thread};
use crate::msg::transport::Failure;
use crate::msg::{absence, outbox, sleep_while_away};
use crate::sys::error::{Error, Result};

impl Call {
    pub(super) fn listen(&self, deadline: Instant) -> Result<()> {
        let mut is_first = true;
        let mut problem = None;
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let mut turn = self.transport.book_read(is_first, if is_first { left.max(PATIENCE) } else { left })?;
            if turn != Some(Duration::ZERO) && !sleep_while_away(&self.dir, Instant::now() + turn.unwrap_or(left))? {
                turn = self.transport.book_read(true, Duration::ZERO)?;
            }
            if is_first && turn.is_none() {
                problem = Some("the rate limit allowed no read".into());
            }
            if self.round(turn.is_some(), is_first, deadline, &mut problem)? {
                return Ok(());
            }
            is_first = false;
        }
    }

    /// One look at the thread. Returns whether the verb has answered.
    fn round(&self, may_read: bool, is_first: bool, deadline: Instant, problem: &mut Option<String>) -> Result<bool> {
        let _lock = self.lock()?;
        let (is_peeking, is_closing) = (self.output.reader.is_peeking, matches!(self.verb, Verb::Close(_)));
        let absence = absence(&self.dir)?;
        let may_post = absence.is_some() && !is_peeking;
        let is_ours = self.holder(absence.as_deref(), Wish::Keep)? == Holder::Us;
        let Some(mut thread) = self.store.load()?.filter(|_| is_ours || is_closing) else {
            let outcome = if absence.is_some() { Outcome::Closed } else { Outcome::Present };
            return self.output.give(&Answer::bare(outcome)).map(|()| true);
        };
        if may_post && !is_first {
            self.flush(&mut thread, 0)?;
        }
        let mut queued = thread.unsent.len();

        let (mut messages, mut cursor) = (Vec::new(), thread.cursor.clone());
        if let Some(root) = thread.root.as_ref().filter(|_| may_read && is_ours) {
            *problem = None;
            let read = self.transport.read_since(root, &mut cursor).and_then(|read| {
                if may_post && !read.is_empty() {
                    outbox::confirm_question(&mut thread, &*self.transport)?;
                }
                Ok(read)
            });
            match read {
                Ok(read) => (messages, thread.cursor, queued) = (read, cursor, thread.unsent.len()),
                Err(Failure::ThreadGone) if thread.status != Status::Closed => outbox::reopen(&mut thread),
                Err(Failure::Blocked(error)) if self.verb.timeout().is_some() && absence.is_some() => {
                    return Err(error);
                }
                // The post went out, and an error would make its author send it again.
                Err(failure) => *problem = Some(Error::from(failure).to_string()),
            }
        }
        let heard = thread.hear(messages, self.transport.sender_distinguishable(), absence.is_some());
        let has_news = heard != Heard::default() || (is_peeking && thread.unsent.len() > queued);
        let outcome = match self.verb.timeout() {
            _ if absence.is_none() && !is_closing => Some(Outcome::Present),
            _ if thread.status == Status::Closed && !is_peeking => Some(Outcome::Closed),
            None => Some(Outcome::Sent),
            Some(_) if has_news => Some(Outcome::Reply),
            Some(_) if thread.status == Status::Closed => Some(Outcome::Closed),
            Some(_) if Instant::now() < deadline => None,
            Some(_) if queued > 0 => Some(Outcome::Queued),
            Some(_) => Some(Outcome::Timeout),
        };
        if let Some(outcome) = outcome {
            thread.backoff += usize::from(outcome == Outcome::Timeout && !is_peeking);
            self.output.give(&Answer { heard, problem: problem.take(), ..self.answer(outcome, thread.clone()) })?;
            thread.failures.clear();
        }
        if !is_peeking {
            // Only now, so that replies that were not printed are read again. The answer is out, so no error can follow it.
            let has_answers = may_post && thread.unsent.len() > queued;
            let kept = self.keep(&mut thread, absence.as_deref(), has_answers);
            return if outcome.is_some() { Ok(true) } else { kept.map(|()| false) };
        }
        Ok(outcome.is_some())
    }

    /// Saves what a read changed, and posts what the binary itself has to say to it.
    fn keep(&self, thread: &mut Thread, absence: Option<&str>, has_answers: bool) -> Result<()> {
        self.store.save(thread)?;
        if thread.status == Status::Closed {
            self.holder(absence, Wish::Release)?;
        }
        if has_answers {
            self.flush(thread, 0)?;
        }
        Ok(())
    }
}
