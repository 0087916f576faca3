//! A closing question that later turns have buried, though no human began them.

use super::backwards::{self, Backwards};
use super::lists;
use crate::host_api::mark::TurnMark;
use crate::host_api::session::{Session, Sessions};
use crate::presence::absence::Absence;

/// A task that ends, or a peer's message, makes a short turn.
const SEARCH_BYTES: u64 = 1 << 20;

pub fn question(session: &Session, host: &dyn Sessions, absence: &Absence) -> Option<String> {
    let mut file = Backwards::open(&session.transcript.as_ref()?.path).ok()?;
    let (stop, mut ends_a_turn) = (file.unread.saturating_sub(SEARCH_BYTES), false);
    while file.unread > stop {
        let records = backwards::lines(file.block().ok()??).filter_map(|line| host.marks(line));
        let records = records.filter(|it| it.at.zip(absence.until).is_none_or(|(at, until)| at <= until));
        for mark in records.flat_map(|it| it.marks.into_iter().rev()) {
            match mark {
                TurnMark::Prompt => return None,
                // The phone's ring wakes a session in the same way, and then the human has answered.
                TurnMark::Called(call) if call.text.contains("afkswitch msg wait") => return None,
                TurnMark::Woken => ends_a_turn = true,
                TurnMark::Said { text, .. } if std::mem::take(&mut ends_a_turn) => {
                    if let Some(question) = lists::closing_question(&text) {
                        return Some(question);
                    }
                }
                _ => {}
            }
        }
    }
    None
}
