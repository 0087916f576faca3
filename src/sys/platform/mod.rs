//! Everything that differs between operating systems, apart from signals and staying awake.
//! Both files offer the same names, and `unix.rs` says what each is for.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;
