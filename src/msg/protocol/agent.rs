//! What the agent's words, and the watch's reports on it, do to a thread.

use super::format::{self, short};
use super::inbox::ReplyKind;
use super::outbox::{Author, Role, Unsent, remember};
use super::phone_command::spaced;
use super::questions::Question;
use super::signals::{Ask, Context, Report, Tone};
use super::thread::{Status, Thread};
use super::types::{Cursor, Millis};

/// For this long, last words that the session has posted itself are not posted again.
const JUST_SAID: Millis = 600_000;

impl Thread {
    pub(super) fn open(&mut self, task: Option<String>) {
        // The agent must hear that before it can open again.
        if self.inbox.unread().any(|reply| reply.kind == ReplyKind::End && !reply.stale) {
            return;
        }
        let is_lost = self.root.is_none() && !self.has_unsent();
        let is_news =
            is_lost || !self.stay.is_announced || self.status.is_over() || (task.is_some() && task != self.task);
        if self.status.is_over() {
            self.status = Status::Open;
        }
        self.task = task.or(self.task.take());
        if is_news {
            self.announce();
        }
    }

    fn announce(&mut self) {
        self.stay.is_announced = true;
        let header = format::header(self.label(), self.task.as_deref());
        self.outbox.queue(format::posts(&header, true), Role::Header, Author::ThisVerb);
    }

    /// Whether the agent may post. If so, the thread is made ready.
    fn resume(&mut self) -> bool {
        match self.status {
            Status::Ended => return false,
            Status::Closed => self.status = Status::Open,
            Status::Open | Status::Paused => {}
        }
        if self.root.is_none() && !self.has_unsent() {
            self.announce();
        }
        true
    }

    pub(super) fn say(&mut self, text: &str, now: Millis) {
        if self.resume() {
            self.post(text, text, now);
        }
    }

    fn post(&mut self, text: &str, logged: &str, now: Millis) {
        let posts = format::posts(text, false);
        if !self.outbox.claim_repeat(&posts) {
            self.outbox.queue(posts, Role::Milestone, Author::ThisVerb);
            self.log(logged, now);
        }
    }

    fn log(&mut self, text: &str, now: Millis) {
        if !text.is_empty() {
            remember(&mut self.log, short(text), 5);
            self.logged_at = now;
        }
    }

    /// Asking again what is open, or has an answer that waits, only goes on waiting.
    pub(super) fn ask(&mut self, ask: Ask, now: Millis) {
        let has_answer =
            |number| self.inbox.unread().any(|reply| reply.answers.as_ref().is_some_and(|q| q.0 == number));
        let is_same = |old: &&Question| old.ask == ask && !old.is_stale && (old.is_open() || has_answer(old.number));
        let same = self.questions.list.iter().find(is_same).map(|same| Role::Question(same.number));
        if !self.resume() {
            return;
        }
        match same {
            Some(role) => (self.outbox.unsent.iter_mut().filter(|unsent| unsent.role == role))
                .for_each(|unsent| unsent.author = Author::Repeating),
            None => {
                let text = ask.text.clone();
                let number = self.questions.add(Question { ask, ..Question::default() });
                self.log(&format!("Q{number}: {text}"), now);
                self.queue_question(number, Author::ThisVerb);
            }
        }
    }

    fn queue_question(&mut self, number: u32, author: Author) {
        let Some(question) = self.questions.get(number) else { return };
        let mut posts = format::posts(&format::question(self.label(), number, &question.ask), true);
        posts.last_mut().into_iter().for_each(|last| last.options = question.ask.options.clone());
        self.outbox.queue(posts, Role::Question(number), author);
    }

    pub(super) fn close(&mut self, summary: Option<&str>, moment: &Context) {
        let farewell = match moment.is_watched && moment.away.is_some() {
            true => "Closed. A reply here still reaches this session.",
            false => "Closed: nobody is listening here now.",
        };
        match (self.status.is_over(), summary) {
            (true, Some(summary)) if self.log.back() != Some(&short(summary)) => {
                self.post(summary, summary, moment.now)
            }
            (true, _) => {}
            (false, Some(summary)) => self.post(&format!("{summary}\n{farewell}"), summary, moment.now),
            (false, None) => self.post(farewell, "", moment.now),
        }
        if !self.status.is_over() {
            self.status = Status::Closed;
        }
        self.inbox.release(moment.now);
    }

    /// Starts anew on the phone: the header, then whatever is queued, then the questions that are still open.
    pub(super) fn start_over(&mut self) {
        let was_begun = self.root.take().is_some();
        (self.cursor, self.stay.first_post) = (Cursor::default(), None);
        (self.outbox.posted, self.outbox.headers, self.outbox.chores) = Default::default();
        self.outbox.unsent.iter_mut().for_each(|unsent| unsent.tried_at = None);
        let shown = self.questions.open().filter(|question| question.is_posted());
        for number in shown.map(|question| question.number).collect::<Vec<_>>() {
            self.queue_question(number, Author::Earlier);
        }
        self.questions.list.iter_mut().for_each(|question| (question.posted, question.overtaken) = (None, None));
        if was_begun && self.label.is_some() && (self.has_unsent() || !self.status.is_over()) {
            self.outbox.unsent.retain(|unsent| unsent.role != Role::Header);
            self.stay.is_announced = true;
            for post in format::posts(&format::header(self.label(), self.task.as_deref()), true).into_iter().rev() {
                self.outbox.unsent.push_front(Unsent {
                    post,
                    role: Role::Header,
                    tried_at: None,
                    author: Author::Earlier,
                });
            }
        }
    }

    pub(super) fn report(&mut self, report: Report, now: Millis) {
        if self.has_reported(&report.id) {
            return;
        }
        remember(&mut self.reported, report.id, 16);
        let is_unwanted = report.words.as_deref().is_some_and(|words| self.has_just_said(words, now))
            || (self.status == Status::Paused && report.tone != Tone::Calls)
            || self.status == Status::Ended;
        let role = if report.tone == Tone::Calls { Role::Call } else { Role::Aside };
        match (report.tone, report.words) {
            _ if is_unwanted => {}
            (Tone::Asks, Some(text)) if self.questions.open().any(|open| open.text() == text) => {}
            (Tone::Asks, Some(text)) => {
                let ask = Ask { text, ..Ask::default() };
                let number = self.questions.add(Question { ask, is_last_words: true, ..Question::default() });
                self.queue_question(number, Author::Earlier);
            }
            (tone, _) => self.outbox.queue(format::posts(&report.text, tone != Tone::Quiet), role, Author::Earlier),
        }
    }

    /// Whether `words` add little to a post that the agent made a moment ago.
    fn has_just_said(&self, words: &str, now: Millis) -> bool {
        let words = spaced(&short(words));
        let repeats = |post: String| post.contains(&words) || (words.contains(&post) && post.len() * 2 >= words.len());
        let repeats_question = |open: &Question| !open.is_last_words && words.ends_with(&spaced(open.text()));
        now - self.logged_at < JUST_SAID
            && (self.log.back().is_some_and(|post| repeats(spaced(post)))
                || self.questions.open().any(repeats_question))
    }
}
