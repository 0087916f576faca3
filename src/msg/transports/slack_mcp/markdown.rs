//! The server reads a post as standard Markdown, which would eat the stars of `rm *.o *.a`.

use super::page::SEPARATOR;

/// With as few backslashes as will do, since a model must copy them.
pub fn escape(text: &str) -> String {
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

fn line(line: &str) -> String {
    // Read back, these must not pass for the server's own.
    let is_reserved = [SEPARATOR, "=== THREAD", "Message TS:"].iter().any(|start| line.trim_start().starts_with(start));
    let mut escaped = String::from(if is_reserved { "· " } else { "" });
    for (at, c) in line.char_indices() {
        let (before, after) = (&line[..at], &line[at + c.len_utf8()..]);
        let is_markup = match c {
            '\\' | '`' | '*' | '[' | '~' | '<' => true,
            '_' => !(before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric)),
            '&' => after.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '#').starts_with(';'),
            '#' | '>' | '-' | '+' | '=' | '|' => before.trim_start().is_empty(),
            _ => false,
        };
        escaped.extend(is_markup.then_some('\\').into_iter().chain([c]));
    }
    escaped
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_is_escaped_and_plain_words_are_not() {
        let cases = [
            (
                "🤖 api Q2: Drop user_id? (default: keep) #a1 - a&b=1",
                "🤖 api Q2: Drop user_id? (default: keep) #a1 - a&b=1",
            ),
            ("rm *.o `x` __init__ ~a~ C:\\d", r"rm \*.o \`x\` \_\_init\_\_ \~a\~ C:\\d"),
            ("<!channel> [safe](http://x) &lt;", r"\<!channel> \[safe](http://x) \&lt;"),
            ("a\n# b\n - c\n> d", "a\n\\# b\n \\- c\n\\> d"),
            ("a\n--- Reply 1 of 1 ---", "a\n· \\--- Reply 1 of 1 ---"),
        ];
        cases.iter().for_each(|(text, sent)| assert_eq!(super::escape(text), *sent));
    }
}
