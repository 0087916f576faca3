//! What is still open between the phone and the sessions, in the form that the brief takes.

use std::time::Duration;

use super::protocol::session_thread::{SessionThread, Status};
use super::store::cache::ThreadCache;
use super::store::threads::ThreadStore;
use super::transports::config::Config;
use crate::presence::absence::Absence;
use crate::presence::state;
use crate::sessions::brief::{Brief, OpenItem, OpenItemKind, PhoneInput, PhoneMessage};
use crate::sessions::render;
use crate::sessions::style::Style;
use crate::sys::clock;

/// How long `status` from the phone waits for a host's list. Nothing is read meanwhile, so this is well under the time
/// after which the watch counts as stuck.
const LISTING_LIMIT: Duration = Duration::from_secs(6);

/// What the sessions' threads know of the absence.
pub fn of_sessions(cache: &ThreadCache, absence: &Absence) -> PhoneInput {
    let mut input = PhoneInput::default();
    for thread in cache.sessions.values() {
        input.open_items.extend(of_session(thread, absence));
        let Some(session) = thread.owner.session.as_ref().filter(|_| took_part(thread, absence)) else { continue };
        input.messages.extend(thread.inbox.delivered.iter().map(|delivery| PhoneMessage {
            session: session.clone(),
            at: clock::from_millis(delivery.at),
            text: delivery.text.clone(),
            is_command: delivery.is_command,
        }));
        if thread.status == Status::Paused {
            input.paused.push(session.clone());
        }
    }
    input
}

/// The messages in a main chat that reached no session.
pub fn unrouted(cache: &ThreadCache) -> Vec<OpenItem> {
    let mut texts = Vec::new();
    for chat in cache.main_chats.values() {
        texts.extend(chat.unrouted.iter().map(|reply| &reply.text));
        texts.extend(chat.conversation.pending.iter().map(|inbound| &inbound.message.text));
    }
    texts.into_iter().map(|text| OpenItem { session: None, label: "No session".into(), kind: unread(text) }).collect()
}

/// How sessions' words are shown on the phone. If the setting cannot be read, none are shown.
pub fn phone_style() -> Style {
    let has_quotes = Config::messaging().and_then(|config| config.is_on("quotes")).unwrap_or(false);
    Style { has_quotes, ..Style::PLAIN }
}

/// The answer to `status` in the main chat.
pub fn brief_for_phone(store: &ThreadStore, cache: &ThreadCache) -> String {
    let Ok(found) = state::read(&store.dir) else { return String::new() };
    let Some(away) = found.absence() else { return String::new() };
    let absence = Absence::of(&store.dir, away);
    let brief = Brief::gather_within(LISTING_LIMIT, &absence, of_sessions(cache, &absence), None);
    render::text(&brief.without_typed(), phone_style())
}

fn took_part(thread: &SessionThread, absence: &Absence) -> bool {
    thread.absence_id().as_str() == absence.since.text
}

fn of_session(thread: &SessionThread, absence: &Absence) -> Vec<OpenItem> {
    let took_part = took_part(thread, absence);
    let mut kinds = Vec::new();
    if took_part {
        for question in thread.unanswered() {
            kinds.push(OpenItemKind::Question { text: question.text().into(), is_posted: question.place().is_some() });
        }
    }
    for (text, at, written_in) in thread.undelivered() {
        // A thread that took no part in the absence can still have been given one of its replies.
        if written_in.as_str() == absence.since.text || at >= clock::millis(absence.since.at) {
            kinds.push(unread(text));
        }
    }
    let item = |kind| OpenItem { session: thread.owner.session.clone(), label: thread.label.clone(), kind };
    kinds.into_iter().map(item).collect()
}

fn unread(text: &str) -> OpenItemKind {
    OpenItemKind::Unread(if text.is_empty() { "[an attachment]" } else { text }.into())
}
