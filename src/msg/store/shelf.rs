//! The thread files, in `threads/`: one for each session, and one for each transport's main chat.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::owner::Owner;
use crate::msg::protocol::released::ThreadV1;
use crate::msg::protocol::thread::Thread;
use crate::sys::clock;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::files::{self, Mode};

const VERSION: u64 = 2;
const KEPT: Duration = Duration::from_secs(30 * 86_400);
const CHAT: &str = "chat-";

#[derive(Clone, Deserialize)]
pub struct Record {
    pub session: Owner,
    pub thread: Thread,
    /// The file of version 1 that it was read from.
    #[serde(skip)]
    pub released: Option<Utf8PathBuf>,
}

#[derive(Clone)]
pub struct ThreadStore {
    /// The state folder.
    pub dir: Utf8PathBuf,
}

pub fn chat_key(transport: &str) -> String {
    format!("{CHAT}{transport}")
}

pub fn is_chat(key: &str) -> bool {
    key.starts_with(CHAT)
}

impl ThreadStore {
    pub fn path(&self, key: &str, extension: &str) -> Utf8PathBuf {
        self.dir.join(format!("threads/{key}.{extension}"))
    }

    pub fn lock(&self, key: &str, timeout: Duration) -> Result<File> {
        files::lock(&self.path(key, "lock"), timeout).map_err(|mut error| {
            if error.code == ErrorCode::WriteFailed {
                error.fix += " In a sandbox, `afkswitch msg allow` adds the rules that let this through.";
            }
            error
        })
    }

    /// A damaged file is the error `invalid_file`.
    pub fn read(&self, key: &str) -> Result<Option<Record>> {
        let path = self.path(key, "json");
        let Some(stored) = files::read_json::<Value>(&path)? else { return Ok(None) };
        match (stored["version"].as_u64(), stored["path"].as_str()) {
            (None, Some(released)) => take_over(released.into(), &stored["owner"]),
            (Some(version), _) if version > VERSION => Err(Error::new(
                ErrorCode::UnsupportedVersion,
                format!("{path} is from a newer afkswitch"),
                "Upgrade afkswitch.",
            )),
            _ => serde_json::from_value(stored).map(Some).map_err(|cause| damaged(&path, cause)),
        }
    }

    /// The caller holds the lock.
    pub fn write(&self, key: &str, session: &Owner, thread: &Thread) -> Result<()> {
        #[derive(Serialize)]
        struct StoredThread<'a> {
            version: u64,
            session: &'a Owner,
            thread: &'a Thread,
        }
        let stored = StoredThread { version: VERSION, session, thread };
        files::write(&self.path(key, "json"), files::pretty_json(&stored).as_bytes(), Mode::Private)
    }

    /// The caller holds the locks.
    pub fn rename(&self, key: &str, to: &Utf8Path) -> Result<()> {
        fs::rename(self.path(key, "json"), to).map_err(|cause| Error::write(to, cause))
    }

    /// Each key, with when its file last changed.
    fn keys(&self) -> Vec<(String, SystemTime)> {
        let files = self.dir.join("threads").read_dir_utf8().into_iter().flatten().flatten();
        let keyed = |file: camino::Utf8DirEntry| {
            // The released watch kept a thread under that name, for no session.
            let key = file.file_name().strip_suffix(".json").filter(|key| *key != "watch")?;
            Some((key.to_owned(), file.metadata().ok()?.modified().ok()?))
        };
        files.filter_map(keyed).collect()
    }

    /// Every thread that can be read.
    pub fn all(&self) -> BTreeMap<String, Record> {
        let mut catalogue = ThreadCache::default();
        catalogue.refresh(self);
        catalogue.records
    }

    pub fn unreadable(&self) -> impl Iterator<Item = Error> {
        self.keys().into_iter().filter_map(|(key, _)| self.read(&key).err())
    }

    /// A return writes each thread of its absence, so a file's age is at least that of the absence's end.
    pub fn prune(&self) {
        let is_old = |changed: &SystemTime| changed.elapsed().is_ok_and(|age| age > KEPT);
        for (key, _) in self.keys().into_iter().filter(|(key, changed)| is_old(changed) && !is_chat(key)) {
            let Ok(_lock) = self.lock(&key, Duration::ZERO) else { continue };
            let read = self
                .read(&key)
                .or_else(|error| if error.code == ErrorCode::InvalidFile { Ok(None) } else { Err(error) });
            if read.is_ok_and(|record| record.is_none_or(|it| it.thread.unread().is_empty())) {
                ["json", "waiting", "call", "lock"]
                    .iter()
                    .for_each(|extension| drop(fs::remove_file(self.path(&key, extension))));
            }
        }
    }
}

/// Version 1 kept an index here and the thread in the worktree, where it counts only with the index's random word.
fn take_over(path: Utf8PathBuf, word: &Value) -> Result<Option<Record>> {
    let is_vouched = |stored: &Value| word.is_string() && stored["owner"] == *word;
    let Some(stored) = files::read_json::<Value>(&path)?.filter(is_vouched) else { return Ok(None) };
    let old: ThreadV1 = serde_json::from_value(stored).map_err(|cause| damaged(&path, cause))?;
    let saved = path.metadata().and_then(|file| file.modified()).unwrap_or(SystemTime::UNIX_EPOCH);
    let session = Owner { worktree: path.ancestors().nth(2).unwrap_or(&path).into(), ..Owner::default() };
    Ok(Some(Record { session, thread: old.upgrade(clock::millis(saved)), released: Some(path) }))
}

fn damaged(path: &Utf8Path, cause: serde_json::Error) -> Error {
    Error::new(ErrorCode::InvalidFile, format!("cannot use {path}: {cause}"), "")
}

/// Every thread, for a process that looks again and again. It reads only the files that have changed.
#[derive(Default)]
pub struct ThreadCache {
    pub records: BTreeMap<String, Record>,
    read: BTreeMap<String, SystemTime>,
}

impl ThreadCache {
    pub fn refresh(&mut self, store: &ThreadStore) {
        let keys: BTreeMap<_, _> = store.keys().into_iter().collect();
        self.records.retain(|key, _| keys.contains_key(key));
        self.read.retain(|key, _| keys.contains_key(key));
        for (key, changed) in keys {
            if self.read.get(&key) != Some(&changed) {
                // File times are coarse, so a file that has only just changed may change again under the same one.
                let is_settled = changed.elapsed().is_ok_and(|age| age > Duration::from_millis(50));
                self.records.remove(&key);
                self.records.extend(store.read(&key).ok().flatten().map(|record| (key.clone(), record)));
                self.read.extend(is_settled.then_some((key, changed)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_of_3faf305_load_whole() {
        let fixtures =
            Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/integration/msg/stored/3faf305/every_field");
        let folder = tempfile::tempdir().unwrap();
        let store = ThreadStore { dir: Utf8Path::from_path(folder.path()).unwrap().into() };
        for name in ["session_thread.json", "main_chat.json"] {
            let record: Record = files::read_json(&fixtures.join(name)).unwrap().unwrap();
            store.write("key", &record.session, &record.thread).unwrap();
            assert_eq!(files::read(&store.path("key", "json")), files::read(&fixtures.join(name)), "{name}");
        }
    }
}
