//! What a session decided, put off and was refused in an absence, from anywhere in its transcripts.

use std::collections::{HashMap, HashSet};
use std::io;

use camino::Utf8Path;
use memchr::memmem::{self, Finder};

use super::decisions::{self, Choice};
use super::reverse::{self, ReverseReader};
use crate::host_api::session::{Session, Sessions};
use crate::host_api::turn::TurnEvent;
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
        let (mut file, mut lower) = (ReverseReader::open(path)?, Vec::new());
        let needles = NEEDLES.map(Finder::new);
        let has_needle = |text: &[u8]| needles.iter().any(|needle| needle.find(text).is_some());
        // The declined calls that are yet to be found, each with its place in the list.
        let mut wanted = HashMap::<String, usize>::new();
        while let Some(block) = file.block()? {
            lower.clear();
            lower.extend(block.iter().map(u8::to_ascii_lowercase));
            let searched = if wanted.is_empty() && !has_needle(&lower) { 0 } else { block.len() };
            for (line, lower) in reverse::lines(&block[..searched]).zip(reverse::lines(&lower)) {
                let is_wanted = wanted.keys().any(|id| memmem::find(line, id.as_bytes()).is_some());
                let Some(record) = (is_wanted || has_needle(lower)).then(|| host.events(line)).flatten() else {
                    continue;
                };
                let is_within = |at| at >= absence.since.at && absence.until.is_none_or(|until| at <= until);
                for event in record.events.into_iter().rev() {
                    match event {
                        TurnEvent::Called(call) => drop(wanted.remove(&call.id).map(|n| self.declined[n] = call.text)),
                        _ if !record.at.is_some_and(is_within) => {}
                        TurnEvent::Said { text, .. } => self.add(&text),
                        TurnEvent::Answered { id, was_declined: true } => {
                            wanted.insert(id, self.declined.len());
                            self.declined.push("a dialog".into());
                        }
                        _ => {}
                    }
                }
            }
            let newest = reverse::lines(block).find_map(|line| host.events(line)?.at);
            if newest.is_some_and(|at| at < absence.since.at) {
                break;
            }
        }
        Ok(())
    }

    fn add(&mut self, words: &str) {
        for (choice, text) in decisions::split(words).0.into_iter().rev() {
            match choice {
                Choice::Decided => self.decided.push(text),
                Choice::PutOff | Choice::Open => self.put_off.push(text),
            }
        }
    }
}
