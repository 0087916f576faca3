//! Both programs as users and hosts run them, each test on a scratch machine. It needs only Rust.
#![allow(clippy::disallowed_methods, reason = "those bans are for the product")]

mod audience;
mod brief;
mod codex_sessions;
mod decline;
mod doctor;
mod experimental_hosts;
mod history;
mod hook;
mod install;
mod install_choices;
mod install_killed;
mod install_shared;
#[cfg(all(unix, feature = "msg"))]
mod install_standby;
mod layers;
#[cfg(feature = "msg")]
mod msg;
mod presence;
mod sessions;
mod slash;
mod state;
#[path = "../support/mod.rs"]
mod support;
#[cfg(feature = "msg")]
mod tls;
#[cfg(windows)]
mod windows;
