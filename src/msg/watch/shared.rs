//! What the OS threads of one watch share.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::log::Log;
use crate::msg::delivery::KnownSessions;
use crate::msg::store::threads::ThreadStore;
use crate::msg::store::watch_status::WatchLock;
use crate::msg::transports::Link;
use crate::sys::error::Error;
use crate::sys::signals::Signal;

/// Why a watch ended.
pub enum End {
    Returned,
    Stopped,
    Signalled(Signal),
    /// The host that holds this standby has closed its input.
    InputClosed,
    /// The service rejects this standby's token. Another standby may have a better one.
    TokenRejected(Error),
}

/// One watch, from when it takes the lock until it ends.
pub struct Shared {
    pub store: ThreadStore,
    pub link: Arc<Link>,
    pub log: Log,
    /// Whether the human has returned, so that the receiver should make its last read.
    has_returned: AtomicBool,
    /// Whether the watch has ended. An OS thread that was in a request then must do nothing more.
    has_ended: AtomicBool,
    state: Mutex<State>,
}

/// The part of [`Shared`] that changes.
pub struct State {
    /// The lock is kept here so that the watch can give it up while one of its OS threads hangs in a request.
    pub lock: Option<WatchLock>,
    pub sessions: KnownSessions,
    /// Why no post can go out until the human fixes something. Reads may work all the same.
    pub post_fault: Option<Error>,
    /// Why nothing can be read until the human fixes something.
    pub read_fault: Option<Error>,
}

impl Shared {
    pub fn new(store: ThreadStore, link: Arc<Link>, lock: WatchLock, log: Log) -> Self {
        let state = State { lock: Some(lock), sessions: KnownSessions::NotYet, post_fault: None, read_fault: None };
        Self { store, link, log, has_returned: false.into(), has_ended: false.into(), state: state.into() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_return(&self) {
        self.has_returned.store(true, Ordering::Relaxed);
    }

    /// Tells the OS threads to stop, and gives up the lock.
    pub fn end(&self) {
        self.has_ended.store(true, Ordering::Relaxed);
        self.state().lock = None;
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::Relaxed)
    }

    /// Whether the human is still away and the watch has not ended.
    pub fn is_watching(&self) -> bool {
        !self.has_returned.load(Ordering::Relaxed) && !self.has_ended()
    }
}
