//! The settings with which Copilot CLI skips our hooks or skills.

use camino::Utf8Path;
use serde_json::Value;

use crate::hosts::settings::Layers;
use crate::hosts::skills;
use crate::sys::error::{Error, Result};
use crate::sys::worktree::Worktree;
use crate::sys::{env, text};

const MANAGED: &str = if cfg!(windows) {
    r"C:\Program Files\GitHubCopilot\managed-settings.json"
} else if cfg!(target_os = "macos") {
    "/Library/Application Support/GitHubCopilot/managed-settings.json"
} else {
    "/etc/github-copilot/managed-settings.json"
};

/// `hooks` is our hook file.
pub fn find(home: &Utf8Path, hooks: &Value) -> Result<Vec<Error>> {
    let root = Worktree::around(&env::cwd()?).root;
    let project = [root.join(".claude"), root.join(".github").join("copilot")]
        .into_iter()
        .flat_map(|folder| ["settings.json", "settings.local.json"].map(|name| folder.join(name)));
    let layers = Layers::read([home.join("settings.json")].into_iter().chain(project))?;

    let mut found = Vec::new();
    if let Some((path, Value::Bool(true))) = layers.winner("/disableAllHooks") {
        found.push(Error::broken(format!("{path} turns all hooks off"), "Remove `disableAllHooks` from it."));
    }
    let keys = keys(hooks);
    for (path, key) in layers.listed("/disabledHooks").filter(|(_, key)| keys.iter().any(|ours| ours == key)) {
        found.push(Error::broken(
            format!("{path} turns a hook of ours off"),
            format!("Take {key} out of `disabledHooks`."),
        ));
    }
    for (path, name) in
        layers.listed("/disabledSkills").filter(|(_, name)| skills::ALL.iter().any(|ours| ours.name == *name))
    {
        found.push(Error::broken(format!("{path} turns /{name} off"), "Take it out of `disabledSkills`."));
    }

    let managed = Layers::read([MANAGED.into()])?;
    for setting in ["allowManagedHooksOnly", "strictPluginOnlyCustomization"] {
        let pointer = format!("/{setting}");
        let is_locked = managed.winner(&pointer).is_some_and(|(_, value)| value == true)
            || managed.listed(&pointer).any(|(_, kind)| ["hooks", "skills"].contains(&kind));
        if is_locked {
            let what = format!("{MANAGED} shuts out a user's own hooks or skills");
            found.push(Error::broken(what, format!("Ask your administrator about `{setting}`.")));
        }
    }
    Ok(found)
}

/// The host knows a hook by a hash of its event and its settings.
fn keys(hooks: &Value) -> Vec<String> {
    let mut keys = Vec::new();
    for (event, handlers) in hooks["hooks"].as_object().into_iter().flatten() {
        keys.extend(
            handlers.as_array().into_iter().flatten().map(|handler| text::sha256(&format!("{event}\0{handler}"))),
        );
    }
    keys
}
