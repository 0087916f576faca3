//! Finds the `Decided:` and `Put off:` lines in a message, in the forms in which models write them.

use super::lines::{Line, LineKind};

/// A choice that a model made for the human, or a step that it left for them.
#[derive(Debug, Clone, PartialEq)]
pub struct Decision {
    pub kind: DecisionKind,
    pub text: String,
}

/// Which of the two labels a decision has.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DecisionKind {
    Decided,
    PutOff,
}

/// Every label starts with one of these, in any letter case.
pub const LABELS: [&str; 4] = ["decided", "decisions", "put off", "put-off"];
/// How a label may go on, as in "Put off, needs you". Anything else is a sentence that starts with the same word.
const QUALIFIERS: [&str; 13] = [
    ",",
    "(",
    "/",
    "for you",
    "for now",
    "made",
    "provisional",
    "while",
    "until",
    "step",
    "needed",
    "pending",
    "to make",
];
/// After "Decisions", these say that the decisions are yet to be made.
const STILL_OPEN: [&str; 6] = ["for you", "need", "pending", "to make", "await", "until"];
/// These say nothing after a label.
const FILLERS: [&str; 9] =
    ["", "none", "nothing", "n/a", "nothing yet", "none so far", "nothing so far", "needs you", "need you"];

/// A label at the start of a line.
#[derive(Clone, Copy)]
struct Label<'a> {
    kind: DecisionKind,
    /// Whether it is "Decisions", under which a question stays a question.
    may_head_questions: bool,
    /// The rest of the line. It is empty if the label only heads what follows.
    text: &'a str,
}

impl<'a> Label<'a> {
    fn of(line: &'a Line) -> Option<Self> {
        if line.kind == LineKind::Code {
            return None;
        }
        let line = line.text.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '"');
        let line = line.strip_prefix("Still ").unwrap_or(line);
        let word = LABELS.into_iter().find(|word| starts_with(line, word))?;
        let rest = &line[word.len()..];
        let splits = [":", "：", " — ", " – ", " - "].into_iter().filter_map(|separator| rest.split_once(separator));
        let (qualifier, text) = splits.min_by_key(|(before, _)| before.len()).unwrap_or((rest, ""));
        let qualifier = qualifier.trim().to_lowercase();
        let is_qualified = qualifier.len() < 40 && QUALIFIERS.iter().any(|start| qualifier.starts_with(start));
        if !qualifier.is_empty() && !is_qualified {
            return None;
        }
        let is_open = word == "decisions"
            && !qualifier.starts_with("made")
            && STILL_OPEN.iter().any(|phrase| qualifier.contains(phrase));
        let kind = if is_open || word.starts_with("put") { DecisionKind::PutOff } else { DecisionKind::Decided };
        Some(Self { kind, may_head_questions: !word.starts_with("put"), text: text.trim() })
    }
}

fn starts_with(text: &str, start: &str) -> bool {
    text.get(..start.len()).is_some_and(|beginning| beginning.eq_ignore_ascii_case(start))
}

/// Splits a message into its decisions and its other lines.
pub fn split(lines: &[Line]) -> (Vec<Decision>, Vec<Line>) {
    let mut decisions = Vec::<Decision>::new();
    let mut others = Vec::new();
    // This is the label that heads the current line, and whether it has had an entry yet.
    let mut heading = None::<Label>;
    let mut has_entry = false;
    // This is the depth of the last decision, for as long as further lines can belong to it.
    let mut open_depth = None::<usize>;
    let mut is_in_code = false;
    for line in lines {
        if let Some(label) = Label::of(line) {
            // "Put off: two things:" heads a list too, and so does "## Put off: needs you".
            let looks_like_heading = line.kind == LineKind::Heading || (line.is_bold && !line.is_item());
            if label.text.is_empty()
                || label.text.ends_with(':')
                || (looks_like_heading && label.kind == DecisionKind::PutOff)
            {
                heading = Some(label);
            } else if !line.is_item() {
                heading = None;
            }
            has_entry = !label.text.is_empty();
            open_depth = has_entry.then_some(line.depth);
            is_in_code = false;
            decisions.push(Decision { kind: label.kind, text: label.text.into() });
            continue;
        }
        if let (Some(depth), Some(last)) = (open_depth, decisions.last_mut()) {
            is_in_code =
                line.kind == LineKind::Code && if line.starts_block { last.text.ends_with(':') } else { is_in_code };
            let is_nested = depth > 0 && if line.is_item() { line.depth > depth } else { line.depth >= depth };
            if is_in_code || is_nested {
                last.text.push(if is_in_code && !line.starts_block { '\n' } else { ' ' });
                last.text += &line.with_marker();
                continue;
            }
        }
        match heading {
            Some(_) if !has_entry && introduces_entries(line) => {}
            Some(label) if is_entry(line, label, has_entry) => {
                decisions.push(Decision { kind: label.kind, text: line.text.clone() });
                has_entry = true;
                open_depth = Some(line.depth);
            }
            _ => {
                others.push(line.clone());
                heading = None;
                open_depth = None;
            }
        }
    }
    decisions.retain(|decision| {
        let text = decision.text.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
        !FILLERS.contains(&text.as_str())
    });
    (decisions, others)
}

/// Whether a line stands between a heading and its entries. A line of two words or fewer is a heading itself.
fn introduces_entries(line: &Line) -> bool {
    let is_lead_in = line.kind == LineKind::Prose && line.text.ends_with(':') && line.text.split(' ').count() > 2;
    is_lead_in || line.kind == LineKind::TableHeader
}

fn is_entry(line: &Line, heading: Label, has_entry: bool) -> bool {
    match line.kind {
        _ if heading.may_head_questions && line.prose.ends_with(['?', '？']) => false,
        LineKind::Item(_) | LineKind::TableRow => true,
        LineKind::Prose => !has_entry && !line.prose.ends_with([':', '?', '？']),
        LineKind::Heading | LineKind::Code | LineKind::TableHeader => false,
    }
}

#[cfg(test)]
mod tests {
    use super::DecisionKind::{Decided, PutOff};
    use super::*;
    use crate::sessions::{lines, markdown};

    fn found(message: &str) -> (Vec<(DecisionKind, String)>, Vec<String>) {
        let (decisions, others) = split(&lines::of(&markdown::parse(message)));
        let decisions = decisions.into_iter().map(|decision| (decision.kind, decision.text)).collect();
        (decisions, others.into_iter().map(|line| line.text).collect())
    }

    #[test]
    fn a_label_counts_however_it_is_formatted() {
        for line in [
            "Decided: use `x`",
            "  - decided:  use `x` \r",
            "1. **Decided:** use `x`",
            "* **Decided**: use `x`",
            "**Decided: use `x`**",
            "> ✅ DECIDED — use `x`",
            "`Decided:` use `x`",
            "Decided (provisionally): use `x`",
            "## Decided\n\n- use `x`",
            "**Decisions made:**\n1) use\n   `x`",
            "### Decided for you\nuse `x`",
        ] {
            let (decisions, others) = found(&format!("Done.\n{line}\nBye."));
            assert_eq!(decisions, [(Decided, "use x".into())], "{line}");
            assert_eq!(others, ["Done.", "Bye."], "{line}");
        }
    }

    #[test]
    fn a_list_ends_where_the_next_begins() {
        let message = "Decided:\n- a\n  - why\n- b\n\nPut off, needs you\n- deploy\n\n- push\n\n\
            | Test |\n|-|\n| all |\nTests:\n- pass";
        let expected = [(Decided, "a - why"), (Decided, "b"), (PutOff, "deploy"), (PutOff, "push")];
        assert_eq!(found(message).0, expected.map(|(kind, text)| (kind, text.to_owned())));
    }

    #[test]
    fn what_waits_for_the_human_is_found_under_any_heading() {
        for message in [
            "**Put off until you're back:**\n- deploy\n- push",
            "## Put off\nThese need your approval:\n- deploy\n- push",
            "### Put off steps\n\n1. deploy\n2. push",
            "### Put off — needs you\n- deploy\n- push",
            "**Put off: needs you**\n- deploy\n- push",
            "**Put off: deploy**\n- push",
            "## Put off\n| Step |\n|:---|\n| deploy |\n| push |",
            "## Decisions for you\n- deploy\n- push",
            "Decisions (need your input):\n1. deploy\n2. push",
            "**Decisions needed:**\n- deploy\n- push",
            "Still put off: deploy\nPut off: push",
        ] {
            let (decisions, others) = found(&format!("Done.\n{message}\nBye."));
            assert_eq!(decisions, [(PutOff, "deploy".into()), (PutOff, "push".into())], "{message}");
            assert_eq!(others, ["Done.", "Bye."], "{message}");
        }
        let command = found("Put off: run this:\n\n```sh\ngit push\n```\nBye.\n```\nls\n```").0;
        assert_eq!(command, [(PutOff, "run this: git push".into())]);
    }

    #[test]
    fn a_mention_is_no_decision() {
        for message in [
            "I decided: no.",
            "Decided to read the code first: it is long.",
            "Put off: nothing.",
            "Decisions need care in this code.",
            "Decisions for you:\n1. Drop the table?\n2. Push?",
            "## Put off\nNone\n## Tests\n- pass",
            "```\nDecided: quoted\n```",
            "~~~\nDecided: quoted\n~~~",
            "\"Decided:\" starts such a line.",
        ] {
            assert_eq!(found(message).0, [], "{message}");
        }
    }
}
