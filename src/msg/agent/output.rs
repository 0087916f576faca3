//! Printing a command's one response. If the command is stuck when the human returns, it prints `present` instead.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use camino::Utf8Path;
use serde_json::Value;

use super::next::{self, Audience};
use super::outcome::Outcome;
use super::response::Response;
use crate::msg::store::presence;
use crate::sys::error::Result;

/// Prints a line. It must fail unless the line was written, because the replies count as read once it returns.
pub type Print = fn(&Value) -> Result<()>;

/// Standard output, which takes only one response.
#[derive(Clone)]
pub struct Output {
    /// Whichever thread takes this prints the response.
    print: Arc<Mutex<Option<Print>>>,
    audience: Audience,
}

impl Output {
    pub fn new(print: Print, audience: Audience) -> Self {
        Self { print: Arc::new(Mutex::new(Some(print))), audience }
    }

    pub fn print(&self, response: &Response) -> Result<()> {
        let print = self.print.lock().unwrap_or_else(PoisonError::into_inner).take();
        print.map_or(Ok(()), |print| print(&self.to_json(response)))
    }

    /// Ends the process shortly after the human returns, unless it has printed its response by then.
    pub fn exit_after_return(&self, dir: &Utf8Path) {
        let output = self.clone();
        presence::after_return(dir, Duration::from_millis(600), move || {
            if let Some(print) = *output.print.lock().unwrap_or_else(PoisonError::into_inner) {
                let printed = print(&output.to_json(&Response::new(Outcome::Present)));
                std::process::exit(if printed.is_ok() { 0 } else { 1 });
            }
        });
    }

    fn to_json(&self, response: &Response) -> Value {
        response.to_json(self.audience.command, &next::instruction(response, self.audience))
    }
}
