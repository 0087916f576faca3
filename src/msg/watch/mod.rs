//! `msg watch`, the one process that listens to the phone for all sessions while the human is away.
//!
//! The human starts one in a terminal (`by_hand.rs`), or the hosts keep standbys, of which one watches (`standby.rs`).
//! Either then runs the same watch (`running.rs`). One OS thread reads the phone (`receiver.rs`), and another looks
//! after the sessions (`monitor.rs`). When it ends or cannot hear, it tells the phone (`outage.rs`).

pub mod by_hand;
mod events;
mod failures;
mod log;
mod markup;
mod mcp_server;
mod monitor;
mod outage;
mod receiver;
mod reports;
mod running;
mod sender;
mod shared;
pub mod standby;
pub mod start;
mod threads;
mod wake;
pub mod wake_hook;
