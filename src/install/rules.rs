//! Our allow rules among the user's own, in a settings file. `ours` is objects that end in lists of rules.

use serde_json::{Value, json};

/// Appends the rules that are missing. The error names the key at fault.
pub fn add(theirs: &mut Value, ours: &Value) -> Result<(), String> {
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
pub fn remove(theirs: &mut Value, ours: &Value) -> bool {
    let before = theirs.clone();
    match (&mut *theirs, ours) {
        (Value::Object(theirs), _) => theirs.retain(|key, theirs| !remove(theirs, &ours[key])),
        (Value::Array(theirs), Value::Array(ours)) => theirs.retain(|rule| !ours.contains(rule)),
        _ => {}
    }
    *theirs != before && (*theirs == json!({}) || *theirs == json!([]))
}
