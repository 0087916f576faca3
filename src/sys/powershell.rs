//! PowerShell's single-quoted strings, in which nothing is expanded.

/// PowerShell ends such a string at any of these, unless it is doubled.
const QUOTES: [&str; 5] = ["'", "‘", "’", "‚", "‛"];

pub fn quote(text: &str) -> String {
    format!("'{}'", QUOTES.iter().fold(text.to_owned(), |text, mark| text.replace(mark, &mark.repeat(2))))
}

/// The text that `quoted`, the part between a string's outer quotes, stands for.
pub fn unescape(quoted: &str) -> String {
    QUOTES.iter().fold(quoted.to_owned(), |text, mark| text.replace(&mark.repeat(2), mark))
}
