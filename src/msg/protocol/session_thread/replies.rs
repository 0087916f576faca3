//! What the human's messages do to a session's thread.
//!
//! A message first waits in `conversation.pending`. `match_pending` then either carries it out as a command, or turns it
//! into a [`Reply`] that names the question which it answers. That result never changes afterwards.

use super::{SessionThread, Status, UnsureReply};
use crate::msg::protocol::absence::Context;
use crate::msg::protocol::conversation::{Inbound, Via};
use crate::msg::protocol::ids::MessageId;
use crate::msg::protocol::inbox::{AnsweredQuestion, Reply, ReplyKind};
use crate::msg::protocol::matching::{self, Match, Quote};
use crate::msg::protocol::outbox::{Role, remember};
use crate::msg::protocol::questions::{Posting, QuestionState};
use crate::msg::protocol::types::{Cursor, Message, Source};
use crate::msg::protocol::{format, phone_command};
use crate::sys::text;

const REMEMBERED_FORWARDS: usize = 20;
const UNREADABLE: &str =
    "[The human sent an attachment, or a message that could not be decoded. Ask for it as plain text.]";

impl SessionThread {
    /// Takes the messages of one read of this thread, and the cursor that is past them.
    pub fn receive(&mut self, messages: Vec<Message>, cursor: Cursor, context: &Context) {
        self.conversation.cursor = cursor;
        for message in messages {
            if message.source != Source::Ours {
                self.conversation.add_pending(message);
            } else if !self.knows_own_post(&message) {
                // A plain "yes" after a post that we know nothing of may be meant for that post.
                self.questions.supersede(&message.id);
            }
        }
        self.match_pending(context);
    }

    /// Takes a message that the main chat has routed to this session.
    pub fn forward(&mut self, mut inbound: Inbound, context: &Context) {
        if self.forwarded.contains(&inbound.message.id) {
            return;
        }
        remember(&mut self.forwarded, inbound.message.id.clone(), REMEMBERED_FORWARDS);
        // After a return, a thread that took no part in the last absence can still be given one of its messages.
        if context.latest_absence().is_some_and(|(latest, _)| *latest == inbound.absence) {
            inbound.absence = self.absence_id().clone();
        }
        self.conversation.pending.push_back(inbound);
        self.match_pending(context);
    }

    /// What to say about a tap on a post that we do not know. It can be the first copy of a question that was sent again.
    pub fn lost_tap_advice(&self) -> Option<&'static str> {
        let was_repeated = self.questions.open().any(|it| matches!(it.posting, Posting::MaybePosted { .. }));
        was_repeated.then_some(
            "That tap did not count. Tap the later copy of the question, or type your answer after its number.",
        )
    }

    fn knows_own_post(&self, message: &Message) -> bool {
        let in_doubt = self.conversation.outbox.in_doubt();
        self.has_posted(&message.id) || in_doubt.is_some_and(|queued| message.text.starts_with(&queued.post.text))
    }

    /// Deals with the pending messages in order, unless what they answer depends on a post that is in doubt.
    pub(super) fn match_pending(&mut self, context: &Context) {
        while !self.conversation.outbox.has_question_in_doubt()
            && let Some(inbound) = self.conversation.pending.pop_front()
        {
            self.empty_waits = 0;
            for notice in self.handle_message(&inbound, context) {
                self.acknowledge(&inbound, &notice, context);
            }
            if self.status != Status::Paused || !context.is_away() {
                self.release_held(context.now);
            }
        }
    }

    /// Returns what afkswitch says back on the phone.
    fn handle_message(&mut self, inbound: &Inbound, context: &Context) -> Vec<String> {
        let quote = self.quote_of(inbound);
        let text = match inbound.message.source {
            Source::Tap(index) => match self.tapped_option(quote, index) {
                Some(option) => option,
                None => return Vec::from_iter(self.lost_tap_advice().map(Into::into)),
            },
            _ => inbound.message.text.clone(),
        };
        if let Some(command) = self.command_in(inbound) {
            return Vec::from_iter(self.run_command(command, inbound, context));
        }
        let answers = phone_command::split_answers(&text).into_iter();
        answers.filter_map(|answer| self.add_reply(inbound, answer, quote, context)).collect()
    }

    fn acknowledge(&mut self, inbound: &Inbound, notice: &str, context: &Context) {
        // The main chat acknowledges a message to all sessions once, for all of them.
        if !context.is_away() || self.conversation.is_stale(&inbound.absence) || inbound.via == Via::All {
            return;
        }
        if inbound.via == Via::Name && !notice.starts_with(&self.label) {
            self.conversation.outbox.add_notice(&format!("{}: {notice}", format::name(&self.label)));
        } else {
            self.conversation.outbox.add_notice(notice);
        }
    }

    fn quote_of(&self, inbound: &Inbound) -> Quote {
        let Some(quoted) = &inbound.message.quotes else {
            return matching::typed_quote(&self.questions, &inbound.message);
        };
        match self.conversation.outbox.find_sent(quoted).map(|sent| sent.role) {
            Some(Role::Question(number)) if self.questions.get(number).is_some() => Quote::Question(number),
            // The name says which session is meant, whichever post of the main chat it was typed under.
            None if inbound.via == Via::Name => Quote::Nothing,
            _ => Quote::OtherPost,
        }
    }

    fn tapped_option(&self, quote: Quote, index: usize) -> Option<String> {
        let Quote::Question(number) = quote else { return None };
        self.questions.get(number)?.ask.options.get(index).cloned()
    }

    /// Stores plain words for the agent. Returns what afkswitch says back on the phone.
    fn add_reply(&mut self, inbound: &Inbound, text: &str, quote: Quote, context: &Context) -> Option<String> {
        let mut reply = Reply { text: text.into(), ..Reply::new(inbound, ReplyKind::Text) };
        let mut notice = self.match_to_question(&mut reply, inbound, quote);

        // Under a watch, a reply opens a closed thread again, unless the agent has yet to read what closed it.
        let has_unread_end = self.inbox.unread().any(|unread| unread.kind.ends());
        let reopens = context.is_watched && !has_unread_end && !self.is_stale(&reply) && inbound.via != Via::All;
        if self.status.is_closed() && reopens {
            self.status = Status::Open;
        }
        if self.status == Status::Paused && notice.is_none() {
            notice = Some("Held until you say resume.".into());
        }
        self.inbox.held.push(reply);
        notice
    }

    /// Fills in what the reply answers. Returns what afkswitch says back on the phone.
    fn match_to_question(&mut self, reply: &mut Reply, inbound: &Inbound, quote: Quote) -> Option<String> {
        let source = inbound.message.source;
        if reply.text.trim().is_empty() {
            reply.text = UNREADABLE.into();
            return None;
        }
        let matched = match quote {
            Quote::Question(number) if source.is_tap() => Match::Question(number),
            _ if source == Source::Shared => Match::NoQuestion,
            _ => matching::match_reply(&self.questions, self.absence_id(), inbound, &reply.text, quote),
        };
        match matched {
            Match::Question(number) => {
                let is_number_alone = phone_command::numbered(&reply.text).is_some_and(|(_, words)| words.is_empty());
                if is_number_alone && !source.is_tap() {
                    // A number alone answers "Which question?". At any other time it says nothing.
                    match self.unsure.take() {
                        Some(unsure) if unsure.candidates.contains(&number) => reply.text = unsure.text,
                        _ => return Some(format!("Put your answer after the number, as in: q{number} yes")),
                    }
                }
                self.record_answer(number, reply);
                None
            }
            Match::Unsure(candidates) => {
                reply.ambiguous = true;
                let notice = self.ask_which_question(inbound, &reply.text, &candidates);
                self.unsure = Some(UnsureReply { text: reply.text.clone(), candidates });
                Some(notice)
            }
            Match::OtherPost => {
                reply.before_question = true;
                None
            }
            Match::NoQuestion => None,
        }
    }

    fn record_answer(&mut self, number: u32, reply: &mut Reply) {
        let Some(question) = self.questions.get(number) else { return };
        reply.answers = Some(AnsweredQuestion { number, text: question.text().into() });
        reply.before_question = !question.is_open() && self.questions.open().next().is_some();
        if self.conversation.is_stale(&question.absence) {
            reply.absence = question.absence.clone();
        }
        self.unsure = None;
        self.close_question(number, &reply.id);
    }

    pub(super) fn close_question(&mut self, number: u32, by: &MessageId) {
        let Some(question) = self.questions.get_mut(number) else { return };
        if question.answered_by().is_none() {
            question.state = QuestionState::Answered { by: by.clone(), expired_at: question.expired_at() };
            if !question.ask.options.is_empty() {
                self.conversation.outbox.remove_buttons(number);
            }
        }
    }

    fn ask_which_question(&self, inbound: &Inbound, text: &str, candidates: &[u32]) -> String {
        let words = text::one_line(text, 60);
        let Some(latest) = candidates.last() else {
            return format!(
                "Which session is \"{words}\" for? It answers no question. Start with the name, as in: NAME: {words}"
            );
        };
        let name =
            if inbound.via == Via::Contested { format!("{}: ", format::name(&self.label)) } else { String::new() };
        let answer = text::one_line(phone_command::numbered(text).map_or(text, |(_, words)| words), 20);
        let mut notice = format!(
            "Which question is \"{words}\" for? It counts for none yet. Start with the number, as in: {name}q{latest} {answer}"
        );
        for question in candidates.iter().filter_map(|&number| self.questions.get(number)) {
            notice += &format!("\nQ{}: {}", question.number, format::short(question.text()));
        }
        notice
    }
}
