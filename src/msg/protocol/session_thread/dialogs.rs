//! A session's dialogs: their posts, and the orders by which the phone declines one.
//!
//! An order names one tool call, and can only refuse it. Nothing here can allow a call. A question dialog is answered by
//! declining it, after which the agent fetches the answers like any other replies.

use super::SessionThread;
use crate::msg::protocol::absence::Context;
use crate::msg::protocol::dialog::{DeclineReason, Dialog, DialogState};
use crate::msg::protocol::format;
use crate::msg::protocol::inbox::Reply;
use crate::msg::protocol::outbox::{Author, QueuedPost, Role, SentPost, remember};
use crate::msg::protocol::phone_command::PhoneCommand;
use crate::msg::protocol::report::{FullText, OpenDialog, Report, SessionFacts};
use crate::msg::protocol::styled_text::StyledText;
use crate::msg::protocol::types::{Message, Millis};

const REMEMBERED_DIALOGS: usize = 20;
/// How long the record of a refusal may take to reach the transcript, once the dialog is gone.
const RECORD_DELAY: Millis = 5000;
/// If a dialog is still open this long after an order, the order has failed.
const ORDER_LIMIT: Millis = 15_000;
const HAS_CLOSED: &str = "That dialog has closed, so nothing was delivered.";
const KEYBOARD_ONLY: &str = "It can be answered only at the keyboard.";

impl SessionThread {
    pub(super) fn report_dialog(&mut self, report: &Report, open: &OpenDialog, context: &Context) {
        let mut dialog = Dialog {
            report: report.id.clone(),
            call: open.call.clone(),
            can_decline: open.can_decline,
            ..Dialog::default()
        };
        if open.can_decline && !open.questions.is_empty() {
            dialog.questions = self.add_questions(report, &open.questions, context.now, context);
        } else {
            self.post_dialog(report, open, context);
        }
        remember(&mut self.dialogs, dialog, REMEMBERED_DIALOGS);
    }

    /// The calls that the phone module is to decline.
    pub fn declines(&self) -> impl Iterator<Item = (&str, DeclineReason)> {
        self.dialogs.iter().filter_map(|dialog| match dialog.state {
            DialogState::Ordered(reason, _) => Some((&*dialog.call, reason)),
            DialogState::Open | DialogState::Closed => None,
        })
    }

    pub fn open_dialog(&self) -> Option<&Dialog> {
        self.dialogs.iter().rfind(|dialog| dialog.state == DialogState::Open)
    }

    /// The last post about a dialog that the phone showed when the message was written.
    pub fn last_dialog_post(&self, message: &Message) -> Option<&SentPost> {
        self.conversation.outbox.sent_before(&message.id).find(|sent| self.dialog_of_post(sent).is_some())
    }

    pub(super) fn dialog_of_question(&self, number: u32) -> Option<usize> {
        self.dialogs.iter().position(|dialog| dialog.questions.contains(&number))
    }

    /// The dialog whose post the message quotes, or whose button it is a tap on.
    pub(super) fn quoted_dialog(&self, message: &Message) -> Option<usize> {
        self.dialog_of_post(self.conversation.outbox.find_sent(message.quotes.as_ref()?)?)
    }

    /// Whether the latest post that the message can be a reply to is about a dialog.
    pub fn follows_dialog(&self, message: &Message) -> bool {
        let is_news = |sent: &&SentPost| sent.role != Role::Notice || sent.about.is_some();
        let latest = self.conversation.outbox.sent_before(&message.id).find(is_news);
        latest.is_some_and(|sent| self.dialog_of_post(sent).is_some())
    }

    /// Whether "skip" is the command here, and not a plain word.
    pub(super) fn is_skip_command(&self, message: &Message) -> bool {
        let quoted = message.quotes.as_ref().and_then(|quoted| self.conversation.outbox.find_sent(quoted));
        let is_about_dialog = match quoted {
            Some(sent) if self.dialog_of_post(sent).is_some() => true,
            Some(SentPost { role: Role::Question(_), .. }) => false,
            _ => self.open_dialog().is_some() || self.follows_dialog(message),
        };
        let of_dialog = self.questions.open().filter(|open| self.dialog_of_question(open.number).is_some());
        let mut options = of_dialog.flat_map(|question| &question.ask.options);
        is_about_dialog && !options.any(|option| PhoneCommand::Skip.could_answer(&message.text, option))
    }

    /// Orders the dialog that the message means to be declined. Returns what afkswitch says back on the phone.
    pub(super) fn skip_dialog(&mut self, message: &Message, context: &Context) -> Option<String> {
        let last_posted = || self.dialog_of_post(self.last_dialog_post(message)?);
        let Some(index) = self.quoted_dialog(message).or_else(last_posted) else {
            return Some("Nothing was skipped, because no dialog had been posted when you wrote that.".into());
        };
        match self.dialogs[index].state {
            DialogState::Open if !self.dialogs[index].can_decline => {
                Some(format!("That dialog cannot be skipped from here. {KEYBOARD_ONLY}"))
            }
            DialogState::Open if context.is_away() => {
                self.order_decline(index, DeclineReason::Skipped, context.now);
                None
            }
            _ => Some("That dialog has closed, so nothing was skipped.".into()),
        }
    }

    /// Why a reply cannot answer this question, if the question's dialog has closed.
    pub(super) fn closed_dialog_notice(&self, number: u32) -> Option<String> {
        let dialog = &self.dialogs[self.dialog_of_question(number)?];
        (dialog.state != DialogState::Open).then(|| HAS_CLOSED.into())
    }

    /// Keeps the answer to one of a dialog's questions. With the last one, the dialog is declined.
    pub(super) fn answer_dialog(&mut self, index: usize, reply: Reply, now: Millis) {
        let dialog = &mut self.dialogs[index];
        dialog.answers.retain(|earlier| earlier.answers != reply.answers);
        dialog.answers.push(Reply { before_question: false, ..reply });
        if dialog.answers.len() == dialog.questions.len() {
            self.order_decline(index, DeclineReason::Answered, now);
        }
    }

    /// What to say about a reply that the session cannot read while its dialog is open.
    pub(super) fn dialog_notice(&self) -> Option<String> {
        let dialog = self.open_dialog()?;
        let waiting: Vec<_> = self.questions.open().filter(|open| dialog.questions.contains(&open.number)).collect();
        let way_on = match (dialog.can_decline, &waiting[..]) {
            (false, _) => KEYBOARD_ONLY.into(),
            (true, []) => "Only the keyboard can allow it. Say skip to decline it, and your reply is read.".into(),
            (true, [first, ..]) => format!(
                "Answer with a button or a number, as in: q{} your answer. Or say skip, and your reply is read.",
                first.number
            ),
        };
        Some(format!("{}: your reply is kept, but the dialog still waits. {way_on}", self.name()))
    }

    pub(super) fn observe_dialogs(&mut self, facts: &SessionFacts, context: &Context) {
        for index in 0..self.dialogs.len() {
            let Dialog { call, state, .. } = &self.dialogs[index];
            let is_open = facts.dialog_call.as_ref() == Some(call);
            let notice = match *state {
                DialogState::Open if !is_open => {
                    let had_answers = !std::mem::take(&mut self.dialogs[index].answers).is_empty();
                    self.close_dialog(index, DialogState::Closed, context.now);
                    had_answers.then_some(HAS_CLOSED)
                }
                // Of the dialogs of several subagents the host shows one at a time, so one can come back.
                DialogState::Closed if is_open && self.can_open_again(index, facts) => {
                    self.dialogs[index].state = DialogState::Open;
                    None
                }
                DialogState::Ordered(reason, _) if facts.declined_calls.contains(call) => {
                    self.dialogs[index].state = DialogState::Closed;
                    (reason == DeclineReason::Skipped).then_some("Skipped. The session is told to put that step off.")
                }
                DialogState::Ordered(_, at) if is_open && (context.now - at).abs() > ORDER_LIMIT => {
                    self.dialogs[index].state = DialogState::Open;
                    self.dialogs[index].can_decline = false;
                    Some("The dialog is still open, because it could not be declined. Only the keyboard can answer it.")
                }
                DialogState::Ordered(_, at) if !is_open && (context.now - at).abs() > RECORD_DELAY => {
                    self.dialogs[index].state = DialogState::Closed;
                    let numbers = &self.dialogs[index].questions;
                    self.inbox.ready.retain(|it| it.answers.as_ref().is_none_or(|it| !numbers.contains(&it.number)));
                    Some("That dialog had closed at the keyboard before your reply reached it.")
                }
                _ => None,
            };
            if let Some(notice) = notice {
                self.conversation.outbox.add_notice(&format!("{}: {notice}", self.name()));
            }
        }
    }

    /// After a return the keyboard answers the dialogs. Answers that were waiting for the others are kept as replies.
    pub(super) fn close_dialogs(&mut self) {
        for dialog in &mut self.dialogs {
            self.inbox.held.append(&mut dialog.answers);
            if dialog.state == DialogState::Open {
                dialog.state = DialogState::Closed;
            }
        }
    }

    fn can_open_again(&self, index: usize, facts: &SessionFacts) -> bool {
        let dialog = &self.dialogs[index];
        !dialog.call.is_empty() && !facts.declined_calls.contains(&dialog.call)
    }

    fn dialog_of_post(&self, post: &SentPost) -> Option<usize> {
        self.dialogs.iter().position(|dialog| Some(&dialog.report) == post.about.as_ref())
    }

    fn post_dialog(&mut self, report: &Report, open: &OpenDialog, context: &Context) {
        let mut text = StyledText::from(&*format!("{} is waiting: {}.\n", self.name(), open.title));
        if !open.subject.is_empty() {
            text.append(&format::shortened(&open.subject));
            text.push("\n");
        }
        self.add_to_log(&format!("Waiting: {}. {}", open.title, open.subject.text), context.now);
        text.push(if open.can_decline {
            "Only the keyboard can allow it. Say skip to decline it, and the session goes on without that step."
        } else {
            KEYBOARD_ONLY
        });
        let mut posts = format::styled_posts(&text, !report.is_quiet);
        if let (Some(last_part), true) = (posts.last_mut(), open.can_decline) {
            last_part.options = vec!["skip".into()];
        }
        for post in posts {
            self.queue_ahead_of_backlog(QueuedPost::new(post, Role::Alert, Author::Earlier).about(&report.id));
        }
        if format::is_too_long(&open.subject) {
            let words = open.subject.clone();
            self.remember_full_text(FullText { report: report.id.clone(), words, summaries: Vec::new(), is_cut: true });
        }
    }

    fn order_decline(&mut self, index: usize, reason: DeclineReason, now: Millis) {
        // A pause does not hold these back, because the model is about to be told to fetch them.
        for answer in std::mem::take(&mut self.dialogs[index].answers) {
            self.inbox.add_ready(answer, &self.conversation.absence.id, now);
        }
        self.close_dialog(index, DialogState::Ordered(reason, now), now);
    }

    /// Takes the dialog's buttons away, and any post of it that has not gone out.
    fn close_dialog(&mut self, index: usize, state: DialogState, now: Millis) {
        self.dialogs[index].state = state;
        let Dialog { report, questions, can_decline, .. } = self.dialogs[index].clone();
        let outbox = &mut self.conversation.outbox;
        outbox.queue.retain(|queued| queued.tried_at.is_some() || queued.about.as_ref() != Some(&report));
        if can_decline && questions.is_empty() {
            outbox.remove_buttons(|sent| sent.about.as_ref() == Some(&report));
        }
        for number in questions {
            self.expire_question(number, now);
        }
    }
}
