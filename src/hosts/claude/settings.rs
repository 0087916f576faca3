//! Claude Code's layers of settings, and what in them silences a plugin's hooks.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::sys::error::Error;
use crate::sys::worktree::Worktree;
use crate::sys::{env, files};

const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else if cfg!(windows) {
    r"C:\Program Files\ClaudeCode"
} else {
    "/etc/claude-code"
};

type Layer = (Utf8PathBuf, Value);

/// The settings of a session that starts in one folder. In each list, a later file wins.
pub struct Settings {
    user: Vec<Layer>,
    project: Vec<Layer>,
    managed: Vec<Layer>,
    unreadable: Vec<Error>,
}

impl Settings {
    /// For a session that starts in the current folder, and for one that starts at the top of its repository.
    pub fn in_reach(config: &Utf8Path) -> Vec<Self> {
        let cwd = env::cwd().unwrap_or_default();
        let root = Worktree::around(&cwd).root;
        [&cwd, &root].map(|start| Self::read(config, start, &root)).into()
    }

    fn read(config: &Utf8Path, start: &Utf8Path, root: &Utf8Path) -> Self {
        let managed = Utf8Path::new(MANAGED);
        let drop_ins = managed.join("managed-settings.d").read_dir_utf8().into_iter().flatten().flatten();
        let mut policy: Vec<_> = drop_ins.map(|entry| entry.into_path()).collect();
        policy.retain(|path| {
            path.extension() == Some("json") && path.file_name().is_some_and(|name| !name.starts_with('.'))
        });
        policy.sort();
        policy.insert(0, managed.join("managed-settings.json"));
        let local = &Utf8Path::new(".claude").join("settings.local.json");
        let mut unreadable = Vec::new();
        let mut layers = |paths: Vec<Utf8PathBuf>, matters: bool| {
            let read = |path: Utf8PathBuf| {
                let value = files::read_json(&path).map_err(|error| unreadable.extend(matters.then_some(error)));
                Some((path, value.ok()??))
            };
            paths.into_iter().filter_map(read).collect()
        };
        Self {
            user: layers(vec![config.join("settings.json")], true),
            // The host goes on without a project's file that it cannot parse, and nothing of ours is in one.
            project: layers(
                vec![start.join(".claude").join("settings.json"), root.join(local), start.join(local)],
                false,
            ),
            managed: layers(policy, true),
            unreadable,
        }
    }

    pub fn layers(&self) -> impl DoubleEndedIterator<Item = &Layer> {
        self.user.iter().chain(&self.project).chain(&self.managed)
    }

    /// `plugins` are the ids of ours that are installed.
    pub fn obstacles(&self, plugins: &[String]) -> Vec<Error> {
        let mut found = self.unreadable.clone();
        let is_on = |(_, value): &(&Utf8Path, &Value)| **value == true || **value == "true";
        let policy = |key: &str| last(self.managed.iter(), &format!("/{key}"));
        let is_forced = |id: &String| policy(&format!("enabledPlugins/{id}")).is_some_and(|set| is_on(&set));
        let is_in_skills = plugins.iter().any(|id| id.ends_with("@skills-dir"));
        let is_exempt = !is_in_skills && plugins.iter().all(is_forced);

        // A file that is checked in cannot turn on what the user has turned off.
        let counts = |(path, set): &&Layer| path.ends_with("settings.local.json") || set["disableAllHooks"] == true;
        let own = last(self.user.iter().chain(self.project.iter().filter(counts)), "/disableAllHooks");
        let own = own.filter(|(_, value)| **value == true && !is_exempt);
        if let Some((path, _)) = policy("disableAllHooks").or(own).filter(is_on) {
            found.push(Error::broken(format!("{path} turns all hooks off"), "Remove `disableAllHooks` from it."));
        }
        let mut ban = |key: &str, is_ban: &dyn Fn(&Value) -> bool| {
            let what = policy(key)
                .filter(|(_, value)| is_ban(value))
                .map(|(path, _)| format!("`{key}` in {path} keeps our hooks from running"));
            found.extend(what.map(|what| Error::broken(what, "Ask your administrator to allow afkswitch.")));
        };
        ban("allowManagedHooksOnly", &|value| *value != false && !is_exempt);
        if is_in_skills {
            ban("strictPluginOnlyCustomization", &|value| {
                *value == true || names(value, "hooks") || names(value, "skills")
            });
            ban("strictKnownMarketplaces", &|value| !names(value, "skills-dir"));
            ban("blockedMarketplaces", &|value| names(value, "skills-dir"));
        }
        for id in plugins {
            if let Some((path, _)) =
                last(self.layers(), &format!("/enabledPlugins/{id}")).filter(|(_, on)| **on == false)
            {
                let fix = format!("Take that out of `enabledPlugins`, or run `claude plugin enable {id}`.");
                found.push(Error::broken(format!("the plugin is disabled in {path}"), fix));
            }
        }
        found.extend(self.environment());
        found
    }

    /// Whether the host would load the module of the plugin with this id.
    pub fn loads_module(&self, plugin: &str) -> bool {
        let option = "/pluginConfigs/cc-plugin-sec-default@builtin/options/allowManagedModsOnly";
        let is_banned = last(self.managed.iter(), option).is_some_and(|(_, value)| *value != false);
        !is_banned && self.obstacles(&[plugin.into()]).is_empty()
    }

    fn environment(&self) -> Vec<Error> {
        let variable = |name: &str| match last(self.layers(), &format!("/env/{name}")) {
            Some((path, value)) => Some((path.as_str(), value.as_str().map_or_else(|| value.to_string(), Into::into))),
            None => env::var(name).map(|value| ("your environment", value)),
        };
        let mut found = Vec::new();
        for name in ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"] {
            if let Some((place, _)) =
                variable(name).filter(|(_, value)| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()))
            {
                found.push(Error::broken(format!("{name} in {place} turns plugins' hooks off"), "Unset it."));
            }
        }
        let is_another = |dir: &str| {
            !dir.is_empty()
                && env::state_dir().is_ok_and(|ours| camino::absolute_utf8(dir).is_ok_and(|dir| dir != ours))
        };
        if let Some((place, dir)) = variable("AFKSWITCH_STATE_DIR").filter(|(_, dir)| is_another(dir)) {
            let what =
                format!("AFKSWITCH_STATE_DIR in {place} has sessions read {dir}, and this shell writes another folder");
            found.push(Error::broken(what, "Give it the same value in both."));
        }
        found
    }
}

/// The value that wins among these layers, and its file.
fn last<'a>(layers: impl DoubleEndedIterator<Item = &'a Layer>, pointer: &str) -> Option<(&'a Utf8Path, &'a Value)> {
    layers.rev().find_map(|(path, settings)| {
        Some((path.as_path(), settings.pointer(pointer).filter(|value| !value.is_null())?))
    })
}

fn names(list: &Value, name: &str) -> bool {
    list.as_array().is_some_and(|list| list.iter().any(|item| item == name || item["source"] == name))
}
