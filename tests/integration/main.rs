//! Both programs as users and hosts run them, each test on a scratch machine. It needs only Rust.
#![allow(clippy::disallowed_methods, reason = "those bans are for the product")]

#[cfg(unix)]
mod audience;
#[cfg(unix)]
mod brief;
mod codex_sessions;
mod decline;
#[cfg(unix)]
mod doctor;
mod experimental_hosts;
mod history;
mod hook;
#[cfg(unix)]
mod install;
#[cfg(unix)]
mod install_choices;
mod install_killed;
#[cfg(unix)]
mod install_shared;
mod layers;
#[cfg(all(unix, feature = "msg"))]
mod msg;
mod presence;
#[cfg(unix)]
mod sessions;
mod slash;
mod state;
#[path = "../support/mod.rs"]
mod support;
#[cfg(feature = "msg")]
mod tls;
#[cfg(windows)]
mod windows;
