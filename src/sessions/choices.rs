//! What a session decided, put off and was refused in an absence, from anywhere in its transcripts.

use std::collections::{HashMap, HashSet};
use std::io;

use camino::Utf8Path;
use memchr::memmem::{self, Finder};

use super::backwards::{self, Backwards};
use super::lists::{self, Choice};
use crate::host_api::mark::TurnMark;
use crate::host_api::session::{Session, Sessions};
use crate::presence::absence::Absence;

/// In lower case. Only a line with one of these is parsed. The text of a refusal has one too.
const NEEDLES: [&str; 4] = ["decided", "decisions", "put off", "put-off"];

/// Each in the order in which it was first written.
#[derive(Default)]
pub struct Choices {
    pub decided: Vec<String>,
    pub put_off: Vec<String>,
    /// The commands and questions of the dialogs that were declined.
    pub declined: Vec<String>,
}

impl Choices {
    pub fn of(session: &Session, host: &dyn Sessions, absence: &Absence) -> Self {
        let mut choices = Self::default();
        // An unreadable transcript is reported with the session's standing.
        for file in session.subagents.iter().filter(|file| file.has_changed_since(absence.since.at)) {
            let _ = choices.read(&file.path, host, absence);
        }
        // Subagents report their choices to their parent, whose words count.
        choices = Self { declined: choices.declined, ..Self::default() };
        let _ = session.transcript.as_ref().map(|file| choices.read(&file.path, host, absence));
        for list in [&mut choices.decided, &mut choices.put_off, &mut choices.declined] {
            let mut seen = HashSet::new();
            list.reverse();
            list.retain(|text| seen.insert(text.clone()));
        }
        choices
    }

    /// Adds them newest first.
    fn read(&mut self, path: &Utf8Path, host: &dyn Sessions, absence: &Absence) -> io::Result<()> {
        let (mut file, mut lower) = (Backwards::open(path)?, Vec::new());
        let needles = NEEDLES.map(Finder::new);
        let has_needle = |text: &[u8]| needles.iter().any(|needle| needle.find(text).is_some());
        // The declined calls that are yet to be found, each with its place in the list.
        let mut wanted = HashMap::<String, usize>::new();
        while let Some(block) = file.block()? {
            lower.clear();
            lower.extend(block.iter().map(u8::to_ascii_lowercase));
            let searched = if wanted.is_empty() && !has_needle(&lower) { 0 } else { block.len() };
            for (line, lower) in backwards::lines(&block[..searched]).zip(backwards::lines(&lower)) {
                let is_wanted = wanted.keys().any(|id| memmem::find(line, id.as_bytes()).is_some());
                let Some(marked) = (is_wanted || has_needle(lower)).then(|| host.marks(line)).flatten() else {
                    continue;
                };
                let is_within = |at| at >= absence.since.at && absence.until.is_none_or(|until| at <= until);
                for mark in marked.marks.into_iter().rev() {
                    match mark {
                        TurnMark::Called(call) => drop(wanted.remove(&call.id).map(|n| self.declined[n] = call.text)),
                        _ if !marked.at.is_some_and(is_within) => {}
                        TurnMark::Said { text, .. } => self.add(&text),
                        TurnMark::Answered { id, was_declined: true } => {
                            wanted.insert(id, self.declined.len());
                            self.declined.push("a dialog".into());
                        }
                        _ => {}
                    }
                }
            }
            let newest = backwards::lines(block).find_map(|line| host.marks(line)?.at);
            if newest.is_some_and(|at| at < absence.since.at) {
                break;
            }
        }
        Ok(())
    }

    fn add(&mut self, words: &str) {
        for (choice, text) in lists::split(words).0.into_iter().rev() {
            match choice {
                Choice::Decided => self.decided.push(text),
                Choice::PutOff | Choice::Open => self.put_off.push(text),
            }
        }
    }
}
