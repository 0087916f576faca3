//! `status` and `read`.

use std::process::ExitCode;

use serde_json::{Value, json};

use super::terminal::{print, print_json};
use crate::msg;
use crate::presence::note;
use crate::presence::state::{self, Found, State};
use crate::sys::env;
use crate::sys::error::Result;
use crate::sys::{clock, text};

#[derive(clap::Args)]
pub struct StatusArguments {
    /// Print one line of JSON
    #[arg(long)]
    pub json: bool,
    /// Print one line for a prompt or status bar, or nothing when present
    #[arg(long, conflicts_with = "json")]
    pub short: bool,
}

pub fn run(arguments: StatusArguments) -> Result<ExitCode> {
    let dir = env::state_dir()?;
    let path = state::file(&dir);
    let found = state::read(&dir)?;
    if arguments.json {
        let (name, problem) = match &found {
            Found::Missing => ("missing", None),
            Found::Empty => ("empty", None),
            Found::Malformed(problem) => ("malformed", Some(problem)),
            Found::V1(_) => ("v1", None),
            Found::V2(_) => ("v2", None),
        };
        let state = fields(found.state());
        let mut status = json!({
            "ok": true,
            "command": "status",
            "status": state["status"],
            "generation": state["generation"],
            "since": state["since"],
            "context": state["context"],
            "found": name,
            "problem": problem,
            "state_file": path,
        });
        if state::has_messaging(&dir) {
            status["listening"] = msg::is_listening().into();
        }
        return print_json(&status);
    }
    let now = clock::now();
    let span = |state: &State| clock::span(clock::seconds_between(state.since.at, now));
    let since = |state: &State| clock::wall_time(state.since.at, now);
    print(&match (found.state(), &found) {
        (Some(state), _) if state.is_away() && arguments.short => {
            format!("AFK {}{}", span(state), note::aside(state.note(), 30))
        }
        _ if arguments.short => return Ok(ExitCode::SUCCESS),
        (Some(state), _) if state.is_away() => {
            let phone = msg::listening().map(|line| format!("\n{line}")).unwrap_or_default();
            format!("Away {}, since {}{}.{phone}", span(state), since(state), note::aside(state.note(), 2048))
        }
        (Some(state), _) => format!("Present since {}.", since(state)),
        (None, Found::Malformed(problem)) => text::lines(&format!(
            "Unknown: {path} is malformed: {problem}.\n`afkswitch afk` or `afkswitch back` keeps a copy and starts a new file."
        )),
        (None, _) => "Not marked away. Type /afk in a session, or run `afkswitch afk`, when you leave.".into(),
    })
}

pub fn fields(state: Option<&State>) -> Value {
    json!({
        "status": state.map(State::status),
        "generation": state.map(|state| state.generation),
        "since": state.map(|state| &state.since),
        "context": state.and_then(State::note),
    })
}
