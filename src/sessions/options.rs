//! Finds the options that a question asks the human to choose from, which may stand after it or before it.

use super::lines::{self, Line, LineKind};
use super::words;

/// How wide an option may be.
const OPTION_COLUMNS: usize = 200;
const MOST_OPTIONS: usize = 12;

/// The options in the lines that follow a question.
pub fn after(lines: &[Line]) -> Vec<String> {
    let list = lines.iter().skip_while(|line| line.is_lead_in()).take_while(|line| !line.is_prose());
    let (listed, lettered) = (entries(list), lettered(lines));
    limited(if lettered.len() > 1 { lettered } else { listed })
}

/// The options in the lines before a question. If it asks for a choice, a recommendation may stand in between.
pub fn before(mut lines: &[Line], asks_for_choice: bool) -> Vec<String> {
    let lettered = lettered(lines);
    // Letters are for choosing by, unlike bullets and numbers.
    if lettered.len() > 1 {
        return limited(lettered);
    }
    for _ in 0..if asks_for_choice { 3 } else { 1 } {
        let list = trailing_list(lines);
        let listed = entries(list.iter());
        // Bullets before a question that asks for no choice are a report.
        if listed.len() > 1 && (asks_for_choice || !listed[0].starts_with('-')) {
            return limited(listed);
        }
        lines = &lines[..(lines.len() - list.len()).saturating_sub(1)];
    }
    Vec::new()
}

/// The list or table that `lines` end with.
pub fn trailing_list(lines: &[Line]) -> &[Line] {
    let is_outside = |line: &Line| line.depth == 0 && !matches!(line.kind, LineKind::TableRow | LineKind::Code);
    &lines[lines.iter().rposition(is_outside).map_or(0, |index| index + 1)..]
}

/// The outermost items of a list, or the rows of a table.
fn entries<'a>(lines: impl Iterator<Item = &'a Line>) -> Vec<String> {
    let entry = |line: &Line| match line.kind {
        LineKind::Item(_) if line.depth == 1 => Some(line.with_marker()),
        LineKind::TableRow => Some(format!("- {}", line.text.replace(" | ", "; "))),
        _ => None,
    };
    lines.filter_map(entry).collect()
}

/// The last run of options that are named like "A)" or "Option 1". Each may be a heading with paragraphs below it.
fn lettered(lines: &[Line]) -> Vec<String> {
    let mut options = Vec::new();
    for line in lines.iter().filter(|line| line.depth <= 1 && line.kind != LineKind::Code) {
        let text = line.with_marker();
        let text = text.strip_prefix("- ").unwrap_or(&text);
        let Some(marker) = lines::marker_length(text).map(|length| &text[..length]) else { continue };
        if !marker.contains(char::is_alphabetic) {
            continue;
        }
        if marker.trim_end_matches(|c: char| !c.is_alphanumeric()).ends_with(['A', 'a', '1']) {
            options.clear();
        }
        options.push(text.replace(" | ", "; "));
    }
    options
}

fn limited(mut options: Vec<String>) -> Vec<String> {
    if options.len() > MOST_OPTIONS {
        let left_out = options.drain(MOST_OPTIONS - 1..).count();
        options.push(format!("- and {left_out} more"));
    }
    options.iter().map(|option| words::cut(option, OPTION_COLUMNS)).collect()
}
