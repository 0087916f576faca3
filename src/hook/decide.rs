//! Decides whether the hook gives the notice, from the state, the event and the transcript's tail. It does no I/O.

use time::Duration;

use crate::host_api::event::{Event, Start};
use crate::host_api::transcript::{ScanFor, Tail};
use crate::presence::notice::Header;
use crate::presence::state::State;

/// Whether to give the notice. `tail` is called only if the answer depends on it, and gives `None` when there is no
/// transcript.
pub fn speaks(state: &State, event: Event, tail: impl FnOnce(ScanFor) -> Option<Tail>) -> bool {
    let is_away = state.is_away();
    match event {
        Event::NotOurs => return false,
        Event::ModelCall | Event::Start(Start::Fresh) => return is_away,
        // A fork inherits its parent's notices, and its own transcript may not show them.
        Event::Start(Start::Fork) => return true,
        // The compaction may have dropped the notice, and the transcript does not show it yet.
        Event::Start(Start::Compact) if is_away => return true,
        // Any notice that a subagent inherited is worded for its parent, so it needs its own.
        Event::Start(Start::Subagent) if is_away => return true,
        Event::Start(Start::Compact | Start::Resume | Start::Subagent) | Event::Prompt | Event::AfterTools => {}
    }
    let Some(tail) = tail(if is_away { ScanFor::Notices } else { ScanFor::NoticesAndHooks }) else {
        // With no transcript to remember by, the notice would repeat after every tool call.
        return is_away && event != Event::AfterTools;
    };
    match (is_away, &tail.newest_notice) {
        (true, Some(header)) => tail.is_compacted || *header != Header::of(state),
        (true, None) => true,
        // A compaction's summary may still say that the human is away, so a compaction changes nothing here.
        (false, Some(header)) => header.says_away(),
        // An away notice may lie before the tail, unless a hook has run since the return. `since` is cut to the second,
        // so the return may have been up to a second later.
        (false, None) => {
            let returned = state.since.at.saturating_add(Duration::SECOND);
            !tail.is_whole && tail.hook_ran_after.is_none_or(|oldest| oldest <= returned)
        }
    }
}
