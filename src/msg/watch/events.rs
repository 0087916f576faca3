//! Finding what has happened in the sessions, and queueing a report for each event.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use time::OffsetDateTime;

use super::failures::{self, Retries, Situation};
use super::log::Log;
use super::reports;
use super::threads::Threads;
use super::wake::Waker;
use crate::host_api::turn::Origin;
use crate::msg::open_items;
use crate::msg::protocol::absence::CurrentAbsence;
use crate::msg::protocol::ids::AbsenceId;
use crate::msg::protocol::report::{Content, FinishedTurn, Report};
use crate::msg::protocol::session_thread::Status;
use crate::msg::protocol::types::Millis;
use crate::msg::transports::config::Config;
use crate::sessions::conversation::Turn;
use crate::sessions::listing::{Listing, SessionInfo};
use crate::sessions::state::SessionState;
use crate::sys::clock;
use crate::sys::error::Result;

/// The phone is told again that no session is at work after this long, or once the human has written.
const ALL_DONE_AGAIN_AFTER: Millis = 30 * 60_000;
/// How long after the greeting a session's phone module may still be starting.
const MODULE_START_LIMIT: Duration = Duration::from_secs(3);
/// For how long a host must fail to list its sessions before the phone rings.
const LISTING_FAILURE_TIME: Duration = Duration::from_secs(20);

/// Finds the events that have not been reported yet. The threads remember their reports across a restart of the watch,
/// and this remembers enough not to have to ask them every second.
#[derive(Default)]
pub struct EventReporter {
    /// The absence that has had its greeting, and when it got it.
    greeted: Option<(AbsenceId, Instant)>,
    /// For each session, the event that it had when this watch first saw it.
    first_seen: HashMap<String, String>,
    /// The ids of the reports that need nothing more.
    handled: HashSet<String>,
    /// The time of each wake after an error, by its id.
    retries: HashMap<String, Millis>,
    /// Since when a host has been unable to list its sessions.
    listing_failing_since: Option<Instant>,
}

impl EventReporter {
    pub fn greet(&mut self, threads: &mut Threads, listing: &Listing, away: &CurrentAbsence) -> Result<()> {
        if self.greeted.as_ref().is_none_or(|(absence, _)| *absence != away.id) {
            let report = Report::quiet(reports::greeting_id(&away.id), reports::greeting(listing));
            threads.lock_main_chat()?.update(|chat, context| chat.report(&report, "", context))?;
            threads.refresh(away);
            self.greeted = Some((away.id.clone(), Instant::now()));
        }
        Ok(())
    }

    /// Rings once in an absence if a host keeps failing to list its sessions, because a dialog shows only in that list.
    pub fn report_listing_problem(
        &mut self,
        threads: &mut Threads,
        listing: &Listing,
        away: &CurrentAbsence,
    ) -> Result<()> {
        let Some(problem) = &listing.problem else {
            self.listing_failing_since = None;
            return Ok(());
        };
        let failing_for = self.listing_failing_since.get_or_insert_with(Instant::now).elapsed();
        let report = Report::ringing(id_in_absence("listing", away), reports::listing_problem(problem));
        if failing_for >= LISTING_FAILURE_TIME && !self.handled.contains(&report.id) {
            threads.lock_main_chat()?.update(|chat, context| chat.report(&report, "", context))?;
            threads.refresh(away);
            self.handled.insert(report.id);
        }
        Ok(())
    }

    pub fn report(
        &mut self,
        threads: &mut Threads,
        waker: &Waker,
        listing: &Listing,
        away: &CurrentAbsence,
        log: &Log,
    ) -> Vec<Result<()>> {
        let mut sessions: Vec<_> = listing.sessions.iter().collect();
        sessions.sort_by_key(|session| session.at);
        let mut found = Vec::new();
        for &session in &sessions {
            if !listing.is_incomplete && !self.first_seen.contains_key(&session.id) {
                self.first_seen.insert(session.id.clone(), session.event.clone());
            }
            let mut reports = self.waiting_questions(session, away);
            reports.extend(match session.state {
                SessionState::Failed { .. } => self.handle_failure(threads, waker, session, away),
                _ => self.current_event(threads, session, away),
            });
            let new = reports.into_iter().filter(|report| !self.handled.contains(&report.id));
            found.extend(new.map(|report| (session, report)));
        }

        // Of several sessions that finish between two looks, only the latest was the last one at work.
        let last_turn = found.iter_mut().rev().find_map(|(_, report)| match &mut report.content {
            Content::Turn(turn) if !report.is_quiet && !turn.is_routine => Some(turn),
            _ => None,
        });
        if let Some(turn) = last_turn {
            let is_list_whole = !listing.is_incomplete && listing.problem.is_none();
            let is_all_done = is_list_whole && !sessions.iter().any(|session| is_at_work(session));
            turn.is_last_at_work = is_all_done && is_all_done_news(threads, away);
        }
        found.into_iter().map(|(session, report)| self.queue(threads, session, report, away, log)).collect()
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
        self.handled.insert(report.id);
        Ok(())
    }

    /// The report of the state that the session is in, other than a failure.
    fn current_event(&self, threads: &Threads, session: &SessionInfo, away: &CurrentAbsence) -> Option<Report> {
        let is_new = self.is_new(session, away);
        let id = if is_new { session.event.clone() } else { id_in_absence(&session.event, away) };
        if self.handled.contains(&id) {
            return None;
        }
        let content = match &session.state {
            SessionState::Finished(words) if is_new => {
                let turn = session.last_turn()?;
                let ended = clock::millis(turn.at.unwrap_or(session.at));
                let finished = reports::finished_turn(turn, words, ended, open_items::phone_style())?;
                Content::Turn(FinishedTurn { is_latest: true, ..finished })
            }
            SessionState::Died { step } if is_new => {
                Content::Text(reports::death(session, step.as_deref(), open_items::phone_style()))
            }
            SessionState::Dialog { on, call, is_subagent } => {
                let has_module = threads.has_module(session);
                let dialog = reports::dialog(on, call.as_ref(), *is_subagent, has_module, open_items::phone_style());
                // The greeting names an older dialog. It gets a post only if that lets the human do or learn something.
                let has_waited = self.greeted.as_ref().is_some_and(|(_, at)| at.elapsed() > MODULE_START_LIMIT);
                if !(is_new || dialog.can_decline || (has_waited && !dialog.questions.is_empty())) {
                    return None;
                }
                Content::Dialog(dialog)
            }
            _ => return None,
        };
        Some(Report { id, content, is_quiet: !is_new })
    }

    /// The questions that wait for the human although the session's state does not show them. They were asked before
    /// the human left, or the session has gone on since.
    fn waiting_questions(&self, session: &SessionInfo, away: &CurrentAbsence) -> Vec<Report> {
        let mut found = Vec::new();
        let id_and_quiet = |id: String, at: OffsetDateTime| {
            let is_old = !is_within(at, away);
            let is_settled = session.last_typed_at() > Some(at)
                || (is_old && (!session.is_alive() || has_read_replies_since(session, at)));
            let id = if is_old { id_in_absence(&id, away) } else { id };
            if is_settled || self.handled.contains(&id) { None } else { Some((id, is_old)) }
        };
        for asked in session.unanswered_questions() {
            if let Some((id, is_quiet)) = id_and_quiet(format!("{}:asked:{}", session.id, asked.call_id), asked.at) {
                let content = if open_items::phone_style().has_quotes {
                    Content::Questions(reports::asks(asked.questions), clock::millis(asked.at))
                } else {
                    Content::Text(format!("{} has asked a question.", session.short_label))
                };
                found.push(Report { id, content, is_quiet });
            }
        }
        if let Some(asking) = session.last_asking_turn()
            && !(asking.event == session.event && self.is_new(session, away))
            && let Some((id, is_quiet)) = id_and_quiet(asking.event, asking.at)
            && let Some(turn) =
                reports::finished_turn(asking.turn, asking.words, clock::millis(asking.at), open_items::phone_style())
        {
            found.push(Report { id, content: Content::Turn(turn), is_quiet });
        }
        found
    }

    /// Whether the session's event belongs to this absence. One that came while this watch ran does, whatever the
    /// clock says.
    fn is_new(&self, session: &SessionInfo, away: &CurrentAbsence) -> bool {
        let has_changed = self.first_seen.get(&session.id).is_some_and(|first| *first != session.event);
        has_changed || is_within(session.at, away)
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
        let retries = match thread.filter(|it| *it.absence_id() == away.id).map(|it| it.status) {
            Some(Status::Paused) => Retries::Paused,
            Some(Status::Ended) => Retries::Off,
            _ if Config::messaging().and_then(|config| config.is_on("retry")) == Ok(true) => Retries::On,
            _ => Retries::Off,
        };
        // A wake that an earlier watch made is in the thread, without its time.
        let was_woken_earlier = |id: &str| thread.is_some_and(|thread| thread.conversation.has_reported(id));
        let situation = Situation {
            now: clock::now_millis(),
            absence_began: away.began(0),
            is_new: self.is_new(session, away),
            retries,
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

/// An event from before the absence may have been reported in an earlier one, under its own id.
fn id_in_absence(event: &str, away: &CurrentAbsence) -> String {
    format!("{event} in {}", away.id)
}

fn is_within(at: OffsetDateTime, away: &CurrentAbsence) -> bool {
    let (began, now) = (away.began(0), clock::now_millis());
    let was_set_back = now < began;
    clock::millis(at) >= if was_set_back { now - 5000 } else { began }
}

fn has_read_replies_since(session: &SessionInfo, at: OffsetDateTime) -> bool {
    session.conversation.turns.iter().any(|turn| turn.origin == Origin::Wake && turn.ran_msg && turn.at > Some(at))
}

/// A routine turn gets no post when it ends, so the others must not wait for it to be called the last.
fn is_at_work(session: &SessionInfo) -> bool {
    let is_routine = |turn: &Turn| reports::is_routine(turn, clock::now_millis());
    !session.has_ended() && session.state.is_running() && !session.conversation.turns.last().is_some_and(is_routine)
}

fn is_all_done_news(threads: &Threads, away: &CurrentAbsence) -> bool {
    let sessions = threads.cache.sessions.values().map(|thread| &thread.conversation);
    let all = sessions.chain(threads.cache.main_chats.values().map(|chat| &chat.conversation));
    let told_at = all.clone().map(|it| it.all_done_at).max().unwrap_or_default();
    let heard_at = all.map(|it| it.last_heard_at).max().unwrap_or_default();
    told_at < away.began(0) || heard_at > told_at || (clock::now_millis() - told_at).abs() >= ALL_DONE_AGAIN_AFTER
}
