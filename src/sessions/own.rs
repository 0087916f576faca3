//! What a command can learn of the session that runs it, from that session's transcript alone.

use time::OffsetDateTime;

use super::transcript::{Extent, Transcript};
use crate::host_api::host::Host;
use crate::sys::clock;

/// When the session last ended a turn on a question, if it has since the human's last prompt.
pub fn last_closing_question_at(host: &Host, session_id: &str) -> Option<OffsetDateTime> {
    let sessions = host.sessions?;
    let extent = Extent { since: Some(clock::now()), until: None };
    let transcript = Transcript::read(&sessions.transcript_of(session_id)?, &[], sessions, extent);
    transcript.conversation.ok()?.last_asking_turn()?.at
}
