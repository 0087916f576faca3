//! A model's message as a flat list of blocks, each with styled spans. All text in it is untrusted.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

/// A paragraph, a heading, a list item, a block of code, a table's row or a rule.
#[derive(Debug, Clone, PartialEq)]
pub struct Block {
    pub kind: BlockKind,
    /// How many lists it is inside. An item of an outermost list has 1, and so has a further paragraph of that item.
    pub depth: usize,
    pub is_quoted: bool,
    /// A line break inside the block is "\n" in a span's text. A table's cells are separated by " | ".
    pub spans: Vec<Span>,
}

/// What kind of block it is.
#[derive(Debug, Clone, PartialEq)]
pub enum BlockKind {
    Paragraph,
    Heading,
    /// The first paragraph of a list item. A bullet has no number.
    ListItem {
        number: Option<u64>,
    },
    /// Its one span is the code. The language may be empty.
    Code {
        language: String,
    },
    TableRow {
        is_header: bool,
    },
    Rule,
}

/// A run of text in one style.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Span {
    pub text: String,
    pub style: SpanStyle,
}

/// How a span is shown.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SpanStyle {
    pub is_bold: bool,
    pub is_italic: bool,
    pub is_code: bool,
    /// The address that a link or an image really has, whatever its text says.
    pub link: Option<String>,
}

/// Parses a message. HTML stays literal text, since it is mostly a type such as `Vec<String>`.
pub fn parse(source: &str) -> Vec<Block> {
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let mut builder = Builder { source: &source, ..Builder::default() };
    for (event, range) in Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter() {
        builder.add(event, range);
    }
    builder.end_block();
    builder.blocks
}

#[derive(Default)]
struct Builder<'a> {
    source: &'a str,
    blocks: Vec<Block>,
    /// The block that text is being added to.
    open: Option<Block>,
    /// For each list around the current place, the number of its next item.
    lists: Vec<Option<u64>>,
    quotes: usize,
    /// The style of the current place, and below it those of the places around it.
    styles: Vec<SpanStyle>,
}

impl Builder<'_> {
    fn add(&mut self, event: Event, range: Range<usize>) {
        match event {
            Event::Start(tag) => self.start(tag, range),
            Event::End(tag) => self.end(tag, range),
            Event::Code(code) => self.push(&code, SpanStyle { is_code: true, ..self.style() }),
            Event::InlineHtml(tag) if ["<br>", "<br/>", "<br />"].contains(&&*tag) => self.push(" ", self.style()),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.push(&text, self.style()),
            Event::SoftBreak | Event::HardBreak => self.break_line(range),
            Event::Rule => {
                self.start_block(BlockKind::Rule);
                self.end_block();
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag, range: Range<usize>) {
        match tag {
            // In a list with blank lines, an item's text comes inside a paragraph.
            Tag::Paragraph if self.open.as_ref().is_some_and(|item| item.spans.is_empty()) => {}
            Tag::Paragraph | Tag::HtmlBlock => self.start_block(BlockKind::Paragraph),
            Tag::Heading { .. } => self.start_block(BlockKind::Heading),
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                let language = info.split_whitespace().next().unwrap_or_default().into();
                self.start_block(BlockKind::Code { language });
            }
            Tag::CodeBlock(CodeBlockKind::Indented) => self.start_block(BlockKind::Code { language: String::new() }),
            Tag::BlockQuote(_) => self.quotes += 1,
            Tag::List(first_number) => self.lists.push(first_number),
            Tag::Item => {
                let number = self.lists.last().copied().flatten();
                self.lists.pop();
                self.lists.push(number.map(|number| number + 1));
                self.start_block(BlockKind::ListItem { number });
            }
            Tag::TableHead => self.start_block(BlockKind::TableRow { is_header: true }),
            // Markdown takes a sentence directly under a table for a row, which its writer did not mean.
            Tag::TableRow if !self.source[range.clone()].contains('|') => self.start_block(BlockKind::Paragraph),
            Tag::TableRow => self.start_block(BlockKind::TableRow { is_header: false }),
            Tag::TableCell => {
                let is_row = |block: &Block| matches!(block.kind, BlockKind::TableRow { .. });
                if self.open.as_ref().is_some_and(|block| is_row(block) && !block.spans.is_empty()) {
                    self.push(" | ", SpanStyle::default());
                }
            }
            Tag::Strong if is_python_name(&self.source[range]) => {
                self.push("__", self.style());
                self.styles.push(self.style());
            }
            Tag::Strong => self.styles.push(SpanStyle { is_bold: true, ..self.style() }),
            Tag::Emphasis => self.styles.push(SpanStyle { is_italic: true, ..self.style() }),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.styles.push(SpanStyle { link: Some(dest_url.into_string()), ..self.style() });
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd, range: Range<usize>) {
        match tag {
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                if tag == TagEnd::Strong && is_python_name(&self.source[range]) {
                    self.push("__", self.style());
                }
            }
            TagEnd::TableCell => {}
            TagEnd::BlockQuote(_) => self.quotes -= 1,
            TagEnd::List(_) => drop(self.lists.pop()),
            _ => self.end_block(),
        }
    }

    /// Markdown joins an unindented line to the list item above it, but models mean it as a new paragraph.
    fn break_line(&mut self, range: Range<usize>) {
        let is_indented = self.source[range.end..].starts_with([' ', '\t', '>']);
        if self.open.as_ref().is_some_and(|block| block.depth > 0) && !is_indented {
            self.end_block();
            self.open = Some(Block { kind: BlockKind::Paragraph, depth: 0, is_quoted: false, spans: Vec::new() });
        } else {
            self.push("\n", self.style());
        }
    }

    fn style(&self) -> SpanStyle {
        self.styles.last().cloned().unwrap_or_default()
    }

    fn push(&mut self, text: &str, style: SpanStyle) {
        if self.open.is_none() {
            self.start_block(BlockKind::Paragraph);
        }
        let Some(Block { spans, .. }) = &mut self.open else { return };
        match spans.last_mut() {
            Some(last) if last.style == style => last.text += text,
            _ => spans.push(Span { text: text.into(), style }),
        }
    }

    fn start_block(&mut self, kind: BlockKind) {
        self.end_block();
        self.open = Some(Block { kind, depth: self.lists.len(), is_quoted: self.quotes > 0, spans: Vec::new() });
    }

    fn end_block(&mut self) {
        let Some(mut block) = self.open.take() else { return };
        if let Some(last) = block.spans.last_mut() {
            last.text.truncate(last.text.trim_end_matches('\n').len());
        }
        if !matches!(block.kind, BlockKind::Code { .. }) {
            block.spans = block.spans.into_iter().flat_map(split_leftover_bold).collect();
        }
        block.spans.retain(|span| !span.text.is_empty());
        if !block.spans.is_empty() || matches!(block.kind, BlockKind::Rule | BlockKind::ListItem { .. }) {
            self.blocks.push(block);
        }
    }
}

/// Whether this is a name such as `__init__`, which Markdown would make bold.
fn is_python_name(strong: &str) -> bool {
    strong.starts_with("__") && strong.chars().all(|c| c.is_ascii_lowercase() || c == '_')
}

/// Markdown ends bold after punctuation only if a space follows, and Chinese and Japanese have no spaces. So
/// `**注意：**文字` comes out of the parser with its asterisks.
fn split_leftover_bold(span: Span) -> Vec<Span> {
    let pieces: Vec<_> = span.text.split("**").collect();
    let is_paired = pieces.len() % 2 == 1;
    let mut bold_pieces = pieces.iter().skip(1).step_by(2);
    if span.style.is_code || !is_paired || bold_pieces.any(|piece| piece.is_ascii()) {
        return vec![span];
    }
    let piece = |(index, text): (usize, &str)| {
        let is_bold = span.style.is_bold || index % 2 == 1;
        Span { text: text.into(), style: SpanStyle { is_bold, ..span.style.clone() } }
    };
    pieces.into_iter().enumerate().map(piece).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(source: &str) -> String {
        let span = |Span { text, style }: &Span| {
            let flags = [(style.is_bold, "b"), (style.is_italic, "i"), (style.is_code, "c")];
            let flags: String = flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| *flag).collect();
            format!(" {flags}{text:?}{}", style.link.as_ref().map(|link| format!("<{link}>")).unwrap_or_default())
        };
        let block = |block: &Block| {
            let spans: String = block.spans.iter().map(span).collect();
            format!("{}{} {:?}{spans}\n", block.depth, if block.is_quoted { ">" } else { "" }, block.kind)
        };
        parse(source).iter().map(block).collect()
    }

    #[test]
    fn each_block_and_style_is_kept() {
        let source = "# Done\r\nSee [the *docs*](https://a.example) and `x`.\nA Vec<u8> in __init__.py.\n\n\
            3. **One**\n   more\n   - inner\n\n   again\n4. Two\nNot in the list.\n\n> **注意：**文字\n\n\
            ~~~sh\nrm **/a **/é\n~~~\n\n---\n| a | b |\n|-|-|\n| 1 | 2 |\nNot in the table.";
        insta::assert_snapshot!(outline(source), @r#"
        0 Heading "Done"
        0 Paragraph "See " "the "<https://a.example> i"docs"<https://a.example> " and " c"x" ".\nA Vec<u8> in __init__.py."
        1 ListItem { number: Some(3) } b"One" "\nmore"
        2 ListItem { number: None } "inner"
        1 Paragraph "again"
        1 ListItem { number: Some(4) } "Two"
        0 Paragraph "Not in the list."
        0> Paragraph b"注意：" "文字"
        0 Code { language: "sh" } "rm **/a **/é"
        0 Rule
        0 TableRow { is_header: true } "a | b"
        0 TableRow { is_header: false } "1 | 2"
        0 Paragraph "Not in the table."
        "#);
    }
}
