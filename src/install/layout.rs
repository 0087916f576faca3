//! Where a host gets our files, and the edits that put them there or take them away.

use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::entries::Entries;
use super::invocation::Invocation;
use super::mcp_server::McpServer;
use super::plan::{self, Plan};
use super::programs::Programs;
use super::shared;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::files;

/// Marks a folder as ours, whatever has happened to the files in it.
const STAMP: &str = ".afkswitch";

/// In a stamp, before the number of folders above its own that were made for it, and so go with it.
const MADE: &str = "Parent folders made for this one: ";

/// Marks a single file as ours.
const MARK: &str = "Written by `afkswitch install`";

/// The choices that decide what a host gets.
#[derive(Clone)]
pub struct Options {
    pub programs: Programs,
    pub project: bool,
    pub switch: bool,
    /// Adds `afkswitch decline`, in a host that can run it.
    pub decline_dialogs: bool,
    /// Adds `afkswitch msg ring`, in a host that is woken that way.
    pub messaging: bool,
    /// Adds what starts `afkswitch msg watch --standby`, in a host that can hold it.
    pub standby: bool,
}

impl Options {
    /// As for a first install with no flags and no messaging.
    pub fn new(programs: Programs, project: bool) -> Self {
        Self { programs, project, switch: true, decline_dialogs: false, messaging: false, standby: false }
    }
}

/// Everything that one host gets, and where.
pub struct Layout {
    pub folders: Vec<Folder>,
    /// Files of ours, in any format, in folders that are the host's. Each has `MARK` in it.
    pub files: Vec<(Utf8PathBuf, String)>,
    /// The file that declares our hooks.
    pub hooks_file: Utf8PathBuf,
    /// Our entries for that file, if other tools use it too.
    pub entries: Option<Value>,
    /// Our MCP server, in a host that holds the standby that way.
    pub server: Option<McpServer>,
    /// What the human does after installing.
    pub next: &'static str,
}

/// A folder that is ours alone, such as a plugin or a skill.
pub struct Folder {
    pub path: Utf8PathBuf,
    /// `None` is a file that these options leave out.
    pub files: Vec<(&'static str, Option<String>)>,
    /// What the host itself writes here when it loads the folder.
    pub generated: &'static [&'static str],
}

impl Layout {
    pub fn is_installed(&self) -> bool {
        self.folders.iter().any(|folder| is_ours(&folder.path))
            || self.files.iter().any(|(path, _)| is_marked(path))
            || (self.entries.is_some() && self.found().is_ok_and(|found| !found.is_empty()))
    }

    /// What the hook file runs of ours now.
    pub fn found(&self) -> Result<Vec<Invocation>> {
        let mut found = Invocation::all(&files::read_json(&self.hooks_file)?.unwrap_or_default());
        found.retain(|found| self.entries.as_ref().is_none_or(|ours| Entries(ours).owns(found)));
        Ok(found)
    }

    /// What it would run after `install`.
    pub fn wanted(&self) -> Vec<Invocation> {
        let own = self.own_files().find(|(path, _)| *path == self.hooks_file);
        let own = own.and_then(|(_, text)| serde_json::from_str(text?).ok());
        self.entries.iter().chain(&own).flat_map(Invocation::all).collect()
    }

    /// The commands of ours that the user has put something around.
    pub fn edited(&self) -> Vec<String> {
        let found = self.found().unwrap_or_default();
        let edited = found.iter().filter(|found| found.is_wrapped);
        edited.filter_map(|found| found.handler["command"].as_str().map(Into::into)).collect()
    }

    /// Whether a write to one of our folders could land outside it.
    pub fn has_links(&self) -> bool {
        let is_inside = |path: &&Utf8Path| self.folders.iter().any(|folder| path.starts_with(&folder.path));
        self.own_files().any(|(path, _)| path.ancestors().take_while(is_inside).any(Utf8Path::is_symlink))
    }

    fn own_files(&self) -> impl Iterator<Item = (Utf8PathBuf, Option<&str>)> {
        let in_folders = self
            .folders
            .iter()
            .flat_map(|folder| folder.files.iter().map(|(name, text)| (folder.path.join(name), text.as_deref())));
        in_folders.chain(self.files.iter().map(|(path, text)| (path.clone(), Some(text.as_str()))))
    }

    pub fn install(&self, plan: &mut Plan) -> Result<()> {
        self.folders.iter().try_for_each(|folder| folder.install(plan))?;
        for (path, content) in &self.files {
            if path.exists() && !is_marked(path) {
                return Err(Error::new(
                    ErrorCode::ForeignFile,
                    format!("{path} is not ours"),
                    "Move it away, then install again.",
                ));
            }
            plan.set(path.clone(), Some(content.clone()))?;
        }
        self.server.iter().try_for_each(|server| server.install(plan))?;
        self.entries.iter().try_for_each(|ours| shared::add(plan, &self.hooks_file, &Entries(ours)))
    }

    pub fn uninstall(&self, plan: &mut Plan) -> Result<()> {
        self.server.iter().try_for_each(|server| server.uninstall(plan))?;
        self.entries.iter().try_for_each(|ours| shared::remove(plan, &self.hooks_file, &Entries(ours)))?;
        for (path, _) in self.files.iter().filter(|(path, _)| is_marked(path)) {
            plan.remove(path.clone(), path.parent().unwrap_or(path));
        }
        self.folders.iter().for_each(|folder| folder.uninstall(plan));
        Ok(())
    }
}

impl Folder {
    fn install(&self, plan: &mut Plan) -> Result<()> {
        if self.files.iter().all(|(_, content)| content.is_none()) {
            self.uninstall(plan);
            return Ok(());
        }
        if !is_ours(&self.path) {
            if let Some(path) = self.files.iter().map(|(name, _)| self.path.join(name)).find(|path| path.exists()) {
                let fix = format!("Move {} away, then install again.", self.path);
                return Err(Error::new(
                    ErrorCode::ForeignFile,
                    format!("{path} belongs to {}", owner(&self.path)),
                    fix,
                ));
            }
            let made = plan::missing_folders(&self.path).len();
            plan.set(
                self.path.join(STAMP),
                Some(format!("{MARK}. Remove it with `afkswitch uninstall`.\n{MADE}{made}\n")),
            )?;
        }
        self.files.iter().try_for_each(|(name, content)| plan.set(self.path.join(name), content.clone()))
    }

    fn uninstall(&self, plan: &mut Plan) {
        let Ok(Some(stamp)) = files::read(&self.path.join(STAMP)) else { return };
        let made = String::from_utf8_lossy(&stamp).split_once(MADE).and_then(|(_, made)| made.trim().parse().ok());
        let within = self.path.ancestors().nth(made.unwrap_or(0)).unwrap_or(&self.path);
        for name in self.files.iter().map(|(name, _)| name).chain(self.generated).chain([&STAMP]) {
            plan.remove(self.path.join(name), within);
        }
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
