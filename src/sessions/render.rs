//! The brief as text. To fit a screen it leaves out decisions, and never what needs the human.

use super::brief::{Brief, BriefRow, Group, OpenItem, OpenItemKind};
use super::style::{Style, whole};
use crate::sys::text;

const SCREEN_ROWS: usize = 36;
const SCREEN_COLUMNS: usize = 110;

pub fn text(brief: &Brief, style: Style) -> String {
    let rows = |page: &String| page.lines().map(|line| line.chars().count().div_ceil(SCREEN_COLUMNS)).sum::<usize>();
    let mut pages = [usize::MAX, 8, 5, 3, 2, 1].into_iter().map(|decisions| page(brief, style, decisions));
    pages.find(|page| style.is_full || rows(page) <= SCREEN_ROWS).unwrap_or_else(|| page(brief, style, 0))
}

/// With each session's last few `decisions`.
fn page(brief: &Brief, style: Style, decisions: usize) -> String {
    let mut lines = Vec::new();
    for group in Group::ALL {
        let sessions = brief.sessions.iter().filter(|briefed| briefed.group() == group);
        let loose = brief.phone.iter().filter(|_| group == Group::NeedsYou);
        let loose = loose.map(|item| format!("  {}  {}", text::one_line(&item.label, 120), phone(item)));
        let rows: Vec<_> = sessions.map(|briefed| session(briefed, style, decisions)).chain(loose).collect();
        if !rows.is_empty() {
            lines.push(style.heading(group.names().1, group == Group::NeedsYou));
        }
        lines.extend(rows);
    }
    if lines.is_empty() && brief.problem.is_none() {
        lines.push("No session has anything to report.".into());
    }
    if style.has_quotes && brief.sessions.iter().any(|briefed| briefed.choices.decided.len() > decisions) {
        lines.push("`afkswitch brief --full` shows every decision.".into());
    }
    lines.extend(brief.problem.as_ref().map(|problem| text::lines(&problem.to_string())));
    lines.join("\n")
}

fn session(briefed: &BriefRow, style: Style, decisions: usize) -> String {
    let choices = &briefed.choices;
    let mut head = format!("  {}  {}", briefed.session.label, style.state(&briefed.session));
    let mut lines: Vec<_> = briefed.phone.iter().map(phone).collect();
    let asked = |it: &str| {
        if style.has_quotes { format!("Asked earlier: \"{}\"", whole(it)) } else { "Asked a question earlier".into() }
    };
    lines.extend(briefed.asked_earlier.as_deref().map(asked));
    let left_out = choices.decided.len().saturating_sub(if style.has_quotes { decisions } else { 0 });
    if style.has_quotes {
        lines.extend(choices.declined.iter().map(|call| format!("Declined: {}", whole(call))));
        lines.extend(choices.put_off.iter().map(|step| format!("Put off: {}", whole(step))));
        lines.extend(choices.decided[left_out..].iter().map(|choice| format!("Decided: {}", style.cut(choice))));
    } else {
        let counts = [("Declined", choices.declined.len(), "dialog"), ("Put off", choices.put_off.len(), "step")];
        let counts = counts.into_iter().filter(|(_, n, _)| *n > 0);
        lines.extend(counts.map(|(label, n, noun)| format!("{label}: {}", text::count(n, noun))));
    }
    if left_out > 0 {
        let noun = if left_out < choices.decided.len() { "earlier decision" } else { "decision" };
        head += &format!(" (+{})", text::count(left_out, noun));
    }
    lines.extend(briefed.session.resume().map(|command| format!("Resume: {command}")));
    lines.iter().fold(head, |rows, line| format!("{rows}\n    {line}"))
}

fn phone(item: &OpenItem) -> String {
    match &item.kind {
        OpenItemKind::Question { text, is_posted: true } => format!("asked your phone \"{}\"", whole(text)),
        OpenItemKind::Question { text, .. } => format!("could not reach your phone to ask \"{}\"", whole(text)),
        OpenItemKind::Unread(text) => format!("has not read your reply \"{}\"", whole(text)),
        OpenItemKind::CouldNotLook(why) => format!("could not look for your replies: {}", whole(why)),
    }
}
