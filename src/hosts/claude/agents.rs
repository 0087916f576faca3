//! `claude agents --json`, the host's own listing. The files behind it sit beside key files, so none is opened.

use std::cell::LazyCell;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use camino::Utf8Path;
use serde_json::Value;

use super::setup;
use crate::host_api::session::{Activity, Session};
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::process;

/// The error for a listing that failed for this reason.
pub fn failed(why: &str) -> Error {
    Error::new(ErrorCode::SessionsUnavailable, format!("Claude Code sessions could not be listed: {why}"), "")
}

/// Lists the live sessions, without their transcripts.
pub fn list(claude: &Utf8Path, limit: Duration) -> Result<Vec<Session>> {
    let output = process::run(Command::new(claude).args(["agents", "--json"]), b"", limit)
        .map_err(|cause| failed(&format!("`claude agents --json`: {cause}")))?;
    if !output.status.success() {
        return Err(failed(&format!("`claude agents --json` ended with {}", output.status)));
    }
    let unknown = || failed("`claude agents --json` printed something that this afkswitch does not know");
    let rows: Vec<Value> = serde_json::from_slice(&output.stdout).map_err(|_| unknown())?;
    // A marketplace install is not dated, so any session may have loaded it.
    let has_marketplace = LazyCell::new(setup::is_installed_from_marketplace);
    let sessions: Vec<_> = rows.iter().filter_map(|row| session(row, || *has_marketplace)).collect();
    // If no row can be read, the format has changed. An empty list would make every session look dead.
    if sessions.is_empty() && !rows.is_empty() {
        return Err(unknown());
    }
    Ok(sessions.into_iter().filter(|session| session.activity != Activity::Ended).collect())
}

fn session(row: &Value, has_marketplace: impl Fn() -> bool) -> Option<Session> {
    let text = |name: &str| row[name].as_str().filter(|text| !text.is_empty());
    let pid = row["pid"].as_i64().and_then(|pid| i32::try_from(pid).ok()).filter(|&pid| pid > 0);
    // A background session has a `state` too, and only that while it has no process.
    let activity = match (text("status"), text("state")) {
        (Some("busy"), _) => Activity::Busy,
        (Some("idle"), _) => Activity::Idle,
        (Some("waiting"), _) | (None, Some("blocked")) => {
            Activity::Waiting(text("waitingFor").unwrap_or("dialog open").into(), None)
        }
        (None, Some(state)) if pid.is_none() && state != "working" => Activity::Ended,
        _ => Activity::Alive,
    };
    let folder = Utf8Path::new(text("cwd").unwrap_or_default());
    let started = row["startedAt"].as_u64().and_then(|ms| UNIX_EPOCH.checked_add(Duration::from_millis(ms)));
    Some(Session {
        id: text("sessionId").or(text("id"))?.into(),
        name: text("name").map(String::from),
        folder: folder.into(),
        pid,
        activity,
        predates_install: started.is_some_and(|at| !setup::was_installed(folder, at) && !has_marketplace()),
        ..Session::default()
    })
}
