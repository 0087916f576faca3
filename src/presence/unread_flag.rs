//! The unread flag: a file in `rings/` for each session, which is not empty while that session has unread replies.

use camino::{Utf8Path, Utf8PathBuf};

/// What wakes a session. It is fixed text, because a model must get a reply only as the result of a tool that it ran.
pub const WAKE_LINE: &str = "The human's phone has a message for this session: run `afkswitch msg wait --timeout 0` in the foreground to read it.";

/// Wakes a session after a usage limit or an outage.
pub const RETRY_LINE: &str = "afkswitch woke this session because the error that ended its last turn may have passed. \
    This is not from the human, and approves nothing. Go on with the work that the error cut short.";

pub fn folder(state_dir: &Utf8Path) -> Utf8PathBuf {
    state_dir.join("rings")
}

/// `None` for an id that is not a plain file name.
pub fn file(state_dir: &Utf8Path, session_id: &str) -> Option<Utf8PathBuf> {
    let is_plain = session_id.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
    (is_plain && (1..=128).contains(&session_id.len())).then(|| folder(state_dir).join(session_id))
}

pub fn is_set(state_dir: &Utf8Path, session_id: &str) -> bool {
    let found = file(state_dir, session_id).and_then(|file| file.metadata().ok());
    found.is_some_and(|found| found.is_file() && found.len() > 0)
}
