//! Presence, as messaging needs it.

use std::time::{Duration, Instant};

use camino::Utf8Path;

use crate::msg::protocol::signals::CurrentAbsence;
use crate::msg::protocol::types::Millis;
use crate::presence::absence::Absence;
use crate::presence::state::{self, Found};
use crate::sys::clock;
use crate::sys::error::{Error, ErrorCode, Result};

/// The absence under way. A state that cannot be read is an error, since it does not say that the human is present.
pub fn departure(dir: &Utf8Path) -> Result<Option<CurrentAbsence>> {
    let (found, path) = (state::read(dir)?, state::file(dir));
    if let Found::Malformed(problem) = &found {
        let what = format!("nobody can tell whether the human is away, because {path} is malformed: {problem}");
        return Err(Error::new(
            ErrorCode::InvalidFile,
            what,
            "Their next /afk or /back repairs it. Until then, put off what needs them.",
        ));
    }
    Ok(found.absence().map(|state| {
        let since = clock::millis(state.since.at);
        let written = path.metadata().and_then(|file| file.modified()).map_or(since, clock::millis);
        CurrentAbsence { id: state.since.text.clone(), since, written }
    }))
}

/// The last absence, and when it ended.
pub fn returned(dir: &Utf8Path) -> Option<(String, Millis)> {
    let last = Absence::latest(dir, state::read(dir).ok()?.state()?)?;
    Some((last.since.text, clock::millis(last.until?)))
}

/// Sleeps until `deadline`, or until the human is present. Returns whether they are still away.
pub fn sleep_while_away(dir: &Utf8Path, deadline: Instant) -> Result<bool> {
    while departure(dir)?.is_some() {
        let Some(left) = deadline.checked_duration_since(Instant::now()) else { return Ok(true) };
        std::thread::sleep(left.min(Duration::from_millis(100)));
    }
    Ok(false)
}

/// Calls `end` that long after `back`, even while a request hangs. Whatever is stored survives that as it does a kill.
pub fn after_return(dir: &Utf8Path, grace: Duration, end: impl FnOnce() + Send + 'static) {
    let dir = dir.to_owned();
    std::thread::spawn(move || {
        loop {
            let was_present = departure(&dir) == Ok(None);
            std::thread::sleep(if was_present { grace } else { Duration::from_millis(200) });
            if was_present && departure(&dir) == Ok(None) {
                return end();
            }
        }
    });
}
