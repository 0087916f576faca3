//! A transcript from its end, in memory that does not grow with it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use camino::Utf8Path;
use memchr::memchr;

use crate::sys::files;

const BLOCK_BYTES: usize = 64 * 1024;
/// Only a tool's result is longer.
const LINE_BYTES: usize = 2 << 20;

pub struct ReverseReader {
    file: File,
    /// How much of the file is yet to be read.
    pub unread: u64,
    buffer: Vec<u8>,
    /// How much of the buffer is the end of a line that starts further back.
    partial: usize,
    /// Whether a line has been passed over for its length.
    pub has_skipped: bool,
}

impl ReverseReader {
    pub fn open(path: &Utf8Path) -> io::Result<Self> {
        let (file, unread) = files::open_regular(path)?;
        Ok(Self { file, unread, buffer: Vec::new(), partial: 0, has_skipped: false })
    }

    /// The whole lines, perhaps none, that come before those of the last call.
    pub fn block(&mut self) -> io::Result<Option<&[u8]>> {
        if self.unread == 0 {
            return Ok(None);
        }
        if self.partial > LINE_BYTES {
            // The start of the line is then no record.
            (self.partial, self.has_skipped) = (0, true);
        }
        // Doubling keeps the copying of a long line in proportion to its length.
        let fresh = self.unread.min(BLOCK_BYTES.max(self.partial) as u64) as usize;
        self.unread -= fresh as u64;
        self.buffer.resize(fresh + self.partial, 0);
        self.buffer.copy_within(..self.partial, fresh);
        self.file.seek(SeekFrom::Start(self.unread))?;
        self.file.read_exact(&mut self.buffer[..fresh])?;
        let first_end = memchr(b'\n', &self.buffer[..fresh]).unwrap_or(self.buffer.len());
        self.partial = if self.unread == 0 { 0 } else { first_end };
        Ok(Some(&self.buffer[self.partial..]))
    }
}

/// The last first.
pub fn lines(block: &[u8]) -> impl Iterator<Item = &[u8]> {
    let starts = memchr::memrchr_iter(b'\n', block).map(|newline| newline + 1).chain([0]);
    starts.scan(block.len(), |end, start| Some(&block[start..std::mem::replace(end, start.saturating_sub(1))]))
}
