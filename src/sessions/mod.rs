//! The sessions on this machine, and how people read them.

pub mod listing;
pub mod report;
