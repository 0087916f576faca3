//! Keeping the machine from going to sleep when it is idle. The screen still locks, and a closed lid still sleeps.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::KeepAwake;
#[cfg(windows)]
pub use windows::KeepAwake;
