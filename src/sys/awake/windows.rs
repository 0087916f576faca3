//! Windows stays awake while a thread asks it to.
#![expect(unsafe_code, reason = "power management has no interface in std")]

use std::sync::mpsc::{self, Sender};
use std::thread;

use windows_sys::Win32::System::Power::{ES_CONTINUOUS, ES_SYSTEM_REQUIRED, SetThreadExecutionState};

/// Keeps the machine awake until it is dropped or this process ends, however it ends.
pub struct KeepAwake {
    /// Windows ties the request to a thread. That thread ends when this is dropped.
    _release: Sender<()>,
}

impl KeepAwake {
    pub fn start() -> Self {
        let (release, released) = mpsc::channel();
        thread::spawn(move || {
            // SAFETY: the call takes only flags.
            if unsafe { SetThreadExecutionState(ES_CONTINUOUS | ES_SYSTEM_REQUIRED) } != 0 {
                let _ = released.recv();
            }
        });
        Self { _release: release }
    }
}
