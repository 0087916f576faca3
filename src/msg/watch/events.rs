//! Queueing a post for each event in the sessions.

use std::collections::HashMap;

use super::failures::{self, Situation};
use super::log::Log;
use super::reports;
use super::threads::Threads;
use super::wake::Waker;
use crate::msg::open_items;
use crate::msg::protocol::absence::CurrentAbsence;
use crate::msg::protocol::conversation::{Report, Tone};
use crate::msg::protocol::ids::AbsenceId;
use crate::msg::protocol::session_thread::Status;
use crate::msg::protocol::types::Millis;
use crate::msg::transports::config::Config;
use crate::sessions::listing::{Listing, SessionInfo};
use crate::sessions::state::SessionState;
use crate::sys::clock;
use crate::sys::error::Result;

/// Finds the events that have not been reported yet. The threads remember their reports across a restart of the watch,
/// and this remembers enough not to have to ask them every second.
#[derive(Default)]
pub struct EventReporter {
    /// The absence that has had its greeting.
    greeted: AbsenceId,
    /// For each session, the event that it had when this watch first saw it.
    first_seen: HashMap<String, String>,
    /// For each session, the id of the last report that needs nothing more.
    handled: HashMap<String, String>,
    /// The time of each wake after an error, by its id.
    retries: HashMap<String, Millis>,
}

impl EventReporter {
    pub fn greet(&mut self, threads: &mut Threads, listing: &Listing, away: &CurrentAbsence) -> Result<()> {
        if self.greeted != away.id {
            let text = reports::greeting(&listing.sessions);
            let report = Report { id: reports::greeting_id(&away.id), text, tone: Tone::Silent, words: None };
            threads.lock_main_chat()?.update(|chat, context| chat.report(&report, context))?;
            threads.refresh(away);
            self.greeted = away.id.clone();
        }
        Ok(())
    }

    pub fn report(
        &mut self,
        threads: &mut Threads,
        waker: &mut Waker,
        listing: &Listing,
        away: &CurrentAbsence,
        log: &Log,
    ) -> Vec<Result<()>> {
        if !listing.is_incomplete {
            for session in &listing.sessions {
                if !self.first_seen.contains_key(&session.id) {
                    self.first_seen.insert(session.id.clone(), session.event.clone());
                }
            }
        }
        let mut sessions: Vec<_> = listing.sessions.iter().collect();
        sessions.sort_by_key(|session| session.at);
        let is_at_work = |session: &&SessionInfo| !session.has_ended() && session.state.is_running();
        // Of several sessions that finish between two looks, only the latest was the last one at work.
        let mut last_to_finish = None;
        if !listing.is_incomplete && !sessions.iter().any(is_at_work) {
            last_to_finish = sessions.iter().rposition(|session| reports::is_finish(session));
        }

        let mut results = Vec::new();
        for (index, session) in sessions.into_iter().enumerate() {
            let report = match session.state {
                SessionState::Failed { .. } => self.handle_failure(threads, waker, session, away),
                _ if self.handled.get(&session.id) == Some(&session.event) || !self.is_new(session, away) => None,
                _ => reports::of(session, last_to_finish == Some(index), open_items::phone_style()),
            };
            if let Some(report) = report
                && self.handled.get(&session.id) != Some(&report.id)
            {
                results.push(self.queue(threads, session, report, away, log));
            }
        }
        results
    }

    fn queue(
        &mut self,
        threads: &mut Threads,
        session: &SessionInfo,
        report: Report,
        away: &CurrentAbsence,
        log: &Log,
    ) -> Result<()> {
        if threads.report(session, &report, away)? {
            // The output of a background task can reach a model, so the log holds no words of any session.
            log.print_with_time(&format!("{}: {}", session.label, session.state.name()));
        }
        self.handled.insert(session.id.clone(), report.id);
        Ok(())
    }

    /// Whether the session's event belongs to this absence. One that came while this watch ran does, whatever the
    /// clock says.
    fn is_new(&self, session: &SessionInfo, away: &CurrentAbsence) -> bool {
        let has_changed = self.first_seen.get(&session.id).is_some_and(|first| *first != session.event);
        let began = away.began(0);
        let now = clock::now_millis();
        let was_set_back = now < began;
        has_changed || clock::millis(session.at) >= if was_set_back { now - 5000 } else { began }
    }

    /// Wakes a session that has failed, if that is due. Returns what to tell the phone.
    fn handle_failure(
        &mut self,
        threads: &Threads,
        waker: &Waker,
        session: &SessionInfo,
        away: &CurrentAbsence,
    ) -> Option<Report> {
        let thread = threads.cache.sessions.get(&threads.cache.key_of(&session.id));
        let is_left_alone =
            thread.is_some_and(|it| *it.absence_id() == away.id && matches!(it.status, Status::Paused | Status::Ended));
        let are_retries_on = Config::messaging().and_then(|config| config.is_on("retry")) == Ok(true);
        // A wake that an earlier watch made is in the thread, without its time.
        let was_woken_earlier = |id: &str| thread.is_some_and(|thread| thread.conversation.has_reported(id));
        let situation = Situation {
            now: clock::now_millis(),
            absence_began: away.began(0),
            is_new: self.is_new(session, away),
            may_wake: are_retries_on && !is_left_alone,
            woken_at: &|id| self.retries.get(id).copied().or(was_woken_earlier(id).then_some(0)),
        };
        let plan = failures::plan(session, &situation);
        if let Some(id) = plan.wake
            && session.is_alive()
        {
            waker.wake_for_retry(&threads.store.dir, session);
            let _ = threads.remember_report(session, &id);
            self.retries.insert(id, clock::now_millis());
        }
        plan.report
    }
}
