//! Where a transcript leaves off.

use std::collections::HashSet;
use std::io;

use camino::Utf8Path;
use time::OffsetDateTime;

use super::reverse::{self, ReverseReader};
use crate::host_api::session::Sessions;
use crate::host_api::turn::{ToolCall, TurnEvent};

/// How far back the last record may lie, behind a host's bookkeeping and lines too long to read.
const SEARCH_BYTES: u64 = 32 << 20;
/// How far back from there the last words and the calls with no result are looked for.
const CONTEXT_BYTES: u64 = 256 * 1024;

#[derive(Default)]
pub struct LastTurn {
    pub end: End,
    /// Of the record that settled `end`.
    pub at: Option<OffsetDateTime>,
    pub last_words: Option<String>,
    /// Whether those words belong to the last turn.
    pub has_spoken: bool,
    pub last_call: Option<ToolCall>,
    /// The last turn's calls that have no result, the newest first.
    pub pending: Vec<(ToolCall, Option<OffsetDateTime>)>,
    pub has_subagents: bool,
    pub is_closed: bool,
    /// Whether the transcript goes on after the moment that was asked about.
    pub has_moved_on: bool,
}

#[derive(Default, PartialEq)]
pub enum End {
    #[default]
    NoTurn,
    MidTurn,
    /// On words that end the turn, unless the host is still busy with it.
    Words,
    Over,
    Interrupted,
    Failed(String),
}

/// The moment to read a transcript as of.
#[derive(Clone, Copy)]
pub struct AsOf {
    pub at: OffsetDateTime,
    /// A last prompt with no answer is the very command that is asking.
    pub is_asking: bool,
}

#[derive(Default)]
struct LastTurnReader {
    trail: LastTurn,
    is_over: bool,
    is_past_turn: bool,
    answered: HashSet<String>,
}

impl LastTurn {
    pub fn read(path: &Utf8Path, host: &dyn Sessions, as_of: Option<AsOf>) -> io::Result<Self> {
        let (mut file, mut reader) = (ReverseReader::open(path)?, LastTurnReader::default());
        let mut stop = file.unread.saturating_sub(SEARCH_BYTES);
        while file.unread > stop && !reader.has_enough() {
            let (unread, has_skipped) = (file.unread, file.has_skipped);
            let Some(block) = file.block()? else { break };
            let was_settled = reader.trail.end != End::NoTurn;
            for record in reverse::lines(block).filter_map(|line| host.events(line)) {
                if reader.trail.end == End::NoTurn && record.at.zip(as_of).is_some_and(|(at, as_of)| at > as_of.at) {
                    reader = LastTurnReader::default();
                    reader.trail.has_moved_on = true;
                    stop = unread.saturating_sub(SEARCH_BYTES);
                    continue;
                }
                for event in record.events.into_iter().rev() {
                    reader.add(event, record.at, as_of.is_some_and(|as_of| as_of.is_asking), has_skipped);
                }
                if reader.has_enough() {
                    break;
                }
            }
            if !was_settled && reader.trail.end != End::NoTurn {
                stop = file.unread.saturating_sub(CONTEXT_BYTES);
            }
        }
        Ok(reader.trail)
    }
}

impl LastTurnReader {
    /// Only a turn that is under way is read to its start, for the calls that have no result.
    fn has_enough(&self) -> bool {
        let knows_the_turn = match self.trail.end {
            End::Over | End::Failed(_) => true,
            End::Words | End::Interrupted => self.trail.last_call.is_some(),
            End::NoTurn | End::MidTurn => false,
        };
        self.trail.last_words.is_some() && (knows_the_turn || self.is_past_turn)
    }

    /// Marks come newest first. A line that was skipped may have been any earlier call's result.
    fn add(&mut self, event: TurnEvent, at: Option<OffsetDateTime>, is_asking: bool, has_skipped: bool) {
        let trail = &mut self.trail;
        let was_settled = trail.end != End::NoTurn;
        if !was_settled {
            trail.at = at;
            trail.end = match &event {
                TurnEvent::Closed => return trail.is_closed = true,
                TurnEvent::Over { has_subagents } => {
                    trail.has_subagents |= *has_subagents && !self.is_over;
                    return self.is_over = true;
                }
                // A turn in which the model did nothing, such as a compaction, leaves things as they were.
                TurnEvent::Prompt | TurnEvent::Woken if self.is_over || is_asking => return,
                TurnEvent::Failed(error) => End::Failed(error.clone()),
                TurnEvent::Interrupted => End::Interrupted,
                _ if self.is_over => End::Over,
                TurnEvent::Said { may_be_last: true, .. } => End::Words,
                _ => End::MidTurn,
            };
        }
        match event {
            TurnEvent::Said { text, .. } if trail.last_words.is_none() => {
                (trail.last_words, trail.has_spoken) = (Some(text), !self.is_past_turn);
            }
            TurnEvent::Answered { id, .. } => drop(self.answered.insert(id)),
            TurnEvent::Called(call) if !self.is_past_turn => {
                trail.last_call.get_or_insert_with(|| call.clone());
                if matches!(trail.end, End::MidTurn | End::Words) && !has_skipped && !self.answered.contains(&call.id) {
                    trail.pending.push((call, at));
                }
            }
            TurnEvent::Prompt | TurnEvent::Woken => self.is_past_turn = true,
            TurnEvent::Over { .. } | TurnEvent::Failed(_) | TurnEvent::Interrupted | TurnEvent::Closed => {
                self.is_past_turn |= was_settled
            }
            TurnEvent::Said { .. } | TurnEvent::Called(_) => {}
        }
    }
}
