//! `brief`.

use std::process::ExitCode;

use serde_json::{Value, json};

use super::sessions;
use super::terminal::{print, print_json, style};
use crate::msg;
use crate::presence::absence::Absence;
use crate::presence::state::{self, State};
use crate::sessions::brief::{Brief, BriefRow, OpenItem, OpenItemKind};
use crate::sessions::render;
use crate::sessions::style::Style;
use crate::sys::clock::{self, Stamp};
use crate::sys::env;
use crate::sys::error::Result;

#[derive(clap::Args)]
pub struct BriefArguments {
    /// Print one line of JSON
    #[arg(long)]
    pub json: bool,
    /// Cut nothing
    #[arg(long)]
    full: bool,
}

pub fn run(arguments: BriefArguments) -> Result<ExitCode> {
    let dir = env::state_dir()?;
    let found = state::read(&dir)?;
    let absence = found.state().and_then(|state| Absence::latest(&dir, state));
    let brief = absence
        .as_ref()
        .map(|absence| Brief::gather(absence, msg::fetch_open_items(absence), None))
        .unwrap_or_default();
    if arguments.json {
        let sessions: Vec<_> = brief.sessions.iter().map(|briefed| as_json(briefed, found.state())).collect();
        let phone = brief.sessions.iter().flat_map(|briefed| &briefed.phone).chain(&brief.phone);
        return print_json(&json!({
            "ok": true,
            "command": "brief",
            "since": absence.as_ref().map(|absence| &absence.since),
            "until": absence.as_ref().and_then(|absence| absence.until).map(Stamp::of),
            "sessions": sessions,
            "phone": phone.map(phone_as_json).collect::<Vec<_>>(),
            "problem": brief.problem.as_ref().map(ToString::to_string),
        }));
    }
    let Some(absence) = absence else {
        return print("No absence is on record. There is a brief once you have left with /afk or `afkswitch afk`.");
    };
    let time = |at| clock::wall_time(at, clock::now());
    let span = clock::span(clock::seconds_between(absence.since.at, absence.until.unwrap_or_else(clock::now)));
    let title = match absence.until {
        Some(until) => format!("You were away {span}, from {} to {}.", time(absence.since.at), time(until)),
        None => format!("Away {span}, since {}.", time(absence.since.at)),
    };
    print(&format!("{title}\n{}", render::text(&brief, Style { is_full: arguments.full, ..style() })))
}

fn as_json(briefed: &BriefRow, state: Option<&State>) -> Value {
    let mut row = sessions::as_json(&briefed.session, state);
    row["group"] = json!(briefed.group().names().0);
    row["decided"] = json!(briefed.choices.decided);
    row["put_off"] = json!(briefed.choices.put_off);
    row["declined"] = json!(briefed.choices.declined);
    row["asked_earlier"] = json!(briefed.asked_earlier);
    row
}

fn phone_as_json(item: &OpenItem) -> Value {
    let (kind, text) = match &item.kind {
        OpenItemKind::Question { text, is_posted } => (if *is_posted { "question" } else { "unsent_question" }, text),
        OpenItemKind::Unread(text) => ("unread_reply", text),
        OpenItemKind::CouldNotLook(why) => ("could_not_look", why),
    };
    json!({"session": item.session, "label": item.label, "kind": kind, "text": text})
}
