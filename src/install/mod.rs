//! One installer for all hosts. A host describes its files as a `Layout`; this turns that into edits.

mod entries;
mod plan;
mod programs;
pub mod rules;

use std::fmt;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

pub use self::entries::{our_command, our_commands};
pub use self::plan::Plan;
pub use self::programs::Programs;
use crate::error::{Error, Result};
use crate::files;

/// Marks a folder as ours, whatever has happened to the files in it.
const STAMP: &str = ".afkswitch";

pub struct Options {
    pub programs: Programs,
    pub project: bool,
    pub switch: bool,
}

pub struct Layout {
    pub folders: Vec<Folder>,
    pub hooks: Hooks,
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

pub enum Hooks {
    /// A file in one of our folders.
    Own(Utf8PathBuf),
    /// A file that other tools use too, and our entries for it.
    Shared(Utf8PathBuf, Value),
}

pub struct Problem {
    pub what: String,
    pub fix: String,
}

impl Problem {
    pub fn new(what: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { what: what.into(), fix: fix.into() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}. {}", self.what, self.fix)
    }
}

impl Layout {
    pub fn hooks_file(&self) -> &Utf8Path {
        let (Hooks::Own(path) | Hooks::Shared(path, _)) = &self.hooks;
        path
    }

    pub fn has_folder(&self) -> bool {
        self.folders.iter().any(|folder| is_ours(&folder.path))
    }

    pub fn install(&self, plan: &mut Plan) -> Result<()> {
        for folder in &self.folders {
            let taken = folder.files.iter().map(|(name, _)| folder.path.join(name)).find(|path| path.exists());
            if let (false, Some(path)) = (is_ours(&folder.path), taken) {
                let rival = owner(&folder.path);
                let message = format!("{path} belongs to {rival}. Move {} away, then install again.", folder.path);
                return Err(Error::new("foreign_file", message));
            }
            let stamp = "Written by `afkswitch install`. Remove it with `afkswitch uninstall`.\n";
            plan.set(folder.path.join(STAMP), Some(stamp.into()))?;
            for (name, content) in &folder.files {
                plan.set(folder.path.join(name), content.clone())?;
            }
        }
        match &self.hooks {
            Hooks::Own(_) => Ok(()),
            Hooks::Shared(path, ours) => plan.edit_json(path, |theirs| entries::add(theirs, ours)),
        }
    }

    pub fn uninstall(&self, plan: &mut Plan) -> Result<()> {
        if let Hooks::Shared(path, _) = &self.hooks {
            plan.remove_from_json(path, entries::remove)?;
        }
        for folder in self.folders.iter().filter(|folder| is_ours(&folder.path)) {
            for name in folder.files.iter().map(|(name, _)| name).chain(folder.generated).chain([&STAMP]) {
                plan.remove(folder.path.join(name), &folder.path);
            }
        }
        Ok(())
    }
}

pub fn is_ours(folder: &Utf8Path) -> bool {
    folder.join(STAMP).is_file()
}

/// When this folder was first installed: an upgrade leaves the stamp alone.
pub fn installed_at(folder: &Utf8Path) -> Option<SystemTime> {
    folder.join(STAMP).metadata().ok()?.modified().ok()
}

/// Other tools' folders in a host's skills folder that answer to our commands.
pub fn rival_skills(skills: &Utf8Path) -> Vec<Problem> {
    [("afk", "SKILL.md"), ("back", "SKILL.md"), ("afkswitch", ".claude-plugin/plugin.json")]
        .into_iter()
        .map(|(name, manifest)| (skills.join(name), manifest))
        .filter(|(folder, manifest)| folder.join(manifest).exists() && !is_ours(folder))
        .map(|(folder, _)| {
            let what = format!("{} claims the same commands", owner(&folder));
            Problem::new(what, format!("Remove {folder}, or move it out of {skills}."))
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
