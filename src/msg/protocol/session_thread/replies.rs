//! What the human's messages do to a session's thread.
//!
//! A message first waits in `conversation.pending`. `match_pending` then either carries it out as a command, or turns it
//! into a [`Reply`] that names the question which it answers. That result never changes afterwards.

use super::edits::Edited;
use super::{SessionThread, Status, UnsureReply};
use crate::msg::protocol::absence::Context;
use crate::msg::protocol::conversation::{Inbound, Via};
use crate::msg::protocol::ids::MessageId;
use crate::msg::protocol::inbox::{AnsweredQuestion, Reply, ReplyKind};
use crate::msg::protocol::matching::{self, Match, Quote};
use crate::msg::protocol::outbox::{Role, remember};
use crate::msg::protocol::questions::{Posting, QuestionState};
use crate::msg::protocol::types::{Cursor, Message, Source};
use crate::msg::protocol::{phone_command, quotes};
use crate::sys::text;

const REMEMBERED_FORWARDS: usize = 20;
/// How many questions "Which question?" lists.
const LISTED_QUESTIONS: usize = 5;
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
                self.questions.supersede(&message.id, u32::MAX);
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
            if let Some(notice) = self.handle_message(&inbound, context) {
                self.acknowledge(&inbound, &notice, context);
            }
            self.conversation.note_heard(&inbound.message, context.now);
            if self.status != Status::Paused || !context.is_away() {
                self.release_held(context.now);
            }
        }
    }

    /// Returns what afkswitch says back on the phone.
    fn handle_message(&mut self, inbound: &Inbound, context: &Context) -> Option<String> {
        match self.apply_edit(&inbound.message) {
            Some(Edited::Done) => return None,
            Some(Edited::Withdrawn(notice)) => return Some(notice),
            Some(Edited::Replaced(inbound)) => return self.handle_message(&inbound, context),
            None => {}
        }
        let mut inbound = inbound.clone();
        if inbound.message.is_quote_doubtful && quotes::may_be_accidental(&inbound.message, &[self], None) {
            inbound.message.quotes = None;
        }
        let inbound = &inbound;
        let quote = self.quote_of(inbound);
        let text = match inbound.message.source {
            Source::Tap(index) => match self.tapped_option(quote, index) {
                Some(option) => option,
                None if self.quoted_dialog(&inbound.message).is_some() => {
                    return self.skip_dialog(&inbound.message, context);
                }
                None => return self.lost_tap_advice().map(Into::into),
            },
            _ => inbound.message.text.clone(),
        };
        if let Some(command) = self.command_in(inbound) {
            return self.run_command(command, inbound, context);
        }
        let answers = phone_command::split_answers(&text).into_iter();
        let notices: Vec<_> = answers.filter_map(|answer| self.add_reply(inbound, answer, quote, context)).collect();
        notices.into_iter().next()
    }

    fn acknowledge(&mut self, inbound: &Inbound, notice: &str, context: &Context) {
        // The main chat acknowledges a message to all sessions once, for all of them.
        if !context.is_away() || self.conversation.is_stale(&inbound.absence) || inbound.via == Via::All {
            return;
        }
        if inbound.via == Via::Name && !notice.starts_with(&self.name()) {
            self.conversation.outbox.add_notice(&format!("{}: {notice}", self.name()));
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
            _ => Quote::OtherPost,
        }
    }

    fn tapped_option(&self, quote: Quote, index: usize) -> Option<String> {
        let Quote::Question(number) = quote else { return None };
        self.questions.get(number)?.ask.options.get(index).cloned()
    }

    /// Stores plain words for the agent. Returns what afkswitch says back on the phone.
    fn add_reply(&mut self, inbound: &Inbound, text: &str, quote: Quote, context: &Context) -> Option<String> {
        let mut reply = Reply { text: text.into(), ..self.new_reply(inbound, ReplyKind::Text) };
        let mut notice = self.match_to_question(&mut reply, inbound, quote);
        if let Some(number) = reply.answers.as_ref().map(|question| question.number) {
            if let Some(refusal) = self.closed_dialog_notice(number) {
                return Some(refusal);
            }
            self.unsure = None;
            self.close_question(number, &reply.id);
            if let Some(dialog) = self.dialog_of_question(number) {
                self.answer_dialog(dialog, reply, context.now);
                return None;
            }
        } else {
            reply.was_at_dialog = self.open_dialog().is_some() || self.follows_dialog(&inbound.message);
        }
        if let Some(at_dialog) = self.dialog_notice() {
            notice = Some(at_dialog);
            self.inbox.is_delay_explained = true;
        }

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

    /// A reply that answers nothing yet, and tells which post the human was looking at.
    pub(super) fn new_reply(&self, inbound: &Inbound, kind: ReplyKind) -> Reply {
        let outbox = &self.conversation.outbox;
        let message = &inbound.message;
        let quoted = match self.quote_of(inbound) {
            Quote::Question(number) => outbox.sent.iter().find(|sent| sent.role == Role::Question(number)),
            Quote::OtherPost => message.quotes.as_ref().and_then(|quoted| outbox.find_sent(quoted)),
            Quote::Nothing => None,
        };
        let post = quoted.or_else(|| outbox.sent_before(&message.id).next());
        Reply { replying_to: post.and_then(|post| post.start.clone()), ..Reply::new(inbound, kind) }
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
                // These words may be a yes to a dialog, so nothing must offer to make them a yes to a question.
                let is_about_dialog = self.open_dialog().is_some() || self.follows_dialog(&inbound.message);
                if is_about_dialog && !candidates.iter().all(|&number| self.dialog_of_question(number).is_some()) {
                    self.unsure = None;
                    return Some(format!("That is passed on, and answers no question.{}", self.list(&candidates)));
                }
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

    fn record_answer(&self, number: u32, reply: &mut Reply) {
        let Some(question) = self.questions.get(number) else { return };
        reply.answers = Some(AnsweredQuestion { number, text: question.text().into() });
        reply.before_question = !question.is_open() && self.questions.open().next().is_some();
        if self.conversation.is_stale(&question.absence) {
            reply.absence = question.absence.clone();
        }
    }

    pub(super) fn close_question(&mut self, number: u32, by: &MessageId) {
        let Some(question) = self.questions.get_mut(number) else { return };
        if question.answered_by().is_none() {
            question.state = QuestionState::Answered { by: by.clone(), expired_at: question.expired_at() };
            if !question.ask.options.is_empty() {
                self.conversation.outbox.remove_buttons(|sent| sent.role == Role::Question(number));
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
        let name = if inbound.via == Via::Contested { format!("{}: ", self.name()) } else { String::new() };
        let answer = text::one_line(phone_command::numbered(text).map_or(text, |(_, words)| words), 20);
        format!(
            "Which question is \"{words}\" for? It counts for none yet. Start with the number, as in: {name}q{latest} {answer}{}",
            self.list(candidates)
        )
    }

    /// A line for each of the latest of these questions.
    fn list(&self, numbers: &[u32]) -> String {
        let left_out = numbers.len().saturating_sub(LISTED_QUESTIONS);
        let listed = numbers[left_out..].iter().filter_map(|&number| self.questions.get(number));
        let lines: String = listed.map(|it| format!("\nQ{}: {}", it.number, text::one_line(it.text(), 200))).collect();
        if left_out == 0 { lines } else { format!("{lines}\nand {}.", text::count(left_out, "earlier question")) }
    }
}
