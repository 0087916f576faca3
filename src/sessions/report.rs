//! The sessions as people read them: the list, the departure check and the return brief.

use time::OffsetDateTime;

use super::listing::{Listed, Listing};
use crate::host_api::session::Activity;
use crate::hosts;
use crate::presence::state::State;
use crate::sys::{clock, text};

/// Whether headings may be coloured.
#[derive(Clone, Copy)]
pub struct Colour(pub bool);

impl Colour {
    fn heading(self, title: &str) -> String {
        let code = if title == NEEDS_YOU { "1;33" } else { "1" };
        if self.0 { format!("\x1b[{code}m{title}\x1b[0m") } else { title.to_owned() }
    }
}

const NEEDS_YOU: &str = "Needs you";
const FINISHED: &str = "Finished";
const RUNNING: &str = "Still running";
const IDLE: &str = "Idle";
const OTHER: &str = "Not known to be running";

pub fn describe(session: &Listed, now: OffsetDateTime) -> String {
    match &session.activity {
        Activity::Busy => "busy".into(),
        Activity::Idle => "idle".into(),
        Activity::Waiting(on) => format!("waiting: {}", text::one_line(on, 60)),
        Activity::Unknown => "status unknown".into(),
        Activity::LastActive(at) => {
            format!("{}, last active {} ago", session.host.title, clock::span(clock::seconds_between(*at, now)))
        }
    }
}

fn quote(words: &str) -> String {
    format!("\"{}\"", text::one_line(words, 100))
}

fn problem(listing: &Listing) -> Option<String> {
    listing.problem.as_ref().map(|problem| text::lines(&problem.to_string()))
}

pub fn list(listing: &Listing, state: Option<&State>, now: OffsetDateTime) -> Vec<String> {
    let mut lines = Vec::new();
    for session in &listing.sessions {
        let evidence = session.evidence(state);
        let notice = match state {
            _ if evidence.has_notice => ", has the current notice",
            _ if session.predates_install => ", started before the install",
            Some(state) if state.is_away() => ", no sign of the current notice",
            _ => "",
        };
        let folder = text::one_line(session.folder.as_str(), 200);
        lines.push(format!("{}  {}{notice}  {folder}", listing.label(session), describe(session, now)));
        lines.extend(evidence.last_words.map(|words| format!("    {}", quote(&words.text))));
    }
    lines.extend(problem(listing));
    if lines.is_empty() {
        lines.push("No sessions are running.".into());
    }
    lines
}

/// Says when sessions will hear, never that they have.
pub fn departure(listing: &Listing, colour: Colour, now: OffsetDateTime) -> Vec<String> {
    let (early, hooked): (Vec<_>, Vec<_>) = listing.sessions.iter().partition(|session| session.predates_install);
    let count = |wanted: fn(&Activity) -> bool| hooked.iter().filter(|session| wanted(&session.activity)).count();
    let recent = count(|activity| matches!(activity, Activity::LastActive(_)));
    let live = listing.sessions.len() - recent;
    let noun = if listing.is_others { "other session" } else { "session" };
    let groups = [
        (count(|activity| *activity == Activity::Busy), "busy, will hear after the current step"),
        (
            count(|activity| matches!(activity, Activity::Idle | Activity::Unknown)),
            "idle, will hear at the next prompt",
        ),
        (count(|activity| matches!(activity, Activity::Waiting(_))), "waiting, will hear once answered"),
        (early.len(), "started before `afkswitch install`, may not hear until restarted"),
    ];
    let groups: Vec<_> = groups.iter().filter(|(n, _)| *n > 0).map(|(n, when)| format!("{n} {when}")).collect();
    let mut lines = vec![problem(listing).unwrap_or_else(|| match live {
        0 => format!("No {noun}s are running in {}.", hosts::DEFAULT.title),
        _ => format!("{}: {}.", text::count(live, noun), groups.join("; ")),
    })];
    if let Some(first) = hooked.iter().find(|session| matches!(session.activity, Activity::LastActive(_))) {
        let recent = text::count(recent, &format!("{} session", first.host.title));
        lines.push(format!("{recent} last active in the past 12 hours; any still open will hear at the next step."));
    }
    let waiting = listing.sessions.iter().filter(|session| matches!(session.activity, Activity::Waiting(_)));
    let rows: Vec<_> =
        waiting.map(|session| format!("  {}  {}", listing.label(session), describe(session, now))).collect();
    if !rows.is_empty() {
        lines.push(format!("{} before you go", colour.heading(NEEDS_YOU)));
    }
    lines.into_iter().chain(rows).collect()
}

/// A question that a session asked on the phone, and that is still open.
pub struct OpenQuestion {
    pub label: String,
    pub text: String,
    pub is_posted: bool,
}

/// `left` is when the absence began, if there was one.
pub fn brief(
    listing: &Listing,
    questions: &[OpenQuestion],
    left: Option<OffsetDateTime>,
    colour: Colour,
    now: OffsetDateTime,
) -> Vec<String> {
    let mut rows = Vec::new();
    for session in &listing.sessions {
        let words = session.evidence(None).last_words;
        let said = words.as_ref().map(|words| quote(&words.text));
        let is_new = words.as_ref().is_some_and(|words| words.at.zip(left).is_none_or(|(at, left)| at >= left));
        let (heading, details) = match (&session.activity, words.as_ref().and_then(|words| words.question())) {
            (Activity::Waiting(_), _) => (NEEDS_YOU, [Some(describe(session, now)), said]),
            (Activity::Idle, Some(question)) => (NEEDS_YOU, [Some(format!("asks {}", quote(question))), None]),
            (Activity::Idle, None) => (if is_new { FINISHED } else { IDLE }, [said, None]),
            (Activity::Busy, _) => (RUNNING, [said, None]),
            (Activity::Unknown | Activity::LastActive(_), _) => (OTHER, [Some(describe(session, now)), said]),
        };
        let details: Vec<_> = details.into_iter().flatten().collect();
        rows.push((heading, format!("  {}  {}", listing.label(session), details.join("\n    "))));
    }
    let asked = |question: &OpenQuestion| {
        let asked = if question.is_posted { "asked your phone" } else { "could not reach your phone to ask" };
        format!("  {}  {asked} {}", question.label, quote(&question.text))
    };
    rows.extend(questions.iter().map(|question| (NEEDS_YOU, asked(question))));

    let mut lines = Vec::new();
    for heading in [NEEDS_YOU, FINISHED, RUNNING, IDLE, OTHER] {
        let mut under = rows.iter().filter(|row| row.0 == heading).map(|row| row.1.trim_end().to_owned()).peekable();
        if under.peek().is_some() {
            lines.push(colour.heading(heading));
        }
        lines.extend(under);
    }
    lines.extend(problem(listing));
    lines
}
