//! A parsed message as lines of plain text, which is what the rules for questions and decisions work on.

use unicode_width::UnicodeWidthStr;

use super::markdown::{Block, BlockKind};

/// Stands in [`Line::prose`] for each byte that is not the writer's own prose.
pub const HIDDEN: char = '_';

/// One line of a paragraph or a block of code, or a whole heading, list item or table row.
#[derive(Debug, Clone)]
pub struct Line {
    pub kind: LineKind,
    /// How many lists it is inside.
    pub depth: usize,
    pub is_quoted: bool,
    /// Whether it is the first line of its block.
    pub starts_block: bool,
    /// Whether all of it is bold.
    pub is_bold: bool,
    pub text: String,
    /// `text` with its code hidden, byte for byte, so that a `?` in code asks nothing.
    pub prose: String,
}

/// What kind of line it is.
#[derive(Debug, Clone, PartialEq)]
pub enum LineKind {
    Prose,
    Heading,
    /// A list item, or a line that is written like one. This holds its marker, such as "-", "2." or "B)".
    Item(String),
    Code,
    TableHeader,
    TableRow,
}

impl Line {
    pub fn is_item(&self) -> bool {
        matches!(self.kind, LineKind::Item(_))
    }

    /// Whether it is in a paragraph of the message itself, outside any list or quotation.
    pub fn is_prose(&self) -> bool {
        self.kind == LineKind::Prose && self.depth == 0 && !self.is_quoted
    }

    /// Whether it is a few words that only introduce what follows, such as "Options:".
    pub fn is_lead_in(&self) -> bool {
        self.is_prose() && self.text.ends_with([':', '：']) && self.text.width() < 40
    }

    /// The text, after its marker if it has one.
    pub fn with_marker(&self) -> String {
        match &self.kind {
            LineKind::Item(marker) => format!("{marker} {}", self.text),
            _ => self.text.clone(),
        }
    }
}

pub fn of(blocks: &[Block]) -> Vec<Line> {
    blocks.iter().flat_map(of_block).collect()
}

fn of_block(block: &Block) -> Vec<Line> {
    let kind = match block.kind {
        BlockKind::Paragraph => LineKind::Prose,
        BlockKind::Heading => LineKind::Heading,
        BlockKind::ListItem { number } => LineKind::Item(number.map_or("-".into(), |number| format!("{number}."))),
        BlockKind::Code { .. } => LineKind::Code,
        BlockKind::TableRow { is_header: true } => LineKind::TableHeader,
        BlockKind::TableRow { is_header: false } => LineKind::TableRow,
        BlockKind::Rule => return Vec::new(),
    };
    let (depth, is_quoted) = (block.depth, block.is_quoted);
    let blank =
        Line { kind, depth, is_quoted, starts_block: false, is_bold: true, text: String::new(), prose: String::new() };
    let mut lines = Vec::new();
    let mut line = Line { starts_block: true, ..blank.clone() };
    for span in &block.spans {
        // The lines of a list item are one wrapped entry.
        let text = if blank.is_item() { span.text.replace('\n', " ") } else { span.text.clone() };
        for (index, piece) in text.split('\n').enumerate() {
            if index > 0 {
                lines.push(std::mem::replace(&mut line, blank.clone()));
            }
            line.text += piece;
            line.is_bold &= span.style.is_bold || piece.trim().is_empty();
            if span.style.is_code {
                line.prose.extend(std::iter::repeat_n(HIDDEN, piece.len()));
            } else {
                line.prose += piece;
            }
        }
    }
    lines.push(line);
    lines.retain(|line| !line.text.trim().is_empty());
    lines.into_iter().map(with_written_marker).collect()
}

/// Makes an item of a line that starts with a marker that Markdown does not know, or that was written in bold.
fn with_written_marker(line: Line) -> Line {
    let (LineKind::Prose, Some(length)) = (&line.kind, marker_length(&line.prose)) else { return line };
    let start = line.prose.len() - line.prose[length..].trim_start().len();
    Line {
        kind: LineKind::Item(line.text[..length].into()),
        depth: line.depth + 1,
        text: line.text[start..].into(),
        prose: line.prose[start..].into(),
        ..line
    }
}

/// The length of a marker such as "•", "B)", "(2)", "3、" or "Option 1:" at the start of `text`.
pub fn marker_length(text: &str) -> Option<usize> {
    if let Some(bullet) = ["• ", "– ", "・"].into_iter().find(|bullet| text.starts_with(bullet)) {
        return Some(bullet.trim_end().len());
    }
    let after_word = ["Option ", "方案", "選項", "选项", "案"].into_iter().find_map(|word| text.strip_prefix(word));
    let label_and_rest = after_word.unwrap_or(text).trim_start_matches([' ', '(', '（']);
    let rest = label_and_rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
    let label = &label_and_rest[..label_and_rest.len() - rest.len()];
    if label.len() != 1 && label.parse::<u8>().is_err() {
        return None;
    }
    let after_sign = match rest.strip_prefix(['）', '、']) {
        Some(after_sign) => after_sign,
        None if after_word.is_some() => rest.strip_prefix([':', '：', '.', ')']).unwrap_or(rest),
        None => rest.strip_prefix(['.', ')']).filter(|after_sign| after_sign.starts_with(' '))?,
    };
    // "Option A is best" is a sentence.
    let goes_on = after_sign == rest && rest.trim_start().starts_with(char::is_alphabetic);
    if goes_on { None } else { Some(text.len() - after_sign.len()) }
}
