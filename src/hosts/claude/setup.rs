//! Our plugin in Claude Code: where it goes, and what gets in its way.

use std::sync::LazyLock;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::modules;
use super::settings::Settings;
use crate::host_api::setup::{Probe, Setup, StandbySupport};
use crate::hosts::handlers;
use crate::install::layout::{self, Folder, Layout, Options};
use crate::install::rules::Rules;
use crate::install::shell::Shell;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::worktree::Worktree;
use crate::sys::{env, files};

/// The plugin as installed from this repository's marketplace.
const MARKETPLACE_ID: &str = "afkswitch@afkswitch-rs";
/// The name of the plugin in our folder when it only adds to the marketplace's.
const EXTRAS: &str = "afkswitch-extras";

/// The setup for Claude Code, which gets a plugin, and a second one for the phone.
pub struct Plugin;

impl Setup for Plugin {
    fn is_found(&self) -> bool {
        env::which("claude").is_some() || folder().is_ok_and(|folder| folder.is_dir())
    }

    /// A plugin folder inside the skills folder loads with no install step and no edit to settings.json.
    fn layout(&self, options: &Options) -> Result<Layout> {
        let path = plugin_folder(options.project)?;
        // The marketplace's hook file is the same for everybody, so what depends on a choice goes in a plugin beside it.
        let is_main = options.project || is_whole(&path) || !self.is_from_marketplace();
        let parts = [
            is_main.then_some(include_str!("../../../hooks/claude.json")),
            options.decline_dialogs.then_some(include_str!("../../../hooks/claude-decline.json")),
            options.messaging.then_some(include_str!("../../../hooks/claude-ring.json")),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        let mut hooks = options.programs.fill_all(&parts, Shell::System);
        if let (false, Some(hooks)) = (options.switch, hooks.as_object_mut()) {
            hooks.shift_remove("modules");
        }
        let manifest = include_str!("../../../manifests/claude/plugin.json");
        let manifest = if is_main { manifest.into() } else { manifest.replacen("afkswitch", EXTRAS, 1) };
        let mut files = vec![
            // The paths in here are this machine's.
            (".gitignore", options.project.then(|| "*\n".into())),
            ("commands/afk.md", is_main.then(|| include_str!("../../../commands/afk.md").into())),
            ("commands/back.md", is_main.then(|| include_str!("../../../commands/back.md").into())),
            ("hooks/claude.json", (!parts.is_empty()).then(|| files::pretty_json(&hooks))),
            (".claude-plugin/plugin.json", (!parts.is_empty()).then_some(manifest)),
        ];
        files.extend(modules::switch_files(&options.programs, is_main && options.switch));
        Ok(Layout {
            hooks_file: path.join("hooks").join("claude.json"),
            entries: None,
            files: Vec::new(),
            // The main plugin is removed last, since the folders that were made for it go with it once they are empty.
            folders: vec![modules::phone_plugin(&path, options), Folder { path, files, generated: modules::GENERATED }],
            server: None,
            next: "Start Claude Code, and restart any session that is running. Then type /afk to leave and /back to return.",
        })
    }

    fn left_installed(&self, project: bool) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(path) = plugin_folder(!project).ok().filter(|path| layout::is_ours(path)) {
            let command = if project { "afkswitch uninstall" } else { "afkswitch uninstall --project" };
            lines.push(format!(
                "{path}: another install. Run `{command}` while you have afkswitch, or delete the folder."
            ));
        }
        if is_installed_from_marketplace() {
            lines.push(format!(
                "The plugin from the marketplace. `claude plugin uninstall {MARKETPLACE_ID}` removes it."
            ));
        }
        let reach = folder().map(|config| Settings::in_reach(&config)).unwrap_or_default();
        for (path, settings) in reach.iter().flat_map(Settings::layers).filter(|_| !project) {
            let line = format!("{path}: its `statusLine` runs afkswitch. Take that out before you remove the program.");
            if settings["statusLine"]["command"].as_str().is_some_and(|command| command.contains("afkswitch"))
                && !lines.contains(&line)
            {
                lines.push(line);
            }
        }
        lines
    }

    fn rivals(&self) -> Vec<Error> {
        let mut configs: Vec<_> = [folder(), project_config()].into_iter().flatten().collect();
        configs.dedup();
        let mut rivals: Vec<_> =
            configs.iter().flat_map(|config| layout::rival_skills(&config.join("skills"))).collect();
        let mut ours: Vec<_> = configs.iter().map(|config| plugin_in(config)).filter(|path| is_whole(path)).collect();
        for id in marketplace_plugins() {
            let fix = format!("Run `claude plugin uninstall {id}`.");
            if id != MARKETPLACE_ID {
                rivals.push(Error::broken(format!("the Python AFKSwitch ({id}) also claims /afk and /back"), fix));
            } else if let Some(path) = ours.first() {
                rivals.push(Error::broken(format!("afkswitch is installed twice, in {path} and as {id}"), fix));
            }
        }
        if let (Some(project), Some(user)) = (ours.pop(), ours.pop()) {
            let what = format!("afkswitch is installed twice, in {user} and in {project}");
            rivals.push(Error::broken(what, "Run `afkswitch uninstall --project`."));
        }
        rivals
    }

    fn obstacles(&self) -> Result<Vec<Error>> {
        let folders = [false, true].into_iter().flat_map(plugin_folder).filter(|path| layout::is_ours(path));
        let mut plugins: Vec<_> =
            folders.map(|path| format!("{}@skills-dir", if is_whole(&path) { "afkswitch" } else { EXTRAS })).collect();
        plugins.extend(self.is_from_marketplace().then(|| MARKETPLACE_ID.into()));
        Ok(Settings::in_reach(&folder()?).iter().flat_map(|settings| settings.obstacles(&plugins)).collect())
    }

    fn probes(&self, layout: &Layout) -> Result<Vec<Probe>> {
        handlers::probes(
            layout,
            handlers::START,
            r#"{"hook_event_name":"UserPromptExpansion","command_name":"afkswitch:afk"}"#,
        )
    }

    fn has_projects(&self) -> bool {
        true
    }

    fn has_switch(&self, layout: &Layout) -> bool {
        let hooks = files::read_json::<Value>(&layout.hooks_file).ok().flatten();
        let is_main_installed = layout.folders.last().is_some_and(|main| is_whole(&main.path));
        !is_main_installed || hooks.is_none_or(|hooks| hooks.get("modules").is_some())
    }

    fn standby(&self, layout: &Layout) -> StandbySupport {
        let reach = folder().map(|config| Settings::in_reach(&config)).unwrap_or_default();
        if !layout.folders.iter().any(|folder| modules::is_phone_plugin(&folder.path)) {
            StandbySupport::Missing
        } else if reach.iter().all(|settings| settings.loads_module(modules::PHONE_PLUGIN_ID)) {
            StandbySupport::Installed
        } else {
            StandbySupport::TurnedOff
        }
    }

    /// One that was installed for another project is on the host's list too, but is not enabled here.
    fn is_from_marketplace(&self) -> bool {
        let reach = folder().map(|config| Settings::in_reach(&config)).unwrap_or_default();
        reach.iter().flat_map(Settings::layers).any(|(_, settings)| settings["enabledPlugins"][MARKETPLACE_ID] == true)
    }

    fn rules(&self) -> Result<Option<Rules>> {
        static TEXT: LazyLock<String> = LazyLock::new(|| allow_rules(cfg!(windows)));
        Ok(Some(Rules { path: settings_file()?, text: &TEXT }))
    }
}

/// On Windows the model has a PowerShell tool too, which a rule for Bash does not cover.
fn allow_rules(has_powershell: bool) -> String {
    let mut settings: Value = serde_json::from_str(include_str!("../../../manifests/claude/allow.json"))
        .expect("the embedded rules are JSON");
    if let (true, Some(rules)) = (has_powershell, settings["permissions"]["allow"].as_array_mut()) {
        let twins: Vec<_> =
            rules.iter().filter_map(Value::as_str).map(|rule| rule.replacen("Bash", "PowerShell", 1)).collect();
        rules.extend(twins.into_iter().map(Value::from));
    }
    files::pretty_json(&settings)
}

/// Whether this folder holds our plugin, and not just the extras.
fn is_whole(plugin: &Utf8Path) -> bool {
    let manifest = files::read_json::<Value>(&plugin.join(".claude-plugin").join("plugin.json")).ok().flatten();
    layout::is_ours(plugin) && manifest.is_none_or(|manifest| manifest["name"] != EXTRAS)
}

pub fn folder() -> Result<Utf8PathBuf> {
    env::folder("CLAUDE_CONFIG_DIR", ".claude")
}

/// Never `~/.claude`, which is the default profile even while CLAUDE_CONFIG_DIR names another.
fn project_config() -> Result<Utf8PathBuf> {
    let root = Worktree::around(&env::cwd()?).root;
    if env::home().is_ok_and(|home| home.canonicalize().ok() == root.canonicalize().ok()) {
        return Err(Error::new(
            ErrorCode::Usage,
            format!("{root} is your home folder, not a project"),
            "Go to a repository, or leave out --project.",
        ));
    }
    Ok(root.join(".claude"))
}

fn plugin_in(config: &Utf8Path) -> Utf8PathBuf {
    config.join("skills").join("afkswitch")
}

fn plugin_folder(project: bool) -> Result<Utf8PathBuf> {
    let config = if project { project_config()? } else { folder()? };
    Ok(plugin_in(&config))
}

fn settings_file() -> Result<Utf8PathBuf> {
    Ok(folder()?.join("settings.json"))
}

/// The ids of the marketplace plugins called afkswitch that are installed and not turned off.
fn marketplace_plugins() -> Vec<String> {
    let read = |name: &str| folder().ok().and_then(|config| files::read_json(&config.join(name)).ok()?);
    let [installed, settings]: [Value; 2] =
        ["plugins/installed_plugins.json", "settings.json"].map(|name| read(name).unwrap_or_default());
    let enabled = &settings["enabledPlugins"];
    let mut ids: Vec<_> = [&installed["plugins"], enabled]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|plugins| plugins.keys().cloned())
        .filter(|id| id.starts_with("afkswitch@") && id != "afkswitch@skills-dir" && enabled[id] != false)
        .collect();
    ids.sort();
    ids.dedup();
    ids
}

pub fn is_installed_from_marketplace() -> bool {
    marketplace_plugins().iter().any(|id| id == MARKETPLACE_ID)
}

/// Whether `afkswitch install` had covered `folder` by the time `started`.
pub fn was_installed(cwd: &Utf8Path, started: SystemTime) -> bool {
    let configs = folder().into_iter().chain(cwd.ancestors().map(|folder| folder.join(".claude")));
    configs.filter_map(|config| layout::installed_at(&plugin_in(&config))).any(|at| at <= started)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_has_a_powershell_twin_on_windows_alone() {
        let rules = |has_powershell| -> Vec<String> {
            let settings: Value = serde_json::from_str(&allow_rules(has_powershell)).unwrap();
            serde_json::from_value(settings["permissions"]["allow"].clone()).unwrap()
        };
        let of = |tool: &str| {
            ["open", "send", "ask", "wait", "close", "watch"].map(|verb| format!("{tool}(afkswitch msg {verb} *)"))
        };
        assert_eq!(rules(false), of("Bash"));
        assert_eq!(rules(true), [of("Bash"), of("PowerShell")].concat());
    }
}
