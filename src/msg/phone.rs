//! The words on the phone: the commands that the human may type, and the shape of our posts.

use super::transport::Post;
use crate::sys::error::{Error, Result};
use crate::sys::text;

pub const SENTINEL: &str = "🤖";
/// Leads each post of `msg watch`, which on iMessage shares a session's chat.
pub const WATCH: &str = "watch: ";
/// Slack splits a post at about 4,000 characters, and its later parts would lack the sentinel.
const PART: usize = 3400;
const MAX_CHARACTERS: usize = 40_000;

#[derive(Debug, PartialEq)]
pub enum Command {
    Pause,
    Resume,
    Status,
    Log,
    End,
    Switch(String),
    Faster,
    Slower,
}

impl Command {
    /// Only a whole reply is a command: "Pause." is one, and "stop the server" is not.
    pub fn parse(reply: &str) -> Option<Self> {
        let is_ending = |c: char| c.is_whitespace() || ".!?,;:…。！？".contains(c);
        let lower = reply.trim_end_matches(is_ending).to_lowercase();
        Some(match lower.split_whitespace().collect::<Vec<_>>()[..] {
            ["pause"] => Self::Pause,
            ["resume"] => Self::Resume,
            ["status"] => Self::Status,
            ["log"] => Self::Log,
            ["end" | "stop"] | ["done", "afk"] => Self::End,
            ["faster"] => Self::Faster,
            ["slower"] => Self::Slower,
            ["switch", "to", _, ..] => Self::Switch(after_first_word(after_first_word(reply)).into()),
            _ => return None,
        })
    }
}

fn after_first_word(text: &str) -> &str {
    text.trim().split_once(char::is_whitespace).map_or("", |(_, rest)| rest.trim_start())
}

/// An agent's words, fit to post.
pub fn words(raw: &str) -> Result<String> {
    let words = text::lines(&raw.replace('\t', "    "));
    let words = words.trim().trim_start_matches(SENTINEL).trim_start();
    match words.chars().count() {
        0 => Err(Error::new("invalid_text", "the text is empty", "Say something, or leave it out.")),
        1..=MAX_CHARACTERS => Ok(words.into()),
        _ => Err(Error::new("invalid_text", "the text is over 40,000 characters", "Send a summary and a file's path.")),
    }
}

pub fn header(label: &str, task: Option<&str>) -> String {
    let task = task.map(|task| format!("\nTask: {}", text::one_line(task, 500))).unwrap_or_default();
    format!(
        "{label}{task}\nReply in this thread. Commands: pause, resume, status, log, end, switch to <task>, faster, slower."
    )
}

pub fn is_from_watch(post: &str) -> bool {
    post.trim_start_matches(|c: char| !c.is_ascii_alphanumeric()).starts_with(WATCH)
}

pub fn question(words: &str, default: Option<&str>) -> String {
    let default = default.map_or("no default".into(), |default| format!("default: {default}"));
    format!("[{default}] {}?", words.trim_end_matches(['?', '？', '.']))
}

/// `text` in parts that each start with the sentinel. Only the last one rings.
pub fn posts(mut text: &str, rings: bool) -> Vec<Post> {
    let mut posts = Vec::new();
    while !text.is_empty() {
        let mut length = 0;
        let is_over = |&(_, c): &(usize, char)| {
            // As long as Slack's escapes make it.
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
        posts.push(Post { text: format!("{SENTINEL} {part}"), rings: rings && text.is_empty() });
    }
    posts
}

#[cfg(test)]
mod tests {
    use super::Command::*;
    use super::*;

    #[test]
    fn only_a_whole_reply_is_a_command() {
        let commands = [
            ("Pause.", Pause),
            (" RESUME!! ", Resume),
            ("status?", Status),
            ("Log…", Log),
            ("Stop", End),
            ("Done  AFK.", End),
            ("end\n", End),
            ("Faster", Faster),
            ("slower。", Slower),
            ("Switch  to Fix the Login.\nThen test.", Switch("Fix the Login.\nThen test.".into())),
        ];
        for (reply, command) in commands {
            assert_eq!(Command::parse(reply), Some(command), "{reply:?}");
        }
        for reply in
            ["stop the server", "don't stop", "done", "switch to", "switch to.", "please pause", "log in", "?", ""]
        {
            assert_eq!(Command::parse(reply), None, "{reply:?}");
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
            assert_eq!(posts.iter().position(|post| post.rings), Some(posts.len() - 1));
            let escaped = |post: &Post| crate::msg::slack::text::escape(&post.text).encode_utf16().count();
            assert!(posts.iter().all(|post| escaped(post) <= 3450), "seed {seed}");
        }
    }
}
