//! `afkswitch sessions`, as text and as JSON.

use std::process::ExitCode;

use serde_json::{Value, json};

use super::terminal::{print, print_json};
use crate::host_api::session::Activity;
use crate::presence::state::{self, Found, State};
use crate::sessions::listing::{Liveness, SessionInfo};
use crate::sessions::message::ClosingQuestion;
use crate::sessions::report;
use crate::sessions::state::SessionState;
use crate::sessions::tracker::Purpose;
use crate::sys::clock::{self, Stamp};
use crate::sys::env;
use crate::sys::error::Result;

pub fn run(json: bool) -> Result<ExitCode> {
    // An unreadable state only means that no session can be shown to have the notice.
    let found = state::read(&env::state_dir()?).unwrap_or(Found::Missing);
    let listing = report::current(clock::now(), Purpose::State);
    if let Some(problem) = &listing.problem
        && listing.sessions.is_empty()
    {
        return Err(problem.clone());
    }
    if !json {
        return print(&report::list(&listing, found.state(), clock::now()).join("\n"));
    }
    let sessions: Vec<_> = listing.sessions.iter().map(|session| as_json(session, found.state())).collect();
    let problem = listing.problem.map(|problem| problem.to_string());
    print_json(&json!({"ok": true, "command": "sessions", "sessions": sessions, "problem": problem}))
}

/// The fields that `sessions` and `brief` both give for a session.
pub fn as_json(session: &SessionInfo, state: Option<&State>) -> Value {
    let detail = match &session.state {
        SessionState::Idle => None,
        SessionState::Working { step } | SessionState::Stopped { step } | SessionState::Died { step } => step.clone(),
        SessionState::Finished(words) => words.question.as_ref().map(ClosingQuestion::whole),
        SessionState::Dialog { call, .. } => call.as_ref().map(|call| call.text.clone()),
        SessionState::Failed { error, .. } => Some(error.clone()),
    };
    let waiting_for = match (&session.state, &session.activity) {
        (SessionState::Dialog { on, .. }, _) | (SessionState::Failed { .. }, Activity::Waiting(on, _)) => Some(on),
        _ => None,
    };
    let alive = match session.liveness {
        Liveness::Alive => Some(true),
        Liveness::Ended => Some(false),
        Liveness::Unknown => None,
    };
    let stamp = |at| Stamp::of(clock::local(at));
    json!({
        "host": session.host.name(),
        "id": session.id,
        "name": session.name,
        "folder": session.folder,
        "worktree": session.worktree.name(),
        "branch": session.worktree.branch,
        "status": session.status().name(),
        "waiting_for": waiting_for,
        "last_active": session.last_active().map(stamp),
        "last_message": session.conversation.last_words().map(|words| &words.source),
        "has_notice": session.has_notice(state),
        "label": session.label,
        "alive": alive,
        "pid": session.pid,
        "standing": session.state.name(),
        "detail": detail,
        "at": (session.state != SessionState::Idle).then(|| stamp(session.at)),
        "event": session.event,
        "resume": session.resume(),
        "problem": session.problem,
    })
}
