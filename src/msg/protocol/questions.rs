//! A thread's questions, and which of them a reply answers.

use serde::{Deserialize, Serialize};

use super::phone_command::{self, spaced};
use super::signals::{Ask, Inbound, Via};
use super::types::{MessageId, Millis, Source};

/// How many are remembered once they are closed. A number or a quote of an older one answers nothing.
const REMEMBERED: usize = 50;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub(super) number: u32,
    #[serde(flatten)]
    pub(super) ask: Ask,
    pub(super) posted: Option<MessageId>,
    /// When we gave up finding out whether it arrived. `posted` then is only the earliest place that it can have.
    pub(super) presumed_at: Option<Millis>,
    /// The message that closed it.
    pub(super) closed: Option<MessageId>,
    /// From here on a plain reply may mean another post.
    pub(super) overtaken: Option<MessageId>,
    /// When its absence ended.
    pub(super) lapsed: Option<Millis>,
    /// A later absence has begun.
    pub(super) is_stale: bool,
    /// The watch made it from a turn's last words.
    pub(super) is_last_words: bool,
}

impl Question {
    pub fn text(&self) -> &str {
        &self.ask.text
    }

    pub fn is_posted(&self) -> bool {
        self.posted.is_some()
    }

    pub(super) fn is_open(&self) -> bool {
        self.closed.is_none() && self.lapsed.is_none()
    }

    pub(super) fn is_before(&self, mark: &MessageId) -> bool {
        self.posted.as_ref().is_some_and(|posted| posted < mark)
    }

    fn was_open(&self, mark: &MessageId, at: Millis) -> bool {
        self.is_before(mark)
            && self.closed.as_ref().is_none_or(|closed| closed > mark)
            && self.lapsed.is_none_or(|lapsed| at <= lapsed)
    }

    pub(super) fn words(&self) -> String {
        format!("{} {} {}", self.ask.text, self.ask.default.as_deref().unwrap_or_default(), self.ask.options.join(" "))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Questions {
    pub(super) last_number: u32,
    pub(super) list: Vec<Question>,
}

/// What a reply quotes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Quote {
    Nothing,
    Question(u32),
    OtherPost,
}

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Answers(u32),
    /// Any of these may be meant, or none of them.
    Unsure(Vec<u32>),
    OtherPost,
    NoQuestion,
}

impl Questions {
    pub(super) fn add(&mut self, question: Question) -> u32 {
        self.last_number += 1;
        let number = self.last_number;
        self.list.retain(|old| old.is_open() || (number - old.number) as usize <= REMEMBERED);
        self.list.push(Question { number, ..question });
        number
    }

    pub(super) fn get(&self, number: u32) -> Option<&Question> {
        self.list.iter().find(|question| question.number == number)
    }

    pub(super) fn get_mut(&mut self, number: u32) -> Option<&mut Question> {
        self.list.iter_mut().find(|question| question.number == number)
    }

    /// Unless an earlier try may be on the phone.
    pub(super) fn forget(&mut self, number: u32) {
        self.list.retain(|question| question.number != number || question.is_posted());
    }

    pub(super) fn open(&self) -> impl Iterator<Item = &Question> {
        self.list.iter().filter(|question| question.is_open())
    }

    /// Those that the phone showed as open when this was written.
    pub(super) fn open_at(&self, mark: &MessageId, at: Millis) -> Vec<&Question> {
        let mut open: Vec<_> = self.list.iter().filter(|question| question.was_open(mark, at)).collect();
        // Marks are surer than clocks: after a question of this absence, those of the last one are over.
        if self.list.iter().any(|question| !question.is_stale && question.is_before(mark)) {
            open.retain(|question| !question.is_stale);
        }
        open
    }

    /// A quote that was typed, as lines that start with `>`.
    pub(super) fn quoted_in(&self, text: &str, mark: &MessageId) -> Quote {
        let quoted: Vec<_> = text.trim_start().lines().map_while(|line| line.strip_prefix('>')).collect();
        let quoted = spaced(&quoted.join(" "));
        let is_it = |question: &&Question| {
            let (own, number) = (spaced(&question.words()), format!(" q{} ", question.number));
            own.contains(&quoted) || quoted.contains(&format!("{}{}", number.trim_end(), spaced(question.text())))
        };
        match self.list.iter().filter(|question| question.is_before(mark)).filter(is_it).collect::<Vec<_>>()[..] {
            _ if quoted.trim().is_empty() => Quote::Nothing,
            [question] => Quote::Question(question.number),
            _ => Quote::OtherPost,
        }
    }

    /// Depends only on what was so when the letter was written.
    pub(super) fn judge(&self, letter: &Inbound, text: &str, quote: Quote) -> Verdict {
        let mark = &letter.message.mark;
        let open = self.open_at(mark, letter.message.at);
        let unsure = || Verdict::Unsure(open.iter().map(|question| question.number).collect());
        let names_another =
            |open| spaced(text).split(' ').filter_map(phone_command::numbered).any(|(number, _)| number != open);
        let was_shown = |number| self.get(number).is_some_and(|question| question.is_before(mark));
        match (phone_command::numbered(text).map(|(number, _)| number), quote, &open[..]) {
            _ if letter.via == Via::All => Verdict::NoQuestion,
            (Some(number), Quote::Question(quoted), _) if number != quoted => unsure(),
            (_, Quote::Question(quoted), _) => Verdict::Answers(quoted),
            (Some(number), ..) if was_shown(number) && letter.via != Via::Contested => Verdict::Answers(number),
            (_, _, []) if letter.via != Via::Contested => Verdict::NoQuestion,
            (Some(_), ..) => unsure(),
            (None, Quote::OtherPost, _) => Verdict::OtherPost,
            (None, Quote::Nothing, [only]) if names_another(only.number) => unsure(),
            (None, Quote::Nothing, _) if letter.message.source == Source::Undated => unsure(),
            (None, Quote::Nothing, [only])
                if letter.via != Via::Contested && only.overtaken.as_ref().is_none_or(|by| by > mark) =>
            {
                Verdict::Answers(only.number)
            }
            (None, Quote::Nothing, _) => unsure(),
        }
    }
}
