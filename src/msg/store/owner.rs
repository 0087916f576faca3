//! The session that a thread belongs to.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::host_api::host::Host;
use crate::hosts;
use crate::sys::error::Result;
use crate::sys::worktree::Worktree;
use crate::sys::{env, text};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Owner {
    /// The host's id for it, where it has one.
    pub session: Option<String>,
    pub pid: Option<i32>,
    pub worktree: Utf8PathBuf,
    /// The sessions that had the thread before.
    pub former: Vec<String>,
}

/// The session that runs this process.
pub struct Caller {
    /// Names its thread's file.
    pub key: String,
    pub owner: Owner,
    pub label: String,
    pub host: Option<&'static Host>,
}

impl Caller {
    pub fn find() -> Result<Self> {
        let worktree = Worktree::around(&env::cwd()?);
        // Every one, because one host may run inside another.
        let inside: Vec<_> =
            hosts::ALL.iter().filter_map(|&host| Some((host, env::var(host.session_variable?)?))).collect();
        let ids: String = inside.iter().map(|(_, id)| &**id).collect();
        let (host, session) = inside.last().cloned().unzip();
        let pid = host.and_then(|host| env::var(host.pid_variable?)?.parse().ok()).filter(|&pid| pid > 0);
        Ok(Self {
            key: key(if ids.is_empty() { worktree.root.as_str() } else { &ids }),
            label: worktree.label(),
            owner: Owner { session, pid, worktree: worktree.root, former: Vec::new() },
            host,
        })
    }
}

pub fn key(session: &str) -> String {
    text::sha256(session)[..16].into()
}
