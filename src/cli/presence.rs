//! `afk` and `back`: save, confirm, then report on the sessions.

use std::process::ExitCode;

use camino::Utf8Path;
use serde_json::{Value, json};

use super::status::fields;
use super::terminal::{print, print_json, read_stdin, style};
use crate::host_api::event::Slash;
use crate::hosts;
use crate::msg;
use crate::presence::absence::Absence;
use crate::presence::change::{self, Change};
use crate::presence::note::{self, Note};
use crate::presence::state::{self, Found, Presence};
use crate::sessions::brief::{Brief, PhoneInput};
use crate::sessions::listing::Status;
use crate::sessions::style::Style;
use crate::sessions::tracker::Purpose;
use crate::sessions::{render, report};
use crate::sys::env;
use crate::sys::error::Result;
use crate::sys::{clock, text};

#[derive(clap::Args)]
pub struct PresenceArguments {
    /// A note of at most 2,048 characters
    #[arg(conflicts_with_all = ["context", "context_stdin"])]
    note: Vec<String>,
    /// The note as one argument, which may start with a dash
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "context_stdin")]
    context: Option<String>,
    /// Read the note from standard input
    #[arg(long)]
    context_stdin: bool,
    /// Print one line of JSON, without the sessions
    #[arg(long)]
    pub json: bool,
    /// Print nothing but errors
    #[arg(long, short)]
    quiet: bool,
}

pub fn run(slash: Slash, arguments: PresenceArguments, starts_watch: bool) -> Result<ExitCode> {
    let typed = match arguments.context {
        _ if arguments.context_stdin => read_stdin()?,
        Some(context) => context.into(),
        None => arguments.note.join(" ").into(),
    };
    let note = Note::typed(&typed)?;
    let dir = env::state_dir()?;
    let change = save(slash, note.as_ref())?;
    if arguments.quiet {
        return Ok(ExitCode::SUCCESS);
    }
    if arguments.json {
        return print_json(&as_json(&dir, &change, note.as_ref()));
    }
    // Before the listing, which can take two seconds.
    print(&confirmation(&change, note.as_ref()))?;
    let own = hosts::ALL.iter().find_map(|host| env::var(host.session_variable?));
    let mut lines = sessions(&change, own.as_deref(), style(), msg::fetch_open_items);
    if change.state.is_away() {
        msg::wait_for_standby();
        lines.extend(msg::departure_warnings(starts_watch));
    }
    if lines.is_empty() { Ok(ExitCode::SUCCESS) } else { print(&lines.join("\n")) }
}

pub fn save(slash: Slash, note: Option<&Note>) -> Result<Change> {
    let change = change::save(&env::state_dir()?, |before| match slash {
        Slash::Afk => Presence::Away(note.cloned()),
        Slash::Back => Presence::Present,
        Slash::Phone => {
            before.filter(|state| state.is_away()).map_or(Presence::Away(None), |state| state.presence.clone())
        }
    })?;
    if change.ended().is_some() {
        msg::end_absence();
    }
    Ok(change)
}

pub fn confirmation(change: &Change, note: Option<&Note>) -> String {
    let state = &change.state;
    let mut line = match (&state.presence, change.ended()) {
        (Presence::Away(note), _) => {
            let lead = if change.changed() { "Away" } else { "Already away" };
            format!(
                "{lead} since {}{}.",
                clock::wall_time(state.since.at, clock::now()),
                note::aside(note.as_ref(), 200)
            )
        }
        (_, Some((absence, seconds))) => {
            format!("Back. Away {}{}.", clock::span(seconds), note::aside(absence.note(), 200))
        }
        (_, None) => "Back. You were not marked away.".into(),
    };
    if let (false, Some(note)) = (state.is_away(), note) {
        line += &format!(" Note: {}", text::one_line(note.as_str(), 200));
    }
    if let Some(backup) = &change.backup {
        line += &text::lines(&format!("\nThe old state file was malformed. It is kept as {backup}."));
    }
    line
}

/// The departure check or the brief, for the session that asked or for a shell.
pub fn sessions(change: &Change, asker: Option<&str>, style: Style, phone: fn(&Absence) -> PhoneInput) -> Vec<String> {
    if !change.state.is_away() {
        return change
            .absence
            .iter()
            .map(|absence| render::text(&Brief::gather(absence, phone(absence), asker), style))
            .collect();
    }
    let listing = report::current(clock::now(), Purpose::Departure);
    let at_work = listing.sessions.iter().filter(|session| matches!(session.status(), Status::Busy | Status::Waiting));
    let at_work = at_work.filter_map(|it| Some((it.id.clone(), it.transcript.as_ref()?.changed.unix_timestamp())));
    // Without it, the brief misses only a death in the very step that is under way.
    let _ = env::state_dir().and_then(|dir| change::note_at_work(&dir, at_work));
    report::departure(&listing, asker, style)
}

fn as_json(dir: &Utf8Path, change: &Change, note: Option<&Note>) -> Value {
    let is_away = change.state.is_away();
    let lasted = change.ended().map(|(_, seconds)| seconds);
    let now = fields(Some(&change.state));
    json!({
        "ok": true,
        "command": if is_away { "afk" } else { "back" },
        "changed": change.changed(),
        "status": now["status"],
        "generation": now["generation"],
        "since": now["since"],
        "context": now["context"],
        "event_context": note.filter(|_| !is_away),
        "previous": change.before.state().map(|before| fields(Some(before))),
        "afk_lasted": lasted.map(clock::span),
        "afk_lasted_seconds": lasted,
        "migrated": matches!(change.before, Found::V1(_)),
        "reset": change.before.state().is_none(),
        "backup": change.backup,
        "state_file": state::file(dir),
    })
}
