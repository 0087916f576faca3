//! The difference between two JSON values: made in a file's own text, or listed for a person.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstRootNode};
use serde_json::Value;

use crate::sys::files;

pub const BOM: char = '\u{feff}';

/// `text`, which holds `old`, changed only where `new` differs. `None` if that does not read back as `new`.
pub fn patched(text: &str, old: &Value, new: &Value) -> Option<String> {
    let json = text.trim_start_matches(BOM);
    let bom = &text[..text.len() - json.len()];
    if json.trim().is_empty() {
        return Some(format!("{bom}{}", files::pretty_json(new)));
    }
    let root = CstRootNode::parse(json, &ParseOptions::default()).ok()?;
    patch(&root.value()?, old, new)?;
    let json = root.to_string();
    (serde_json::from_str::<Value>(&json).ok()? == *new).then(|| format!("{bom}{json}"))
}

/// Both values are objects, or both are lists.
fn patch(node: &CstNode, old: &Value, new: &Value) -> Option<()> {
    let is_alike = |old: &Value, new: &Value| old.is_object() && new.is_object() || old.is_array() && new.is_array();
    if let (Value::Object(old), Value::Object(new)) = (old, new) {
        let object = node.as_object()?;
        for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
            match old.get(key) {
                Some(old) if is_alike(old, value) => patch(&object.get(key)?.value()?, old, value)?,
                Some(_) => object.get(key)?.set_value(input(value)),
                None => drop(object.append(key, input(value))),
            }
        }
        return old
            .keys()
            .filter(|key| !new.contains_key(*key))
            .try_for_each(|key| object.get(key).map(|gone| gone.remove()));
    }
    let (list, old, mut new) = (node.as_array()?, old.as_array()?, new.as_array()?.iter().peekable());
    for (at, element) in list.elements().into_iter().enumerate() {
        if new.next_if_eq(&&old[at]).is_none() {
            match new.next_if(|next| is_alike(&old[at], next) && !old[at..].contains(next)) {
                Some(changed) => patch(&element, &old[at], changed)?,
                None => element.remove(),
            }
        }
    }
    new.for_each(|item| drop(list.append(input(item))));
    Some(())
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, field)| (key.clone(), input(field))).collect())
        }
    }
}

/// A line for each handler, rule or setting that goes or comes. Never lines of the file, which may hold secrets.
pub fn changes(old: &Value, new: &Value) -> Vec<String> {
    let (mut gone, mut come) = (leaves("", old), leaves("", new));
    gone.retain(|leaf| come.iter().position(|kept| kept == leaf).map(|at| come.remove(at)).is_none());
    let marked = |mark: char, leaves: Vec<String>| leaves.into_iter().map(move |leaf| format!("{mark} {leaf}"));
    marked('-', gone).chain(marked('+', come)).collect()
}

fn leaves(path: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(|item| leaves(path, item)).collect(),
        Value::Object(fields) if !fields.contains_key("command") => {
            fields.iter().flat_map(|(key, field)| leaves(&format!("{path}.{key}"), field)).collect()
        }
        _ => vec![format!("{}: {value}", path.trim_start_matches('.'))],
    }
}
