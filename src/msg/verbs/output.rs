//! Prints a verb's one answer: its own, or `present` if it is stuck when the human returns.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use serde_json::Value;

use super::PATIENCE;
use crate::msg::answer::{Answer, Outcome, Reader};
use crate::msg::{absence, sleep_while_away};
use crate::sys::error::Result;

/// Must fail unless the line was written, because the cursor moves once it returns.
pub type Print = fn(&Value) -> Result<()>;

#[derive(Clone)]
pub struct Output {
    print: Arc<Mutex<Option<Print>>>,
    pub reader: Reader,
}

impl Output {
    pub fn new(print: Print, reader: Reader) -> Self {
        Self { print: Arc::new(Mutex::new(Some(print))), reader }
    }

    pub fn give(&self, answer: &Answer) -> Result<()> {
        let print = self.print.lock().unwrap_or_else(PoisonError::into_inner).take();
        print.map_or(Ok(()), |print| print(&answer.json(self.reader)))
    }

    /// Ends the process soon after `back`, even while a request hangs. The queue and the cursor survive that as a kill.
    pub fn end_on_return(self, dir: Utf8PathBuf) {
        std::thread::spawn(move || {
            while sleep_while_away(&dir, Instant::now() + PATIENCE) == Ok(true) {}
            std::thread::sleep(Duration::from_millis(600));
            let print = self.print.lock().unwrap_or_else(PoisonError::into_inner);
            if let (Some(print), Ok(None)) = (*print, absence(&dir)) {
                std::process::exit(print(&Answer::bare(Outcome::Present).json(self.reader)).is_err().into());
            }
        });
    }
}
