//! A transport in memory, with its faults, the clock and the human who holds it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::human::Human;
use crate::msg::protocol::absence::{Context, CurrentAbsence, EndedAbsence};
use crate::msg::protocol::ids::{AbsenceId, MessageId, ThreadId};
use crate::msg::protocol::outbox::MAX_BLIND_REPEATS;
use crate::msg::protocol::types::{Cursor, Destination, Failure, Message, Millis, Outgoing, Posted, Source};
use crate::msg::store::memory::Machine;
use crate::msg::transports::interface::{ChatBatch, Scope, Transport};
use crate::sys::error::{Error, Result};

struct Shown {
    /// This is empty unless it is a post of a session.
    session: String,
    thread: Option<ThreadId>,
    message: Message,
}

struct Service {
    rng: fastrand::Rng,
    now: Millis,
    away: Option<CurrentAbsence>,
    last_absence: Option<EndedAbsence>,
    is_watched: bool,
    /// How many calls and saves fail, in percent.
    faults: u8,
    is_calm: bool,
    /// Whether posts cannot be searched for, as a Telegram bot's cannot.
    hides_posts: bool,
    shown: Vec<Shown>,
    /// The posts that the sender was told had failed, or might have.
    lost: Vec<String>,
    /// The first line of a post, once for each of its tries that could not be searched for.
    untraceable: Vec<String>,
}

/// The service, the machine's clock and presence, and the human.
pub struct Phone {
    /// Whether the transport has no threads, as iMessage has none.
    pub is_exclusive: bool,
    service: Mutex<Service>,
    human: Mutex<Human>,
}

impl Service {
    fn message(&mut self, source: Source) -> Message {
        self.now += self.rng.i64(1..2000);
        Message { id: MessageId::new(format!("{:06}", self.shown.len())), at: self.now, source, ..Message::default() }
    }

    fn after(&self, thread: Option<&ThreadId>, cursor: &Cursor) -> impl Iterator<Item = &Message> {
        let in_thread = self.shown.iter().filter(move |shown| shown.thread.as_ref() == thread);
        in_thread.map(|shown| &shown.message).filter(move |message| message.id.as_str() > cursor.after.as_str())
    }

    fn fails(&mut self) -> bool {
        !self.is_calm && self.rng.u8(..100) < self.faults
    }
}

impl Phone {
    pub fn new(mut rng: fastrand::Rng) -> Self {
        let (faults, is_watched) = (*rng.choice(&[0, 5, 20, 40]).unwrap(), rng.bool());
        let is_exclusive = rng.u8(..4) == 0;
        let service = Service {
            hides_posts: rng.u8(..3) == 0,
            rng,
            now: 1_000_000,
            away: None,
            last_absence: None,
            is_watched,
            faults,
            is_calm: false,
            shown: Vec::new(),
            lost: Vec::new(),
            untraceable: Vec::new(),
        };
        let phone = Self { is_exclusive, service: service.into(), human: Mutex::default() };
        phone.toggle_presence();
        phone
    }

    pub fn without_threads_or_faults(is_watched: bool) -> Self {
        let mut phone = Self::new(fastrand::Rng::with_seed(0));
        phone.is_exclusive = true;
        let service = phone.service.get_mut().unwrap();
        (service.is_watched, service.is_calm, service.hides_posts) = (is_watched, true, false);
        phone
    }

    fn service(&self) -> MutexGuard<'_, Service> {
        self.service.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn human(&self) -> MutexGuard<'_, Human> {
        self.human.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn toggle_presence(&self) {
        let mut service = self.service();
        service.now += 1000;
        let now = service.now;
        service.last_absence =
            service.away.take().map(|away| EndedAbsence { id: away.id, since: away.since, until: now });
        if service.last_absence.is_none() {
            let id = AbsenceId::new((now / 1000).to_string());
            service.away = Some(CurrentAbsence { id, since: now / 1000 * 1000, written: now });
            self.human().absence += 1;
        }
    }

    pub fn calm_down(&self) {
        self.service().is_calm = true;
        self.service().now += 10_000;
        if self.context().away.is_none() {
            self.toggle_presence();
        }
    }

    pub fn is_calm(&self) -> bool {
        self.service().is_calm
    }

    pub fn has_watch(&self) -> bool {
        self.service().is_watched
    }

    pub fn let_human_type(&self) {
        let service = &mut *self.service();
        let message = service.message(Source::Typed);
        let written = self.human().write(&mut service.rng, message, service.lost.is_empty(), service.away.is_some());
        service.shown.extend(written.map(|(thread, message)| Shown { session: String::new(), thread, message }));
    }

    pub fn quote_in_main_chat(&self, post: MessageId, text: &str) {
        let mut service = self.service();
        let message = Message { quotes: Some(post), text: text.into(), ..service.message(Source::Typed) };
        service.shown.push(Shown { session: String::new(), thread: None, message });
    }

    /// The human may type in the middle of a request.
    fn perhaps_type(&self) {
        if !self.service().is_calm && self.service().rng.u8(..8) == 0 {
            self.let_human_type();
        }
    }

    pub fn has_lost(&self, text: &str) -> bool {
        self.service().lost.iter().any(|post| post.contains(text))
    }

    pub fn milestones(&self, session: &str) -> Vec<String> {
        let service = self.service();
        let posts = service.shown.iter().filter(|it| it.session == session).map(|it| &it.message.text["🤖 ".len()..]);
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
            format!("{} in {:?} {:?} quoting {:?}\n", it.message.id, it.thread, it.message.text, it.message.quotes)
        };
        self.service().shown.iter().map(line).collect()
    }

    /// We never learn the id of a thread whose first post is unconfirmed, so what is typed there shows in the main chat.
    fn show(&self, outgoing: &Outgoing, is_confirmable: bool) -> Posted {
        let mut service = self.service();
        let message = Message { text: outgoing.post.text.clone(), ..service.message(Source::Ours) };
        let id = message.id.clone();
        let (session, thread) = match &outgoing.to {
            Destination::MainChat => (String::new(), None),
            Destination::NewThread { label, .. } => (label.clone(), is_confirmable.then(|| id.clone().into())),
            Destination::Thread { label, id } => (label.clone(), Some(id.clone())),
        };
        let thread = if self.is_exclusive { None } else { thread };
        self.human().see(&session, thread.clone(), &id, &message.text);
        service.shown.push(Shown { session, thread, message });
        id.into()
    }

    fn read(&self, thread: Option<&ThreadId>, cursor: &mut Cursor) -> Result<Vec<Message>, Failure> {
        self.perhaps_type();
        let mut service = self.service();
        if service.fails() {
            return Err(Failure::Later("no answer".into()));
        }
        let messages: Vec<_> = service.after(thread, cursor).cloned().collect();
        if let Some(last) = messages.last() {
            cursor.after = last.id.to_string();
        }
        Ok(messages)
    }
}

impl Machine for Phone {
    fn context(&self) -> Context {
        let mut service = self.service();
        service.now += service.rng.i64(1..400);
        Context {
            now: service.now,
            away: service.away.clone(),
            last_absence: service.last_absence.clone(),
            is_watched: service.is_watched && service.away.is_some(),
        }
    }

    /// A write that fails stands for a kill too, since the process then drops all that it has not saved.
    fn before_write(&self) -> Result<()> {
        let mut service = self.service();
        if service.fails() && service.rng.u8(..4) == 0 { Err(Error::broken("killed", "")) } else { Ok(()) }
    }
}

impl Transport for Arc<Phone> {
    fn check(&self) -> Result<(), Failure> {
        Ok(())
    }

    fn send(&self, outgoing: &Outgoing) -> Result<Posted, Failure> {
        self.perhaps_type();
        let (fails, fault) = {
            let mut service = self.service();
            (service.fails(), service.rng.u8(..16))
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
        self.service().lost.extend((fails && fault >= 13).then(|| outgoing.post.text.clone()));
        let posted = arrives.then(|| self.show(outgoing, !matches!(failure, Some(Failure::Unknowable(_)))));
        self.perhaps_type();
        failure.map_or_else(|| Ok(posted.unwrap()), Err)
    }

    fn find(&self, outgoing: &Outgoing) -> Result<Option<Posted>, Failure> {
        let mut service = self.service();
        if service.fails() {
            return Err(Failure::Later("no answer".into()));
        }
        let session = match &outgoing.to {
            Destination::Thread { .. } if service.hides_posts => {
                let line = outgoing.post.text.lines().next().unwrap().to_owned();
                service.untraceable.push(line.clone());
                let is_given_up =
                    service.untraceable.iter().filter(|it| **it == line).count() > MAX_BLIND_REPEATS.into();
                service.lost.push(if is_given_up { line } else { "a repeat".into() });
                return Err(Failure::Untraceable);
            }
            Destination::MainChat => "",
            Destination::NewThread { label, .. } | Destination::Thread { label, .. } => label,
        };
        let is_it = |it: &&Shown| {
            it.session == session && it.message.at >= outgoing.tried_at && it.message.text == outgoing.post.text
        };
        Ok(service.shown.iter().find(is_it).map(|it| it.message.id.clone().into()))
    }

    fn read_thread(&self, thread: &ThreadId, cursor: &mut Cursor) -> Result<Vec<Message>, Failure> {
        self.read(Some(thread), cursor)
    }

    /// Only some threads with news are named, so that threads and the main chat are read in every order.
    fn read_chat(&self, scope: &Scope, cursor: &mut Cursor) -> Result<ChatBatch, Failure> {
        let mut batch = ChatBatch { messages: self.read(None, cursor)?, ..ChatBatch::default() };
        let mut service = self.service();
        for thread in &scope.threads {
            if service.rng.bool() && service.after(Some(&thread.id), &thread.cursor).next().is_some() {
                batch.updated_threads.push(thread.id.clone());
            }
        }
        Ok(batch)
    }

    fn recipient(&self) -> &str {
        "human"
    }
}
