//! `sessions`.

use std::process::ExitCode;

use serde_json::{Value, json};

use super::{print, print_json};
use crate::clock::{self, Stamp};
use crate::env::Env;
use crate::error::Result;
use crate::sessions::{Activity, Listing, Session, report};
use crate::state::{self, Found, State};
use crate::worktree::Worktree;

pub fn run(env: Env, json: bool) -> Result<ExitCode> {
    // An unreadable state only means that no session can be shown to have the notice.
    let found = state::read(&env.state_dir()?).unwrap_or(Found::Missing);
    let listing = Listing::of(env, None);
    if let (Some(problem), true) = (&listing.problem, listing.sessions.is_empty()) {
        return Err(problem.clone());
    }
    if !json {
        return print(&report::list(&listing, found.state(), clock::now()).join("\n"));
    }
    let sessions: Vec<_> = listing.sessions.iter().map(|session| as_json(session, found.state())).collect();
    let problem = listing.problem.map(|problem| problem.message);
    print_json(&json!({"ok": true, "command": "sessions", "sessions": sessions, "problem": problem}))
}

fn as_json(session: &Session, state: Option<&State>) -> Value {
    let (status, waiting_for, last_active) = match &session.activity {
        Activity::Busy => ("busy", None, None),
        Activity::Idle => ("idle", None, None),
        Activity::Waiting(on) => ("waiting", Some(on), None),
        Activity::Unknown => ("unknown", None, None),
        Activity::LastActive(at) => ("last active", None, Some(Stamp::of(clock::local(*at)))),
    };
    let worktree = Worktree::around(&session.folder);
    let evidence = session.evidence(state);
    json!({
        "host": session.host.name(),
        "id": session.id,
        "name": session.name,
        "folder": session.folder,
        "worktree": worktree.name(),
        "branch": worktree.branch,
        "status": status,
        "waiting_for": waiting_for,
        "last_active": last_active,
        "last_message": evidence.last_words.map(|words| words.text),
        "has_notice": evidence.has_notice,
    })
}
