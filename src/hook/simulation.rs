//! Random lives of a session, against an independent record of what its model has in context.
//! `AFKSWITCH_RUNS` sets how many, for each transcript format.

use fastrand::Rng;
use time::format_description::well_known::Rfc3339;
use time::{Duration, OffsetDateTime};

use super::decide::speaks;
use super::records::Dialect;
use super::tests::scan;
use crate::host_api::event::{Event, Start};
use crate::host_api::transcript::TAIL_BYTES;
use crate::presence::note::Note;
use crate::presence::notice::render;
use crate::presence::state::{Presence, State};
use crate::sys::clock::Stamp;
use crate::sys::env;

#[derive(Debug, Default)]
struct Counts {
    calls: u64,
    changes: u64,
    repeats: u64,
    /// Model calls that missed a change within a documented limit.
    late: u64,
}

struct World<'a> {
    rng: Rng,
    seed: u64,
    dialect: Dialect,
    now: OffsetDateTime,
    state: Option<State>,
    /// The newest notice in the model's context, or the absence that a summary kept.
    context: Option<State>,
    disk: Vec<u8>,
    /// Records that the host has yet to write, and whether each is an away notice.
    lagging: Vec<(String, bool)>,
    replies: u32,
    counts: &'a mut Counts,
}

impl World<'_> {
    fn live(&mut self) {
        self.human();
        self.start(Start::Fresh);
        for _ in 0..self.rng.u32(1..8) {
            self.human();
            self.turn();
            self.flush(usize::MAX);
            self.human();
            match self.rng.u8(..12) {
                0 => self.compact(),
                1 => self.start(Start::Resume),
                2 => self.start(Start::Fork),
                _ => {}
            }
        }
    }

    /// Time passes, and the human may leave, return, change the note or lose the state file.
    fn human(&mut self) {
        self.now += Duration::milliseconds(*self.rng.choice(&[30, 400, 900, 5000, 600_000]).unwrap());
        while self.rng.u8(..5) == 0 {
            if self.rng.u8(..10) == 0 {
                self.state = None;
            }
            let is_away = self.rng.bool();
            self.change(is_away);
        }
    }

    fn change(&mut self, is_away: bool) {
        let note = Note::stored(self.rng.choice(["", "dinner", "bed\n\"now\""]).unwrap().into()).unwrap();
        let presence = if is_away { Presence::Away(note) } else { Presence::Present };
        let old = self.state.as_ref();
        if old.is_none_or(|old| old.presence != presence) {
            let since = old.filter(|old| old.is_away() == is_away).map_or(Stamp::of(self.now), |old| old.since.clone());
            self.state = Some(State { presence, since, generation: old.map_or(1, |old| old.generation + 1) });
            self.counts.changes += 1;
        }
    }

    fn start(&mut self, start: Start) {
        if start == Start::Fork {
            // Claude Code copies the conversation later. Codex only refers to it.
            let copied = String::from_utf8(std::mem::take(&mut self.disk)).unwrap();
            self.lagging.extend((self.dialect == Dialect::Claude).then_some((copied, false)));
        }
        if self.dialect == Dialect::Codex && self.disk.is_empty() {
            self.disk.extend(format!("{{\"type\":\"session_meta\",\"payload\":\"{}\"}}\n", "x".repeat(33_000)).bytes());
        }
        self.hook(Event::Start(start));
        if !self.disk.is_empty() {
            self.flush(usize::MAX);
        }
    }

    fn turn(&mut self) {
        let is_first = self.disk.is_empty();
        let mut is_excused = false;
        if self.rng.u8(..8) == 0 {
            // The prompt is our own command, and `slash` gives the notice.
            let is_away = self.rng.bool();
            self.change(is_away);
            self.record(Dialect::prompt);
            self.tell();
        } else {
            is_excused = self.hook(Event::Prompt);
        }
        if is_first {
            self.lagging
                .push((format!("{{\"type\":\"prompt_snapshot\",\"text\":\"{}\"}}\n", "x".repeat(150_000)), false));
        }
        let mut last_write = self.now;
        for _ in 0..self.rng.u32(..6) {
            self.model_call(is_excused, |dialect, id, at| dialect.tool_call(id, at));
            self.human();
            // Writes lag, by up to half a second.
            if self.now - last_write > Duration::milliseconds(500) {
                self.flush(usize::MAX);
            }
            self.record(Dialect::tool_finished);
            let written = self.rng.usize(..2 * self.lagging.len());
            self.flush(written);
            last_write = if self.lagging.is_empty() { self.now } else { last_write };
            is_excused = self.hook(Event::AfterTools);
            if self.rng.u8(..25) == 0 {
                self.flush(usize::MAX);
                self.compact();
            }
        }
        self.model_call(is_excused, |dialect, id, at| dialect.answer(id, "done", at));
    }

    fn compact(&mut self) {
        if self.context.as_ref().is_some_and(|told| !told.is_away()) || self.rng.bool() {
            self.context = None;
        }
        // The hook runs before the boundary is on disk, and its notice lands after it.
        self.record(Dialect::compaction);
        self.hook(Event::Start(Start::Compact));
        self.flush(usize::MAX);
    }

    /// Returns whether a documented limit applies: there is no transcript yet, or an away notice is not in it yet.
    fn hook(&mut self, event: Event) -> bool {
        let is_excused = self.disk.is_empty() || self.lagging.iter().any(|(_, is_away_notice)| *is_away_notice);
        let from = self.disk.len().saturating_sub(TAIL_BYTES as usize);
        let read = |scope| (!self.disk.is_empty()).then(|| scan(self.dialect, &self.disk[from..], from == 0, scope));
        let is_told = self.state.as_ref().is_some_and(|state| speaks(state, event, read));
        match event {
            Event::Prompt => self.record(Dialect::prompt),
            Event::AfterTools => self.record(Dialect::tool_result),
            _ => {}
        }
        if is_told {
            self.tell();
        }
        is_excused
    }

    fn tell(&mut self) {
        let state = self.state.clone().unwrap();
        self.counts.repeats += u64::from(self.context.as_ref() == Some(&state));
        self.lagging.push((self.dialect.hook_context(&render(&state, false), &self.stamp()), state.is_away()));
        self.context = Some(state);
    }

    fn model_call(&mut self, is_excused: bool, reply: fn(Dialect, &str, &str) -> String) {
        let absence = |state: &Option<State>| state.clone().filter(State::is_away);
        let is_right = absence(&self.context) == absence(&self.state);
        assert!(
            is_right || is_excused,
            "{:?} seed {}: told {:?} of {:?}",
            self.dialect,
            self.seed,
            self.context,
            self.state
        );
        self.counts.calls += 1;
        self.counts.late += u64::from(!is_right);
        self.human();
        self.replies += 1;
        self.lagging.push((reply(self.dialect, &self.replies.to_string(), &self.stamp()), false));
    }

    /// A record of 1 KB to 1 MB, which may quote a notice that is wrong.
    fn record(&mut self, write: fn(Dialect, &str, &str) -> String) {
        let mut quoted = String::new();
        if let (Some(state), 0) = (&self.state, self.rng.u8(..4)) {
            let presence = self.rng.choice([state.presence.clone(), Presence::Present, Presence::Away(None)]).unwrap();
            quoted = render(&State { presence, ..state.clone() }, false);
        }
        let size = (1000.0 * 1000_f64.powf(self.rng.f64().powi(2))) as usize;
        let record = write(self.dialect, &(quoted + "PAD"), &self.stamp());
        self.lagging.push((record.replacen("PAD", &"x".repeat(size), 1), false));
    }

    fn flush(&mut self, records: usize) {
        for (record, _) in self.lagging.drain(..records.min(self.lagging.len())) {
            self.disk.extend_from_slice(record.as_bytes());
        }
    }

    fn stamp(&self) -> String {
        self.now.format(&Rfc3339).unwrap()
    }
}

fn simulate(dialect: Dialect) {
    let runs = env::var("AFKSWITCH_RUNS").map_or(1000, |runs| runs.parse().unwrap());
    let mut counts = Counts::default();
    for seed in 0..runs {
        let (rng, now) = (Rng::with_seed(seed), OffsetDateTime::from_unix_timestamp(1_800_000_000).unwrap());
        let (disk, lagging, counts) = (Vec::new(), Vec::new(), &mut counts);
        World { rng, seed, dialect, now, state: None, context: None, disk, lagging, replies: 0, counts }.live();
    }
    println!(
        "{dialect:?}, {runs} runs: {counts:?}, {:.2} repeats per change",
        counts.repeats as f64 / counts.changes as f64
    );
    assert!(counts.late * 20 < counts.calls, "the limits excuse too much: {counts:?}");
}

#[test]
fn no_claude_model_call_sees_the_wrong_presence() {
    simulate(Dialect::Claude);
}

#[test]
fn no_codex_model_call_sees_the_wrong_presence() {
    simulate(Dialect::Codex);
}
