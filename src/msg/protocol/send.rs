//! The sending of a thread's posts: in order, and once each.

use super::outbox::{Author, Role};
use super::signals::{Context, Effect};
use super::thread::{Status, Thread};
use super::types::{Failure, Millis, Outgoing, Posted, To};
use crate::sys::error::Error;
use crate::sys::text;

impl Thread {
    pub(super) fn tried_at(&self) -> Option<Millis> {
        self.outbox.unsent.front()?.tried_at
    }

    pub(super) fn clear_doubt(&mut self) {
        self.outbox.unsent.front_mut().into_iter().for_each(|unsent| unsent.tried_at = None);
    }

    pub(super) fn try_anew(&mut self, moment: &Context) -> Option<Effect> {
        self.clear_doubt();
        self.next_post(moment)
    }

    pub(super) fn next_post(&mut self, moment: &Context) -> Option<Effect> {
        // Before a question goes into doubt, and holds them up.
        self.hear(moment);
        let is_moot = |role| matches!(role, Role::Question(n) if !self.questions.get(n).is_some_and(|q| q.is_open()));
        self.outbox.unsent.retain(|unsent| unsent.tried_at.is_some() || !is_moot(unsent.role));
        self.outbox.delay = None;
        let after = self.outbox.last_post();
        let unsent = self.outbox.unsent.front_mut()?;
        let was_tried = unsent.tried_at.is_some();
        // While the human is present only `close` posts.
        if !was_tried && moment.away.is_none() && !self.status.is_over() {
            return None;
        }
        let (tried_at, mut post) = (*unsent.tried_at.get_or_insert(moment.now), unsent.post.clone());
        let to = match (self.label.clone(), self.root.clone()) {
            (None, _) => To::MainChat,
            (Some(label), Some(root)) => To::Thread { label, root },
            (Some(label), None) => {
                post.text += &format!(" #{}", self.tag);
                To::NewThread { label, tag: self.tag.clone() }
            }
        };
        let outgoing = Outgoing { post, to, after, tried_at };
        Some(if was_tried { Effect::Find(outgoing) } else { Effect::Send(outgoing) })
    }

    /// Applies the fate of the first unsent post, and says what follows.
    pub(super) fn conclude(&mut self, fate: Result<Posted, Failure>, moment: &Context) -> Option<Effect> {
        match fate {
            Ok(posted) => self.posted(posted),
            Err(Failure::Later(why) | Failure::InDoubt(why)) => {
                self.outbox.delay = Some(why);
                return None;
            }
            Err(Failure::NeedsCall(call)) => return Some(Effect::Call(call)),
            Err(Failure::ThreadGone) if !self.has_restarted => {
                self.has_restarted = true;
                self.start_over();
            }
            Err(Failure::Refused(error)) => return self.give_up(error, false, moment),
            Err(Failure::Unknowable(error)) => return self.give_up(error, true, moment),
            Err(Failure::Untraceable) => {
                let role = self.outbox.repeat_first()?;
                self.presume_shown(role, moment.now);
            }
            Err(failure) => return Some(self.withdraw(failure.into())),
        }
        self.next_post(moment)
    }

    fn posted(&mut self, Posted { mark, root }: Posted) {
        let Some(unsent) = self.outbox.unsent.pop_front() else { return };
        if self.label.is_some() {
            self.root.get_or_insert_with(|| root.unwrap_or_else(|| mark.clone()));
        }
        // One that is found only now may be from the last absence.
        if unsent.tried_at.is_none_or(|at| at >= self.stay.began) {
            self.stay.first_post.get_or_insert_with(|| mark.clone());
        }
        match unsent.role {
            // Only its last part rings.
            Role::Question(number) if unsent.post.rings => {
                // A repeat counts from its first try.
                self.questions.get_mut(number).map(|question| question.posted.get_or_insert_with(|| mark.clone()));
            }
            Role::Call => self.overtake(&mark),
            _ => {}
        }
        self.outbox.record(mark, unsent.role);
    }

    pub(super) fn overtake(&mut self, mark: &str) {
        for question in self.questions.list.iter_mut().filter(|question| question.is_posted()) {
            question.overtaken.get_or_insert_with(|| mark.into());
        }
    }

    /// For a post that may have arrived. A question's number proves that the human saw it. A plain reply does not.
    fn presume_shown(&mut self, role: Role, now: Millis) {
        let after = self.outbox.last_post();
        match role {
            Role::Question(number) => (self.questions.get_mut(number).into_iter()).for_each(|question| {
                (question.posted, question.overtaken) = (Some(after.clone()), Some(after.clone()));
                question.presumed_at = Some(now);
            }),
            Role::Call => self.overtake(&after),
            _ => {}
        }
    }

    fn give_up(&mut self, error: Error, may_have_arrived: bool, moment: &Context) -> Option<Effect> {
        let unsent = self.outbox.unsent.pop_front()?;
        match unsent.role {
            role if may_have_arrived => self.presume_shown(role, moment.now),
            Role::Question(number) => self.questions.forget(number),
            _ => {}
        }
        if unsent.author != Author::Earlier {
            return Some(self.withdraw(error));
        }
        let post = text::one_line(&unsent.post.text, 80);
        self.inbox.news.failures.push(format!("About the earlier post {post:?}: {error}"));
        self.next_post(moment)
    }

    /// Takes back this verb's own posts: its caller sees the error, and may say them again.
    fn withdraw(&mut self, error: Error) -> Effect {
        let unsent = std::mem::take(&mut self.outbox.unsent).into_iter();
        let (own, kept): (Vec<_>, Vec<_>) =
            unsent.partition(|unsent| unsent.author == Author::ThisVerb && unsent.tried_at.is_none());
        self.outbox.unsent = kept.into();
        for unsent in own {
            match unsent.role {
                Role::Question(number) => self.questions.forget(number),
                Role::Header => self.stay.is_announced = false,
                _ => {}
            }
        }
        if self.label.is_some() && self.root.is_none() && !self.has_unsent() {
            (self.status, self.stay.is_announced) = (Status::Closed, false);
        }
        Effect::Fail(error)
    }
}
