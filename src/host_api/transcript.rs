//! The last 256 KiB of a session's transcript, and what they prove.
//!
//! A substring search only picks candidate lines. What counts is the parsed record, because the text of a notice
//! also turns up in prompts, tool results and summaries.

use std::io::{self, Read, Seek, SeekFrom};

use camino::Utf8Path;
use memchr::memmem::Finder;
use memchr::{memchr, memchr_iter, memrchr};
use time::OffsetDateTime;

use crate::presence::notice::Header;
use crate::sys::files;

pub const TAIL_BYTES: u64 = 256 * 1024;
const BLOCK_BYTES: usize = 16 * 1024;

/// How a host writes its transcript. Where it can be, a needle is a JSON string with its quotes. Inside another
/// string those would be escaped, so text that merely mentions a needle costs no parsing.
pub struct Format {
    pub notice_needle: &'static str,
    pub compaction_needle: &'static str,
    pub conversation_needles: [&'static str; 2],
    pub parse: fn(&[u8]) -> Option<TailRecord>,
}

/// What one line of a tail is, as far as the hook cares.
#[derive(Debug, PartialEq)]
pub enum TailRecord {
    Notice(Header),
    Compaction,
    Conversation(Option<OffsetDateTime>, Step),
}

/// What a conversation record says about hooks having run.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// Part of the model's reply with this id. A hook runs between any two replies.
    Reply(String),
    /// A hook runs after this record, before the model's next output.
    HookDue,
    ModelOutput,
    Other,
}

/// What the end of a transcript shows about the notices that its model has.
#[derive(Debug, Default, PartialEq)]
pub struct Tail {
    /// Whether the tail is the whole transcript.
    pub is_whole: bool,
    pub newest_notice: Option<Header>,
    /// Whether a compaction has since taken that notice out of the model's context.
    pub is_compacted: bool,
    /// The time of the oldest conversation record, if the records from there on show that a hook ran.
    pub hook_ran_after: Option<OffsetDateTime>,
}

/// What to look for in a tail.
#[derive(Clone, Copy, PartialEq)]
pub enum ScanFor {
    Notices,
    /// This finds `hook_ran_after` too, for which whole tool results must be parsed.
    NoticesAndHooks,
}

impl Tail {
    pub fn read(path: &Utf8Path, format: &Format, scope: ScanFor) -> io::Result<Self> {
        let (mut file, length) = files::open_regular(path)?;
        let start = length.saturating_sub(TAIL_BYTES);
        file.seek(SeekFrom::Start(start))?;
        Self::scan(file, start == 0, format, scope)
    }

    pub fn scan(input: impl Read, is_whole: bool, format: &Format, scope: ScanFor) -> io::Result<Self> {
        let mut tail = Self { is_whole, ..Self::default() };
        let [notice, compaction] = [format.notice_needle, format.compaction_needle].map(Finder::new);
        let conversation = format.conversation_needles.map(Finder::new);
        let mut proof = Proof::default();
        in_blocks(input, is_whole, |block| {
            let mut after_notice = block;
            for (line, rest) in lines_with(&notice, block) {
                if let Some(TailRecord::Notice(header)) = (format.parse)(line) {
                    tail.newest_notice = Some(header);
                    tail.is_compacted = false;
                    after_notice = rest;
                }
            }
            let is_compaction = |(line, _)| (format.parse)(line) == Some(TailRecord::Compaction);
            tail.is_compacted |=
                tail.newest_notice.is_some() && lines_with(&compaction, after_notice).any(is_compaction);
            let mut lines = lines(block).filter(|line| conversation.iter().any(|needle| needle.find(line).is_some()));
            while scope == ScanFor::NoticesAndHooks
                && !proof.is_complete
                && let Some(line) = lines.next()
            {
                if let Some(TailRecord::Conversation(at, step)) = (format.parse)(line) {
                    proof.add(at, step);
                }
            }
        })?;
        if proof.is_complete {
            tail.hook_ran_after = proof.oldest.flatten();
        }
        Ok(tail)
    }
}

/// The evidence so far that a hook ran.
#[derive(Default)]
struct Proof {
    /// The first record's time. The inner `None` is for a record that has none.
    oldest: Option<Option<OffsetDateTime>>,
    first_reply: Option<String>,
    is_hook_due: bool,
    is_complete: bool,
}

impl Proof {
    fn add(&mut self, at: Option<OffsetDateTime>, step: Step) {
        self.oldest.get_or_insert(at);
        match step {
            Step::Reply(id) => self.is_complete = *self.first_reply.get_or_insert_with(|| id.clone()) != id,
            Step::HookDue => self.is_hook_due = true,
            Step::ModelOutput => self.is_complete = self.is_hook_due,
            Step::Other => {}
        }
    }
}

/// Visits up to `TAIL_BYTES` as blocks of whole lines, without the first line unless the input starts with its start.
/// The same few pages serve every block: touching 256 KiB of fresh memory would cost more than all else that the hook does.
fn in_blocks(mut input: impl Read, mut is_at_line_start: bool, mut visit: impl FnMut(&[u8])) -> io::Result<()> {
    let mut buffer = vec![0; TAIL_BYTES as usize];
    // `kept` counts the bytes of an unfinished line at the start of the buffer.
    let mut kept = 0;
    let mut left = buffer.len();
    while left > 0 {
        let length = input.read(&mut buffer[kept..kept + left.min(BLOCK_BYTES)])?;
        if length == 0 {
            break;
        }
        let end = kept + length;
        let fresh = &buffer[kept..end];
        left -= length;
        let Some(last) = memrchr(b'\n', fresh).map(|newline| kept + newline + 1) else {
            kept = if is_at_line_start { end } else { 0 };
            continue;
        };
        let first = if is_at_line_start { 0 } else { memchr(b'\n', fresh).map_or(0, |newline| newline + 1) };
        visit(&buffer[first..last]);
        buffer.copy_within(last..end, 0);
        kept = end - last;
        is_at_line_start = true;
    }
    visit(&buffer[..kept]);
    Ok(())
}

fn lines(block: &[u8]) -> impl Iterator<Item = &[u8]> {
    memchr_iter(b'\n', block)
        .chain([block.len()])
        .scan(0, |start, end| Some(&block[std::mem::replace(start, end + 1)..end]))
}

/// Each line that has the needle, and what follows that line.
fn lines_with<'a>(needle: &'a Finder, mut rest: &'a [u8]) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
    std::iter::from_fn(move || {
        let found = needle.find(rest)?;
        let start = memrchr(b'\n', &rest[..found]).map_or(0, |newline| newline + 1);
        let end = memchr(b'\n', &rest[found..]).map_or(rest.len(), |newline| found + newline);
        let line = &rest[start..end];
        rest = &rest[end..];
        Some((line, rest))
    })
}
