//! Everything that differs between operating systems, apart from signals and staying awake.
//! Both files offer the same names, and `unix.rs` says what each is for.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    #[expect(clippy::disallowed_methods, reason = "that ban is for the product")]
    fn a_killed_process_has_exited_at_once() {
        // A shell with no command waits for its input.
        let mut child = Command::new(SHELL[0]).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let pid = child.id().cast_signed();
        assert!(!has_exited(pid));
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(has_exited(pid));
    }
}
