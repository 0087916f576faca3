//! What the watch's two threads share.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::msg::delivery::RunningSession;

/// What the session monitor has found out, for the receiver to use.
#[derive(Default)]
pub struct Shared(Mutex<Findings>);

/// The content of [`Shared`].
#[derive(Default)]
pub struct Findings {
    pub running: Vec<RunningSession>,
    /// Why no post can go out until the human fixes something. Reads may work all the same.
    pub post_fault: Option<String>,
}

impl Shared {
    pub fn lock(&self) -> MutexGuard<'_, Findings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
