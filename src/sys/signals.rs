//! Hearing a request to end, so that a long-running command can finish its work first.
//! Call `catch` once, and then poll `received`.
#![expect(unsafe_code, reason = "signals have no safe interface in std")]

use std::sync::atomic::{AtomicU8, Ordering};

/// How this process was asked to end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    /// SIGHUP, or on Windows the console was closed.
    Hangup = 1,
    /// SIGINT, or on Windows Ctrl+C or Ctrl+Break.
    Interrupt = 2,
    /// SIGTERM, or on Windows a log-off or a shutdown.
    Terminate = 3,
}

/// The number of the first `Signal` that arrived, or 0.
static RECEIVED: AtomicU8 = AtomicU8::new(0);

/// The first signal that has arrived since `catch`.
pub fn received() -> Option<Signal> {
    let number = RECEIVED.load(Ordering::Relaxed);
    [Signal::Hangup, Signal::Interrupt, Signal::Terminate].into_iter().find(|&signal| signal as u8 == number)
}

/// Returns whether `signal` was the first.
fn record(signal: Signal) -> bool {
    RECEIVED.compare_exchange(0, signal as u8, Ordering::Relaxed, Ordering::Relaxed).is_ok()
}

/// From now on a signal is recorded and does not end the process. A second Ctrl+C still ends it at once.
#[cfg(unix)]
pub fn catch() {
    extern "C" fn handle(number: libc::c_int) {
        match number {
            libc::SIGHUP => record(Signal::Hangup),
            libc::SIGINT => {
                // SAFETY: `signal` is async-signal-safe, and the default installs no handler.
                unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
                record(Signal::Interrupt)
            }
            _ => record(Signal::Terminate),
        };
    }
    let handler = handle as *const () as libc::sighandler_t;
    // SAFETY: `handle` has a signal handler's signature, and shares only an atomic with the rest of the process.
    unsafe {
        libc::signal(libc::SIGINT, handler);
        libc::signal(libc::SIGTERM, handler);
        // Somebody who started this process with `nohup` wants it to outlive its terminal.
        if libc::signal(libc::SIGHUP, handler) == libc::SIG_IGN {
            libc::signal(libc::SIGHUP, libc::SIG_IGN);
        }
    }
}

/// From now on a console event is recorded and does not end the process. A second Ctrl+C still ends it at once,
/// and Windows ends it about five seconds after its console is closed.
#[cfg(windows)]
pub fn catch() {
    use windows_sys::Win32::System::Console::{
        CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT, SetConsoleCtrlHandler,
    };

    extern "system" fn handle(event: u32) -> windows_sys::core::BOOL {
        if matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT) {
            return record(Signal::Interrupt).into();
        }
        record(if event == CTRL_CLOSE_EVENT { Signal::Hangup } else { Signal::Terminate });
        // Windows runs this on a thread of its own, and ends the process as soon as it returns.
        loop {
            std::thread::park();
        }
    }
    // SAFETY: `handle` has a console handler's signature, and shares only an atomic with the rest of the process.
    unsafe { SetConsoleCtrlHandler(Some(handle), 1) };
}
