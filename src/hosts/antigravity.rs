//! Antigravity, written to its documented contract. It has not been run in a live host.

use super::{Host, json_string};
use crate::env::Env;
use crate::error::Result;
use crate::hook::{Call, Event};
use crate::install::{self, Folder, Hooks, Layout, Options, Problem};
use crate::platform;

const EVENT: &str = "PreInvocation";

/// The only event that we register. Older versions do not name it in the payload.
pub fn call(event: Option<&str>) -> Option<Call> {
    event.is_none_or(|name| name == EVENT).then_some(Call { event: Event::ModelCall, name: EVENT, transcript: None })
}

/// The host parses this strictly: one unknown field fails the hook.
pub fn reply(context: &str) -> String {
    format!(r#"{{"injectSteps":[{{"ephemeralMessage":{}}}]}}"#, json_string(context))
}

pub fn layout(env: Env, options: &Options) -> Result<Layout> {
    let config = Host::Antigravity.folder(env)?;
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
        hooks: Hooks::Shared(
            config.join("hooks.json"),
            options.programs.fill(include_str!("../../hooks/antigravity.json")),
        ),
        next: "Restart Antigravity, check that `agy -p /hooks` lists afkswitch, then type /afk. \
               This host is experimental and unverified in a live session.",
    })
}

pub fn rivals(env: Env) -> Vec<Problem> {
    Host::Antigravity.folder(env).map(|config| install::rival_skills(&config.join("skills"))).unwrap_or_default()
}
