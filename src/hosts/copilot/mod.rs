//! Copilot CLI.

mod hook;
mod obstacles;
mod setup;
mod transcript;

pub use self::hook::HOOKS;
use crate::host_api::host::Host;

pub static HOST: Host = Host {
    hooks: &HOOKS,
    title: "Copilot CLI",
    is_experimental: true,
    typed: hook::typed,
    stderr_status: Some(2),
    decline: None,
    wake_steps: None,
    session_variable: Some("COPILOT_AGENT_SESSION_ID"),
    pid_variable: None,
    can_sleep: false,
    waking: None,
    setup: &setup::HookFile,
    sessions: None,
};
