//! What a model said to the human, and what afkswitch makes of it. All text in it is untrusted.

pub use super::decisions::{Decision, DecisionKind};
use super::lines::{self, Line, LineKind};
pub use super::question::ClosingQuestion;
use super::{decisions, markdown, question, words};

/// How wide a summary may be.
pub const SUMMARY_COLUMNS: usize = 120;

/// One message of a model's. Everything but `source` is plain text, and comes from one parse of it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ModelMessage {
    /// The Markdown that the model wrote, without the host's own markup.
    pub source: String,
    /// Its beginning as one safe line, without its decisions. It is empty if there is nothing else.
    pub summary: String,
    pub question: Option<ClosingQuestion>,
    pub decisions: Vec<Decision>,
}

impl ModelMessage {
    pub fn parse(source: String) -> Self {
        let (decisions, others) = decisions::split(&lines::of(&markdown::parse(&source)));
        let summary = summary(&others);
        Self { question: question::find(&others, &summary), source, summary, decisions }
    }

    /// All of it as plain text, with a line for each paragraph and list item.
    pub fn plain_text(&self) -> String {
        let line = |line: &Line| format!("{}{}", "  ".repeat(line.depth.saturating_sub(1)), line.with_marker());
        lines::of(&markdown::parse(&self.source)).iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

/// Joins the prose from the start. Headings, tables and code are used only if there is no prose.
fn summary(lines: &[Line]) -> String {
    let has_prose = lines.iter().any(|line| line.kind == LineKind::Prose || line.is_item());
    let mut joined = String::new();
    for line in lines {
        // "Committed as:" would say nothing without the line of code that follows it.
        let completes_sentence = line.kind == LineKind::Code && line.starts_block && joined.ends_with([':', '：']);
        let is_wanted = line.kind == LineKind::Prose || line.is_item() || completes_sentence || !has_prose;
        if !is_wanted {
            continue;
        }
        if !joined.is_empty() {
            let is_wrapped =
                line.kind == LineKind::Prose && !line.starts_block && line.text.starts_with(char::is_lowercase);
            let is_punctuated = joined.ends_with(['.', '!', '?', ':', ';', ',', '…', '。', '！', '？', '：', '～']);
            joined += if is_punctuated || is_wrapped { " " } else { "; " };
        }
        joined += &line.text.replace(" | ", ", ");
        if joined.len() > 8 * SUMMARY_COLUMNS {
            break;
        }
    }
    words::cut(&joined, SUMMARY_COLUMNS)
}

#[cfg(test)]
mod tests;
