//! The real hosts against scripted models, asserting on what each model was sent. Start it with tests/live/run.
#![cfg(unix)]
#![allow(clippy::disallowed_methods, reason = "those bans are for the product")]

mod brief;
mod claude;
mod codex;
#[cfg(target_os = "linux")]
mod conversation;
mod copilot;
mod dialogs;
#[cfg(target_os = "linux")]
mod doctor;
mod gemini;
mod guest;
mod hosts;
#[cfg(target_os = "linux")]
mod limits;
mod model;
mod opencode;
mod packages;
mod phone;
#[cfg(target_os = "linux")]
mod phone_dialogs;
mod phone_module;
mod picture;
#[cfg(target_os = "linux")]
mod promises;
mod sessions;
mod slack_mcp;
#[cfg(target_os = "linux")]
mod standby;
mod subagents;
#[path = "../support/mod.rs"]
mod support;
mod switch;
mod telegram_types;
#[cfg(target_os = "linux")]
mod waking;
#[cfg(target_os = "linux")]
mod watch;
#[cfg(target_os = "linux")]
mod watch_agent;
#[cfg(target_os = "linux")]
mod watch_phone;
