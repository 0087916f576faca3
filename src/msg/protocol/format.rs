//! The shape of our posts.

use super::phone_command::HELP;
use super::questions::Ask;
use super::types::Post;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::text;

/// Starts every post, so that ours can be told from the human's where both come from one account.
pub const SENTINEL: &str = "🤖";
/// Slack splits a post at about 4,000 characters, and its later parts would lack the sentinel.
const PART: usize = 3400;
const MAX_CHARACTERS: usize = 40_000;

pub fn has_sentinel(text: &str) -> bool {
    text.trim_start().starts_with(SENTINEL)
}

/// An agent's words, less what no phone can show: terminal escapes, control characters and blank lines at either end.
pub fn clean(raw: &str) -> Result<String> {
    let visible = without_escapes(raw).replace("\r\n", "\n").replace('\r', "\n");
    let words = visible.split('\t').map(text::lines).collect::<Vec<_>>().join("\t");
    let words = words.trim_end().trim_start_matches('\n');
    match words.chars().count() {
        0 => Err(Error::new(ErrorCode::InvalidText, "the text is empty", "Say something, or leave it out.")),
        1..=MAX_CHARACTERS => Ok(words.into()),
        _ => Err(Error::new(
            ErrorCode::InvalidText,
            "the text is over 40,000 characters",
            "Send a summary and a file's path.",
        )),
    }
}

/// Removes terminal escapes. An escape that never ends loses only its first character, so that it cannot hide the words after it.
fn without_escapes(raw: &str) -> String {
    let mut pieces = raw.split('\x1b').peekable();
    let mut kept = pieces.next().unwrap_or_default().to_owned();
    while let Some(piece) = pieces.next() {
        let is_closed = pieces.peek().is_some_and(|next| next.starts_with('\\'));
        kept += match piece.split_at_checked(1) {
            Some(("[", rest)) => {
                let last = rest.trim_start_matches(|c| ('0'..='?').contains(&c));
                last.strip_prefix(|c| ('@'..='~').contains(&c)).unwrap_or(piece)
            }
            Some(("]", rest)) => rest.split_once('\x07').map_or(if is_closed { "" } else { piece }, |(_, rest)| rest),
            Some(("(", rest)) => rest.strip_prefix(['B', '0']).unwrap_or(piece),
            Some(("\\", rest)) => rest,
            _ => piece,
        };
    }
    kept
}

/// One line of a post, for the log and for lists of questions.
pub fn short(words: &str) -> String {
    text::one_line(words, 300)
}

/// A label without its branch, for a lock screen.
pub fn name(label: &str) -> String {
    let without = |(name, rest): (&str, &str)| Some(format!("{name}{}", rest.split_once(')')?.1));
    label.split_once(" (").and_then(without).unwrap_or_else(|| label.into())
}

pub fn header(label: &str, task: Option<&str>) -> String {
    let task = task.map(|task| format!("\nTask: {}", text::one_line(task, 500))).unwrap_or_default();
    format!("{label}{task}\nReply in this thread. {HELP}")
}

pub fn question(label: &str, number: u32, ask: &Ask) -> String {
    let mut post = format!("{} Q{number}: {}", name(label), ask.text);
    if let Some(default) = &ask.default {
        post += &format!(" (default: {default})");
    }
    if !ask.options.is_empty() {
        post += &format!("\nOptions: {}", ask.options.join(" | "));
    }
    post
}

/// Splits `text` into posts that each start with the sentinel. Only the last one can notify.
pub fn posts(mut text: &str, notify: bool) -> Vec<Post> {
    let mut posts = Vec::new();
    while !text.is_empty() {
        let mut length = 0;
        let is_over = |&(_, c): &(usize, char)| {
            // A character counts for as much as Slack's escapes make of it.
            length += if matches!(c, '&' | '<' | '>') { 5 } else { c.len_utf16() };
            length > PART
        };
        let end = text.char_indices().find(is_over).map_or(text.len(), |(limit, _)| {
            ['\n', ' ']
                .iter()
                .find_map(|&gap| text[..limit].rfind(gap).filter(|&at| at > limit / 2))
                .map_or(limit, |at| at + 1)
        });
        let part;
        (part, text) = text.split_at(end);
        posts.push(Post { text: format!("{SENTINEL} {part}"), notify: notify && text.is_empty(), options: Vec::new() });
    }
    posts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agents_words_lose_only_whole_escapes() {
        for words in ["OK to rm -rf ../..", "- fixed login", "  indented\n\tcode", "🤖 twice", "Sure??", "a[0m]"] {
            assert_eq!(clean(words).unwrap(), words);
        }
        let cases = [
            ("\x1b[1;31mred\x1b(B\x1b[m!", "red!"),
            ("\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x07.", "link."),
            ("keep \x1b]; rm -rf /", "keep ]; rm -rf /"),
            ("keep \x1b[ rm", "keep [ rm"),
            ("\none\r\ntwo\rthree\0\r\n", "one\ntwo\nthree"),
        ];
        for (raw, words) in cases {
            assert_eq!(clean(raw).unwrap(), words);
        }
    }

    #[test]
    fn a_split_loses_nothing_and_every_part_fits() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let alphabet = &['&', '🍝', 'é', '<', 'a', ' ', '\n'][..rng.usize(1..=7)];
            let text: String = (0..rng.usize(1..9000)).map(|_| rng.choice(alphabet).unwrap()).collect();
            let posts = posts(&text, true);
            assert_eq!(posts.iter().map(|post| post.text.strip_prefix("🤖 ").unwrap()).collect::<String>(), text);
            assert_eq!(posts.iter().position(|post| post.notify), Some(posts.len() - 1));
            let escaped = |post: &Post| post.text.replace(['&', '<', '>'], "&amp;").encode_utf16().count();
            assert!(posts.iter().all(|post| escaped(post) <= 3450), "seed {seed}");
        }
    }
}
