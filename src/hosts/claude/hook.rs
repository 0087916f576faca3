//! Claude Code's hook payloads.

use std::io::{BufRead, BufReader};

use camino::{Utf8Path, Utf8PathBuf};
use memchr::memmem::Finder;
use serde_json::Value;
use time::OffsetDateTime;

use super::transcript::{self, ClaudeLine, LineMessage, line};
use crate::host_api::event::{Audience, Hooks, Slash, Trigger, Typed};
use crate::host_api::payload::Payload;
use crate::hosts::lifecycle;
use crate::sys::{clock, files, text};

pub static HOOKS: Hooks = Hooks {
    names: &["claude"],
    sigil: '/',
    trigger,
    reply: lifecycle::reply,
    silence: "",
    transcript: Some(&transcript::FORMAT),
};

fn trigger(payload: &Payload, event: Option<&str>) -> Option<Trigger> {
    let mut trigger = lifecycle::trigger(payload, event, "PostToolBatch", |prompt| {
        lifecycle::split_command(prompt, '/').is_some() || text::after_word(prompt, "/loop").and_then(looped).is_some()
    })?;
    if let Audience::Subagent(format) = &mut trigger.audience {
        *format = Some(&transcript::SUBAGENT_FORMAT);
        // The payload names only the parent's transcript.
        let own =
            |(parent, id): (Utf8PathBuf, _)| parent.with_extension("").join(format!("subagents/agent-{id}.jsonl"));
        trigger.transcript = trigger.transcript.zip(payload.text("agent_id")).map(own);
    }
    Some(trigger)
}

/// Only an expansion counts. The same words reach UserPromptSubmit from scheduled wake-ups.
pub fn typed(payload: &Payload) -> Option<Typed> {
    const EVENT: &str = "UserPromptExpansion";
    if payload.text("hook_event_name")? != EVENT || lifecycle::is_subagent(payload) {
        return None;
    }
    let raw = payload.bytes("command_args").unwrap_or_default();
    let (slash, arguments) = match payload.text("command_name")?.as_str() {
        "loop" => (Slash::Phone, lifecycle::arguments(&raw, looped(&String::from_utf8_lossy(&raw))?)),
        name => (lifecycle::slash(name)?, raw),
    };
    let due = || wake_up_due(Utf8Path::new(&payload.text("transcript_path")?));
    let is_tick = slash == Slash::Phone && due().is_some_and(|due| clock::now() >= due);
    Some(Typed { slash, arguments, event: EVENT, session: payload.text("session_id"), is_tick })
}

/// From when a `/loop /afk` may be the model's own wake-up. Its payload is the same as a typed one's, so only the
/// transcript can tell: a ScheduleWakeup with that prompt, and no /loop since.
fn wake_up_due(transcript: &Utf8Path) -> Option<OffsetDateTime> {
    let needles = [r#""ScheduleWakeup""#, "<command-name>/loop<"].map(Finder::new);
    let lines = BufReader::new(files::open_regular(transcript).ok()?.0).split(b'\n').map_while(Result::ok);
    let mut due = None;
    for bytes in lines.filter(|bytes| needles.iter().any(|needle| needle.find(bytes).is_some())) {
        let Some(ClaudeLine { kind, timestamp, message: Some(LineMessage { content: Some(content), .. }), .. }) =
            line(&bytes)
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
    lifecycle::split_command(arguments, '/').filter(|(slash, _)| *slash == Slash::Afk).map(|(_, rest)| rest)
}

pub fn wake_steps(slash: Slash) -> String {
    let ask_back = if slash == Slash::Back { include_str!("../../../commands/wake-back.txt") } else { "" };
    [include_str!("../../../commands/wake.txt"), ask_back].concat()
}
