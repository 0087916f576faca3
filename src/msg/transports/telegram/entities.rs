//! Styles as Telegram's entities. They are sent beside the text, so that no word of it is ever read as markup.

use serde_json::{Value, json};

use crate::msg::protocol::styled_text::{StyledText, TextStyle};

/// The entities for a text. Telegram makes "/word" a command to tap and "@name" a mention, unless they are code.
pub fn of(text: &StyledText) -> Vec<Value> {
    let mut entities = Vec::new();
    let mut offset = 0;
    for (piece, style) in text.pieces() {
        let is_inert = matches!(style, Some(TextStyle::Code | TextStyle::CodeBlock | TextStyle::Link));
        let parts = if is_inert { vec![(piece, false)] } else { split_at_active_words(piece) };
        for (part, is_active) in parts {
            let kind = match style {
                _ if is_active => Some("code"),
                Some(TextStyle::Bold) => Some("bold"),
                Some(TextStyle::Italic) => Some("italic"),
                Some(TextStyle::Code) => Some("code"),
                Some(TextStyle::CodeBlock) => Some("pre"),
                // Telegram finds an address by itself, and then it can lead nowhere else.
                Some(TextStyle::Link) | None => None,
            };
            let length = part.encode_utf16().count();
            if let (Some(kind), false) = (kind, part.trim().is_empty()) {
                entities.push(json!({"type": kind, "offset": offset, "length": length}));
            }
            offset += length;
        }
    }
    // Telegram ignores entities after the hundredth, and those that disarm a word matter most.
    entities.sort_by_key(|entity| entity["type"] != "code" && entity["type"] != "pre");
    entities.truncate(100);
    entities.sort_by_key(|entity| entity["offset"].as_u64());
    entities
}

/// Gives the parts of the text, and for each whether it is a word that starts with a slash or an at sign.
fn split_at_active_words(text: &str) -> Vec<(&str, bool)> {
    let is_word_part = |c: char| c.is_alphanumeric() || "_/@".contains(c);
    let mut parts = Vec::new();
    let mut done = 0;
    for (at, _) in text.match_indices(['/', '@']) {
        let starts_word = !text[..at].ends_with(is_word_part);
        if at >= done && starts_word && text[at + 1..].starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_') {
            let end = text[at..].find(|c| !is_word_part(c)).map_or(text.len(), |length| at + length);
            parts.extend([(&text[done..at], false), (&text[at..end], true)]);
            done = end;
        }
    }
    parts.push((&text[done..], false));
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_count_utf16_and_a_command_or_a_mention_becomes_code() {
        let mut text = StyledText::from("🤖 Tap /stop, ask @admin or a@b.example, see https://a.example/x and ");
        text.push_styled("say /end", Some(TextStyle::Bold));
        let units: Vec<_> = text.text.encode_utf16().collect();
        let shown = |entity: Value| {
            let [offset, length] = ["offset", "length"].map(|field| entity[field].as_u64().unwrap() as usize);
            format!("{} {}", entity["type"], String::from_utf16(&units[offset..offset + length]).unwrap())
        };
        let entities: Vec<_> = of(&text).into_iter().map(shown).collect();
        assert_eq!(entities, [r#""code" /stop"#, r#""code" @admin"#, r#""bold" say "#, r#""code" /end"#]);
    }
}
