//! What the brief needs to know of an absence, kept beside the state because that format is fixed.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::state::State;
use crate::sys::clock::{self, Stamp};
use crate::sys::error::Result;
use crate::sys::files::{self, Mode};

pub struct Absence {
    pub since: Stamp,
    /// `None` while it lasts.
    pub until: Option<OffsetDateTime>,
    /// The sessions that were in mid-turn as it began, by id, with the Unix time of their last write.
    /// One that dies in that step writes nothing in the absence.
    pub at_work: BTreeMap<String, i64>,
}

#[derive(Serialize, Deserialize)]
struct Kept {
    since: String,
    until: Option<String>,
    #[serde(default)]
    at_work: BTreeMap<String, i64>,
}

fn file(dir: &Utf8Path) -> Utf8PathBuf {
    dir.join("absence.json")
}

fn kept(dir: &Utf8Path) -> Option<Kept> {
    files::read_json(&file(dir)).ok()?
}

impl Absence {
    /// The one that `away` is the state of.
    pub fn of(dir: &Utf8Path, away: &State) -> Self {
        let at_work = kept(dir).filter(|kept| kept.since == away.since.text).map(|kept| kept.at_work);
        Self { since: away.since.clone(), until: None, at_work: at_work.unwrap_or_default() }
    }

    /// The one under way, or else the last.
    pub fn latest(dir: &Utf8Path, state: &State) -> Option<Self> {
        if state.is_away() {
            return Some(Self::of(dir, state));
        }
        let kept = kept(dir)?;
        // Another program may have ended a later one.
        let until = clock::parse(&kept.until?).filter(|until| until.truncate_to_second() == state.since.at)?;
        Some(Self { since: Stamp::parse(kept.since)?, until: Some(until), at_work: kept.at_work })
    }

    /// The caller holds the state's lock.
    pub fn keep(&self, dir: &Utf8Path) -> Result<()> {
        let until = self.until.and_then(|until| until.format(&Rfc3339).ok());
        let kept = Kept { since: self.since.text.clone(), until, at_work: self.at_work.clone() };
        files::write(&file(dir), files::pretty_json(&kept).as_bytes(), Mode::Private)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_3faf305_loads_whole() {
        let text = include_str!(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/integration/msg/stored/3faf305/every_field/absence.json"
        ));
        assert_eq!(files::pretty_json(&serde_json::from_str::<Kept>(text).unwrap()), text);
    }
}
