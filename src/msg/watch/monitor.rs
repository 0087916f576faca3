//! The half of the watch that looks after the sessions: their events, their rings, and every post that waits.

use std::time::{Duration, Instant};

use super::board::Board;
use super::events::EventReporter;
use super::keeper::{self, Keeper};
use super::log::Log;
use crate::msg::chat::{Chat, Running};
use crate::msg::protocol::signals::{CurrentAbsence, Input};
use crate::msg::runner::Halt;
use crate::msg::store::absence::departure;
use crate::msg::store::shelf;
use crate::sessions::tracker::SessionTracker;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{clock, text};

/// A dialog or a death counts once two looks have seen it, so they must not come close together.
const LOOK_EVERY: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_secs(3);

pub struct SessionMonitor<'a> {
    keeper: Keeper<'a>,
    herald: EventReporter,
    survey: SessionTracker,
    next_look: Instant,
    board: &'a Board,
    journal: Log,
    /// What went wrong in the last look.
    problems: Vec<Error>,
    /// When a post last failed, and why.
    stuck: Option<(Instant, String)>,
}

impl<'a> SessionMonitor<'a> {
    pub fn new(chat: Chat<'a>, board: &'a Board, journal: Log) -> Self {
        let (keeper, herald, survey) = (Keeper { chat }, EventReporter::default(), SessionTracker::default());
        Self { keeper, herald, survey, next_look: Instant::now(), board, journal, problems: Vec::new(), stuck: None }
    }

    /// Returns how long the next can wait, unless the phone has news.
    pub fn make(&mut self) -> Duration {
        match departure(&self.keeper.chat.store.dir) {
            Ok(Some(away)) => self.attend(&away),
            Ok(None) => return LOOK_EVERY,
            Err(error) => {
                self.journal.set_problems(vec![error.to_string()]);
                return LOOK_EVERY;
            }
        }
        self.next_look.saturating_duration_since(Instant::now())
    }

    fn attend(&mut self, away: &CurrentAbsence) {
        self.keeper.refresh();
        if self.next_look <= Instant::now() {
            self.problems = self.look(away);
            self.next_look = Instant::now() + LOOK_EVERY;
        }
        let Some(listing) = self.survey.last() else { return };
        let current = || self.keeper.records().iter().filter(|(_, record)| record.thread.absence() == away.id);
        let mut results: Vec<_> = current().map(|(key, record)| self.keeper.ring(key, record, listing)).collect();
        let waiting = current().filter(|(_, it)| it.thread.has_unsent() || it.thread.has_chores());
        let mut waiting: Vec<_> = waiting.map(|(key, _)| key.clone()).collect();
        // The hello goes first.
        waiting.sort_by_key(|key| !shelf::is_chat(key));
        results.extend(waiting.iter().map(|key| self.send(key)));
        // A thread that is busy is tried again in the next round.
        let errors = results.iter().filter_map(|result| result.as_ref().err()).chain(&self.problems);
        let errors = errors.filter(|error| error.code != ErrorCode::Locked).map(Error::to_string);
        let stuck = self.stuck.iter().map(|(_, why)| format!("Not sent yet: {why}"));
        self.journal.set_problems(errors.chain(stuck).collect());
    }

    fn look(&mut self, away: &CurrentAbsence) -> Vec<Error> {
        let listing = self.survey.look(clock::from_millis(away.since));
        let alive = || listing.sessions.iter().filter(|session| session.is_alive());
        let mut results: Vec<_> = alive().map(|session| self.keeper.enrol(session, away)).collect();
        self.board.lock().running =
            alive().map(|it| Running { owner: keeper::owner(it), label: it.label.clone() }).collect();
        results.push(self.herald.greet(&mut self.keeper, listing, away));
        results.extend(self.herald.report(&mut self.keeper, listing, away, &self.journal));
        results.into_iter().filter_map(Result::err).chain(listing.problem.clone()).collect()
    }

    /// Once a post has failed the others would too, so they all wait a little.
    fn send(&mut self, key: &str) -> Result<()> {
        if self.stuck.as_ref().is_some_and(|(at, _)| at.elapsed() < RETRY_AFTER) {
            return Ok(());
        }
        let mut desk = self.keeper.desk(key, "")?;
        if !desk.is_linked() {
            return Ok(());
        }
        let failed_before = desk.thread.news().failures.len();
        let sent = desk.run(Input::Flush).and_then(|()| desk.run(Input::Tidy));
        if desk.thread.news().failures.len() > failed_before {
            self.journal.log(&format!("{}: a post may not have arrived.", text::one_line(desk.thread.label(), 80)));
        }
        self.board.lock().refusal = if let Err(Halt::Failed(error)) = &sent { Some(error.to_string()) } else { None };
        let why = sent.err().map(|halt| Error::from(halt).to_string()).or(desk.thread.delay().map(Into::into));
        self.stuck = why.map(|why| (Instant::now(), why));
        Ok(())
    }
}
