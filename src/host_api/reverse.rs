//! Reads a transcript from its end, in memory that does not grow with the file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use camino::Utf8Path;
use memchr::memchr;

use crate::sys::files;

const BLOCK_BYTES: usize = 64 * 1024;
/// The longest line that is read. Only a tool's result is ever longer.
const LINE_BYTES: usize = 2 << 20;

/// Gives a file's lines in blocks, the last block first.
pub struct ReverseReader {
    file: File,
    /// The part of the file that is yet to be read.
    unread: Range<u64>,
    buffer: Vec<u8>,
    /// How many bytes at the start of the buffer are the end of a line that starts further back.
    partial: usize,
}

/// Some whole lines of a file, in the file's order.
pub struct Block<'a> {
    pub bytes: &'a [u8],
    /// Whether a line just after these was left out for its length.
    pub precedes_long_line: bool,
    /// Where `bytes` starts in the file.
    pub offset: u64,
    /// How much of the file was read for this block.
    pub bytes_read: u64,
}

impl ReverseReader {
    pub fn open(path: &Utf8Path) -> io::Result<Self> {
        let (file, length) = files::open_regular(path)?;
        Ok(Self::of_range(file, 0..length))
    }

    /// Reads only `range`, which must begin at the start of a line.
    pub fn of_range(file: File, range: Range<u64>) -> Self {
        Self { file, unread: range, buffer: Vec::new(), partial: 0 }
    }

    /// The lines that come before those of the last call. A block inside a long line is empty.
    pub fn next_block(&mut self) -> io::Result<Option<Block<'_>>> {
        if self.unread.is_empty() {
            return Ok(None);
        }
        let precedes_long_line = self.partial > LINE_BYTES;
        if precedes_long_line {
            // What is left of the line is not valid JSON, so callers ignore it.
            self.partial = 0;
        }
        // Doubling the block keeps the copying of a long line in proportion to its length.
        let wanted = BLOCK_BYTES.max(self.partial) as u64;
        let fresh = wanted.min(self.unread.end - self.unread.start) as usize;
        self.unread.end -= fresh as u64;
        self.buffer.resize(fresh + self.partial, 0);
        self.buffer.copy_within(..self.partial, fresh);
        self.file.seek(SeekFrom::Start(self.unread.end))?;
        self.file.read_exact(&mut self.buffer[..fresh])?;
        let first_line_end = memchr(b'\n', &self.buffer[..fresh]).unwrap_or(self.buffer.len());
        self.partial = if self.unread.is_empty() { 0 } else { first_line_end };
        let offset = self.unread.end + self.partial as u64;
        Ok(Some(Block { bytes: &self.buffer[self.partial..], precedes_long_line, offset, bytes_read: fresh as u64 }))
    }

    /// The first thing that `pick` finds in a line, from the end of the file, within about `limit` bytes.
    pub fn find<T>(mut self, limit: u64, mut pick: impl FnMut(&[u8]) -> Option<T>) -> Option<T> {
        let stop = self.unread.end.saturating_sub(limit);
        while self.unread.end > stop {
            if let Some(found) = self.next_block().ok()??.lines().find_map(&mut pick) {
                return Some(found);
            }
        }
        None
    }
}

impl<'a> Block<'a> {
    /// The lines that are not empty, the last first.
    pub fn lines(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let bytes = self.bytes;
        let starts = memchr::memrchr_iter(b'\n', bytes).map(|newline| newline + 1).chain([0]);
        let mut end = bytes.len();
        let lines = starts.map(move |start| {
            let line = &bytes[start..end];
            end = start.saturating_sub(1);
            line
        });
        lines.filter(|line| !line.is_empty())
    }
}
