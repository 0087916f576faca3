//! Thread files of format version 2, which hold either a session's thread or a main chat.
//!
//! The types in `records.rs` are the file format, and their names are the ones on disk. The watch of an older release may
//! be running beside this binary, and reads and rewrites the same files. So three rules hold:
//!
//! - No field or variant is renamed, removed or given another type.
//! - No enum gains a variant.
//! - A new field is optional and is left out when it is empty. Its loss must be safe, because an older watch drops it.

mod load;
mod records;
mod save;
#[cfg(test)]
mod tests;

pub use self::records::{Cursor, Pace, Reply, Status, ThreadFile, VERSION};
