//! The session monitor's view of the threads, and keeping each thread with its session.

use std::collections::HashSet;

use crate::msg::delivery;
use crate::msg::protocol::absence::CurrentAbsence;
use crate::msg::protocol::main_chat::MainChat;
use crate::msg::protocol::session_thread::{Owner, SessionThread};
use crate::msg::store::cache::ThreadCache;
use crate::msg::store::locked::{Locked, SHORT_WAIT};
use crate::msg::store::thread_files::SessionKey;
use crate::msg::store::threads::ThreadStore;
use crate::msg::transports::Link;
use crate::sessions::listing::SessionInfo;
use crate::sys::error::Result;

/// The threads of one absence. No lock is waited for long, so that one busy thread does not hold up the others.
pub struct Threads<'a> {
    pub store: &'a ThreadStore,
    pub link: &'a Link,
    pub cache: ThreadCache,
    /// The sessions for which the threads of earlier absences have been searched.
    searched: HashSet<String>,
}

pub fn owner_of(session: &SessionInfo) -> Owner {
    let worktree = session.worktree.root.clone();
    Owner { session: Some(session.id.clone()), pid: session.pid, worktree, former: Vec::new() }
}

impl<'a> Threads<'a> {
    pub fn new(store: &'a ThreadStore, link: &'a Link) -> Self {
        Self { store, link, cache: ThreadCache::default(), searched: HashSet::new() }
    }

    pub fn refresh(&mut self, away: &CurrentAbsence) {
        self.cache.refresh(self.store, away.since);
    }

    pub fn lock_main_chat(&self) -> Result<Locked<'a, MainChat>> {
        delivery::lock_main_chat(self.store, self.link, &self.cache, SHORT_WAIT)
    }

    /// The sessions' threads that take part in this absence.
    pub fn current(&self, away: &CurrentAbsence) -> impl Iterator<Item = (&SessionKey, &SessionThread)> {
        self.cache.sessions.iter().filter(|(_, thread)| *thread.absence_id() == away.id)
    }

    /// Brings the threads of these live sessions into this absence, so that a reply in one is heard.
    pub fn attach(&mut self, sessions: &[&SessionInfo], away: &CurrentAbsence) -> Vec<Result<()>> {
        let mut results = Vec::new();
        let mut without_thread = Vec::new();
        for session in sessions {
            let key = self.cache.key_of(&session.id);
            match self.cache.sessions.get(&key) {
                Some(thread) if is_up_to_date(thread, session, away) => {}
                None if !self.store.has_session(&key) => without_thread.push(*session),
                _ => results.push(self.update_owner(&key, session)),
            }
        }
        for (old_key, session) in self.cleared_threads(&without_thread) {
            results.push(self.store.hand_over(&old_key, &SessionKey::of(&session.id), &owner_of(session)));
        }
        if !results.is_empty() {
            self.refresh(away);
        }
        results
    }

    fn update_owner(&self, key: &SessionKey, session: &SessionInfo) -> Result<()> {
        self.store.lock_session(key, &session.label, SHORT_WAIT)?.update(|thread, _| {
            thread.set_owner(&owner_of(session));
            thread.label = session.label.clone();
        })
    }

    /// After `/clear` the same process has a new session id. This finds the threads that these sessions had before.
    fn cleared_threads<'s>(&mut self, sessions: &[&'s SessionInfo]) -> Vec<(SessionKey, &'s SessionInfo)> {
        let successor = |thread: &SessionThread| {
            let owner = &thread.owner;
            let is_same_process =
                |it: &&&SessionInfo| it.pid.is_some() && it.pid == owner.pid && it.worktree.root == owner.worktree;
            sessions.iter().find(is_same_process).copied()
        };
        let recent = self.cache.sessions.iter().filter_map(|(key, thread)| Some((key.clone(), successor(thread)?)));
        let mut found: Vec<_> = recent.collect();
        let searched_before = self.searched.len();
        self.searched.extend(sessions.iter().filter(|it| it.pid.is_some()).map(|session| session.id.clone()));
        if self.searched.len() > searched_before {
            found
                .extend(self.cache.read_older(self.store).filter_map(|(key, thread)| Some((key, successor(&thread)?))));
        }
        found
    }
}

fn is_up_to_date(thread: &SessionThread, session: &SessionInfo, away: &CurrentAbsence) -> bool {
    thread.owner.session.as_ref() == Some(&session.id)
        && (thread.owner.pid == session.pid || session.pid.is_none())
        && *thread.absence_id() == away.id
        && !thread.has_seen_return()
        && thread.label == session.label
}
