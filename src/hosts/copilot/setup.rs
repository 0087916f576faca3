//! Our hook file and skills in Copilot CLI.

use camino::{Utf8Path, Utf8PathBuf};

use super::hook::{arguments_block, folder};
use super::obstacles;
use crate::host_api::setup::{Probe, Setup};
use crate::hosts::handlers;
use crate::hosts::skills::{self, Skill};
use crate::install::layout::{self, Folder, Layout, Options};
use crate::sys::error::{Error, Result};
use crate::sys::worktree::Worktree;
use crate::sys::{env, files};

/// The host runs no hook for a command that is typed while it works, and hands the model the skill anyway.
const MID_TURN: &str = "With no answer, also tell them that a command typed in the middle of a turn is never saved";

/// Installs us in Copilot CLI, as a hook file of our own and two skills.
pub struct HookFile;

impl Setup for HookFile {
    /// Not by the program alone: another product has that name too.
    fn is_found(&self) -> bool {
        folder().is_ok_and(|folder| folder.is_dir())
    }

    fn layout(&self, options: &Options) -> Result<Layout> {
        let home = folder()?;
        let hooks = files::pretty_json(&options.programs.fill(include_str!("../../../hooks/copilot.json")));
        let skill = |skill: &Skill| {
            let (name, description, body) = (skill.name, skill.description(), skill.body());
            let text = format!(
                "---\nname: {name}\ndescription: {description}\ndisable-model-invocation: true\n---\n{body}\n\n\
                 {MID_TURN}, and that `!afkswitch {name}` works at any time.\n{}",
                arguments_block(name)
            );
            Folder { path: home.join("skills").join(name), files: vec![("SKILL.md", Some(text))], generated: &[] }
        };
        Ok(Layout {
            folders: skills::ALL.iter().map(skill).collect(),
            files: vec![(hooks_file(&home), hooks)],
            hooks_file: hooks_file(&home),
            entries: None,
            server: None,
            next: "Start Copilot CLI, and restart any session that is running. Then type /afk to leave and /back to return. \
               In the middle of a turn, type !afkswitch afk instead.",
        })
    }

    fn probes(&self, layout: &Layout) -> Result<Vec<Probe>> {
        handlers::probes(layout, r#"{"prompt":"hello"}"#, r#"{"prompt":"/afk"}"#)
    }

    fn rivals(&self) -> Vec<Error> {
        let Some(home) = folder().ok().filter(|home| hooks_file(home).exists()) else { return Vec::new() };
        let project =
            env::cwd().map(|cwd| Worktree::around(&cwd).root).ok().filter(|root| Ok(root) != env::home().as_ref());
        let theirs = project.iter().flat_map(|root| [".github", ".agents", ".claude"].map(|name| root.join(name)));
        let folders: Vec<Utf8PathBuf> = theirs.chain([home]).collect();
        folders.iter().flat_map(|folder| layout::rival_skills(&folder.join("skills"))).collect()
    }

    #[cfg(feature = "msg")]
    fn instead_of_rules(&self) -> Option<&'static str> {
        Some("start it with --allow-tool 'shell(afkswitch)', which allows every afkswitch command")
    }

    fn obstacles(&self) -> Result<Vec<Error>> {
        let home = folder()?;
        obstacles::find(&home, &files::read_json(&hooks_file(&home))?.unwrap_or_default())
    }
}

fn hooks_file(home: &Utf8Path) -> Utf8PathBuf {
    home.join("hooks").join("afkswitch.json")
}
