//! A host's settings files, which may have comments, read as layers.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::files;

/// The settings files that apply here, each with its path, from the weakest to the strongest.
pub struct Layers(Vec<(Utf8PathBuf, Value)>);

impl Layers {
    /// The weakest comes first. A missing file is empty.
    pub fn read(paths: impl IntoIterator<Item = Utf8PathBuf>) -> Result<Self> {
        let mut layers: Vec<(Utf8PathBuf, Value)> = Vec::new();
        for path in paths {
            let bytes = files::read(&path)?.unwrap_or_default();
            let text = String::from_utf8_lossy(files::without_bom(&bytes));
            let settings = jsonc_parser::parse_to_serde_value(&text, &Default::default()).map_err(|cause| {
                Error::new(ErrorCode::InvalidFile, format!("cannot parse {path}: {cause}"), "Correct it.")
            })?;
            // In the home folder, the project's file is the user's.
            layers.retain(|(earlier, _)| *earlier != path);
            layers.push((path, settings));
        }
        Ok(Self(layers))
    }

    /// The value at a JSON pointer in the strongest file that has one.
    pub fn winner(&self, pointer: &str) -> Option<(&Utf8Path, &Value)> {
        self.0.iter().rev().find_map(|(path, settings)| Some((path.as_path(), settings.pointer(pointer)?)))
    }

    /// The strings of a list to which every file adds.
    pub fn listed(&self, pointer: &str) -> impl Iterator<Item = (&Utf8Path, &str)> {
        self.0.iter().flat_map(move |(path, settings)| {
            let items = settings.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
            items.filter_map(|item| Some((path.as_path(), item.as_str()?)))
        })
    }
}
