//! Windows.
#![expect(unsafe_code, reason = "std cannot ask about a process that it did not start")]

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::time::Duration;

use camino::Utf8Path;
use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_INVALID_PARAMETER, ERROR_SHARING_VIOLATION, WAIT_OBJECT_0,
};
use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_SYNCHRONIZE, WaitForSingleObject};

pub const HOME_VARIABLE: &str = "USERPROFILE";
pub const PROGRAM_SUFFIXES: &[&str] = &[".exe", ".bat", ".cmd"];
pub const SHELL: [&str; 2] = ["cmd.exe", "/c"];

pub fn give_up_after_a_second() {
    std::thread::spawn(|| {
        std::thread::sleep(Duration::from_secs(1));
        std::process::exit(0)
    });
}

pub fn ignore_broken_pipes() {}

pub fn never_block(options: &mut OpenOptions) -> &mut OpenOptions {
    options
}

/// Files and folders inherit the access list of the user's profile.
pub fn private_file(options: &mut OpenOptions) -> &mut OpenOptions {
    options
}

pub fn private_folder(builder: &mut DirBuilder) -> &mut DirBuilder {
    builder
}

pub fn is_executable(path: &Utf8Path) -> bool {
    path.is_file()
}

pub fn is_in_use(cause: &io::Error) -> bool {
    matches!(cause.raw_os_error().map(i32::cast_unsigned), Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION))
}

pub fn has_exited(pid: i32) -> bool {
    // SAFETY: the call takes only numbers.
    let handle = unsafe { OpenProcess(PROCESS_SYNCHRONIZE, 0, pid.cast_unsigned()) };
    if handle.is_null() {
        return io::Error::last_os_error().raw_os_error() == Some(ERROR_INVALID_PARAMETER.cast_signed());
    }
    // SAFETY: the handle is open, and nothing else closes it.
    let process = unsafe { OwnedHandle::from_raw_handle(handle) };
    // A process that has ended can still be opened for as long as its parent holds a handle to it.
    // SAFETY: `process` keeps the handle open.
    unsafe { WaitForSingleObject(process.as_raw_handle(), 0) == WAIT_OBJECT_0 }
}

/// Antigravity fails on a quoted program, so quotes go only where they must.
pub fn shell_word(word: &str) -> String {
    let plain = word.chars().all(|c| c.is_alphanumeric() || r"\/:._-".contains(c));
    if plain { word.to_owned() } else { format!("\"{word}\"") }
}

pub fn shell_words(line: &str) -> Vec<String> {
    shlex::split(&line.replace('\\', r"\\").replace('\'', "\u{1}"))
        .map_or_else(Vec::new, |words| words.iter().map(|word| word.replace('\u{1}', "'")).collect())
}
