//! The session that runs this process.

use super::thread_files::SessionKey;
use crate::host_api::host::Host;
use crate::hosts;
use crate::msg::protocol::session_thread::Owner;
use crate::sys::env;
use crate::sys::error::Result;
use crate::sys::worktree::Worktree;

/// The session that runs this process, as its host's environment variables and the current folder show it.
pub struct Caller {
    pub key: SessionKey,
    pub owner: Owner,
    pub label: String,
    pub host: Option<&'static Host>,
}

impl Caller {
    pub fn find() -> Result<Self> {
        let worktree = Worktree::around(&env::cwd()?);
        // One host may run inside another, so the key is made from the session ids of all of them.
        let inside: Vec<_> =
            hosts::ALL.iter().filter_map(|&host| Some((host, env::var(host.session_variable?)?))).collect();
        let ids: String = inside.iter().map(|(_, id)| &**id).collect();
        let (host, session) = inside.last().cloned().unzip();
        let pid = host.and_then(|host| env::var(host.pid_variable?)?.parse().ok()).filter(|&pid| pid > 0);
        Ok(Self {
            key: SessionKey::of(if ids.is_empty() { worktree.root.as_str() } else { &ids }),
            label: worktree.label(),
            owner: Owner { session, pid, worktree: worktree.root, former: Vec::new() },
            host,
        })
    }
}
