//! Claude Code watches a file for each session, and an `asyncRewake` hook that exits 2 starts a turn.

use serde_json::json;

use crate::host_api::payload::Payload;
use crate::host_api::waking::{Bell, Waking};

pub static WAKING: Waking = Waking {
    in_background: "with run_in_background",
    attended_variable: Some("CLAUDE_CODE_SESSION_ATTENDED"),
    bell: Some(bell),
};

fn bell(payload: &Payload) -> Option<Bell> {
    let session = payload.text("session_id")?;
    match &*payload.text("hook_event_name")? {
        "SessionStart" => Some(Bell::Started {
            session,
            watch: |file| {
                json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "watchPaths": [file]}}).to_string()
            },
        }),
        "FileChanged" => Some(Bell::Changed { session, file: payload.text("file_path")?.into(), status: 2 }),
        _ => None,
    }
}
