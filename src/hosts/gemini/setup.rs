//! Our extension and commands in Gemini CLI.

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use super::hook::TAG;
use super::obstacles;
use crate::host_api::setup::{Probe, Setup};
use crate::hosts::{handlers, skills};
use crate::install::layout::{Folder, Layout, Options};
use crate::install::rules::Rules;
use crate::install::shell::Shell;
use crate::sys::error::{Error, Result};
use crate::sys::text::json_string;
use crate::sys::{env, files};

const SHELL: Shell = if cfg!(windows) { Shell::PowerShell } else { Shell::System };

/// Installs us in Gemini CLI, as an extension and two commands.
pub struct Extension;

impl Setup for Extension {
    /// Not by its folder, which Antigravity uses too.
    fn is_found(&self) -> bool {
        env::which("gemini").is_some() || folder().is_ok_and(|folder| folder.join("settings.json").is_file())
    }

    /// In a folder that the user has not trusted, only an extension's hooks run, and only the user's commands load.
    fn layout(&self, options: &Options) -> Result<Layout> {
        let home = folder()?;
        let path = home.join("extensions").join("afkswitch");
        let manifest = json!({"name": "afkswitch", "version": env!("CARGO_PKG_VERSION"), "description": env!("CARGO_PKG_DESCRIPTION")});
        let mut hooks = options.programs.fill_all(&[include_str!("../../../hooks/gemini.json")], SHELL);
        never_block(&mut hooks);
        let files = vec![
            ("hooks/hooks.json", Some(files::pretty_json(&hooks))),
            ("gemini-extension.json", Some(files::pretty_json(&manifest))),
        ];
        let command = |skill: &skills::Skill| {
            let prompt = json_string(&format!("{TAG}{}\n{}", skill.name, skill.body()));
            let description = json_string(skill.description());
            let text = format!("# {}\ndescription = {description}\nprompt = {prompt}\n", skills::WRITTEN);
            (home.join("commands").join(format!("{}.toml", skill.name)), text)
        };
        Ok(Layout {
            hooks_file: path.join("hooks").join("hooks.json"),
            folders: vec![Folder { path, files, generated: &[] }],
            files: skills::ALL.iter().map(command).collect(),
            entries: None,
            server: None,
            next: "Start Gemini CLI, and restart any session that is running. Then type /afk to leave and /back to return.",
        })
    }

    fn probes(&self, layout: &Layout) -> Result<Vec<Probe>> {
        let afk = r#"{"hook_event_name":"BeforeAgent","prompt":"afkswitch:afk"}"#;
        handlers::probes_in(SHELL, layout, r#"{"hook_event_name":"BeforeAgent"}"#, afk)
    }

    fn rivals(&self) -> Vec<Error> {
        let (Ok(home), Ok(cwd)) = (folder(), env::cwd()) else { return Vec::new() };
        let rival = |skill: &skills::Skill| {
            let [ours, theirs] = [&home, &cwd.join(".gemini")]
                .map(|folder| folder.join("commands").join(format!("{}.toml", skill.name)));
            let what = format!("this project has a /{} of its own", skill.name);
            (ours != theirs && ours.exists() && theirs.exists())
                .then(|| Error::broken(what, format!("Rename {theirs}.")))
        };
        skills::ALL.iter().filter_map(rival).collect()
    }

    fn obstacles(&self) -> Result<Vec<Error>> {
        obstacles::find(&folder()?)
    }

    /// A file of the user's tier, because the host ignores what an extension allows.
    fn rules(&self) -> Result<Option<Rules>> {
        let text = include_str!("../../../manifests/gemini/afkswitch.toml");
        Ok(Some(Rules { path: folder()?.join("policies").join("afkswitch.toml"), text }))
    }
}

fn folder() -> Result<Utf8PathBuf> {
    Ok(env::folder("GEMINI_CLI_HOME", "")?.join(".gemini"))
}

/// The host blocks the prompt on bash's status for a missing program. PowerShell sets no status then.
fn never_block(value: &mut Value) {
    match value {
        Value::Object(fields) => match fields.get_mut("command") {
            Some(Value::String(command)) if cfg!(unix) => command.push_str(" 2>/dev/null || true"),
            _ => fields.values_mut().for_each(never_block),
        },
        Value::Array(items) => items.iter_mut().for_each(never_block),
        _ => {}
    }
}
