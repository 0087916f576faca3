//! What other processes know of the watch: that it holds a lock, what it last wrote, and that it is not stuck.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::shelf::ThreadStore;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::files::{self, Mode};

/// Longer than a long poll and a request that times out.
const SILENCE: Duration = Duration::from_secs(90);
/// How long the watch may take, after the return, to read what is left.
pub const LAST_LOOK: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WatchStatus {
    pub transport: String,
    /// What only the human can fix. It outlasts the watch, until the transport next works.
    pub fault: Option<String>,
    /// Why the last read failed, if that may pass.
    pub trouble: Option<String>,
    /// The absence of which it stored every reply, by a read that began after the return.
    pub completed: Option<String>,
    #[serde(skip)]
    pub is_running: bool,
    #[serde(skip)]
    is_lively: bool,
}

impl WatchStatus {
    pub fn read(store: &ThreadStore) -> Self {
        let lock = store.path("watch", "lock");
        let is_running = files::is_locked(&lock);
        let beat = lock.metadata().and_then(|file| file.modified());
        // A beat in the future is from before the clock was set back.
        let is_lively = beat.is_ok_and(|beat| beat.elapsed().unwrap_or_default() < SILENCE);
        let written = files::read_json(&store.dir.join("watch.json")).ok().flatten().unwrap_or_default();
        Self { is_running, is_lively, ..written }
    }

    pub fn new(transport: &str) -> Self {
        Self { transport: transport.into(), ..Self::default() }
    }

    pub fn is_listening(&self) -> bool {
        self.is_running && self.is_lively && self.fault.is_none() && !self.transport.is_empty()
    }

    pub fn listens_to(&self, transport: &str) -> bool {
        self.is_listening() && self.transport == transport
    }

    /// Waits for a watch that listens to take its last look.
    pub fn await_end(store: &ThreadStore) {
        if Self::read(store).is_listening() {
            drop(store.lock("watch", LAST_LOOK + Duration::from_millis(500)));
        }
    }

    pub fn write(&self, store: &ThreadStore) -> Result<()> {
        files::write(&store.dir.join("watch.json"), files::pretty_json(self).as_bytes(), Mode::Private)
    }

    /// Records how a try of the transport went, unless a watch is there to do so.
    pub fn note(store: &ThreadStore, fault: Option<&Error>) {
        let before = Self::read(store);
        if !before.is_running && (fault.is_some() || before.fault.is_some()) {
            let _ = Self { fault: fault.map(Error::to_string), ..before }.write(store);
        }
    }
}

/// Held by the one watch.
pub struct WatchLock(File);

impl WatchLock {
    pub fn light(store: &ThreadStore) -> Result<Self> {
        // Others hold it for an instant to see whether it is held.
        store.lock("watch", Duration::from_millis(200)).map(Self).map_err(|error| match error.code {
            ErrorCode::Locked => Error::new(
                ErrorCode::Locked,
                "`afkswitch msg watch` is already running",
                "One is enough for all sessions.",
            ),
            _ => error,
        })
    }

    pub fn beat(&self) {
        let _ = self.0.set_modified(SystemTime::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_3faf305_loads_whole() {
        let text = include_str!(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/integration/msg/stored/3faf305/every_field/watch.json"
        ));
        assert_eq!(files::pretty_json(&serde_json::from_str::<WatchStatus>(text).unwrap()), text);
    }
}
