//! `sessions`.

use std::process::ExitCode;

use serde_json::{Value, json};

use super::terminal::{print, print_json};
use crate::presence::state::{self, Found, State};
use crate::sessions::listing::{Liveness, SessionInfo};
use crate::sessions::report;
use crate::sessions::state::SessionState;
use crate::sys::clock::{self, Stamp};
use crate::sys::env;
use crate::sys::error::Result;

pub fn run(json: bool) -> Result<ExitCode> {
    // An unreadable state only means that no session can be shown to have the notice.
    let found = state::read(&env::state_dir()?).unwrap_or(Found::Missing);
    let listing = report::current(clock::now());
    if let (Some(problem), true) = (&listing.problem, listing.sessions.is_empty()) {
        return Err(problem.clone());
    }
    if !json {
        return print(&report::list(&listing, found.state(), clock::now()).join("\n"));
    }
    let sessions: Vec<_> = listing.sessions.iter().map(|session| as_json(session, found.state())).collect();
    let problem = listing.problem.map(|problem| problem.to_string());
    print_json(&json!({"ok": true, "command": "sessions", "sessions": sessions, "problem": problem}))
}

pub fn as_json(session: &SessionInfo, state: Option<&State>) -> Value {
    let (detail, waiting_for) = match &session.state {
        SessionState::Idle => (None, None),
        SessionState::Working { step } | SessionState::Stopped { step } | SessionState::Died { step } => {
            (step.as_ref(), None)
        }
        SessionState::Finished { question, .. } => (question.as_ref(), None),
        SessionState::Dialog { on, call, .. } => (call.as_ref().map(|call| &call.text), Some(on)),
        SessionState::Failed { error } => (Some(error), None),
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
        "last_message": session.last_words,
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
