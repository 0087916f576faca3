//! What the human's messages do to a session's thread.

use super::format::{self, short};
use super::inbox::{Pace, Reply, ReplyKind};
use super::outbox::{Author, Role};
use super::phone_command::{self, Command, HELP};
use super::questions::{Quote, Verdict};
use super::signals::{Context, Inbound, Via};
use super::thread::{Status, Thread};
use super::types::{MessageId, Source};
use crate::sys::text;

const UNREADABLE: &str =
    "[The human sent an attachment, or a message that could not be decoded. Ask for it as plain text.]";

impl Thread {
    /// Judges the letters, unless that depends on a post in doubt.
    pub(super) fn hear(&mut self, moment: &Context) {
        while self.label.is_some() && !self.outbox.has_doubt() {
            let Some(letter) = self.letters.pop_front() else { break };
            self.backoff = 0;
            let Some((text, quote)) = self.read(&letter) else {
                self.lost_tap().filter(|_| moment.away.is_some()).inspect(|said| self.aside(said));
                continue;
            };
            let said: Vec<_> = match self.command(&letter, &text) {
                Some(command) => self.obey(command, &letter, moment).into_iter().collect(),
                None => (phone_command::pieces(&text).into_iter())
                    .filter_map(|piece| self.take_words(&letter, piece, quote, moment))
                    .collect(),
            };
            // The main chat answers once for all.
            for said in said.iter().filter(|_| moment.away.is_some() && !letter.is_stale && letter.via != Via::All) {
                let needs_name = letter.via == Via::Name && !said.starts_with(self.label());
                let lead = if needs_name { format!("{}: ", format::name(self.label())) } else { String::new() };
                self.aside(&(lead + said));
            }
            if self.status != Status::Paused || moment.away.is_none() {
                self.inbox.release(moment.now);
            }
        }
    }

    /// Its words and what it quotes, or `None` for a tap on a button that we never made.
    fn read(&self, letter: &Inbound) -> Option<(String, Quote)> {
        let message = &letter.message;
        let quote = match message.quotes.as_ref().map(|mark| self.outbox.role_of(mark)) {
            Some(Some(Role::Question(number))) if self.questions.get(number).is_some() => Quote::Question(number),
            // The name says who is meant, whichever post of the main chat it was typed under.
            Some(None) if letter.via == Via::Name => Quote::Nothing,
            Some(_) => Quote::OtherPost,
            None => self.questions.quoted_in(&message.text, &message.mark),
        };
        match (message.source, quote) {
            (Source::Tap(option), Quote::Question(number)) => {
                Some((self.questions.get(number)?.ask.options.get(option)?.clone(), quote))
            }
            (Source::Tap(_), _) => None,
            _ => Some((message.text.clone(), quote)),
        }
    }

    fn command(&self, letter: &Inbound, text: &str) -> Option<Command> {
        let command = Command::of(&letter.message)?;
        let open = self.questions.open_at(&letter.message.mark, letter.message.at);
        // Or a pause would hold the very word that ends it.
        let is_needed = letter.via == Via::All || (command == Command::Resume && self.status == Status::Paused);
        (is_needed || !open.iter().any(|question| command.could_answer(text, &question.words()))).then_some(command)
    }

    /// Returns what the binary says back.
    fn take_words(&mut self, letter: &Inbound, text: &str, quote: Quote, moment: &Context) -> Option<String> {
        let mut reply = Reply { text: text.into(), ..reply_to(letter, ReplyKind::Text) };
        let is_tap = matches!(letter.message.source, Source::Tap(_));
        let number_alone = phone_command::numbered(text).filter(|(_, words)| words.is_empty() && !is_tap);
        let mut verdict = match quote {
            Quote::Question(number) if is_tap => Verdict::Answers(number),
            _ if text.trim().is_empty() || letter.message.source == Source::Shared => Verdict::NoQuestion,
            _ => self.questions.judge(letter, text, quote),
        };
        let mut said = None;
        if let (Some((number, _)), Verdict::Answers(_)) = (number_alone, &verdict) {
            // It is the answer to "which question?", or else it says nothing.
            match self.unsure.take().filter(|(_, meant)| meant.contains(&number)) {
                Some((words, _)) => reply.text = words,
                None => {
                    verdict = Verdict::NoQuestion;
                    said = Some(format!("Put your answer after the number, as in: q{number} yes"));
                }
            }
        }
        match verdict {
            Verdict::Answers(number) => self.answer(number, &mut reply),
            Verdict::Unsure(meant) => {
                reply.ambiguous = true;
                said = self.which(letter, text, &meant);
                self.unsure = Some((text.into(), meant));
            }
            Verdict::OtherPost => reply.before_question = true,
            Verdict::NoQuestion if text.trim().is_empty() => reply.text = UNREADABLE.into(),
            Verdict::NoQuestion => {}
        }
        let has_end = self.inbox.unread().any(|unread| unread.kind == ReplyKind::End);
        if self.status.is_over() && moment.is_watched && !has_end && !reply.stale && letter.via != Via::All {
            self.status = Status::Open;
        }
        if self.status == Status::Paused {
            said.get_or_insert_with(|| "Held until you say resume.".into());
        }
        self.inbox.held.push(reply);
        said
    }

    fn answer(&mut self, number: u32, reply: &mut Reply) {
        let has_open = self.questions.open().next().is_some();
        let Some(question) = self.questions.get(number) else { return };
        reply.answers = Some((number, question.text().into()));
        reply.before_question = has_open && !question.is_open();
        reply.stale |= question.is_stale;
        self.unsure = None;
        self.close_question(number, &reply.mark);
    }

    fn close_question(&mut self, number: u32, by: &MessageId) {
        let Some(question) = self.questions.get_mut(number).filter(|question| question.closed.is_none()) else {
            return;
        };
        question.closed = Some(by.clone());
        if !question.ask.options.is_empty() {
            self.outbox.remove_buttons(number);
        }
    }

    fn which(&self, letter: &Inbound, text: &str, meant: &[u32]) -> Option<String> {
        let name =
            if letter.via == Via::Contested { format!("{}: ", format::name(self.label())) } else { String::new() };
        if meant.is_empty() {
            let words = text::one_line(text, 60);
            return Some(format!(
                "Which session is \"{words}\" for? It answers no question. Start with the name, as in: NAME: {words}"
            ));
        }
        let line = |question: &_| Some(format!("\nQ{question}: {}", short(self.questions.get(*question)?.text())));
        Some(format!(
            "Which question is \"{}\" for? It counts for none yet. Start with the number, as in: {name}q{} {}{}",
            text::one_line(text, 60),
            meant.last()?,
            text::one_line(phone_command::numbered(text).map_or(text, |(_, words)| words), 20),
            meant.iter().filter_map(line).collect::<String>(),
        ))
    }

    /// Returns the acknowledgement.
    fn obey(&mut self, command: Command, letter: &Inbound, moment: &Context) -> Option<String> {
        let mut reply = reply_to(letter, ReplyKind::Text);
        reply.stops = command == Command::Stop;
        reply.kind = match &command {
            Command::Pause => ReplyKind::Pause,
            Command::Resume => ReplyKind::Resume,
            Command::End | Command::Stop => ReplyKind::End,
            Command::Switch(task) => {
                reply.text.clone_from(task);
                ReplyKind::Switch
            }
            Command::Status => return Some(self.status_line()),
            Command::Log if self.log.is_empty() => return Some("Nothing has been posted yet.".into()),
            Command::Log => return Some(self.log.iter().fold("Last posts:".into(), |all, post| all + "\n• " + post)),
            Command::Help => return Some(format!("{HELP}\nTo answer one of several questions, start with q1, q2…")),
            Command::Faster | Command::Slower => return Some(self.set_pace(&command, moment).into()),
        };
        let steers = matches!(reply.kind, ReplyKind::Pause | ReplyKind::Resume);
        if steers && reply.mark < self.steered {
            return None;
        } else if steers {
            self.steered.clone_from(&reply.mark);
        }
        // If the human has had the keyboard since, it is only news.
        let said = (!letter.is_stale).then(|| self.carry_out(command, &reply.mark));
        if steers {
            self.inbox.deliver(reply, moment.now)
        } else {
            self.inbox.held.push(reply)
        }
        said.map(Into::into)
    }

    fn carry_out(&mut self, command: Command, mark: &MessageId) -> &'static str {
        let (status, said) = match command {
            Command::Stop => (Status::Ended, "Closed, and the session is told to stop. You are still marked away."),
            Command::End => (Status::Ended, "Closed: nobody is listening here now. You are still marked away."),
            _ if self.status == Status::Ended => (Status::Ended, "This thread is closed, but that is passed on."),
            Command::Pause => (Status::Paused, "Paused. Other replies are held until you say resume."),
            Command::Resume => (Status::Open, "Resumed."),
            _ => (self.status, "That is the new task. Earlier questions are closed."),
        };
        if let Command::Switch(task) = command {
            let earlier = self.questions.open().filter(|question| question.is_before(mark));
            for number in earlier.map(|question| question.number).collect::<Vec<_>>() {
                self.close_question(number, mark);
            }
            self.task = Some(task);
        }
        self.status = status;
        said
    }

    fn set_pace(&mut self, command: &Command, moment: &Context) -> &'static str {
        self.pace = if *command == Command::Faster { Pace::Faster } else { Pace::Slower };
        self.inbox.news.new_pace = Some(self.pace);
        match self.pace {
            _ if moment.is_watched => "The watch is listening, so replies already arrive within seconds.",
            Pace::Faster => "Faster: the session is told to listen all the time.",
            _ => "Slower: the session is told to look every 30 minutes.",
        }
    }

    fn status_line(&self) -> String {
        let task = self.task.as_deref().map(|task| format!("\nTask: {}", short(task))).unwrap_or_default();
        let open: Vec<_> =
            self.questions.open().map(|open| format!("Q{}: {}", open.number, short(open.text()))).collect();
        let doing = match (self.status, self.log.back()) {
            (Status::Paused, _) => "Paused until you say resume.".into(),
            _ if !open.is_empty() => format!("Waiting on {}", open.join("\n")),
            (status, post) => {
                let post = post.map_or("No milestone yet.".into(), |post| format!("Last post: {post}"));
                format!("{} {post}", if status.is_over() { "Closed." } else { "Listening." })
            }
        };
        format!("{}{task}\n{doing}", self.label())
    }

    /// Says why what is unread has not been read.
    pub(super) fn explain(&mut self, why: &str) {
        if !std::mem::replace(&mut self.inbox.is_explained, true) {
            self.outbox.queue(format::posts(why, false), Role::Aside, Author::Earlier);
        }
    }
}

pub(super) fn reply_to(letter: &Inbound, kind: ReplyKind) -> Reply {
    let message = letter.message.clone();
    let (text, at, mark, attachments) = (message.text, message.at, message.mark, message.attachments);
    Reply { kind, text, at, mark, attachments, stale: letter.is_stale, ..Reply::default() }
}
