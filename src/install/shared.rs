//! A JSON file that is not ours alone. Its backup holds it as it was before we came, and is how we leave no trace.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::json::{self, BOM};
use super::plan::Plan;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::files;

/// Our part of such a file.
pub trait Share {
    /// The error names the key at fault.
    fn add(&self, theirs: &mut Value) -> Result<(), String>;

    /// Takes it out, with whatever held nothing else.
    fn remove(&self, theirs: &mut Value);

    /// Whether the host would ignore the file for a byte order mark. If so, that goes for as long as we are there.
    fn minds_bom(&self) -> bool {
        false
    }
}

struct Version {
    text: String,
    value: Value,
}

impl Version {
    fn read(path: &Utf8Path) -> Result<Option<Self>> {
        let Some(bytes) = files::read(path)? else { return Ok(None) };
        let value = files::read_json(path)?.unwrap_or_else(|| json!({}));
        Ok(Some(Self { text: String::from_utf8_lossy(&bytes).into_owned(), value }))
    }

    fn without(&self, ours: &dyn Share) -> Value {
        let mut theirs = self.value.clone();
        ours.remove(&mut theirs);
        theirs
    }

    fn changed_to(&self, value: &Value) -> Option<Self> {
        Some(Self { text: json::patched(&self.text, &self.value, value)?, value: value.clone() })
    }
}

pub fn backup_of(path: &Utf8Path) -> Utf8PathBuf {
    format!("{path}.afkswitch-backup").into()
}

pub fn add(plan: &mut Plan, path: &Utf8Path, ours: &dyn Share) -> Result<()> {
    let now = Version::read(path)?;
    let mut wanted = now.as_ref().map_or_else(|| json!({}), |now| now.value.clone());
    ours.add(&mut wanted).map_err(|problem| unusable(path, &problem))?;
    let Some(now) = now else { return plan.set(path.to_owned(), Some(files::pretty_json(&wanted))) };
    let drops_bom = ours.minds_bom() && now.text.starts_with(BOM);
    if wanted == now.value && !drops_bom {
        return Ok(());
    }
    let mut base = None;
    if now.without(ours) == now.value {
        plan.back_up(backup_of(path), now.text.clone())?;
    } else if let Some(original) = original(path, ours) {
        keep_empties(&mut wanted, &now.value, &original.value);
        // Edits leave line breaks behind, so a file that only we have touched is always one edit from its original.
        let is_same = |ours: Version| ours.text.trim_start_matches(BOM) == now.text.trim_start_matches(BOM);
        base = Some(original).filter(|original| original.changed_to(&now.value).is_some_and(is_same));
    }
    let text = base.unwrap_or(now).changed_to(&wanted).ok_or_else(|| unusable(path, TWICE))?.text;
    plan.set(path.to_owned(), Some(if ours.minds_bom() { text.trim_start_matches(BOM).into() } else { text }))
}

pub fn remove(plan: &mut Plan, path: &Utf8Path, ours: &dyn Share) -> Result<()> {
    // A file that never mentions us need not parse.
    let text = String::from_utf8_lossy(&files::read(path)?.unwrap_or_default()).into_owned();
    if !["presence-hook", "afkswitch"].iter().any(|name| text.contains(name)) {
        return Ok(());
    }
    let Some(now) = Version::read(path)? else { return Ok(()) };
    let mut wanted = now.without(ours);
    if wanted == now.value {
        return Ok(());
    }
    let original = original(path, ours);
    match &original {
        Some(original) => keep_empties(&mut wanted, &now.value, &original.value),
        // With no backup, the file was not there before we wrote it.
        None if wanted == json!({}) && !path.is_symlink() => return plan.set(path.to_owned(), None),
        None => {}
    }
    let mut left = now.changed_to(&wanted).ok_or_else(|| unusable(path, TWICE))?;
    if ours.minds_bom()
        && original.as_ref().is_some_and(|original| original.text.starts_with(BOM))
        && !left.text.starts_with(BOM)
    {
        left.text.insert(0, BOM);
    }
    // An edit can leave a line break behind. If that is all that differs, nobody else has touched the file.
    let is_untouched = |original: &Version| {
        let round_trip = original.changed_to(&now.value).and_then(|ours| ours.changed_to(&original.value));
        original.text == left.text || round_trip.is_some_and(|trip| trip.text == left.text)
    };
    match original.filter(is_untouched) {
        Some(original) => plan.set(path.to_owned(), Some(original.text)).and_then(|()| plan.set(backup_of(path), None)),
        None => plan.set(path.to_owned(), Some(left.text)),
    }
}

/// The backup, unless it is a later one that has our part in it.
fn original(path: &Utf8Path, ours: &dyn Share) -> Option<Version> {
    Version::read(&backup_of(path)).ok()?.filter(|backup| backup.without(ours) == backup.value)
}

/// Puts back what was empty before we filled it, and so went out with our part.
fn keep_empties(wanted: &mut Value, now: &Value, original: &Value) {
    let (Some(wanted), Some(original)) = (wanted.as_object_mut(), original.as_object()) else { return };
    for (key, original) in original.iter().filter(|(key, _)| now.get(key).is_some()) {
        match wanted.get_mut(key) {
            Some(wanted) => keep_empties(wanted, &now[key], original),
            None if json::changes(&Value::Null, original).is_empty() => {
                drop(wanted.insert(key.clone(), original.clone()))
            }
            None => {}
        }
    }
}

const TWICE: &str = "it has the same key twice";

fn unusable(path: &Utf8Path, problem: &str) -> Error {
    Error::new(ErrorCode::InvalidFile, format!("cannot use {path}: {problem}"), "Correct it and try again.")
}
