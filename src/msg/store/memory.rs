//! Thread files that are never written to disk.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use super::thread_files::{FileVersion, ThreadFiles, ThreadKey};
use crate::msg::protocol::absence::Context;
use crate::msg::protocol::types::Millis;
use crate::sys::error::Result;
use crate::sys::files::Durability;

/// The machine that files in memory pretend to be on.
pub trait Machine: Send + Sync {
    fn context(&self) -> Context;

    /// An error from this makes the write fail.
    fn before_write(&self) -> Result<()> {
        Ok(())
    }
}

/// Thread files in memory, for one thread of one process. They need no locks.
pub struct Memory {
    machine: Arc<dyn Machine>,
    content: Mutex<Content>,
}

#[derive(Default)]
struct Content {
    files: BTreeMap<ThreadKey, (Vec<u8>, FileVersion)>,
    /// Counts the writes. It is mixed into the length of each version, so that no two versions are alike.
    writes: u64,
}

impl Memory {
    pub fn new(machine: Arc<dyn Machine>) -> Self {
        Self { machine, content: Mutex::default() }
    }

    fn content(&self) -> MutexGuard<'_, Content> {
        self.content.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ThreadFiles for Memory {
    fn context(&self, _transport: &str) -> Result<Context> {
        Ok(self.machine.context())
    }

    fn lock(&self, _key: &ThreadKey, _timeout: Duration) -> Result<Option<File>> {
        Ok(None)
    }

    fn read(&self, key: &ThreadKey) -> Result<Option<Vec<u8>>> {
        Ok(self.content().files.get(key).map(|(bytes, _)| bytes.clone()))
    }

    fn write(&self, key: &ThreadKey, bytes: &[u8], _durability: Durability, _absence_began: Millis) -> Result<()> {
        self.machine.before_write()?;
        let modified = SystemTime::UNIX_EPOCH + Duration::from_millis(self.machine.context().now.unsigned_abs());
        let mut content = self.content();
        if content.files.get(key).is_none_or(|(old, _)| old != bytes) {
            content.writes += 1;
            let version = FileVersion { modified, length: bytes.len() as u64 + (content.writes << 32) };
            content.files.insert(key.clone(), (bytes.to_vec(), version));
        }
        Ok(())
    }

    fn version(&self, key: &ThreadKey) -> Option<FileVersion> {
        self.content().files.get(key).map(|(_, version)| *version)
    }

    fn folder_version(&self) -> Option<FileVersion> {
        None
    }

    fn list(&self) -> Vec<(ThreadKey, FileVersion)> {
        self.content().files.iter().map(|(key, (_, version))| (key.clone(), *version)).collect()
    }
}
