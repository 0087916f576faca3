//! What `afkswitch sessions` prints, and what `afk` says about the sessions before the human leaves.

use std::collections::HashMap;

use time::{Duration, OffsetDateTime};

use super::history::History;
use super::listing::{Listing, Liveness, SessionInfo, Status};
use super::state::SessionState;
use super::style::{INDENT, Style, whole};
use super::tracker::{Purpose, SessionTracker};
use crate::host_api::turn::Approvals;
use crate::presence::state::State;
use crate::sys::{clock, text};

const RECENT_HOURS: i64 = 12;
/// How many sessions that are not running are listed for each host.
const MOST_ENDED: usize = 10;

/// The live sessions, and then the recent ones that ended badly or that are not known for sure to have ended.
pub fn current(now: OffsetDateTime, purpose: Purpose) -> Listing {
    let mut listing = SessionTracker::once(now - Duration::hours(RECENT_HOURS), purpose);
    listing.sessions.sort_by_cached_key(|session| match session.last_active() {
        None => (None, session.label.clone()),
        Some(at) => (Some(now - at), String::new()),
    });
    let mut ended_by_host = HashMap::<&str, usize>::new();
    listing.sessions.retain(|session| {
        if session.is_alive() {
            return true;
        }
        let may_be_alive = !session.has_ended() || session.host.sessions.is_some_and(|host| host.is_inferred());
        if !may_be_alive && !has_ended_badly(session) {
            return false;
        }
        let ended = ended_by_host.entry(session.host.name()).or_default();
        *ended += 1;
        *ended <= MOST_ENDED
    });
    listing
}

fn has_ended_badly(session: &SessionInfo) -> bool {
    matches!(session.state, SessionState::Failed { .. } | SessionState::Died { .. })
}

fn problem(listing: &Listing) -> Option<String> {
    listing.problem.as_ref().map(|problem| text::lines(&problem.to_string()))
}

/// The lines of `afkswitch sessions`.
pub fn list(listing: &Listing, state: Option<&State>, now: OffsetDateTime) -> Vec<String> {
    let mut lines: Vec<_> = listing.sessions.iter().map(|session| list_entry(session, state, now)).collect();
    lines.extend(problem(listing));
    if lines.is_empty() {
        lines.push("No sessions are running.".into());
    }
    lines
}

fn list_entry(session: &SessionInfo, state: Option<&State>, now: OffsetDateTime) -> String {
    let status = match (session.last_active(), &session.state) {
        (Some(at), _) => {
            format!("{}, last active {} ago", session.host.title, clock::span(clock::seconds_between(at, now)))
        }
        (None, SessionState::Dialog { on, .. }) => format!("waiting: {}", text::one_line(on, 60)),
        (None, _) => session.status().name().into(),
    };
    let notice = match state {
        _ if session.has_ended() => "",
        _ if session.has_notice(state) => ", has the current notice",
        _ if session.predates_install => ", started before the install",
        Some(state) if state.is_away() => ", no sign of the current notice",
        _ => "",
    };
    let folder = text::one_line(session.folder.as_str(), 200);
    let mut lines = vec![format!("{}  {status}{notice}  {folder}", session.label)];
    lines.extend(match &session.state {
        SessionState::Idle if session.problem.is_none() => None,
        SessionState::Working { step: None } => {
            session.conversation.last_words().map(|words| Style::PLAIN.finished(words))
        }
        SessionState::Dialog { call, .. } => call.as_ref().map(|call| whole(&call.text)),
        _ => Some(Style::PLAIN.state(session)),
    });
    if has_ended_badly(session) {
        lines.extend(session.resume().map(|command| format!("Resume: {command}")));
    }
    lines.join(INDENT)
}

/// What the human should know before they go. `asker` is the session in which they typed `/afk`.
pub fn departure(listing: &Listing, asker: Option<&str>, style: Style) -> Vec<String> {
    let others: Vec<_> = listing.sessions.iter().filter(|session| Some(session.id.as_str()) != asker).collect();
    let mut lines = Vec::from_iter(problem(listing));
    let noun = if asker.is_some() { "other session" } else { "session" };
    lines.extend(when_sessions_hear(&others, noun));
    if lines.is_empty() {
        lines.push(format!("No {noun}s were found running."));
    }
    let need = |session: &&SessionInfo| Some(format!("  {}  {}", session.label, need(session, style)?));
    let needs: Vec<_> = others.iter().filter(|session| session.is_alive()).filter_map(need).collect();
    if !needs.is_empty() {
        lines.push(format!("{} before you go", style.heading("Needs you", true)));
    }
    lines.extend(needs);
    lines.extend(manual_mode_warning(listing));
    lines
}

/// Says when the sessions will hear, and never that they have heard.
fn when_sessions_hear(sessions: &[&SessionInfo], noun: &str) -> Vec<String> {
    let live: Vec<_> = sessions.iter().filter(|session| session.is_alive()).collect();
    let count = |wanted: &[Status]| {
        live.iter().filter(|session| !session.predates_install && wanted.contains(&session.status())).count()
    };
    let without_hooks = live.iter().filter(|session| session.predates_install).count();
    let groups = [
        (count(&[Status::Busy]), "busy, will hear after the current step"),
        (count(&[Status::Idle, Status::Unknown]), "idle, will hear at the next prompt"),
        (count(&[Status::Waiting]), "waiting, will hear once answered"),
        (without_hooks, "started before `afkswitch install`, may not hear until restarted"),
    ];
    let groups: Vec<_> = groups.iter().filter(|(n, _)| *n > 0).map(|(n, when)| format!("{n} {when}")).collect();
    let mut lines = Vec::new();
    if !live.is_empty() {
        lines.push(format!("{}: {}.", text::count(live.len(), noun), groups.join("; ")));
    }
    let unsure = sessions.iter().filter(|session| session.liveness == Liveness::Unknown).count();
    if unsure > 0 {
        let unsure = text::count(unsure, noun);
        lines.push(format!(
            "{unsure} last active in the past {RECENT_HOURS} hours; any still open will hear at the next step."
        ));
    }
    lines
}

/// What a live session already waits for the human to do, if anything.
fn need(session: &SessionInfo, style: Style) -> Option<String> {
    let state = &session.state;
    let has_failed = matches!(state, SessionState::Failed { .. }) && !state.is_running();
    if state.waits_at_keyboard() || has_failed || state.question().is_some() {
        return Some(style.state(session));
    }
    let history = History::of(session, &[], clock::now());
    if let Some(words) = history.headline.filter(|words| words.question.is_some()) {
        return Some(style.finished(&words));
    }
    let question = history.earlier_question?;
    Some(if style.has_quotes {
        format!("asked earlier {}", style.question(&question))
    } else {
        "asked a question earlier".into()
    })
}

fn manual_mode_warning(listing: &Listing) -> Option<String> {
    let is_manual = |session: &&SessionInfo| {
        // A headless run opens no dialog.
        let is_attended = session.conversation.turns.last().is_some_and(|turn| !turn.is_headless);
        session.is_alive() && is_attended && session.conversation.approvals == Approvals::Manual
    };
    let labels: Vec<_> = listing.sessions.iter().filter(is_manual).map(|session| session.label.as_str()).collect();
    if labels.is_empty() {
        return None;
    }
    Some(format!(
        "In manual mode, so work stops at any step that opens a permission dialog: {}.\n\
         To keep a session going, press Shift+Tab in it until it shows auto mode.",
        labels.join(", ")
    ))
}
