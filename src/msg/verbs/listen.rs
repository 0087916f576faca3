//! The second half of a verb: read until there is something to say, say it, and only then count it as read.

use std::time::{Duration, Instant};

use super::answer::{Answer, Outcome};
use super::enter;
use super::output::Output;
use super::verb::Verb;
use crate::msg::chat::Chat;
use crate::msg::protocol::signals::Input;
use crate::msg::protocol::wire::Failure;
use crate::msg::store::absence::{departure, sleep_while_away};
use crate::msg::store::desk::{Desk, PATIENCE};
use crate::msg::store::handles::{Holder, Request};
use crate::msg::store::owner::Caller;
use crate::msg::store::shelf::Shelf;
use crate::msg::store::summary;
use crate::msg::store::vigil::Vigil;
use crate::msg::transports::Link;
use crate::sys::error::{Error, Result};

/// How long a look stands in line for a read, however short the verb's timeout.
const IN_LINE: Duration = Duration::from_secs(20);

pub struct Errand<'a> {
    pub shelf: &'a Shelf,
    pub caller: &'a Caller,
    pub verb: &'a Verb,
    pub output: Output,
    pub deadline: Instant,
}

impl Errand<'_> {
    /// A token that cannot be had does not keep back what has been read.
    pub fn without_link(&self, error: Error) -> Result<()> {
        if self.verb.speaks() && departure(&self.shelf.dir)?.is_some() || matches!(self.verb, Verb::Close(_)) {
            return Err(error);
        }
        let mut answer = Answer { blocked: Some(error), ..Answer::default() };
        self.hand_over(self.desk()?, &mut answer).map(drop)
    }

    pub fn listen(&self, link: &Link, mut answer: Answer) -> Result<()> {
        if let Some(error) = answer.blocked.clone().filter(|_| !matches!(self.verb, Verb::Wait { .. })) {
            if self.desk()?.thread.status().is_over() {
                enter::holder(self.shelf, self.caller, link, Request::Release)?;
            }
            return Err(error);
        }
        let mut chat = Chat::new(self.shelf, link);
        for round in 0.. {
            let is_watched =
                Vigil::read(self.shelf).listens_to(link.kind.name) && departure(&self.shelf.dir)?.is_some();
            // After a post that met trouble, a read would only meet the same.
            let is_stuck = answer.call.is_some()
                || answer.blocked.is_some()
                || (answer.has_unsent && self.verb.timeout().is_none());
            let read = match () {
                _ if is_watched && round > 0 => self.await_change().map(|()| false).map_err(Failure::Blocked),
                _ if is_watched || is_stuck => Ok(false),
                _ => self.read_chat(&mut chat, round),
            };
            let mut desk = self.desk()?.with(link);
            if desk.is_new {
                return self.output.give(&Answer { outcome: answer.outcome.or(Some(Outcome::Closed)), ..answer });
            }
            let is_away = departure(&self.shelf.dir)?.is_some();
            if round > 0 && is_away && desk.is_linked() {
                answer.note(desk.run(Input::Flush));
                answer.has_unsent = desk.thread.has_unsent();
            }
            self.read_thread(&mut desk, link, read, round, &mut answer);
            let holder = enter::holder(self.shelf, self.caller, link, Request::Renew)?;
            if holder != Holder::Us && is_away && !desk.thread.status().is_over() {
                answer.must_open = true;
                answer.outcome.get_or_insert(Outcome::Closed);
            }
            answer.is_watched = is_watched;
            answer.may_watch = link.kind.is_direct && !Vigil::read(self.shelf).is_running;
            if let Some(mut desk) = self.hand_over(desk, &mut answer)? {
                // The answer is out, so no error can follow it.
                if desk.thread.status().is_over() {
                    let _ = enter::holder(self.shelf, self.caller, link, Request::Release);
                }
                if is_away && desk.is_linked() && !answer.has_unsent && answer.blocked.is_none() && link.kind.is_direct
                {
                    let _ = desk.run(Input::Flush);
                }
                if !is_watched && desk.is_linked() && desk.thread.has_chores() {
                    let _ = desk.run(Input::Tidy);
                }
                break;
            }
        }
        Ok(())
    }

    fn desk(&self) -> Result<Desk<'_>> {
        Desk::open(self.shelf, &self.caller.key, Some(&self.caller.label), PATIENCE)
    }

    /// The watch stores replies in the thread's file.
    fn await_change(&self) -> Result<()> {
        let changed = || self.shelf.path(&self.caller.key, "json").metadata().and_then(|file| file.modified()).ok();
        let (before, until) = (changed(), self.deadline.min(Instant::now() + Duration::from_secs(1)));
        while changed() == before && Instant::now() < until {
            if !sleep_while_away(&self.shelf.dir, Instant::now() + Duration::from_millis(50))? {
                break;
            }
        }
        Ok(())
    }

    /// Waits for a turn. Returns whether the thread itself should be read too.
    fn read_chat(&self, chat: &mut Chat, round: usize) -> Result<bool, Failure> {
        let (transport, left) = (&chat.link.transport, self.deadline.saturating_duration_since(Instant::now()));
        let mut turn = transport.book_read(round == 0, if round == 0 { left.max(IN_LINE) } else { left });
        if turn != Some(Duration::ZERO) && !sleep_while_away(&self.shelf.dir, Instant::now() + turn.unwrap_or(left))? {
            turn = transport.book_read(true, Duration::ZERO);
        }
        match turn {
            None if round == 0 => Err(Failure::Later("the rate limit allowed no read".into())),
            None => Ok(false),
            // Now and then regardless, since only a read of the thread itself is sure.
            Some(_) => Ok(chat.read()?.contains(&self.caller.key) || round.is_multiple_of(8)),
        }
    }

    fn read_thread(
        &self,
        desk: &mut Desk,
        link: &Link,
        chat: Result<bool, Failure>,
        round: usize,
        answer: &mut Answer,
    ) {
        let mut read = || link.take_turn(IN_LINE).and_then(|()| desk.read());
        let was_read = matches!(chat, Ok(true));
        let read = match chat {
            Ok(true) => read(),
            Ok(false) => Ok(if desk.is_linked() { desk.settle() } else { Ok(()) }),
            Err(failure) if round == 0 => read().map(|stored| answer.note(stored)).and(Err(failure)),
            Err(failure) => Err(failure),
        };
        match read {
            Ok(stored) => {
                answer.note(stored);
                answer.read_problem.take_if(|_| was_read);
            }
            Err(Failure::NeedsCall(call)) => answer.call = Some(call),
            Err(Failure::Blocked(error)) if self.verb.timeout().is_some() => answer.blocked = Some(error),
            // The post went out, and an error would make its author send it again.
            Err(failure) => answer.read_problem = Some(Error::from(failure).to_string()),
        }
    }

    /// Gives the desk back once the verb has answered.
    fn hand_over<'d>(&self, mut desk: Desk<'d>, answer: &mut Answer) -> Result<Option<Desk<'d>>> {
        let is_away = departure(&self.shelf.dir)?.is_some();
        answer.note(desk.run(Input::Look));
        answer.news = desk.thread.news();
        let (status, is_peeking) = (desk.thread.status(), self.verb.is_peeking());
        let has_news = !answer.news.replies.is_empty() || answer.news.new_pace.is_some();
        let outcome = match (answer.outcome, self.verb) {
            (_, Verb::Wait { .. }) if has_news && is_away && (is_peeking || !status.is_over()) => Outcome::Reply,
            (Some(outcome), _) => outcome,
            _ if answer.call.is_some() && !has_news => Outcome::Call,
            (_, Verb::Close(_)) if answer.has_unsent => Outcome::Queued,
            (_, Verb::Close(_)) => Outcome::Closed,
            _ if !is_away => Outcome::Present,
            _ if status.is_over() && !(answer.is_watched && is_peeking) => Outcome::Closed,
            (_, Verb::Open { .. } | Verb::Send(_)) if answer.has_unsent => Outcome::Queued,
            (_, Verb::Open { .. } | Verb::Send(_)) => Outcome::Sent,
            _ if has_news => Outcome::Reply,
            _ if answer.blocked.is_some() => return Err(answer.blocked.take().expect("just seen")),
            _ if Instant::now() < self.deadline && answer.news.failures.is_empty() => return Ok(None),
            _ if answer.has_unsent => Outcome::Queued,
            _ => Outcome::Timeout,
        };
        if has_news && !is_peeking && desk.run(Input::Offer).is_err() {
            answer
                .problems
                .push("These replies cannot be marked as read, so they will come again: act on each once.".into());
        }
        if outcome == Outcome::Timeout && !is_peeking {
            answer.note(desk.run(Input::TimedOut));
        }
        (answer.outcome, answer.thread, answer.thread_url) = (Some(outcome), Some(desk.thread.clone()), desk.url());
        summary::write(&self.caller.owner.worktree, &desk.thread, answer.thread_url.as_deref());
        self.output.give(answer)?;
        if !is_peeking {
            let _ = desk.run(Input::Taken);
        }
        Ok(Some(desk))
    }
}
