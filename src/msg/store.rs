//! Where a session's thread is kept: `.afk/` in its worktree, vouched for by an index in the state folder.
//!
//! A repository can put anything in `.afk/`, such as a forged "yes". So a thread file counts only if it holds the
//! random word that the index has for it. Any other file there is left alone.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::thread::Thread;
use crate::hosts;
use crate::sys::env;
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, Mode};
use crate::sys::text;
use crate::sys::worktree::Worktree;

const VERSION: u64 = 1;

pub struct Store {
    /// Stands for the session.
    pub key: String,
    pub worktree: Worktree,
    index: Utf8PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    path: Utf8PathBuf,
    owner: String,
}

#[derive(Serialize)]
struct Stored<'a> {
    version: u64,
    owner: &'a str,
    #[serde(flatten)]
    thread: &'a Thread,
}

impl Store {
    pub fn of_session() -> Result<Self> {
        let worktree = Worktree::around(&env::cwd()?);
        // Both, because one host may run inside the other.
        let ids: String = hosts::ALL.iter().filter_map(|host| env::var(host.session_variable?)).collect();
        let key = text::sha256(if ids.is_empty() { worktree.root.as_str() } else { &ids })[..16].to_owned();
        Ok(Self { key, worktree, index: index(&env::state_dir()?) })
    }

    /// `msg watch` belongs to no repository.
    pub fn of_watch(dir: &Utf8Path) -> Self {
        Self { key: "watch".into(), worktree: Worktree { root: dir.into(), branch: None }, index: index(dir) }
    }

    pub fn lock(&self, patience: Duration) -> Result<File> {
        files::lock(&self.index.join(format!("{}.lock", self.key)), patience).map_err(|mut error| {
            if error.code == "write_failed" {
                error.fix += " In a sandbox, `afkswitch msg setup` adds the rules that let this through.";
            }
            error
        })
    }

    pub fn load(&self) -> Result<Option<Thread>> {
        Ok(open(&self.entry_file())?.map(|(_, thread)| thread))
    }

    /// The caller holds the lock.
    pub fn save(&self, thread: &Thread) -> Result<()> {
        let write = |entry: &Entry| {
            let stored = Stored { version: VERSION, owner: &entry.owner, thread };
            files::write(&entry.path, files::pretty_json(&stored).as_bytes(), Mode::Private)
        };
        if let Some((entry, _)) = open(&self.entry_file())? {
            return write(&entry);
        }
        // Two sessions in one worktree must not both take the first name.
        let _naming = files::lock(&self.index.join("naming.lock"), Duration::from_secs(10))?;
        let folder = self.worktree.root.join(".afk");
        if folder.is_symlink() {
            return Err(Error::new(
                "foreign_file",
                format!("{folder} is a link, which could lead anywhere"),
                "Remove it.",
            ));
        }
        let is_free = |path: &Utf8PathBuf| path.symlink_metadata().is_err();
        if let Some(ignore) = Some(folder.join(".gitignore")).filter(is_free) {
            files::write(&ignore, b"*\n", Mode::Private)?;
        }
        let first = Some(folder.join("session.json")).filter(is_free);
        let path = first.unwrap_or_else(|| folder.join(format!("session-{}.json", &random_word()[..8])));
        let entry = Entry { path, owner: random_word() };
        write(&entry)?;
        files::write(&self.entry_file(), files::pretty_json(&entry).as_bytes(), Mode::Private)
    }

    fn entry_file(&self) -> Utf8PathBuf {
        self.index.join(format!("{}.json", self.key))
    }
}

fn index(dir: &Utf8Path) -> Utf8PathBuf {
    dir.join("threads")
}

fn open(entry_file: &Utf8Path) -> Result<Option<(Entry, Thread)>> {
    let Some(entry) = files::read_json::<Entry>(entry_file)? else { return Ok(None) };
    let Some(mut stored) = files::read_json::<Value>(&entry.path)?.filter(|stored| stored["owner"] == *entry.owner)
    else {
        return Ok(None);
    };
    let path = &entry.path;
    if stored["version"] != VERSION {
        return Err(Error::new(
            "unsupported_version",
            format!("{path} is from a newer afkswitch"),
            "Upgrade afkswitch.",
        ));
    }
    // A file that does not say who closed it may hold the human's `end`.
    if stored["is_ended"].is_null() {
        stored["is_ended"] = (stored["status"] == "closed").into();
    }
    let thread = serde_json::from_value(stored).map_err(|cause| {
        Error::new("invalid_file", format!("cannot use {path}: {cause}"), "Delete it to start a new thread.")
    })?;
    Ok(Some((entry, thread)))
}

/// Every thread that can be read.
pub fn all(dir: &Utf8Path) -> Vec<Thread> {
    let files = index(dir).read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path());
    let mut threads: Vec<_> =
        files.filter(|file| file.extension() == Some("json")).filter_map(|file| Some(open(&file).ok()??.1)).collect();
    threads.sort_by(|a, b| a.label.cmp(&b.label));
    threads
}

/// Sixteen hex digits from the system's randomness, which std uses to seed its hashers.
pub fn random_word() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}
