//! Antigravity, written to its documented contract. It has not been run in the real host.

mod hook;
mod setup;
mod transcript;

pub use hook::HOOKS;

use crate::host_api::host::Host;

pub static HOST: Host = Host {
    hooks: &HOOKS,
    title: "Antigravity",
    is_experimental: true,
    typed: hook::typed,
    stderr_status: None,
    decline: None,
    wake_steps: None,
    session_variable: Some(hook::SESSION_VARIABLE),
    pid_variable: None,
    can_sleep: false,
    waking: None,
    setup: &setup::ConfigFolder,
    sessions: None,
};
