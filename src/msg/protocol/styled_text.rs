//! Text with formatting. The text alone says everything, so a transport that has no formatting can leave it out.

use std::ops::Range;

/// Text, and the styles of some parts of it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct StyledText {
    pub text: String,
    /// These are in order, and do not overlap.
    pub styles: Vec<StyledRange>,
}

/// A range of bytes in a text, and its style.
#[derive(Debug, Clone, PartialEq)]
pub struct StyledRange {
    pub range: Range<usize>,
    pub style: TextStyle,
}

/// How a part of a text is shown.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TextStyle {
    Bold,
    Italic,
    Code,
    CodeBlock,
    /// The text is a web address, and leads nowhere but there.
    Link,
}

impl From<&str> for StyledText {
    fn from(text: &str) -> Self {
        Self { text: text.into(), styles: Vec::new() }
    }
}

impl StyledText {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn push(&mut self, text: &str) {
        self.text += text;
    }

    pub fn push_styled(&mut self, text: &str, style: Option<TextStyle>) {
        let start = self.text.len();
        self.text += text;
        if let Some(style) = style
            && !text.trim().is_empty()
        {
            self.styles.push(StyledRange { range: start..self.text.len(), style });
        }
    }

    pub fn append(&mut self, other: &Self) {
        for (text, style) in other.pieces() {
            self.push_styled(text, style);
        }
    }

    /// The whole text, in pieces that each have one style or none.
    pub fn pieces(&self) -> Vec<(&str, Option<TextStyle>)> {
        let mut pieces = Vec::new();
        let mut position = 0;
        for StyledRange { range, style } in &self.styles {
            // A range comes from a file, so it may not fit the text.
            if let (Some(before), Some(styled)) = (self.text.get(position..range.start), self.text.get(range.clone())) {
                pieces.extend([(before, None), (styled, Some(*style))]);
                position = range.end;
            }
        }
        pieces.push((&self.text[position..], None));
        pieces.retain(|(text, _)| !text.is_empty());
        pieces
    }

    /// A part of it. An address that the cut goes through is no longer a link.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let mut slice = Self::default();
        let mut position = 0;
        for (text, style) in self.pieces() {
            let within = |at: usize| at.clamp(position, position + text.len()) - position;
            let part = &text[within(range.start)..within(range.end)];
            slice.push_styled(part, style.filter(|&style| style != TextStyle::Link || part == text));
            position += text.len();
        }
        slice
    }
}
