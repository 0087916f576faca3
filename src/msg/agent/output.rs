//! Prints a verb's one answer: its own, or `present` if it is stuck when the human returns.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use camino::Utf8Path;
use serde_json::Value;

use super::next::{self, Reader};
use super::outcome::Outcome;
use super::response::Response;
use crate::msg::store::absence;
use crate::sys::error::Result;

/// Must fail unless the line was written, because the replies count as read once it returns.
pub type Print = fn(&Value) -> Result<()>;

#[derive(Clone)]
pub struct Output {
    print: Arc<Mutex<Option<Print>>>,
    reader: Reader,
}

fn line(answer: &Response, reader: Reader) -> Value {
    answer.json(reader.command, next::sentence(answer, reader))
}

impl Output {
    pub fn new(print: Print, reader: Reader) -> Self {
        Self { print: Arc::new(Mutex::new(Some(print))), reader }
    }

    pub fn give(&self, answer: &Response) -> Result<()> {
        let print = self.print.lock().unwrap_or_else(PoisonError::into_inner).take();
        print.map_or(Ok(()), |print| print(&line(answer, self.reader)))
    }

    pub fn end_on_return(&self, dir: &Utf8Path) {
        let Self { print, reader } = self.clone();
        absence::after_return(dir, Duration::from_millis(600), move || {
            if let Some(print) = *print.lock().unwrap_or_else(PoisonError::into_inner) {
                std::process::exit(print(&line(&Response::bare(Outcome::Present), reader)).is_err().into());
            }
        });
    }
}
