//! The last 256 KiB of a session's transcript, and what they prove.
//!
//! A substring search only picks candidate lines. What counts is the parsed record, because the text of a notice
//! also turns up in prompts, tool results and summaries.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use camino::Utf8Path;
use memchr::memmem::Finder;
use memchr::{memchr, memrchr};
use time::OffsetDateTime;

use crate::files;
use crate::notice::Header;

pub const TAIL_BYTES: u64 = 256 * 1024;

/// How a host writes its transcript. Each needle is a JSON string with its quotes. Quoted inside another string
/// those would be escaped, so text that merely mentions a needle costs no parsing.
pub struct Format {
    pub notice_needle: &'static str,
    pub compaction_needle: &'static str,
    pub conversation_needles: [&'static str; 2],
    pub parse: fn(&[u8]) -> Option<Record>,
}

#[derive(Debug, PartialEq)]
pub enum Record {
    Notice(Header),
    Compaction,
    Conversation(Option<OffsetDateTime>, Step),
}

/// What a conversation record says about hooks having run.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// Part of the model's reply with this id. A hook runs between any two replies.
    Reply(String),
    /// A hook runs after this, before the model's next output.
    HookDue,
    ModelOutput,
    Other,
}

pub struct Tail {
    /// Starts at the start of a line.
    bytes: Vec<u8>,
    pub is_whole: bool,
    format: &'static Format,
}

impl Tail {
    pub fn read(path: &Utf8Path, format: &'static Format) -> io::Result<Self> {
        let (mut file, length) = files::open_regular(path)?;
        let start = length.saturating_sub(TAIL_BYTES);
        file.seek(SeekFrom::Start(start))?;
        let mut bytes = vec![0; (length - start) as usize];
        file.read_exact(&mut bytes)?;
        Ok(Self::new(bytes, start == 0, format))
    }

    pub fn new(mut bytes: Vec<u8>, is_whole: bool, format: &'static Format) -> Self {
        if !is_whole {
            let cut_line = memchr(b'\n', &bytes).unwrap_or(bytes.len());
            bytes[..cut_line].fill(b' ');
        }
        Self { bytes, is_whole, format }
    }

    /// The newest notice, and whether a compaction has since taken it out of the model's context.
    pub fn newest_notice(&self) -> Option<(Header, bool)> {
        let lines = self.lines_with(self.format.notice_needle, 0);
        let (end, header) = lines.into_iter().rev().find_map(|line| match self.parse(&line)? {
            Record::Notice(header) => Some((line.end, header)),
            _ => None,
        })?;
        let later = self.lines_with(self.format.compaction_needle, end);
        Some((header, later.iter().any(|line| self.parse(line) == Some(Record::Compaction))))
    }

    /// Whether the whole tail is later than `moment`, and shows that a hook ran in that time.
    pub fn shows_a_hook_ran_after(&self, moment: OffsetDateTime) -> bool {
        let needles = self.format.conversation_needles.map(Finder::new);
        let mut records = self
            .lines()
            .filter(|line| needles.iter().any(|needle| needle.find(line).is_some()))
            .filter_map(|line| match (self.format.parse)(line)? {
                Record::Conversation(at, step) => Some((at, step)),
                _ => None,
            })
            .peekable();
        if !records.peek().is_some_and(|(at, _)| at.is_some_and(|at| at > moment)) {
            return false;
        }
        let (mut first_reply, mut hook_due) = (None, false);
        records.any(|(_, step)| match step {
            Step::Reply(id) => *first_reply.get_or_insert_with(|| id.clone()) != id,
            Step::HookDue => {
                hook_due = true;
                false
            }
            Step::ModelOutput => hook_due,
            Step::Other => false,
        })
    }

    pub fn lines(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        Lines(&self.bytes)
    }

    fn parse(&self, line: &Range<usize>) -> Option<Record> {
        (self.format.parse)(&self.bytes[line.clone()])
    }

    fn lines_with(&self, needle: &str, mut from: usize) -> Vec<Range<usize>> {
        let needle = Finder::new(needle);
        let mut lines = Vec::new();
        while let Some(found) = needle.find(&self.bytes[from..]).map(|found| from + found) {
            let start = memrchr(b'\n', &self.bytes[..found]).map_or(0, |newline| newline + 1);
            from = memchr(b'\n', &self.bytes[found..]).map_or(self.bytes.len(), |newline| found + newline);
            lines.push(start..from);
        }
        lines
    }
}

struct Lines<'a>(&'a [u8]);

impl<'a> Iterator for Lines<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let line;
        (line, self.0) = self.0.split_at(memchr(b'\n', self.0).map_or(self.0.len(), |newline| newline + 1));
        (!line.is_empty()).then_some(line)
    }
}

impl DoubleEndedIterator for Lines<'_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        let line;
        (self.0, line) = self.0.split_at(memrchr(b'\n', self.0).unwrap_or(0));
        (!line.is_empty()).then_some(line)
    }
}
