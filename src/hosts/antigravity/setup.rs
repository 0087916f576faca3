//! Our skills and hooks in `~/.gemini/config`.

use camino::Utf8PathBuf;

use crate::host_api::setup::{Probe, Setup};
use crate::hosts::handlers;
use crate::install::layout::{self, Folder, Layout, Options};
use crate::install::programs::Programs;
use crate::install::rules::Rules;
use crate::install::shell::Shell;
use crate::sys::error::{Error, Result};
use crate::sys::{env, platform};

/// The shell in which the model runs its commands.
const MODEL_SHELL: Shell = if cfg!(windows) { Shell::PowerShell } else { Shell::System };

/// The configuration that Antigravity's CLI and its apps share.
pub struct ConfigFolder;

impl Setup for ConfigFolder {
    fn is_found(&self) -> bool {
        env::which("agy").is_some() || folder().is_ok_and(|folder| folder.is_dir())
    }

    fn layout(&self, options: &Options) -> Result<Layout> {
        let config = folder()?;
        // On Windows the host is reported to fail on a program in quotes, which a path with a space would need.
        let programs = Programs {
            afkswitch: platform::without_spaces(&options.programs.afkswitch),
            hook: platform::without_spaces(&options.programs.hook),
        };
        let program = MODEL_SHELL.program(programs.afkswitch.as_str());
        let skill = |name: &str, text: &str| {
            let text = text.replace("{quoting}", platform::QUOTING).replace("{afkswitch}", &program);
            Folder { path: config.join("skills").join(name), files: vec![("SKILL.md", Some(text))], generated: &[] }
        };
        // Earlier releases installed a plugin, whose skill is `/afkswitch:afk`. A folder with no content is removed.
        let old_plugin = Folder {
            path: config.join("plugins").join("afkswitch"),
            files: vec![("plugin.json", None), ("skills/afk/SKILL.md", None), ("skills/back/SKILL.md", None)],
            generated: &[],
        };
        Ok(Layout {
            folders: vec![
                skill("afk", include_str!("../../../commands/antigravity-afk.txt")),
                skill("back", include_str!("../../../commands/antigravity-back.txt")),
                old_plugin,
            ],
            // Some versions skip a plugin's own hooks, and none skips this file.
            hooks_file: config.join("hooks.json"),
            entries: Some(programs.fill(include_str!("../../../hooks/antigravity.json"))),
            files: Vec::new(),
            server: None,
            next: "Restart Antigravity, check that `agy -p /hooks` lists afkswitch, then type /afk. \
               This host is experimental and unverified: afkswitch has not been run in the real host.",
        })
    }

    fn rivals(&self) -> Vec<Error> {
        folder().map(|config| layout::rival_skills(&config.join("skills"))).unwrap_or_default()
    }

    fn probes(&self, layout: &Layout) -> Result<Vec<Probe>> {
        let mut probes = handlers::probes(layout, "{}", "{}")?;
        // `slash` answers only when a transcript shows a new command, so no payload alone can try it.
        probes.retain(|probe| !probe.is_slash);
        Ok(probes)
    }

    fn rules(&self) -> Result<Option<Rules>> {
        let path = env::home()?.join(".gemini").join("antigravity-cli").join("settings.json");
        Ok(Some(Rules { path, text: include_str!("../../../manifests/antigravity/allow.json") }))
    }
}

fn folder() -> Result<Utf8PathBuf> {
    Ok(env::home()?.join(".gemini").join("config"))
}
