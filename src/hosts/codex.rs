//! Codex: its hook payloads, its rollouts, its skills, and its trust in hooks.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use time::{Duration, OffsetDateTime};

use super::{Host, Typed, lifecycle};
use crate::env::Env;
use crate::error::{Error, Result};
use crate::hook::Call;
use crate::install::{self, Folder, Hooks, Layout, Options, Problem};
use crate::notice::Header;
use crate::payload::Payload;
use crate::sessions::{Activity, Session, Words};
use crate::transcript::{Format, Record, Step, TAIL_BYTES};
use crate::{clock, files, text};

pub const AFK_PROBE: &str = r#"{"hook_event_name":"UserPromptSubmit","prompt":"$afk"}"#;
pub const SESSION_VARIABLE: &str = "CODEX_THREAD_ID";
pub const RULES_FILE: &str = "rules/afkswitch.rules";
pub const RULES: &str = include_str!("../../manifests/codex/afkswitch.rules");
const RECENT: Duration = Duration::hours(12);

pub fn call(payload: &Payload, event: Option<&str>) -> Option<Call> {
    lifecycle::call(payload, event, "PostToolUse", |prompt| lifecycle::split_command(prompt, '$').is_some())
}

pub fn command(payload: &Payload) -> Option<Typed> {
    const EVENT: &str = "UserPromptSubmit";
    // A subagent's task, which a model wrote, arrives as a prompt too.
    if payload.text("hook_event_name")? != EVENT || lifecycle::is_subagent(payload) {
        return None;
    }
    let raw = payload.bytes("prompt")?;
    let prompt = String::from_utf8_lossy(&raw);
    let (verb, rest) = lifecycle::split_command(&prompt, '$')?;
    Some(Typed {
        verb,
        arguments: lifecycle::arguments(&raw, rest),
        event: EVENT,
        session: payload.text("session_id"),
        is_tick: false,
    })
}

pub static TRANSCRIPT: Format = Format {
    notice_needle: r#""developer""#,
    compaction_needle: r#""compacted""#,
    conversation_needles: [r#""response_item""#, r#""event_msg""#],
    parse: record,
};

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    timestamp: Option<String>,
    #[serde(default)]
    payload: Item<'a>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Item<'a> {
    #[serde(rename = "type")]
    kind: String,
    role: Option<String>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    item: Option<Box<Item<'a>>>,
    #[serde(rename = "internal_chat_message_metadata_passthrough")]
    metadata: Option<Metadata>,
}

#[derive(Deserialize)]
struct Metadata {
    content_item_kinds: Option<Vec<String>>,
}

fn record(bytes: &[u8]) -> Option<Record> {
    let Line { kind, timestamp, payload } = serde_json::from_slice(bytes).ok()?;
    let step = match (&*kind, payload.kind.as_str(), payload.role.as_deref()) {
        ("compacted", ..) => return Some(Record::Compaction),
        ("response_item", "message", Some("developer")) => match notice(&payload) {
            Some(header) => return Some(Record::Notice(header)),
            None => Step::Other,
        },
        ("response_item", "message", Some("assistant")) => Step::ModelOutput,
        ("response_item", call, _) if call.ends_with("_call") => Step::ModelOutput,
        ("event_msg", "item_completed", _) => match payload.item.as_ref().map(|item| item.kind.as_str()) {
            Some("UserMessage" | "CommandExecution") => Step::HookDue,
            _ => Step::Other,
        },
        ("response_item" | "event_msg", ..) => Step::Other,
        _ => return None,
    };
    Some(Record::Conversation(timestamp.as_deref().and_then(clock::parse), step))
}

fn notice(message: &Item) -> Option<Header> {
    // These labels are internal and behind a feature flag, so they count only when present.
    let kinds = message.metadata.as_ref().and_then(|metadata| metadata.content_item_kinds.as_ref());
    if kinds.is_some_and(|kinds| kinds.iter().all(|kind| kind != "hooks.additional_context")) {
        return None;
    }
    Words::texts(message.content?).iter().rev().find_map(|text| Header::find(text))
}

/// What the model said to the human in one rollout line.
pub fn words(bytes: &[u8]) -> Option<Words> {
    let line: Line = serde_json::from_slice(bytes).ok()?;
    let said = line.kind == "response_item" && line.payload.role.as_deref() == Some("assistant");
    Words::from_blocks(line.payload.content.filter(|_| said)?, line.timestamp.as_deref())
}

/// Sessions whose rollout changed lately, newest first. Codex has no listing, so none is known to be alive.
pub fn sessions(env: Env, now: OffsetDateTime) -> Vec<Session> {
    let children =
        |folder: Utf8PathBuf| folder.read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path());
    // Every day's folder, because a resumed session keeps writing where it began.
    let mut recent: Vec<_> = (Host::Codex.folder(env).into_iter())
        .flat_map(|home| children(home.join("sessions")).flat_map(children).flat_map(children).flat_map(children))
        .filter_map(|rollout| Some((OffsetDateTime::from(rollout.metadata().ok()?.modified().ok()?), rollout)))
        .filter(|(changed, _)| now - *changed < RECENT)
        .collect();
    recent.sort();
    recent.into_iter().rev().filter_map(|(changed, rollout)| session(rollout, changed)).take(10).collect()
}

fn session(rollout: Utf8PathBuf, changed: OffsetDateTime) -> Option<Session> {
    let mut first = Vec::new();
    BufReader::new(files::open_regular(&rollout).ok()?.0.take(TAIL_BYTES)).read_until(b'\n', &mut first).ok()?;
    let first: Value = serde_json::from_slice(&first).ok()?;
    let about = &first["payload"];
    about["source"].get("subagent").is_none().then_some(Session {
        predates_install: false,
        host: Host::Codex,
        id: about["id"].as_str()?.into(),
        name: None,
        folder: about["cwd"].as_str()?.into(),
        activity: Activity::LastActive(changed),
        transcript: Some(rollout),
    })
}

/// User hooks and plain skills: a plugin loses its trust on every release, and its skills do not answer to `$afk`.
pub fn layout(env: Env, options: &Options) -> Result<Layout> {
    let home = Host::Codex.folder(env)?;
    let skill = |name: &str, text: &str| Folder {
        path: home.join("skills").join(name),
        files: vec![
            ("agents/openai.yaml", Some(include_str!("../../manifests/codex/openai.yaml").into())),
            ("SKILL.md", Some(text.into())),
        ],
        generated: &[],
    };
    Ok(Layout {
        folders: vec![
            skill("afk", include_str!("../../commands/afk.md")),
            skill("back", include_str!("../../commands/back.md")),
        ],
        hooks: Hooks::Shared(home.join("hooks.json"), options.programs.fill(include_str!("../../hooks/codex.json"))),
        next: "Start Codex and trust the new hooks when it asks, or in /hooks: it silently skips hooks that you have not \
               trusted. Then type $afk to leave and $back to return.",
    })
}

fn config(home: &Utf8Path) -> Result<Value> {
    let path = home.join("config.toml");
    let bytes = files::read(&path)?.unwrap_or_default();
    toml::from_slice(files::without_bom(&bytes))
        .map_err(|cause| Error::new("invalid_file", format!("cannot parse {path}: {}. Correct it.", cause.message())))
}

pub fn rivals(env: Env) -> Vec<Problem> {
    let Ok(home) = Host::Codex.folder(env) else { return Vec::new() };
    let skills = [Ok(home.join("skills")), env.home().map(|user| user.join(".agents/skills"))];
    let mut rivals: Vec<_> = skills.iter().flatten().flat_map(|skills| install::rival_skills(skills)).collect();
    let config = config(&home).unwrap_or_default();
    for (id, plugin) in config["plugins"].as_object().into_iter().flatten() {
        if id.starts_with("afkswitch@") && plugin["enabled"] != false {
            let what = format!("the Python AFKSwitch ({id}) also claims $afk and $back");
            rivals.push(Problem::new(what, format!("Run `codex plugin remove {id}`.")));
        }
    }
    rivals
}

/// Reads the trust records. Writing one is the human's decision, made in Codex.
pub fn obstacles(env: Env) -> Result<Vec<Problem>> {
    let home = Host::Codex.folder(env)?;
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
            for (h, handler) in handlers.filter(|(_, handler)| install::our_command(handler).is_some()) {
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
        found.push(Problem::new(what, "Start Codex and trust them when it asks, or in /hooks."));
    }
    Ok(found)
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
