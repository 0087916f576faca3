//! Our skills, hooks and MCP server in Codex.

use camino::Utf8PathBuf;
use serde_json::{Map, Value};

use super::config::ConfigStack;
use super::hook_file;
use crate::host_api::setup::{Probe, Setup, StandbySupport};
use crate::hosts::handlers;
use crate::install::layout::{self, Folder, Layout, Options};
use crate::install::mcp_server::{McpServer, read_toml};
use crate::install::rules::Rules;
use crate::install::shell::Shell;
use crate::sys::env;
use crate::sys::error::{Error, Result};

const SHELL: Shell = if cfg!(windows) { Shell::PowerShell } else { Shell::System };

/// The setup for Codex, which gets skills and hooks and no plugin.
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
            server: Some(McpServer {
                path: home.join("config.toml"),
                wanted: options.standby.then(|| standby_server(options)),
            }),
            next: "Start Codex and trust the new hooks when it asks, or in /hooks: it silently skips hooks that you have not \
               trusted. Then type $afk to leave and $back to return.",
        })
    }

    fn standby(&self, layout: &Layout) -> StandbySupport {
        match layout.server.as_ref().and_then(McpServer::found) {
            None => StandbySupport::Missing,
            Some(server) if server["enabled"] == false => StandbySupport::TurnedOff,
            Some(_) => StandbySupport::Installed,
        }
    }

    fn rivals(&self) -> Vec<Error> {
        let Ok(home) = folder() else { return Vec::new() };
        let skills = [Ok(home.join("skills")), env::home().map(|user| user.join(".agents").join("skills"))];
        let mut rivals: Vec<_> = skills.iter().flatten().flat_map(|skills| layout::rival_skills(skills)).collect();
        let config = read_toml(&home.join("config.toml")).unwrap_or_default();
        for (id, plugin) in config["plugins"].as_object().into_iter().flatten() {
            if id.starts_with("afkswitch@") && plugin["enabled"] != false {
                let what = format!("the Python AFKSwitch ({id}) also claims $afk and $back");
                rivals.push(Error::broken(what, format!("Run `codex plugin remove {id}`.")));
            }
        }
        rivals
    }

    fn obstacles(&self) -> Result<Vec<Error>> {
        let home = folder()?;
        let layers = ConfigStack::read(&home)?;
        let mut found = layers.obstacles();
        found.extend(hook_file::obstacle(&home, &read_toml(&home.join("config.toml"))?)?);
        #[cfg(unix)]
        if crate::presence::state::has_messaging(&env::state_dir()?) {
            found.extend(layers.path_obstacle());
        }
        Ok(found)
    }

    fn probes(&self, layout: &Layout) -> Result<Vec<Probe>> {
        handlers::probes_in(SHELL, layout, handlers::START, r#"{"hook_event_name":"UserPromptSubmit","prompt":"$afk"}"#)
    }

    fn rules(&self) -> Result<Option<Rules>> {
        let text = include_str!("../../../manifests/codex/afkswitch.rules");
        Ok(Some(Rules { path: folder()?.join("rules").join("afkswitch.rules"), text }))
    }
}

/// Codex starts an MCP server with each thread, outside the sandbox and with no model request. Ours has no tools.
fn standby_server(options: &Options) -> Map<String, Value> {
    let fixed: Map<String, Value> =
        toml::from_str(include_str!("../../../manifests/codex/server.toml")).expect("the embedded table is TOML");
    [("command".into(), options.programs.afkswitch.as_str().into())].into_iter().chain(fixed).collect()
}

pub fn folder() -> Result<Utf8PathBuf> {
    env::folder("CODEX_HOME", ".codex")
}
