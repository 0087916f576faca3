//! Our plugin in opencode.

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use crate::host_api::setup::{Probe, Setup};
use crate::hosts::skills;
use crate::install::layout::{Layout, Options};
use crate::install::rules::Rules;
use crate::sys::error::{Error, Result};
use crate::sys::{env, files};

const PLUGIN: &str = include_str!("../../../manifests/opencode/afkswitch.ts");

/// Starts the one line of the plugin that differs between machines. The rest of that line is JSON.
const SETTINGS: &str = "const INSTALLED: Installed = ";

/// Installs us in opencode, as one TypeScript plugin.
pub struct PluginFile;

impl Setup for PluginFile {
    fn is_found(&self) -> bool {
        env::which("opencode").is_some() || folder().is_ok_and(|folder| folder.is_dir())
    }

    fn layout(&self, options: &Options) -> Result<Layout> {
        let path = folder()?.join("plugins").join("afkswitch.ts");
        let command = |skill: &skills::Skill| json!({"name": skill.name, "description": skill.description(), "body": skill.body()});
        let commands: Value = skills::ALL.iter().map(command).collect();
        let installed =
            json!({"afkswitch": options.programs.afkswitch, "hook": options.programs.hook, "commands": commands});
        let plugin = PLUGIN.replace(settings(PLUGIN).expect("the plugin has its settings"), &installed.to_string());
        Ok(Layout {
            folders: Vec::new(),
            files: vec![(path.clone(), plugin)],
            hooks_file: path,
            entries: None,
            server: None,
            next: "Start opencode, and restart any session that is running. Then type /afk to leave and /back to return.",
        })
    }

    fn probes(&self, layout: &Layout) -> Result<Vec<Probe>> {
        let plugin = files::read(&layout.hooks_file)?.unwrap_or_default();
        let installed: Option<Value> = settings(&String::from_utf8_lossy(&plugin)).and_then(|json| json.parse().ok());
        let probe = |key: &str, verb: &[&str], payload| {
            let program = installed.as_ref()?[key].as_str()?;
            let argv = [&[program], verb, &["--host", "opencode"]].concat().into_iter().map(Into::into).collect();
            Some(Probe { program: program.into(), argv, payload, is_slash: !verb.is_empty() })
        };
        let probes =
            [probe("hook", &[], r#"{"after":"user"}"#), probe("afkswitch", &["slash"], r#"{"command":"afk"}"#)];
        Ok(probes.into_iter().flatten().collect())
    }

    fn obstacles(&self) -> Result<Vec<Error>> {
        let is_pure = env::var("OPENCODE_PURE")
            .is_some_and(|value| ["1", "true", "yes", "on", "y"].contains(&&*value.to_lowercase()));
        Ok(is_pure.then(|| Error::broken("OPENCODE_PURE turns all plugins off", "Unset it.")).into_iter().collect())
    }

    /// The host's rules are all in the user's config, to which only a plugin can add from a file of its own.
    fn rules(&self) -> Result<Option<Rules>> {
        let text = include_str!("../../../manifests/opencode/afkswitch-allow.ts");
        Ok(Some(Rules { path: folder()?.join("plugins").join("afkswitch-allow.ts"), text }))
    }
}

/// The same on every system.
fn folder() -> Result<Utf8PathBuf> {
    Ok(env::folder("XDG_CONFIG_HOME", ".config")?.join("opencode"))
}

fn settings(plugin: &str) -> Option<&str> {
    plugin.lines().find_map(|line| line.strip_prefix(SETTINGS))
}
