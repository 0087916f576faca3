//! One read of a transport's main chat, and the delivery of what it holds. The watch does it, or else any verb.

use std::collections::BTreeMap;
use std::time::Duration;

use super::open_items;
use super::protocol::routing::{Peer, Router};
use super::protocol::signals::Input;
use super::protocol::thread::Thread;
use super::protocol::types::Failure;
use super::store::absence;
use super::store::locked::{LockedThread, PATIENCE};
use super::store::owner::{self, Owner};
use super::store::shelf::{self, Record, ThreadCache, ThreadStore};
use super::transports::Link;
use super::transports::interface::{FollowedThread, IN_LINE, Scope};
use crate::sys::error::{Error, ErrorCode, Result};

/// A session that its host lists as alive.
#[derive(Clone, PartialEq)]
pub struct Running {
    pub owner: Owner,
    pub label: String,
}

pub struct Chat<'a> {
    pub store: &'a ThreadStore,
    pub link: &'a Link,
    pub catalogue: ThreadCache,
    /// Only the watch knows these. It also sends what a message causes, which anyone else must do at once.
    pub running: Option<Vec<Running>>,
}

/// The key of a session's thread, whether or not it has one yet.
pub fn key_of(records: &BTreeMap<String, Record>, session: &str) -> String {
    let plain = owner::key(session);
    // A host inside another names its thread by both ids.
    let nested =
        records.iter().find(|(key, record)| **key != plain && record.session.session.as_deref() == Some(session));
    nested.map_or(plain, |(key, _)| key.clone())
}

fn later(error: Error) -> Failure {
    Failure::Later(error.to_string())
}

impl<'a> Chat<'a> {
    pub fn new(store: &'a ThreadStore, link: &'a Link) -> Self {
        Self { store, link, catalogue: ThreadCache::default(), running: None }
    }

    pub fn desk(&mut self, timeout: Duration) -> Result<LockedThread<'a>> {
        let mut desk = LockedThread::open(self.store, &shelf::chat_key(self.link.kind.name), None, timeout)?;
        self.catalogue.refresh(self.store);
        if !self.link.carries(&desk.thread) {
            // Threads that read the chat for themselves, as released, must not be given the same messages again.
            let last = absence::returned(&self.store.dir).map(|(absence, _)| absence);
            let is_current = |it: &&Thread| !it.has_seen_return() || Some(it.absence()) == last.as_deref();
            let begun = self.threads().map(|(_, thread)| thread).filter(|it| it.root().is_some()).filter(is_current);
            let mut begun: Vec<_> = begun.collect();
            begun.sort_by_key(|thread| thread.root());
            let first = if self.link.kind.is_exclusive { begun.last() } else { begun.first() };
            desk.thread = first.map_or_else(|| Thread::new(None), |thread| Thread::main_chat_after(thread));
        }
        desk.move_to(self.link)?;
        desk.run(Input::Look)?;
        Ok(desk)
    }

    fn threads(&self) -> impl Iterator<Item = (&String, &Thread)> {
        let all = self.catalogue.records.iter().map(|(key, record)| (key, &record.thread));
        all.filter(|(key, thread)| !shelf::is_chat(key) && self.link.carries(thread))
    }

    /// In a turn that the caller has booked. Returns the keys of the threads that may hold something new.
    pub fn read(&mut self) -> Result<Vec<String>, Failure> {
        match self.desk(Duration::from_secs(2)) {
            // Whoever has it reads for us all.
            Err(error) if error.code == ErrorCode::Locked => Ok(Vec::new()),
            desk => self.read_at(desk.map_err(later)?),
        }
    }

    /// The chat and every thread of this absence. It succeeds only if nothing written before it can be missing.
    pub fn read_all(&mut self, absence: &str, timeout: Duration) -> Result<(), Failure> {
        let whole = self.link.transport.confirm_whole();
        self.catalogue.refresh(self.store);
        // A first post in doubt may have arrived, and have replies.
        for (key, _) in self.threads().filter(|(_, it)| it.is_sending() && it.root().is_none()) {
            let mut desk = LockedThread::open(self.store, key, None, timeout).map_err(later)?.with(self.link);
            desk.run(Input::Flush).map_err(|halt| later(halt.into()))?;
        }
        let desk = self.desk(timeout).map_err(later)?;
        let has_missed_it = desk.thread.absence() != absence;
        let mut keys = self.read_at(desk)?;
        if has_missed_it {
            keys = self.threads().filter(|(_, it)| it.absence() == absence).map(|(key, _)| key.clone()).collect();
        }
        self.read_threads(&keys).and(whole)
    }

    /// Receipts, and the buttons that a return makes useless.
    pub fn tidy(&mut self, timeout: Duration) {
        self.catalogue.refresh(self.store);
        for (key, _) in self.threads().filter(|(_, thread)| thread.has_chores()) {
            let _ =
                LockedThread::open(self.store, key, None, timeout).map(|desk| desk.with(self.link).run(Input::Tidy));
        }
    }

    fn read_at(&mut self, mut desk: LockedThread) -> Result<Vec<String>, Failure> {
        let chat = &desk.thread;
        let current: Vec<_> = self.threads().filter(|(_, thread)| thread.absence() == chat.absence()).collect();
        let followed = |thread: &Thread| {
            Some(FollowedThread {
                root: thread.root()?.clone(),
                cursor: thread.cursor().clone(),
                posts: thread.posts().cloned().collect(),
            })
        };
        let threads = current.iter().filter_map(|(_, thread)| followed(thread)).collect();
        let scope = Scope { since: chat.began(), posts: chat.posts().cloned().collect(), threads };
        let mut cursor = chat.cursor().clone();
        if chat.absence().is_empty() {
            return Ok(Vec::new());
        }
        let sighting = self.link.transport.read_chat(&scope, &mut cursor)?;
        let stirred =
            current.iter().filter(|(_, thread)| thread.root().is_some_and(|root| sighting.stirred.contains(root)));
        let stirred = stirred.map(|(key, _)| (*key).clone()).collect();
        let heard = desk.run(Input::Heard(sighting.messages, cursor)).map_err(Error::from);
        heard.and_then(|()| self.deliver(&mut desk)).map_err(later)?;
        Ok(stirred)
    }

    /// One that fails does not keep the others from being read.
    pub fn read_threads(&self, keys: &[String]) -> Result<(), Failure> {
        let read = |key: &String| {
            self.link.transport.take_turn(IN_LINE)?;
            let mut desk = LockedThread::open(self.store, key, Some(""), PATIENCE).map_err(later)?.with(self.link);
            desk.read()?.map_err(|halt| later(halt.into()))
        };
        keys.iter().map(read).fold(Ok(()), Result::and)
    }

    /// A letter leaves the chat only once every thread that it is for has stored it.
    fn deliver(&mut self, chat: &mut LockedThread) -> Result<()> {
        let (is_watched, is_exclusive) = (self.running.is_some(), self.link.kind.is_exclusive);
        while let Some(letter) = { chat.thread.letters().next().cloned() } {
            self.catalogue.refresh(self.store);
            if self.await_senders()? {
                continue;
            }
            let mut addressees = self.addressees();
            addressees.sort_by_cached_key(|(key, running)| self.peer(key, *running).label.to_owned());
            let peers: Vec<_> = addressees.iter().map(|(key, running)| self.peer(key, *running)).collect();
            let routing = Router { chat: &chat.thread, peers: &peers, is_watched, is_exclusive }.route(&letter);
            for (n, letter) in routing.to {
                let (key, running) = &addressees[n];
                let mut desk = LockedThread::open(self.store, key, Some(peers[n].label), PATIENCE)?.with(self.link);
                running.inspect(|session| desk.give_to(&session.owner));
                if desk.is_new {
                    desk.move_to(self.link)?;
                }
                desk.run(Input::Forwarded(letter))?;
                // Whatever stops this is the thread's next sender's to report.
                let _ = if is_watched || !desk.is_linked() { Ok(()) } else { desk.run(Input::Flush) };
            }
            let answer = if routing.wants_brief { Some(open_items::brief(self.store)) } else { routing.answer };
            chat.run(Input::Routed { answer, is_stray: routing.is_stray })?;
        }
        if !is_watched && chat.thread.has_unsent() {
            chat.run(Input::Flush)?;
        }
        Ok(())
    }

    /// A sender has its thread locked until the post is stored, and a letter may quote that post.
    /// Returns whether one has stored anything meanwhile.
    fn await_senders(&self) -> Result<bool> {
        for (key, thread) in self.threads().filter(|(_, thread)| thread.is_sending()) {
            drop(self.store.lock(key, PATIENCE)?);
            if self.store.read(key).is_ok_and(|now| now.is_some_and(|it| it.thread != *thread)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The key of each running session and of each thread here.
    fn addressees(&self) -> Vec<(String, Option<&Running>)> {
        let mut all: BTreeMap<_, _> = self.threads().map(|(key, _)| (key.clone(), None)).collect();
        for running in self.running.iter().flatten() {
            all.extend(running.owner.session.iter().map(|id| (key_of(&self.catalogue.records, id), Some(running))));
        }
        all.into_iter().collect()
    }

    fn peer<'p>(&'p self, key: &str, running: Option<&'p Running>) -> Peer<'p> {
        let thread = self.catalogue.records.get(key).map(|record| &record.thread);
        let label = running.map(|it| &*it.label).or(thread.map(Thread::label)).unwrap_or_default();
        Peer { label, thread, is_running: running.is_some() }
    }
}
