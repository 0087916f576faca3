//! Windows stays awake while a thread asks it to.
#![expect(unsafe_code, reason = "power management has no interface in std")]

use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use windows_sys::Win32::System::Power::{ES_CONTINUOUS, ES_SYSTEM_REQUIRED, SetThreadExecutionState};

/// Keeps the machine awake until it is dropped or this process ends, however it ends.
pub struct KeepAwake {
    /// Windows ties the request to a thread. This one ends when the sender is dropped.
    holder: JoinHandle<()>,
    _release: Sender<()>,
}

impl KeepAwake {
    pub fn start() -> Self {
        let (release, released) = mpsc::channel();
        let holder = thread::spawn(move || {
            // SAFETY: the call takes only flags.
            if unsafe { SetThreadExecutionState(ES_CONTINUOUS | ES_SYSTEM_REQUIRED) } != 0 {
                let _ = released.recv();
            }
        });
        Self { holder, _release: release }
    }

    /// Whether the request stands. One that the system refuses ends a moment after `start`.
    pub fn is_active(&mut self) -> bool {
        !self.holder.is_finished()
    }
}
