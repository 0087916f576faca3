//! The one error type: a stable code for programs, and the cause and the fix for people.

use std::{fmt, io};

use camino::Utf8Path;
use serde::Serialize;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of an error. `--json` prints it in snake case as `error`, so a variant is never renamed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(not(feature = "msg"), expect(dead_code, reason = "many codes belong to messaging"))]
pub enum ErrorCode {
    BadChannel,
    BadResult,
    BadToken,
    BadUser,
    BotBlocked,
    Broken,
    CallFailed,
    ForeignFile,
    InvalidConfig,
    InvalidFile,
    InvalidNote,
    InvalidText,
    Locked,
    MissingScope,
    NoAutomation,
    NoBinary,
    NoChatDb,
    NoFullDiskAccess,
    NoHome,
    NoHost,
    NoReply,
    NoToken,
    NoTranscript,
    NotAMac,
    NotSetUp,
    OutputFailed,
    ReadFailed,
    RingFailed,
    RivalPoller,
    SendFailed,
    SessionsUnavailable,
    SlackRefused,
    TelegramRefused,
    Unconfirmed,
    Unreachable,
    UnsupportedHost,
    UnsupportedVersion,
    Usage,
    WebhookActive,
    WriteFailed,
}

/// A failure, with what happened and what to do about it.
#[derive(Debug, Clone, PartialEq)]
pub struct Error {
    pub code: ErrorCode,
    /// What happened, with no full stop.
    pub what: String,
    /// Whole sentences.
    pub fix: String,
}

impl Error {
    pub fn new(code: ErrorCode, what: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { code, what: what.into(), fix: fix.into() }
    }

    /// Something that a check found, and that stopped no command.
    pub fn broken(what: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(ErrorCode::Broken, what, fix)
    }

    pub fn read(path: &Utf8Path, cause: io::Error) -> Self {
        Self::new(ErrorCode::ReadFailed, format!("cannot read {path}: {cause}"), "Fix its permissions or move it away.")
    }

    pub fn write(path: &Utf8Path, cause: io::Error) -> Self {
        let fix = match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "Free some disk space and try again.",
            _ => "Make its folder writable and try again.",
        };
        Self::new(ErrorCode::WriteFailed, format!("cannot write {path}: {cause}"), fix)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{}. {}", self.what, self.fix).trim_end())
    }
}

impl std::error::Error for Error {}
