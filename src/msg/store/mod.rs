//! What messaging keeps in the state folder.
//!
//! Each session's thread and each transport's main chat is one file in `threads/`, with a lock file beside it. Anybody
//! may read such a file at any time, because a write replaces it whole. A change needs its lock: see [`locked::Locked`].
//! Locks are taken in this order: the reader lock, then a main chat's lock, then a session thread's lock.

pub mod cache;
pub mod caller;
pub mod claims;
mod disk;
mod format_v1;
mod format_v2;
pub mod locked;
pub mod memory;
mod orders;
pub mod presence;
pub mod standbys;
pub mod summary;
pub mod thread_files;
pub mod threads;
pub mod unread;
pub mod watch_status;
