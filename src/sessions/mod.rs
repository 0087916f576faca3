//! The sessions on this machine, and how people read about them.
//!
//! [`tracker`] asks each host for its sessions. [`transcript`] reads each session's events into a [`conversation`],
//! and [`state`] decides from that and from the host's word what the session is doing. What a model wrote is parsed
//! once, by [`markdown`], and [`message`] takes its question, its decisions and its summary from that parse.
//! [`brief`] and [`history`] pick what the human must know of an absence, and [`render`] and [`report`] print it.

pub mod brief;
pub mod conversation;
mod decisions;
pub mod history;
mod labels;
mod lines;
pub mod listing;
pub mod markdown;
pub mod message;
mod options;
#[cfg(feature = "msg")]
pub mod own;
mod question;
pub mod render;
pub mod report;
mod sentence;
pub mod state;
pub mod style;
pub mod tracker;
mod transcript;
pub mod words;
