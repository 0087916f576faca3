//! Our entries in a hook file that other tools share. No entry of theirs ever changes position,
//! because Codex keys its trust in a hook by position.

use camino::Utf8Path;
use serde_json::Value;

use crate::sys::platform;

/// The words of a hook handler's command, if it runs one of our programs.
pub fn our_command(handler: &Value) -> Option<Vec<String>> {
    let command = handler["command"].as_str()?;
    let words: Vec<String> = match handler["args"].as_array() {
        Some(arguments) => {
            [command].into_iter().chain(arguments.iter().filter_map(Value::as_str)).map(Into::into).collect()
        }
        None => platform::shell_words(command),
    };
    let program = Utf8Path::new(words.first()?).file_name()?.trim_end_matches(".exe");
    let ours = matches!((program, words.get(1)?.as_str()), ("presence-hook", "--host") | ("afkswitch", "slash"));
    ours.then_some(words)
}

/// Every handler of ours anywhere in a hook file.
pub fn our_commands(value: &Value) -> Vec<(&Value, Vec<String>)> {
    match value {
        Value::Array(items) => items.iter().flat_map(our_commands).collect(),
        Value::Object(fields) => match our_command(value) {
            Some(words) => vec![(value, words)],
            None => fields.values().flat_map(our_commands).collect(),
        },
        _ => Vec::new(),
    }
}

/// Updates our handlers where they stand and appends those that are missing. The error names the key at fault.
pub fn add(theirs: &mut Value, ours: &Value) -> Result<(), String> {
    match (theirs, ours) {
        (Value::Object(theirs), Value::Object(ours)) => {
            ours.iter().try_for_each(|(key, ours)| match theirs.get_mut(key) {
                Some(theirs) if !theirs.is_null() => add(theirs, ours).map_err(|problem| format!("`{key}`: {problem}")),
                _ => {
                    theirs.insert(key.clone(), ours.clone());
                    Ok(())
                }
            })
        }
        (Value::Array(theirs), Value::Array(ours)) => {
            for entry in ours {
                let (handler, words) = our_commands(entry).remove(0);
                let same_job = |old: &&mut Value| our_command(old).is_some_and(|old| old[1] == words[1]);
                match theirs.iter_mut().flat_map(handlers).find(same_job) {
                    Some(old) => *old = handler.clone(),
                    None => theirs.push(entry.clone()),
                }
            }
            Ok(())
        }
        (_, Value::Array(_)) => Err("expected a list".into()),
        _ => Err("expected an object".into()),
    }
}

/// An entry is a handler, or a group of them.
fn handlers(entry: &mut Value) -> Vec<&mut Value> {
    if entry["hooks"].is_array() { entry["hooks"].as_array_mut().into_iter().flatten().collect() } else { vec![entry] }
}

/// Takes our handlers out, with whatever held nothing else. Returns whether `value` itself is now such a thing.
pub fn remove(value: &mut Value) -> bool {
    if our_commands(value).is_empty() {
        return false;
    }
    if our_command(value).is_some() {
        return true;
    }
    match value {
        Value::Array(entries) => {
            let emptied: Vec<bool> = entries.iter_mut().map(remove).collect();
            let last_kept = emptied.iter().rposition(|emptied| !emptied);
            let mut index = 0;
            entries.retain_mut(|entry| {
                // An empty group holds our place, so that the groups after it keep their positions.
                let holds_place = Some(index) < last_kept && our_command(entry).is_none();
                if emptied[index] && holds_place {
                    entry["hooks"] = Value::Array(Vec::new());
                }
                index += 1;
                !emptied[index - 1] || holds_place
            });
            entries.is_empty()
        }
        Value::Object(fields) => {
            fields.retain(|_, field| !remove(field));
            fields.is_empty()
        }
        _ => false,
    }
}
