//! opencode.

mod hook;
mod setup;

pub use self::hook::HOOKS;
use crate::host_api::host::Host;

pub static HOST: Host = Host {
    hooks: &HOOKS,
    title: "opencode",
    is_experimental: true,
    typed: hook::typed,
    stderr_status: None,
    decline: None,
    wake_steps: None,
    // Our plugin sets this one.
    session_variable: Some("OPENCODE_SESSION_ID"),
    pid_variable: Some("OPENCODE_PID"),
    can_sleep: false,
    waking: None,
    setup: &setup::PluginFile,
    sessions: None,
};
