//! `msg ring`: the hook by which a host watches a session's unread flag and wakes it. It only reads.

use crate::host_api::host::Host;
use crate::host_api::payload::Payload;
use crate::host_api::waking::WakeHookEvent;
use crate::presence::{state, unread_flag};
use crate::sys::env;

/// What the hook answers.
pub enum WakeHookOutput {
    /// This goes to standard output.
    Stdout(String),
    /// This goes to standard error, with the exit status that wakes the session.
    Wake(&'static str, u8),
}

pub fn answer(host: &Host, payload: &Payload) -> Option<WakeHookOutput> {
    let dir = env::state_dir().ok().filter(|dir| state::has_messaging(dir))?;
    match host.waking?.parse_hook?(payload)? {
        WakeHookEvent::ListingFiles { session, reply } => {
            Some(WakeHookOutput::Stdout(reply(&unread_flag::file(&dir, &session)?)))
        }
        // Other tools' files start this hook too.
        WakeHookEvent::FileChanged { session, file, status } => {
            let is_ours = file.ends_with(unread_flag::file(&dir, &session)?.strip_prefix(&dir).ok()?);
            let is_away = state::read(&dir).ok()?.absence().is_some();
            let line = unread_flag::wake_line(&dir, &session)?;
            if is_ours && is_away { Some(WakeHookOutput::Wake(line, status)) } else { None }
        }
    }
}
