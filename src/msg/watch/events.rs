//! Queueing a post for each event in the sessions. The monitor sends them.

use std::collections::HashMap;

use super::log::Log;
use super::reports;
use super::threads::{Threads, owner_of};
use crate::msg::open_items;
use crate::msg::protocol::absence::CurrentAbsence;
use crate::msg::protocol::conversation::{Report, Tone};
use crate::msg::protocol::ids::AbsenceId;
use crate::msg::protocol::session_thread::SessionThread;
use crate::msg::store::locked::SHORT_WAIT;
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
    /// For each session, the last event that needs nothing more.
    handled: HashMap<String, String>,
}

impl EventReporter {
    pub fn greet(&mut self, threads: &mut Threads, listing: &Listing, away: &CurrentAbsence) -> Result<()> {
        if self.greeted != away.id {
            let text = reports::greeting(&listing.sessions);
            let report = Report { id: format!("hello {}", away.id), text, tone: Tone::Silent, words: None };
            threads.lock_main_chat()?.update(|chat, context| chat.report(&report, context))?;
            threads.refresh(away);
            self.greeted = away.id.clone();
        }
        Ok(())
    }

    pub fn report(
        &mut self,
        threads: &mut Threads,
        listing: &Listing,
        away: &CurrentAbsence,
        log: &Log,
    ) -> Vec<Result<()>> {
        let is_new = |session: &&SessionInfo| {
            !matches!(session.state, SessionState::Idle | SessionState::Working { .. })
                && clock::millis(session.at) >= away.began(0)
                && self.handled.get(&session.id) != Some(&session.event)
        };
        let mut changed: Vec<_> = listing.sessions.iter().filter(is_new).collect();
        changed.sort_by_key(|session| session.at);
        let is_at_work = |it: &SessionInfo| !it.has_ended() && matches!(it.state, SessionState::Working { .. });
        // Of several sessions that finish between two looks, only the latest was the last one at work.
        let last_to_finish = if listing.sessions.iter().any(is_at_work) {
            None
        } else {
            changed.iter().rposition(|session| reports::is_finish(session))
        };
        let mut results = Vec::new();
        for (index, session) in changed.into_iter().enumerate() {
            let result = queue_report(threads, session, last_to_finish == Some(index), away, log);
            if result.is_ok() {
                self.handled.insert(session.id.clone(), session.event.clone());
            }
            results.push(result);
        }
        results
    }
}

fn queue_report(
    threads: &mut Threads,
    session: &SessionInfo,
    is_last: bool,
    away: &CurrentAbsence,
    log: &Log,
) -> Result<()> {
    let was_replaced = |thread: &SessionThread| !session.is_alive() && thread.owner.former.contains(&session.id);
    let is_known =
        threads.cache.sessions.values().any(|it| it.conversation.has_reported(&session.event) || was_replaced(it))
            || threads.cache.main_chats.values().any(|chat| chat.conversation.has_reported(&session.event));
    if is_known {
        return Ok(());
    }
    let Some(report) = reports::of(session, is_last, open_items::phone_style()) else { return Ok(()) };
    let mut thread = threads.store.lock_session(&threads.cache.key_of(&session.id), &session.label, SHORT_WAIT)?;
    if !thread.is_new && thread.address().transport != threads.link.kind.name && *thread.absence_id() == away.id {
        // That session has chosen another transport and listens there for itself.
        drop(thread);
        threads.lock_main_chat()?.update(|chat, context| chat.report(&report, context))?;
    } else {
        thread.move_to(threads.link)?;
        thread.update(|thread, context| {
            thread.set_owner(&owner_of(session));
            thread.report(&report, context);
        })?;
        drop(thread);
    }
    threads.refresh(away);
    // The output of a background task can reach a model, so the log holds no words of any session.
    log.print(&format!("{}: {}", session.label, session.state.name()));
    Ok(())
}
