//! The names of the thread files, and the little that the store needs from a file system.

use std::fs::File;
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};

use crate::msg::protocol::absence::Context;
use crate::msg::protocol::session_thread::SessionThread;
use crate::msg::protocol::types::Millis;
use crate::sys::error::Result;
use crate::sys::files::Durability;
use crate::sys::text;

const MAIN_CHAT_PREFIX: &str = "chat-";

/// Names a session's thread file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SessionKey(String);

/// Names any thread file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ThreadKey {
    /// The main chat of the transport with this name.
    MainChat(String),
    Session(SessionKey),
}

/// Enough of a file's metadata to tell that it has changed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FileVersion {
    pub modified: SystemTime,
    pub length: u64,
}

/// The thread files and the machine around them. The simulation and the test post of `msg setup` keep them in memory.
pub trait ThreadFiles: Send + Sync {
    /// The time and the human's presence, for a thread on the transport with this name.
    fn context(&self, transport: &str) -> Result<Context>;

    /// Takes the file's lock, which is held until the result is dropped.
    fn lock(&self, key: &ThreadKey, timeout: Duration) -> Result<Option<File>>;

    fn read(&self, key: &ThreadKey) -> Result<Option<Vec<u8>>>;

    /// Replaces the file. Its time must not be before `absence_began`, even if the clock has been set back, because
    /// that time is how the threads of an absence are found.
    fn write(&self, key: &ThreadKey, bytes: &[u8], durability: Durability, absence_began: Millis) -> Result<()>;

    fn version(&self, key: &ThreadKey) -> Option<FileVersion>;

    /// This changes whenever a file is written, added or removed.
    fn folder_version(&self) -> Option<FileVersion>;

    fn list(&self) -> Vec<(ThreadKey, FileVersion)>;

    /// Makes the session's unread flag agree with its thread. The caller holds the thread's lock.
    fn signal_session(&self, _key: &SessionKey, _thread: &SessionThread) {}
}

impl SessionKey {
    /// The key for a session's id or, in a host that has no ids, for the path of its worktree.
    pub fn of(session: &str) -> Self {
        Self(text::sha256(session)[..16].into())
    }

    /// A key as another file has stored it.
    pub fn from_stored(key: &str) -> Self {
        Self(key.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The thread's file with this extension, in the state folder `dir`.
    pub fn path(&self, dir: &Utf8Path, extension: &str) -> Utf8PathBuf {
        folder(dir).join(format!("{}.{extension}", self.0))
    }
}

impl From<&SessionKey> for ThreadKey {
    fn from(key: &SessionKey) -> Self {
        Self::Session(key.clone())
    }
}

impl ThreadKey {
    /// The key of the thread file with this name, if it is one.
    pub fn from_file_name(name: &str) -> Option<Self> {
        let stem = name.strip_suffix(".json")?;
        match stem.strip_prefix(MAIN_CHAT_PREFIX) {
            Some(transport) => Some(Self::MainChat(transport.into())),
            // The watch of 20b3134 kept a file under this name, which belongs to no session.
            None if stem == "watch" => None,
            None => Some(Self::Session(SessionKey(stem.into()))),
        }
    }

    pub fn path(&self, dir: &Utf8Path, extension: &str) -> Utf8PathBuf {
        match self {
            Self::MainChat(transport) => folder(dir).join(format!("{MAIN_CHAT_PREFIX}{transport}.{extension}")),
            Self::Session(key) => key.path(dir, extension),
        }
    }
}

impl FileVersion {
    pub fn of(metadata: &std::fs::Metadata) -> Option<Self> {
        Some(Self { modified: metadata.modified().ok()?, length: metadata.len() })
    }

    /// Whether any later write is sure to give another version. File times are coarse, so a file that has only just
    /// changed can change again and keep its time.
    pub fn is_settled(&self) -> bool {
        self.modified.elapsed().is_ok_and(|age| age > Duration::from_millis(50))
    }
}

/// The folder of the thread files, in the state folder `dir`.
pub fn folder(dir: &Utf8Path) -> Utf8PathBuf {
    dir.join("threads")
}
