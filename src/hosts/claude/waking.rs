//! Claude Code watches a file for each session, and an `asyncRewake` hook that exits 2 starts a turn.

use camino::Utf8Path;
use serde_json::json;

use crate::host_api::payload::Payload;
use crate::host_api::waking::{WakeHookEvent, Waking};

pub static WAKING: Waking = Waking {
    in_background: "with run_in_background",
    attended_variable: Some("CLAUDE_CODE_SESSION_ATTENDED"),
    parse_hook: Some(parse_hook),
};

fn parse_hook(payload: &Payload) -> Option<WakeHookEvent> {
    let session = payload.text("session_id")?;
    Some(match &*payload.text("hook_event_name")? {
        "SessionStart" => WakeHookEvent::ListingFiles { session, reply: |file| watch_paths("SessionStart", file) },
        // If any tool has a hook for this event, the host replaces its list with what those hooks return.
        "CwdChanged" => WakeHookEvent::ListingFiles { session, reply: |file| watch_paths("CwdChanged", file) },
        "FileChanged" => WakeHookEvent::FileChanged { session, file: payload.text("file_path")?.into(), status: 2 },
        _ => return None,
    })
}

fn watch_paths(event: &str, file: &Utf8Path) -> String {
    json!({"hookSpecificOutput": {"hookEventName": event, "watchPaths": [file]}}).to_string()
}
