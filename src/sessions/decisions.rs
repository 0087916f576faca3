//! The `Decided:` and `Put off:` lines in a model's words, in the forms in which models write them.

use super::words::{self, item};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Choice {
    Decided,
    PutOff,
    /// Under a heading such as "Decisions for you".
    Open,
}

const LABELS: [(&str, Choice); 4] = [
    ("decided", Choice::Decided),
    ("decisions", Choice::Decided),
    ("put off", Choice::PutOff),
    ("put-off", Choice::PutOff),
];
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
/// After "Decisions", these say that they are yet to be made.
const OPEN: [&str; 6] = ["for you", "need", "pending", "to make", "await", "until"];
/// What says nothing after a label.
const FILLERS: [&str; 9] =
    ["", "none", "nothing", "n/a", "nothing yet", "none so far", "nothing so far", "needs you", "need you"];
const EMPHASIS: [char; 4] = ['*', '_', '`', ' '];

/// The label that starts a line, and what follows it. After a heading that is nothing.
fn label(line: &str) -> Option<(Choice, &str)> {
    let line = item(line).unwrap_or(line).trim_start_matches(|c: char| !c.is_alphanumeric() && c != '"');
    let starts = |text: &str, start: &str| text.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
    let (word, choice) = LABELS.into_iter().find(|(word, _)| starts(line, word))?;
    let rest = &line[word.len()..];
    let splits = [":", "：", " — ", " – ", " - "].into_iter().filter_map(|mark| rest.split_once(mark));
    let (qualifier, text) = splits.min_by_key(|(before, _)| before.len()).unwrap_or((rest, ""));
    let qualifier = qualifier.trim_matches(EMPHASIS);
    let is_label = qualifier.is_empty() || (qualifier.len() < 40 && QUALIFIERS.iter().any(|it| starts(qualifier, it)));
    let is_open = word == "decisions"
        && !starts(qualifier, "made")
        && OPEN.iter().any(|it| qualifier.to_lowercase().contains(it));
    let choice = if is_open { Choice::Open } else { choice };
    // Emphasis that closes the label touches its colon.
    let closed = text.trim_start_matches(['*', '_', '`']);
    let text = if closed.is_empty() || closed.starts_with(' ') { closed.trim() } else { text.trim() };
    let is_unpaired = text.matches("**").count() % 2 == 1;
    is_label.then_some((choice, text.strip_suffix("**").filter(|_| is_unpaired).unwrap_or(text)))
}

/// The line under a table's header.
fn is_rule(line: &str) -> bool {
    line.contains('|') && line.contains('-') && line.chars().all(|c| "|-: ".contains(c))
}

/// A sentence between a heading and its list. Fewer words are a heading themselves.
fn leads_on(line: &str) -> bool {
    line.ends_with(':') && line.starts_with(char::is_alphabetic) && line.split(' ').count() > 2 && label(line).is_none()
}

/// The choices, and the lines that are none.
pub fn split(words: &str) -> (Vec<(Choice, String)>, String) {
    let (mut found, mut others) = (Vec::<(Choice, String)>::new(), Vec::new());
    // The heading that the line is under, whether that has had an entry, and the indent of the entry that may go on.
    let (mut heading, mut is_bare, mut open, mut is_code) = (None, false, None, false);
    let mut lines = words.lines().map(str::trim_end).peekable();
    while let Some(line) = lines.next() {
        let (text, indent) = (line.trim_start(), line.len() - line.trim_start().len());
        let is_fence = text.starts_with("```");
        if let Some((_, last)) = found.last_mut().filter(|(_, last)| is_fence && open.is_some() && last.ends_with(':'))
        {
            let code = lines.by_ref().map(str::trim).take_while(|line| !line.starts_with("```"));
            *last += &format!(" {}", code.collect::<Vec<_>>().join("\n"));
            continue;
        }
        is_code ^= is_fence;
        let is_prose = !is_code && !is_fence;
        let is_title = text.starts_with('#') || text.trim_end_matches(EMPHASIS).ends_with([':', '?']);
        let is_header = lines.peek().is_some_and(|next| is_rule(next));
        if is_bare && heading.is_some() && (is_header || leads_on(line)) {
            lines.next_if(|_| is_header);
            continue;
        }
        let row = text.strip_prefix('|').filter(|_| !is_header).map(|row| row.trim_matches(['|', ' ']));
        let entry = item(line).or(row).or((is_bare && !is_title).then_some(text)).filter(|_| is_prose);
        // Under "Decisions", a question stays with the closing words, which it may be asked in.
        let entry =
            entry.filter(|text| heading == Some(Choice::PutOff) || !text.trim_end_matches(EMPHASIS).ends_with('?'));
        match (label(line).filter(|_| is_prose), found.last_mut(), heading.zip(entry)) {
            _ if text.is_empty() => others.push(line),
            (Some((choice, "")), ..) => (heading, is_bare, open) = (Some(choice), true, None),
            (Some((choice, text)), ..) => {
                found.push((choice, text.into()));
                // "Put off: two things:" heads a list too, and so does "## Put off: needs you".
                let is_dressed = line.starts_with('#') || (line.starts_with("**") && line.ends_with("**"));
                heading = if text.ends_with(':') || (is_dressed && choice != Choice::Decided) {
                    Some(choice)
                } else {
                    heading.filter(|_| item(line).is_some())
                };
                (is_bare, open) = (false, Some(indent));
            }
            (None, Some((_, last)), _) if open.is_some_and(|open| indent > open) => *last += &format!(" {text}"),
            (None, _, Some((choice, text))) => {
                found.push((choice, text.into()));
                (is_bare, open) = (false, Some(indent));
            }
            _ => {
                others.push(line);
                (heading, open) = (None, None);
            }
        }
    }
    let is_nothing = |text: &str| FILLERS.contains(&&*text.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase());
    found.retain(|(_, text)| !is_nothing(text));
    (found, others.join("\n").trim().into())
}

/// The question that a message closes on. Choices often follow it.
pub fn closing_question(message: &str) -> Option<String> {
    words::question(&split(message).1).map(String::from)
}

#[cfg(test)]
mod tests {
    use super::Choice::{Decided, PutOff};
    use super::*;

    #[test]
    fn a_label_counts_however_it_is_dressed() {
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
            let split = split(&format!("Done.\n{line}\nBye."));
            assert_eq!(
                (&split.0[..], split.1.replace("\n\n", "\n")),
                (&[(Decided, "use `x`".into())][..], "Done.\nBye.".into())
            );
        }
    }

    #[test]
    fn a_list_ends_where_the_next_begins() {
        let words = "Decided:\n- a\n  - why\n- b\n\nPut off, needs you\n- deploy\n\n- push\n| Test |\n|-|\n| all |\nTests:\n- pass";
        let found = [(Decided, "a - why"), (Decided, "b"), (PutOff, "deploy"), (PutOff, "push")];
        assert_eq!(split(words).0, found.map(|(choice, text)| (choice, text.to_owned())));
    }

    #[test]
    fn what_waits_for_the_human_is_found_under_any_heading() {
        for words in [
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
        ] {
            let (found, others) = split(&format!("Done.\n{words}\nBye."));
            let found: Vec<_> = found.iter().map(|(choice, text)| (*choice == Decided, &**text)).collect();
            assert_eq!(found, [(false, "deploy"), (false, "push")], "{words}");
            assert!(others.starts_with("Done.") && others.ends_with("Bye."), "{words}");
        }
        let command = split("Put off: run this:\n\n```sh\ngit push\n```\nBye.\n```\nls\n```").0;
        assert_eq!(command, [(PutOff, "run this: git push".into())]);
    }

    #[test]
    fn a_mention_is_no_choice() {
        for words in [
            "I decided: no.",
            "Decided to read the code first: it is long.",
            "Put off: nothing.",
            "Decisions need care in this code.",
            "Decisions for you:\n1. Drop the table?\n2. Push?",
            "## Put off\nNone\n## Tests\n- pass",
            "```\nDecided: quoted\n```",
            "\"Decided:\" starts such a line.",
        ] {
            assert_eq!(split(words).0, [], "{words}");
        }
    }
}
