//! The human's note: opaque text, valid by construction.

use serde::Serialize;

use crate::error::{Error, Result};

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
            str::from_utf8(bytes).map_err(|_| invalid("is not valid UTF-8, or holds half an emoji. Retype it"))?;
        Self::stored(text.replace("\r\n", "\n").replace('\r', "\n"))
    }

    /// A note from the state file, where CR is as wrong as any other control character.
    pub fn stored(text: String) -> Result<Option<Self>> {
        if text.chars().count() > MAX_CODE_POINTS {
            return Err(too_long());
        }
        if let Some(control) = text.chars().find(|c| c.is_control() && !matches!(c, '\t' | '\n')) {
            return Err(invalid(&format!("holds the control character U+{:04X}. Remove it", u32::from(control))));
        }
        Ok((!text.is_empty()).then_some(Self(text)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn too_long() -> Error {
    invalid("is longer than 2,048 characters. Shorten it")
}

fn invalid(problem: &str) -> Error {
    Error::new("invalid_note", format!("the note {problem}."))
}
