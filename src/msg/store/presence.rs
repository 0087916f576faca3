//! The human's presence, in the form that messaging needs.

use std::time::Duration;

use camino::Utf8Path;

use crate::msg::protocol::absence::{CurrentAbsence, EndedAbsence};
use crate::msg::protocol::ids::AbsenceId;
use crate::presence::absence::Absence;
use crate::presence::state::{self, Found};
use crate::sys::clock;
use crate::sys::error::{Error, ErrorCode, Result};

/// The absence under way. A state that cannot be read is an error, since it does not say that the human is present.
pub fn current_absence(dir: &Utf8Path) -> Result<Option<CurrentAbsence>> {
    let found = state::read(dir)?;
    let path = state::file(dir);
    if let Found::Malformed(problem) = &found {
        return Err(Error::new(
            ErrorCode::InvalidFile,
            format!("nobody can tell whether the human is away, because {path} is malformed: {problem}"),
            "Their next /afk or /back repairs it. Until then, put off what needs them.",
        ));
    }
    let Some(state) = found.absence() else { return Ok(None) };
    let since = clock::millis(state.since.at);
    let written = path.metadata().and_then(|file| file.modified()).map_or(since, clock::millis);
    Ok(Some(CurrentAbsence { id: AbsenceId::new(&state.since.text), since, written }))
}

/// The last absence, if it is over and on record.
pub fn last_absence(dir: &Utf8Path) -> Option<EndedAbsence> {
    let last = Absence::latest(dir, state::read(dir).ok()?.state()?)?;
    let until = clock::millis(last.until?);
    Some(EndedAbsence { id: AbsenceId::new(last.since.text), since: clock::millis(last.since.at), until })
}

/// Whether the state can be read, and says that the human is present.
pub fn is_present(dir: &Utf8Path) -> bool {
    current_absence(dir) == Ok(None)
}

/// Calls `end` on another thread once the human has been back for `grace`, even if a request hangs. What is stored
/// survives an exit at that moment as it survives a kill.
pub fn after_return(dir: &Utf8Path, grace: Duration, end: impl FnOnce() + Send + 'static) {
    let dir = dir.to_owned();
    std::thread::spawn(move || {
        loop {
            let was_present = is_present(&dir);
            std::thread::sleep(if was_present { grace } else { Duration::from_millis(200) });
            if was_present && is_present(&dir) {
                return end();
            }
        }
    });
}
