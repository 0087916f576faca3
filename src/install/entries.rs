//! Our entries in a hook file that other tools share. No entry of theirs ever changes position,
//! because a host may key its trust in a hook by position.

use serde_json::Value;

use super::invocation::{Invocation, Job};
use super::shared::Share;

/// Objects that end in lists of entries, each with one handler.
pub struct Entries<'a>(pub &'a Value);

impl Entries<'_> {
    pub fn owns(&self, found: &Invocation) -> bool {
        Invocation::all(self.0).iter().any(|ours| ours.program == found.program || found.is_ours(&ours.host))
    }

    fn job(&self, handler: &Value) -> Option<Job> {
        Invocation::of(handler).filter(|found| self.owns(found)).map(|found| found.job)
    }

    /// Updates our handlers where they stand and appends those that are missing.
    fn put(&self, theirs: &mut Value, ours: &Value) -> Result<(), String> {
        match (theirs, ours) {
            (theirs @ Value::Null, _) => *theirs = ours.clone(),
            (Value::Object(theirs), Value::Object(ours)) => {
                for (key, ours) in ours {
                    let theirs = theirs.entry(key).or_insert(Value::Null);
                    self.put(theirs, ours).map_err(|problem| format!("`{key}`: {problem}"))?;
                }
            }
            (Value::Array(theirs), Value::Array(ours)) => {
                for entry in ours {
                    let Invocation { job, handler, .. } = Invocation::all(entry).remove(0);
                    let is_alone = |old: &Value| {
                        old["hooks"]
                            .as_array()
                            .is_some_and(|all| matches!(&all[..], [one] if self.job(one) == Some(job)))
                    };
                    // The group too, since a matcher on it could keep the hook from running.
                    if let Some(old) = theirs.iter_mut().find(|old| is_alone(old)) {
                        *old = entry.clone();
                    } else if let Some(old) =
                        theirs.iter_mut().flat_map(handlers).find(|old| self.job(old) == Some(job))
                    {
                        *old = handler;
                    } else {
                        theirs.push(entry.clone());
                    }
                }
            }
            (_, Value::Array(_)) => return Err("expected a list".into()),
            _ => return Err("expected an object".into()),
        }
        Ok(())
    }

    /// Takes out our handlers but one for each job in `spare`, with whatever held nothing else. Returns whether
    /// `value` itself is now such a thing.
    fn take(&self, value: &mut Value, wanted: &Value, spare: &mut Vec<Job>) -> bool {
        if let Some(job) = self.job(value) {
            return spare.iter().position(|spared| *spared == job).map(|at| spare.remove(at)).is_none();
        }
        spare.extend(wanted.as_array().into_iter().flatten().flat_map(Invocation::all).map(|ours| ours.job));
        let is_emptied = match value {
            Value::Array(entries) if !entries.is_empty() => {
                let gone: Vec<bool> = entries.iter_mut().map(|entry| self.take(entry, &Value::Null, spare)).collect();
                let last_kept = gone.iter().rposition(|gone| !gone);
                let mut index = 0;
                entries.retain_mut(|entry| {
                    // An empty group holds our place, so that the groups after it keep their positions.
                    let holds_place = Some(index) < last_kept && entry.get("command").is_none();
                    if gone[index] && holds_place {
                        entry["hooks"] = Value::Array(Vec::new());
                    }
                    index += 1;
                    !gone[index - 1] || holds_place
                });
                entries.is_empty()
            }
            Value::Object(fields) if !fields.is_empty() => {
                let was_group = fields.get("hooks").is_some_and(Value::is_array);
                fields.retain(|key, field| !self.take(field, &wanted[key], spare));
                // A group's matcher means nothing without its handlers.
                fields.is_empty() || (was_group && !fields.contains_key("hooks"))
            }
            _ => false,
        };
        if wanted.is_array() {
            spare.clear();
        }
        is_emptied
    }
}

impl Share for Entries<'_> {
    fn add(&self, theirs: &mut Value) -> Result<(), String> {
        self.take(theirs, self.0, &mut Vec::new());
        self.put(theirs, self.0)
    }

    fn remove(&self, theirs: &mut Value) {
        self.take(theirs, &Value::Null, &mut Vec::new());
    }

    fn minds_bom(&self) -> bool {
        true
    }
}

/// An entry is a handler, or a group of them.
fn handlers(entry: &mut Value) -> Vec<&mut Value> {
    if entry["hooks"].is_array() { entry["hooks"].as_array_mut().into_iter().flatten().collect() } else { vec![entry] }
}
