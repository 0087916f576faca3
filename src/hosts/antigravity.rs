//! Antigravity, written to its documented contract. It has not been run in a live host.

use camino::Utf8PathBuf;

use super::handlers;
use crate::host_api::event::{Audience, Event, Hooks, Trigger};
use crate::host_api::host::Host;
use crate::host_api::payload::Payload;
use crate::host_api::setup::{Probe, Setup};
use crate::install::layout::{self, Folder, Layout, Options};
use crate::install::rules::Rules;
use crate::sys::error::{Error, Result};
use crate::sys::text::json_string;
use crate::sys::{env, platform};

pub static HOOKS: Hooks = Hooks { names: &["antigravity", "agy"], sigil: '/', trigger, reply, transcript: None };

pub static HOST: Host = Host {
    hooks: &HOOKS,
    title: "Antigravity",
    is_experimental: true,
    typed: |_| None,
    stderr_status: None,
    decline: None,
    wake_steps: None,
    session_variable: None,
    pid_variable: None,
    can_sleep: false,
    waking: None,
    setup: &ConfigFolder,
    sessions: None,
};

const EVENT: &str = "PreInvocation";

/// The only event that we register. Older versions do not name it in the payload.
fn trigger(_: &Payload, event: Option<&str>) -> Option<Trigger> {
    event.is_none_or(|name| name == EVENT).then_some(Trigger {
        event: Event::ModelCall,
        name: EVENT,
        transcript: None,
        tail: None,
        audience: Audience::Session(None),
    })
}

/// The host parses this strictly: one unknown field fails the hook.
fn reply(_event: &str, context: &str, _message: Option<&str>) -> String {
    format!(r#"{{"injectSteps":[{{"ephemeralMessage":{}}}]}}"#, json_string(context))
}

struct ConfigFolder;

impl Setup for ConfigFolder {
    fn is_found(&self) -> bool {
        env::which("agy").is_some() || folder().is_ok_and(|folder| folder.is_dir())
    }

    fn layout(&self, options: &Options) -> Result<Layout> {
        let config = folder()?;
        let program = platform::shell_word(options.programs.afkswitch.as_str());
        let skill = |text: &str| Some(text.replace("{afkswitch}", &program));
        let files = vec![
            ("plugin.json", Some(include_str!("../../manifests/antigravity/plugin.json").into())),
            ("skills/afk/SKILL.md", skill(include_str!("../../commands/antigravity-afk.txt"))),
            ("skills/back/SKILL.md", skill(include_str!("../../commands/antigravity-back.txt"))),
        ];
        Ok(Layout {
            folders: vec![Folder { path: config.join("plugins/afkswitch"), files, generated: &[] }],
            // Some versions skip a plugin's own hooks, and none skips this file.
            hooks_file: config.join("hooks.json"),
            entries: Some(options.programs.fill(include_str!("../../hooks/antigravity.json"))),
            files: Vec::new(),
            next: "Restart Antigravity, check that `agy -p /hooks` lists afkswitch, then type /afk. \
               This host is experimental and unverified in a live session.",
        })
    }

    fn rivals(&self) -> Vec<Error> {
        folder().map(|config| layout::rival_skills(&config.join("skills"))).unwrap_or_default()
    }

    fn probes(&self, layout: &Layout) -> Result<Vec<Probe>> {
        handlers::probes(layout, "{}", "{}")
    }

    fn rules(&self) -> Result<Option<Rules>> {
        let text = include_str!("../../manifests/antigravity/allow.json");
        Ok(Some(Rules { path: env::home()?.join(".gemini/antigravity-cli/settings.json"), text }))
    }
}

fn folder() -> Result<Utf8PathBuf> {
    Ok(env::home()?.join(".gemini/config"))
}
