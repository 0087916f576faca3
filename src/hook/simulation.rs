//! Simulates random sessions and subagents, and checks the hook against an independent record of what its model has in context.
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
use crate::presence::notice::{Phone, render};
use crate::presence::state::{Presence, State};
use crate::sys::clock::Stamp;
use crate::sys::env;

#[derive(Debug, Default)]
struct Counts {
    calls: u64,
    changes: u64,
    /// Notices that told the model nothing new, each within a documented limit.
    repeats: u64,
    /// Model calls that missed a change within a documented limit.
    late: u64,
}

/// What a record is, known from having written it.
#[derive(Clone)]
enum RecordKind {
    Notice(State),
    Compaction,
    Reply(OffsetDateTime),
}

struct SimulatedSession<'a> {
    rng: Rng,
    seed: u64,
    dialect: Dialect,
    is_subagent: bool,
    /// The host keeps no transcript.
    is_ephemeral: bool,
    now: OffsetDateTime,
    state: Option<State>,
    /// The newest notice in the model's context, or the absence that a summary kept.
    context: Option<State>,
    disk: Vec<u8>,
    /// What each record is, by its place in the file.
    kinds: Vec<(usize, RecordKind)>,
    /// Records that the host has yet to write.
    lagging: Vec<(String, Option<RecordKind>)>,
    replies: u32,
    counts: &'a mut Counts,
}

impl SimulatedSession<'_> {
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

    /// Codex may start a subagent with a copy of its parent's conversation. A finished subagent may be given more to do.
    fn live_as_subagent(&mut self) {
        if self.dialect == Dialect::Codex && self.rng.bool() {
            self.live();
        }
        self.is_subagent = true;
        for _ in 0..self.rng.u32(1..4) {
            self.human();
            self.start(Start::Subagent);
            self.turn();
            self.flush(usize::MAX);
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
            let (copied, kinds) = (std::mem::take(&mut self.disk), std::mem::take(&mut self.kinds));
            let mut at = 0;
            let copied = if self.dialect == Dialect::Claude { copied } else { Vec::new() };
            for line in copied.split_inclusive(|&byte| byte == b'\n') {
                let kind = kinds.iter().find(|(place, _)| *place == at).map(|(_, kind)| kind.clone());
                self.lagging.push((String::from_utf8(line.into()).unwrap(), kind));
                at += line.len();
            }
        }
        if self.dialect == Dialect::Codex && self.disk.is_empty() && !self.is_ephemeral {
            self.disk.extend(format!("{{\"type\":\"session_meta\",\"payload\":\"{}\"}}\n", "x".repeat(33_000)).bytes());
        }
        let is_due = start != Start::Resume && self.state.as_ref().is_some_and(State::is_away);
        assert!(self.hook(Event::Start(start)) || !is_due, "seed {}: silent at {start:?}", self.seed);
        if !self.disk.is_empty() {
            self.flush(usize::MAX);
        }
    }

    fn turn(&mut self) {
        let is_first = self.disk.is_empty();
        let mut is_excused = false;
        if self.is_subagent && self.dialect == Dialect::Claude {
            // No hook runs for a subagent's task.
            self.record(Dialect::prompt);
        } else if !self.is_subagent && self.rng.u8(..8) == 0 {
            // The prompt is our own command, and `slash` gives the notice.
            let is_away = self.rng.bool();
            self.change(is_away);
            self.record(Dialect::prompt);
            self.tell();
        } else {
            is_excused = self.may_be_late();
            self.hook(Event::Prompt);
        }
        if is_first {
            self.lagging
                .push((format!("{{\"type\":\"prompt_snapshot\",\"text\":\"{}\"}}\n", "x".repeat(150_000)), None));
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
            is_excused = self.may_be_late();
            self.hook(Event::AfterTools);
            if self.rng.u8(..25) == 0 {
                self.flush(usize::MAX);
                self.compact();
                is_excused |= self.is_subagent;
            }
        }
        self.model_call(is_excused, |dialect, id, at| dialect.answer(id, "done", at));
    }

    fn compact(&mut self) {
        if self.context.as_ref().is_some_and(|told| !told.is_away()) || self.rng.bool() {
            self.context = None;
        }
        // The hook runs before the boundary is on disk, and its notice lands after it. A subagent may get no hook.
        self.record(Dialect::compaction);
        self.lagging.last_mut().unwrap().1 = Some(RecordKind::Compaction);
        if !self.is_subagent {
            self.hook(Event::Start(Start::Compact));
        }
        self.flush(usize::MAX);
    }

    /// A documented limit: there is no transcript yet, or an away notice is not in it yet.
    fn may_be_late(&self) -> bool {
        let is_away_notice =
            |kind: &Option<RecordKind>| matches!(kind, Some(RecordKind::Notice(state)) if state.is_away());
        self.disk.is_empty() || self.lagging.iter().any(|(_, kind)| is_away_notice(kind))
    }

    /// The documented limits on saying what the model knows already.
    fn may_repeat(&self, state: &State, event: Event) -> bool {
        let from = self.disk.len().saturating_sub(TAIL_BYTES as usize);
        let (unseen, seen) = self.kinds.split_at(self.kinds.partition_point(|(place, _)| from > 0 && *place <= from));
        let is_reply = |kind: &&RecordKind| matches!(kind, RecordKind::Reply(_));
        let seen = || seen.iter().rev().map(|(_, kind)| kind);
        let is_compacted = matches!(seen().find(|kind| !is_reply(kind)), Some(RecordKind::Compaction));
        // A hook ran between those replies, well after the return, and had its chance to tell of it.
        let is_after = |(_, kind): &(_, RecordKind)| matches!(kind, RecordKind::Reply(at) if *at > state.since.at + Duration::SECOND);
        let is_settled = unseen.iter().any(is_after) && seen().filter(is_reply).count() >= 2;
        let newest = seen().find_map(|kind| if let RecordKind::Notice(told) = kind { Some(told) } else { None });
        match event {
            Event::Start(Start::Fork) => true,
            Event::AfterTools if self.disk.is_empty() => false,
            Event::Start(Start::Fresh | Start::Compact | Start::Subagent) if state.is_away() => true,
            _ if state.is_away() => newest != Some(state) || is_compacted,
            _ => newest.map_or(from > 0 && !is_settled, State::is_away),
        }
    }

    /// Returns whether it spoke.
    fn hook(&mut self, event: Event) -> bool {
        let from = self.disk.len().saturating_sub(TAIL_BYTES as usize);
        let read = |scope| (!self.disk.is_empty()).then(|| scan(self.dialect, &self.disk[from..], from == 0, scope));
        let told = self.state.as_ref().filter(|state| speaks(state, event, read));
        if let Some(state) = told
            && self.is_right()
        {
            assert!(self.may_repeat(state, event), "{:?} seed {}: a needless {state:?}", self.dialect, self.seed);
            self.counts.repeats += 1;
        }
        let is_told = told.is_some();
        match event {
            Event::Prompt => self.record(Dialect::prompt),
            Event::AfterTools => self.record(Dialect::tool_result),
            _ => {}
        }
        if is_told {
            self.tell();
        }
        is_told
    }

    fn tell(&mut self) {
        let state = self.state.clone().unwrap();
        let record = self.dialect.hook_context(&render(&state, Phone::NotSetUp), &self.stamp());
        self.lagging.push((record, Some(RecordKind::Notice(state.clone()))));
        self.context = Some(state);
    }

    /// A model that was told nothing takes the human to be present.
    fn is_right(&self) -> bool {
        self.context.as_ref().filter(|told| told.is_away()) == self.state.as_ref().filter(|state| state.is_away())
    }

    fn model_call(&mut self, is_excused: bool, reply: fn(Dialect, &str, &str) -> String) {
        let is_right = self.is_right();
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
        self.lagging
            .push((reply(self.dialect, &self.replies.to_string(), &self.stamp()), Some(RecordKind::Reply(self.now))));
    }

    /// A record of 1 KB to 1 MB, which may quote a notice that is wrong.
    fn record(&mut self, write: fn(Dialect, &str, &str) -> String) {
        let mut quoted = String::new();
        if let (Some(state), 0) = (&self.state, self.rng.u8(..4)) {
            let presence = self.rng.choice([state.presence.clone(), Presence::Present, Presence::Away(None)]).unwrap();
            quoted = render(&State { presence, ..state.clone() }, Phone::NotSetUp);
        }
        let size = (1000.0 * 1000_f64.powf(self.rng.f64().powi(2))) as usize;
        let record = write(self.dialect, &(quoted + "PAD"), &self.stamp());
        self.lagging.push((record.replacen("PAD", &"x".repeat(size), 1), None));
    }

    fn flush(&mut self, records: usize) {
        if self.is_ephemeral {
            return;
        }
        for (record, kind) in self.lagging.drain(..records.min(self.lagging.len())) {
            self.kinds.extend(kind.map(|kind| (self.disk.len(), kind)));
            self.disk.extend_from_slice(record.as_bytes());
        }
    }

    fn stamp(&self) -> String {
        self.now.format(&Rfc3339).unwrap()
    }
}

/// The limits are in percent of model calls, and just above what is measured.
fn simulate(dialect: Dialect, session: fn(&mut SimulatedSession), max_late: f64, max_repeats: f64) {
    let runs = env::var("AFKSWITCH_RUNS").map_or(1000, |runs| runs.parse().unwrap());
    let mut counts = Counts::default();
    for seed in 0..runs {
        session(&mut SimulatedSession {
            rng: Rng::with_seed(seed),
            seed,
            dialect,
            is_subagent: false,
            is_ephemeral: false,
            now: OffsetDateTime::from_unix_timestamp(1_800_000_000).unwrap(),
            state: None,
            context: None,
            disk: Vec::new(),
            kinds: Vec::new(),
            lagging: Vec::new(),
            replies: 0,
            counts: &mut counts,
        });
    }
    let [late, repeats] = [counts.late, counts.repeats].map(|count| 100.0 * count as f64 / counts.calls as f64);
    let name = std::thread::current().name().unwrap_or_default().to_owned();
    println!("{name}, {runs} runs: {counts:?}, {late:.2}% late, {repeats:.1}% repeats");
    assert!(late <= max_late && repeats <= max_repeats, "the limits excuse too much");
}

#[test]
fn a_claude_session_is_told_what_it_must_be_and_no_more() {
    simulate(Dialect::Claude, |world| world.live(), 0.22, 14.2);
}

#[test]
fn a_codex_session_is_told_what_it_must_be_and_no_more() {
    simulate(Dialect::Codex, |world| world.live(), 0.04, 12.4);
}

#[test]
fn a_claude_subagent_is_told_what_it_must_be_and_no_more() {
    simulate(Dialect::Claude, |world| world.live_as_subagent(), 0.65, 14.5);
}

#[test]
fn a_codex_subagent_is_told_what_it_must_be_and_no_more() {
    simulate(Dialect::Codex, |world| world.live_as_subagent(), 0.45, 14.8);
}

#[test]
fn a_session_with_no_transcript_is_not_told_after_every_tool() {
    let session = |world: &mut SimulatedSession| {
        world.is_ephemeral = true;
        world.live();
    };
    // It hears of a departure only at a prompt or a start, and seldom of a return.
    simulate(Dialect::Codex, session, 40.0, 6.2);
}
