//! The shape of our posts.

use super::phone_command::HELP;
use super::questions::Ask;
use super::styled_text::{StyledText, TextStyle};
use super::types::Post;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::text;

/// Starts every post, so that ours can be told from the human's where both come from one account.
pub const SENTINEL: &str = "🤖";
/// Slack splits a post at about 4,000 characters, and its later parts would lack the sentinel.
const PART: usize = 3400;
const MAX_CHARACTERS: usize = 40_000;
/// A session's words are posted whole up to this many characters.
const WHOLE_CHARACTERS: usize = 3000;
/// How much of longer words is shown at their beginning and at their end.
const KEPT_CHARACTERS: (usize, usize) = (1600, 1000);
/// How much of a session's words is stored for `more`.
const STORABLE_CHARACTERS: usize = 100_000;

/// Where a text is best cut, in order.
const GAPS: [char; 2] = ['\n', ' '];

pub fn has_sentinel(text: &str) -> bool {
    text.trim_start().starts_with(SENTINEL)
}

/// An agent's words, less what no phone can show: terminal escapes, control characters and blank lines at either end.
pub fn clean(raw: &str) -> Result<String> {
    let words = visible(raw);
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

/// Removes terminal escapes and control characters.
pub fn visible(raw: &str) -> String {
    let words = without_escapes(raw).replace("\r\n", "\n").replace('\r', "\n");
    words.split('\t').map(text::lines).collect::<Vec<_>>().join("\t")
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

/// A label without its branch.
pub fn name(label: &str) -> String {
    let without = |(name, rest): (&str, &str)| Some(format!("{name}{}", rest.split_once(')')?.1));
    label.split_once(" (").and_then(without).unwrap_or_else(|| label.into())
}

pub fn is_too_long(words: &StyledText) -> bool {
    words.text.chars().nth(WHOLE_CHARACTERS).is_some()
}

/// The words whole or, if they are too long, their beginning and their end.
pub fn shortened(words: &StyledText) -> StyledText {
    if is_too_long(words) {
        without_middle(words, KEPT_CHARACTERS, ". Reply more for all of it")
    } else {
        words.clone()
    }
}

pub fn at_most_storable(words: &StyledText) -> StyledText {
    let half = STORABLE_CHARACTERS / 2;
    if words.text.chars().nth(STORABLE_CHARACTERS).is_some() {
        without_middle(words, (half, half), "")
    } else {
        words.clone()
    }
}

/// Keeps about that many characters at either end, and cuts between lines or words if it can.
fn without_middle(words: &StyledText, (first, last): (usize, usize), advice: &str) -> StyledText {
    let text = &words.text;
    let head_limit = text.char_indices().nth(first).map_or(text.len(), |(at, _)| at);
    let tail_limit = text.char_indices().nth_back(last).map_or(0, |(at, _)| at);
    let head_end = GAPS.iter().find_map(|&gap| text[..head_limit].rfind(gap).filter(|at| head_limit - at < 400));
    let tail_start = GAPS.iter().find_map(|&gap| text[tail_limit..].find(gap).filter(|&at| at < 300));
    let head_end = text[..head_end.unwrap_or(head_limit)].trim_end().len();
    let tail_start = text.len() - text[tail_limit + tail_start.unwrap_or(0)..].trim_start_matches(GAPS).len();
    let mut kept = words.slice(0..head_end);
    kept.push(&format!("\n\n[… {} characters are left out{advice}.]\n\n", text[head_end..tail_start].chars().count()));
    kept.append(&words.slice(tail_start..text.len()));
    kept
}

/// Whether the first line can stand for the words on a lock screen. A heading, a list or code cannot.
pub fn starts_with_sentence(words: &StyledText) -> bool {
    let first_line = words.text.lines().next().unwrap_or_default();
    let is_heading_or_code = match words.pieces().first() {
        Some((_, Some(TextStyle::CodeBlock))) => true,
        Some((text, Some(TextStyle::Bold))) => *text == first_line && !text.ends_with(['.', '!', '?']),
        _ => false,
    };
    !is_heading_or_code && !first_line.starts_with('•')
}

pub fn header(label: &str, task: Option<&str>) -> String {
    let task = task.map(|task| format!("\nTask: {}", text::one_line(task, 500))).unwrap_or_default();
    format!("{label}{task}\nA reply reaches this session. {HELP}")
}

pub fn question(label: &str, number: u32, ask: &Ask) -> String {
    let mut post = format!("{label} Q{number}: {}", ask.text);
    if let Some(default) = &ask.default {
        post += &format!(" (default: {default})");
    }
    if !ask.options.is_empty() {
        post += &format!("\nOptions: {}", ask.options.join(" | "));
    }
    post
}

/// Splits `text` into posts that each start with the sentinel. Only the last one can notify.
pub fn posts(text: &str, notify: bool) -> Vec<Post> {
    styled_posts(&text.into(), notify)
}

pub fn styled_posts(whole: &StyledText, notify: bool) -> Vec<Post> {
    let mut text = &*whole.text;
    let mut posts = Vec::new();
    while !text.is_empty() {
        let mut length = 0;
        let is_over = |&(_, c): &(usize, char)| {
            // A character counts for as much as Slack's escapes make of it.
            length += if matches!(c, '&' | '<' | '>') { 5 } else { c.len_utf16() };
            length > PART
        };
        let end = text.char_indices().find(is_over).map_or(text.len(), |(limit, _)| {
            GAPS.iter()
                .find_map(|&gap| text[..limit].rfind(gap).filter(|&at| at > limit / 2))
                .map_or(limit, |at| at + 1)
        });
        let start = whole.text.len() - text.len();
        let mut part = StyledText::from(&*format!("{SENTINEL} "));
        part.append(&whole.slice(start..start + end));
        text = &text[end..];
        posts.push(Post {
            text: part.text,
            styles: part.styles,
            notify: notify && text.is_empty(),
            options: Vec::new(),
        });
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

    proptest::proptest! {
        #![proptest_config(crate::msg::seeded_cases())]

        #[test]
        fn a_split_loses_nothing_and_every_part_fits(text in "[&🍝é<a \n]{1,9000}|[🍝é]{1,5000}|&{1,2000}") {
            let posts = posts(&text, true);
            assert_eq!(posts.iter().map(|post| post.text.strip_prefix("🤖 ").unwrap()).collect::<String>(), text);
            assert_eq!(posts.iter().position(|post| post.notify), Some(posts.len() - 1));
            let escaped = |post: &Post| post.text.replace(['&', '<', '>'], "&amp;").encode_utf16().count();
            assert!(posts.iter().all(|post| escaped(post) <= 3450));
        }

        #[test]
        fn visible_text_holds_no_control_character_and_stays_as_it_is(raw in r"(\x1b|\[|\]|\\|\x07|\r|[0-9;m(Bé \n]){0,40}") {
            let once = visible(&raw);
            assert!(!once.contains(|c: char| c.is_control() && c != '\n'));
            assert_eq!(visible(&once), once);
        }
    }
}
