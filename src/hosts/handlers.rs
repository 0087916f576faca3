//! Hooks that are declared in JSON as a `command`, with or without `args`.

use serde_json::Value;

use crate::host_api::setup::Probe;
use crate::install::entries;
use crate::install::layout::Layout;
use crate::sys::error::Result;
use crate::sys::{files, platform};

pub const START: &str = r#"{"hook_event_name":"SessionStart","source":"startup"}"#;

/// `start` is a payload for `presence-hook`, and `afk` a typed command for `slash`.
pub fn probes(layout: &Layout, start: &'static str, afk: &'static str) -> Result<Vec<Probe>> {
    let hooks: Value = match files::read_json(&layout.hooks_file) {
        Err(_) if !layout.is_installed() => Value::Null,
        hooks => hooks?.unwrap_or_default(),
    };
    let mut handlers = entries::our_commands(&hooks);
    handlers.sort_by(|a, b| b.1.cmp(&a.1));
    handlers.dedup_by(|a, b| a.1 == b.1);
    let probe = |(handler, words): (&Value, Vec<String>)| {
        let (program, is_slash) = (words[0].as_str().into(), words[1] == "slash");
        let line = handler["command"].as_str().filter(|_| handler.get("args").is_none());
        let argv = line.map_or(words, |line| platform::SHELL.into_iter().chain([line]).map(Into::into).collect());
        Probe { program, argv, payload: if is_slash { afk } else { start }, is_slash }
    };
    Ok(handlers.into_iter().map(probe).collect())
}
