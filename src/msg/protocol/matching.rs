//! Which question a reply answers. The result depends only on what was so when the reply was written.

use super::conversation::{Inbound, Via};
use super::ids::AbsenceId;
use super::phone_command::{self, spaced};
use super::questions::{Question, Questions};
use super::types::{Message, Source};

/// What a reply quotes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Quote {
    Nothing,
    Question(u32),
    OtherPost,
}

/// What a reply answers.
#[derive(Debug, PartialEq)]
pub enum Match {
    Question(u32),
    /// Any of these questions may be meant, or none of them.
    Unsure(Vec<u32>),
    /// A question is open, but the reply is about another post.
    OtherPost,
    NoQuestion,
}

/// Reads a quote that the human typed, as lines that start with `>`.
pub fn typed_quote(questions: &Questions, message: &Message) -> Quote {
    let lines: Vec<_> = message.text.trim_start().lines().map_while(|line| line.strip_prefix('>')).collect();
    let quoted = spaced(&lines.join(" "));
    if quoted.trim().is_empty() {
        return Quote::Nothing;
    }
    let is_quoted = |question: &&Question| {
        let as_posted = format!(" q{}{}", question.number, spaced(question.text()));
        question.is_before(&message.id)
            && (spaced(&question.all_words()).contains(&quoted) || quoted.contains(&as_posted))
    };
    match questions.list.iter().filter(is_quoted).collect::<Vec<_>>()[..] {
        [question] => Quote::Question(question.number),
        _ => Quote::OtherPost,
    }
}

/// Matches `text`, which is the whole of the message or one of several numbered answers in it.
pub fn match_reply(questions: &Questions, current: &AbsenceId, inbound: &Inbound, text: &str, quote: Quote) -> Match {
    if inbound.via == Via::All {
        return Match::NoQuestion;
    }
    let message = &inbound.message;
    let open = questions.open_for(message, current);
    let unsure = || Match::Unsure(open.iter().map(|question| question.number).collect());
    let is_contested = inbound.via == Via::Contested;
    let was_shown = |number| questions.get(number).is_some_and(|question| question.is_before(&message.id));
    let number = phone_command::numbered(text).map(|(number, _)| number);

    match (number, quote, &open[..]) {
        (Some(number), Quote::Question(quoted), _) if number != quoted => unsure(),
        (_, Quote::Question(quoted), _) => Match::Question(quoted),
        (Some(number), _, _) if was_shown(number) && !is_contested => Match::Question(number),
        (_, _, []) if !is_contested => Match::NoQuestion,
        (None, Quote::OtherPost, _) => Match::OtherPost,
        (None, Quote::Nothing, [only]) if !is_contested && takes_plain_reply(only, message, text) => {
            Match::Question(only.number)
        }
        _ => unsure(),
    }
}

/// Whether a reply with no number and no quote can only be meant for this question, which is the only open one.
fn takes_plain_reply(question: &Question, message: &Message, text: &str) -> bool {
    let mentions_another =
        spaced(text).split(' ').filter_map(phone_command::numbered).any(|(number, _)| number != question.number);
    let is_superseded = question.superseded_by.as_ref().is_some_and(|later_post| *later_post <= message.id);
    !mentions_another && !is_superseded && message.source != Source::Undated
}
