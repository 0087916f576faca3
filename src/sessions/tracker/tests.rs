//! The tracker over several looks, with a host whose transcript has one word on each line.
#![allow(clippy::disallowed_methods, reason = "those bans are for the product")]

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::*;
use crate::host_api::session::HostSessions;
use crate::host_api::turn::LineKind;
use crate::host_api::turn::{ToolCall, TurnEvent, TurnRecord};

thread_local!(static LINES_READ: Cell<usize> = const { Cell::new(0) });

#[derive(Clone, Default)]
struct Scripted(Rc<RefCell<Session>>);

impl SessionSource for Scripted {
    fn look(&mut self, _since: OffsetDateTime) -> HostSessions {
        HostSessions { sessions: vec![self.0.borrow().clone()], ..HostSessions::default() }
    }
}

struct WordPerLine;

impl Sessions for WordPerLine {
    fn source(&self, _looks: Looks) -> Box<dyn SessionSource> {
        Box::new(Scripted::default())
    }

    fn events(&self, line: &[u8]) -> Option<TurnRecord> {
        LINES_READ.set(LINES_READ.get() + 1);
        let event = match std::str::from_utf8(line).ok()? {
            "" => return None,
            "closed" => TurnEvent::Closed,
            id => TurnEvent::Called(ToolCall { id: id.into(), text: id.into(), ..ToolCall::default() }),
        };
        Some(TurnRecord { at: Some(OffsetDateTime::UNIX_EPOCH), events: vec![event] })
    }

    fn line_kinds(&self) -> &'static [(&'static str, LineKind)] {
        &[]
    }

    fn resume(&self) -> &'static str {
        "resume"
    }
}

/// The state and its time at each look, given what the host says and what is added to the transcript before it.
fn looks(steps: &[(Activity, &str)]) -> Vec<(&'static str, OffsetDateTime)> {
    let (folder, scripted) = (tempfile::tempdir().unwrap(), Scripted::default());
    let (path, mut written) = (Utf8PathBuf::from_path_buf(folder.path().join("t")).unwrap(), String::new());
    let sources =
        vec![(hosts::DEFAULT, &WordPerLine as &dyn Sessions, Box::new(scripted.clone()) as Box<dyn SessionSource>)];
    let mut tracker = SessionTracker { sources, tracked: HashMap::new(), purpose: Purpose::Watch, listing: None };
    let look = |(activity, added): &(Activity, &str)| {
        if !added.is_empty() {
            written += &format!("{added}\n");
            std::fs::write(&path, &written).unwrap();
        }
        scripted.0.replace(Session {
            activity: activity.clone(),
            transcript: FileStamp::of(&path),
            ..Session::default()
        });
        let session = &tracker.look(OffsetDateTime::UNIX_EPOCH).sessions[0];
        (session.state.name(), session.at)
    };
    steps.iter().map(look).collect()
}

fn states(steps: &[(Activity, &str)]) -> Vec<&'static str> {
    looks(steps).into_iter().map(|(name, _)| name).collect()
}

#[test]
fn a_transcript_that_lags_the_listing_makes_no_false_event() {
    let exit = [(Activity::Busy, "make"), (Activity::Ended, ""), (Activity::Ended, "closed")];
    assert_eq!(states(&exit), ["working", "working", "stopped"]);
    let waiting = Activity::Waiting("permission prompt".into(), None);
    let dialog = [(Activity::Busy, ""), (waiting.clone(), ""), (waiting.clone(), "push"), (waiting.clone(), "")];
    assert_eq!(states(&dialog), ["working", "working", "working", "dialog"]);
    assert_eq!(states(&[(waiting, "push")]), ["dialog"]);
}

#[test]
fn a_death_is_dated_once_by_when_it_was_seen() {
    let (started, ended) = (clock::now(), (Activity::Ended, ""));
    let seen = looks(&[(Activity::Busy, "make"), ended.clone(), ended.clone(), ended]);
    assert!(seen[2].0 == "died" && seen[2].1 >= started && seen[3] == seen[2], "{seen:?}");
    assert_eq!(looks(&[(Activity::Ended, "make")]), [("died", OffsetDateTime::UNIX_EPOCH)]);
}

#[test]
fn an_unchanged_transcript_is_read_once() {
    looks(&[(Activity::Busy, "make")]);
    let once = LINES_READ.replace(0);
    looks(&[(Activity::Busy, "make"), (Activity::Busy, ""), (Activity::Idle, "")]);
    assert_eq!(LINES_READ.get(), once);
}

#[test]
fn a_state_holds_while_the_host_has_yet_to_say_how_it_changed() {
    let waiting = Activity::Waiting("permission prompt".into(), None);
    let seen = states(&[(waiting, "push"), (Activity::Changing, ""), (Activity::Changing, ""), (Activity::Busy, "")]);
    assert_eq!(seen, ["dialog", "dialog", "dialog", "working"]);
}
