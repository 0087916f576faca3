//! A list of edits, worked out in full before any is made, so that a refusal changes nothing.

use std::fmt::Write;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};
use similar::TextDiff;

use crate::sys::error::{Error, Result};
use crate::sys::files::{self, Mode};

#[derive(Default)]
pub struct Plan {
    edits: Vec<(Utf8PathBuf, Edit)>,
}

enum Edit {
    Write {
        old: Option<Vec<u8>>,
        new: String,
        backup: bool,
    },
    /// Folders that this empties go too, up to and including `within`.
    Remove {
        within: Utf8PathBuf,
    },
}

impl Plan {
    pub fn paths(&self) -> impl Iterator<Item = &Utf8Path> {
        self.edits.iter().map(|(path, _)| path.as_path())
    }

    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    /// Makes a file of ours hold `new`, or not exist.
    pub fn set(&mut self, path: Utf8PathBuf, new: Option<String>) -> Result<()> {
        let old = files::read(&path)?;
        match new {
            Some(new) if old.as_deref() == Some(new.as_bytes()) => {}
            Some(new) => self.edits.push((path, Edit::Write { old, new, backup: false })),
            None => self.remove(path.clone(), &path),
        }
        Ok(())
    }

    pub fn remove(&mut self, path: Utf8PathBuf, within: &Utf8Path) {
        if path.symlink_metadata().is_ok() {
            self.edits.push((path, Edit::Remove { within: within.to_owned() }));
        }
    }

    /// Changes a JSON file that is not ours alone. If `edit` changes nothing, neither does a byte.
    pub fn edit_json(&mut self, path: &Utf8Path, edit: impl FnOnce(&mut Value) -> Result<(), String>) -> Result<()> {
        let before: Value = files::read_json(path)?.unwrap_or_else(|| json!({}));
        let mut after = before.clone();
        edit(&mut after).map_err(|problem| {
            Error::new("invalid_file", format!("cannot use {path}: {problem}"), "Correct it and try again.")
        })?;
        if after == before {
            return Ok(());
        }
        // With no backup beside it, the file was not there before we wrote it.
        if after == json!({}) && !path.is_symlink() && !backup_of(path).exists() {
            self.remove(path.to_owned(), path);
            return Ok(());
        }
        let old = files::read(path)?;
        let mut new = files::pretty_json(&after);
        if old.as_ref().is_some_and(|old| old.contains(&b'\r')) {
            new = new.replace('\n', "\r\n");
        }
        self.edits.push((path.to_owned(), Edit::Write { old, new, backup: true }));
        Ok(())
    }

    /// Takes our part out of such a file. One that never mentions us need not parse.
    pub fn remove_from_json(&mut self, path: &Utf8Path, remove: impl FnOnce(&mut Value) -> bool) -> Result<()> {
        let text = String::from_utf8_lossy(&files::read(path)?.unwrap_or_default()).into_owned();
        if !["presence-hook", "afkswitch msg", "slash --host"].iter().any(|ours| text.contains(ours)) {
            return Ok(());
        }
        self.edit_json(path, |theirs| {
            remove(theirs);
            Ok(())
        })
    }

    /// Every edit by name, and those to JSON as a diff, since they decide what runs.
    pub fn describe(&self) -> String {
        let mut out = String::new();
        for (path, edit) in &self.edits {
            let Edit::Write { old, new, .. } = edit else {
                let _ = writeln!(out, "would remove {path}");
                continue;
            };
            let _ = writeln!(out, "would {} {path}", if old.is_some() { "change" } else { "create" });
            if path.extension() == Some("json") {
                let old = String::from_utf8_lossy(old.as_deref().unwrap_or_default());
                // No lines of context, since a settings file may hold secrets.
                let _ = write!(out, "{}", TextDiff::from_lines(&*old, new.as_str()).unified_diff().context_radius(0));
            }
        }
        out
    }

    /// Makes the edits, and returns the backups that it wrote.
    pub fn apply(self) -> Result<Vec<Utf8PathBuf>> {
        let mut backups = Vec::new();
        for (path, edit) in self.edits {
            match edit {
                Edit::Write { old, new, backup } => {
                    if let (true, Some(old)) = (backup, old) {
                        // Private, because a settings file may hold secrets.
                        files::write(&backup_of(&path), &old, Mode::Private)?;
                        backups.push(backup_of(&path));
                    }
                    files::write(&path, new.as_bytes(), Mode::Kept)?;
                }
                Edit::Remove { within } => {
                    let removed = if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
                    removed.map_err(|cause| Error::write(&path, cause))?;
                    for folder in path.ancestors().skip(1).take_while(|folder| folder.starts_with(&within)) {
                        // Fails, as it should, on a folder that holds anything else.
                        let _ = fs::remove_dir(folder);
                    }
                }
            }
        }
        Ok(backups)
    }
}

fn backup_of(path: &Utf8Path) -> Utf8PathBuf {
    format!("{path}.afkswitch-backup").into()
}
