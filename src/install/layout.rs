//! Where a host gets our files, and the edits that put them there or take them away.

use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::entries;
use super::plan::Plan;
use super::programs::Programs;
use crate::sys::error::{Error, Result};
use crate::sys::files;

/// Marks a folder as ours, whatever has happened to the files in it.
const STAMP: &str = ".afkswitch";

/// Marks a single file as ours.
const MARK: &str = "Written by `afkswitch install`";

pub struct Options {
    pub programs: Programs,
    pub project: bool,
    pub switch: bool,
}

pub struct Layout {
    pub folders: Vec<Folder>,
    /// Files of ours, in any format, in folders that are the host's. Each has `MARK` in it.
    pub files: Vec<(Utf8PathBuf, String)>,
    /// The file that declares our hooks.
    pub hooks_file: Utf8PathBuf,
    /// Our entries for that file, if other tools use it too.
    pub entries: Option<Value>,
    /// What the human does after installing.
    pub next: &'static str,
}

pub struct Folder {
    pub path: Utf8PathBuf,
    /// `None` is a file that these options leave out.
    pub files: Vec<(&'static str, Option<String>)>,
    /// What the host itself writes here when it loads the folder.
    pub generated: &'static [&'static str],
}

impl Layout {
    pub fn is_installed(&self) -> bool {
        self.folders.iter().any(|folder| is_ours(&folder.path)) || self.files.iter().any(|(path, _)| is_marked(path))
    }

    pub fn install(&self, plan: &mut Plan) -> Result<()> {
        for folder in &self.folders {
            let taken = folder.files.iter().map(|(name, _)| folder.path.join(name)).find(|path| path.exists());
            if let (false, Some(path)) = (is_ours(&folder.path), taken) {
                let rival = owner(&folder.path);
                let fix = format!("Move {} away, then install again.", folder.path);
                return Err(Error::new("foreign_file", format!("{path} belongs to {rival}"), fix));
            }
            let stamp = "Written by `afkswitch install`. Remove it with `afkswitch uninstall`.\n";
            plan.set(folder.path.join(STAMP), Some(stamp.into()))?;
            for (name, content) in &folder.files {
                plan.set(folder.path.join(name), content.clone())?;
            }
        }
        for (path, content) in &self.files {
            if path.exists() && !is_marked(path) {
                return Err(Error::new(
                    "foreign_file",
                    format!("{path} is not ours"),
                    "Move it away, then install again.",
                ));
            }
            plan.set(path.clone(), Some(content.clone()))?;
        }
        self.entries.iter().try_for_each(|ours| plan.edit_json(&self.hooks_file, |theirs| entries::add(theirs, ours)))
    }

    pub fn uninstall(&self, plan: &mut Plan) -> Result<()> {
        if self.entries.is_some() {
            plan.remove_from_json(&self.hooks_file, entries::remove)?;
        }
        for (path, _) in self.files.iter().filter(|(path, _)| is_marked(path)) {
            plan.remove(path.clone(), path);
        }
        for folder in self.folders.iter().filter(|folder| is_ours(&folder.path)) {
            for name in folder.files.iter().map(|(name, _)| name).chain(folder.generated).chain([&STAMP]) {
                plan.remove(folder.path.join(name), &folder.path);
            }
        }
        Ok(())
    }
}

fn is_marked(path: &Utf8Path) -> bool {
    files::read(path).ok().flatten().is_some_and(|bytes| String::from_utf8_lossy(&bytes).contains(MARK))
}

pub fn is_ours(folder: &Utf8Path) -> bool {
    folder.join(STAMP).is_file()
}

/// When this folder was first installed: an upgrade leaves the stamp alone.
pub fn installed_at(folder: &Utf8Path) -> Option<SystemTime> {
    folder.join(STAMP).metadata().ok()?.modified().ok()
}

/// Other tools' folders in a host's skills folder that answer to our commands.
pub fn rival_skills(skills: &Utf8Path) -> Vec<Error> {
    [("afk", "SKILL.md"), ("back", "SKILL.md"), ("afkswitch", ".claude-plugin/plugin.json")]
        .into_iter()
        .map(|(name, manifest)| (skills.join(name), manifest))
        .filter(|(folder, manifest)| folder.join(manifest).exists() && !is_ours(folder))
        .map(|(folder, _)| {
            let what = format!("{} claims the same commands", owner(&folder));
            Error::broken(what, format!("Remove {folder}, or move it out of {skills}."))
        })
        .collect()
}

fn owner(folder: &Utf8Path) -> &'static str {
    let skill = files::read(&folder.join("SKILL.md")).ok().flatten().unwrap_or_default();
    match folder.file_name() {
        _ if String::from_utf8_lossy(&skill).contains("AFKSwitch") => "the Python AFKSwitch",
        Some("afkswitch") => "the Python AFKSwitch or another plugin of that name",
        Some("afk") => "wickdninja/afk or another skill called afk",
        _ => "another skill called back",
    }
}
