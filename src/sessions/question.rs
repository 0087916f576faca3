//! Finds the question that a message closes on, and what that question is about.
//!
//! A message asks if its last paragraph of prose has a question or a request. Lists, tables, code, quotations and
//! headings after that paragraph are not prose, though a list's items can ask too. A paragraph or two further back
//! also count, if they end on a question to the reader and only options or a short remark follow them.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::lines::{HIDDEN, Line, LineKind};
use super::options::{self, trailing_list};
use super::sentence::Sentence;
use super::words;

/// A question narrower than this seldom says what it is about.
const SHORT_COLUMNS: usize = 120;
/// How much of a remark may follow a question, and how much of its topic is shown with it.
const REMARK_COLUMNS: usize = 200;
/// Words such as "Done." are narrower than this, and tell nothing about a question.
const TRIVIAL_COLUMNS: usize = 13;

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

    /// The question that these sentences of the passage ask.
    fn question(&self, asking: &[usize]) -> Option<ClosingQuestion> {
        let start = self.sentences[*asking.first()?].0.start;
        let end = self.sentences[*asking.last()?].0.end;
        let remark = self.text[end..].trim_end();
        let keeps_remark = remark.width() <= REMARK_COLUMNS && !remark.ends_with([':', '：']);
        let mut question =
            ClosingQuestion::plain(self.text[start..if keeps_remark { self.text.len() } else { end }].trim());
        let main = asking.iter().find(|&&index| self.sentences[index].1.is_question()).or(asking.first())?;
        question.sentence = self.text[self.sentences[*main].0.clone()].trim().into();
        Some(question)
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
    let mut question = passage.question(&asking)?;
    let before = &lines[..passage.lines.start];
    let after = &lines[passage.lines.end..];
    if lines[passage.lines.start].is_item() {
        // The question is an item of a list, whose earlier items may be questions too.
        let earlier = trailing_list(before).iter().filter(|line| !asking_sentences_of_item(line).is_empty());
        let questions: Vec<_> = earlier.chain(&lines[passage.lines.clone()]).map(|line| line.text.as_str()).collect();
        if let [first, _, ..] = questions[..] {
            question.sentence = first.into();
            question.text = questions.join(" ");
        }
    } else {
        question.options = options::after(after);
        if question.options.is_empty() {
            let asks_for_choice = asking.iter().any(|&index| passage.sentences[index].1.asks_for_choice());
            question.options = options::before(before, asks_for_choice);
        }
    }
    if question.options.is_empty() {
        let code = after.iter().take_while(|line| line.kind == LineKind::Code);
        question.context = code.map(|line| line.text.clone()).collect();
        if question.context.is_empty() && question.text.width() < SHORT_COLUMNS {
            let lead_up = &passage.text[..passage.sentences[asking[0]].0.start];
            question.context.extend(topic(lead_up, before, summary, &question));
        }
    }
    Some(question)
}

/// The passage that the message closes on, and which of its sentences ask. This walks back from the end.
fn last_asking_passage(lines: &[Line]) -> Option<(Passage, Vec<usize>)> {
    let mut end = lines.len();
    let mut paragraphs_passed = 0;
    // This is the width of the prose between the current place and the next list, or the end.
    let mut remark_columns = 0;
    while end > 0 && paragraphs_passed < 3 {
        let line = &lines[end - 1];
        let start = if line.is_prose() { paragraph_start(lines, end - 1) } else { end - 1 };
        let passage = Passage::new(lines, start..end);
        let next = lines.get(end);
        let is_near_end = paragraphs_passed == 0 || (paragraphs_passed == 1 && remark_columns <= REMARK_COLUMNS);
        let asking = match line.kind {
            _ if line.is_quoted => Vec::new(),
            LineKind::Prose if line.depth == 0 && paragraphs_passed == 0 => {
                asking_sentences(&passage, true, next.is_none())
            }
            LineKind::Prose if line.depth == 0 && remark_columns <= REMARK_COLUMNS => {
                asking_sentences_of_earlier_paragraph(&passage, next.is_some_and(Line::is_item))
            }
            // A heading that asks is put to the reader only if options follow it. Otherwise the text below answers it.
            LineKind::Heading if paragraphs_passed <= 1 && next.is_none_or(Line::is_item) => {
                asking_sentences(&passage, false, next.is_none())
            }
            LineKind::Item(_) | LineKind::Prose
                if line.depth > 0 && is_near_end && !is_option_of_a_question(lines, start) =>
            {
                let mut asking = asking_sentences_of_item(line);
                // An earlier item that offers something in passing is part of a report.
                asking.retain(|&index| next.is_none() || passage.sentences[index].1.is_question());
                asking
            }
            _ => Vec::new(),
        };
        if !asking.is_empty() {
            return Some((passage, asking));
        }
        // A line that only heads a list, such as "Options:", is no paragraph of its own.
        let is_only_lead_in = line.is_lead_in() && start + 1 == end && next.is_some();
        if line.is_prose() && !is_only_lead_in {
            paragraphs_passed += 1;
            remark_columns += passage.text.width();
        } else if line.is_item() && lines[..start].last().is_none_or(|above| above.depth == 0) {
            remark_columns = 0;
        }
        end = start;
    }
    None
}

/// A paragraph before the last asks only if it ends on a question to the reader.
fn asking_sentences_of_earlier_paragraph(passage: &Passage, heads_list: bool) -> Vec<usize> {
    let asking = asking_sentences(passage, true, false);
    let ends_paragraph = asking.last().is_some_and(|index| index + 1 == passage.sentences.len());
    let is_for_reader = heads_list || asking.iter().any(|&index| passage.sentences[index].1.addresses_reader());
    if ends_paragraph && is_for_reader { asking } else { Vec::new() }
}

/// Which sentences of a passage ask. `is_last` says that nothing follows the passage.
fn asking_sentences(passage: &Passage, is_paragraph: bool, is_last: bool) -> Vec<usize> {
    let asks = |index: &usize| {
        let sentence = &passage.sentences[*index].1;
        let is_followed = !is_last || index + 1 < passage.sentences.len();
        if sentence.is_question() {
            let is_answered = passage.sentences.get(index + 1).is_some_and(|(_, next)| next.is_bare_answer());
            !(is_answered || (is_followed && sentence.may_be_rhetorical()))
        } else {
            sentence.is_request() || (is_paragraph && sentence.is_imperative())
        }
    };
    (0..passage.sentences.len()).filter(asks).collect()
}

/// Which sentences of a list item ask. In "Tests pass? Yes." the item answers itself.
fn asking_sentences_of_item(item: &Line) -> Vec<usize> {
    let passage = Passage::new(std::slice::from_ref(item), 0..1);
    let mut asking = asking_sentences(&passage, false, true);
    asking.retain(|&index| index + 1 == passage.sentences.len() || passage.sentences[index].1.addresses_reader());
    asking
}

/// Whether the list that holds this line comes straight after a question, which is then the one to show.
fn is_option_of_a_question(lines: &[Line], index: usize) -> bool {
    let above = lines[..index].iter().rfind(|line| line.depth == 0 && !line.is_lead_in());
    above.is_some_and(|line| Sentence::new(&line.prose).is_question())
}

fn paragraph_start(lines: &[Line], mut index: usize) -> usize {
    while index > 0 && !lines[index].starts_block && lines[index - 1].is_prose() {
        index -= 1;
    }
    index
}

/// What a question with no options is about. That is the first of these to say enough: the words that lead up to it in
/// its paragraph, the paragraph before it, and the message's summary.
fn topic(lead_up: &str, before: &[Line], summary: &str, question: &ClosingQuestion) -> Option<String> {
    let previous_paragraph = match before.last() {
        Some(line) if line.is_prose() && !line.is_lead_in() => line.text.as_str(),
        _ => "",
    };
    // A short message's summary runs on into the question itself.
    let question_start: String = question.text.chars().take(TRIVIAL_COLUMNS).collect();
    let opening = summary.split(&question_start).next().unwrap_or_default().trim_end_matches([' ', ';']);
    let candidates = [last_sentences(lead_up), last_sentences(previous_paragraph), opening];
    let topic = candidates.into_iter().find(|text| text.width() >= TRIVIAL_COLUMNS)?;
    Some(words::cut(topic, REMARK_COLUMNS))
}

/// The last sentence of some words, and the one before it if both are short.
fn last_sentences(text: &str) -> &str {
    let text = text.trim();
    let starts = words::sentences(text).into_iter().map(|sentence| sentence.start);
    let tails: Vec<_> = starts.rev().take(2).map(|start| &text[start..]).collect();
    tails.iter().rfind(|tail| tail.width() <= REMARK_COLUMNS).or(tails.first()).unwrap_or(&"")
}
