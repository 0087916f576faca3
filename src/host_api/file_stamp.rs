//! A host's file as seen from outside, which is enough to tell that it has changed.

use std::io::{BufRead, BufReader, Read};

use camino::{Utf8Path, Utf8PathBuf};
use time::{Duration, OffsetDateTime};

use crate::sys::files;

/// A file's path, modification time and length at one moment.
#[derive(Debug, Clone, PartialEq)]
pub struct FileStamp {
    pub path: Utf8PathBuf,
    pub changed: OffsetDateTime,
    length: u64,
}

impl FileStamp {
    pub fn of(path: &Utf8Path) -> Option<Self> {
        let found = path.metadata().ok()?;
        Some(Self { path: path.to_owned(), changed: found.modified().ok()?.into(), length: found.len() })
    }

    /// The transcripts in a folder.
    pub fn all_in(folder: &Utf8Path) -> impl Iterator<Item = Self> + use<> {
        children(folder).filter(|path| path.extension() == Some("jsonl")).filter_map(|path| Self::of(&path))
    }

    /// Whether the file is still as it was.
    #[cfg(feature = "msg")]
    pub fn is_current(&self) -> bool {
        Self::of(&self.path).as_ref() == Some(self)
    }

    /// Allows a margin, because a file's time comes from a coarser clock than ours.
    pub fn has_changed_since(&self, since: OffsetDateTime) -> bool {
        self.changed >= since - Duration::milliseconds(50)
    }

    /// The lines of the file's first MiB.
    pub fn head(&self) -> impl Iterator<Item = Vec<u8>> + use<> {
        let file = files::open_regular(&self.path).into_iter();
        file.flat_map(|(file, _)| BufReader::new(file.take(1 << 20)).split(b'\n').map_while(Result::ok))
    }
}

/// The paths in a folder. A folder that cannot be read has none.
pub fn children(folder: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> + use<> {
    folder.read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path())
}
