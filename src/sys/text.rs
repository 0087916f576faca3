//! Other people's text, made safe to show.

/// One line of at most `limit` characters, with nothing in it that a terminal would act on.
pub fn one_line(text: &str, limit: usize) -> String {
    let visible: String = text.chars().filter(|&c| c.is_whitespace() || !steers_a_terminal(c)).collect();
    let line = visible.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() <= limit { line } else { line.chars().take(limit - 1).chain(['…']).collect() }
}

/// Our own lines, with whatever paths and causes they quote.
pub fn lines(text: &str) -> String {
    text.chars().filter(|&c| c == '\n' || !steers_a_terminal(c)).collect()
}

/// Control characters, and those that reverse the direction of what follows.
fn steers_a_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// "1 session", "2 sessions".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// What follows `word`, if `text` starts with it as a whole word.
pub fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let rest = text.trim_start().strip_prefix(word)?;
    (rest.is_empty() || rest.starts_with(char::is_whitespace)).then(|| rest.trim())
}

pub fn sha256(text: &str) -> String {
    use sha2::Digest;
    sha2::Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn json_string(text: &str) -> String {
    serde_json::to_string(text).expect("a string always serializes")
}
