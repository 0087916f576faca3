//! A transport in memory, with its faults, the clock and the human who holds it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::human::Human;
use crate::msg::protocol::signals::{Context, CurrentAbsence};
use crate::msg::protocol::types::{Cursor, Failure, Message, MessageId, Millis, Outgoing, Posted, Source, To};
use crate::msg::transports::interface::{ChatBatch, Scope, Transport};
use crate::sys::error::Error;

struct Shown {
    /// The session of a post, and the thread of anything.
    session: String,
    thread: Option<MessageId>,
    message: Message,
}

struct Service {
    rng: fastrand::Rng,
    now: Millis,
    away: Option<CurrentAbsence>,
    returned: Option<(String, Millis)>,
    is_watched: bool,
    /// Of every call and every save, in percent.
    faults: u8,
    is_calm: bool,
    /// As from a Telegram bot, which cannot read its own.
    hides_posts: bool,
    shown: Vec<Shown>,
    /// The posts that the sender was told had failed, or might have.
    lost: Vec<String>,
}

pub struct Phone {
    chat: Mutex<Service>,
    human: Mutex<Human>,
}

impl Service {
    fn message(&mut self, source: Source) -> Message {
        self.now += self.rng.i64(1..2000);
        Message { mark: format!("{:06}", self.shown.len()), at: self.now, source, ..Message::default() }
    }

    fn fails(&mut self) -> bool {
        !self.is_calm && self.rng.u8(..100) < self.faults
    }
}

impl Phone {
    pub fn new(mut rng: fastrand::Rng) -> Self {
        let (faults, is_watched) = (*rng.choice(&[0, 5, 20, 40]).unwrap(), rng.bool());
        let chat = Service {
            hides_posts: rng.u8(..3) == 0,
            rng,
            now: 1_000_000,
            away: None,
            returned: None,
            is_watched,
            faults,
            is_calm: false,
            shown: Vec::new(),
            lost: Vec::new(),
        };
        let phone = Self { chat: chat.into(), human: Mutex::default() };
        phone.toggle_presence();
        phone
    }

    fn chat(&self) -> MutexGuard<'_, Service> {
        self.chat.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn human(&self) -> MutexGuard<'_, Human> {
        self.human.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn moment(&self) -> Context {
        let mut chat = self.chat();
        chat.now += chat.rng.i64(1..400);
        Context {
            now: chat.now,
            away: chat.away.clone(),
            returned: chat.returned.clone(),
            is_watched: chat.is_watched && chat.away.is_some(),
        }
    }

    pub fn toggle_presence(&self) {
        let mut chat = self.chat();
        chat.now += 1000;
        let departure =
            CurrentAbsence { id: (chat.now / 1000).to_string(), since: chat.now / 1000 * 1000, written: chat.now };
        chat.returned = chat.away.as_ref().map(|away| (away.id.clone(), chat.now));
        chat.away = chat.away.is_none().then_some(departure);
        self.human().absence += usize::from(chat.away.is_some());
    }

    pub fn calm_down(&self) {
        self.chat().is_calm = true;
        self.chat().now += 10_000;
        if self.moment().away.is_none() {
            self.toggle_presence();
        }
    }

    pub fn kills(&self) -> bool {
        let mut chat = self.chat();
        chat.fails() && chat.rng.u8(..4) == 0
    }

    pub fn let_human_type(&self) {
        let chat = &mut *self.chat();
        let message = chat.message(Source::Typed);
        let written = self.human().write(&mut chat.rng, message, chat.lost.is_empty(), chat.away.is_some());
        chat.shown.extend(written.map(|(thread, message)| Shown { session: String::new(), thread, message }));
    }

    /// In the middle of a request.
    fn perhaps_type(&self) {
        if !self.chat().is_calm && self.chat().rng.u8(..8) == 0 {
            self.let_human_type();
        }
    }

    pub fn has_lost(&self, text: &str) -> bool {
        self.chat().lost.iter().any(|post| post.contains(text))
    }

    pub fn milestones(&self, session: &str) -> Vec<String> {
        let chat = self.chat();
        let posts = chat.shown.iter().filter(|it| it.session == session).map(|it| &it.message.text["🤖 ".len()..]);
        let mut shown = Vec::new();
        for post in posts.filter(|post| post.starts_with("milestone") || post.starts_with("CI")) {
            let words = post.split([' ', '\n']).take(2).collect::<Vec<_>>().join(" ");
            if !(post.contains("Sent again") && shown.last() == Some(&words)) {
                shown.push(words);
            }
        }
        shown
    }

    pub fn screen(&self) -> String {
        let line = |it: &Shown| {
            format!("{} in {:?} {:?} quoting {:?}\n", it.message.mark, it.thread, it.message.text, it.message.quotes)
        };
        self.chat().shown.iter().map(line).collect()
    }

    /// A thread whose first post is unknowable has no root for us, so what is typed there shows in the main chat.
    fn show(&self, outgoing: &Outgoing, is_knowable: bool) -> Posted {
        let mut chat = self.chat();
        let message = Message { text: outgoing.post.text.clone(), ..chat.message(Source::Ours) };
        let (session, thread) = match &outgoing.to {
            To::MainChat => (String::new(), None),
            To::NewThread { label, .. } => (label.clone(), is_knowable.then(|| message.mark.clone())),
            To::Thread { label, root } => (label.clone(), Some(root.clone())),
        };
        if !session.is_empty() {
            self.human().see(&session, thread.clone(), &message.mark, &message.text);
        }
        let mark = message.mark.clone();
        chat.shown.push(Shown { session, thread, message });
        mark.into()
    }

    fn read(&self, thread: Option<&MessageId>, cursor: &mut Cursor) -> Result<Vec<Message>, Failure> {
        self.perhaps_type();
        let mut chat = self.chat();
        if chat.fails() {
            return Err(Failure::Later("no answer".into()));
        }
        let new = chat.shown.iter().filter(|it| it.thread.as_ref() == thread && it.message.mark > cursor.after);
        let messages: Vec<_> = new.map(|it| it.message.clone()).collect();
        messages.last().inspect(|last| cursor.after.clone_from(&last.mark));
        Ok(messages)
    }
}

impl Transport for Phone {
    fn check(&self) -> Result<(), Failure> {
        Ok(())
    }

    fn send(&self, outgoing: &Outgoing) -> Result<Posted, Failure> {
        self.perhaps_type();
        let (fails, fault) = {
            let mut chat = self.chat();
            (chat.fails(), chat.rng.u8(..16))
        };
        let error = || Error::broken("failed", "");
        let (arrives, failure) = match fault {
            _ if !fails => (true, None),
            0..5 => (false, Some(Failure::Later("429".into()))),
            5..12 => (fault > 7, Some(Failure::InDoubt("timeout".into()))),
            12 => (false, Some(Failure::Blocked(error()))),
            13 => (false, Some(Failure::Refused(error()))),
            _ => (fault == 14, Some(Failure::Unknowable(error()))),
        };
        self.chat().lost.extend((fails && fault >= 13).then(|| outgoing.post.text.clone()));
        let posted = arrives.then(|| self.show(outgoing, !matches!(failure, Some(Failure::Unknowable(_)))));
        self.perhaps_type();
        failure.map_or_else(|| Ok(posted.unwrap()), Err)
    }

    fn find(&self, outgoing: &Outgoing) -> Result<Option<Posted>, Failure> {
        let mut chat = self.chat();
        if chat.fails() {
            return Err(Failure::Later("no answer".into()));
        }
        let session = match &outgoing.to {
            To::Thread { .. } if chat.hides_posts => {
                chat.lost.push("a repeat".into());
                return Err(Failure::Untraceable);
            }
            To::MainChat => "",
            To::NewThread { label, .. } | To::Thread { label, .. } => label,
        };
        let is_it = |it: &&Shown| {
            it.session == session && it.message.at >= outgoing.tried_at && it.message.text == outgoing.post.text
        };
        Ok(chat.shown.iter().find(is_it).map(|it| it.message.mark.clone().into()))
    }

    fn read_thread(&self, root: &MessageId, cursor: &mut Cursor) -> Result<Vec<Message>, Failure> {
        self.read(Some(root), cursor)
    }

    fn read_chat(&self, _scope: &Scope, cursor: &mut Cursor) -> Result<ChatBatch, Failure> {
        Ok(ChatBatch { messages: self.read(None, cursor)?, stirred: Vec::new() })
    }

    fn book_read(&self, _is_urgent: bool, _within: Duration) -> Option<Duration> {
        Some(Duration::ZERO)
    }

    fn recipient(&self) -> &str {
        "human"
    }
}
