//! Our allow rules among the user's own, in a settings file. `ours` is objects that end in lists of rules.

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use super::plan::Plan;
use super::shared::{self, Share};
use crate::sys::error::Result;

pub struct Rules {
    pub path: Utf8PathBuf,
    /// JSON joins the user's settings. Anything else is a file of our own.
    pub text: &'static str,
}

impl Rules {
    pub fn set(&self, plan: &mut Plan, wanted: bool) -> Result<()> {
        match (serde_json::from_str(self.text), wanted) {
            (Ok(ours), true) => shared::add(plan, &self.path, &Lists(ours)),
            (Ok(ours), false) => shared::remove(plan, &self.path, &Lists(ours)),
            (Err(_), true) => plan.set(self.path.clone(), Some(self.text.into())),
            (Err(_), false) => {
                plan.remove(self.path.clone(), self.path.parent().unwrap_or(&self.path));
                Ok(())
            }
        }
    }
}

struct Lists(Value);

impl Share for Lists {
    fn add(&self, theirs: &mut Value) -> Result<(), String> {
        add(theirs, &self.0)
    }

    fn remove(&self, theirs: &mut Value) {
        remove(theirs, &self.0);
    }
}

/// Appends the rules that are missing. The error names the key at fault.
fn add(theirs: &mut Value, ours: &Value) -> Result<(), String> {
    if theirs.is_null() {
        *theirs = ours.clone();
    }
    match (theirs, ours) {
        (Value::Object(theirs), Value::Object(ours)) => ours.iter().try_for_each(|(key, ours)| {
            add(theirs.entry(key).or_insert(Value::Null), ours).map_err(|problem| format!("`{key}`: {problem}"))
        }),
        (Value::Array(theirs), Value::Array(ours)) => {
            let missing: Vec<_> = ours.iter().filter(|rule| !theirs.contains(rule)).cloned().collect();
            theirs.extend(missing);
            Ok(())
        }
        (_, Value::Array(_)) => Err("expected a list".into()),
        _ => Err("expected an object".into()),
    }
}

/// Takes the rules out, with whatever held nothing else. Returns whether `theirs` itself is now such a thing.
fn remove(theirs: &mut Value, ours: &Value) -> bool {
    let before = theirs.clone();
    match (&mut *theirs, ours) {
        (Value::Object(theirs), _) => theirs.retain(|key, theirs| !remove(theirs, &ours[key])),
        (Value::Array(theirs), Value::Array(ours)) => theirs.retain(|rule| !ours.contains(rule)),
        _ => {}
    }
    *theirs != before && (*theirs == json!({}) || *theirs == json!([]))
}
