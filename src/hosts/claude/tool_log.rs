//! MCP calls in Claude Code's transcripts: a `tool_use` block, and on a later line its `tool_result`.

use std::io::{self, BufRead, BufReader};

use camino::Utf8Path;
use memchr::memmem;
use serde::Deserialize;
use serde_json::Value;
use time::OffsetDateTime;

use super::setup;
use crate::host_api::file_stamp::{FileStamp, children};
use crate::host_api::tool_use::ToolUse;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{clock, files};

#[derive(Deserialize)]
struct Exchange {
    timestamp: String,
    message: Blocks,
}

#[derive(Deserialize)]
struct Blocks {
    content: Vec<Value>,
}

/// A session that moved to another project may have left an older file behind.
pub fn transcript_in(projects: &Utf8Path, session: &str) -> Option<FileStamp> {
    let files = children(projects).filter_map(|project| FileStamp::of(&project.join(format!("{session}.jsonl"))));
    files.max_by_key(|file| file.changed)
}

/// Claude Code's [`crate::host_api::tool_use::ToolLog`].
pub fn read(session: &str, tools: &[&str], since: OffsetDateTime) -> Result<Vec<ToolUse>> {
    let projects = setup::folder()?.join("projects");
    let own = transcript_in(&projects, session).ok_or_else(|| {
        let what = format!("this session has no transcript in {projects}, so its tool calls cannot be read");
        Error::new(
            ErrorCode::NoTranscript,
            what,
            "Start it without --no-session-persistence, or use another transport.",
        )
    })?;
    let subagents = FileStamp::all_in(&own.path.with_extension("").join("subagents"));
    let mut uses = Vec::new();
    for file in subagents.chain([own]).filter(|file| file.has_changed_since(since)) {
        let found = files::open_regular(&file.path).and_then(|(opened, _)| scan(BufReader::new(opened), tools));
        uses.extend(found.map_err(|cause| Error::read(&file.path, cause))?);
    }
    uses.retain(|used| used.at >= since);
    uses.sort_by_key(|used| used.at);
    Ok(uses)
}

fn scan(transcript: impl BufRead, tools: &[&str]) -> io::Result<Vec<ToolUse>> {
    // Each call that has no result yet is kept as its id, its tool and its arguments.
    let mut open = Vec::<(String, String, Value)>::new();
    let mut finished = Vec::new();
    for line in transcript.split(b'\n') {
        let line = line?;
        let mut wanted = tools.iter().copied().chain(open.iter().map(|(id, ..)| &**id));
        if !wanted.any(|word| memmem::find(&line, word.as_bytes()).is_some()) {
            continue;
        }
        let Ok(Exchange { timestamp, message }) = serde_json::from_slice(&line) else { continue };
        let Some(at) = clock::parse(&timestamp) else { continue };
        for block in message.content {
            let text = |field: &str| block[field].as_str().unwrap_or_default().to_owned();
            let name = text("name");
            if block["type"] == "tool_use" && name.starts_with("mcp__") && tools.iter().any(|tool| name.ends_with(tool))
            {
                open.push((text("id"), name, block["input"].clone()));
            } else if let Some(index) = open.iter().position(|(id, ..)| block["tool_use_id"] == **id) {
                let (id, tool, arguments) = open.swap_remove(index);
                // The host may add its own reminders, as further blocks or after the text.
                let output = block["content"][0]["text"].as_str().map_or_else(|| text("content"), Into::into);
                let result = if block["is_error"] == true { Err(output) } else { Ok(output) };
                finished.push(ToolUse { id, tool, arguments, at, result });
            }
        }
    }
    Ok(finished)
}
