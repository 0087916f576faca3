//! The lock that decides who may read the phone. There is one for each transport.
//!
//! It is held for one read, with the wait that comes before that read. The holder stores what it reads for every
//! session, so a process that does not get the lock only has to wait for its own thread's file to change.

use std::cell::Cell;
use std::fs::File;
use std::time::{Duration, Instant, SystemTime};

use camino::Utf8Path;

use crate::sys::error::ErrorCode;
use crate::sys::files;

/// A holder whose last heartbeat is older than this is suspended or stuck. It is longer than any one request.
const HEARTBEAT_LIMIT: Duration = Duration::from_secs(60);

/// The right to read one transport, until this is dropped. The time of the lock's file is the holder's heartbeat.
pub struct ReaderLock {
    file: Option<File>,
    last_heartbeat: Cell<Option<Instant>>,
}

impl ReaderLock {
    /// Gives `None` if another process is reading, and does not finish within `timeout`.
    ///
    /// If the holder is stuck, or the lock file cannot be made, the caller may read without the lock. Two readers waste
    /// requests but lose nothing, because each stores a message before it moves past it.
    pub fn acquire(path: &Utf8Path, timeout: Duration) -> Option<Self> {
        let file = match files::lock(path, timeout) {
            Ok(file) => Some(file),
            Err(error) if error.code == ErrorCode::Locked && files::is_younger_than(path, HEARTBEAT_LIMIT) => {
                return None;
            }
            Err(_) => None,
        };
        let lock = Self { file, last_heartbeat: Cell::new(None) };
        lock.heartbeat();
        Some(lock)
    }

    /// Shows that the holder is not stuck. It is cheap to call this often.
    pub fn heartbeat(&self) {
        let is_due = self.last_heartbeat.get().is_none_or(|at| at.elapsed() > Duration::from_secs(5));
        if is_due && let Some(file) = &self.file {
            let _ = file.set_modified(SystemTime::now());
            self.last_heartbeat.set(Some(Instant::now()));
        }
    }
}
