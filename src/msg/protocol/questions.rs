//! A session's questions.

use super::ids::{AbsenceId, MessageId};
use super::types::{Message, Millis};

/// How many questions are remembered once they are closed. A number or a quote of an older one answers nothing.
const REMEMBERED: u32 = 50;

/// The words of a question.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ask {
    pub text: String,
    /// What the agent will do if no reply comes.
    pub default: Option<String>,
    pub options: Vec<String>,
}

/// A numbered question in a session's thread.
#[derive(Debug, Clone, PartialEq)]
pub struct Question {
    pub number: u32,
    pub ask: Ask,
    pub origin: Origin,
    /// The absence in which it was asked.
    pub absence: AbsenceId,
    /// When it was asked. For a closing question, that is when its turn ended.
    pub asked_at: Millis,
    pub posting: Posting,
    pub state: QuestionState,
    /// The first later post that a plain reply may be meant for instead.
    pub superseded_by: Option<MessageId>,
}

/// Where a question came from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Origin {
    /// The agent ran `msg ask`.
    Asked,
    /// The watch made it, from the last words of a turn or from a dialog.
    Watch,
}

/// Whether the phone shows a question.
#[derive(Debug, Clone, PartialEq)]
pub enum Posting {
    Queued,
    Posted(MessageId),
    /// We gave up finding out whether it arrived, at the time `since`. If it did, it is somewhere `after` that post.
    MaybePosted {
        after: MessageId,
        since: Millis,
    },
}

/// Whether a question still waits for its answer.
#[derive(Debug, Clone, PartialEq)]
pub enum QuestionState {
    Open,
    /// It went unanswered. A plain reply written after `at` does not answer it, but its number or a quote still does.
    Expired {
        at: Millis,
    },
    /// The message `by` answered it, or replaced its task. A reply that was written earlier may still be read later,
    /// so the time of expiry matters here too.
    Answered {
        by: MessageId,
        expired_at: Option<Millis>,
    },
}

/// All the questions that a thread remembers, oldest first.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Questions {
    pub last_number: u32,
    pub list: Vec<Question>,
}

impl Question {
    pub fn text(&self) -> &str {
        &self.ask.text
    }

    /// Its text, default and options together.
    pub(super) fn all_words(&self) -> String {
        format!("{} {} {}", self.ask.text, self.ask.default.as_deref().unwrap_or_default(), self.ask.options.join(" "))
    }

    pub fn is_open(&self) -> bool {
        self.state == QuestionState::Open
    }

    pub fn answered_by(&self) -> Option<&MessageId> {
        match &self.state {
            QuestionState::Answered { by, .. } => Some(by),
            QuestionState::Open | QuestionState::Expired { .. } => None,
        }
    }

    pub fn expired_at(&self) -> Option<Millis> {
        match self.state {
            QuestionState::Open => None,
            QuestionState::Expired { at } => Some(at),
            QuestionState::Answered { expired_at, .. } => expired_at,
        }
    }

    /// The state that the question would have if nothing had answered it.
    fn state_without_answer(&self) -> QuestionState {
        self.expired_at().map_or(QuestionState::Open, |at| QuestionState::Expired { at })
    }

    /// The earliest place that it can have on the phone.
    pub fn place(&self) -> Option<&MessageId> {
        match &self.posting {
            Posting::Queued => None,
            Posting::Posted(id) | Posting::MaybePosted { after: id, .. } => Some(id),
        }
    }

    /// Whether the phone may have shown it before that message.
    pub(super) fn is_before(&self, id: &MessageId) -> bool {
        self.place().is_some_and(|place| place < id)
    }

    /// Whether the phone showed it, with no answer yet, when that message was written.
    pub(super) fn was_unanswered_at(&self, id: &MessageId) -> bool {
        self.is_before(id) && self.answered_by().is_none_or(|answer| answer > id)
    }

    pub(super) fn expire(&mut self, at: Millis) {
        match &mut self.state {
            QuestionState::Open => self.state = QuestionState::Expired { at },
            QuestionState::Expired { .. } => {}
            QuestionState::Answered { expired_at, .. } => *expired_at = expired_at.or(Some(at)),
        }
    }
}

impl Questions {
    /// Adds an open question, and returns its number.
    pub fn add(&mut self, ask: Ask, origin: Origin, absence: AbsenceId, asked_at: Millis) -> u32 {
        self.last_number += 1;
        let number = self.last_number;
        self.list.retain(|old| old.is_open() || number - old.number <= REMEMBERED);
        self.list.push(Question {
            number,
            ask,
            origin,
            absence,
            asked_at,
            posting: Posting::Queued,
            state: QuestionState::Open,
            superseded_by: None,
        });
        number
    }

    pub fn get(&self, number: u32) -> Option<&Question> {
        self.list.iter().find(|question| question.number == number)
    }

    pub fn get_mut(&mut self, number: u32) -> Option<&mut Question> {
        self.list.iter_mut().find(|question| question.number == number)
    }

    /// The number of the latest question in these words.
    pub fn number_of(&self, text: &str) -> Option<u32> {
        self.list.iter().rfind(|question| question.text() == text).map(|question| question.number)
    }

    pub fn open(&self) -> impl Iterator<Item = &Question> {
        self.list.iter().filter(|question| question.is_open())
    }

    /// The questions that the phone showed as open when the message was written.
    pub(super) fn open_for(&self, message: &Message, current: &AbsenceId) -> Vec<&Question> {
        // Ids are surer than clocks: after a question of the current absence, those of earlier absences are over.
        let has_current = self.list.iter().any(|it| it.absence == *current && it.is_before(&message.id));
        let was_open = |question: &&Question| {
            question.was_unanswered_at(&message.id)
                && !self.had_expired(question, message)
                && (question.absence == *current || !has_current)
        };
        self.list.iter().filter(was_open).collect()
    }

    /// If the next closing question ended this one, the human can know that only once the phone shows it.
    fn had_expired(&self, question: &Question, message: &Message) -> bool {
        let Some(at) = question.expired_at() else { return false };
        let is_successor =
            |it: &&Question| it.origin == Origin::Watch && it.asked_at == at && it.number > question.number;
        match self.list.iter().find(is_successor) {
            Some(successor) => successor.is_before(&message.id) || self.had_expired(successor, message),
            None => message.at > at,
        }
    }

    /// Forgets a question whose post failed, unless an earlier try of it may be on the phone.
    pub(super) fn forget_unless_posted(&mut self, number: u32) {
        let Some(index) = self.list.iter().position(|it| it.number == number && it.place().is_none()) else { return };
        let forgotten = self.list.remove(index);
        // A closing question ends the one before it. The phone never showed the new one, so the old one is open again,
        // or ends when the new one would have.
        let was_replaced = |it: &&mut Question| {
            forgotten.origin == Origin::Watch && it.state == (QuestionState::Expired { at: forgotten.asked_at })
        };
        for replaced in self.list[..index].iter_mut().filter(was_replaced) {
            replaced.state = forgotten.state_without_answer();
        }
    }

    /// Opens again what this message answered, because the human has changed it.
    pub(super) fn undo_answer(&mut self, by: &MessageId) {
        for question in self.list.iter_mut().filter(|question| question.answered_by() == Some(by)) {
            question.state = question.state_without_answer();
        }
    }

    /// Notes that a plain reply after this post may be meant for it, and not for a question that is on the phone.
    /// Questions with the number `below` or a higher one are left alone.
    pub(super) fn supersede(&mut self, by: &MessageId, below: u32) {
        for question in self.list.iter_mut().filter(|question| question.number < below) {
            if question.superseded_by.is_none() && question.place().is_some() {
                question.superseded_by = Some(by.clone());
            }
        }
    }
}
