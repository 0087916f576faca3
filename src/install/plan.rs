//! A list of edits, worked out in full before any is made, and undone if one fails.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::json;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::files::{self, Mode};

/// The edits that one command will make to the hosts' files, in order.
#[derive(Default)]
pub struct Plan {
    edits: Vec<(Utf8PathBuf, Edit)>,
    /// What goes in and out of a file that is not JSON.
    details: Vec<(Utf8PathBuf, String)>,
}

enum Edit {
    Write {
        old: Option<Vec<u8>>,
        new: String,
        is_backup: bool,
    },
    /// Folders that this empties go too, up to and including `within`.
    Remove {
        within: Utf8PathBuf,
    },
}

impl Plan {
    pub fn paths(&self) -> impl Iterator<Item = &Utf8Path> {
        self.edits.iter().filter(|(_, edit)| !edit.is_backup()).map(|(path, _)| path.as_path())
    }

    pub fn backups(&self) -> impl Iterator<Item = &Utf8Path> {
        self.edits.iter().filter(|(_, edit)| edit.is_backup()).map(|(path, _)| path.as_path())
    }

    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    pub fn extend(&mut self, other: Self) {
        self.edits.extend(other.edits);
        self.details.extend(other.details);
    }

    /// Adds a line for `describe` to show under this file.
    pub fn add_detail(&mut self, path: &Utf8Path, line: String) {
        self.details.push((files::with_native_separators(path), line));
    }

    /// Makes a file hold `new`, or not exist.
    pub fn set(&mut self, path: Utf8PathBuf, new: Option<String>) -> Result<()> {
        let old = files::read(&path)?;
        match new {
            Some(new) if old.as_deref() == Some(new.as_bytes()) => {}
            Some(new) => self.push(&path, Edit::Write { old, new, is_backup: false }),
            None => self.remove(path.clone(), &path),
        }
        Ok(())
    }

    pub fn back_up(&mut self, backup: Utf8PathBuf, new: String) -> Result<()> {
        self.push(&backup, Edit::Write { old: files::read(&backup)?, new, is_backup: true });
        Ok(())
    }

    pub fn remove(&mut self, path: Utf8PathBuf, within: &Utf8Path) {
        let is_planned = self.edits.iter().any(|(other, edit)| *other == path && matches!(edit, Edit::Remove { .. }));
        if path.symlink_metadata().is_ok() && !is_planned {
            self.push(&path, Edit::Remove { within: within.to_owned() });
        }
    }

    fn push(&mut self, path: &Utf8Path, edit: Edit) {
        self.edits.push((files::with_native_separators(path), edit));
    }

    /// Every edit by name, and what goes in and out of JSON files, since they decide what runs.
    pub fn describe(&self) -> String {
        let parse = |bytes: &[u8]| serde_json::from_slice::<Value>(files::without_bom(bytes)).unwrap_or_default();
        let mut lines = Vec::new();
        for (path, edit) in &self.edits {
            match edit {
                Edit::Remove { .. } => lines.push(format!("would remove {path}")),
                Edit::Write { is_backup: true, .. } => lines.push(format!("would keep a copy as {path}")),
                Edit::Write { old, new, .. } => {
                    lines.push(format!("would {} {path}", if old.is_some() { "change" } else { "create" }));
                    let changes = json::changes(&parse(old.as_deref().unwrap_or_default()), &parse(new.as_bytes()));
                    lines.extend(changes.iter().map(|change| format!("  {change}")));
                }
            }
            lines.extend(self.details.iter().filter(|(file, _)| file == path).map(|(_, line)| format!("  {line}")));
        }
        lines.join("\n")
    }

    /// Makes every edit, or none.
    pub fn apply(self) -> Result<()> {
        let mut made: Vec<_> = self.edits.iter().flat_map(|(path, _)| missing_folders(&files::resolve(path))).collect();
        for (done, (path, edit)) in self.edits.iter().enumerate() {
            let Err(mut error) = edit.make(path) else { continue };
            let stuck = self.edits[..done].iter().rev().filter(|(path, edit)| edit.undo(path).is_none());
            let stuck: Vec<_> = stuck.map(|(path, _)| path.as_str()).collect();
            made.sort();
            made.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
            if path.is_symlink() && error.what.starts_with("cannot write") {
                let target = files::resolve(path);
                error.fix = format!(
                    "It links to {target}: make that writable, or make the change that --dry-run shows at its source."
                );
            }
            error.fix += &match stuck.as_slice() {
                [] => " Nothing was changed.".into(),
                _ => format!(" These could not be put back: {}.", stuck.join(", ")),
            };
            return Err(error);
        }
        for (path, edit) in &self.edits {
            let Edit::Remove { within } = edit else { continue };
            let gone = aside(path);
            let removed = if gone.is_dir() { fs::remove_dir_all(&gone) } else { fs::remove_file(&gone) };
            removed.map_err(|cause| Error::write(&gone, cause))?;
            for folder in path.ancestors().skip(1).take_while(|folder| folder.starts_with(within)) {
                // Fails, as it should, on a folder that holds anything else.
                let _ = fs::remove_dir(folder);
            }
        }
        Ok(())
    }
}

impl Edit {
    fn is_backup(&self) -> bool {
        matches!(self, Self::Write { is_backup: true, .. })
    }

    fn make(&self, path: &Utf8Path) -> Result<()> {
        match self {
            // A host rewrites its settings at any moment, also while the human reads our question.
            Self::Write { old, .. } if files::read(path)? != *old => Err(Error::new(
                ErrorCode::WriteFailed,
                format!("{path} was changed by something else just now"),
                "Try again.",
            )),
            // Private, because a settings file may hold secrets.
            Self::Write { new, is_backup: true, .. } => files::write(path, new.as_bytes(), Mode::Private),
            Self::Write { new, .. } => files::write(path, new.as_bytes(), Mode::Kept),
            Self::Remove { .. } => files::rename(path, &aside(path)).map_err(|cause| Error::write(path, cause)),
        }
    }

    fn undo(&self, path: &Utf8Path) -> Option<()> {
        match self {
            Self::Write { old: Some(old), .. } => files::write(path, old, Mode::Kept).ok(),
            Self::Write { old: None, .. } => fs::remove_file(files::resolve(path)).ok(),
            Self::Remove { .. } => files::rename(&aside(path), path).ok(),
        }
    }
}

/// Where a removed file waits until every edit has succeeded.
fn aside(path: &Utf8Path) -> Utf8PathBuf {
    files::temp_path(path)
}

/// The folders that writing `path` would make, innermost first.
pub fn missing_folders(path: &Utf8Path) -> Vec<Utf8PathBuf> {
    path.ancestors().skip(1).take_while(|folder| !folder.exists()).map(Into::into).collect()
}
