//! Keeping a session's unread flag in step with its thread. A change of that flag is what wakes Claude Code, and
//! `presence-hook` tells a busy session of it after each step.

use std::fs::{self, File};
use std::time::Duration;

use camino::Utf8Path;

use super::thread_files::SessionKey;
use crate::msg::protocol::session_thread::SessionThread;
use crate::presence::unread_flag;
use crate::sys::clock;
use crate::sys::files::{self, Durability, Mode};

/// Notes that the session is running a command which will print its replies. While the result is held, the flag is
/// not set, since a wake would only cost the session a turn.
pub fn hold_back_flag(dir: &Utf8Path, key: &SessionKey) -> Option<File> {
    files::lock(&key.path(dir, "waiting"), Duration::from_millis(20)).ok()
}

/// What the session's flag should hold, if it should be set.
pub fn wanted_flag(dir: &Utf8Path, key: &SessionKey, thread: &SessionThread) -> Option<String> {
    let flag = thread.unread_flag(clock::now_millis())?;
    if files::is_locked(&key.path(dir, "waiting")) { None } else { Some(flag) }
}

/// Whether the flag holds this value, or cannot exist because the session's id is no file name.
pub fn flag_holds(dir: &Utf8Path, session: &str, value: &str) -> bool {
    unread_flag::file(dir, session)
        .is_none_or(|file| files::read(&file).is_ok_and(|held| held.as_deref() == Some(value.as_bytes())))
}

/// Sets or clears the flag of the thread's session, and clears that of the session which had the thread before.
pub(super) fn update_flag(dir: &Utf8Path, key: &SessionKey, thread: &SessionThread) {
    let Some(session) = &thread.owner.session else { return };
    if let Some(former) = thread.owner.former.last()
        && former != session
    {
        clear_flag(dir, former);
    }
    match wanted_flag(dir, key, thread) {
        Some(value) => write_flag(dir, session, &value),
        None => clear_flag(dir, session),
    }
    if let Some(file) = unread_flag::quiet_file(dir, session) {
        if thread.has_quiet_pause() {
            let _ = files::write_with(&file, b"", Mode::Private, Durability::None);
        } else {
            let _ = fs::remove_file(file);
        }
    }
}

/// Wakes a host that watches the flag, after an error that may have passed. A flag for unread replies wakes it anyway.
pub fn set_retry_flag(dir: &Utf8Path, session: &str) {
    if !unread_flag::is_set(dir, session) {
        write_flag(dir, session, &unread_flag::retry_value());
    }
}

fn clear_flag(dir: &Utf8Path, session: &str) {
    if unread_flag::is_set(dir, session) {
        write_flag(dir, session, "");
    }
}

/// The watch compares each flag with its thread every second, so it mends a write that fails or is lost.
fn write_flag(dir: &Utf8Path, session: &str, value: &str) {
    if let Some(file) = unread_flag::file(dir, session) {
        let _ = files::write_with(&file, value.as_bytes(), Mode::Private, Durability::None);
    }
}
