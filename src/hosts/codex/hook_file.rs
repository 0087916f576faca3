//! hooks.json as Codex reads it: one fault in anybody's entry drops the whole file, and each hook needs trust.

use camino::Utf8Path;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::install::invocation::Invocation;
use crate::sys::error::{Error, Result};
use crate::sys::{files, text};

#[expect(dead_code, reason = "these are parsed only to see whether they parse")]
mod shape {
    use super::Deserialize;

    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    pub struct WholeFile {
        description: Option<String>,
        #[serde(default)]
        hooks: Events,
    }

    /// Any other event is ignored, whatever it holds.
    #[derive(Deserialize, Default)]
    #[serde(default, rename_all = "PascalCase")]
    struct Events {
        session_start: Vec<HandlerGroup>,
        session_end: Vec<HandlerGroup>,
        user_prompt_submit: Vec<HandlerGroup>,
        pre_tool_use: Vec<HandlerGroup>,
        post_tool_use: Vec<HandlerGroup>,
        permission_request: Vec<HandlerGroup>,
        pre_compact: Vec<HandlerGroup>,
        post_compact: Vec<HandlerGroup>,
        subagent_start: Vec<HandlerGroup>,
        subagent_stop: Vec<HandlerGroup>,
        stop: Vec<HandlerGroup>,
        interrupt: Vec<HandlerGroup>,
    }

    #[derive(Deserialize)]
    #[serde(expecting = "a group with `hooks`")]
    struct HandlerGroup {
        matcher: Option<String>,
        #[serde(default)]
        hooks: Vec<Handler>,
    }

    #[derive(Deserialize)]
    #[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase", expecting = "a hook")]
    enum Handler {
        Command {
            command: String,
            #[serde(alias = "command_windows")]
            command_windows: Option<String>,
            timeout: Option<u64>,
            #[serde(default)]
            r#async: bool,
            status_message: Option<String>,
            additional_context_limit: Option<u64>,
        },
        McpTool {
            server: String,
            tool: String,
            timeout: Option<u64>,
        },
        Prompt {},
        Agent {},
    }
}

/// Reads the trust records in `config`. Writing one is the human's decision, made in Codex.
pub fn obstacle(home: &Utf8Path, config: &Value) -> Result<Option<Error>> {
    let path = home.join("hooks.json");
    let Some(hooks) = files::read_json::<Value>(&path)? else { return Ok(None) };
    let bytes = files::read(&path)?.unwrap_or_default();
    let dropped = |why: &str, fix: &str| Ok(Some(Error::broken(format!("Codex ignores all of {path}: {why}"), fix)));
    if files::without_bom(&bytes) != bytes {
        return dropped("it starts with a byte order mark", "Run `afkswitch install`, which takes that out.");
    }
    if let Err(cause) = serde_json::from_slice::<shape::WholeFile>(&bytes) {
        return dropped(
            &cause.to_string().replace("u64", "a whole number"),
            "Correct that, even if it is another tool's.",
        );
    }
    // Codex resolves links in CODEX_HOME, but not in its default.
    let spellings = [home.canonicalize_utf8().unwrap_or(home.into()).join("hooks.json"), path];
    let (mut skipped, mut is_narrowed) = (0, false);
    for (event, groups) in hooks["hooks"].as_object().into_iter().flatten() {
        let event = snake_case(event);
        for (g, group) in groups.as_array().into_iter().flatten().enumerate() {
            let handlers = group["hooks"].as_array().into_iter().flatten().enumerate();
            for (h, handler) in
                handlers.filter(|(_, handler)| Invocation::of(handler).is_some_and(|found| found.is_ours("codex")))
            {
                let trusted = spellings.iter().any(|file| {
                    let record = &config["hooks"]["state"][format!("{file}:{event}:{g}:{h}")];
                    record["trusted_hash"] == trust_hash(&event, &group["matcher"], handler)
                        && record["enabled"] != false
                });
                skipped += usize::from(!trusted);
                let has_matcher = group["matcher"].as_str().is_some_and(|matcher| !["", "*", ".*"].contains(&matcher));
                is_narrowed |= has_matcher && ["session_start", "post_tool_use", "subagent_start"].contains(&&*event);
            }
        }
    }
    if is_narrowed {
        let what = format!("a `matcher` in {} keeps a hook of ours from running every time", spellings[1]);
        return Ok(Some(Error::broken(what, "Move our hook to a group of its own, with no matcher.")));
    }
    let what = format!("{} of ours not trusted yet, so Codex skips them", text::count(skipped, "hook"));
    Ok((skipped > 0).then(|| Error::broken(what, "Start Codex and trust them when it asks, or in /hooks.")))
}

/// Codex hashes a hook's settings as JSON with sorted keys.
fn trust_hash(event: &str, matcher: &Value, handler: &Value) -> String {
    let hook = json!({"async": false, "command": handler["command"], "timeout": handler["timeout"], "type": "command"});
    let mut identity = json!({"event_name": event, "hooks": [hook]});
    // A prompt has nothing to match.
    if !matcher.is_null() && event != "user_prompt_submit" {
        identity["matcher"] = matcher.clone();
    }
    format!("sha256:{}", text::sha256(&identity.to_string()))
}

fn snake_case(event: &str) -> String {
    let spaced = event.chars().flat_map(|c| [c.is_uppercase().then_some('_'), Some(c.to_ascii_lowercase())]);
    spaced.flatten().skip(1).collect()
}
