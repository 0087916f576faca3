//! The machine: nothing here knows what afkswitch is for.

#[cfg(feature = "msg")]
pub mod awake;
pub mod clock;
pub mod env;
pub mod error;
pub mod files;
pub mod platform;
pub mod powershell;
pub mod process;
#[cfg(feature = "msg")]
pub mod signals;
pub mod text;
pub mod worktree;
