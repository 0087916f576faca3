//! What other processes can know of the watch: whether it holds its lock, whether it is stuck, and what it last wrote
//! to `watch.json`.

use std::fs::File;
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::thread_files;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::files::{self, Durability, Mode};

/// A watch whose last heartbeat is older than this is stuck. It is longer than a long poll that times out.
const HEARTBEAT_LIMIT: Duration = Duration::from_secs(90);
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
}

/// How the watch stands at one moment.
pub struct WatchStatus {
    pub file: WatchFile,
    pub is_running: bool,
    is_responsive: bool,
}

/// The lock that the one watch holds. The time of its file is the watch's heartbeat.
pub struct WatchLock(File);

fn lock_path(dir: &Utf8Path) -> Utf8PathBuf {
    thread_files::folder(dir).join("watch.lock")
}

impl WatchFile {
    pub fn new(transport: &str) -> Self {
        Self { transport: transport.into(), ..Self::default() }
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

    pub fn is_listening(&self) -> bool {
        self.is_running && self.is_responsive && self.file.fault.is_none() && !self.file.transport.is_empty()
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
            lock => {
                let lock = Self(lock?);
                lock.heartbeat();
                Ok(lock)
            }
        }
    }

    pub fn heartbeat(&self) {
        let _ = self.0.set_modified(SystemTime::now());
    }
}

/// After a return, waits for a listening watch to make its last read and let go of its lock.
pub fn wait_for_last_read(dir: &Utf8Path) {
    if WatchStatus::read(dir).is_listening() {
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
