//! Codex.

mod calls;
mod config;
mod events;
mod hook;
mod hook_file;
mod script;
mod sessions;
mod setup;
mod transcript;

pub use self::hook::HOOKS;
use crate::host_api::host::Host;
use crate::host_api::waking::Waking;

pub static HOST: Host = Host {
    hooks: &HOOKS,
    title: "Codex",
    is_experimental: true,
    typed: hook::typed,
    stderr_status: None,
    decline: Some(hook::decline),
    wake_steps: None,
    session_variable: Some("CODEX_THREAD_ID"),
    pid_variable: None,
    can_sleep: false,
    waking: Some(&Waking {
        in_background: "with exec_command and a yield_time_ms of 3000",
        attended_variable: None,
        parse_hook: None,
    }),
    setup: &setup::Skills,
    sessions: Some(&sessions::CodexSessions),
};
