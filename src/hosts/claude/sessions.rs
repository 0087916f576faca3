//! Claude Code's sessions.

use std::cell::LazyCell;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use serde_json::Value;

use super::setup;
use crate::host_api::session::{Activity, Session, Sessions, Words};
use crate::sys::error::{Error, Result};
use crate::sys::{env, process};

pub struct Agents;

impl Sessions for Agents {
    fn list(&self) -> Result<Vec<Session>> {
        live()
    }

    fn words(&self, line: &[u8]) -> Option<Words> {
        super::transcript::words(line)
    }
}

/// The live sessions, from the host's own listing. The files behind that listing sit beside key files.
fn live() -> Result<Vec<Session>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Agent {
        session_id: String,
        cwd: Utf8PathBuf,
        name: Option<String>,
        status: Option<String>,
        waiting_for: Option<String>,
        #[serde(default)]
        started_at: Value,
    }
    let failed =
        |why: &str| Error::new("sessions_unavailable", format!("Claude Code sessions could not be listed: {why}"), "");
    let claude = env::which("claude").ok_or_else(|| failed("`claude` is not on PATH"))?;
    let output = process::run(Command::new(claude).args(["agents", "--json"]), b"", Duration::from_secs(2))
        .map_err(|cause| failed(&format!("`claude agents --json`: {cause}")))?;
    if !output.status.success() {
        return Err(failed(&format!("`claude agents --json` ended with {}", output.status)));
    }
    let agents: Vec<Agent> = serde_json::from_slice(&output.stdout)
        .map_err(|_| failed("`claude agents --json` printed something that this afkswitch does not know"))?;
    let projects = setup::folder().map(|config| config.join("projects")).unwrap_or_default();
    // A marketplace install is not dated, so any session may have loaded it.
    let has_marketplace = LazyCell::new(setup::is_installed_from_marketplace);
    let session = |agent: Agent| {
        let activity = match agent.status.as_deref() {
            Some("busy") => Activity::Busy,
            Some("idle") => Activity::Idle,
            Some("waiting") => Activity::Waiting(agent.waiting_for.unwrap_or_else(|| "dialog open".into())),
            _ => Activity::Unknown,
        };
        let transcript = transcript(&projects, &agent.cwd, &agent.session_id);
        let started = agent.started_at.as_u64().and_then(|ms| UNIX_EPOCH.checked_add(Duration::from_millis(ms)));
        let predates_install = started.is_some_and(|at| !setup::was_installed(&agent.cwd, at) && !*has_marketplace);
        Session { id: agent.session_id, name: agent.name, folder: agent.cwd, activity, transcript, predates_install }
    };
    Ok(agents.into_iter().map(session).collect())
}

/// A project's folder is named after the session's first folder, unless that name would be long.
fn transcript(projects: &Utf8Path, cwd: &Utf8Path, id: &str) -> Option<Utf8PathBuf> {
    let usual = projects.join(cwd.as_str().replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
    let others = projects.read_dir_utf8().ok()?.flatten().map(|entry| entry.into_path());
    std::iter::once(usual).chain(others).map(|project| project.join(format!("{id}.jsonl"))).find(|path| path.is_file())
}
