//! The write protocol: lock, read, replace, read back.

use std::fs::{self, File};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;
use time::OffsetDateTime;

use super::absence::Absence;
use super::state::{self, Found, Presence, State, VERSION};
use crate::sys::clock::{self, Stamp};
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::files::{self, Mode};

/// What a command did to the state, as read back from the disk.
pub struct Change {
    pub before: Found,
    pub state: State,
    /// Where a malformed file's bytes were kept.
    pub backup: Option<Utf8PathBuf>,
    /// The absence that it ended.
    pub absence: Option<Absence>,
}

impl Change {
    pub fn changed(&self) -> bool {
        self.before.state() != Some(&self.state)
    }

    /// The absence that this change ended, and how many seconds it lasted.
    pub fn ended(&self) -> Option<(&State, u64)> {
        let absence = self.before.absence().filter(|_| !self.state.is_away())?;
        Some((absence, clock::seconds_between(absence.since.at, self.state.since.at)))
    }
}

/// The name is not `state.json.lock`, because the Python AFKSwitch takes that file's existence for a held lock.
pub fn lock(dir: &Utf8Path) -> Result<File> {
    files::lock(&dir.join("state.lock"), Duration::from_secs(10))
}

/// Sets the presence that `wanted` picks, given the state that holds under the lock.
pub fn save(dir: &Utf8Path, wanted: impl FnOnce(Option<&State>) -> Presence) -> Result<Change> {
    let _lock = lock(dir)?;
    let now = clock::now();
    let path = state::file(dir);
    let before = state::read(dir)?;
    let state = next(before.state(), wanted(before.state()), clock::local(now));
    if matches!(&before, Found::V2(old) if *old == state) {
        return Ok(Change { before, state, backup: None, absence: None });
    }
    let backup = matches!(before, Found::Malformed(_)).then(|| keep_malformed(&path, now)).transpose()?;
    let ended = before.absence().filter(|_| !state.is_away());
    let absence = ended.map(|away| Absence { until: Some(clock::local(now)), ..Absence::of(dir, away) });
    // First, so that whoever sees the return can tell when it was. Failing costs only that, and a later brief.
    let _ = absence.as_ref().map(|absence| absence.keep(dir));
    let stored = json!({
        "version": VERSION,
        "status": state.status(),
        "since": state.since,
        "context": state.note(),
        "generation": state.generation,
    });
    files::write(&path, files::pretty_json(&stored).as_bytes(), Mode::Private)?;
    if state::read(dir)?.state() != Some(&state) {
        return Err(Error::new(
            ErrorCode::WriteFailed,
            format!("{path} did not read back as it was written"),
            "Stop whatever else writes it and retry.",
        ));
    }
    Ok(Change { before, state, backup, absence })
}

/// Remembers which sessions are in mid-turn, if the human is still away.
pub fn note_at_work(dir: &Utf8Path, sessions: impl Iterator<Item = (String, i64)>) -> Result<()> {
    let _lock = lock(dir)?;
    let Some(mut absence) = state::read(dir)?.absence().map(|away| Absence::of(dir, away)) else { return Ok(()) };
    let known = absence.at_work.len();
    absence.at_work.extend(sessions);
    if absence.at_work.len() > known { absence.keep(dir) } else { Ok(()) }
}

fn next(before: Option<&State>, presence: Presence, now: OffsetDateTime) -> State {
    let mut state = State { presence, since: Stamp::of(now), generation: 1 };
    if let Some(before) = before {
        state.generation = before.generation.saturating_add(u64::from(before.presence != state.presence));
        // A new note does not start a new absence.
        if before.is_away() == state.is_away() {
            state.since = before.since.clone();
        }
    }
    state
}

/// A hard link costs nothing however large the file is, and leaves it in place until its successor is ready.
fn keep_malformed(path: &Utf8Path, now: OffsetDateTime) -> Result<Utf8PathBuf> {
    let target = files::resolve(path);
    let name = format!("{target}.corrupt-{}", Stamp::of(now).text.replace(['-', ':'], ""));
    let backup = (1..)
        .map(|n| Utf8PathBuf::from(if n == 1 { name.clone() } else { format!("{name}-{n}") }))
        .find(|backup| !backup.exists())
        .expect("the names never run out");
    fs::hard_link(&target, &backup).map_err(|cause| Error::write(&backup, cause))?;
    Ok(backup)
}
