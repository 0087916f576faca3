//! The shared fact and its file format. Readers take no lock, because writes are renames.

use std::borrow::Cow;
use std::io;

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::presence::note::Note;
use crate::sys::clock::Stamp;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::files;

pub const VERSION: u64 = 2;
const MAX_BYTES: u64 = 64 * 1024;

#[derive(Debug, Clone, PartialEq)]
pub enum Presence {
    Away(Option<Note>),
    Present,
}

#[derive(Debug, Clone, PartialEq)]
pub struct State {
    pub presence: Presence,
    pub since: Stamp,
    pub generation: u64,
}

impl State {
    pub fn is_away(&self) -> bool {
        self.presence != Presence::Present
    }

    pub fn status(&self) -> &'static str {
        if self.is_away() { "afk" } else { "available" }
    }

    pub fn note(&self) -> Option<&Note> {
        match &self.presence {
            Presence::Away(note) => note.as_ref(),
            Presence::Present => None,
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Found {
    Missing,
    Empty,
    Malformed(String),
    V1(State),
    V2(State),
}

impl Found {
    pub fn state(&self) -> Option<&State> {
        match self {
            Self::V1(state) | Self::V2(state) => Some(state),
            Self::Missing | Self::Empty | Self::Malformed(_) => None,
        }
    }

    /// The state, if it says away.
    pub fn absence(&self) -> Option<&State> {
        self.state().filter(|state| state.is_away())
    }
}

pub fn file(dir: &Utf8Path) -> Utf8PathBuf {
    dir.join("state.json")
}

/// Written by a successful `msg setup`. That it exists is all that the notice needs to know.
pub fn messaging_file(dir: &Utf8Path) -> Utf8PathBuf {
    dir.join("messaging.json")
}

pub fn has_messaging(dir: &Utf8Path) -> bool {
    cfg!(feature = "phone-notice") && messaging_file(dir).is_file()
}

/// Whether messaging is set up with a transport that has a watch. Only a session's model can reach `slack-mcp`.
pub fn has_watch(dir: &Utf8Path) -> bool {
    let is = |typed: &str, word: &str| typed.trim().eq_ignore_ascii_case(word);
    let settings: Map<String, Value> = files::read_json(&messaging_file(dir)).ok().flatten().unwrap_or_default();
    let transport = settings.iter().find(|(key, _)| is(key, "transport")).and_then(|(_, name)| name.as_str());
    has_messaging(dir) && !transport.is_some_and(|name| is(name, "slack-mcp"))
}

pub fn read(dir: &Utf8Path) -> Result<Found> {
    let path = file(dir);
    let bytes = match files::read_at_most(&path, MAX_BYTES) {
        Ok(Some(bytes)) => bytes,
        Ok(None) => return Ok(Found::Missing),
        Err(cause) if cause.kind() == io::ErrorKind::FileTooLarge => return Ok(Found::Malformed(cause.to_string())),
        Err(cause) => return Err(Error::read(&path, cause)),
    };
    let json = files::without_bom(&bytes).trim_ascii_end();
    match json.trim_ascii_start().first() {
        None => Ok(Found::Empty),
        Some(b'{') => parse(json).or_else(|problem| match serde_json::from_slice(json) {
            Ok(Versioned { version }) if version > VERSION => Err(Error::new(
                ErrorCode::UnsupportedVersion,
                format!("{path} has version {version}, and this afkswitch knows up to {VERSION}"),
                "Upgrade afkswitch.",
            )),
            _ => Ok(Found::Malformed(problem)),
        }),
        Some(_) => Ok(Found::Malformed("it is not a JSON object".into())),
    }
}

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored<'a> {
    version: u64,
    #[serde(borrow)]
    status: Cow<'a, str>,
    since: String,
    /// May be null, but not absent.
    #[serde(deserialize_with = "Option::deserialize")]
    context: Option<String>,
    generation: Option<u64>,
}

fn parse(json: &[u8]) -> Result<Found, String> {
    let stored: Stored = serde_json::from_slice(json).map_err(|cause| cause.to_string())?;
    let note = Note::stored(stored.context.unwrap_or_default())
        .map_err(|_| "`context` is over 2,048 characters or holds a control character")?;
    let presence = match &*stored.status {
        "afk" => Presence::Away(note),
        "available" if note.is_none() || stored.version == 1 => Presence::Present,
        "available" => return Err("`context` must be null when `status` is available".into()),
        _ => return Err("`status` must be afk or available".into()),
    };
    let since = Stamp::parse(stored.since).ok_or("`since` must be an RFC 3339 time with an offset")?;
    match (stored.version, stored.generation) {
        (1, None) => Ok(Found::V1(State { presence, since, generation: 1 })),
        (1, Some(_)) => Err("version 1 has no `generation`".into()),
        (VERSION, Some(generation @ 1..)) => Ok(Found::V2(State { presence, since, generation })),
        (VERSION, _) => Err("`generation` must be 1 or more".into()),
        _ => Err("`version` must be 1 or 2".into()),
    }
}
