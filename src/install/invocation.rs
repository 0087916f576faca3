//! Which of our programs a hook handler runs, and for what.

use std::env::consts::EXE_SUFFIX;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::shell;
use crate::sys::env;

/// What a hook of ours is run for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    Notice,
    Slash,
    Decline,
    Ring,
}

const JOBS: [(Job, &str, &[&str]); 4] = [
    (Job::Notice, "presence-hook", &[]),
    (Job::Slash, "afkswitch", &["slash"]),
    (Job::Decline, "afkswitch", &["decline"]),
    (Job::Ring, "afkswitch", &["msg", "ring"]),
];

/// A hook handler that runs one of our programs.
#[derive(Clone)]
pub struct Invocation {
    pub job: Job,
    pub program: Utf8PathBuf,
    /// The value of `--host`.
    pub host: String,
    /// The whole command, with whatever the user has put around ours.
    pub words: Vec<String>,
    pub is_wrapped: bool,
    pub handler: Value,
}

impl Invocation {
    pub fn of(handler: &Value) -> Option<Self> {
        let command = handler["command"].as_str().or(handler["exec"].as_str())?;
        let words: Vec<String> = match handler["args"].as_array() {
            Some(arguments) => {
                [command].into_iter().chain(arguments.iter().filter_map(Value::as_str)).map(Into::into).collect()
            }
            None => shell::words(command),
        };
        // The user may have wrapped the command in a shell of its own.
        let inner = words.iter().skip_while(|word| !["-c", "-lc"].contains(&word.as_str())).nth(1);
        let (job, program, host) = find(&words).or_else(|| find(&shell::words(inner?)))?;
        let is_plain = |word: &String| word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        // Some hosts' entries end by making sure that a missing program blocks nothing.
        let ours = words.strip_suffix(&["2>/dev/null", "||", "true"].map(String::from)).unwrap_or(&words);
        let is_wrapped = ours[0] != program || !ours[1..].iter().all(is_plain);
        Some(Self { job, program, host, words, is_wrapped, handler: handler.clone() })
    }

    /// Every one anywhere in a hook file.
    pub fn all(value: &Value) -> Vec<Self> {
        match value {
            Value::Array(items) => items.iter().flat_map(Self::all).collect(),
            Value::Object(fields) => {
                Self::of(value).map_or_else(|| fields.values().flat_map(Self::all).collect(), |one| vec![one])
            }
            _ => Vec::new(),
        }
    }

    /// Another tool may have a `presence-hook` too. Ours lies beside `afkswitch`, or is gone and was for `host`.
    pub fn is_ours(&self, host: &str) -> bool {
        let path =
            if self.program.is_absolute() { Some(self.program.clone()) } else { env::which(self.program.as_str()) };
        let has_twin = |path: &Utf8Path| path.with_file_name(format!("afkswitch{EXE_SUFFIX}")).exists();
        match path.and_then(|path| Some([path.canonicalize_utf8().ok()?, path])) {
            Some(spellings) => spellings.iter().any(|path| has_twin(path)),
            None => self.host == host,
        }
    }
}

fn find(words: &[String]) -> Option<(Job, Utf8PathBuf, String)> {
    let first = words.iter().position(|word| !word.contains('=') && !["env", "exec"].contains(&word.as_str()));
    words.iter().enumerate().find_map(|(at, program)| {
        let name = program.rsplit(['/', '\\']).next()?;
        // Further on, a bare name is more likely to be another program's argument.
        if name == program && Some(at) != first {
            return None;
        }
        let rest: Vec<_> = words[at + 1..].iter().flat_map(|word| word.split('=')).collect();
        let (job, ..) =
            JOBS.iter().find(|(_, ours, verb)| *ours == name.trim_end_matches(".exe") && rest.starts_with(verb))?;
        let host = rest.iter().skip_while(|word| **word != "--host").nth(1)?;
        Some((*job, program.into(), host.split([';', '|', '&', '>']).next()?.into()))
    })
}
