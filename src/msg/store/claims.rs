//! Which session holds an exclusive transport. All sessions would share its one conversation, so only one may use it.
//! The claims are kept in `~/.claude/afk/TRANSPORT_sessions.json`, by recipient.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::caller::Caller;
use super::presence;
use super::thread_files::SessionKey;
use super::threads::ThreadStore;
use crate::msg::protocol::session_thread::Status;
use crate::msg::transports::interface::Kind;
use crate::msg::transports::{self, Link, config};
use crate::sys::error::Result;
use crate::sys::files::{self, Mode};
use crate::sys::{clock, platform};

/// How long the claim of a session whose process is not known lasts. It is the longest sleep between two waits, and a
/// margin.
const LEASE_SECONDS: i64 = 40 * 60;

/// An entry of any other shape is a leftover of wickdninja/afk, and claims nothing.
#[derive(Serialize, Deserialize)]
struct Claim {
    /// The key of the session's thread.
    session: String,
    cwd: Utf8PathBuf,
    /// This is `None` once that absence has ended.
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

/// Who may use the transport.
#[derive(PartialEq)]
pub enum Holder {
    Caller,
    /// A live session in this worktree.
    Other(Utf8PathBuf),
    Nobody,
}

/// What the caller wants done with its claim.
#[derive(Clone, Copy, PartialEq)]
pub enum ClaimRequest {
    /// Take the transport if it is free.
    Take,
    /// Keep it if the caller has it.
    Renew,
    Release,
}

/// Grants the request as far as it can, and says who holds the transport then. After a release it says who held it.
/// While the human is present, the last holder still counts. Every session holds a transport that is not exclusive.
pub fn request(store: &ThreadStore, caller: &Caller, link: &Link, request: ClaimRequest) -> Result<Holder> {
    if !link.kind.is_exclusive {
        return Ok(Holder::Caller);
    }
    let absence = presence::current_absence(&store.dir)?.map(|away| away.id.to_string());
    let recipient = link.transport.recipient();
    edit(&file(link.kind)?, |claims| {
        let claim = claims.get(recipient).and_then(|claim| Claim::deserialize(claim).ok());
        let holder = match claim {
            Some(claim) if absence.is_some() && claim.absence != absence => Holder::Nobody,
            Some(claim) if claim.session == caller.key.as_str() => Holder::Caller,
            Some(claim) if absence.is_some() && is_alive(&claim, store, caller) => Holder::Other(claim.cwd),
            _ => Holder::Nobody,
        };
        match (&holder, request) {
            (Holder::Caller, ClaimRequest::Release) => drop(claims.shift_remove(recipient)),
            (Holder::Caller, _) | (Holder::Nobody, ClaimRequest::Take) if absence.is_some() => {
                claims.insert(recipient.into(), json!(new_claim(caller, absence)));
                return Holder::Caller;
            }
            _ => {}
        }
        holder
    })
}

/// Ends every claim, at a return.
pub fn expire_all() -> Result<()> {
    for kind in transports::ALL.iter().filter(|kind| kind.is_exclusive) {
        let path = file(kind)?;
        if path.exists() {
            edit(&path, |claims| {
                for absence in claims.values_mut().filter_map(|claim| claim.get_mut("absence")) {
                    *absence = Value::Null;
                }
            })?;
        }
    }
    Ok(())
}

fn new_claim(caller: &Caller, absence: Option<String>) -> Claim {
    let now = clock::now().unix_timestamp();
    Claim {
        session: caller.key.as_str().into(),
        cwd: caller.owner.worktree.clone(),
        absence,
        pid: caller.owner.pid,
        // This is rounded to the minute, so that a command that polls seldom writes the file.
        seen_at: now - now % 60,
    }
}

fn is_alive(claim: &Claim, store: &ThreadStore, caller: &Caller) -> bool {
    // The watch may have read the human's `end` without the holder ever running another command.
    let thread = store.read_session(&SessionKey::from_stored(&claim.session)).ok().flatten();
    if thread.is_some_and(|thread| thread.status == Status::Ended) || !claim.cwd.exists() {
        return false;
    }
    match claim.pid {
        // The caller's own process under another session id has had a /clear.
        Some(pid) => Some(pid) != caller.owner.pid && !platform::has_exited(pid),
        None => clock::now().unix_timestamp() - claim.seen_at < LEASE_SECONDS,
    }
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
