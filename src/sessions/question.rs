//! Finds the question that a message closes on, and what that question is about.
//!
//! A message asks if its last paragraph of prose has a question or a request. Lists, tables, code, quotations and
//! headings after that paragraph are not prose, though a list's items can ask too. A paragraph or two further back
//! also count, if they end on a question to the reader and only options or a short remark follow them.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::lines::{HIDDEN, Line, LineKind};
use super::sentence::Sentence;
use super::words;

/// A question narrower than this seldom says what it is about.
const SHORT_COLUMNS: usize = 120;
/// How much of a remark may follow a question, and how much of an option or a sentence is shown with it.
const REMARK_COLUMNS: usize = 200;
/// Words such as "Done." are narrower than this, and tell nothing about a question.
const TRIVIAL_COLUMNS: usize = 13;
const MOST_OPTIONS: usize = 12;

/// What a message asks the human, as plain text. It is untrusted.
#[derive(Debug, Clone, PartialEq)]
pub struct ClosingQuestion {
    /// The first sentence that asks, for a lock screen.
    pub sentence: String,
    /// That sentence with the further questions or the short remark that follow it.
    pub text: String,
    /// The options to choose from, each with its number or letter.
    pub options: Vec<String>,
    /// What the question is about, where the options do not say: a sentence before it, or the code that it refers to.
    pub context: Vec<String>,
}

impl ClosingQuestion {
    /// A question that needs nothing more to be understood.
    pub fn plain(text: &str) -> Self {
        Self { sentence: text.into(), text: text.into(), options: Vec::new(), context: Vec::new() }
    }

    /// The question, its options and its context, each on a line of its own.
    pub fn whole(&self) -> String {
        let lines = std::iter::once(&self.text).chain(&self.options).chain(&self.context);
        lines.map(String::as_str).collect::<Vec<_>>().join("\n")
    }
}

/// Some consecutive lines of a message, joined.
struct Passage {
    lines: Range<usize>,
    text: String,
    sentences: Vec<(Range<usize>, Sentence)>,
}

impl Passage {
    fn new(all: &[Line], lines: Range<usize>) -> Self {
        let mut passage = Self { lines: lines.clone(), text: String::new(), sentences: Vec::new() };
        for line in &all[lines] {
            let prose = without_quotations(&line.prose);
            let start = passage.text.len();
            for range in words::sentences(&prose) {
                passage.sentences.push((start + range.start..start + range.end, Sentence::new(&prose[range])));
            }
            passage.text += &line.text;
            passage.text.push(' ');
        }
        passage
    }
}

/// Hides what is between quotation marks, which is somebody else's question.
fn without_quotations(prose: &str) -> String {
    let mut visible = prose.to_owned();
    for (open, close) in [('"', '"'), ('“', '”'), ('「', '」')] {
        while let Some(start) = visible.find(open)
            && let Some(length) = visible[start + open.len_utf8()..].find(close)
        {
            let quotation = start..start + open.len_utf8() + length + close.len_utf8();
            visible.replace_range(quotation.clone(), &HIDDEN.to_string().repeat(quotation.len()));
        }
    }
    visible
}

/// `lines` are those of a message, without its decisions. `summary` says in one line what the message is about.
pub fn find(lines: &[Line], summary: &str) -> Option<ClosingQuestion> {
    let (passage, asking) = last_asking_passage(lines)?;
    let first = passage.sentences[*asking.first()?].0.clone();
    let last = passage.sentences[*asking.last()?].0.clone();
    let has_short_remark = passage.text[last.end..].width() <= REMARK_COLUMNS;
    let end = if has_short_remark { passage.text.len() } else { last.end };
    let mut question = ClosingQuestion::plain(passage.text[first.start..end].trim());
    let is_question = |&&index: &&usize| passage.sentences[index].1.is_question();
    let main = &passage.sentences[*asking.iter().find(is_question).unwrap_or(&asking[0])];
    question.sentence = passage.text[main.0.clone()].trim().into();

    let (before, after) = (&lines[..passage.lines.start], &lines[passage.lines.end..]);
    let asks_for_choice = asking.iter().any(|&index| passage.sentences[index].1.asks_for_choice());
    if lines[passage.lines.start].is_item() {
        // The question is an item of a list, whose other items may be questions too.
        let earlier = trailing_list(before).iter().filter(|line| !asking_sentences_of(line).is_empty());
        let questions: Vec<_> = earlier.chain(&lines[passage.lines.clone()]).map(|line| line.text.as_str()).collect();
        if questions.len() > 1 {
            question.text = questions.join(" ");
            question.sentence = questions[0].into();
        }
    } else {
        question.options = options(after.iter().skip_while(|line| is_lead_in(line)).take_while(|line| !is_prose(line)));
        if question.options.is_empty() {
            question.options = options_before(before, asks_for_choice);
        }
    }
    if question.options.is_empty() {
        let code = after.iter().take_while(|line| line.kind == LineKind::Code);
        question.context = code.take(MOST_OPTIONS).map(|line| line.text.clone()).collect();
    }
    let is_bare = question.options.is_empty() && question.context.is_empty();
    if is_bare && question.text.width() < SHORT_COLUMNS {
        question.context.extend(topic(&passage, asking[0], &question.sentence, summary));
    }
    Some(question)
}

/// The passage that the message closes on, and which of its sentences ask.
fn last_asking_passage(lines: &[Line]) -> Option<(Passage, Vec<usize>)> {
    let mut end = lines.len();
    let mut paragraphs_passed = 0;
    // This is the width of the prose between the current place and the next options, or the end.
    let mut remark_columns = 0;
    while end > 0 && paragraphs_passed < 3 {
        let line = &lines[end - 1];
        let start = if is_prose(line) { paragraph_start(lines, end - 1) } else { end - 1 };
        let passage = Passage::new(lines, start..end);
        let is_last = end == lines.len();
        let mut asking = Vec::new();
        if is_prose(line) {
            asking = asking_sentences(&passage, true, is_last);
            if paragraphs_passed > 0 {
                let heads_options = lines.get(end).is_some_and(Line::is_item);
                let is_for_reader = |&index: &usize| heads_options || passage.sentences[index].1.addresses_reader();
                let ends_paragraph = asking.last().is_some_and(|index| index + 1 == passage.sentences.len());
                if !ends_paragraph || remark_columns > REMARK_COLUMNS || !asking.iter().any(is_for_reader) {
                    asking.clear();
                }
            }
            // A line that only heads a list, such as "Options:", is no paragraph of its own.
            if is_last || !is_lead_in(line) || start + 1 < end {
                paragraphs_passed += 1;
                remark_columns += passage.text.width();
            }
        } else if line.kind == LineKind::Heading {
            // A heading that asks is put to the reader if options follow it. Otherwise the text below answers it.
            if lines.get(end).is_none_or(Line::is_item) && paragraphs_passed <= 1 {
                asking = asking_sentences(&passage, false, is_last);
            }
        } else if !line.is_quoted && (line.is_item() || line.kind == LineKind::Prose) {
            let is_near_end = paragraphs_passed == 0 || (paragraphs_passed == 1 && remark_columns <= REMARK_COLUMNS);
            if is_near_end && !is_option_of_a_question(lines, start) {
                asking = asking_sentences_of(line);
                // An earlier item that offers something in passing is part of a report.
                asking.retain(|&index| is_last || passage.sentences[index].1.is_question());
            }
            if line.depth == 1 && paragraphs_passed > 0 && lines[..start].last().is_none_or(|line| line.depth == 0) {
                remark_columns = 0;
            }
        }
        if !asking.is_empty() {
            return Some((passage, asking));
        }
        end = start;
    }
    None
}

/// Which sentences of a passage ask. `is_last` says that nothing follows the passage.
fn asking_sentences(passage: &Passage, is_paragraph: bool, is_last: bool) -> Vec<usize> {
    let asks = |index: &usize| {
        let sentence = &passage.sentences[*index].1;
        let is_followed = !is_last || index + 1 < passage.sentences.len();
        if sentence.is_question() {
            !(is_followed && sentence.may_be_rhetorical())
        } else {
            sentence.is_request() || (is_paragraph && sentence.is_imperative())
        }
    };
    (0..passage.sentences.len()).filter(asks).collect()
}

/// Which sentences of a list item ask. In "Tests pass? Yes." the item answers itself.
fn asking_sentences_of(item: &Line) -> Vec<usize> {
    let passage = Passage::new(std::slice::from_ref(item), 0..1);
    let mut asking = asking_sentences(&passage, false, true);
    asking.retain(|&index| index + 1 == passage.sentences.len() || passage.sentences[index].1.addresses_reader());
    asking
}

/// Whether the list that holds this line comes straight after a question, which is then the one to show.
fn is_option_of_a_question(lines: &[Line], index: usize) -> bool {
    let above = lines[..index].iter().rfind(|line| line.depth == 0 && !is_lead_in(line));
    above.is_some_and(|line| Sentence::new(&line.prose).is_question())
}

fn is_prose(line: &Line) -> bool {
    line.kind == LineKind::Prose && line.depth == 0 && !line.is_quoted
}

fn is_lead_in(line: &Line) -> bool {
    is_prose(line) && line.text.ends_with([':', '：']) && line.text.width() < 40
}

fn paragraph_start(lines: &[Line], mut index: usize) -> usize {
    while index > 0 && !lines[index].starts_block && is_prose(&lines[index - 1]) {
        index -= 1;
    }
    index
}

/// The list or table that `lines` end with.
fn trailing_list(lines: &[Line]) -> &[Line] {
    let is_outside = |line: &Line| line.depth == 0 && !matches!(line.kind, LineKind::TableRow | LineKind::Code);
    &lines[lines.iter().rposition(is_outside).map_or(0, |index| index + 1)..]
}

/// The options that come before a question. A recommendation of a paragraph or two may stand between.
fn options_before(mut before: &[Line], asks_for_choice: bool) -> Vec<String> {
    for _ in 0..if asks_for_choice { 5 } else { 1 } {
        let list = trailing_list(before);
        let is_labelled =
            |line: &Line| line.depth == 1 && matches!(&line.kind, LineKind::Item(marker) if marker != "-");
        let found = options(list.iter());
        if found.len() > 1 && (asks_for_choice || list.iter().any(is_labelled)) {
            return found;
        }
        before = &before[..(before.len() - list.len()).saturating_sub(1)];
    }
    Vec::new()
}

fn options<'a>(lines: impl Iterator<Item = &'a Line>) -> Vec<String> {
    let option = |line: &Line| match line.kind {
        LineKind::Item(_) if line.depth == 1 => Some(words::cut(&line.with_marker(), REMARK_COLUMNS)),
        LineKind::TableRow => Some(words::cut(&format!("- {}", line.text.replace(" | ", "; ")), REMARK_COLUMNS)),
        _ => None,
    };
    let mut options: Vec<_> = lines.filter_map(option).collect();
    if options.len() > MOST_OPTIONS {
        let left_out = options.drain(MOST_OPTIONS - 1..).count();
        options.push(format!("- and {left_out} more"));
    }
    options
}

/// What a question with no options is about: the sentence before it in its paragraph, or else the message's summary.
fn topic(passage: &Passage, first_asking: usize, question: &str, summary: &str) -> Option<String> {
    let earlier = passage.sentences[..first_asking].iter().map(|(range, _)| &passage.text[range.clone()]);
    // A short message's summary runs on into the question itself.
    let first = passage.text[passage.sentences[first_asking].0.clone()].trim();
    let opening = [first, question].into_iter().fold(summary, |text, asked| text.split(asked).next().unwrap_or(text));
    let opening = opening.trim_end_matches([' ', ';']);
    let mut candidates = earlier.rev().take(2).chain([opening]);
    candidates.find(|text| text.width() >= TRIVIAL_COLUMNS).map(|text| words::cut(text, REMARK_COLUMNS))
}
