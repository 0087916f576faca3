//! What a host offers the watch: a place to run it, and a way to wake a session that is idle.

use camino::{Utf8Path, Utf8PathBuf};

use super::payload::Payload;

/// How a host's model starts the watch, and how the host wakes an idle session.
pub struct Waking {
    /// Completes "start `afkswitch msg watch`".
    pub in_background: &'static str,
    /// This variable is "0" in a session that nobody attends, which a background task would keep alive.
    pub attended_variable: Option<&'static str>,
    /// Reads a payload for `afkswitch msg ring`. A host without that hook is woken by `Sessions::wake`.
    pub parse_hook: Option<fn(&Payload) -> Option<WakeHookEvent>>,
}

/// Why the host ran `afkswitch msg ring`.
pub enum WakeHookEvent {
    /// The host is making its list of files to watch for this session. `reply` makes the output that adds a file.
    ListingFiles { session: String, reply: fn(&Utf8Path) -> String },
    /// A watched file has changed. Exiting with `status` wakes the session.
    FileChanged { session: String, file: Utf8PathBuf, status: u8 },
}
