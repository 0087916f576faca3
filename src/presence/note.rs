//! The human's note: opaque text, valid by construction.

use serde::Serialize;

use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::text;

const MAX_CODE_POINTS: usize = 2048;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Note(String);

impl Note {
    /// A note as a person typed or piped it. An empty one is no note.
    pub fn typed(bytes: &[u8]) -> Result<Option<Self>> {
        // Before decoding, because a reader that stopped at its limit may have stopped inside a character.
        if bytes.len() > 4 * MAX_CODE_POINTS {
            return Err(too_long());
        }
        let text =
            str::from_utf8(bytes).map_err(|_| invalid("is not valid UTF-8, or holds half an emoji", "Retype it."))?;
        Self::stored(text.replace("\r\n", "\n").replace('\r', "\n"))
    }

    /// A note from the state file, where CR is as wrong as any other control character.
    pub fn stored(text: String) -> Result<Option<Self>> {
        if text.chars().count() > MAX_CODE_POINTS {
            return Err(too_long());
        }
        if let Some(control) = text.chars().find(|c| c.is_control() && !matches!(c, '\t' | '\n')) {
            return Err(invalid(&format!("holds the control character U+{:04X}", u32::from(control)), "Remove it."));
        }
        Ok((!text.is_empty()).then_some(Self(text)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// " (dinner)", or nothing without a note.
pub fn aside(note: Option<&Note>, limit: usize) -> String {
    let line = note.map(|note| text::one_line(note.as_str(), limit)).filter(|line| !line.is_empty());
    line.map(|line| format!(" ({line})")).unwrap_or_default()
}

fn too_long() -> Error {
    invalid("is longer than 2,048 characters", "Shorten it.")
}

fn invalid(problem: &str, fix: &str) -> Error {
    Error::new(ErrorCode::InvalidNote, format!("the note {problem}"), fix)
}
