//! Loading and deleting thread files. Changing one is in `locked.rs`.

use std::fs;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;

use super::disk::Disk;
use super::thread_files::{FileVersion, SessionKey, ThreadFiles, ThreadKey};
use super::{format_v1, format_v2};
use crate::msg::protocol::main_chat::MainChat;
use crate::msg::protocol::session_thread::SessionThread;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{clock, env, files};

const KEPT_FOR: Duration = Duration::from_secs(30 * 86_400);

/// The threads of one machine.
pub struct ThreadStore {
    /// The state folder.
    pub dir: Utf8PathBuf,
    pub files: Box<dyn ThreadFiles>,
}

/// The fields that tell the format of a thread file.
#[derive(Deserialize)]
struct Format {
    version: Option<u64>,
    /// Only the index file of version 1 has this.
    path: Option<Utf8PathBuf>,
}

impl ThreadStore {
    /// The store in the state folder.
    pub fn open() -> Result<Self> {
        Ok(Self::on_disk(&env::state_dir()?))
    }

    pub fn on_disk(dir: &Utf8Path) -> Self {
        Self { dir: dir.into(), files: Box::new(Disk { dir: dir.into() }) }
    }

    pub fn has_session(&self, key: &SessionKey) -> bool {
        self.files.version(&key.into()).is_some()
    }

    /// Reads a session's thread without its lock. A damaged file gives the error `InvalidFile`.
    pub fn read_session(&self, key: &SessionKey) -> Result<Option<SessionThread>> {
        Ok(self.load_session(key)?.map(|(thread, _)| thread))
    }

    /// Reads a main chat without its lock. A damaged file gives the error `InvalidFile`.
    pub fn read_main_chat(&self, transport: &str) -> Result<Option<MainChat>> {
        let key = ThreadKey::MainChat(transport.into());
        let Some(bytes) = self.read_bytes(&key)? else { return Ok(None) };
        self.parse(&key, &bytes).map(|file| Some(file.into_main_chat()))
    }

    /// Deletes a thread if it is old and holds nothing unread. A return writes each thread of its absence, so the age
    /// of a file is at most the time since that absence ended.
    pub fn delete_if_expired(&self, key: &SessionKey, version: &FileVersion) {
        if !version.modified.elapsed().is_ok_and(|age| age > KEPT_FOR) {
            return;
        }
        let Ok(_lock) = self.files.lock(&key.into(), Duration::ZERO) else { return };
        let is_disposable = match self.read_session(key) {
            Ok(thread) => thread.is_none_or(|thread| thread.undelivered().is_empty()),
            Err(error) => error.code == ErrorCode::InvalidFile,
        };
        if is_disposable {
            for extension in ["json", "waiting", "call", "lock"] {
                let _ = fs::remove_file(key.path(&self.dir, extension));
            }
        }
    }

    /// Gives the thread, and the file of version 1 that it came from, if any.
    pub(super) fn load_session(&self, key: &SessionKey) -> Result<Option<(SessionThread, Option<Utf8PathBuf>)>> {
        let key = key.into();
        let Some(bytes) = self.read_bytes(&key)? else { return Ok(None) };
        match self.parse(&key, &bytes) {
            Ok(file) => Ok(Some((file.into_session_thread(), None))),
            Err(error) => match serde_json::from_slice(&bytes) {
                Ok(Format { version: None, path: Some(path) }) => {
                    Ok(format_v1::load(&bytes, &path)?.map(|thread| (thread, Some(path))))
                }
                _ => Err(error),
            },
        }
    }

    fn read_bytes(&self, key: &ThreadKey) -> Result<Option<Vec<u8>>> {
        let bytes = self.files.read(key)?.unwrap_or_default();
        let json = files::without_bom(&bytes).trim_ascii();
        Ok(if json.is_empty() { None } else { Some(json.to_vec()) })
    }

    fn parse(&self, key: &ThreadKey, bytes: &[u8]) -> Result<format_v2::ThreadFile> {
        let parsed = serde_json::from_slice::<format_v2::ThreadFile>(bytes);
        let version = match &parsed {
            Ok(file) => Some(file.version),
            Err(_) => serde_json::from_slice::<Format>(bytes).ok().and_then(|format| format.version),
        };
        let path = || key.path(&self.dir, "json");
        if version.is_some_and(|version| version > format_v2::VERSION) {
            let what = format!("{} is from a newer afkswitch", path());
            return Err(Error::new(ErrorCode::UnsupportedVersion, what, "Upgrade afkswitch."));
        }
        parsed.map_err(|cause| Error::new(ErrorCode::InvalidFile, format!("cannot parse {}: {cause}", path()), ""))
    }

    /// If the load found the file damaged, this renames the file, and says so in place of the error.
    pub(super) fn set_aside_if_damaged<T>(
        &self,
        key: &ThreadKey,
        loaded: Result<Option<T>>,
    ) -> Result<(Option<T>, Option<String>)> {
        match loaded {
            Err(error) if error.code == ErrorCode::InvalidFile => {
                let aside = key.path(&self.dir, &format!("damaged-{}", clock::now().unix_timestamp()));
                rename(&key.path(&self.dir, "json"), &aside)?;
                Ok((None, Some(format!("{}. It is set aside as {aside}, with any open question in it.", error.what))))
            }
            loaded => Ok((loaded?, None)),
        }
    }
}

pub(super) fn rename(from: &Utf8Path, to: &Utf8Path) -> Result<()> {
    files::rename(from, to).map_err(|cause| Error::write(to, cause))
}
