//! Reads a transcript into a [`Conversation`], and keeps that up to date as the file grows.
//!
//! A transcript can be gigabytes long, so it is read from its end and only as far back as is needed. Most lines are
//! not even parsed: of each turn the reader wants the start, the end, the last words, one step of work, and the lines
//! that hold one of a few words. A later read takes only the lines that were added.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use camino::Utf8PathBuf;
use memchr::memmem::{self, Finder};
use time::OffsetDateTime;

use super::conversation::Conversation;
use super::decisions::LABELS;
use crate::host_api::file_stamp::FileStamp;
use crate::host_api::reverse::{Block, ReverseReader};
use crate::host_api::session::Sessions;
use crate::host_api::tool_call::MSG_COMMAND;
use crate::host_api::turn::{LineKind, Origin, TurnEvent, TurnRecord};
use crate::sys::files;

/// How far back the last event is looked for, and the start of the turn that was under way when the wanted time began.
const SEARCH_BYTES: u64 = 32 << 20;
/// How far back from the last event every line is parsed, to find the calls that have no result.
const OPEN_CALLS_BYTES: u64 = 256 * 1024;
/// How far back from the start of that turn the human's last prompt is looked for.
const EARLIER_BYTES: u64 = 4 << 20;
/// How many of the last bytes that were read are kept, to tell later whether the file was rewritten.
const COMPARED_BYTES: usize = 256;
/// A tool's result is parsed if it holds one of these.
const RESULT_NEEDLES: [&str; 2] = ["afkswitch declined", "\"async_launched\""];

/// Which part of a transcript is wanted.
#[derive(Clone, Copy)]
pub struct Extent {
    /// The turns from this time on are read, and before them those since the human's last prompt. With `None`, only
    /// the end of the last turn is read.
    pub since: Option<OffsetDateTime>,
    /// Later records are ignored.
    pub until: Option<OffsetDateTime>,
}

/// A transcript as it was last read.
pub struct Transcript {
    pub stamp: FileStamp,
    /// The conversation, or why the file cannot be read.
    pub conversation: Result<Arc<Conversation>, String>,
    /// Where the last whole line ended.
    end: u64,
    /// The bytes just before `end`. If they change, the file was rewritten and not only added to.
    last_bytes: Vec<u8>,
}

impl Transcript {
    /// `earlier` holds the files that come before this one, the newest first, each with the length that counts.
    pub fn read(stamp: &FileStamp, earlier: &[(Utf8PathBuf, u64)], host: &dyn Sessions, extent: Extent) -> Self {
        let mut transcript =
            Self { stamp: stamp.clone(), conversation: Ok(Arc::default()), end: 0, last_bytes: Vec::new() };
        if let Err(cause) = transcript.read_new_lines(earlier, Collector::new(host, extent)) {
            transcript.conversation = Err(cause.to_string());
        }
        transcript
    }

    /// Reads the lines that were added. Returns false if the file must be read anew instead.
    pub fn catch_up(&mut self, stamp: &FileStamp, host: &dyn Sessions) -> bool {
        let is_only_longer = self.conversation.is_ok() && self.end > 0 && self.still_has_last_bytes().unwrap_or(false);
        self.stamp = stamp.clone();
        let everything = Extent { since: Some(OffsetDateTime::UNIX_EPOCH), until: None };
        is_only_longer && self.read_new_lines(&[], Collector::new(host, everything)).is_ok()
    }

    fn read_new_lines(&mut self, earlier: &[(Utf8PathBuf, u64)], mut collector: Collector) -> io::Result<()> {
        let (file, length) = files::open_regular(&self.stamp.path)?;
        let mut reader = ReverseReader::of_range(file, self.end..length);
        while let Some(mut block) = reader.next_block()? {
            if block.bytes.is_empty() {
                continue;
            }
            // The host may be in the middle of writing the last line, which is then left for the next read.
            let last_line = memchr::memrchr(b'\n', block.bytes).map_or(0, |newline| newline + 1);
            if collector.host.events(&block.bytes[last_line..]).is_none() {
                block.bytes = &block.bytes[..last_line];
            }
            if !block.bytes.is_empty() {
                self.end = block.offset + block.bytes.len() as u64;
                self.last_bytes = block.bytes[block.bytes.len().saturating_sub(COMPARED_BYTES)..].to_vec();
            }
            collector.add_block(block);
            break;
        }
        collector.add_blocks(reader)?;
        for (path, length) in earlier {
            if let Ok((file, whole_length)) = files::open_regular(path) {
                collector.add_blocks(ReverseReader::of_range(file, 0..whole_length.min(*length)))?;
            }
        }
        if let Ok(conversation) = &mut self.conversation {
            collector.apply_to(Arc::make_mut(conversation));
        }
        Ok(())
    }

    fn still_has_last_bytes(&self) -> io::Result<bool> {
        let mut bytes = vec![0; self.last_bytes.len()];
        let (mut file, _) = files::open_regular(&self.stamp.path)?;
        file.seek(SeekFrom::Start(self.end - bytes.len() as u64))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes == self.last_bytes)
    }
}

/// Takes a transcript's lines, the last first, and keeps the events that matter.
struct Collector<'a> {
    host: &'a dyn Sessions,
    extent: Extent,
    /// These are made on first use, because most reads end before any line is skipped.
    needles: OnceCell<Needles>,
    /// The events so far, the newest first.
    events: Vec<(Option<OffsetDateTime>, TurnEvent)>,
    bytes_read: u64,
    /// Reading stops once `bytes_read` reaches this.
    byte_limit: u64,
    /// Every line is parsed until `bytes_read` reaches this.
    parses_all_until: u64,
    /// Whether a record with a time has been kept.
    has_seen_time: bool,
    /// Whether a record was ignored for being later than `extent.until`.
    has_moved_on: bool,
    /// Whether a record from before `extent.since` has been read.
    has_passed_since: bool,
    /// Whether the start or the end of a turn has been read.
    has_passed_a_boundary: bool,
    /// Whether a turn that the human started before `extent.since` has been read to its start.
    has_passed_typed_prompt: bool,
    /// Whether any words of the model's have been read.
    has_words: bool,
    /// What has been found of the turn that the current line is in.
    turn: Found,
    /// The ids of the declined calls that are yet to be found.
    wanted_calls: HashSet<String>,
}

/// The searches that tell which lines are worth parsing.
struct Needles {
    line_kinds: Vec<(Finder<'static>, LineKind)>,
    in_results: [Finder<'static>; 2],
    /// These are in lower case.
    in_model_output: Vec<Finder<'static>>,
}

impl Needles {
    fn new(host: &dyn Sessions) -> Self {
        Self {
            line_kinds: host.line_kinds().iter().map(|&(needle, kind)| (Finder::new(needle), kind)).collect(),
            in_results: RESULT_NEEDLES.map(Finder::new),
            in_model_output: LABELS.into_iter().chain([MSG_COMMAND, "\"taskstop\""]).map(Finder::new).collect(),
        }
    }
}

fn holds_any(text: &[u8], needles: &[Finder]) -> bool {
    needles.iter().any(|needle| needle.find(text).is_some())
}

#[derive(Default)]
struct Found {
    /// Whether anything that the model did has been found. Until then, results and bookkeeping may matter.
    output: bool,
    words: bool,
    work: bool,
    typed_prompt: bool,
}

impl<'a> Collector<'a> {
    fn new(host: &'a dyn Sessions, extent: Extent) -> Self {
        Self {
            host,
            extent,
            needles: OnceCell::new(),
            events: Vec::new(),
            bytes_read: 0,
            byte_limit: SEARCH_BYTES,
            parses_all_until: u64::MAX,
            has_seen_time: false,
            has_moved_on: false,
            has_passed_since: false,
            has_passed_a_boundary: false,
            has_passed_typed_prompt: false,
            has_words: false,
            turn: Found::default(),
            wanted_calls: HashSet::new(),
        }
    }

    fn has_enough(&self) -> bool {
        let knows_enough = match self.extent.since {
            Some(_) => self.has_passed_typed_prompt,
            None => self.has_passed_a_boundary,
        };
        (knows_enough && self.has_words) || self.bytes_read >= self.byte_limit
    }

    fn add_blocks(&mut self, mut reader: ReverseReader) -> io::Result<()> {
        while !self.has_enough()
            && let Some(block) = reader.next_block()?
        {
            self.add_block(block);
        }
        Ok(())
    }

    fn add_block(&mut self, block: Block) {
        if block.precedes_long_line {
            self.add_gap();
        }
        for line in block.lines() {
            if self.has_enough() {
                return;
            }
            if !self.is_wanted(line) {
                self.add_gap();
            } else if let Some(record) = self.host.events(line) {
                self.add_record(record);
            }
        }
        self.bytes_read += block.bytes_read;
        // One very long turn may have no wanted line by which to tell that the wanted time has been passed.
        if !self.has_passed_since && !block.bytes.is_empty() && self.bytes_read % (1 << 20) < block.bytes_read {
            let at = block.lines().find_map(|line| self.host.events(line)?.at);
            self.notice_time(at);
        }
    }

    fn is_wanted(&self, line: &[u8]) -> bool {
        if self.bytes_read < self.parses_all_until || !self.turn.output {
            return true;
        }
        let needles = self.needles.get_or_init(|| Needles::new(self.host));
        let kind = needles.line_kinds.iter().find(|(needle, _)| needle.find(line).is_some());
        match kind.map_or(LineKind::Other, |(_, kind)| *kind) {
            LineKind::ToolResult => holds_any(line, &needles.in_results),
            LineKind::ModelOutput if self.turn.words && self.turn.work => {
                holds_any(&line.to_ascii_lowercase(), &needles.in_model_output)
                    || self.wanted_calls.iter().any(|id| memmem::find(line, id.as_bytes()).is_some())
            }
            LineKind::ModelOutput | LineKind::Other => true,
        }
    }

    fn add_gap(&mut self) {
        if self.events.last().is_none_or(|(_, event)| *event != TurnEvent::Gap) {
            self.events.push((None, TurnEvent::Gap));
        }
    }

    fn add_record(&mut self, TurnRecord { at, events }: TurnRecord) {
        if !self.has_seen_time && at.zip(self.extent.until).is_some_and(|(at, until)| at > until) {
            // The records so far had no time, but they come after this one and so are too late as well.
            self.events.clear();
            self.has_moved_on = true;
            self.byte_limit = self.bytes_read + SEARCH_BYTES;
            return;
        }
        if !self.has_seen_time && at.is_some() {
            self.has_seen_time = true;
            self.parses_all_until = self.parses_all_until.min(self.bytes_read + OPEN_CALLS_BYTES);
            self.byte_limit = if self.extent.since.is_some() { u64::MAX } else { self.bytes_read + OPEN_CALLS_BYTES };
        }
        self.notice_time(at);
        for event in events.into_iter().rev() {
            self.notice_event(&event);
            self.events.push((at, event));
        }
    }

    fn notice_time(&mut self, at: Option<OffsetDateTime>) {
        if !self.has_passed_since && at.zip(self.extent.since).is_some_and(|(at, since)| at < since) {
            self.has_passed_since = true;
            self.byte_limit = self.bytes_read + SEARCH_BYTES;
        }
    }

    fn notice_event(&mut self, event: &TurnEvent) {
        match event {
            TurnEvent::Said { .. } => {
                self.has_words = true;
                self.turn.output = true;
                self.turn.words = true;
            }
            TurnEvent::Called(call) => {
                self.turn.output = true;
                self.turn.work |= call.is_work();
                self.wanted_calls.remove(&call.id);
            }
            TurnEvent::Answered { id, declined: Some(_) } => drop(self.wanted_calls.insert(id.clone())),
            TurnEvent::Over { .. } | TurnEvent::Failed(_) => {
                self.has_passed_a_boundary = true;
                self.parses_all_until = 0;
            }
            TurnEvent::Prompt { origin, .. } => self.turn.typed_prompt = *origin == Origin::Keyboard,
            TurnEvent::Started { origin, .. } => {
                let was_typed = self.turn.typed_prompt && *origin == Origin::Keyboard;
                self.has_passed_typed_prompt |= was_typed && self.turn.output && self.has_passed_since;
                if self.has_passed_since {
                    self.byte_limit = self.byte_limit.min(self.bytes_read + EARLIER_BYTES);
                }
                self.has_passed_a_boundary = true;
                self.parses_all_until = 0;
                self.turn = Found::default();
            }
            _ => {}
        }
    }

    fn apply_to(self, conversation: &mut Conversation) {
        conversation.has_moved_on |= self.has_moved_on;
        for (at, event) in self.events.into_iter().rev() {
            conversation.add(event, at);
        }
    }
}

#[cfg(test)]
mod tests;
