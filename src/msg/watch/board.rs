//! What the half of the watch that looks after the sessions tells the half that listens.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::msg::chat::Running;

#[derive(Default)]
pub struct Board(Mutex<Findings>);

#[derive(Default)]
pub struct Findings {
    pub running: Vec<Running>,
    /// Why no post can go out until the human fixes something. Reads may work all the same.
    pub refusal: Option<String>,
}

impl Board {
    pub fn lock(&self) -> MutexGuard<'_, Findings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
