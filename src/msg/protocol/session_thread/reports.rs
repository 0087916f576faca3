//! What the watch does to a session's thread. Finished turns are in `turns.rs`, and dialogs in `dialogs.rs`.

use super::{SessionThread, Status};
use crate::msg::protocol::absence::Context;
use crate::msg::protocol::format;
use crate::msg::protocol::outbox::{Author, QueuedPost, Role};
use crate::msg::protocol::questions::{Ask, Origin};
use crate::msg::protocol::report::{Content, Report, SessionFacts};
use crate::msg::protocol::types::Millis;

impl SessionThread {
    /// Queues a report about the session, unless it has been queued before or would tell the human nothing new.
    pub fn report(&mut self, report: &Report, context: &Context) {
        if !context.is_away() || !self.conversation.remember_report(&report.id) || self.status == Status::Ended {
            return;
        }
        match &report.content {
            Content::Text(text) => {
                self.add_to_log(text, context.now);
                let posts = format::posts(text, !report.is_quiet);
                self.conversation.outbox.add(posts, Role::Alert, Author::Earlier);
            }
            Content::Turn(turn) => self.report_turn(report, turn, context),
            Content::Dialog(dialog) => self.report_dialog(report, dialog, context),
            Content::Questions(asks, at) => _ = self.add_questions(report, asks, *at, context),
        }
    }

    /// Brings the thread up to date with its session.
    pub fn observe(&mut self, facts: &SessionFacts, context: &Context) {
        self.has_module = facts.has_module;
        if facts.has_ended {
            self.has_ended = true;
        } else {
            self.note_running(context.now);
        }
        // A session at work may have no step soon in which to hear of the pause, as when it waits for subagents.
        if facts.is_at_work && self.has_quiet_pause() {
            self.inbox.wake(context.now);
        }
        if let Some(typed_at) = facts.last_typed_at {
            self.expire_watch_questions(typed_at);
        }
        self.observe_dialogs(facts, context);
    }

    /// Notes that the session is running. If it had ended, it is woken for the replies that were kept for it.
    pub fn note_running(&mut self, now: Millis) {
        if std::mem::take(&mut self.has_ended) && self.inbox.unread_since.is_some() {
            self.inbox.stop_waking();
            self.inbox.wake(now);
        }
    }

    /// Tells the phone, once, why the session has not read its replies.
    pub fn explain_delay(&mut self, why: &str, context: &Context) {
        if context.is_away() && !self.inbox.is_delay_explained {
            self.inbox.is_delay_explained = true;
            self.conversation.outbox.add_notice(why);
        }
    }

    /// Posts questions that the session asked together, with one ring for all. Returns their numbers.
    pub(super) fn add_questions(&mut self, report: &Report, asks: &[Ask], at: Millis, context: &Context) -> Vec<u32> {
        let first_number = self.questions.last_number + 1;
        let mut numbers = Vec::new();
        for ask in asks {
            let number = self.questions.add(ask.clone(), Origin::Watch, self.absence_id().clone(), at);
            self.add_to_log(&format!("Q{number}: {}", ask.text), context.now);
            for post in self.question_posts(number, number == first_number && !report.is_quiet) {
                let post = QueuedPost::new(post, Role::Question(number), Author::Earlier);
                self.queue_ahead_of_backlog(post.about(&report.id).overtaking_below(first_number));
            }
            numbers.push(number);
        }
        numbers
    }

    /// The questions that the watch made before that time stop being open. An open dialog's questions do not.
    pub(super) fn expire_watch_questions(&mut self, at: Millis) {
        let is_over = |number| self.dialog_of_question(number).is_none();
        let earlier = self.questions.open().filter(|it| it.origin == Origin::Watch && it.asked_at < at);
        for number in earlier.map(|question| question.number).filter(|&it| is_over(it)).collect::<Vec<_>>() {
            self.expire_question(number, at);
        }
    }
}
