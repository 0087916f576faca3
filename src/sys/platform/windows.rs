//! Windows.
#![expect(unsafe_code, reason = "std has no interface to other processes or to short file names")]

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_INVALID_PARAMETER, ERROR_SHARING_VIOLATION, WAIT_OBJECT_0,
};
use windows_sys::Win32::Storage::FileSystem::GetShortPathNameW;
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, OpenProcess, PROCESS_SYNCHRONIZE, WaitForSingleObject};

pub const HOME_VARIABLE: &str = "USERPROFILE";
pub const PROGRAM_SUFFIXES: &[&str] = &[".exe", ".bat", ".cmd"];
pub const SHELL: [&str; 2] = ["cmd.exe", "/c"];
pub const SYSTEM_VARIABLES: &[&str] = &["SystemRoot", "ComSpec", "PATHEXT", "TEMP", "TMP"];
/// The model's shell may be either, and PowerShell also ends a string at a curly quote.
pub const QUOTING: &str =
    r"text in single quotes. In PowerShell double each ' ‘ or ’ in it, and in bash write each ' as '\''";

/// NUL is the one character device that is not a console.
#[cfg(feature = "msg")]
pub fn is_output_discarded() -> bool {
    use std::io::IsTerminal;

    use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_CHAR, GetFileType};
    // SAFETY: the call only looks at the handle, and fails if it is not valid.
    unsafe { GetFileType(io::stdout().as_raw_handle()) == FILE_TYPE_CHAR && !io::stdout().is_terminal() }
}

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
    let plain = word.chars().all(|c| c.is_alphanumeric() || r"\/:._-~".contains(c));
    if plain { word.to_owned() } else { format!("\"{word}\"") }
}

pub fn shell_words(line: &str) -> Vec<String> {
    shlex::split(&line.replace('\\', r"\\").replace('\'', "\u{1}"))
        .map_or_else(Vec::new, |words| words.iter().map(|word| word.replace('\u{1}', "'")).collect())
}

/// It is written for PowerShell, whose version 5.1 has no `&&`.
pub fn command_in_folder(folder: &str, command: &str) -> String {
    format!("cd -LiteralPath {}; if ($?) {{ {command} }}", crate::sys::powershell::quote(folder))
}

pub fn add_hook_arguments(command: &mut Command, arguments: &[String]) {
    // The hook gets a hidden console of its own, so a shell cannot change the human's.
    command.creation_flags(CREATE_NO_WINDOW);
    match arguments {
        // cmd does not understand the `\"` that `Command` writes for a quote. With /s it only drops the outer pair.
        [flag, line] if [command.get_program().to_str(), Some(flag)] == SHELL.map(Some) => {
            command.args(["/s", flag]).raw_arg(format!("\"{line}\""))
        }
        _ => command.args(arguments),
    };
}

/// Uses the folder's short name, such as `C:\Users\JOSMIT~1`, if its drive keeps those.
pub fn without_spaces(program: &Utf8Path) -> Utf8PathBuf {
    let (Some(folder), Some(name), true) = (program.parent(), program.file_name(), program.as_str().contains(' '))
    else {
        return program.to_owned();
    };
    let long: Vec<u16> = folder.as_str().encode_utf16().chain([0]).collect();
    let mut short = [0; 1024];
    // SAFETY: `long` ends in a zero, and the call writes no more than the length that it is given.
    let length = unsafe { GetShortPathNameW(long.as_ptr(), short.as_mut_ptr(), short.len() as u32) };
    match short.get(..length as usize).map(String::from_utf16) {
        Some(Ok(short)) if !short.is_empty() => Utf8Path::new(&short).join(name),
        _ => program.to_owned(),
    }
}
