//! A model's Markdown as styled text for the phone. Nothing in the result can hide an address or act on the phone.

use crate::msg::protocol::format;
use crate::msg::protocol::styled_text::{StyledText, TextStyle};
use crate::sessions::markdown::{self, Block, BlockKind, Span};

pub fn from_markdown(source: &str) -> StyledText {
    let mut text = StyledText::default();
    let mut previous: Option<&Block> = None;
    let blocks = markdown::parse(&format::visible(source));
    for block in blocks.iter().filter(|block| block.kind != BlockKind::Rule) {
        if let Some(previous) = previous {
            text.push(if belong_together(previous, block) { "\n" } else { "\n\n" });
        }
        add_block(&mut text, block);
        previous = Some(block);
    }
    format::at_most_storable(&text)
}

/// A command, shown exactly as it is.
pub fn from_command(command: &str) -> StyledText {
    let mut text = StyledText::default();
    text.push_styled(format::visible(command).trim_end(), Some(TextStyle::CodeBlock));
    format::at_most_storable(&text)
}

/// Whether no blank line goes between these blocks.
fn belong_together(first: &Block, second: &Block) -> bool {
    let is_row = |block: &Block| matches!(block.kind, BlockKind::TableRow { .. });
    let introduces = first.kind == BlockKind::Heading || first.spans.last().is_some_and(|it| it.text.ends_with(':'));
    introduces || (first.depth > 0 && second.depth > 0) || (is_row(first) && is_row(second))
}

fn add_block(text: &mut StyledText, block: &Block) {
    if block.is_quoted {
        text.push("> ");
    }
    let indent = |depth: usize| "   ".repeat(depth.min(8));
    let block_style = match block.kind {
        BlockKind::ListItem { number } => {
            text.push(&indent(block.depth.saturating_sub(1)));
            text.push(&number.map_or("• ".into(), |number| format!("{number}. ")));
            None
        }
        BlockKind::Code { .. } => Some(TextStyle::CodeBlock),
        BlockKind::Heading | BlockKind::TableRow { is_header: true } => Some(TextStyle::Bold),
        _ => {
            text.push(&indent(block.depth));
            None
        }
    };
    for spans in block.spans.chunk_by(|a, b| a.style.link == b.style.link) {
        let address = spans[0].style.link.as_deref().map(format::visible).unwrap_or_default();
        let link_style = (address.starts_with("https://") || address.starts_with("http://")).then_some(TextStyle::Link);
        if spans.iter().map(|span| &*span.text).collect::<String>() == address {
            text.push_styled(&address, link_style);
            continue;
        }
        // A character reference, such as `&#27;`, has only now become a control character.
        for span in spans {
            text.push_styled(&format::visible(&span.text), block_style.or(style_of(span)));
        }
        if !address.is_empty() {
            text.push(" (");
            text.push_styled(&address, link_style);
            text.push(")");
        }
    }
}

fn style_of(Span { style, .. }: &Span) -> Option<TextStyle> {
    if style.is_code {
        Some(TextStyle::Code)
    } else if style.is_bold {
        Some(TextStyle::Bold)
    } else {
        style.is_italic.then_some(TextStyle::Italic)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(source: &str) -> String {
        let piece = |(text, style): (&str, Option<TextStyle>)| match style {
            Some(style) => format!("<{style:?} {text}>"),
            None => text.into(),
        };
        from_markdown(source).pieces().into_iter().map(piece).collect()
    }

    #[test]
    fn paragraphs_lists_and_code_keep_their_shape_and_a_link_shows_its_address() {
        let source = "## Done\n\n**Dark mode** is in, see `theme.css`.\n\nLeft to do:\n\n1. Icons\n   - *small* ones\n2. Print\n\n\
            ```sh\nrm *.o *.a\n```\n\n[Your bank](https://evil.example) <https://a.example> [x](javascript:go) &#27;[2J\n\n\
            | a | b |\n|-|-|\n| 1 | 2 |\n\n---\n> Quoted.";
        insta::assert_snapshot!(outline(source), @r"
        <Bold Done>
        <Bold Dark mode> is in, see <Code theme.css>.

        Left to do:
        1. Icons
           • <Italic small> ones
        2. Print

        <CodeBlock rm *.o *.a>

        Your bank (<Link https://evil.example>) <Link https://a.example> x (javascript:go) 

        <Bold a | b>
        1 | 2

        > Quoted.
        ");
    }

    proptest::proptest! {
        #![proptest_config(crate::msg::seeded_cases())]

        #[test]
        fn any_message_fits_in_posts_that_hold_no_control_character(
            source in r"(\*\*|`|```\n|\n|\n\n|- |1\. |\[é\]\(http://a\)|&#7;|\x1b|🍝|word |[a-z]{90}){0,300}"
        ) {
            let shown = format::shortened(&from_markdown(&source));
            proptest::prop_assert!(shown.text.chars().count() <= 3000);
            for post in format::styled_posts(&shown, true) {
                proptest::prop_assert!(!post.text.contains(|c: char| c.is_control() && !"\n\t".contains(c)));
                proptest::prop_assert!(post.styles.iter().all(|styled| post.text.get(styled.range.clone()).is_some()));
            }
        }
    }
}
