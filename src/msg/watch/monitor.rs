//! The OS thread of the watch that reports the sessions' events, wakes them, and sends every queued post.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::events::EventReporter;
use super::log::ProblemLog;
use super::reports;
use super::sender::Sender;
use super::shared::Shared;
use super::threads::Threads;
use super::wake::Waker;
use crate::msg::delivery::KnownSessions;
use crate::msg::protocol::absence::CurrentAbsence;
use crate::msg::store::presence;
use crate::sessions::tracker::SessionTracker;
use crate::sys::clock;
use crate::sys::error::{Error, ErrorCode, Result};

/// A dialog or a death counts once two looks have seen it, so looks must not come close together.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// How long reports wait for the greeting, which a slow host can hold up.
const GREETING_WAIT: Duration = Duration::from_secs(2);

struct SessionMonitor<'a> {
    shared: &'a Shared,
    threads: Threads<'a>,
    tracker: SessionTracker,
    reporter: EventReporter,
    waker: Waker,
    sender: Sender,
    started: Instant,
    next_look: Instant,
    /// What went wrong in the last look at the sessions.
    look_errors: Vec<Error>,
}

/// Looks after the sessions until the watch is over. A message on `finished_reads` makes it act at once.
pub fn run(shared: &Shared, finished_reads: &Receiver<()>) {
    let mut monitor = SessionMonitor {
        shared,
        threads: Threads::new(&shared.store, &shared.link),
        tracker: SessionTracker::default(),
        reporter: EventReporter::default(),
        waker: Waker::new(&shared.log),
        sender: Sender::default(),
        started: Instant::now(),
        next_look: Instant::now(),
        look_errors: Vec::new(),
    };
    let mut problems = ProblemLog::new(&shared.log);
    while shared.is_watching() {
        let mut pause = LOOK_INTERVAL;
        match presence::current_absence(&shared.store.dir) {
            Ok(Some(away)) => {
                problems.set(monitor.tick(&away));
                pause = monitor.next_look.saturating_duration_since(Instant::now());
            }
            Ok(None) => {}
            Err(error) => problems.set(vec![error.to_string()]),
        }
        if finished_reads.recv_timeout(pause) == Err(RecvTimeoutError::Disconnected) {
            return;
        }
    }
}

impl SessionMonitor<'_> {
    /// Does what is due, and returns the problems that stand now.
    fn tick(&mut self, away: &CurrentAbsence) -> Vec<String> {
        self.threads.refresh(away);
        if self.next_look <= Instant::now() {
            self.look_errors = self.look_at_sessions(away).into_iter().filter_map(Result::err).collect();
            self.next_look = Instant::now() + LOOK_INTERVAL;
        }
        let mut results = Vec::new();
        if let Some(listing) = self.tracker.last() {
            for (key, thread) in self.threads.current(away) {
                results.push(self.waker.wake_for_replies(&self.threads, key, thread, listing));
            }
        }
        results.extend(self.sender.send_all(&self.threads, away, &self.shared.log));
        self.shared.state().post_fault = self.sender.fault();

        let errors = results.iter().filter_map(|result| result.as_ref().err()).chain(&self.look_errors);
        // A thread that is locked is simply tried again in the next tick.
        let errors = errors.filter(|error| error.code != ErrorCode::Locked).map(Error::to_string);
        errors.chain(self.sender.delays().map(|why| format!("Not sent yet: {why}"))).collect()
    }

    fn look_at_sessions(&mut self, away: &CurrentAbsence) -> Vec<Result<()>> {
        // If the clock has been set back, the absence seems to begin in the future.
        let listing = self.tracker.look(clock::from_millis(away.since.min(clock::now_millis() - 5000)));
        let alive: Vec<_> = listing.sessions.iter().filter(|session| session.is_alive()).collect();
        let log = &self.shared.log;
        let mut results = self.threads.repair(away, log);
        results.extend(self.threads.attach(&alive, away));
        results.extend(self.threads.observe(listing, away));
        // Until every host has given its list or failed to, neither the greeting nor the main chat can say who is running.
        if !listing.is_incomplete {
            match self.reporter.greet(&mut self.threads, listing, away) {
                // The greeting comes first, and the main chat is only busy with a read.
                Err(error) if error.code == ErrorCode::Locked => return results,
                greeted => results.push(greeted),
            }
            let sessions = alive.iter().map(|it| self.threads.running_session(it)).collect();
            let warning = listing.problem.as_ref().map(reports::listing_warning);
            self.shared.state().sessions = KnownSessions::Running { sessions, warning };
            results.push(self.reporter.report_listing_problem(&mut self.threads, listing, away));
        }
        if !listing.is_incomplete || self.started.elapsed() > GREETING_WAIT {
            results.extend(self.reporter.report(&mut self.threads, &self.waker, listing, away, log));
        }
        results.extend(listing.problem.clone().map(Err));
        results
    }
}
