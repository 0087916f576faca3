//! `decline`: while away, refuses the dialog in a host's hook JSON. It only reads, only ever says no, and always exits 0.

use std::io;

use super::terminal::print;
use crate::host_api::payload::Payload;
use crate::presence::state;
use crate::sys::{env, platform};
use crate::{hook, hosts};

pub fn run(words: impl Iterator<Item = String>) {
    std::panic::set_hook(Box::new(|_| std::process::exit(0)));
    platform::give_up_after_a_second();
    if let Some(refusal) = refusal(words) {
        let _ = print(&refusal);
    }
}

/// The reply that declines the dialog, or `None` to leave the dialog to the human.
fn refusal(words: impl Iterator<Item = String>) -> Option<String> {
    let payload = Payload::read(io::stdin().lock())?;
    let (hooks, _) = hook::arguments(words)?;
    let is_away = state::read(&env::state_dir().ok()?).ok()?.absence().is_some();
    let decline = hosts::named(hooks.names[0])?.decline?;
    if is_away { decline(&payload) } else { None }
}
