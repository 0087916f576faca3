//! One run of a verb, and its end: hand over what has been stored, and only then count it as read.

use std::time::Instant;

use super::enter;
use super::outcome::{CommandKind, Facts, Outcome};
use super::output::Output;
use super::response::{Listener, Response};
use crate::msg::protocol::signals::Input;
use crate::msg::protocol::types::Failure;
use crate::msg::runner::Halt;
use crate::msg::store::absence::departure;
use crate::msg::store::claims::ClaimRequest;
use crate::msg::store::locked::{LockedThread, PATIENCE};
use crate::msg::store::owner::Caller;
use crate::msg::store::shelf::ThreadStore;
use crate::msg::store::summary;
use crate::msg::transports::Link;
use crate::sys::error::{Error, Result};

pub struct Invocation<'a> {
    pub store: &'a ThreadStore,
    pub caller: &'a Caller,
    pub aim: CommandKind,
    pub output: Output,
    pub deadline: Instant,
}

impl Invocation<'_> {
    pub fn is_away(&self) -> Result<bool> {
        Ok(departure(&self.store.dir)?.is_some())
    }

    pub fn desk(&self) -> Result<LockedThread<'_>> {
        LockedThread::open(self.store, &self.caller.key, Some(&self.caller.label), PATIENCE)
    }

    /// A token that cannot be had does not keep back what has been read.
    pub fn without_link(&self, error: Error) -> Result<()> {
        match self.aim {
            CommandKind::Close => Err(error),
            CommandKind::Post | CommandKind::Ask if self.is_away()? => Err(error),
            _ => self
                .hand_over(&mut self.desk()?, &mut Response { blocked: Some(error), ..Response::default() }, false)
                .map(drop),
        }
    }

    /// Fails if this verb's own post did.
    pub fn check_post(&self, link: &Link, answer: &Response) -> Result<()> {
        let Some(error) =
            answer.blocked.as_ref().filter(|_| !matches!(self.aim, CommandKind::Wait | CommandKind::Peek))
        else {
            return Ok(());
        };
        if self.desk()?.thread.status().is_over() {
            enter::holder(self.store, self.caller, link, ClaimRequest::Release)?;
        }
        Err(error.clone())
    }

    pub fn note_read(&self, read: Result<Result<(), Halt>, Failure>, answer: &mut Response) {
        match read {
            Ok(stored) => answer.note(stored),
            Err(Failure::Blocked(error)) if self.aim.listens() => answer.blocked = Some(error),
            // The post went out, and an error would make its author send it again.
            Err(failure) => answer.read_problem = Some(Error::from(failure).to_string()),
        }
    }

    /// Answers, unless there is nothing to say yet and the verb `may_go_on`. Returns whether it has.
    pub fn hand_over(&self, desk: &mut LockedThread, answer: &mut Response, may_go_on: bool) -> Result<bool> {
        answer.note(desk.run(Input::Look));
        answer.news = desk.thread.news();
        let facts = Facts {
            barred: answer.outcome,
            is_present: !self.is_away()?,
            is_over: desk.thread.status().is_over(),
            is_watched: answer.ear == Listener::Watch,
            has_news: !answer.news.replies.is_empty() || answer.news.new_pace.is_some(),
            has_unsent: answer.has_unsent,
            has_time: may_go_on && Instant::now() < self.deadline && answer.news.failures.is_empty(),
        };
        let outcome = match (facts.outcome(self.aim), &answer.blocked) {
            (None | Some(Outcome::Timeout | Outcome::Queued), Some(error)) if self.aim.listens() => {
                return Err(error.clone());
            }
            (None, _) => return Ok(false),
            (Some(outcome), _) => outcome,
        };
        let consumes = self.aim != CommandKind::Peek;
        if facts.has_news && consumes && desk.run(Input::Offer).is_err() {
            let problem = "These replies cannot be marked as read, so they will come again: act on each once.";
            answer.problems.push(problem.into());
        }
        if outcome == Outcome::Timeout && consumes {
            answer.note(desk.run(Input::TimedOut));
        }
        self.give(desk, answer, outcome)?;
        if consumes {
            let _ = desk.run(Input::Taken);
        }
        Ok(true)
    }

    pub fn give(&self, desk: &LockedThread, answer: &mut Response, outcome: Outcome) -> Result<()> {
        (answer.outcome, answer.thread, answer.thread_url) = (Some(outcome), Some(desk.thread.clone()), desk.url());
        summary::write(&self.caller.owner.worktree, &desk.thread, answer.thread_url.as_deref());
        self.output.give(answer)
    }
}
