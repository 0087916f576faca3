//! Our MCP server's table in a TOML file that is the user's.
//!
//! The file is edited as text, so every other byte stays as it was and no backup is needed. The table goes at the end,
//! after a blank line, and is removed with that line. Whatever the user adds to it, such as `enabled = false` or more
//! `env_vars`, is kept until it is removed. Each edit is parsed again, and refused unless it changed only our table.

use std::ops::Range;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Map, Value};
use toml::de::{DeTable, DeValue};

use super::plan::Plan;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{files, text};

const SERVERS: &str = "mcp_servers";
const NAME: &str = "afkswitch";
const HEADER: &str =
    "[mcp_servers.afkswitch] # Written by `afkswitch install`. It lets your phone reach your sessions.";
/// Only our server has this among its `args`.
const OUR_ARGUMENT: &str = "--standby";

/// The table `[mcp_servers.afkswitch]` in one file.
pub struct McpServer {
    pub path: Utf8PathBuf,
    /// The table's keys, or `None` if these options leave the server out.
    pub wanted: Option<Map<String, Value>>,
}

impl McpServer {
    /// Our table as the file has it now.
    pub fn found(&self) -> Option<Value> {
        let table = read_toml(&self.path).ok()?[SERVERS][NAME].clone();
        is_ours(&table).then_some(table)
    }

    pub fn install(&self, plan: &mut Plan) -> Result<()> {
        let Some(wanted) = &self.wanted else { return self.uninstall(plan) };
        let config = read_toml(&self.path)?;
        let found = &config[SERVERS][NAME];
        if !found.is_null() && !is_ours(found) {
            let what = format!("{} has an MCP server called {NAME} that is not ours", self.path);
            return Err(Error::new(ErrorCode::ForeignFile, what, "Rename or remove it, then install again."));
        }
        let changes = changed_keys(found, wanted);
        if changes.is_empty() {
            return Ok(());
        }
        let new = match self.read_text()? {
            None => format!("{HEADER}{}\n", key_lines(&changes, "\n")),
            Some(old) if found.is_null() => with_table(&old, &changes),
            Some(old) => with_keys(&old, &changes).unwrap_or(old),
        };
        if !config[SERVERS].is_null() && !config[SERVERS].is_object() {
            return Err(self.uneditable());
        }
        let mut expected = config;
        for (key, value) in changes {
            plan.add_detail(&self.path, format!("+ {SERVERS}.{NAME}.{key} = {}", toml_value(&value)));
            expected[SERVERS][NAME][key] = value;
        }
        if parse_toml(&self.path, new.as_bytes()).ok() != Some(expected) {
            return Err(self.uneditable());
        }
        plan.set(self.path.clone(), Some(new))
    }

    pub fn uninstall(&self, plan: &mut Plan) -> Result<()> {
        // A file that never mentions our server need not parse.
        let Some(old) = self.read_text()?.filter(|text| text.contains(OUR_ARGUMENT)) else { return Ok(()) };
        let config = read_toml(&self.path)?;
        if !is_ours(&config[SERVERS][NAME]) {
            return Ok(());
        }
        let new = without_table(&old).ok_or_else(|| self.uneditable())?;
        if parse_toml(&self.path, new.as_bytes()).ok().map(without_ours) != Some(without_ours(config)) {
            return Err(self.uneditable());
        }
        plan.add_detail(&self.path, format!("- {SERVERS}.{NAME}"));
        // Only a file that we made starts with our table.
        let was_made = old.starts_with(HEADER) && new.trim().is_empty() && !self.path.is_symlink();
        if was_made {
            plan.remove(self.path.clone(), &self.path);
            return Ok(());
        }
        plan.set(self.path.clone(), Some(new))
    }

    fn read_text(&self) -> Result<Option<String>> {
        Ok(files::read(&self.path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    fn uneditable(&self) -> Error {
        let what = format!("cannot edit `{SERVERS}` in {}, because of the way it is written", self.path);
        Error::new(
            ErrorCode::InvalidFile,
            what,
            format!("Give each server a table of its own, such as [{SERVERS}.NAME]."),
        )
    }
}

/// A TOML file as a JSON value. A missing file reads as empty.
pub fn read_toml(path: &Utf8Path) -> Result<Value> {
    parse_toml(path, &files::read(path)?.unwrap_or_default())
}

fn parse_toml(path: &Utf8Path, bytes: &[u8]) -> Result<Value> {
    let toml = files::without_bom(bytes);
    toml::from_slice(toml).map_err(|cause| {
        let line =
            1 + toml.iter().take(cause.span().map_or(0, |span| span.start)).filter(|&&byte| byte == b'\n').count();
        let what = format!("cannot parse {path}: {} at line {line}", cause.message());
        Error::new(ErrorCode::InvalidFile, what, "Correct it as UTF-8 TOML and try again.")
    })
}

fn is_ours(table: &Value) -> bool {
    table["args"].as_array().is_some_and(|arguments| arguments.iter().any(|argument| argument == OUR_ARGUMENT))
}

fn without_ours(mut config: Value) -> Value {
    let mut servers = config[SERVERS].as_object().cloned().unwrap_or_default();
    servers.shift_remove(NAME);
    config[SERVERS] = servers.into();
    config
}

/// The keys that must be written, with their values.
fn changed_keys(found: &Value, wanted: &Map<String, Value>) -> Map<String, Value> {
    let mut changes = wanted.clone();
    if let (Some(found), Some(Value::Array(names))) = (found["env_vars"].as_array(), changes.get_mut("env_vars")) {
        names.retain(|name| !found.contains(name));
        names.splice(..0, found.iter().cloned());
    }
    changes.retain(|key, value| found[key] != *value);
    changes
}

fn toml_value(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(toml_value).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let field = |(key, value): (&String, _)| format!("{} = {}", text::json_string(key), toml_value(value));
            format!("{{ {} }}", fields.iter().map(field).collect::<Vec<_>>().join(", "))
        }
        // TOML reads JSON's strings, numbers and booleans.
        _ => value.to_string(),
    }
}

/// Each key on a line of its own, with the line break before it.
fn key_lines(keys: &Map<String, Value>, line_break: &str) -> String {
    keys.iter().map(|(key, value)| format!("{line_break}{key} = {}", toml_value(value))).collect()
}

fn line_break(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

fn without_line_break(text: &str) -> &str {
    text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text)
}

fn end_of_line(text: &str, from: usize) -> usize {
    text[from..].find(['\r', '\n']).map_or(text.len(), |length| from + length)
}

fn with_table(text: &str, keys: &Map<String, Value>) -> String {
    let (body, end) = text.split_at(without_line_break(text).len());
    let line_break = line_break(text);
    format!("{body}{line_break}{line_break}{HEADER}{}{end}", key_lines(keys, line_break))
}

/// Our table with the place of each part in `text`, if it has a header.
fn locate(text: &str) -> Option<toml::Spanned<DeValue<'_>>> {
    let root = DeTable::parse(text).ok()?;
    let table = root.get_ref().get(SERVERS)?.get_ref().get(NAME)?;
    has_header(text, table).then(|| table.clone())
}

/// The parser gives a table with a header the place of that header.
fn has_header(text: &str, value: &toml::Spanned<DeValue>) -> bool {
    value.get_ref().is_table() && text[value.span()].starts_with('[')
}

fn with_keys(text: &str, keys: &Map<String, Value>) -> Option<String> {
    let mut text = text.to_owned();
    for (key, value) in keys {
        let table = locate(&text)?;
        let (place, new) = match table.get_ref().get(key.as_str()) {
            Some(old) => (old.span(), toml_value(value)),
            None => {
                let at = end_of_line(&text, table.span().end);
                (at..at, format!("{}{key} = {}", line_break(&text), toml_value(value)))
            }
        };
        text.replace_range(place, &new);
    }
    Some(text)
}

fn without_table(text: &str) -> Option<String> {
    let mut sections = Vec::new();
    find_sections(text, &locate(text)?, &mut sections);
    sections.sort_by_key(|section| section.start);
    let mut left = text.to_owned();
    for section in sections.iter().rev() {
        let before = text[..section.start].trim_end_matches([' ', '\t']);
        let start = without_line_break(without_line_break(before)).len();
        left.replace_range(start..end_of_line(text, section.end), "");
    }
    Some(left)
}

/// Adds the text from each header at or below `value` to its last key. Returns where the text of `value` ends, unless
/// that is in a section of its own.
fn find_sections(text: &str, value: &toml::Spanned<DeValue>, sections: &mut Vec<Range<usize>>) -> Option<usize> {
    let inner = value.get_ref().as_table().into_iter().flat_map(|table| table.values());
    let end = inner.filter_map(|inner| find_sections(text, inner, sections)).max();
    if has_header(text, value) {
        sections.push(value.span().start..end.unwrap_or(value.span().end));
        return None;
    }
    if text[value.span()].starts_with('{') || !value.get_ref().is_table() { Some(value.span().end) } else { end }
}
