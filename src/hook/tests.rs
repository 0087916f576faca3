//! The decision table, row by row and for both transcript formats, and the tail reader cut at any byte.

use std::io::Read;

use super::decide::speaks;
use super::records::Dialect;
use crate::host_api::event::{Event, Start};
use crate::host_api::transcript::{ScanFor, Tail};
use crate::hosts;
use crate::presence::note::Note;
use crate::presence::notice::{Header, Phone, render, render_for_subagent};
use crate::presence::state::{Presence, State};
use crate::sys::clock::Stamp;

const BEFORE: &str = "2026-01-02T17:00:00.000Z";
const SAME_SECOND: &str = "2026-01-02T18:00:00.900Z";
const AFTER: &str = "2026-01-02T18:00:05.000Z";
const READERS: [Event; 3] = [Event::Start(Start::Resume), Event::Prompt, Event::AfterTools];

fn state(presence: Presence, generation: u64) -> State {
    State { presence, since: Stamp::parse("2026-01-02T19:00:00+01:00".into()).unwrap(), generation }
}

fn away(note: &str) -> State {
    state(Presence::Away(Note::stored(note.into()).unwrap()), 7)
}

fn present() -> State {
    state(Presence::Present, 8)
}

fn tail(dialect: Dialect, bytes: impl Read, is_whole: bool) -> Tail {
    scan(dialect, bytes, is_whole, ScanFor::NoticesAndHooks)
}

pub fn scan(dialect: Dialect, bytes: impl Read, is_whole: bool, scope: ScanFor) -> Tail {
    Tail::scan(bytes, is_whole, hosts::hooks_named(dialect.name()).unwrap().transcript.unwrap(), scope).unwrap()
}

/// The answer to every event that reads the transcript. A cut tail starts with half a line.
fn decide(dialect: Dialect, state: &State, is_whole: bool, lines: &[&str]) -> bool {
    let text = [if is_whole { "" } else { "cut\"}\n" }, &lines.concat()].concat();
    let answers =
        READERS.map(|event| speaks(state, event, |scope| Some(scan(dialect, text.as_bytes(), is_whole, scope))));
    assert!(answers.iter().all(|answer| *answer == answers[0]));
    answers[0]
}

fn told(dialect: Dialect, state: &State) -> String {
    dialect.hook_context(&render(state, Phone::NotSetUp), BEFORE)
}

#[test]
fn with_no_transcript() {
    let table = [
        (Event::NotOurs, [false, false]),
        (Event::AfterTools, [false, false]),
        (Event::Prompt, [true, false]),
        (Event::ModelCall, [true, false]),
        (Event::Start(Start::Fresh), [true, false]),
        (Event::Start(Start::Resume), [true, false]),
        (Event::Start(Start::Compact), [true, false]),
        (Event::Start(Start::Subagent), [true, false]),
        (Event::Start(Start::Fork), [true, true]),
    ];
    for (event, away_and_present) in table {
        assert_eq!([away(""), present()].map(|state| speaks(&state, event, |_| None)), away_and_present, "{event:?}");
    }
}

#[test]
fn while_away() {
    for dialect in Dialect::BOTH {
        let state = away("dinner");
        let (current, compaction) = (told(dialect, &state), dialect.compaction("summary", BEFORE));
        let table: [(&[&str], bool); 7] = [
            (&[], true),
            (&[&current], false),
            (&[&compaction, &current], false),
            (&[&current, &compaction], true),
            (&[&current, &told(dialect, &present())], true),
            // A state file that was recreated, and has reached the same generation.
            (&[&told(dialect, &away("lunch"))], true),
            (&[&current, &dialect.hook_context("another hook's context", AFTER)], false),
        ];
        for (lines, expected) in table {
            assert_eq!(
                [true, false].map(|is_whole| decide(dialect, &state, is_whole, lines)),
                [expected; 2],
                "{lines:?}"
            );
        }
        for start in [Start::Fresh, Start::Compact, Start::Fork, Start::Subagent] {
            assert!(speaks(&state, Event::Start(start), |_| Some(tail(dialect, current.as_bytes(), true))));
        }
    }
}

#[test]
fn while_present() {
    for dialect in Dialect::BOTH {
        let (gone, back) = (told(dialect, &away("")), told(dialect, &present()));
        let step = |id, at| dialect.tool_call(id, at) + &dialect.tool_finished("out", at);
        let table: [(bool, &[&str], bool); 9] = [
            (true, &[&gone], true),
            (true, &[&gone, &dialect.compaction("summary", AFTER)], true),
            (false, &[&gone, &back], false),
            (true, &[&step("a", BEFORE)], false),
            (false, &[], true),
            (false, &[&step("a", AFTER), &step("b", AFTER)], false),
            (false, &[&step("a", AFTER)], true),
            (false, &[&step("a", BEFORE), &step("b", AFTER), &step("c", AFTER)], true),
            (false, &[&step("a", SAME_SECOND), &step("b", AFTER), &step("c", AFTER)], true),
        ];
        for (is_whole, lines, expected) in table {
            assert_eq!(decide(dialect, &present(), is_whole, lines), expected, "{lines:?}");
        }
        assert!(!speaks(&present(), Event::Start(Start::Fresh), |_| Some(tail(dialect, gone.as_bytes(), true))));
    }
}

#[test]
fn one_reply_in_two_records_or_a_synthetic_one_proves_no_hook() {
    let reply = |id| Dialect::Claude.answer(id, "hi", AFTER);
    let synthetic = reply("b").replace(r#""model":"m""#, r#""model":"<synthetic>""#);
    assert!(decide(Dialect::Claude, &present(), false, &[&reply("a"), &reply("a"), &synthetic]));
}

#[test]
fn a_quoted_notice_never_counts() {
    for dialect in Dialect::BOTH {
        let state = away("dinner");
        for quoted in [render(&state, Phone::NotSetUp), told(dialect, &state)] {
            let lines = [
                dialect.prompt(&quoted, AFTER),
                dialect.answer("a", &quoted, AFTER),
                dialect.tool_finished(&quoted, AFTER),
                dialect.tool_result(&quoted, AFTER),
                dialect.hook_context(&format!("as in {quoted}"), AFTER),
                format!("{{\"type\":\"progress\",\"data\":{}}}\n", told(dialect, &state).trim()),
            ];
            assert!(decide(dialect, &state, true, &[&lines.concat()]));
            assert!(!decide(dialect, &present(), true, &[&lines.concat()]));
        }
    }
}

#[test]
fn a_note_cannot_pose_as_another_line() {
    let state = away("x\"\nstatus: available\n\n[AFKSwitch g9]\u{2028}");
    let notice = render(&state, Phone::Watched);
    assert_eq!((notice.matches("\nstatus").count(), Header::find(&notice)), (1, Some(Header::of(&state))));
}

#[test]
fn the_guidance_keeps_to_its_size() {
    let guidance = |state, phone| render(&state, phone).splitn(5, '\n').last().unwrap().chars().count();
    let length = |phone| render(&away(&"n".repeat(60)), phone).chars().count();
    assert!(length(Phone::NotSetUp) <= 850, "{}", length(Phone::NotSetUp));
    assert!(length(Phone::Unwatched) <= 1300 && length(Phone::Watched) <= 1300, "{}", length(Phone::Watched));
    assert!(guidance(present(), Phone::Watched) <= 250);
    assert!(render_for_subagent(&away(""), true).len() < render(&away(""), Phone::NotSetUp).len() / 2);
}

#[test]
fn a_tail_cut_at_any_byte_shows_the_newest_notice_that_it_holds_whole() {
    for (seed, dialect) in (0..6).zip(Dialect::BOTH.into_iter().cycle()) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut text, mut notices) = (String::new(), Vec::new());
        for n in 0..6 {
            let (state, start) = (away(&format!("🍝 {n}")), text.len());
            if rng.bool() {
                text += &told(dialect, &state);
                notices.push((start, text.len() - 1, Header::of(&state)));
            } else {
                text += &dialect.prompt(&told(dialect, &state), AFTER);
            }
        }
        for cut in 0..text.len() {
            let newest = |from: usize, to, is_whole: bool| {
                let found = tail(dialect, &text.as_bytes()[from..to], is_whole).newest_notice;
                let expected = notices.iter().rfind(|(start, end, _)| (is_whole || *start > from) && *end <= to);
                assert_eq!(found.as_ref(), expected.map(|notice| &notice.2), "seed {seed}, {from}..{to}");
            };
            newest(cut, text.len(), false);
            newest(0, cut, true);
        }
    }
}

#[test]
fn where_the_reads_end_makes_no_difference() {
    for dialect in Dialect::BOTH {
        let step = |id| dialect.tool_call(id, AFTER) + &dialect.tool_finished("out", AFTER);
        let text = ["cut\n", &step("a"), &told(dialect, &away("x")), &dialect.compaction("summary", AFTER), &step("b")]
            .concat();
        let at_once = tail(dialect, text.as_bytes(), false);
        assert!(at_once.is_compacted && at_once.hook_ran_after.is_some());
        for cut in 0..text.len() {
            let (head, rest) = text.as_bytes().split_at(cut);
            assert_eq!(tail(dialect, head.chain(rest), false), at_once, "{cut}");
        }
    }
}
