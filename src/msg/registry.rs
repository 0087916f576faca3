//! Which one session may use a handle, since all of them would share its one conversation.

use std::time::Duration;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::config;
use super::store::Store;
use crate::hosts;
use crate::sys::env;
use crate::sys::error::Result;
use crate::sys::files::{self, Mode};
use crate::sys::{clock, platform};

/// For an owner whose process is not known: the longest sleep between two waits, and a margin.
const LEASE_S: i64 = 40 * 60;

/// An entry of another shape is a leftover of wickdninja/afk, and holds nothing.
#[derive(Serialize, Deserialize)]
struct Claim {
    session: String,
    cwd: Utf8PathBuf,
    /// `None` once that absence has ended.
    absence: Option<String>,
    pid: Option<i32>,
    seen_at: i64,
}

#[derive(Default, Serialize, Deserialize)]
struct Registry {
    #[serde(default)]
    active: Map<String, Value>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(PartialEq)]
pub enum Holder {
    Us,
    /// A live session in this worktree.
    Other(Utf8PathBuf),
    Nobody,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Wish {
    Claim,
    Keep,
    Release,
}

/// Who held `handle` before `wish` was granted, as far as it could be. While the human is present its last owner
/// still holds it, to read what is unread.
pub fn visit(store: &Store, handle: &str, absence: Option<&str>, wish: Wish) -> Result<Holder> {
    let now = clock::now().unix_timestamp();
    let pid = hosts::ALL
        .iter()
        .find_map(|host| env::var(host.pid_variable?))
        .and_then(|pid| pid.parse().ok())
        .filter(|&pid| pid > 0);
    edit(|active| {
        let claim = active.get(handle).and_then(|claim| Claim::deserialize(claim).ok());
        // The same process under another session id has had a /clear.
        let is_alive = |claim: &Claim| {
            let by_process = |owner| Some(owner) != pid && !platform::has_exited(owner);
            claim.cwd.exists() && claim.pid.map_or(now - claim.seen_at < LEASE_S, by_process)
        };
        let holder = match claim.filter(|claim| absence.is_none() || claim.absence.as_deref() == absence) {
            Some(claim) if claim.session == store.key => Holder::Us,
            Some(claim) if absence.is_some() && is_alive(&claim) => Holder::Other(claim.cwd),
            _ => Holder::Nobody,
        };
        match (&holder, wish, absence) {
            (Holder::Us, Wish::Release, _) => drop(active.shift_remove(handle)),
            (Holder::Us, _, Some(absence)) | (Holder::Nobody, Wish::Claim, Some(absence)) => {
                let (session, cwd) = (store.key.clone(), store.worktree.root.clone());
                // To the minute, so that a poll seldom writes.
                let claim = Claim { session, cwd, absence: Some(absence.into()), pid, seen_at: now - now % 60 };
                active.insert(handle.into(), json!(claim));
            }
            _ => {}
        }
        holder
    })
}

pub fn lapse_all() -> Result<()> {
    if !file()?.exists() {
        return Ok(());
    }
    edit(|active| {
        active.values_mut().filter_map(|claim| claim.get_mut("absence")).for_each(|absence| *absence = Value::Null)
    })
}

fn file() -> Result<Utf8PathBuf> {
    Ok(config::folder()?.join("imessage_sessions.json"))
}

fn edit<T>(change: impl FnOnce(&mut Map<String, Value>) -> T) -> Result<T> {
    let path = file()?;
    let _lock = files::lock(&path.with_extension("lock"), Duration::from_secs(10))?;
    let mut registry: Registry = files::read_json(&path)?.unwrap_or_default();
    let before = registry.active.clone();
    let result = change(&mut registry.active);
    if registry.active != before {
        files::write(&path, files::pretty_json(&registry).as_bytes(), Mode::Private)?;
    }
    Ok(result)
}
