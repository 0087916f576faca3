//! A config file as people type it. Keys that we do not know are left alone, since wickdninja/afk shares these files.

use camino::Utf8PathBuf;
use serde_json::{Map, Value};

use crate::presence::state;
use crate::sys::env;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::files::{self, Mode};

/// One config file, whose field names may be in any letter case.
pub struct Config {
    pub path: Utf8PathBuf,
    fields: Map<String, Value>,
    /// The transport whose setup writes this file.
    transport: &'static str,
}

/// The folder of the transports' configs. It is where wickdninja/afk has it, and is never in a repository.
pub fn folder() -> Result<Utf8PathBuf> {
    Ok(env::home()?.join(".claude").join("afk"))
}

impl Config {
    /// The settings that hold for every transport.
    pub fn messaging() -> Result<Self> {
        Self::read(state::messaging_file(&env::state_dir()?), "")
    }

    pub fn read(path: Utf8PathBuf, transport: &'static str) -> Result<Self> {
        Ok(Self { fields: files::read_json(&path)?.unwrap_or_default(), path, transport })
    }

    /// A field that is true unless it says otherwise.
    pub fn is_on(&self, name: &str) -> Result<bool> {
        match self.value(name) {
            Some(Value::Bool(is_on)) => Ok(*is_on),
            _ => Ok(self.optional(name, "true or false", |typed| typed.to_lowercase().parse().ok())?.unwrap_or(true)),
        }
    }

    /// The field, unless it is absent, null or blank.
    pub fn value(&self, name: &str) -> Option<&Value> {
        let (_, value) = self.fields.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
        Some(value).filter(|value| !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty()))
    }

    /// A text field as `clean` reads it. `expected` completes "must be".
    pub fn optional<T>(&self, name: &str, expected: &str, clean: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let cleaned = |value: &Value| value.as_str().and_then(|text| clean(text.trim()));
        self.value(name).map(|value| cleaned(value).ok_or_else(|| self.invalid(name, expected))).transpose()
    }

    pub fn required<T>(&self, name: &str, expected: &str, clean: impl Fn(&str) -> Option<T>) -> Result<T> {
        self.optional(name, expected, clean)?.ok_or_else(|| {
            let what = if self.path.exists() { format!("has no `{name}`") } else { "does not exist".into() };
            Error::new(
                ErrorCode::NotSetUp,
                format!("{} {what}", self.path),
                format!("Run `afkswitch msg setup {}`.", self.transport),
            )
        })
    }

    /// A list of strings. The values are never quoted in an error, because one may be a secret.
    pub fn list(&self, name: &str, expected: &str) -> Result<Vec<String>> {
        let list = self.value(name).map(|value| serde_json::from_value(value.clone()));
        list.unwrap_or(Ok(Vec::new())).map_err(|_| self.invalid(name, expected))
    }

    pub fn invalid(&self, name: &str, expected: &str) -> Error {
        Error::new(ErrorCode::InvalidConfig, format!("`{name}` in {} must be {expected}", self.path), "Correct it.")
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.fields.retain(|key, _| key == name || !key.trim().eq_ignore_ascii_case(name));
        self.fields.insert(name.into(), value.into());
    }

    pub fn save(&self) -> Result<()> {
        files::write(&self.path, files::pretty_json(&self.fields).as_bytes(), Mode::Private)
    }
}
