//! The settings with which Gemini CLI skips our extension or its hooks.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::hosts::settings::Layers;
use crate::sys::error::{Error, Result};
use crate::sys::{env, files};

const SYSTEM: &str = if cfg!(windows) {
    r"C:\ProgramData\gemini-cli\settings.json"
} else if cfg!(target_os = "macos") {
    "/Library/Application Support/GeminiCli/settings.json"
} else {
    "/etc/gemini-cli/settings.json"
};

pub fn find(home: &Utf8Path) -> Result<Vec<Error>> {
    let cwd = env::cwd()?;
    let system = Utf8PathBuf::from(env::var("GEMINI_CLI_SYSTEM_SETTINGS_PATH").unwrap_or(SYSTEM.into()));
    let defaults = env::var("GEMINI_CLI_SYSTEM_DEFAULTS_PATH");
    let defaults = defaults.map_or(system.with_file_name("system-defaults.json"), Into::into);
    let layers =
        Layers::read([defaults, home.join("settings.json"), cwd.join(".gemini").join("settings.json"), system])?;

    let mut found = Vec::new();
    if let Some((path, Value::Bool(false))) = layers.winner("/hooksConfig/enabled") {
        found.push(Error::broken(format!("{path} turns all hooks off"), "Remove `hooksConfig.enabled` from it."));
    }
    for (path, name) in
        layers.listed("/hooksConfig/disabled").filter(|(_, name)| ["presence-hook", "afkswitch"].contains(name))
    {
        found
            .push(Error::broken(format!("{path} turns the hook {name} off"), "Take it out of `hooksConfig.disabled`."));
    }
    // The list is of the sources that extensions were installed from, and ours has none.
    if let Some((path, _)) = layers.winner("/security/allowedExtensions").filter(|(_, list)| list.get(0).is_some()) {
        let what = format!("{path} allows only some extensions, and ours cannot be one of them");
        found.push(Error::broken(what, "Remove `security.allowedExtensions` from it."));
    }
    let enablement: Value =
        files::read_json(&home.join("extensions").join("extension-enablement.json"))?.unwrap_or_default();
    let rules = enablement["afkswitch"]["overrides"].as_array().into_iter().flatten().filter_map(Value::as_str);
    // The last rule that matches wins. Sessions start in other folders too, so the home folder counts as well.
    let is_off =
        |folder: &Utf8Path| rules.clone().rfind(|rule| matches(rule, folder)).is_some_and(|rule| rule.starts_with('!'));
    let user = home.parent().unwrap_or(home);
    if let Some((folder, scope)) = [(user, "user"), (&cwd, "workspace")].into_iter().find(|(folder, _)| is_off(folder))
    {
        let fix = format!("Run `gemini extensions enable afkswitch --scope {scope}`.");
        found.push(Error::broken(format!("the extension is disabled in {folder}"), fix));
    }
    Ok(found)
}

/// A rule is a folder between slashes, with `!` before it to disable and `*` after it to cover what is inside.
fn matches(rule: &str, folder: &Utf8Path) -> bool {
    let folder = format!("/{}/", folder.as_str().replace('\\', "/").trim_matches('/'));
    let rule = rule.trim_start_matches('!');
    rule.strip_suffix('*').map_or(rule == folder, |above| folder.starts_with(above))
}
