//! A closing question that later turns have buried, though no human began them.

use super::decisions;
use super::reverse::{self, ReverseReader};
use crate::host_api::session::{Session, Sessions};
use crate::host_api::turn::TurnEvent;
use crate::presence::absence::Absence;

/// A task that ends, or a peer's message, makes a short turn.
const SEARCH_BYTES: u64 = 1 << 20;

pub fn question(session: &Session, host: &dyn Sessions, absence: &Absence) -> Option<String> {
    let mut file = ReverseReader::open(&session.transcript.as_ref()?.path).ok()?;
    let (stop, mut ends_a_turn) = (file.unread.saturating_sub(SEARCH_BYTES), false);
    while file.unread > stop {
        let records = reverse::lines(file.block().ok()??).filter_map(|line| host.events(line));
        let records = records.filter(|it| it.at.zip(absence.until).is_none_or(|(at, until)| at <= until));
        for event in records.flat_map(|it| it.events.into_iter().rev()) {
            match event {
                TurnEvent::Prompt => return None,
                // The phone's ring wakes a session in the same way, and then the human has answered.
                TurnEvent::Called(call) if call.text.contains("afkswitch msg wait") => return None,
                TurnEvent::Woken => ends_a_turn = true,
                TurnEvent::Said { text, .. } if std::mem::take(&mut ends_a_turn) => {
                    if let Some(question) = decisions::closing_question(&text) {
                        return Some(question);
                    }
                }
                _ => {}
            }
        }
    }
    None
}
