//! What the results of posting do to a session's thread and to its questions.

use super::{SessionThread, Status};
use crate::msg::protocol::absence::Context;
use crate::msg::protocol::conversation::Progress;
use crate::msg::protocol::format;
use crate::msg::protocol::ids::MessageId;
use crate::msg::protocol::outbox::{Attempt, AttemptResult, Author, Fate, QueuedPost, Role};
use crate::msg::protocol::questions::{Posting, Question};
use crate::msg::protocol::types::{Address, BestEffortAction, Cursor, Destination, Failure, Millis, Post, Posted};
use crate::sys::error::Error;

impl SessionThread {
    /// Puts the thread on a transport, or with another recipient. `tag` must be a new random word.
    pub fn move_to(&mut self, address: Address, tag: String, context: &Context) {
        self.conversation.address = address;
        self.conversation.tag = tag;
        // The ids of two chats cannot be compared, so this settles all that depends on the old ids and forgets them.
        self.conversation.outbox.clear_doubt();
        self.match_pending(context);
        for reply in self.inbox.ready.iter_mut().chain(&mut self.inbox.held) {
            reply.id = MessageId::default();
        }
        self.last_pause_or_resume = MessageId::default();
        self.conversation.last_heard = MessageId::default();
        self.forwarded.clear();
        self.start_over();
    }

    /// Starts the thread anew on the phone: a header, then whatever is queued, then the questions that are still open.
    pub fn start_over(&mut self) {
        let was_on_phone = self.id.take().is_some();
        self.conversation.cursor = Cursor::default();
        self.conversation.absence.first_post = None;
        self.conversation.outbox.forget_sent();
        let shown = self.questions.open().filter(|question| question.place().is_some());
        for number in shown.map(|question| question.number).collect::<Vec<_>>() {
            self.queue_question(number, Author::Earlier);
        }
        for question in &mut self.questions.list {
            question.posting = Posting::Queued;
            question.superseded_by = None;
        }
        if was_on_phone && (self.has_queued() || !self.status.is_closed()) {
            self.has_header = true;
            let header = self.header_posts(false);
            let queue = &mut self.conversation.outbox.queue;
            queue.retain(|queued| queued.role != Role::Header);
            for post in header.into_iter().rev() {
                queue.push_front(QueuedPost::new(post, Role::Header, Author::Earlier));
            }
        }
    }

    /// Hands over the receipts and the button removals that are due.
    pub fn take_actions(&mut self) -> Vec<BestEffortAction> {
        std::mem::take(&mut self.conversation.outbox.actions)
    }

    pub(super) fn header_posts(&self, notify: bool) -> Vec<Post> {
        format::posts(&format::header(&self.name(), self.task.as_deref()), notify)
    }

    pub(super) fn queue_question(&mut self, number: u32, author: Author) {
        for post in self.question_posts(number, true) {
            self.queue_ahead_of_backlog(QueuedPost::new(post, Role::Question(number), author));
        }
    }

    pub(super) fn question_posts(&self, number: u32, notify: bool) -> Vec<Post> {
        let Some(question) = self.questions.get(number) else { return Vec::new() };
        let mut posts = format::posts(&format::question(&self.name(), number, &question.ask), notify);
        if let Some(last_part) = posts.last_mut() {
            last_part.options = question.ask.options.clone();
        }
        posts
    }

    pub(super) fn start_sending(&mut self, context: &Context) -> Option<Attempt> {
        // Match the waiting messages first. Once a question has been tried but not confirmed, matching stops until we
        // know whether it arrived.
        self.match_pending(context);
        let is_wanted = |queued: &QueuedPost| match queued.role {
            Role::Question(number) => self.questions.get(number).is_some_and(Question::is_open),
            _ => true,
        };
        self.conversation.outbox.queue.retain(|queued| queued.tried_at.is_some() || is_wanted(queued));
        let label = self.name();
        let to = match self.id.clone() {
            Some(id) => Destination::Thread { label, id },
            None => Destination::NewThread { label, tag: self.conversation.tag.clone() },
        };
        // While the human is present, only the last words of a closed thread are posted.
        let may_send = context.is_away() || self.status.is_closed();
        self.conversation.outbox.start_attempt(to, may_send, context.now)
    }

    pub(super) fn apply_result(&mut self, result: AttemptResult, context: &Context) -> Progress {
        let conversation = &mut self.conversation;
        match conversation.outbox.finish_attempt(result, &mut conversation.absence, context.now) {
            Fate::Arrived { queued, posted } => self.note_arrival(&queued, posted),
            Fate::NotFound => {}
            Fate::Repeated(queued) => self.presume_arrival(&queued, context.now),
            Fate::Dropped { queued, error, may_have_arrived } => {
                if may_have_arrived {
                    self.presume_arrival(&queued, context.now);
                } else if let Role::Question(number) = queued.role {
                    self.questions.forget_unless_posted(number);
                }
                if queued.author != Author::Earlier {
                    return self.take_back_own_posts(error);
                }
                if !may_have_arrived && context.is_watched {
                    self.conversation.outbox.add_failure_notice(&queued, &self.name(), &error);
                }
            }
            Fate::ThreadGone if self.has_started_over => return self.take_back_own_posts(Failure::ThreadGone.into()),
            Fate::ThreadGone => {
                self.has_started_over = true;
                self.start_over();
            }
            Fate::Blocked(error) => return self.take_back_own_posts(error),
            Fate::Delayed => return Progress::Delayed,
            Fate::NeedsToolCall(call) => return Progress::NeedsToolCall(call),
        }
        Progress::Continue
    }

    fn note_arrival(&mut self, queued: &QueuedPost, posted: Posted) {
        if self.id.is_none() {
            self.id = Some(posted.thread.unwrap_or_else(|| posted.id.clone().into()));
        }
        self.overtake_questions(queued, &posted.id);
        // A long question is several posts, and counts as shown with the last one.
        let is_last_part = self.conversation.outbox.queue.front().is_none_or(|next| next.role != queued.role);
        // A question that was sent again keeps the place of its first try.
        if let (Role::Question(number), true) = (queued.role, is_last_part)
            && let Some(question) = self.questions.get_mut(number)
            && question.posting == Posting::Queued
        {
            question.posting = Posting::Posted(posted.id);
        }
    }

    fn overtake_questions(&mut self, queued: &QueuedPost, place: &MessageId) {
        match (queued.overtakes_below, queued.role) {
            (Some(below), _) => self.questions.supersede(place, below),
            (None, Role::Alert) => self.questions.supersede(place, u32::MAX),
            (None, _) => {}
        }
    }

    /// Deals with a post that may have arrived. A reply with a question's number proves that the human saw the
    /// question. A plain reply does not, so such a question counts as superseded from the start.
    fn presume_arrival(&mut self, queued: &QueuedPost, now: Millis) {
        let after = self.conversation.outbox.last_sent_id().cloned().unwrap_or_default();
        self.overtake_questions(queued, &after);
        if let Role::Question(number) = queued.role
            && let Some(question) = self.questions.get_mut(number)
        {
            question.superseded_by = Some(after.clone());
            question.posting = Posting::MaybePosted { after, since: now };
        }
    }

    /// Removes the posts of the running command. Its caller sees the error, and may send them again.
    fn take_back_own_posts(&mut self, error: Error) -> Progress {
        for queued in std::mem::take(&mut self.conversation.outbox.queue) {
            if queued.author != Author::ThisCommand || queued.tried_at.is_some() {
                self.conversation.outbox.queue.push_back(queued);
            } else if let Role::Question(number) = queued.role {
                self.questions.forget_unless_posted(number);
            } else if queued.role == Role::Header {
                self.has_header = false;
            }
        }
        if self.is_missing_on_phone() {
            self.status = Status::Closed;
            self.has_header = false;
        }
        Progress::Failed(error)
    }
}
