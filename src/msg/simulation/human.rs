//! The human. They know only what the phone shows, and keep a record of what they meant.

use crate::msg::protocol::ids::{MessageId, ThreadId};
use crate::msg::protocol::types::{EDITED, Message, Source};

/// Every closing question has these words.
pub const GO_AHEAD: &str = "Shall I go ahead?";

/// What tells a question from every other.
pub fn question_key(session: &str, number: &str, text: &str) -> String {
    if text == GO_AHEAD { format!("{session} Q{number}") } else { text.into() }
}

/// What the human meant a message for.
#[derive(Debug)]
pub enum Meant {
    /// An answer is beyond doubt if it has a number or a quote, or if no other question was ever asked there.
    Question {
        text: String,
        is_beyond_doubt: bool,
    },
    NoQuestion,
}

/// One message in the human's own record.
#[derive(Debug)]
pub struct Written {
    pub id: MessageId,
    pub meant: Meant,
    pub absence: usize,
    pub was_away: bool,
    pub is_pause_or_resume: bool,
    pub text: String,
    pub edit_of: Option<MessageId>,
    /// It must reach no session but this one.
    pub only_for: Option<String>,
}

struct Seen {
    session: String,
    number: String,
    text: String,
    id: MessageId,
    absence: usize,
    /// They take it as answered.
    is_spent: bool,
    /// They answered it by its number or a quote.
    is_settled: bool,
}

/// The person who holds the phone.
#[derive(Default)]
pub struct Human {
    pub written: Vec<Written>,
    /// Counts departures.
    pub absence: usize,
    questions: Vec<Seen>,
    /// Each session that has posted, its thread, and the last absence in which it did.
    threads: Vec<(String, Option<ThreadId>, usize)>,
    /// The sessions whose last question has been followed by a dialog or a later turn.
    at_dialog: Vec<String>,
    /// The newest post, unless that is a question or is in the main chat.
    newest_other_post: Option<MessageId>,
    /// Where their last message went, if it was plain words in a thread.
    last_plain_place: Option<ThreadId>,
}

impl Human {
    pub fn see(&mut self, session: &str, thread: Option<ThreadId>, id: &MessageId, post: &str) {
        self.newest_other_post = None;
        if session.is_empty() {
            return;
        }
        self.threads.retain(|(known, ..)| known != session);
        self.threads.push((session.into(), thread, self.absence));
        if let Some((number, rest)) = post.strip_prefix(&format!("🤖 {session} Q")).and_then(|it| it.split_once(": "))
        {
            let text = question_key(session, number, &rest[..=rest.find('?').unwrap()]);
            let (session, number) = (session.to_owned(), number.into());
            if self.questions.iter().any(|seen| seen.text == text) {
                return;
            }
            self.at_dialog.retain(|known| *known != session);
            // A closing question takes the place of the one before.
            if rest.starts_with(GO_AHEAD) {
                for earlier in self.questions.iter_mut().filter(|seen| seen.text.starts_with(&format!("{session} Q"))) {
                    earlier.is_spent = true;
                }
            }
            self.questions.push(Seen {
                session,
                number,
                text,
                id: id.clone(),
                absence: self.absence,
                is_spent: false,
                is_settled: false,
            });
            return;
        }
        self.newest_other_post = Some(id.clone());
        if post.starts_with("🤖 at a dialog") || self.is_later_turn(session, post) {
            self.at_dialog.push(session.into());
        }
    }

    /// After an outage a question goes ahead of a turn that ended before it was asked.
    fn is_later_turn(&self, session: &str, post: &str) -> bool {
        let serial = |text: &str| text.split([' ', '?']).find_map(|word| word.parse::<usize>().ok());
        let mut own = self.questions.iter().filter(|seen| seen.session == session);
        post.contains(": turn ") && own.all(|seen| serial(&seen.text) < serial(post))
    }

    /// Changes the words of their last message.
    fn edit(&mut self, mut message: Message, is_away: bool) -> Option<(Option<ThreadId>, Message)> {
        let place = self.last_plain_place.take()?;
        let text = format!("no {}", self.written.len());
        message.edit_of = Some(self.written.last()?.id.clone());
        (message.text, message.source) = (format!("{text}{EDITED}"), Source::Shared);
        self.written.push(Written {
            id: message.id.clone(),
            meant: Meant::NoQuestion,
            absence: self.absence,
            was_away: is_away,
            is_pause_or_resume: false,
            text,
            edit_of: message.edit_of.clone(),
            only_for: None,
        });
        Some((Some(place), message))
    }

    pub fn has_meant(&self, question: &str) -> bool {
        self.written.iter().any(|it| matches!(&it.meant, Meant::Question { text, .. } if text == question))
    }

    /// Returns the thread that it is typed in, or `None` for the main chat. `is_clear` says that no post was unknowable.
    pub fn write(
        &mut self,
        rng: &mut fastrand::Rng,
        mut message: Message,
        is_clear: bool,
        is_away: bool,
    ) -> Option<(Option<ThreadId>, Message)> {
        let (session, thread, last_active) = rng.choice(&self.threads)?.clone();
        let own = || (0..self.questions.len()).filter(|&it| self.questions[it].session == session);
        let (all, current): (Vec<_>, Vec<_>) =
            (own().collect(), own().filter(|&it| self.questions[it].absence == self.absence).collect());
        let open: Vec<_> = current.iter().copied().filter(|&it| !self.questions[it].is_spent).collect();
        let (mut place, mut meant) = (thread.clone(), Meant::NoQuestion);
        message.text = format!("yes {}", self.written.len());
        let mut only_for = None;
        match rng.u8(..24) {
            20 | 21 => return self.edit(message, is_away),
            22 => {
                (place, only_for) = (None, Some("gone".to_owned()));
                message.text = format!("gone: {}", message.text);
            }
            // They answer in an Android notification, which quotes the newest post.
            23 => {
                let question = &mut self.questions[*open.last()?];
                let is_news = self.written.last().is_none_or(|last| last.id < question.id);
                if !(thread.is_some() && is_news && is_clear && is_away && question.text.starts_with("question")) {
                    return None;
                }
                (message.quotes, message.is_quote_doubtful) = (Some(self.newest_other_post.clone()?), true);
                question.is_spent = open.len() == 1;
                meant = Meant::Question { text: question.text.clone(), is_beyond_doubt: false };
                (place, only_for) = (None, Some(session.clone()));
            }
            0 | 1 => message.text = (*rng.choice(&["pause", "resume"])?).into(),
            2 if rng.u8(..3) == 0 => message.text = "stop".into(),
            3 if self.at_dialog.contains(&session) => {}
            4 | 5 if current.iter().all(|&it| self.questions[it].is_settled) => {}
            6..12 => {
                let question = &mut self.questions[*rng.choice(&all)?];
                if rng.bool() {
                    message.text = format!("q{} {}", question.number, message.text);
                } else {
                    message.quotes = Some(question.id.clone());
                }
                (question.is_spent, question.is_settled) = (true, is_clear);
                // In the main chat, a name reaches only a session that has posted in this absence.
                let can_be_reached = place.is_some() || last_active == self.absence;
                meant = Meant::Question { text: question.text.clone(), is_beyond_doubt: is_clear && can_be_reached };
            }
            _ => {
                let chosen = *rng.choice(&open)?;
                if last_active == self.absence && rng.u8(..4) == 0 {
                    place = None;
                }
                let is_only = all.len() == 1 && place.is_some() && !self.at_dialog.contains(&session);
                self.questions[chosen].is_spent = open.len() == 1;
                meant = Meant::Question {
                    text: self.questions[chosen].text.clone(),
                    is_beyond_doubt: is_clear && is_away && is_only,
                };
            }
        }
        // With no name, the main chat is only for a plain answer to a question of this absence.
        let needs_name = message.text.starts_with('q') || matches!(meant, Meant::NoQuestion);
        if place.is_none() && only_for.is_none() && (needs_name || rng.bool()) {
            message.text = format!("{session}: {}", message.text);
        }
        let is_pause_or_resume = message.text.ends_with("pause") || message.text.ends_with("resume");
        self.last_plain_place = place.clone().filter(|_| message.text.starts_with("yes"));
        self.written.push(Written {
            text: message.text.clone(),
            edit_of: None,
            only_for,
            id: message.id.clone(),
            meant,
            absence: self.absence,
            was_away: is_away,
            is_pause_or_resume,
        });
        Some((place, message))
    }
}
