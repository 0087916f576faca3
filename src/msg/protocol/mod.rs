//! The protocol. It does no I/O: a thread, an input and the moment go into `Thread::step`, and effects come out.

mod agent;
pub mod format;
mod hear;
pub mod inbox;
mod outbox;
pub mod phone_command;
pub mod questions;
pub mod released;
pub mod routing;
mod send;
pub mod signals;
mod step;
#[cfg(test)]
mod tests;
pub mod thread;
pub mod types;
