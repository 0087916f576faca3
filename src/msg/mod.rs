//! `afkswitch msg`: the sessions' line to the human's phone. The binary does the protocol, and a model only supplies words.

pub mod allow;
mod chat;
mod checks;
mod homecoming;
mod protocol;
mod runner;
pub mod setup;
#[cfg(test)]
mod simulation;
mod store;
mod tool_uses;
pub mod transports;
mod unsettled;
pub mod verbs;
pub mod watch;

pub use self::checks::{checks, departure, is_listening, listening, usable};
pub use self::homecoming::{end_absence, look, recall};
pub use self::protocol::signals::Ask;
pub use self::transports::config::folder as config_folder;
pub use self::watch::start::step as watch_step;
