//! What is still open between the phone and the sessions, for the brief.

use super::protocol::thread::Thread;
use super::store::shelf::{self, ThreadStore};
use super::transports::config::Config;
use crate::presence::absence::Absence;
use crate::presence::state;
use crate::sessions::brief::{Brief, OpenItem, OpenItemKind};
use crate::sessions::render;
use crate::sessions::style::Style;
use crate::sys::clock;

/// The label of what reached no session.
const STRAY: &str = "No session";

pub fn items(store: &ThreadStore, absence: &Absence) -> Vec<OpenItem> {
    let mut items = Vec::new();
    for (key, record) in store.all() {
        let label = if shelf::is_chat(&key) { STRAY } else { record.thread.label() };
        let item = |kind| OpenItem { session: record.session.session.clone(), label: label.into(), kind };
        if shelf::is_chat(&key) || record.thread.absence() == absence.since.text {
            items.extend(open(&record.thread).chain(unread(record.thread.unread())).map(item));
        } else {
            // A thread that took no part in the absence can still have been given a reply of it.
            items.extend(unread(record.thread.unread_since(clock::millis(absence.since.at))).map(item));
        }
    }
    items.sort_by(|a, b| a.label.cmp(&b.label));
    items
}

fn open(thread: &Thread) -> impl Iterator<Item = OpenItemKind> {
    thread.unanswered().map(|it| OpenItemKind::Question { text: it.text().into(), is_posted: it.is_posted() })
}

fn unread(replies: Vec<&str>) -> impl Iterator<Item = OpenItemKind> {
    replies.into_iter().map(|text| OpenItemKind::Unread(if text.is_empty() { "[an attachment]" } else { text }.into()))
}

/// A setting that cannot be read lets nothing out.
pub fn style() -> Style {
    Style { has_quotes: Config::messaging().and_then(|config| config.is_on("quotes")).unwrap_or(false), ..Style::PLAIN }
}

/// The answer to `status` in the main chat.
pub fn brief(store: &ThreadStore) -> String {
    let Some(away) = state::read(&store.dir).ok().and_then(|found| Some(Absence::of(&store.dir, found.absence()?)))
    else {
        return String::new();
    };
    // The main chat still holds this very `status`, which would be listed as unread.
    let mut items = items(store, &away);
    items.retain(|item| item.label != STRAY);
    render::text(&Brief::gather(&away, items, None), style())
}
