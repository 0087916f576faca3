//! The shared fact: its file, how it changes, and how a model is told.

pub mod absence;
pub mod change;
pub mod note;
pub mod notice;
pub mod state;
pub mod unread_flag;
