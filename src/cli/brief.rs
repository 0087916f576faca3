//! `afkswitch brief`, as text and as JSON.

use std::process::ExitCode;

use serde_json::{Value, json};

use super::sessions;
use super::terminal::{print, print_json, style};
use crate::msg;
use crate::presence::absence::Absence;
use crate::presence::state::{self, State};
use crate::sessions::brief::{Brief, BriefRow, OpenItem, OpenItemKind};
use crate::sessions::history::{HistoryItem, ItemKind};
use crate::sessions::message::ClosingQuestion;
use crate::sessions::render;
use crate::sessions::style::Style;
use crate::sys::clock::{self, Stamp};
use crate::sys::env;
use crate::sys::error::Result;

/// The flags of `afkswitch brief`.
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
        let sessions: Vec<_> = brief.sessions.iter().map(|row| as_json(row, found.state())).collect();
        let phone = brief.sessions.iter().flat_map(|row| &row.open_items).chain(&brief.open_items);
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

fn as_json(row: &BriefRow, state: Option<&State>) -> Value {
    let history = &row.history;
    let still_put_off = history.items.iter().filter(|item| item.kind == ItemKind::PutOff && item.needs_human);
    // The session's `detail` is about its last turn, so a question from any other turn is an earlier one.
    let headline_question = history.headline.as_ref().and_then(|words| words.question.as_ref());
    let asked_earlier = history.earlier_question.as_ref().or(headline_question).map(ClosingQuestion::whole);
    let unblocked_question = history.items.iter().rfind(|item| item.kind == ItemKind::Asked && item.needs_human);
    let mut fields = sessions::as_json(&row.session, state);
    fields["group"] = json!(row.group().name());
    fields["decided"] = json!(history.texts(ItemKind::Decided));
    fields["put_off"] = json!(history.texts(ItemKind::PutOff));
    fields["declined"] = json!(history.texts(ItemKind::Declined));
    fields["asked_earlier"] = json!(asked_earlier.as_ref().or(unblocked_question.map(|item| &item.text)));
    fields["still_put_off"] = still_put_off.map(|item| item.text.as_str()).collect();
    fields["history"] = history.items.iter().filter_map(history_as_json).collect();
    fields["paused"] = json!(row.is_paused);
    fields
}

fn history_as_json(item: &HistoryItem) -> Option<Value> {
    let kind = match item.kind {
        ItemKind::Decided => "decided",
        ItemKind::PutOff => "put_off",
        ItemKind::Typed | ItemKind::Phoned => "human",
        ItemKind::Turn => "turn",
        ItemKind::Declined | ItemKind::Asked => return None,
    };
    Some(json!({"at": Stamp::of(clock::local(item.at)), "kind": kind, "text": item.text}))
}

fn phone_as_json(item: &OpenItem) -> Value {
    let (kind, text) = match &item.kind {
        OpenItemKind::Question { text, is_posted } => (if *is_posted { "question" } else { "unsent_question" }, text),
        OpenItemKind::Unread(text) => ("unread_reply", text),
        OpenItemKind::CouldNotLook(why) => ("could_not_look", why),
    };
    json!({"session": item.session, "label": item.label, "kind": kind, "text": text})
}
