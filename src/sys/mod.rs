//! The machine: nothing here knows what afkswitch is for.

pub mod clock;
pub mod env;
pub mod error;
pub mod files;
pub mod platform;
pub mod process;
pub mod text;
pub mod worktree;
