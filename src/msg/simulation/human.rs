//! The human. They know only what the phone shows, and keep a record of what they meant.

use crate::msg::protocol::types::{Message, MessageId};

#[derive(Debug)]
pub enum Meant {
    /// Beyond doubt is by number or quote, or as the only question that was ever asked there.
    Question {
        text: String,
        is_beyond_doubt: bool,
    },
    NoQuestion,
}

#[derive(Debug)]
pub struct Written {
    pub mark: MessageId,
    pub meant: Meant,
    pub absence: usize,
    pub steers: bool,
}

struct Seen {
    session: String,
    number: String,
    text: String,
    mark: MessageId,
    absence: usize,
    /// They take it as answered.
    is_spent: bool,
    /// They answered it by its number or a quote.
    is_settled: bool,
}

#[derive(Default)]
pub struct Human {
    pub written: Vec<Written>,
    /// Counts departures.
    pub absence: usize,
    questions: Vec<Seen>,
    /// Each session that has posted, its thread, and the last absence in which it did.
    threads: Vec<(String, Option<MessageId>, usize)>,
    /// The sessions whose last ringing post is a dialog.
    at_dialog: Vec<String>,
}

impl Human {
    pub fn see(&mut self, session: &str, root: Option<MessageId>, mark: &MessageId, post: &str) {
        self.threads.retain(|(known, ..)| known != session);
        self.threads.push((session.into(), root, self.absence));
        if let Some((number, rest)) = post.strip_prefix(&format!("🤖 {session} Q")).and_then(|it| it.split_once(": "))
        {
            let (session, number, text): (_, _, String) =
                (session.to_owned(), number.into(), rest[..=rest.find('?').unwrap()].into());
            if self.questions.iter().any(|seen| seen.text == text) {
                return;
            }
            self.at_dialog.retain(|known| *known != session);
            self.questions.push(Seen {
                session,
                number,
                text,
                mark: mark.clone(),
                absence: self.absence,
                is_spent: false,
                is_settled: false,
            });
        } else if post.starts_with("🤖 at a dialog") {
            self.at_dialog.push(session.into());
        }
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
    ) -> Option<(Option<MessageId>, Message)> {
        let (session, root, last_active) = rng.choice(&self.threads)?.clone();
        let own = || (0..self.questions.len()).filter(|&it| self.questions[it].session == session);
        let (all, current): (Vec<_>, Vec<_>) =
            (own().collect(), own().filter(|&it| self.questions[it].absence == self.absence).collect());
        let open: Vec<_> = current.iter().copied().filter(|&it| !self.questions[it].is_spent).collect();
        let (mut place, mut meant) = (root.clone(), Meant::NoQuestion);
        message.text = format!("yes {}", self.written.len());
        match rng.u8(..20) {
            0 | 1 => message.text = (*rng.choice(&["pause", "resume"])?).into(),
            2 if rng.u8(..3) == 0 => message.text = "stop".into(),
            3 if self.at_dialog.contains(&session) => {}
            4 | 5 if current.iter().all(|&it| self.questions[it].is_settled) => {}
            6..12 => {
                let question = &mut self.questions[*rng.choice(&all)?];
                match rng.bool() {
                    true => message.text = format!("q{} {}", question.number, message.text),
                    false => message.quotes = Some(question.mark.clone()),
                }
                (question.is_spent, question.is_settled) = (true, is_clear);
                meant = Meant::Question { text: question.text.clone(), is_beyond_doubt: is_clear };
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
        if place.is_none() && (needs_name || rng.bool()) {
            message.text = format!("{session}: {}", message.text);
        }
        let steers = message.text.ends_with("pause") || message.text.ends_with("resume");
        self.written.push(Written { mark: message.mark.clone(), meant, absence: self.absence, steers });
        Some((place, message))
    }
}
