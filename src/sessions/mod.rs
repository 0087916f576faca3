//! The sessions on this machine, and how people read them.

mod backwards;
pub mod brief;
mod buried;
mod choices;
pub mod listing;
mod lists;
pub mod page;
pub mod report;
pub mod standing;
pub mod style;
pub mod survey;
mod trail;
pub mod words;
