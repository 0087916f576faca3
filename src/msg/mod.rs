//! `afkswitch msg`: a session's line to the human's phone. The binary does the protocol, and a model only supplies words.

mod answer;
mod config;
mod hear;
mod imessage;
mod outbox;
mod phone;
mod registry;
pub mod setup;
mod slack;
mod store;
mod thread;
mod transport;
pub mod verbs;
pub mod watch;

use std::time::{Duration, Instant};

use camino::Utf8Path;

pub use self::config::folder as config_folder;
pub use self::transport::Kind;

use crate::presence::absence::Absence;
use crate::presence::state;
use crate::sessions::brief::{PhoneItem, Unsettled};
use crate::sys::env;
use crate::sys::error::{Error, Result};

#[cfg(fuzzing)]
pub use self::{imessage::body::decode as decode_body, slack::text as slack_text};

/// The absence under way, known by when it began.
fn absence(dir: &Utf8Path) -> Result<Option<String>> {
    Ok(state::read(dir)?.absence().map(|state| state.since.text.clone()))
}

/// Sleeps until `deadline`, or until the human is present. Returns whether they are still away.
fn sleep_while_away(dir: &Utf8Path, deadline: Instant) -> Result<bool> {
    while absence(dir)?.is_some() {
        let Some(left) = deadline.checked_duration_since(Instant::now()) else { return Ok(true) };
        std::thread::sleep(left.min(Duration::from_millis(100)));
    }
    Ok(false)
}

/// The questions of this absence that have had no reply.
pub fn open_questions(absence: &Absence) -> Vec<PhoneItem> {
    let threads = env::state_dir().map(|dir| store::all(&dir)).unwrap_or_default();
    let of_thread = |thread: thread::Thread| {
        thread.questions.into_iter().map(move |question| PhoneItem {
            session: None,
            label: thread.label.clone(),
            kind: Unsettled::Question { is_posted: question.posted.is_some(), text: question.text },
        })
    };
    threads.into_iter().filter(|thread| thread.absence == absence.since.text).flat_map(of_thread).collect()
}

/// Frees what the absence held. A failure is harmless, since a claim also lapses with the absence that it names.
pub fn end_absence() {
    let _ = registry::lapse_all();
}

/// The named transport or else the default one, checked as far as is possible without the network.
pub fn usable(name: Option<&str>) -> Result<&'static str> {
    let kind = name.map_or_else(Kind::preferred, Kind::named)?;
    kind.connect().map(|_| kind.name())
}

pub fn is_set_up() -> bool {
    env::state_dir().is_ok_and(|dir| state::has_messaging(&dir))
}

/// For `doctor`. Nothing unless a setup has succeeded.
pub fn checks() -> Vec<Result<String>> {
    if !is_set_up() {
        return Vec::new();
    }
    let usable = usable(None).map(|name| format!("{name} is set up; nothing was sent to check it"));
    let mut checks = vec![usable];
    if env::which("afkswitch").is_none() {
        let what = "agents run `afkswitch msg` by name, and afkswitch is not on PATH";
        checks.push(Err(Error::broken(what, "Add its folder to PATH.")));
    }
    checks
}
