//! The transports. Each is a private module that only moves text, and the protocol knows none of them by name.

pub mod config;
pub mod for_watch;
mod http;
mod imessage;
pub mod interface;
mod slack;
mod slack_mcp;
mod telegram;
mod token;

use std::hash::{BuildHasher, RandomState};

use camino::{Utf8Path, Utf8PathBuf};

use self::config::Config;
use self::interface::{Kind, Transport};
#[cfg(fuzzing)]
pub use self::{imessage::body::decode as decode_body, slack::text as slack_text};
use super::protocol::conversation::Thread;
use super::protocol::types::Address;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::text;

/// Every transport. The first is the default.
pub static ALL: &[&Kind] = &[&slack::KIND, &telegram::KIND, &imessage::KIND, &slack_mcp::KIND];

pub fn names() -> impl Iterator<Item = &'static str> {
    ALL.iter().map(|kind| kind.name)
}

pub fn named(name: &str) -> Result<&'static Kind> {
    ALL.iter().copied().find(|kind| kind.name.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
        let fix = format!("Use one of {}.", names().collect::<Vec<_>>().join(", "));
        Error::new(ErrorCode::Usage, format!("there is no transport {:?}", text::one_line(name, 40)), fix)
    })
}

/// The transport of the last successful setup.
pub fn preferred() -> Result<&'static Kind> {
    let expected = format!("one of {}", names().collect::<Vec<_>>().join(", "));
    match Config::messaging()?.optional("transport", &expected, |name| named(name).ok())? {
        Some(kind) => Ok(kind),
        None if ALL[0].config()?.path.exists() => Ok(ALL[0]),
        None => {
            let fix = format!("Run `afkswitch msg setup NAME`, where NAME is {expected}.");
            Err(Error::new(ErrorCode::NotSetUp, "no phone is set up", fix))
        }
    }
}

/// A transport that is ready for use, with its kind.
pub struct Link {
    pub kind: &'static Kind,
    pub transport: Box<dyn Transport>,
}

impl Link {
    /// Reads the config and makes every check that needs no network.
    pub fn to(kind: &'static Kind) -> Result<Self> {
        Ok(Self { kind, transport: (kind.connect)(&kind.config()?)? })
    }

    pub fn address(&self) -> Address {
        Address { transport: self.kind.name.into(), recipient: self.transport.recipient().into() }
    }

    /// Whether the thread is on this transport, with this recipient.
    pub fn carries(&self, thread: &impl Thread) -> bool {
        let address = &thread.conversation().address;
        address.transport == self.kind.name && address.recipient == self.transport.recipient()
    }

    /// The file of this transport's reader lock, in the state folder `dir`.
    pub fn reader_lock_path(&self, dir: &Utf8Path) -> Utf8PathBuf {
        self.transport.reader_lock_path().unwrap_or_else(|| dir.join(format!("{}-reader.lock", self.kind.name)))
    }

    /// A random word for a thread that moves to a transport.
    pub fn new_tag() -> String {
        // std seeds its hashers from the system's randomness.
        format!("{:06x}", RandomState::new().hash_one(()) >> 40)
    }
}
