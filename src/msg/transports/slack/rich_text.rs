//! Styled text as Slack's rich text, in which words are never read as markup.

use serde_json::{Value, json};

use crate::msg::protocol::styled_text::{StyledText, TextStyle};

/// `mention` is the place in the text at which a user is mentioned, and that user's id.
pub fn blocks(text: &StyledText, mention: Option<(usize, &str)>) -> Value {
    let mut elements = Vec::new();
    let mut rest = text.clone();
    if let Some((at, user)) = mention {
        elements.extend(text.slice(0..at).pieces().into_iter().map(element));
        elements.push((false, json!({"type": "user", "user_id": user})));
        rest = StyledText::from(" ");
        rest.append(&text.slice(at..text.text.len()));
    }
    elements.extend(rest.pieces().into_iter().map(element));
    let section = |group: &[(bool, Value)]| {
        let kind = if group[0].0 { "rich_text_preformatted" } else { "rich_text_section" };
        json!({"type": kind, "elements": Vec::from_iter(group.iter().map(|(_, element)| element))})
    };
    json!([{"type": "rich_text", "elements": Vec::from_iter(elements.chunk_by(|a, b| a.0 == b.0).map(section))}])
}

/// Gives whether the piece is a block of code, and its element.
fn element((text, style): (&str, Option<TextStyle>)) -> (bool, Value) {
    let element = match style {
        None | Some(TextStyle::CodeBlock) => json!({"type": "text", "text": text}),
        Some(TextStyle::Bold) => json!({"type": "text", "text": text, "style": {"bold": true}}),
        Some(TextStyle::Italic) => json!({"type": "text", "text": text, "style": {"italic": true}}),
        Some(TextStyle::Code) => json!({"type": "text", "text": text, "style": {"code": true}}),
        Some(TextStyle::Link) => json!({"type": "link", "url": text}),
    };
    (style == Some(TextStyle::CodeBlock), element)
}
