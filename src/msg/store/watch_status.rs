//! What other processes can know of the watch: whether it holds its lock, whether it is stuck, and what it last wrote
//! to `watch.json`.

use std::cell::Cell;
use std::fs::File;
use std::time::{Duration, Instant, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::thread_files;
use crate::msg::protocol::types::Millis;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::files::{self, Durability, Mode};

/// The watch has a heartbeat while it waits for its next read. If the last one is older than this, that read is overdue.
const HEARTBEAT_LIMIT: Duration = Duration::from_secs(10);
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);
/// How long the watch may take, after the return, to read what is left.
pub const LAST_READ_LIMIT: Duration = Duration::from_secs(2);

/// The content of `watch.json`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WatchFile {
    pub transport: String,
    /// A failure that only the human can fix. It outlasts the watch, until the transport next works.
    pub fault: Option<String>,
    /// Why the last read failed, if that may pass by itself.
    pub trouble: Option<String>,
    /// The id of an absence of which the watch stored every reply, with a read that began after the return.
    pub completed: Option<String>,
    /// Whether a standby has taken the lock, and has not finished its first read.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_starting: bool,
    /// The outage that the phone has been told of, until it is told that the outage is over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub told: Option<OutageNotice>,
    /// When the phone last rang for each kind of outage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_rang_at: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failing_rang_at: Option<Millis>,
}

/// An outage that the phone knows of.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OutageNotice {
    pub absence: String,
    pub kind: OutageKind,
}

/// Why nobody is listening.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OutageKind {
    /// The watch has ended.
    Ended,
    /// The watch runs, and cannot read or cannot store.
    Failing,
}

/// How the watch stands at one moment.
pub struct WatchStatus {
    pub file: WatchFile,
    pub is_running: bool,
    /// Whether its last heartbeat is recent.
    pub is_responsive: bool,
}

/// The lock that the one watch holds. The time of its file is the watch's heartbeat.
pub struct WatchLock {
    file: File,
    last_heartbeat: Cell<Option<Instant>>,
}

fn lock_path(dir: &Utf8Path) -> Utf8PathBuf {
    thread_files::folder(dir).join("watch.lock")
}

impl WatchFile {
    /// The file as a new watch begins it. It keeps only what the phone has been told.
    pub fn for_new_watch(dir: &Utf8Path, transport: &str) -> Self {
        let Self { told, ended_rang_at, failing_rang_at, .. } = Self::read(dir);
        Self { transport: transport.into(), told, ended_rang_at, failing_rang_at, ..Self::default() }
    }

    pub fn has_problem(&self) -> bool {
        self.fault.is_some() || self.trouble.is_some()
    }

    /// A file that is missing or damaged counts as empty.
    pub fn read(dir: &Utf8Path) -> Self {
        files::read_json(&dir.join("watch.json")).ok().flatten().unwrap_or_default()
    }

    pub fn write(&self, dir: &Utf8Path) -> Result<()> {
        files::write_with(&dir.join("watch.json"), files::pretty_json(self).as_bytes(), Mode::Private, Durability::None)
    }
}

impl WatchStatus {
    pub fn read(dir: &Utf8Path) -> Self {
        let lock = lock_path(dir);
        let is_running = files::is_locked(&lock);
        Self { is_running, is_responsive: files::is_younger_than(&lock, HEARTBEAT_LIMIT), file: WatchFile::read(dir) }
    }

    /// Listening ends at the first read or store that fails, or when a read is overdue.
    pub fn is_listening(&self) -> bool {
        let is_sound = !self.file.has_problem() && !self.file.is_starting && !self.file.transport.is_empty();
        self.is_running && self.is_responsive && is_sound
    }

    pub fn listens_to(&self, transport: &str) -> bool {
        self.is_listening() && self.file.transport == transport
    }
}

impl WatchLock {
    pub fn acquire(dir: &Utf8Path) -> Result<Self> {
        // Other processes hold the lock for an instant, to see whether it is held.
        match files::lock(&lock_path(dir), Duration::from_millis(200)) {
            Err(error) if error.code == ErrorCode::Locked => Err(Error::new(
                ErrorCode::Locked,
                "`afkswitch msg watch` is already running",
                "One is enough for all sessions.",
            )),
            lock => lock.map(Self::new),
        }
    }

    /// Takes the lock only if it is free at once.
    pub fn try_acquire(dir: &Utf8Path) -> Option<Self> {
        let path = lock_path(dir);
        if files::is_locked(&path) { None } else { files::lock(&path, Duration::from_millis(20)).ok().map(Self::new) }
    }

    fn new(file: File) -> Self {
        let lock = Self { file, last_heartbeat: Cell::new(None) };
        lock.heartbeat();
        lock
    }

    /// Shows that the watch is not stuck. It is cheap to call this often.
    pub fn heartbeat(&self) {
        if self.last_heartbeat.get().is_none_or(|at| at.elapsed() > HEARTBEAT_INTERVAL) {
            let _ = self.file.set_modified(SystemTime::now());
            self.last_heartbeat.set(Some(Instant::now()));
        }
    }

    /// Shows that the holder is not listening. This works on a full disk too.
    pub fn expire_heartbeat(&self) {
        if self.last_heartbeat.take().is_some() {
            let _ = self.file.set_modified(SystemTime::now() - Duration::from_secs(3600));
        }
    }
}

/// After a return, waits for a working watch to make its last read and let go of its lock.
pub fn wait_for_last_read(dir: &Utf8Path) {
    let status = WatchStatus::read(dir);
    if status.is_running && status.is_responsive && status.file.fault.is_none() {
        drop(files::lock(&lock_path(dir), LAST_READ_LIMIT + Duration::from_millis(500)));
    }
}

/// Records how a try of the transport went, unless a watch is running and does that itself.
pub fn record_fault(dir: &Utf8Path, fault: Option<&Error>) {
    let status = WatchStatus::read(dir);
    if !status.is_running && (fault.is_some() || status.file.fault.is_some()) {
        let _ = WatchFile { fault: fault.map(Error::to_string), ..status.file }.write(dir);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_3faf305_loads_whole() {
        let text = include_str!("../../../tests/integration/msg/stored/3faf305/every_field/watch.json");
        assert_eq!(files::pretty_json(&serde_json::from_str::<WatchFile>(text).unwrap()), text);
    }
}
