//! The threads of the latest absence, for a process that looks at all of them or looks again and again.
//!
//! A machine can hold thousands of threads of earlier absences. They are told apart by the times of their files, and are
//! parsed only on request, so that they cost neither memory nor time.

use std::collections::BTreeMap;

use super::thread_files::{FileVersion, SessionKey, ThreadKey};
use super::threads::ThreadStore;
use crate::msg::protocol::main_chat::MainChat;
use crate::msg::protocol::session_thread::SessionThread;
use crate::msg::protocol::types::Millis;
use crate::sys::clock;
use crate::sys::error::Error;

/// A file's time comes from a coarser clock than ours, and can be this much too early.
const FILE_TIME_ERROR: Millis = 50;
/// A file of at most this many bytes may be an index of format version 1, whose time says nothing about its thread.
const INDEX_LENGTH: u64 = 600;

/// Copies of the thread files, which `refresh` reads again only when they have changed.
#[derive(Default)]
pub struct ThreadCache {
    /// The sessions' threads that have been written since the absence began.
    pub sessions: BTreeMap<SessionKey, SessionThread>,
    /// Every main chat, by the name of its transport.
    pub main_chats: BTreeMap<String, MainChat>,
    /// The files among those that cannot be loaded.
    pub unreadable: BTreeMap<ThreadKey, Error>,
    /// The sessions' threads that were last written before the absence.
    pub older: Vec<(SessionKey, FileVersion)>,
    /// The version that each copy was made from, unless it was too fresh to be relied on.
    versions: BTreeMap<ThreadKey, Option<FileVersion>>,
    /// The version of the folder when it was last listed, and the start of the absence then.
    listed: Option<(FileVersion, Millis)>,
}

impl ThreadCache {
    /// Brings the copies up to date, for the absence that began at `since`.
    pub fn refresh(&mut self, store: &ThreadStore, since: Millis) {
        let folder = store.files.folder_version().filter(FileVersion::is_settled).map(|version| (version, since));
        let recent = if folder.is_some() && folder == self.listed {
            self.versions.keys().filter_map(|key| Some((key.clone(), store.files.version(key)?))).collect()
        } else {
            self.list(store, since)
        };
        self.listed = folder;

        let gone: Vec<_> = self.versions.keys().filter(|key| !recent.contains_key(key)).cloned().collect();
        for key in &gone {
            self.forget(key);
        }
        for (key, version) in recent {
            if self.versions.get(&key) != Some(&Some(version)) {
                self.load(store, key, version);
            }
        }
    }

    /// Reads one thread again, without looking for others.
    pub fn reload(&mut self, store: &ThreadStore, key: ThreadKey) {
        match store.files.version(&key) {
            Some(version) => self.load(store, key, version),
            None => self.forget(&key),
        }
    }

    /// Parses the threads of earlier absences, one at a time.
    pub fn read_older<'a>(&'a self, store: &'a ThreadStore) -> impl Iterator<Item = (SessionKey, SessionThread)> + 'a {
        self.older.iter().filter_map(|(key, _)| Some((key.clone(), store.read_session(key).ok()??)))
    }

    /// The key of a session's thread, whether or not it has one yet.
    pub fn key_of(&self, session: &str) -> SessionKey {
        let plain = SessionKey::of(session);
        // A host that runs inside another host makes its key from the ids of both.
        let nested =
            self.sessions.iter().find(|(key, it)| **key != plain && it.owner.session.as_deref() == Some(session));
        nested.map_or(plain, |(key, _)| key.clone())
    }

    /// Lists the folder. Returns the files to keep copies of, and notes the others as older.
    fn list(&mut self, store: &ThreadStore, since: Millis) -> BTreeMap<ThreadKey, FileVersion> {
        self.older.clear();
        let mut recent = BTreeMap::new();
        for (key, version) in store.files.list() {
            let is_old = clock::millis(version.modified) < since - FILE_TIME_ERROR && version.length > INDEX_LENGTH;
            match key {
                ThreadKey::Session(key) if is_old => self.older.push((key, version)),
                key => drop(recent.insert(key, version)),
            }
        }
        recent
    }

    fn load(&mut self, store: &ThreadStore, key: ThreadKey, version: FileVersion) {
        self.forget(&key);
        // This is decided before the file is read, so that a write during the read is not missed.
        self.versions.insert(key.clone(), Some(version).filter(FileVersion::is_settled));
        let loaded = match &key {
            ThreadKey::Session(session) => {
                store.read_session(session).map(|thread| self.sessions.extend(thread.map(|it| (session.clone(), it))))
            }
            ThreadKey::MainChat(name) => {
                store.read_main_chat(name).map(|chat| self.main_chats.extend(chat.map(|it| (name.clone(), it))))
            }
        };
        if let Err(error) = loaded {
            self.unreadable.insert(key, error);
        }
    }

    fn forget(&mut self, key: &ThreadKey) {
        self.versions.remove(key);
        self.unreadable.remove(key);
        match key {
            ThreadKey::Session(key) => drop(self.sessions.remove(key)),
            ThreadKey::MainChat(name) => drop(self.main_chats.remove(name)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use camino::Utf8Path;

    use super::*;
    use crate::msg::store::locked::SHORT_WAIT;
    use crate::sys::files;

    fn save(store: &ThreadStore, session: &str, task: &str, modified: SystemTime) {
        let key = SessionKey::of(session);
        let mut thread = store.lock_session(&key, session, SHORT_WAIT).unwrap();
        thread.update(|thread, _| thread.task = Some(task.into())).unwrap();
        files::set_modified(&key.path(&store.dir, "json"), modified);
    }

    #[test]
    fn a_second_write_with_the_same_time_and_length_is_seen() {
        let folder = tempfile::tempdir().unwrap();
        let store = ThreadStore::on_disk(Utf8Path::from_path(folder.path()).unwrap());
        // A time that has not come yet is as fresh as a time can be, however slowly this test runs.
        let fresh = SystemTime::now() + Duration::from_secs(3600);
        let mut cache = ThreadCache::default();
        for task in ["one", "two"] {
            save(&store, "api", task, fresh);
            cache.refresh(&store, 0);
            assert_eq!(cache.sessions[&SessionKey::of("api")].task.as_deref(), Some(task));
        }
    }

    #[test]
    fn a_thread_of_an_earlier_absence_is_loaded_only_on_request() {
        let folder = tempfile::tempdir().unwrap();
        let store = ThreadStore::on_disk(Utf8Path::from_path(folder.path()).unwrap());
        let hours_ago = |hours: u64| SystemTime::now() - Duration::from_secs(hours * 3600);
        save(&store, "old", "a task", hours_ago(3));
        save(&store, "new", "a task", hours_ago(1));
        let mut cache = ThreadCache::default();
        cache.refresh(&store, clock::millis(hours_ago(2)));
        assert_eq!(Vec::from_iter(cache.sessions.values().map(|thread| &thread.label)), ["new"]);
        assert_eq!(Vec::from_iter(cache.read_older(&store).map(|(_, thread)| thread.label)), ["old"]);
    }
}
