//! The protocol. It does no I/O: a thread, an input and the moment go into `Thread::step`, and effects come out.

mod agent;
pub mod command;
mod hear;
pub mod inbox;
mod outbox;
pub mod questions;
pub mod released;
pub mod route;
mod send;
pub mod signals;
mod step;
#[cfg(test)]
mod tests;
pub mod thread;
pub mod wire;
pub mod words;
