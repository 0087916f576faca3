//! Gemini CLI.

mod hook;
mod obstacles;
mod setup;
mod transcript;

pub use self::hook::HOOKS;
use crate::host_api::host::Host;

pub static HOST: Host = Host {
    hooks: &HOOKS,
    title: "Gemini CLI",
    is_experimental: true,
    typed: hook::typed,
    stderr_status: None,
    decline: None,
    wake_steps: None,
    session_variable: None,
    pid_variable: None,
    can_sleep: false,
    waking: None,
    setup: &setup::Extension,
    sessions: None,
};
