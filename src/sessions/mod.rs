//! The sessions on this machine, and how people read them.

pub mod brief;
mod choices;
mod decisions;
mod earlier_question;
mod last_turn;
pub mod listing;
pub mod render;
pub mod report;
mod reverse;
pub mod state;
pub mod style;
pub mod tracker;
pub mod words;
