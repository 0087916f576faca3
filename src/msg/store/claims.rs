//! Which one session may use a handle, since all of them would share its one conversation.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::owner::Caller;
use super::shelf::ThreadStore;
use crate::msg::protocol::thread::Status;
use crate::msg::transports::interface::Kind;
use crate::msg::transports::{self, Link, config};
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
pub enum ClaimRequest {
    /// Take it if it is free.
    Claim,
    /// Keep it if it is ours.
    Renew,
    Release,
}

/// Grants `request` as far as it can be, and says who holds the handle then, or who held it until a release.
/// While the human is present its last owner still holds it.
pub fn request(
    store: &ThreadStore,
    caller: &Caller,
    link: &Link,
    absence: Option<&str>,
    request: ClaimRequest,
) -> Result<Holder> {
    let (now, pid) = (clock::now().unix_timestamp(), caller.owner.pid);
    let handle = link.transport.recipient();
    edit(&file(link.kind)?, |active| {
        let claim = active.get(handle).and_then(|claim| Claim::deserialize(claim).ok());
        // The same process under another session id has had a /clear.
        let is_alive = |claim: &Claim| {
            let by_process = |owner| Some(owner) != pid && !platform::has_exited(owner);
            // The watch may have heard `end`, with the owner never running another verb.
            let has_ended =
                store.read(&claim.session).is_ok_and(|it| it.is_some_and(|it| it.thread.status() == Status::Ended));
            !has_ended && claim.cwd.exists() && claim.pid.map_or(now - claim.seen_at < LEASE_S, by_process)
        };
        let holder = match claim.filter(|claim| absence.is_none() || claim.absence.as_deref() == absence) {
            Some(claim) if claim.session == caller.key => Holder::Us,
            Some(claim) if absence.is_some() && is_alive(&claim) => Holder::Other(claim.cwd),
            _ => Holder::Nobody,
        };
        match (&holder, request, absence) {
            (Holder::Us, ClaimRequest::Release, _) => drop(active.shift_remove(handle)),
            (Holder::Us, _, Some(absence)) | (Holder::Nobody, ClaimRequest::Claim, Some(absence)) => {
                let (session, cwd) = (caller.key.clone(), caller.owner.worktree.clone());
                // To the minute, so that a poll seldom writes.
                let claim = Claim { session, cwd, absence: Some(absence.into()), pid, seen_at: now - now % 60 };
                active.insert(handle.into(), json!(claim));
                return Holder::Us;
            }
            _ => {}
        }
        holder
    })
}

pub fn lapse_all() -> Result<()> {
    for kind in transports::ALL.iter().filter(|kind| kind.is_exclusive && file(kind).is_ok_and(|file| file.exists())) {
        edit(&file(kind)?, |active| {
            active.values_mut().filter_map(|claim| claim.get_mut("absence")).for_each(|absence| *absence = Value::Null)
        })?;
    }
    Ok(())
}

fn file(kind: &Kind) -> Result<Utf8PathBuf> {
    Ok(config::folder()?.join(format!("{}_sessions.json", kind.name)))
}

fn edit<T>(path: &Utf8Path, change: impl FnOnce(&mut Map<String, Value>) -> T) -> Result<T> {
    let _lock = files::lock(&path.with_extension("lock"), Duration::from_secs(10))?;
    let mut registry: Registry = files::read_json(path)?.unwrap_or_default();
    let before = registry.active.clone();
    let result = change(&mut registry.active);
    if registry.active != before {
        files::write(path, files::pretty_json(&registry).as_bytes(), Mode::Private)?;
    }
    Ok(result)
}
