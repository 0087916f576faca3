//! The `NAME:` with which a message in the main chat addresses a session.

use super::format;
use super::phone_command::{self, spaced};

/// Words that often start a sentence with a colon. Unless a session has such a name, they address nobody.
const ORDINARY_LEADS: &str = "actually also answer btw correction edit error example fyi hint idea important nope note \
    okay option plan ps question reason sure thanks todo update wait warning yeah yep";

/// How well a typed name fits a session. A later variant is a better fit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    ThreeLettersOrMore,
    WholeWords,
    WholeName,
}

/// A session has a `label` with its branch, and a `short_label` that its posts show.
pub fn fit(name: &str, label: &str, short_label: &str) -> Option<Fit> {
    if [label, short_label, &format::name(label), worktree_in(label)].iter().any(|whole| spaced(whole) == spaced(name))
    {
        Some(Fit::WholeName)
    } else if [label, short_label].iter().any(|label| spaced(label).contains(&spaced(name))) {
        Some(Fit::WholeWords)
    } else if name.chars().count() >= 3 && label.to_lowercase().contains(name) {
        Some(Fit::ThreeLettersOrMore)
    } else {
        None
    }
}

/// The worktree's name in a label, without what tells two sessions apart.
pub fn worktree_in(label: &str) -> &str {
    label.split(['(', '[']).next().unwrap_or(label).trim_end()
}

/// "API: go on" gives "api" and "go on", and "api Q2: yes" gives "api" and "q2 yes".
pub fn split(text: &str) -> Option<(String, String)> {
    let (lead, rest) = phone_command::bare(text).split_once([':', '：'])?;
    if starts_with_emoji_name(rest) {
        return None;
    }
    let lead = lead.trim().to_lowercase();
    let (name, rest) = match lead.rsplit_once(' ') {
        Some((name, number)) if phone_command::numbered(number).is_some() => {
            (name.trim(), format!("{number} {}", rest.trim()))
        }
        _ => (&*lead, rest.trim().to_owned()),
    };
    let is_an_answer = ["yes", "no", "ok", "not"].contains(&name) || phone_command::numbered(name).is_some();
    let is_name = name.chars().any(char::is_alphanumeric) && !name.contains('\n') && !is_an_answer;
    let is_url = rest.starts_with("//");
    if is_name && !rest.is_empty() && !is_url { Some((name.into(), rest)) } else { None }
}

/// Whether a name that fits no known session may still be meant as one. `text` is the message that starts with it.
pub fn could_be_a_session(name: &str, text: &str) -> bool {
    let worktree = worktree_in(name);
    let is_one_word = !worktree.contains(' ') && worktree.chars().any(char::is_alphabetic);
    // In "localhost:3000", "main.rs:12", "std::fs" and "C:\Users" the colon is part of a word.
    let after_colon = text.split_once([':', '：']).and_then(|(_, rest)| rest.chars().next());
    let is_within_word = after_colon.is_some_and(|c| c.is_ascii_digit() || ":/\\".contains(c));
    is_one_word && !is_within_word && !ORDINARY_LEADS.split_whitespace().any(|lead| lead == name)
}

/// Slack writes 👍 as ":thumbsup:". This gets what follows the first colon.
fn starts_with_emoji_name(after_colon: &str) -> bool {
    let is_part_of_name = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "_+-".contains(c);
    after_colon.split_once(':').is_some_and(|(name, _)| {
        !name.is_empty() && name.chars().all(is_part_of_name) && phone_command::numbered(name).is_none()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colon_that_belongs_to_an_emoji_an_address_or_an_ordinary_word_names_no_session() {
        let names_one = |text: &str| split(text).is_some_and(|(name, _)| could_be_a_session(&name, text));
        for text in ["web: yes", "Web:yes", "web q1: yes", "web (main): yes", "web: :+1:", "前端：好"] {
            assert!(names_one(text), "{text}");
        }
        let plain =
            ["api :thumbsup:", "api:+1:", "at 10:30", "10:30", "localhost:3000", "std::fs", r"C:\Users", "no: keep it"];
        for text in plain.into_iter().chain(["Note: later", "here is the log: x", "https://a.example", "q1: yes"]) {
            assert!(!names_one(text), "{text}");
        }
    }
}
