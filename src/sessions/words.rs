//! Where plain text has its sentences, and where it may be cut.

use std::ops::Range;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::sys::text;

/// What may follow the punctuation that ends a sentence.
pub const CLOSERS: [char; 8] = [')', '"', '\'', '”', '’', '）', '」', '』'];

/// Where each sentence of a line is.
pub fn sentences(line: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut start = 0;
    for (at, c) in line.char_indices() {
        if at < start || !".!?。！？".contains(c) {
            continue;
        }
        let rest = line[at + c.len_utf8()..].trim_start_matches(CLOSERS);
        let is_spaced = rest.is_empty() || rest.starts_with(char::is_whitespace);
        // A sentence goes on after "e.g." and after the number in "Steps: 1. Build".
        let is_number = line[start..at].rsplit([':', ';']).next().is_some_and(|end| end.trim().parse::<u8>().is_ok());
        let goes_on = c == '.' && (is_number || rest.trim_start().starts_with(char::is_lowercase));
        // Chinese and Japanese put no space after a sentence, even when it ends in an ASCII question mark.
        let ends_unspaced = !c.is_ascii() || (c == '?' && !line[..at].ends_with(|c: char| c.is_ascii()));
        if ends_unspaced || (is_spaced && !goes_on) {
            found.push(start..line.len() - rest.len());
            start = line.len() - rest.trim_start().len();
        }
    }
    if start < line.len() {
        found.push(start..line.len());
    }
    found
}

/// One safe line of at most `columns`, cut after a sentence or, failing that, after a word.
pub fn cut(words: &str, columns: usize) -> String {
    let line = text::one_line(words, usize::MAX);
    if line.width() <= columns {
        return line;
    }
    let mut used = " …".width();
    let first_that_overflows = line.char_indices().find(|&(_, c)| {
        // A variation selector has no width alone, but can make the character before it wide.
        used += if c == '\u{fe0f}' { 1 } else { c.width().unwrap_or(0) };
        used > columns
    });
    let room = first_that_overflows.map_or(line.len(), |(at, _)| at);
    // A cut that leaves only "Done." would say too little.
    let says_enough = |end: &usize| *end > room / 4;
    let after_sentence = sentences(&line).into_iter().map(|sentence| sentence.end).rfind(|&end| end <= room);
    let after_word = line[..room].rfind(' ').filter(|&end| end > room * 2 / 3);
    format!("{} …", line[..after_sentence.filter(says_enough).or(after_word).unwrap_or(room)].trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_cut_after_a_sentence_or_else_a_word() {
        assert_eq!(cut("All tests pass.\nThe docs are rewritten too.", 30), "All tests pass. …");
        assert_eq!(cut("Ok. Everything imaginable passes now", 30), "Ok. Everything imaginable …");
        assert_eq!(cut(&"é".repeat(40), 10), "éééééééé …");
        assert_eq!(cut("Short\x1b.", 10), "Short.");
        assert_eq!(cut("What I did: 1. Built the new parser", 24), "What I did: 1. Built …");
    }

    #[test]
    fn wide_characters_count_twice() {
        assert_eq!(cut("全部完成了。測試也都通過了。", 20), "全部完成了。 …");
        assert_eq!(cut(&"完".repeat(9), 10), "完完完完 …");
    }
}
