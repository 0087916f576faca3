//! The thread files on the real disk.

use std::fs::File;
use std::io::ErrorKind;
use std::time::Duration;

use camino::Utf8PathBuf;

use super::thread_files::{self, FileVersion, SessionKey, ThreadFiles, ThreadKey};
use super::watch_status::WatchStatus;
use super::{orders, presence, unread};
use crate::msg::protocol::absence::Context;
use crate::msg::protocol::session_thread::SessionThread;
use crate::msg::protocol::types::Millis;
use crate::sys::clock;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::files::{self, Durability, Mode};

/// A thread file that is larger than this counts as damaged.
const MAX_BYTES: u64 = 16 << 20;

/// The thread files in one state folder.
pub struct Disk {
    pub dir: Utf8PathBuf,
}

impl ThreadFiles for Disk {
    fn context(&self, transport: &str) -> Result<Context> {
        let away = presence::current_absence(&self.dir)?;
        let last_absence = if away.is_none() { presence::last_absence(&self.dir) } else { None };
        let is_watched = WatchStatus::read(&self.dir).listens_to(transport);
        Ok(Context { now: clock::now_millis(), away, last_absence, is_watched })
    }

    fn lock(&self, key: &ThreadKey, timeout: Duration) -> Result<Option<File>> {
        files::lock(&key.path(&self.dir, "lock"), timeout).map(Some).map_err(|mut error| {
            if error.code == ErrorCode::WriteFailed {
                error.fix += " In a sandbox, `afkswitch msg allow` adds the rules that let this through.";
            }
            error
        })
    }

    fn read(&self, key: &ThreadKey) -> Result<Option<Vec<u8>>> {
        let path = key.path(&self.dir, "json");
        files::read_at_most(&path, MAX_BYTES).map_err(|cause| match cause.kind() {
            ErrorKind::FileTooLarge => Error::new(ErrorCode::InvalidFile, format!("cannot use {path}: {cause}"), ""),
            _ => Error::read(&path, cause),
        })
    }

    fn write(&self, key: &ThreadKey, bytes: &[u8], durability: Durability, absence_began: Millis) -> Result<()> {
        let path = key.path(&self.dir, "json");
        files::write_with(&path, bytes, Mode::Private, durability)?;
        if clock::now_millis() < absence_began {
            files::set_modified(&path, clock::from_millis(absence_began).into());
        }
        Ok(())
    }

    fn version(&self, key: &ThreadKey) -> Option<FileVersion> {
        FileVersion::of(&key.path(&self.dir, "json").metadata().ok()?)
    }

    fn folder_version(&self) -> Option<FileVersion> {
        FileVersion::of(&thread_files::folder(&self.dir).metadata().ok()?)
    }

    fn list(&self) -> Vec<(ThreadKey, FileVersion)> {
        let entries = thread_files::folder(&self.dir).read_dir().into_iter().flatten().flatten();
        let describe = |entry: std::fs::DirEntry| {
            let key = ThreadKey::from_file_name(entry.file_name().to_str()?)?;
            Some((key, FileVersion::of(&entry.metadata().ok()?)?))
        };
        entries.filter_map(describe).collect()
    }

    fn signal_session(&self, key: &SessionKey, thread: &SessionThread) {
        // A wake at an open dialog would only be queued behind it, so the order comes first.
        orders::update(&self.dir, thread);
        unread::update_flag(&self.dir, key, thread);
    }
}
