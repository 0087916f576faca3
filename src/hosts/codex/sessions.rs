//! Codex's sessions.

use std::io::{BufRead, BufReader, Read};

use camino::Utf8PathBuf;
use serde_json::Value;
use time::{Duration, OffsetDateTime};

use super::setup::folder;
use crate::host_api::session::{Activity, Session, Sessions, Words};
use crate::host_api::transcript::TAIL_BYTES;
use crate::sys::error::Result;
use crate::sys::{clock, files};

const RECENT: Duration = Duration::hours(12);

pub struct Rollouts;

impl Sessions for Rollouts {
    fn list(&self) -> Result<Vec<Session>> {
        Ok(recent(clock::now()))
    }

    fn words(&self, line: &[u8]) -> Option<Words> {
        super::transcript::words(line)
    }
}

/// Sessions whose rollout changed lately, newest first. Codex has no listing, so none is known to be alive.
fn recent(now: OffsetDateTime) -> Vec<Session> {
    let children =
        |folder: Utf8PathBuf| folder.read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path());
    // Every day's folder, because a resumed session keeps writing where it began.
    let mut recent: Vec<_> = (folder().into_iter())
        .flat_map(|home| children(home.join("sessions")).flat_map(children).flat_map(children).flat_map(children))
        .filter_map(|rollout| Some((OffsetDateTime::from(rollout.metadata().ok()?.modified().ok()?), rollout)))
        .filter(|(changed, _)| now - *changed < RECENT)
        .collect();
    recent.sort();
    recent.into_iter().rev().filter_map(|(changed, rollout)| session(rollout, changed)).take(10).collect()
}

fn session(rollout: Utf8PathBuf, changed: OffsetDateTime) -> Option<Session> {
    let mut first = Vec::new();
    BufReader::new(files::open_regular(&rollout).ok()?.0.take(TAIL_BYTES)).read_until(b'\n', &mut first).ok()?;
    let first: Value = serde_json::from_slice(&first).ok()?;
    let about = &first["payload"];
    about["source"].get("subagent").is_none().then_some(Session {
        predates_install: false,
        id: about["id"].as_str()?.into(),
        name: None,
        folder: about["cwd"].as_str()?.into(),
        activity: Activity::LastActive(changed),
        transcript: Some(rollout),
    })
}
