//! What a host offers the watch: a place to run it, and a way to wake a session that is idle.

use camino::{Utf8Path, Utf8PathBuf};

use super::payload::Payload;

pub struct Waking {
    /// Completes "start `afkswitch msg watch`".
    pub in_background: &'static str,
    /// Is "0" in a session that nobody attends, which a background task would keep alive.
    pub attended_variable: Option<&'static str>,
    /// Reads a payload for `afkswitch msg ring`. A host without it is woken by `Sessions::wake`.
    pub bell: Option<fn(&Payload) -> Option<Bell>>,
}

pub enum Bell {
    /// `watch` makes the reply that has the host watch a file.
    Started { session: String, watch: fn(&Utf8Path) -> String },
    /// Exiting with `status` wakes the session.
    Changed { session: String, file: Utf8PathBuf, status: u8 },
}
