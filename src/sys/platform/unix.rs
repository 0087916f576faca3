//! Linux and macOS.
#![expect(unsafe_code, reason = "signals have no safe interface in std")]

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

pub const HOME_VARIABLE: &str = "HOME";
pub const PROGRAM_SUFFIXES: &[&str] = &[""];
/// How hosts run a hook that is given as one string.
pub const SHELL: [&str; 2] = ["/bin/sh", "-c"];
/// What a shell needs from our environment to start a program by its full path.
pub const SYSTEM_VARIABLES: &[&str] = &[];
/// Tells a model how to give us text in its shell. It completes "Put ...".
pub const QUOTING: &str = r"text in single quotes, with each ' in it written as '\''";

/// Whether standard output is the null device.
#[cfg(feature = "msg")]
pub fn is_output_discarded() -> bool {
    use std::os::fd::AsFd;
    use std::os::unix::fs::{FileTypeExt, MetadataExt};
    let device = |file: std::fs::Metadata| file.file_type().is_char_device().then(|| file.rdev());
    let output = io::stdout().as_fd().try_clone_to_owned().and_then(|fd| std::fs::File::from(fd).metadata());
    output.ok().and_then(device).is_some_and(|it| Some(it) == std::fs::metadata("/dev/null").ok().and_then(device))
}

/// Ends the process with status 0 after a second, wherever it is blocked. Cheaper than a thread.
pub fn give_up_after_a_second() {
    extern "C" fn leave(_signal: libc::c_int) {
        // SAFETY: `_exit` is async-signal-safe.
        unsafe { libc::_exit(0) }
    }
    // SAFETY: `leave` has a signal handler's signature and touches no state.
    unsafe {
        libc::signal(libc::SIGALRM, leave as *const () as libc::sighandler_t);
        libc::alarm(1);
    }
}

/// Makes a write to a pipe with no reader an error, not a death. Rust's start-up does this, where it runs.
pub fn ignore_broken_pipes() {
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
}

/// Opening a FIFO would otherwise wait for a writer.
pub fn never_block(options: &mut OpenOptions) -> &mut OpenOptions {
    options.custom_flags(libc::O_NONBLOCK)
}

pub fn private_file(options: &mut OpenOptions) -> &mut OpenOptions {
    options.mode(0o600)
}

pub fn private_folder(builder: &mut DirBuilder) -> &mut DirBuilder {
    builder.mode(0o700)
}

pub fn is_executable(path: &Utf8Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

/// Whether a rename failed only because another program has the file open.
pub fn is_in_use(_cause: &io::Error) -> bool {
    false
}

/// Whether no process has this id any more.
pub fn has_exited(pid: i32) -> bool {
    // SAFETY: signal 0 delivers nothing; it only asks whether the process exists.
    let refused = unsafe { libc::kill(pid, 0) } != 0;
    refused && io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH)
}

/// As the user database has it, which SHELL need not match.
pub fn login_shell() -> Option<Utf8PathBuf> {
    // SAFETY: a record that is not null has a terminated string, which is copied before any other look-up.
    unsafe { std::ffi::CStr::from_ptr(libc::getpwuid(libc::getuid()).as_ref()?.pw_shell).to_str().ok().map(Into::into) }
}

pub fn shell_word(word: &str) -> String {
    shlex::try_quote(word).expect("a path holds no NUL").into_owned()
}

pub fn shell_words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap_or_default()
}

/// A line for the human's terminal that runs `command` in `folder`.
pub fn command_in_folder(folder: &str, command: &str) -> String {
    format!("cd {} && {command}", shell_word(folder))
}

/// Adds the arguments of a hook's command, which may be `SHELL` followed by a line for it.
pub fn add_hook_arguments(command: &mut Command, arguments: &[String]) {
    command.args(arguments);
}

/// Another path to the same program that has no space in it, where the system has such paths.
pub fn without_spaces(program: &Utf8Path) -> Utf8PathBuf {
    program.to_owned()
}
