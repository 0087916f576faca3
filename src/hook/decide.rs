//! When the hook speaks: a pure function of the state, the event and the transcript's tail.

use time::Duration;

use crate::host_api::event::{Event, Start};
use crate::host_api::transcript::{ScanFor, Tail};
use crate::presence::notice::Header;
use crate::presence::state::State;

/// `tail` gives `None` when there is no transcript, and is called only if the answer depends on it.
pub fn speaks(state: &State, event: Event, tail: impl FnOnce(ScanFor) -> Option<Tail>) -> bool {
    let away = state.is_away();
    match event {
        Event::NotOurs => return false,
        Event::ModelCall | Event::Start(Start::Fresh) => return away,
        // A fork inherits its parent's notices, and its own transcript may not show them.
        Event::Start(Start::Fork) => return true,
        // The compaction is not on disk yet.
        Event::Start(Start::Compact) if away => return true,
        // A notice that it inherited is in the words for its parent.
        Event::Start(Start::Subagent) if away => return true,
        Event::Start(Start::Compact | Start::Resume | Start::Subagent) | Event::Prompt | Event::AfterTools => {}
    }
    let Some(tail) = tail(if away { ScanFor::Notices } else { ScanFor::NoticesAndHooks }) else {
        // With no transcript to remember by, the notice would repeat after every tool call.
        return away && event != Event::AfterTools;
    };
    match (away, &tail.newest_notice) {
        (true, Some(header)) => tail.is_compacted || *header != Header::of(state),
        (true, None) => true,
        // A summary may have kept the absence, so a compaction changes nothing here.
        (false, Some(header)) => header.says_away(),
        // An away notice may have scrolled out. `since` is cut to the second, hence the margin.
        (false, None) => {
            let returned = state.since.at.saturating_add(Duration::SECOND);
            !tail.is_whole && tail.hook_ran_after.is_none_or(|oldest| oldest <= returned)
        }
    }
}
