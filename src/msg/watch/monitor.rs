//! The half of the watch that looks after the sessions: it reports their events, wakes them, and sends every queued post.

use std::time::{Duration, Instant};

use super::events::EventReporter;
use super::log::Log;
use super::shared::Shared;
use super::threads::{Threads, owner_of};
use super::wake;
use crate::msg::delivery::RunningSession;
use crate::msg::protocol::absence::CurrentAbsence;
use crate::msg::protocol::conversation::Thread;
use crate::msg::store::locked::{Locked, SHORT_WAIT, SendError, Storable};
use crate::msg::store::presence;
use crate::msg::store::thread_files::SessionKey;
use crate::sessions::tracker::SessionTracker;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{clock, text};

/// A dialog or a death counts once two looks have seen it, so looks must not come close together.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_secs(3);

/// Looks after the sessions, one `tick` at a time.
pub struct SessionMonitor<'a> {
    threads: Threads<'a>,
    reporter: EventReporter,
    tracker: SessionTracker,
    next_look: Instant,
    shared: &'a Shared,
    log: Log,
    /// What went wrong in the last look at the sessions.
    look_errors: Vec<Error>,
    /// When a post last failed, and why.
    last_failure: Option<(Instant, String)>,
}

impl<'a> SessionMonitor<'a> {
    pub fn new(threads: Threads<'a>, shared: &'a Shared, log: Log) -> Self {
        Self {
            threads,
            reporter: EventReporter::default(),
            tracker: SessionTracker::default(),
            next_look: Instant::now(),
            shared,
            log,
            look_errors: Vec::new(),
            last_failure: None,
        }
    }

    /// Does what is due. Returns how long the next tick can wait, unless the phone has news before then.
    pub fn tick(&mut self) -> Duration {
        match presence::current_absence(&self.threads.store.dir) {
            Ok(Some(away)) => {
                let problems = self.tick_while_away(&away);
                self.log.set_problems(problems);
                return self.next_look.saturating_duration_since(Instant::now());
            }
            Ok(None) => {}
            Err(error) => self.log.set_problems(vec![error.to_string()]),
        }
        LOOK_INTERVAL
    }

    /// Returns the problems that stand now.
    fn tick_while_away(&mut self, away: &CurrentAbsence) -> Vec<String> {
        self.threads.refresh(away);
        if self.next_look <= Instant::now() {
            self.look_errors = self.look_at_sessions(away);
            self.next_look = Instant::now() + LOOK_INTERVAL;
        }
        let mut results = Vec::new();
        if let Some(listing) = self.tracker.last() {
            let current = self.threads.current(away);
            results.extend(current.map(|(key, thread)| wake::wake_session(&self.threads, key, thread, listing)));
        }
        results.extend(self.send_all(away));

        let errors = results.iter().filter_map(|result| result.as_ref().err()).chain(&self.look_errors);
        // A thread that is locked is simply tried again in the next tick.
        let errors = errors.filter(|error| error.code != ErrorCode::Locked).map(Error::to_string);
        errors.chain(self.last_failure.iter().map(|(_, why)| format!("Not sent yet: {why}"))).collect()
    }

    fn look_at_sessions(&mut self, away: &CurrentAbsence) -> Vec<Error> {
        let listing = self.tracker.look(clock::from_millis(away.since));
        let alive: Vec<_> = listing.sessions.iter().filter(|session| session.is_alive()).collect();
        let mut results = self.threads.attach(&alive, away);
        self.shared.lock().running = alive
            .iter()
            .map(|session| RunningSession { owner: owner_of(session), label: session.label.clone() })
            .collect();
        results.push(self.reporter.greet(&mut self.threads, listing, away));
        results.extend(self.reporter.report(&mut self.threads, listing, away, &self.log));
        results.into_iter().filter_map(Result::err).chain(listing.problem.clone()).collect()
    }

    /// The main chat goes first, so that the greeting is the first post of an absence.
    fn send_all(&mut self, away: &CurrentAbsence) -> Vec<Result<()>> {
        let link = self.threads.link;
        let has_work = |thread: &dyn Thread| {
            let outbox = &thread.conversation().outbox;
            outbox.has_queued() || !outbox.actions.is_empty()
        };
        let mut results = Vec::new();
        if self.threads.cache.main_chats.get(link.kind.name).is_some_and(|chat| has_work(chat)) && self.may_send() {
            results.push(self.threads.lock_main_chat().map(|mut chat| self.send(&mut chat, "main chat")));
        }
        let waiting = self.threads.current(away).filter(|(_, thread)| link.carries(*thread) && has_work(*thread));
        for key in waiting.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            if self.may_send() {
                results.push(self.send_for_session(&key));
            }
        }
        results
    }

    /// Once a post has failed the others would fail too, so they all wait a little.
    fn may_send(&self) -> bool {
        self.last_failure.as_ref().is_none_or(|(at, _)| at.elapsed() >= RETRY_INTERVAL)
    }

    fn send_for_session(&mut self, key: &SessionKey) -> Result<()> {
        let Some(mut thread) = self.threads.store.lock_existing(key, SHORT_WAIT)? else { return Ok(()) };
        let label = thread.label.clone();
        self.send(&mut thread, &label);
        thread.perform_actions(self.threads.link)
    }

    fn send(&mut self, thread: &mut Locked<impl Storable>, label: &str) {
        let failures_before = thread.conversation().outbox.failures.len();
        let sent = thread.send_queued(self.threads.link);
        let outbox = &thread.conversation().outbox;
        if outbox.failures.len() > failures_before {
            self.log.print(&format!("{}: a post may not have arrived.", text::one_line(label, 80)));
        }
        self.shared.lock().post_fault =
            if let Err(SendError::Failed(error)) = &sent { Some(error.to_string()) } else { None };
        let why = sent.err().map(|error| Error::from(error).to_string()).or(outbox.delay.clone());
        self.last_failure = why.map(|why| (Instant::now(), why));
    }
}
