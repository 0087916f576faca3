//! The unread flag: a file in `rings/` for each session, which is not empty while that session has unread replies.
//! Claude Code watches the file, so the watch also uses it to wake a session after an error.

use camino::{Utf8Path, Utf8PathBuf};

use crate::sys::{clock, files};

const RETRY_PREFIX: &str = "retry ";
const RETRY_SECONDS: i64 = 30;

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

/// No host watches this file. It exists while the session has a reply that is not worth a wake, which is a pause.
pub fn quiet_file(state_dir: &Utf8Path, session_id: &str) -> Option<Utf8PathBuf> {
    Some(file(state_dir, session_id)?.with_extension("quiet"))
}

/// Whether the session should be told of unread replies at its next step.
pub fn has_unread(state_dir: &Utf8Path, session_id: &str) -> bool {
    is_set(state_dir, session_id) || quiet_file(state_dir, session_id).is_some_and(|file| file.exists())
}

/// Whether the session has unread replies that it is woken for.
pub fn is_set(state_dir: &Utf8Path, session_id: &str) -> bool {
    wake_line(state_dir, session_id) == Some(WAKE_LINE)
}

/// The line that the flag asks to have the session woken with, if any.
pub fn wake_line(state_dir: &Utf8Path, session_id: &str) -> Option<&'static str> {
    let value = files::read_at_most(&file(state_dir, session_id)?, 4096).ok()??;
    let Some(time) = value.strip_prefix(RETRY_PREFIX.as_bytes()) else {
        return if value.is_empty() { None } else { Some(WAKE_LINE) };
    };
    let age = clock::now().unix_timestamp().saturating_sub(str::from_utf8(time).ok()?.parse().ok()?);
    if (0..RETRY_SECONDS).contains(&age) { Some(RETRY_LINE) } else { None }
}

/// What a flag holds to ask for a retry. It has the time in it, so that it expires and nobody has to clear it.
#[cfg(feature = "msg")]
pub fn retry_value() -> String {
    format!("{RETRY_PREFIX}{}", clock::now().unix_timestamp())
}
