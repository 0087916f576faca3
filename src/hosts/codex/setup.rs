//! Our skills and hooks in Codex, and its trust in them.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use crate::host_api::setup::{Probe, Setup};
use crate::hosts::handlers;
use crate::install::invocation::Invocation;
use crate::install::layout::{self, Folder, Layout, Options};
use crate::install::rules::Rules;
use crate::install::shell::Shell;
use crate::sys::error::{Error, Result};
use crate::sys::{env, files, text};

const SHELL: Shell = if cfg!(windows) { Shell::PowerShell } else { Shell::System };

pub struct Skills;

impl Setup for Skills {
    fn is_found(&self) -> bool {
        env::which("codex").is_some() || folder().is_ok_and(|folder| folder.is_dir())
    }

    /// User hooks and plain skills: a plugin loses its trust on every release, and its skills do not answer to `$afk`.
    fn layout(&self, options: &Options) -> Result<Layout> {
        let home = folder()?;
        let skill = |name: &str, text: &str| Folder {
            path: home.join("skills").join(name),
            files: vec![
                ("agents/openai.yaml", Some(include_str!("../../../manifests/codex/openai.yaml").into())),
                ("SKILL.md", Some(text.into())),
            ],
            generated: &[],
        };
        let mut hooks = vec![include_str!("../../../hooks/codex.json")];
        hooks.extend(options.decline_dialogs.then_some(include_str!("../../../hooks/codex-decline.json")));
        Ok(Layout {
            folders: vec![
                skill("afk", include_str!("../../../commands/afk.md")),
                skill("back", include_str!("../../../commands/back.md")),
            ],
            files: Vec::new(),
            hooks_file: home.join("hooks.json"),
            entries: Some(options.programs.fill_all(&hooks, SHELL)),
            next: "Start Codex and trust the new hooks when it asks, or in /hooks: it silently skips hooks that you have not \
               trusted. Then type $afk to leave and $back to return.",
        })
    }

    fn rivals(&self) -> Vec<Error> {
        let Ok(home) = folder() else { return Vec::new() };
        let skills = [Ok(home.join("skills")), env::home().map(|user| user.join(".agents/skills"))];
        let mut rivals: Vec<_> = skills.iter().flatten().flat_map(|skills| layout::rival_skills(skills)).collect();
        let config = config(&home).unwrap_or_default();
        for (id, plugin) in config["plugins"].as_object().into_iter().flatten() {
            if id.starts_with("afkswitch@") && plugin["enabled"] != false {
                let what = format!("the Python AFKSwitch ({id}) also claims $afk and $back");
                rivals.push(Error::broken(what, format!("Run `codex plugin remove {id}`.")));
            }
        }
        rivals
    }

    /// Reads the trust records. Writing one is the human's decision, made in Codex.
    fn obstacles(&self) -> Result<Vec<Error>> {
        let home = folder()?;
        let config = config(&home)?;
        let path = home.join("hooks.json");
        let hooks: Value = files::read_json(&path)?.unwrap_or_default();
        // Codex resolves links in CODEX_HOME, but not in its default.
        let spellings = [home.canonicalize_utf8().unwrap_or(home).join("hooks.json"), path];
        let mut skipped = 0;
        for (event, groups) in hooks["hooks"].as_object().into_iter().flatten() {
            let event = snake_case(event);
            for (g, group) in groups.as_array().into_iter().flatten().enumerate() {
                let handlers = group["hooks"].as_array().into_iter().flatten().enumerate();
                for (h, handler) in
                    handlers.filter(|(_, handler)| Invocation::of(handler).is_some_and(|found| found.is_ours("codex")))
                {
                    let trusted = spellings.iter().any(|file| {
                        let record = &config["hooks"]["state"][format!("{file}:{event}:{g}:{h}")];
                        record["trusted_hash"] == trust_hash(&event, handler) && record["enabled"] != false
                    });
                    skipped += usize::from(!trusted);
                }
            }
        }
        let mut found = Vec::new();
        if skipped > 0 {
            let what = format!("{} of ours not trusted yet, so Codex skips them", text::count(skipped, "hook"));
            found.push(Error::broken(what, "Start Codex and trust them when it asks, or in /hooks."));
        }
        Ok(found)
    }

    fn probes(&self, layout: &Layout) -> Result<Vec<Probe>> {
        handlers::probes_in(SHELL, layout, handlers::START, r#"{"hook_event_name":"UserPromptSubmit","prompt":"$afk"}"#)
    }

    fn rules(&self) -> Result<Option<Rules>> {
        let text = include_str!("../../../manifests/codex/afkswitch.rules");
        Ok(Some(Rules { path: folder()?.join("rules/afkswitch.rules"), text }))
    }
}

pub fn folder() -> Result<Utf8PathBuf> {
    env::folder("CODEX_HOME", ".codex")
}

fn config(home: &Utf8Path) -> Result<Value> {
    let path = home.join("config.toml");
    let bytes = files::read(&path)?.unwrap_or_default();
    toml::from_slice(files::without_bom(&bytes))
        .map_err(|cause| Error::new("invalid_file", format!("cannot parse {path}: {}", cause.message()), "Correct it."))
}

/// Codex hashes a hook's settings as JSON with sorted keys.
fn trust_hash(event: &str, handler: &Value) -> String {
    let hook = json!({"async": false, "command": handler["command"], "timeout": handler["timeout"], "type": "command"});
    format!("sha256:{}", text::sha256(&json!({"event_name": event, "hooks": [hook]}).to_string()))
}

fn snake_case(event: &str) -> String {
    let spaced = event.chars().flat_map(|c| [c.is_uppercase().then_some('_'), Some(c.to_ascii_lowercase())]);
    spaced.flatten().skip(1).collect()
}
