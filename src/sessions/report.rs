//! The list of sessions and the departure check, as people read them.

use time::{Duration, OffsetDateTime};

use super::listing::{Listing, Liveness, SessionInfo, Status};
use super::state::SessionState;
use super::style::{Style, whole};
use super::tracker::SessionTracker;
use super::words;
use crate::presence::state::State;
use crate::sys::{clock, text};

const RECENT_HOURS: i64 = 12;
/// For each host.
const MOST_ENDED: usize = 10;

/// The live sessions, then those of late that ended badly or that are not known for sure to have ended.
pub fn current(now: OffsetDateTime) -> Listing {
    let mut listing = SessionTracker::once(now - Duration::hours(RECENT_HOURS), None, None);
    listing.sessions.sort_by_cached_key(|session| match session.last_active() {
        None => (None, session.label.clone()),
        Some(at) => (Some(now - at), String::new()),
    });
    let mut ended = Vec::new();
    listing.sessions.retain(|session| {
        let is_of_note = has_ended_badly(session)
            || session.liveness == Liveness::Unknown
            || session.host.sessions.is_some_and(|sessions| sessions.is_inferred());
        let has_room = ended.iter().filter(|&&host| host == session.host).count() < MOST_ENDED;
        let is_shown = !session.is_alive() && is_of_note && has_room;
        ended.extend(is_shown.then_some(session.host));
        is_shown || session.is_alive()
    });
    listing
}

fn has_ended_badly(session: &SessionInfo) -> bool {
    matches!(session.state, SessionState::Failed { .. } | SessionState::Died { .. })
}

fn problem(listing: &Listing) -> Option<String> {
    listing.problem.as_ref().map(|problem| text::lines(&problem.to_string()))
}

pub fn list(listing: &Listing, state: Option<&State>, now: OffsetDateTime) -> Vec<String> {
    let mut lines = Vec::new();
    for session in &listing.sessions {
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
        lines.push(format!("{}  {status}{notice}  {}", session.label, text::one_line(session.folder.as_str(), 200)));
        let last_words = || session.last_words.as_ref().map(|said| format!("\"{}\"", words::cut(said, 120)));
        let detail = match &session.state {
            SessionState::Idle if session.problem.is_none() => None,
            SessionState::Working { step: None } => last_words(),
            SessionState::Dialog { call, .. } => call.as_ref().map(|call| whole(&call.text)),
            _ => Some(Style::PLAIN.state(session)),
        };
        let resume = session.resume().filter(|_| has_ended_badly(session)).map(|command| format!("Resume: {command}"));
        lines.extend(detail.into_iter().chain(resume).map(|detail| format!("    {detail}")));
    }
    lines.extend(problem(listing));
    if lines.is_empty() {
        lines.push("No sessions are running.".into());
    }
    lines
}

/// Says when sessions will hear, never that they have. It leaves out the session that asked.
pub fn departure(listing: &Listing, asker: Option<&str>, style: Style) -> Vec<String> {
    let others = || listing.sessions.iter().filter(|session| Some(session.id.as_str()) != asker);
    let live: Vec<_> = others().filter(|session| session.is_alive()).collect();
    let (early, hooked): (Vec<&SessionInfo>, Vec<_>) = live.iter().partition(|session| session.predates_install);
    let count = |wanted: &[Status]| hooked.iter().filter(|session| wanted.contains(&session.status())).count();
    let noun = if asker.is_some() { "other session" } else { "session" };
    let groups = [
        (count(&[Status::Busy]), "busy, will hear after the current step"),
        (count(&[Status::Idle, Status::Unknown]), "idle, will hear at the next prompt"),
        (count(&[Status::Waiting]), "waiting, will hear once answered"),
        (early.len(), "started before `afkswitch install`, may not hear until restarted"),
    ];
    let groups: Vec<_> = groups.iter().filter(|(n, _)| *n > 0).map(|(n, when)| format!("{n} {when}")).collect();
    let mut lines = Vec::from_iter(problem(listing));
    let unsure = others().filter(|session| session.liveness == Liveness::Unknown).count();
    if !live.is_empty() {
        lines.push(format!("{}: {}.", text::count(live.len(), noun), groups.join("; ")));
    }
    if unsure > 0 {
        let unsure = text::count(unsure, noun);
        lines.push(format!(
            "{unsure} last active in the past {RECENT_HOURS} hours; any still open will hear at the next step."
        ));
    }
    if lines.is_empty() {
        lines.push(format!("No {noun}s were found running."));
    }
    let stuck = live
        .iter()
        .filter(|session| matches!(session.state, SessionState::Dialog { .. } | SessionState::Failed { .. }));
    let rows: Vec<_> = stuck.map(|session| format!("  {}  {}", session.label, style.state(session))).collect();
    if !rows.is_empty() {
        lines.push(format!("{} before you go", style.heading("Needs you", true)));
    }
    lines.into_iter().chain(rows).collect()
}
