//! The first half of a verb: choose the thread, change it, and post.

use std::time::{Duration, Instant};

use super::{Call, PATIENCE, Verb};
use crate::msg::answer::{Answer, Outcome};
use crate::msg::registry::{self, Holder, Wish};
use crate::msg::thread::{Status, Thread};
use crate::msg::{phone, store};
use crate::sys::error::Result;

impl Call {
    /// Makes this verb's change to the thread and posts it, or says why the thread cannot be used.
    pub(super) fn begin(&self, absence: Option<&str>) -> Result<Option<Answer>> {
        let _lock = self.lock()?;
        let before = self.store.load()?;
        let is_opening = matches!(self.verb, Verb::Open { .. });
        let holder = self.holder(absence, if is_opening { Wish::Claim } else { Wish::Keep })?;
        let is_here = |thread: &Thread| thread.transport == self.kind && thread.recipient == self.transport.recipient();
        let mut thread = match (before.clone().filter(is_here), absence, &self.verb, holder) {
            (Some(thread), _, Verb::Close(_), holder) if holder == Holder::Us || thread.status == Status::Closed => {
                thread
            }
            (Some(_), None, _, Holder::Us) => return Ok(None),
            (_, _, Verb::Close(_), _) => return Ok(Some(Answer::bare(Outcome::Closed))),
            (_, None, ..) => return Ok(Some(Answer::bare(Outcome::Present))),
            (.., Holder::Other(owner)) => {
                return Ok(Some(Answer { owner: Some(owner), ..Answer::bare(Outcome::Busy) }));
            }
            (Some(thread), _, _, Holder::Us) if thread.status != Status::Closed => thread,
            // The session closed it itself, and has more to say after all.
            (Some(thread), Some(absence), Verb::Send(_) | Verb::Ask { .. }, holder)
                if !thread.is_ended && thread.absence == absence =>
            {
                if holder != Holder::Us {
                    return Ok(Some(Answer::bare(Outcome::Closed)));
                }
                Thread { status: Status::Open, ..thread }
            }
            // The human's `end` stands for the rest of the absence, unless a session is told to open again.
            (Some(mut thread), Some(absence), ..)
                if thread.status == Status::Closed && thread.absence == absence && !is_opening =>
            {
                if !self.output.reader.is_peeking {
                    self.flush(&mut thread, 0)?;
                }
                return Ok(Some(Answer { thread: Some(thread), ..Answer::bare(Outcome::Closed) }));
            }
            (_, _, Verb::Wait { .. }, _) => return Ok(Some(Answer::bare(Outcome::Closed))),
            (.., Holder::Nobody) if !is_opening => return Ok(Some(Answer::bare(Outcome::Closed))),
            (_, Some(absence), ..) => self.successor(before.as_ref(), absence)?,
        };
        if self.output.reader.is_peeking {
            return Ok(None);
        }
        let resumed_in = absence.filter(|absence| *absence != thread.absence && thread.status != Status::Closed);
        resumed_in.inspect(|absence| thread.resume_in(absence));
        if absence.is_none() {
            thread.questions.clear();
        }
        // An earlier verb reported these as queued, so no error takes them back.
        let promised = before.as_ref().map_or(0, |before| before.unsent.len());
        match &self.verb {
            Verb::Open { task, .. } if resumed_in.is_some() || (task.is_some() && *task != thread.task) => {
                thread.task = task.clone().or(thread.task);
                thread.queue(&phone::header(&thread.label, thread.task.as_deref()), true);
            }
            Verb::Open { .. } | Verb::Wait { .. } => {}
            Verb::Send(text) => thread.say(text),
            Verb::Ask { text, default, .. } => thread.ask(text, default.as_deref()),
            Verb::Close(summary) => thread.close(summary.as_deref()),
        }
        self.store.save(&thread)?;
        let own = thread.unsent.len().saturating_sub(promised);
        let give_up = Instant::now() + PATIENCE;
        // A retry adds nothing to the queue, but the post that it repeats is its own.
        let answers_for = own.max(usize::from(!matches!(self.verb, Verb::Wait { .. })));
        let mut flushed = self.flush(&mut thread, answers_for);
        // No later command will send what `close` leaves behind.
        while matches!((&self.verb, &flushed, &thread.delay), (Verb::Close(_), Ok(()), Some(_)))
            && Instant::now() < give_up
        {
            std::thread::sleep(Duration::from_secs(1));
            flushed = self.flush(&mut thread, answers_for);
        }
        match flushed {
            // Reading now would only meet the same trouble.
            Ok(()) if thread.delay.is_some() && self.verb.timeout().is_none() => {
                Ok(Some(self.answer(Outcome::Queued, thread)))
            }
            Ok(()) => Ok(None),
            Err(error) => self.withdraw(thread, own, absence).and(Err(error)),
        }
    }

    /// A new thread, which takes over what the old one had not delivered.
    fn successor(&self, old: Option<&Thread>, absence: &str) -> Result<Thread> {
        let (label, tag) = (self.store.worktree.label(), store::random_word()[..6].into());
        let mut thread = Thread::new(self.kind, self.transport.recipient(), absence, label, tag);
        if let Some(old) = old.filter(|old| old.status != Status::Closed) {
            if old.transport.is_exclusive() && old.recipient != thread.recipient {
                registry::visit(&self.store, &old.recipient, Some(absence), Wish::Release)?;
            }
            (thread.task, thread.held) = (old.task.clone(), old.held.clone());
            thread.unsent = old.unsent.iter().skip(usize::from(old.root.is_none())).cloned().collect();
            if old.absence == absence {
                thread.questions = old.questions.clone();
            }
            // In the same chat, a post that was tried may be there already.
            if old.recipient != thread.recipient {
                thread.unsent.iter_mut().for_each(|unsent| unsent.tried_at = None);
            }
        }
        if let Verb::Open { task: Some(task), .. } = &self.verb {
            thread.task = Some(task.clone());
        }
        thread.start_over();
        Ok(thread)
    }

    /// After an error, takes back this verb's own posts: its caller sees the error, and may say them again.
    fn withdraw(&self, mut thread: Thread, own: usize, absence: Option<&str>) -> Result<()> {
        let unsure = thread.unsent.iter().take_while(|unsent| unsent.tried_at.is_some()).count();
        let asked: Vec<_> = thread
            .unsent
            .drain(thread.unsent.len().saturating_sub(own).max(unsure)..)
            .filter_map(|unsent| unsent.asks)
            .collect();
        thread.questions.retain(|question| !asked.contains(&question.text));
        if thread.root.is_none() && thread.unsent.is_empty() {
            (thread.status, thread.absence) = (Status::Closed, String::new());
        }
        if thread.status == Status::Closed {
            self.holder(absence, Wish::Release)?;
        }
        self.store.save(&thread)
    }
}
