//! The one step, and what a return and a departure do to a thread.

use super::hear::reply_to;
use super::inbox::{News, ReplyKind};
use super::outbox::{Role, remember};
use super::signals::{Context, Effect, Inbound, Input, Via};
use super::thread::{AbsenceState, Status, Thread};
use super::types::{BestEffortAction, Failure, Message, Millis, Source};
use crate::sys::text;

/// How long a post whose confirmation was lost gets to show up, before we believe that it never will.
const SETTLE: Millis = 3000;

impl Thread {
    pub fn step(&mut self, input: Input, moment: &Context) -> Vec<Effect> {
        self.follow_presence(moment);
        let (now, is_away) = (moment.now, moment.away.is_some());
        let mut effects = vec![Effect::Save];
        match input {
            Input::Look => {}
            Input::Move { transport, recipient, tag } => {
                (self.transport, self.recipient, self.tag) = (transport, recipient, tag);
                // Marks of two chats cannot be compared.
                self.outbox.unsent.iter_mut().for_each(|unsent| unsent.tried_at = None);
                self.hear(moment);
                self.inbox.news.replies.iter_mut().chain(&mut self.inbox.held).for_each(|reply| reply.mark.clear());
                self.steered.clear();
                self.forwarded.clear();
                self.start_over();
            }
            Input::Label(label) => self.label = Some(label),

            Input::Open(task) if is_away => self.open(task),
            Input::Say(text) if is_away => self.say(&text, now),
            Input::Ask(ask) if is_away => self.ask(ask, now),
            Input::Open(_) | Input::Say(_) | Input::Ask(_) => {}
            Input::Close(summary) => self.close(summary.as_deref(), moment),
            Input::Offer => self.inbox.serial += 1,
            Input::TimedOut => self.backoff += 1,
            Input::Taken => {
                let News { replies, .. } = std::mem::take(&mut self.inbox.news);
                let read = replies.into_iter().filter(|reply| is_away && !reply.stale && !reply.mark.is_empty());
                self.outbox.chores.extend(read.map(|reply| BestEffortAction::Receipt(reply.mark)));
                self.outbox.chores.dedup();
                (self.inbox.waiting_since, self.inbox.is_explained) = (None, false);
            }

            Input::Heard(messages, cursor) => {
                self.cursor = cursor;
                messages.into_iter().for_each(|message| self.receive(message));
            }
            Input::Forwarded(letter) if self.forwarded.contains(&letter.message.mark) => {}
            Input::Forwarded(letter) => {
                remember(&mut self.forwarded, letter.message.mark.clone(), 20);
                self.letters.push_back(letter);
            }
            Input::Routed { answer, is_stray } => {
                let letter = self.letters.pop_front();
                self.inbox.held.extend(letter.filter(|_| is_stray).map(|letter| reply_to(&letter, ReplyKind::Text)));
                answer.filter(|_| is_away).inspect(|answer| self.aside(answer));
            }
            Input::Gone => self.start_over(),

            Input::Event(report) if is_away => self.report(report, now),
            Input::Overdue(why) if is_away => self.explain(&why),
            Input::Event(_) | Input::Overdue(_) => {}
            Input::Rung(ring) => self.inbox.rung = ring,

            Input::Flush => effects.extend(self.next_post(moment)),
            Input::Settle if self.outbox.has_doubt() => effects.extend(self.next_post(moment)),
            Input::Settle => {}
            Input::Sent(sent) => {
                if !matches!(sent, Err(Failure::InDoubt(_) | Failure::NeedsCall(_))) {
                    self.clear_doubt();
                }
                effects.extend(self.conclude(sent, moment));
            }
            Input::Found(Ok(None)) if self.tried_at().is_some_and(|at| (0..SETTLE).contains(&(now - at))) => {
                self.outbox.delay = Some("the last try may still arrive".into());
            }
            Input::Found(Ok(None)) => effects.extend(self.try_anew(moment)),
            // The call was never made, and since then the human has come back, so the post may not be wanted.
            Input::Found(Err(Failure::NeedsCall(_)))
                if self.tried_at() < Some(self.stay.ended.unwrap_or(self.stay.began).min(now)) =>
            {
                effects.extend(self.try_anew(moment))
            }
            Input::Found(Ok(Some(posted))) => effects.extend(self.conclude(Ok(posted), moment)),
            Input::Found(Err(failure)) => effects.extend(self.conclude(Err(failure), moment)),
            Input::Tidy => effects.extend(self.outbox.chores.drain(..).map(Effect::Do)),
        }
        self.hear(moment);
        effects
    }

    fn follow_presence(&mut self, moment: &Context) {
        let goes_on = moment.away.as_ref().is_some_and(|away| away.id == self.stay.absence);
        if self.stay.ended.is_none() && !goes_on {
            let known = moment.returned.as_ref().filter(|(id, _)| *id == self.stay.absence).map(|(_, at)| *at);
            let at_latest = moment.away.as_ref().map_or(moment.now, |away| away.began(self.stay.began));
            self.stay.ended = Some(known.unwrap_or(at_latest));
            for question in self.questions.list.iter_mut().filter(|question| question.lapsed.is_none()) {
                // If it missed the return, no plain reply that it has yet to read is sure to be from before that.
                question.lapsed = Some(known.unwrap_or(self.stay.began));
                let has_buttons = question.closed.is_none() && !question.ask.options.is_empty();
                if has_buttons {
                    self.outbox.remove_buttons(question.number);
                }
            }
            if self.label.is_some() {
                self.inbox.release(moment.now);
            }
            let is_ours = |role| matches!(role, Role::Aside | Role::Call);
            self.outbox.unsent.retain(|unsent| unsent.tried_at.is_some() || !is_ours(unsent.role));
        }
        let Some(away) = moment.away.as_ref().filter(|_| self.stay.ended.is_some()) else { return };
        let (began, last_return) =
            (away.began(self.stay.began), self.stay.ended.filter(|_| !self.stay.absence.is_empty()));
        self.stay = AbsenceState { absence: away.id.clone(), began, last_return, ..AbsenceState::default() };
        self.status = if self.status.is_over() { Status::Closed } else { Status::Open };
        (self.backoff, self.unsure, self.inbox.waiting_since, self.inbox.is_explained) = (0, None, None, false);
        self.questions.list.iter_mut().for_each(|question| question.is_stale = true);
        self.letters.iter_mut().for_each(|letter| letter.is_stale = true);
        self.inbox.news.replies.iter_mut().for_each(|reply| reply.stale = true);
        // Only the main chat's strays are still held. They were in that absence's brief, and no agent will ask.
        self.inbox.held.clear();
    }

    fn receive(&mut self, message: Message) {
        let in_doubt = self.outbox.unsent.front().filter(|unsent| unsent.tried_at.is_some());
        let is_known =
            self.has_posted(&message.mark) || in_doubt.is_some_and(|it| message.text.starts_with(&it.post.text));
        match message.source {
            Source::Ours if self.label.is_some() && is_known => {}
            // A model posted it by itself, and a plain "yes" may be to that.
            Source::Ours if self.label.is_some() => self.overtake(&message.mark),
            Source::Ours => {
                // Only a thread's first post is known by its words: by the tag that ends them.
                let text = message.text.rsplit(' ').next().filter(|tag| tag.starts_with('#')).unwrap_or_default();
                remember(&mut self.echoes, Message { text: text::one_line(text, 10), ..message }, 100);
            }
            _ => self.letters.push_back(Inbound { is_stale: self.is_from_before(&message), message, via: Via::Thread }),
        }
    }
}
