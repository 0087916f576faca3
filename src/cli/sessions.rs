//! `sessions`.

use std::process::ExitCode;

use serde_json::{Value, json};

use super::terminal::{print, print_json};
use crate::host_api::session::Activity;
use crate::presence::state::{self, Found, State};
use crate::sessions::listing::{Listed, Listing};
use crate::sessions::report;
use crate::sys::clock::{self, Stamp};
use crate::sys::env;
use crate::sys::error::Result;
use crate::sys::worktree::Worktree;

pub fn run(json: bool) -> Result<ExitCode> {
    // An unreadable state only means that no session can be shown to have the notice.
    let found = state::read(&env::state_dir()?).unwrap_or(Found::Missing);
    let listing = Listing::of(None);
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

fn as_json(session: &Listed, state: Option<&State>) -> Value {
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
