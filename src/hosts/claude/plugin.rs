//! Our plugin in Claude Code: where it goes, and what gets in its way.

use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::env::Env;
use crate::error::{Error, Result};
use crate::files;
use crate::hosts::{Host, json_string};
use crate::install::{self, Folder, Hooks, Layout, Options, Problem};
use crate::worktree::Worktree;

pub const RULES: &str = include_str!("../../../manifests/claude/allow.json");
/// The plugin as installed from this repository's marketplace.
const MARKETPLACE_ID: &str = "afkswitch@afkswitch-rs";
const FOLDER: &str = "skills/afkswitch";

/// Never `~/.claude`, which is the default profile even while CLAUDE_CONFIG_DIR names another.
fn project_config(env: Env) -> Result<Utf8PathBuf> {
    let root = Worktree::around(&env.cwd()?).root;
    if env.home().is_ok_and(|home| home.canonicalize().ok() == root.canonicalize().ok()) {
        let message = format!("{root} is your home folder, not a project. Go to a repository, or leave out --project.");
        return Err(Error::new("usage", message));
    }
    Ok(root.join(".claude"))
}

fn plugin_folder(env: Env, project: bool) -> Result<Utf8PathBuf> {
    let config = if project { project_config(env)? } else { Host::Claude.folder(env)? };
    Ok(config.join(FOLDER))
}

/// A plugin folder inside the skills folder loads with no install step and no edit to settings.json.
pub fn layout(env: Env, options: &Options) -> Result<Layout> {
    let path = plugin_folder(env, options.project)?;
    let mut hooks = options.programs.fill(include_str!("../../../hooks/claude.json"));
    if let (false, Some(hooks)) = (options.switch, hooks.as_object_mut()) {
        hooks.shift_remove("modules");
    }
    let program = format!("const AFKSWITCH = {}", json_string(options.programs.afkswitch.as_str()));
    let switch = include_str!("../../../hooks/switch.tsx").replace("const AFKSWITCH = 'afkswitch'", &program);
    let files = vec![
        // The paths in here are this machine's.
        (".gitignore", options.project.then(|| "*\n".into())),
        ("commands/afk.md", Some(include_str!("../../../commands/afk.md").into())),
        ("commands/back.md", Some(include_str!("../../../commands/back.md").into())),
        ("hooks/switch.tsx", options.switch.then_some(switch)),
        ("hooks/claude.json", Some(files::pretty_json(&hooks))),
        (".claude-plugin/plugin.json", Some(include_str!("../../../manifests/claude/plugin.json").into())),
    ];
    Ok(Layout {
        hooks: Hooks::Own(path.join("hooks/claude.json")),
        folders: vec![Folder { path, files, generated: &[".claude-plugin/types", "tsconfig.json"] }],
        next: "Start Claude Code, and restart any session that is running. Then type /afk to leave and /back to return.",
    })
}

pub fn settings_file(env: Env) -> Result<Utf8PathBuf> {
    Ok(Host::Claude.folder(env)?.join("settings.json"))
}

/// The ids of the marketplace plugins called afkswitch that are installed and not turned off.
fn marketplace_plugins(env: Env) -> Vec<String> {
    let read =
        |name: &str| Host::Claude.folder(env).ok().and_then(|config| files::read_json(&config.join(name)).ok()?);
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

pub fn is_installed_from_marketplace(env: Env) -> bool {
    marketplace_plugins(env).iter().any(|id| id == MARKETPLACE_ID)
}

/// Whether `afkswitch install` had covered `folder` by the time `started`.
pub fn was_installed(env: Env, folder: &Utf8Path, started: SystemTime) -> bool {
    let configs = Host::Claude.folder(env).into_iter().chain(folder.ancestors().map(|folder| folder.join(".claude")));
    configs.filter_map(|config| install::installed_at(&config.join(FOLDER))).any(|at| at <= started)
}

/// A line for each install in reach that `uninstall`, with or without `--project`, leaves in place.
pub fn left_installed(env: Env, project: bool) -> Vec<String> {
    let line = |place: &str, command: &str| format!("Still installed {place}. `{command}` removes that.");
    let mut lines = Vec::new();
    if let Some(path) = plugin_folder(env, !project).ok().filter(|path| install::is_ours(path)) {
        let command = if project { "afkswitch uninstall" } else { "afkswitch uninstall --project" };
        lines.push(line(&format!("in {path}"), command));
    }
    if is_installed_from_marketplace(env) {
        lines.push(line("from the marketplace", &format!("claude plugin uninstall {MARKETPLACE_ID}")));
    }
    lines
}

pub fn rivals(env: Env) -> Vec<Problem> {
    let mut configs: Vec<_> = [Host::Claude.folder(env), project_config(env)].into_iter().flatten().collect();
    configs.dedup();
    let mut rivals: Vec<_> = configs.iter().flat_map(|config| install::rival_skills(&config.join("skills"))).collect();
    let mut ours: Vec<_> =
        configs.iter().map(|config| config.join(FOLDER)).filter(|path| install::is_ours(path)).collect();
    for id in marketplace_plugins(env) {
        let fix = format!("Run `claude plugin uninstall {id}`.");
        if id != MARKETPLACE_ID {
            rivals.push(Problem::new(format!("the Python AFKSwitch ({id}) also claims /afk and /back"), fix));
        } else if let Some(path) = ours.first() {
            rivals.push(Problem::new(format!("afkswitch is installed twice, in {path} and as {id}"), fix));
        }
    }
    if let (Some(project), Some(user)) = (ours.pop(), ours.pop()) {
        let what = format!("afkswitch is installed twice, in {user} and in {project}");
        rivals.push(Problem::new(what, "Run `afkswitch uninstall --project`."));
    }
    rivals
}

pub fn obstacles(env: Env) -> Result<Vec<Problem>> {
    let path = settings_file(env)?;
    let settings: Value = files::read_json(&path)?.unwrap_or_default();
    let mut found = Vec::new();
    if settings["disableAllHooks"] == true {
        found.push(Problem::new(format!("{path} turns all hooks off"), "Remove `disableAllHooks` from it."));
    }
    if settings["enabledPlugins"]["afkswitch@skills-dir"] == false {
        found.push(Problem::new("the plugin is disabled", "Run `claude plugin enable afkswitch@skills-dir`."));
    }
    Ok(found)
}
