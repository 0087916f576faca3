//! The one way to read a file, the one way to write one, and the lock.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Serialize, de::DeserializeOwned};

use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::platform;

/// Opens a regular file and gives its length. Anything else, such as a FIFO, is an error and never a wait.
pub fn open_regular(path: &Utf8Path) -> io::Result<(File, u64)> {
    let file = platform::never_block(OpenOptions::new().read(true)).open(path)?;
    let found = file.metadata()?;
    if found.is_file() { Ok((file, found.len())) } else { Err(io::Error::other("it is not a regular file")) }
}

/// The whole of a file of at most `limit` bytes, or `None` if there is no such file.
pub fn read_at_most(path: &Utf8Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let (file, length) = match open_regular(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    if length > limit {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is over {} KiB", limit / 1024)));
    }
    let mut bytes = Vec::with_capacity(length as usize);
    file.take(length).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

/// A settings file or one of ours.
pub fn read(path: &Utf8Path) -> Result<Option<Vec<u8>>> {
    read_at_most(path, 16 << 20).map_err(|cause| Error::read(path, cause))
}

pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)
}

/// A JSON file, or `None` if it is missing or blank.
pub fn read_json<T: DeserializeOwned>(path: &Utf8Path) -> Result<Option<T>> {
    let bytes = read(path)?.unwrap_or_default();
    let json = without_bom(&bytes);
    if json.trim_ascii().is_empty() {
        return Ok(None);
    }
    serde_json::from_slice(json).map(Some).map_err(|cause| {
        Error::new(
            ErrorCode::InvalidFile,
            format!("cannot parse {path}: {cause}"),
            "Correct it as UTF-8 JSON and try again.",
        )
    })
}

pub fn pretty_json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("our types have string keys") + "\n"
}

/// Who may read a file that we write.
#[derive(Clone, Copy)]
pub enum Mode {
    /// For the owner alone.
    Private,
    /// As the file had it, or the system's default for a new one.
    Kept,
}

/// What a power cut just after a write can leave. A killed process leaves the old file or the new one in any case.
#[derive(Clone, Copy, PartialEq)]
#[allow(dead_code)]
pub enum Durability {
    /// The new file. The write waits until the disk has both the file and its name.
    Full,
    /// The new file or the old one. The write waits until the disk has the file.
    File,
    /// Also an empty or damaged file. The write does not wait for the disk.
    None,
}

/// Replaces a file atomically, through any symlink, unless it already holds `bytes`.
pub fn write(path: &Utf8Path, bytes: &[u8], mode: Mode) -> Result<()> {
    write_with(path, bytes, mode, Durability::Full)
}

/// Ends the name of a file that exists only while a write or a removal is under way.
pub const TEMP_SUFFIX: &str = ".afkswitch-tmp";

/// Where the next content of `target` is written first. The name is fixed, so that killed writers leave one temp
/// file between them, which the next write takes over.
pub fn temp_path(target: &Utf8Path) -> Utf8PathBuf {
    format!("{target}{TEMP_SUFFIX}").into()
}

/// `write`, for a file that need not survive a power cut.
pub fn write_with(path: &Utf8Path, bytes: &[u8], mode: Mode, durability: Durability) -> Result<()> {
    if read_at_most(path, bytes.len() as u64).is_ok_and(|old| old.as_deref() == Some(bytes)) {
        return Ok(());
    }
    let target = resolve(path);
    let temp = temp_path(&target);
    replace(&target, &temp, bytes, mode, durability).map_err(|cause| {
        let _ = fs::remove_file(&temp);
        let is_in_use = cause.kind() == io::ErrorKind::ResourceBusy;
        let mut error = Error::write(path, cause);
        if is_in_use {
            error.fix = "Close any program that has it open, check that it is not read-only, and try again.".into();
        }
        error
    })
}

#[expect(clippy::disallowed_methods, reason = "this is the one write routine")]
fn replace(target: &Utf8Path, temp: &Utf8Path, bytes: &[u8], mode: Mode, durability: Durability) -> io::Result<()> {
    let folder = target.parent().ok_or(io::ErrorKind::IsADirectory)?;
    create_folder(folder, mode)?;
    let _ = fs::remove_file(temp);
    let mut options = OpenOptions::new();
    if let Mode::Private = mode {
        platform::private_file(&mut options);
    }
    let mut file = options.write(true).create_new(true).open(temp)?;
    if let (Mode::Kept, Ok(old)) = (mode, target.metadata()) {
        file.set_permissions(old.permissions())?;
    }
    file.write_all(bytes)?;
    if durability != Durability::None {
        file.sync_all()?;
    }
    rename(temp, target)?;
    if durability == Durability::Full {
        // The file is in place either way, and not every system can sync a folder.
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
    }
    Ok(())
}

/// Windows refuses a rename while another program, such as a virus scanner or an editor, has the file open.
/// This tries again for two seconds, and then fails with `ResourceBusy`.
pub fn rename(from: &Utf8Path, to: &Utf8Path) -> io::Result<()> {
    let started = Instant::now();
    loop {
        match fs::rename(from, to) {
            Err(cause) if platform::is_in_use(&cause) => {
                if started.elapsed() > Duration::from_secs(2) {
                    return Err(io::Error::new(io::ErrorKind::ResourceBusy, cause));
                }
                std::thread::sleep(Duration::from_millis(10));
            }
            result => return result,
        }
    }
}

/// The one spelling of a path, whatever links, letter case or separators it was given with.
/// A path that does not exist is returned as it is.
pub fn canonical(path: &Utf8Path) -> Utf8PathBuf {
    let real = dunce::canonicalize(path).ok().and_then(|real| Utf8PathBuf::from_path_buf(real).ok());
    real.unwrap_or_else(|| path.to_owned())
}

/// For a path that people will read. On Windows, `join("a/b")` leaves a path with both kinds of slash.
pub fn with_native_separators(path: &Utf8Path) -> Utf8PathBuf {
    path.components().collect()
}

/// Where a chain of symlinks ends, even if nothing is there yet.
pub fn resolve(path: &Utf8Path) -> Utf8PathBuf {
    let follow = |link: &Utf8PathBuf| Some(link.parent()?.join(link.read_link_utf8().ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(40).last().expect("the chain starts with `path`")
}

#[cfg(feature = "msg")]
pub fn create_private_folder(folder: &Utf8Path) -> Result<()> {
    create_folder(folder, Mode::Private).map_err(|cause| Error::write(folder, cause))
}

fn create_folder(folder: &Utf8Path, mode: Mode) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    if let Mode::Private = mode {
        platform::private_folder(&mut builder);
    }
    builder.recursive(true).create(folder)
}

/// Whether some process holds `lock` on it. Asking holds it for an instant.
#[cfg(feature = "msg")]
pub fn is_locked(path: &Utf8Path) -> bool {
    open_regular(path).is_ok_and(|(file, _)| fs2::FileExt::try_lock_shared(&file).is_err())
}

#[expect(clippy::disallowed_methods, reason = "a lock file is created, never written")]
fn open_lock_file(path: &Utf8Path) -> io::Result<File> {
    create_folder(path.parent().unwrap_or(path), Mode::Private)
        .and_then(|()| platform::private_file(OpenOptions::new().read(true).write(true).create(true)).open(path))
}

/// Takes an OS lock, held until the file is dropped or the process dies, however it dies.
pub fn lock(path: &Utf8Path, patience: Duration) -> Result<File> {
    let file = open_lock_file(path).map_err(|cause| Error::write(path, cause))?;
    let started = Instant::now();
    loop {
        match fs2::FileExt::try_lock_exclusive(&file) {
            Ok(()) => return Ok(file),
            Err(cause) if cause.raw_os_error() != fs2::lock_contended_error().raw_os_error() => {
                return Err(Error::write(path, cause));
            }
            Err(_) if started.elapsed() > patience => {
                return Err(Error::new(
                    ErrorCode::Locked,
                    format!("another afkswitch process still holds {path}"),
                    "Let it finish, or end it.",
                ));
            }
            Err(_) => std::thread::sleep(Duration::from_millis(2)),
        }
    }
}

/// Whether the file's time is less than `limit` ago. A time in the future is from before the clock was set back, and
/// counts as now.
#[cfg(feature = "msg")]
pub fn is_younger_than(path: &Utf8Path, limit: Duration) -> bool {
    path.metadata().and_then(|file| file.modified()).is_ok_and(|time| time.elapsed().unwrap_or_default() < limit)
}

/// Sets the file's time, if it can.
#[cfg(feature = "msg")]
#[expect(clippy::disallowed_methods, reason = "Windows needs write access for this, and nothing is written")]
pub fn set_modified(path: &Utf8Path, time: std::time::SystemTime) {
    let _ = OpenOptions::new().write(true).open(path).and_then(|file| file.set_modified(time));
}

/// Takes a lock that any number of processes can hold together. Gives `None` if the file cannot be made.
#[cfg(feature = "msg")]
pub fn lock_shared(path: &Utf8Path) -> Option<File> {
    let file = open_lock_file(path).ok()?;
    // This waits only for the instant in which `has_shared_lock` holds the lock.
    fs2::FileExt::lock_shared(&file).ok().map(|()| file)
}

/// Whether some process holds `lock_shared` on it.
#[cfg(feature = "msg")]
pub fn has_shared_lock(path: &Utf8Path) -> bool {
    // The short wait gets past another process that is asking the same question.
    path.exists() && lock(path, Duration::from_millis(5)).is_err_and(|error| error.code == ErrorCode::Locked)
}
