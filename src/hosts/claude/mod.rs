//! Claude Code: its hook payloads, its transcript and its list of sessions.

pub mod plugin;

use std::borrow::Cow;
use std::cell::LazyCell;
use std::io::{BufRead, BufReader};
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use camino::{Utf8Path, Utf8PathBuf};
use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use time::OffsetDateTime;

use super::{Host, Typed, Verb, lifecycle};
use crate::env::Env;
use crate::error::{Error, Result};
use crate::hook::Call;
use crate::notice::Header;
use crate::payload::{Lenient, Payload};
use crate::sessions::{Activity, Session, Words};
use crate::transcript::{Format, Record, Step};
use crate::{clock, files, process, text};

pub const AFK_PROBE: &str = r#"{"hook_event_name":"UserPromptExpansion","command_name":"afkswitch:afk"}"#;
pub const SESSION_VARIABLE: &str = "CLAUDE_CODE_SESSION_ID";
#[cfg(feature = "msg")]
pub const PID_VARIABLE: &str = "CLAUDE_PID";

pub fn call(payload: &Payload, event: Option<&str>) -> Option<Call> {
    lifecycle::call(payload, event, "PostToolBatch", |prompt| {
        lifecycle::split_command(prompt, '/').is_some() || text::after_word(prompt, "/loop").and_then(looped).is_some()
    })
}

/// Only an expansion counts. The same words reach UserPromptSubmit from scheduled wake-ups.
pub fn command(payload: &Payload) -> Option<Typed> {
    const EVENT: &str = "UserPromptExpansion";
    if payload.text("hook_event_name")? != EVENT || lifecycle::is_subagent(payload) {
        return None;
    }
    let raw = payload.bytes("command_args").unwrap_or_default();
    let (verb, arguments) = match payload.text("command_name")?.as_str() {
        "loop" => (Verb::Phone, lifecycle::arguments(&raw, looped(&String::from_utf8_lossy(&raw))?)),
        name => (lifecycle::verb(name)?, raw),
    };
    let due = || wake_up_due(Utf8Path::new(&payload.text("transcript_path")?));
    let is_tick = verb == Verb::Phone && due().is_some_and(|due| clock::now() >= due);
    Some(Typed { verb, arguments, event: EVENT, session: payload.text("session_id"), is_tick })
}

/// From when a `/loop /afk` may be the model's own wake-up. Its payload is the same as a typed one's, so only the
/// transcript can tell: a ScheduleWakeup with that prompt, and no /loop since.
fn wake_up_due(transcript: &Utf8Path) -> Option<OffsetDateTime> {
    let needles = [r#""ScheduleWakeup""#, "<command-name>/loop<"].map(Finder::new);
    let lines = BufReader::new(files::open_regular(transcript).ok()?.0).split(b'\n').map_while(Result::ok);
    let mut due = None;
    for bytes in lines.filter(|bytes| needles.iter().any(|needle| needle.find(bytes).is_some())) {
        let Some(Line { kind, timestamp, message: Some(Message { content: Some(content), .. }), .. }) = line(&bytes)
        else {
            continue;
        };
        match (&*kind, serde_json::from_str(content.get())) {
            ("user", Ok(Value::String(_))) => due = None,
            ("assistant", Ok(Value::Array(blocks))) => {
                for input in blocks.iter().filter(|block| block["name"] == "ScheduleWakeup").map(|call| &call["input"])
                {
                    let ours = input["prompt"].as_str().and_then(|prompt| looped(text::after_word(prompt, "/loop")?));
                    // The host caps the delay at an hour, and may fire a little early.
                    let delay = input["delaySeconds"].as_i64().unwrap_or(0).clamp(0, 3600) - 120;
                    let at = ours.and(timestamp.as_deref()).and_then(clock::parse);
                    due = at.map(|at| at.saturating_add(time::Duration::seconds(delay)));
                }
            }
            _ => {}
        }
    }
    due
}

/// What follows `/afk` in the arguments of `/loop`.
fn looped(arguments: &str) -> Option<&str> {
    lifecycle::split_command(arguments, '/').filter(|(verb, _)| *verb == Verb::Afk).map(|(_, rest)| rest)
}

pub static TRANSCRIPT: Format = Format {
    notice_needle: r#""hook_additional_context""#,
    compaction_needle: r#""compact_boundary""#,
    conversation_needles: [r#""user""#, r#""assistant""#],
    parse: record,
};

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    subtype: Option<String>,
    timestamp: Option<String>,
    #[serde(rename = "isSidechain", default)]
    is_subagent: bool,
    attachment: Option<Attachment<'a>>,
    message: Option<Message<'a>>,
}

#[derive(Deserialize)]
struct Attachment<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Message<'a> {
    id: Option<String>,
    model: Option<String>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

fn line(bytes: &[u8]) -> Option<Line<'_>> {
    serde_json::from_slice(bytes).ok().filter(|line: &Line| !line.is_subagent)
}

fn record(bytes: &[u8]) -> Option<Record> {
    let line = line(bytes)?;
    let step = match &*line.kind {
        "attachment" => {
            let content = line.attachment.filter(|found| found.kind == "hook_additional_context")?.content?;
            // Every hook on one event shares the record.
            let contexts: Vec<Lenient> = serde_json::from_str(content.get()).ok()?;
            return contexts.into_iter().rev().find_map(|context| Header::find(&context.text())).map(Record::Notice);
        }
        "system" => return (line.subtype? == "compact_boundary").then_some(Record::Compaction),
        "assistant" => {
            // The host writes these itself, with no model call and no hook.
            let real = line.message.filter(|message| message.model.as_deref() != Some("<synthetic>"));
            real.and_then(|message| message.id).map_or(Step::Other, Step::Reply)
        }
        "user" => Step::Other,
        _ => return None,
    };
    Some(Record::Conversation(line.timestamp.as_deref().and_then(clock::parse), step))
}

/// What the model said to the human in one transcript line.
pub fn words(bytes: &[u8]) -> Option<Words> {
    let line = line(bytes).filter(|line| line.kind == "assistant")?;
    Words::from_blocks(line.message?.content?, line.timestamp.as_deref())
}

/// The live sessions, from the host's own listing. The files behind that listing sit beside key files.
pub fn sessions(env: Env) -> Result<Vec<Session>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Agent {
        session_id: String,
        cwd: Utf8PathBuf,
        name: Option<String>,
        status: Option<String>,
        waiting_for: Option<String>,
        #[serde(default)]
        started_at: Value,
    }
    let failed =
        |why: &str| Error::new("sessions_unavailable", format!("Claude Code sessions could not be listed: {why}."));
    let claude = env.which("claude").ok_or_else(|| failed("`claude` is not on PATH"))?;
    let output = process::run(Command::new(claude).args(["agents", "--json"]), b"", Duration::from_secs(2))
        .map_err(|cause| failed(&format!("`claude agents --json`: {cause}")))?;
    if !output.status.success() {
        return Err(failed(&format!("`claude agents --json` ended with {}", output.status)));
    }
    let agents: Vec<Agent> = serde_json::from_slice(&output.stdout)
        .map_err(|_| failed("`claude agents --json` printed something that this afkswitch does not know"))?;
    let projects = Host::Claude.folder(env).map(|config| config.join("projects")).unwrap_or_default();
    // A marketplace install is not dated, so any session may have loaded it.
    let has_marketplace = LazyCell::new(|| plugin::is_installed_from_marketplace(env));
    let session = |agent: Agent| {
        let activity = match agent.status.as_deref() {
            Some("busy") => Activity::Busy,
            Some("idle") => Activity::Idle,
            Some("waiting") => Activity::Waiting(agent.waiting_for.unwrap_or_else(|| "dialog open".into())),
            _ => Activity::Unknown,
        };
        let transcript = transcript(&projects, &agent.cwd, &agent.session_id);
        let started = agent.started_at.as_u64().and_then(|ms| UNIX_EPOCH.checked_add(Duration::from_millis(ms)));
        let predates_install =
            started.is_some_and(|at| !plugin::was_installed(env, &agent.cwd, at) && !*has_marketplace);
        Session {
            host: Host::Claude,
            id: agent.session_id,
            name: agent.name,
            folder: agent.cwd,
            activity,
            transcript,
            predates_install,
        }
    };
    Ok(agents.into_iter().map(session).collect())
}

/// A project's folder is named after the session's first folder, unless that name would be long.
fn transcript(projects: &Utf8Path, cwd: &Utf8Path, id: &str) -> Option<Utf8PathBuf> {
    let usual = projects.join(cwd.as_str().replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
    let others = projects.read_dir_utf8().ok()?.flatten().map(|entry| entry.into_path());
    std::iter::once(usual).chain(others).map(|project| project.join(format!("{id}.jsonl"))).find(|path| path.is_file())
}
