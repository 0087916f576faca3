//! What messaging keeps in the state folder.

pub mod absence;
pub mod claims;
pub mod locked;
pub mod owner;
pub mod shelf;
pub mod summary;
pub mod watch_status;
