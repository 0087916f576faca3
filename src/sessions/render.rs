//! The brief as text. To fit a screen it leaves out the oldest lines of history, but never what needs the human.

use unicode_width::UnicodeWidthStr;

use super::brief::{Brief, BriefRow, Group, OpenItem, OpenItemKind};
use super::history::{HistoryItem, ItemKind};
use super::style::{INDENT, Style, whole};
use crate::sys::text;

const SCREEN_ROWS: usize = 36;
const SCREEN_COLUMNS: usize = 110;

pub fn text(brief: &Brief, style: Style) -> String {
    let screen_rows = |page: &str| page.lines().map(|line| line.width().div_ceil(SCREEN_COLUMNS)).sum::<usize>();
    if style.is_full {
        return page(brief, style, usize::MAX);
    }
    let longest_history = brief.sessions.iter().map(|row| row.history.items.len()).max().unwrap_or(0);
    let mut pages = (1..=longest_history.min(SCREEN_ROWS)).rev().map(|lines| page(brief, style, lines));
    pages.find(|page| screen_rows(page) <= SCREEN_ROWS).unwrap_or_else(|| page(brief, style, 0))
}

/// The brief with at most `history_lines` for each session, apart from those that need the human.
fn page(brief: &Brief, style: Style, history_lines: usize) -> String {
    let mut lines = Vec::new();
    for group in Group::ALL {
        let in_group = brief.sessions.iter().filter(|row| row.group() == group);
        let mut rows: Vec<_> = in_group.map(|row| session(row, style, history_lines)).collect();
        if group == Group::NeedsYou {
            let loose = |item: &OpenItem| format!("  {}  {}", text::one_line(&item.label, 120), open_item(item));
            rows.extend(brief.open_items.iter().map(loose));
        }
        if !rows.is_empty() {
            lines.push(style.heading(group.heading(), group == Group::NeedsYou));
        }
        lines.extend(rows);
    }
    if lines.is_empty() && brief.problem.is_none() {
        lines.push("No session has anything to report.".into());
    }
    if style.has_quotes && brief.sessions.iter().any(|row| settled_count(row) > history_lines) {
        lines.push("`afkswitch brief --full` shows every line.".into());
    }
    lines.extend(brief.problem.as_ref().map(|problem| text::lines(&problem.to_string())));
    lines.join("\n")
}

/// How many lines of a session's history need nothing from the human.
fn settled_count(row: &BriefRow) -> usize {
    row.history.items.iter().filter(|item| !item.needs_human).count()
}

fn session(row: &BriefRow, style: Style, history_lines: usize) -> String {
    let state = match &row.history.headline {
        Some(words) => style.finished(words),
        None => style.state(&row.session),
    };
    let paused = if row.is_paused { "paused: " } else { "" };
    let mut lines = vec![format!("  {}  {paused}{state}", row.session.label)];
    if let Some(question) = &row.history.earlier_question {
        lines.push(if style.has_quotes {
            format!("Asked earlier: {}", style.question(question))
        } else {
            "Asked a question earlier".into()
        });
    }
    lines.extend(row.open_items.iter().map(open_item));
    if style.has_quotes {
        let mut to_leave_out = settled_count(row).saturating_sub(history_lines);
        if to_leave_out > 0 {
            // The count goes on the session's own line, so that it costs no row.
            let count = format!(" (+{})", text::count(to_leave_out, "earlier line"));
            let end_of_line = if row.question().is_some() { lines[0].find('\n') } else { None };
            let end_of_line = end_of_line.unwrap_or(lines[0].len());
            lines[0].insert_str(end_of_line, &count);
        }
        for item in &row.history.items {
            if !item.needs_human && to_leave_out > 0 {
                to_leave_out -= 1;
            } else {
                lines.push(history_line(item, style));
            }
        }
    } else {
        count_history(row, &mut lines);
    }
    lines.extend(row.session.resume().map(|command| format!("Resume: {command}")));
    lines.join(INDENT)
}

/// Says how much there is, with none of the session's words.
fn count_history(row: &BriefRow, lines: &mut Vec<String>) {
    let decisions = row.history.texts(ItemKind::Decided).len();
    if decisions > 0 {
        lines[0] += &format!(" (+{})", text::count(decisions, "decision"));
    }
    let kinds = [
        (ItemKind::Asked, "Asked", "question"),
        (ItemKind::Declined, "Declined", "dialog"),
        (ItemKind::PutOff, "Put off", "step"),
    ];
    for (kind, label, noun) in kinds {
        let count = row.history.items.iter().filter(|item| item.kind == kind && item.needs_human).count();
        if count > 0 {
            lines.push(format!("{label}: {}", text::count(count, noun)));
        }
    }
}

fn history_line(item: &HistoryItem, style: Style) -> String {
    let label = match (item.kind, item.needs_human) {
        (ItemKind::Decided, _) => "Decided",
        (ItemKind::PutOff, true) => "Put off",
        (ItemKind::PutOff, false) => "Put off at the time",
        (ItemKind::Declined, true) => "Declined",
        (ItemKind::Declined, false) => "Declined at the time",
        (ItemKind::Asked, true) => "Asks",
        (ItemKind::Asked, false) => "Asked at the time",
        (ItemKind::Typed | ItemKind::Phoned, _) => "You said",
        (ItemKind::Turn, _) => "Earlier",
    };
    let text = match &item.whole_message {
        Some(message) if style.is_full => whole(&message.plain_text()),
        _ if item.needs_human => whole(&item.text),
        _ => style.cut(&item.text),
    };
    format!("{label}: {text}")
}

fn open_item(item: &OpenItem) -> String {
    match &item.kind {
        OpenItemKind::Question { text, is_posted: true } => format!("asked your phone \"{}\"", whole(text)),
        OpenItemKind::Question { text, .. } => format!("could not reach your phone to ask \"{}\"", whole(text)),
        OpenItemKind::Unread(text) => format!("has not read your reply \"{}\"", whole(text)),
        OpenItemKind::CouldNotLook(why) => format!("could not look for your replies: {}", whole(why)),
    }
}
