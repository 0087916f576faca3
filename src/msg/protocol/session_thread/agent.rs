//! What the agent's commands do to its thread. While the human is present, only `close` posts.

use super::{SessionThread, Status};
use crate::msg::protocol::absence::Context;
use crate::msg::protocol::format;
use crate::msg::protocol::ids::MessageId;
use crate::msg::protocol::inbox::Reply;
use crate::msg::protocol::outbox::{Author, Role, remember};
use crate::msg::protocol::questions::{Ask, Origin, Question};
use crate::msg::protocol::types::{BestEffortAction, Millis};

const LOGGED_POSTS: usize = 5;
const LOGGED_CHARACTERS: usize = 10_000;

impl SessionThread {
    /// Starts or resumes the thread. It gets a header only if the human has something new to learn from one.
    pub fn open(&mut self, task: Option<&str>, context: &Context) {
        // An `end` or a `stop` must reach the agent before the agent can open the thread again.
        let has_unread_end = self.inbox.unread().any(|reply| reply.kind.ends() && !self.is_stale(reply));
        if !context.is_away() || has_unread_end {
            return;
        }
        let is_new_task = task.is_some() && task != self.task.as_deref();
        let needs_header = self.is_missing_on_phone() || !self.has_header || self.status.is_closed() || is_new_task;
        if self.status.is_closed() {
            self.status = Status::Open;
        }
        if is_new_task {
            self.task = task.map(Into::into);
        }
        if needs_header {
            // With no watch, this ring is how the human learns that somebody is listening.
            self.queue_header(!context.is_watched);
        }
    }

    /// Queues a milestone.
    pub fn send(&mut self, text: &str, context: &Context) {
        if self.prepare_to_post(context) {
            self.queue_milestone(text, text, context.now);
        }
    }

    /// Queues a question, and returns its number. Asking again what is still open, or has an unread answer, posts
    /// nothing and returns the same number.
    pub fn ask(&mut self, ask: &Ask, context: &Context) -> Option<u32> {
        if !self.prepare_to_post(context) {
            return None;
        }
        let Some(number) = self.number_of_repeat(ask) else {
            let number = self.questions.add(ask.clone(), Origin::Asked, self.absence_id().clone(), context.now);
            self.add_to_log(&format!("Q{number}: {}", ask.text), context.now);
            self.queue_question(number, Author::ThisCommand);
            return Some(number);
        };
        for queued in &mut self.conversation.outbox.queue {
            if queued.role == Role::Question(number) {
                queued.author = Author::Repeating;
            }
        }
        Some(number)
    }

    /// Closes the thread, with a post that says whether a reply there is still heard.
    pub fn close(&mut self, summary: Option<&str>, context: &Context) {
        let farewell = if context.is_watched && context.is_away() {
            "Closed. A reply here still reaches this session."
        } else {
            "Closed: nobody is listening here now."
        };
        if !self.status.is_closed() {
            let text = summary.map_or(farewell.into(), |summary| format!("{summary}\n{farewell}"));
            self.queue_milestone(&text, summary.unwrap_or_default(), context.now);
            self.status = Status::Closed;
        } else if let Some(summary) = summary
            && self.log.back() != Some(&format::short(summary))
        {
            self.queue_milestone(summary, summary, context.now);
        }
        self.release_held(context.now);
    }

    /// Raises `serial`, so that the save before printing tests whether the file can be written. If it cannot, the agent
    /// is warned that the replies will come again.
    pub fn prepare_to_print(&mut self) {
        self.inbox.serial += 1;
    }

    /// Removes the printed replies from the inbox. If the last one was cut, its remainder stays unread.
    pub fn finish_printing(&mut self, printed: &[Reply], context: &Context) {
        for shown in printed {
            let Some(reply) = self.inbox.ready.first_mut() else { break };
            if shown.text.len() < reply.text.len() {
                reply.text.drain(..shown.text.len());
            } else {
                self.inbox.ready.remove(0);
                self.queue_receipt(shown, context);
            }
            if !self.is_stale(shown) {
                self.inbox.note_read(shown, context.now);
            }
        }
        self.inbox.new_pace = None;
        self.inbox.stop_waking();
        if self.inbox.ready.iter().any(|reply| !self.is_stale(reply)) {
            self.inbox.wake(context.now);
        }
        self.conversation.outbox.failures.clear();
    }

    /// Notes that this many replies were printed at a time when the agent may not have been looking.
    pub fn mark_as_repeats(&mut self, count: usize) {
        for reply in self.inbox.ready.iter_mut().take(count) {
            reply.is_repeat = true;
        }
    }

    /// Notes that the agent waited and got no reply.
    pub fn count_empty_wait(&mut self) {
        self.empty_waits += 1;
    }

    fn queue_receipt(&mut self, reply: &Reply, context: &Context) {
        let is_on_this_transport = reply.id != MessageId::default();
        let receipt = BestEffortAction::Receipt(reply.id.clone());
        let is_queued = self.conversation.outbox.actions.contains(&receipt);
        if context.is_away() && !self.is_stale(reply) && is_on_this_transport && !is_queued {
            self.conversation.outbox.actions.push(receipt);
        }
    }

    fn number_of_repeat(&self, ask: &Ask) -> Option<u32> {
        let has_unread_answer = |question: &Question| {
            self.inbox.unread().any(|reply| reply.answers.as_ref().is_some_and(|it| it.number == question.number))
        };
        let is_same = |question: &&Question| {
            question.ask == *ask
                && !self.conversation.is_stale(&question.absence)
                && (question.is_open() || has_unread_answer(question))
        };
        self.questions.list.iter().find(is_same).map(|question| question.number)
    }

    /// Returns whether the agent may post. If it may, a closed thread is opened and a new one gets its header.
    fn prepare_to_post(&mut self, context: &Context) -> bool {
        if !context.is_away() || self.status == Status::Ended {
            return false;
        }
        if self.status == Status::Closed {
            self.status = Status::Open;
        }
        if self.is_missing_on_phone() {
            self.queue_header(false);
        }
        true
    }

    /// Whether the phone has no thread for this session, and no queued post would open one.
    pub fn is_missing_on_phone(&self) -> bool {
        self.id.is_none() && !self.has_queued()
    }

    fn queue_header(&mut self, notify: bool) {
        self.has_header = true;
        let posts = self.header_posts(notify);
        self.conversation.outbox.add(posts, Role::Header, Author::ThisCommand);
    }

    fn queue_milestone(&mut self, text: &str, logged: &str, now: Millis) {
        let posts = format::posts(text, false);
        if !self.conversation.outbox.adopt_repeat(&posts) {
            self.conversation.outbox.add(posts, Role::Milestone, Author::ThisCommand);
            self.add_to_log(logged, now);
        }
    }

    pub(super) fn add_to_log(&mut self, text: &str, now: Millis) {
        if !text.is_empty() {
            remember(&mut self.log, format::short(text), LOGGED_POSTS);
            self.last_logged = text.chars().take(LOGGED_CHARACTERS).collect();
            self.logged_at = now;
        }
    }
}
