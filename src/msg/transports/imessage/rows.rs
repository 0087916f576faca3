//! From the rows of chat.db to messages: each once, in order, and only what a person wrote.

use super::db::Row;
use crate::msg::protocol::format::{SENTINEL, has_sentinel};
use crate::msg::protocol::ids::MessageId;
use crate::msg::protocol::types::{Message, Millis, Source};
use crate::sys::text;

pub const SECOND: i64 = 1_000_000_000;
/// The database counts nanoseconds from 2001-01-01.
const APPLE_EPOCH: Millis = 978_307_200_000;

pub fn date_of(at: Millis) -> i64 {
    (at - APPLE_EPOCH).saturating_mul(1_000_000)
}

pub fn date_in(id: &str) -> Option<i64> {
    id.split('.').next()?.parse().ok()
}

pub fn id_at(date: i64) -> MessageId {
    MessageId::new(format!("{date:020}"))
}

/// A row's id is made from its date. If a clock was set back, the id follows that of every row which arrived before it.
pub fn message_id(row: &Row, rows: &[Row], now: i64) -> MessageId {
    let before = || rows.iter().filter(|other| other.id < row.id && other.text != row.text);
    let was_set_back = is_ours(row) || before().any(|other| other.date > now) || is_undated(row, rows, now);
    match before().map(|other| other.date).max().filter(|&latest| was_set_back && latest >= row.date) {
        Some(latest) => MessageId::new(format!("{}.{:012}", id_at(latest), row.id)),
        None => id_at(row.date),
    }
}

/// Whether the row is dated well before a post that it came after. With no row in the future to prove a clock wrong, it
/// may be an old message that was delivered late.
fn is_undated(row: &Row, rows: &[Row], now: i64) -> bool {
    let before = || rows.iter().filter(|other| other.id < row.id);
    before().any(|post| is_ours(post) && post.date - row.date > 60 * SECOND) && before().all(|other| other.date <= now)
}

fn is_ours(row: &Row) -> bool {
    row.text.as_deref().is_some_and(has_sentinel)
}

pub fn has_content(row: &Row) -> bool {
    row.text.as_ref().is_none_or(|text| !text.trim().is_empty()) || !row.attachments.is_empty()
}

/// Gives the messages that `seen` does not name, and the names of all messages, for the next `seen`.
pub fn unseen(rows: &[Row], seen: &[String], now: i64) -> (Vec<Message>, Vec<String>) {
    let all = copies(rows);
    let quoted = |guid: &String| {
        // Of two rows for one message, the one that is quoted may be the empty one.
        let date = rows.iter().find(|row| row.guid == *guid)?.date;
        let by_guid = all.iter().find(|copies| copies.iter().any(|row| row.guid == *guid));
        let beside = || all.iter().find(|copies| (0..5 * SECOND).contains(&(copies[0].date - date)));
        Some(message_id(by_guid.or_else(beside)?[0], rows, now))
    };
    let (mut messages, mut all_names) = (Vec::new(), Vec::new());
    for copies in &all {
        let (row, names): (_, Vec<_>) = (copies[0], copies.iter().flat_map(|row| names(row)).collect());
        let is_new = names.iter().all(|name| !seen.contains(name));
        all_names.extend(names);
        let text = row.text.as_deref().unwrap_or_default().replace('\u{fffc}', "").trim().to_owned();
        if !is_new {
            continue;
        }
        let Some(source) = source(copies, &text, &all) else { continue };
        let quotes = copies.iter().find_map(|row| row.quotes.as_ref()).map(|guid| quoted(guid).unwrap_or_default());
        let source = if source == Source::Typed && is_undated(row, rows, now) { Source::Undated } else { source };
        let id = message_id(row, rows, now);
        let at = date_in(id.as_str()).unwrap_or(row.date) / 1_000_000 + APPLE_EPOCH;
        messages.push(Message {
            id,
            at,
            text,
            attachments: row.attachments.clone(),
            quotes,
            source,
            ..Message::default()
        });
    }
    messages.sort_by(|a, b| a.id.cmp(&b.id));
    (messages, all_names)
}

/// With one Apple ID on both ends any row may be the human's, so only the sentinel tells ours apart.
fn source(copies: &[&Row], text: &str, all: &[Vec<&Row>]) -> Option<Source> {
    let (row, is_preview) = (copies[0], copies.iter().any(|row| row.is_link_preview));
    let is_link =
        is_preview || (text.starts_with("http") && text.contains("://") && !text.contains(char::is_whitespace));
    let is_split_from = |earlier: &Row| {
        let (words, gap) = (earlier.text.as_deref().unwrap_or_default(), row.date - earlier.date);
        let has_link = words.contains(text.trim_end_matches('/')) && gap.abs() < 15 * SECOND;
        earlier.id < row.id && (has_link || (is_preview && has_sentinel(words) && gap.abs() < 5 * SECOND))
    };
    let is_not_typed =
        copies.iter().any(|row| row.is_automatic) || is_reaction(text, row.is_imessage) || is_automatic(text);
    let is_split_off_link = is_link && all.iter().any(|other| other[0].id != row.id && is_split_from(other[0]));
    if has_sentinel(text) {
        Some(Source::Ours)
    } else if is_not_typed || is_split_off_link {
        None
    } else if is_preview {
        Some(Source::Shared)
    } else {
        Some(Source::Typed)
    }
}

/// Over SMS a reaction is text: `Liked “…”`. In another language it still is a few words around a quote of our post.
fn is_reaction(text: &str, is_imessage: bool) -> bool {
    const VERBS: [&str; 9] =
        ["Liked", "Loved", "Disliked", "Laughed at", "Emphasized", "Emphasised", "Questioned", "Reacted", "Removed"];
    const OBJECTS: [&str; 5] = [" an image", " a photo", " a movie", " an attachment", " a sticker"];
    let quote_marks = ['“', '”', '„', '"', '«', '»', '「', '」'];
    let has_verb = VERBS.iter().any(|verb| text.starts_with(verb));
    let Some((before, (quoted, after))) =
        text.split_once(quote_marks).and_then(|(before, rest)| Some((before, rest.rsplit_once(quote_marks)?)))
    else {
        return !is_imessage
            && VERBS.iter().any(|verb| text.strip_prefix(verb).is_some_and(|object| OBJECTS.contains(&object)));
    };
    let around = format!("{before} {after}").to_lowercase();
    let mut words = around.split(|c: char| !c.is_alphanumeric());
    let is_answer = words.any(|word| ["yes", "no", "ok", "okay", "not", "don", "stop"].contains(&word));
    let is_of_ours = quoted.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{200b}').starts_with(SENTINEL);
    let is_english =
        has_verb && after.is_empty() && !is_imessage && (!text.starts_with("Removed") || before.contains(" from "));
    (is_english || is_of_ours) && around.chars().count() < 40 && !is_answer
}

/// What a phone that is driving, or a carrier, sends over SMS, where no column marks it.
fn is_automatic(text: &str) -> bool {
    let text = text.to_lowercase().replace('’', "'");
    let starts = [
        "i'm driving with",
        "(i'm not receiving notifications",
        "auto-reply:",
        "auto-reply]",
        "auto reply:",
        "automatic reply:",
        "free msg",
    ];
    starts.iter().any(|start| text.trim_start_matches('[').starts_with(start))
}

/// The rows of each message. A chat with oneself may store it as both sent and received, and iCloud may store it again.
fn copies(rows: &[Row]) -> Vec<Vec<&Row>> {
    let mut messages: Vec<Vec<&Row>> = Vec::new();
    for row in rows.iter().filter(|row| has_content(row)) {
        let is_copy = |copies: &&mut Vec<&Row>| {
            let is_other_half =
                copies.iter().all(|copy| copy.is_from_me != row.is_from_me) && row.date - copies[0].date < 5 * SECOND;
            copies[0].text == row.text && (is_other_half || copies.iter().any(|copy| copy.date == row.date))
        };
        match messages.iter_mut().find(is_copy) {
            Some(copies) => copies.push(row),
            None => messages.push(vec![row]),
        }
    }
    messages
}

/// The two names by which a row is remembered. An edit keeps the first, and a copy that iCloud adds keeps the second.
fn names(row: &Row) -> [String; 2] {
    [row.guid.clone(), text::sha256(&format!("{} {:?}", row.date, row.text))[..16].into()]
}
