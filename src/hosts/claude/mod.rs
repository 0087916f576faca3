//! Claude Code.

mod agents;
mod events;
mod hook;
mod modules;
mod sessions;
mod settings;
mod setup;
mod tool_log;
mod transcript;
mod waking;

pub use self::hook::HOOKS;
use crate::host_api::host::Host;
use crate::hosts::lifecycle;

pub static HOST: Host = Host {
    hooks: &HOOKS,
    title: "Claude Code",
    is_experimental: false,
    typed: hook::typed,
    stderr_status: None,
    decline: Some(lifecycle::decline),
    wake_steps: Some(hook::wake_steps),
    session_variable: Some("CLAUDE_CODE_SESSION_ID"),
    pid_variable: Some("CLAUDE_PID"),
    can_sleep: true,
    waking: Some(&waking::WAKING),
    setup: &setup::Plugin,
    sessions: Some(&sessions::ClaudeSessions),
};
