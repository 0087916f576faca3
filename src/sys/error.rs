//! The one error type: a stable code for programs, and the cause and the fix for people.

use std::{fmt, io};

use camino::Utf8Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq)]
pub struct Error {
    /// Printed as `error` by `--json`, so a code is never renamed.
    pub code: &'static str,
    /// What happened, with no full stop.
    pub what: String,
    /// Whole sentences.
    pub fix: String,
}

impl Error {
    pub fn new(code: &'static str, what: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { code, what: what.into(), fix: fix.into() }
    }

    /// Something that a check found, and that stopped no command.
    pub fn broken(what: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new("broken", what, fix)
    }

    pub fn read(path: &Utf8Path, cause: io::Error) -> Self {
        Self::new("read_failed", format!("cannot read {path}: {cause}"), "Fix its permissions or move it away.")
    }

    pub fn write(path: &Utf8Path, cause: io::Error) -> Self {
        let fix = match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "Free some disk space and try again.",
            _ => "Make its folder writable and try again.",
        };
        Self::new("write_failed", format!("cannot write {path}: {cause}"), fix)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{}. {}", self.what, self.fix).trim_end())
    }
}
