//! What a model's last words ask, and where they may be cut.

use crate::sys::text;

/// What may close a sentence after its mark.
const CLOSERS: [char; 7] = ['*', '_', ')', '"', '\'', '”', '’'];
/// A question with one of these is put to the reader.
const ADDRESSES: [&str; 10] = ["i", "me", "we", "you", "your", "shall", "should", "want", "ok", "okay"];

/// The text of a list's item, without its bullet or number.
pub fn item(line: &str) -> Option<&str> {
    let (marker, rest) = line.trim_start().split_once(' ')?;
    let number = marker.trim_matches('*').trim_start_matches('(').strip_suffix(['.', ')']).unwrap_or_default();
    let is_number = number.parse::<u8>().is_ok() || (number.len() == 1 && number.chars().all(char::is_alphabetic));
    (is_number || ["-", "*", "+", "•", "–"].contains(&marker)).then(|| rest.trim_start())
}

/// Each sentence of a line, with where it starts.
fn sentences(line: &str) -> Vec<(usize, &str)> {
    let (mut found, mut start, mut is_code) = (Vec::new(), 0, false);
    for (at, c) in line.char_indices() {
        is_code ^= c == '`';
        if is_code || at < start || !".!?。！？".contains(c) {
            continue;
        }
        let rest = line[at + c.len_utf8()..].trim_start_matches(CLOSERS);
        let is_spaced = rest.is_empty() || rest.starts_with(char::is_whitespace);
        // "e.g. this" goes on.
        let goes_on = c == '.' && rest.trim_start().starts_with(char::is_lowercase);
        if !c.is_ascii() || (is_spaced && !goes_on) {
            found.push((start, &line[start..line.len() - rest.len()]));
            start = line.len() - rest.trim_start().len();
        }
    }
    found.extend((start < line.len()).then(|| (start, &line[start..])));
    found
}

fn asks(sentence: &str) -> bool {
    sentence.trim_end_matches(CLOSERS).ends_with(['?', '？'])
}

/// From the question that the words close on, to their end. Options, a block of code and a short remark may follow it.
pub fn question(words: &str) -> Option<&str> {
    let (mut end, mut is_code, mut remark, mut has_options, mut found) = (words.len(), false, 0, false, None);
    // The part of the remark that no options keep from the question.
    let mut near = 0;
    for line in words.split_inclusive('\n').rev() {
        end -= line.len();
        let is_fence = line.trim_start().starts_with("```");
        is_code ^= is_fence;
        if is_code || is_fence || line.trim().is_empty() {
            continue;
        }
        let is_option = item(line).is_some()
            || line.starts_with([' ', '\t', '|'])
            || line.starts_with("**Option")
            || line.starts_with("Option ");
        near = if is_option { 0 } else { near };
        for (start, sentence) in sentences(line.trim_end()).into_iter().rev() {
            let is_rhetorical = remark > 0 || (has_options && explains(sentence));
            if asks(sentence) && near <= 200 && (!is_rhetorical || addresses(sentence)) {
                found = Some(end + if is_option { 0 } else { start });
            } else if !is_option && found.is_some() {
                return found.map(|start| words[start..].trim());
            } else if !is_option && !is_hint(sentence) {
                (remark, near) = (remark + sentence.len(), near + sentence.len());
                if remark > 1000 {
                    return None;
                }
            }
        }
        has_options |= is_option;
    }
    found.map(|start| words[start..].trim())
}

/// Such as "(yes/no)".
fn is_hint(sentence: &str) -> bool {
    sentence.len() < 40 && sentence.starts_with(['(', '[']) && sentence.contains('/')
}

fn addresses(sentence: &str) -> bool {
    sentence
        .split(|c: char| !c.is_alphabetic())
        .any(|word| ADDRESSES.iter().any(|ours| word.eq_ignore_ascii_case(ours)))
}

/// "What changed?" heads a list of answers.
fn explains(sentence: &str) -> bool {
    ["What", "Why", "How"].iter().any(|word| sentence.trim_start_matches(['#', '*', ' ']).starts_with(word))
}

/// One safe line of at most `limit` characters, cut after a sentence or, failing that, after a word.
pub fn cut(words: &str, limit: usize) -> String {
    let line = text::one_line(words, usize::MAX);
    if line.chars().count() <= limit {
        return line;
    }
    let room = line.char_indices().nth(limit.saturating_sub(2)).map_or(0, |(at, _)| at);
    let ends = sentences(&line).into_iter().map(|(start, sentence)| start + sentence.len());
    // "Done." alone would say too little.
    let sentence = ends.take_while(|&end| end <= room).last().filter(|&end| end > room / 4);
    let word = || line[..room].rfind(' ').filter(|&end| end > room / 4);
    format!("{} …", &line[..sentence.or_else(word).unwrap_or(room)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closing_question_is_found_whole() {
        let long = "The migration ran. ".repeat(40);
        for (before, asked) in [
            ("Done.\n", "Shall I push?"),
            (&long, "Should I drop the old table?"),
            ("Two ways.\n\n", "Which do you want?\n\n1. Keep it.\n2. Drop it,\n   for good."),
            ("", "**Postgres or SQLite?**\r\n- Postgres\r\n- SQLite"),
            ("Done. ", "Should I use v1.2, e.g. for docs? Or wait? Let me know."),
            ("Done.\nQuestions:\n", "1. Drop the table?\n2. Push?"),
            ("Ready. ", "Shall I run this?\n```\nrm -rf old\n```"),
            ("", "Which do you want?\nA) red\nB) blue\n\nI would pick red."),
            ("", &format!("Which do you want?\n1. Keep it\n2. Drop it\n\n{}Pick one.", &long[..380])),
            ("", &format!("Which do you want?\nOption 1: {0}keep.\nOption 2: {0}drop.", &long[..190])),
            ("Done. ", "Drop the old table? (yes/no)"),
            ("", "Proceed with the deploy? [y/N]"),
            ("完成了。", "要推送吗？"),
        ] {
            assert_eq!(question(&format!("{before}{asked}")), Some(asked));
        }
        for words in [
            "",
            "Why did it fail? The cache was stale.",
            "What changed?\n- the cache\n- the tests",
            "See https://example.com/?q=1",
            "It now uses `read()?`",
            "Fixed:\n```\nlet x = y?\n```",
            &format!("Should I push? {long}"),
        ] {
            assert_eq!(question(words), None, "{words}");
        }
    }

    #[test]
    fn words_are_cut_after_a_sentence_or_else_a_word() {
        assert_eq!(cut("All tests pass.\nThe docs are rewritten too.", 30), "All tests pass. …");
        assert_eq!(cut("Ok. Everything imaginable passes now", 30), "Ok. Everything imaginable …");
        assert_eq!(cut(&"é".repeat(40), 10), "éééééééé …");
        assert_eq!(cut("Short\x1b.", 10), "Short.");
    }
}
