//! The session monitor's view of the threads, and keeping each thread with its session.

use std::collections::HashSet;
use std::time::Duration;

use super::log::Log;
use super::reports;
use crate::host_api::turn::DeclinedBy;
use crate::msg::delivery::{self, RunningSession};
use crate::msg::protocol::absence::CurrentAbsence;
use crate::msg::protocol::format;
use crate::msg::protocol::ids::AbsenceId;
use crate::msg::protocol::main_chat::MainChat;
use crate::msg::protocol::report::{Report, SessionFacts};
use crate::msg::protocol::session_thread::{Owner, SessionThread};
use crate::msg::reader::{ReadRequest, Reader};
use crate::msg::store::cache::ThreadCache;
use crate::msg::store::locked::{LONG_WAIT, Locked, SHORT_WAIT};
use crate::msg::store::standbys;
use crate::msg::store::thread_files::{SessionKey, ThreadKey};
use crate::msg::store::threads::ThreadStore;
use crate::msg::transports::interface::ReadTime;
use crate::msg::transports::{self, Link};
use crate::sessions::listing::{CallStatus, Listing, SessionInfo};
use crate::sessions::state::SessionState;
use crate::sys::clock;
use crate::sys::error::{ErrorCode, Result};

/// The main chat is locked for the whole of each read, so its lock needs a longer wait than a thread's.
const MAIN_CHAT_WAIT: Duration = Duration::from_secs(2);

/// The threads of one absence. Their locks are waited for only briefly, so that one busy thread does not hold up
/// the others. The exception is a thread that moves to another transport or session.
pub struct Threads<'a> {
    pub store: &'a ThreadStore,
    pub link: &'a Link,
    pub cache: ThreadCache,
    /// The sessions for which the threads of earlier absences have been searched.
    searched: HashSet<String>,
    /// Whether the threads of an earlier watch on another transport have been brought here.
    has_moved_threads: bool,
}

fn owner_of(session: &SessionInfo) -> Owner {
    let worktree = session.worktree.root.clone();
    Owner { session: Some(session.id.clone()), pid: session.pid, worktree, former: Vec::new() }
}

impl<'a> Threads<'a> {
    pub fn new(store: &'a ThreadStore, link: &'a Link) -> Self {
        Self { store, link, cache: ThreadCache::default(), searched: HashSet::new(), has_moved_threads: false }
    }

    pub fn refresh(&mut self, away: &CurrentAbsence) {
        self.cache.refresh(self.store, away.since);
    }

    pub fn lock_main_chat(&self) -> Result<Locked<'a, MainChat>> {
        delivery::lock_main_chat(self.store, self.link, &self.cache, MAIN_CHAT_WAIT)
    }

    /// The sessions' threads that take part in this absence.
    pub fn current(&self, away: &CurrentAbsence) -> impl Iterator<Item = (&SessionKey, &SessionThread)> {
        self.cache.sessions.iter().filter(|(_, thread)| *thread.absence_id() == away.id)
    }

    /// Queues a report in the session's thread. Returns false if it has been queued before, or the session is replaced.
    pub fn report(&mut self, session: &SessionInfo, report: &Report, away: &CurrentAbsence) -> Result<bool> {
        let was_replaced = |thread: &SessionThread| !session.is_alive() && thread.owner.former.contains(&session.id);
        let is_known =
            self.cache.sessions.values().any(|it| it.conversation.has_reported(&report.id) || was_replaced(it))
                || self.cache.main_chats.values().any(|chat| chat.conversation.has_reported(&report.id));
        if is_known {
            return Ok(false);
        }
        match self.lock_for(session, &away.id)? {
            Some(mut thread) => thread.update(|thread, context| thread.report(report, context))?,
            None => {
                self.lock_main_chat()?.update(|chat, context| chat.report(report, &session.short_label, context))?
            }
        }
        self.refresh(away);
        Ok(true)
    }

    /// Notes in the session's thread that something has been done, so that the next watch does not do it again.
    pub fn remember_report(&self, session: &SessionInfo, id: &str) -> Result<()> {
        let mut thread = self.store.lock_session(&self.cache.key_of(&session.id), &session.label, SHORT_WAIT)?;
        if thread.is_new {
            thread.move_to(self.link)?;
        }
        thread.update(|thread, _| {
            thread.set_owner(&owner_of(session));
            thread.conversation.remember_report(id);
        })
    }

    /// Locks the session's thread, and puts it on the watch's transport. Gives `None` if the session has chosen another
    /// transport in this absence, and listens there for itself.
    fn lock_for(&self, session: &SessionInfo, absence: &AbsenceId) -> Result<Option<Locked<'a, SessionThread>>> {
        let mut thread = self.store.lock_session(&self.cache.key_of(&session.id), &session.label, SHORT_WAIT)?;
        if !thread.is_new && thread.address().transport != self.link.kind.name && thread.absence_id() == absence {
            return Ok(None);
        }
        thread.move_to(self.link)?;
        let facts = self.facts(session, &thread);
        thread.change(|thread, context| {
            thread.set_owner(&owner_of(session));
            // An ended session's label grows when another takes its place, and its posts should keep their name.
            if session.is_alive() || thread.id.is_none() {
                thread.set_labels(&session.label, &session.short_label);
            }
            thread.observe(&facts, context);
        })?;
        Ok(Some(thread))
    }

    /// Mends the threads whose replies this watch could not hear otherwise: those whose files are damaged, and those that
    /// an earlier watch served on another transport.
    pub fn repair(&mut self, away: &CurrentAbsence, log: &Log) -> Vec<Result<()>> {
        let mut results = Vec::new();
        for (key, error) in &self.cache.unreadable {
            match key {
                ThreadKey::Session(key) if error.code == ErrorCode::InvalidFile => {
                    let locked = self.store.lock_session(key, "", SHORT_WAIT);
                    results
                        .push(locked.map(|thread| log.print_with_time(thread.damage.as_deref().unwrap_or_default())));
                }
                _ => results.push(Err(error.clone())),
            }
        }
        if !self.has_moved_threads {
            let moved = self.move_threads_of_earlier_watch(away);
            self.has_moved_threads = moved.is_ok();
            results.push(moved);
        }
        if !results.is_empty() {
            self.refresh(away);
        }
        results
    }

    /// Each such thread starts over here, which asks its open questions again.
    fn move_threads_of_earlier_watch(&self, away: &CurrentAbsence) -> Result<()> {
        for (transport, chat) in &self.cache.main_chats {
            if self.link.carries(chat) || !chat.conversation.has_reported(&reports::greeting_id(&away.id)) {
                continue;
            }
            let left_there = self.current(away).filter(|(_, thread)| *thread.address() == chat.conversation.address);
            let keys: Vec<_> = left_there.map(|(key, _)| key).collect();
            // Without the other transport's token, its last replies stay unread and it cannot be told.
            if let (false, Ok(old)) = (keys.is_empty(), transports::named(transport).and_then(Link::to))
                && old.carries(chat)
            {
                let _ = Reader::new(self.store, &old).read(&ReadRequest::new(ReadTime::Now));
                let text = format!(
                    "The watch has moved to {}. Replies here are no longer heard, and open questions are asked again there.",
                    self.link.kind.name
                );
                let _ = delivery::post_directly(self.store, &old, &text, false);
            }
            for key in keys {
                if let Some(mut thread) = self.store.lock_existing(key, LONG_WAIT)? {
                    thread.move_to(self.link)?;
                    thread.save()?;
                }
            }
        }
        Ok(())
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
            results.push(self.store.transfer_thread(&old_key, &SessionKey::of(&session.id), &owner_of(session)));
        }
        // A session's own commands cannot know that its name is like another's, so its thread is started here.
        without_thread.retain(|it| it.short_label != format::name(&it.label));
        results.extend(without_thread.into_iter().map(|session| self.start_thread(session, away)));
        if !results.is_empty() {
            self.refresh(away);
        }
        results
    }

    /// Tells each thread how its session stands, if that changes anything.
    pub fn observe(&mut self, listing: &Listing, away: &CurrentAbsence) -> Vec<Result<()>> {
        let Ok(context) = self.store.files.context(self.link.kind.name) else { return Vec::new() };
        let mut results = Vec::new();
        for (key, thread) in self.current(away) {
            let id = thread.owner.session.as_ref();
            let Some(session) = listing.sessions.iter().find(|it| Some(&it.id) == id) else { continue };
            let facts = self.facts(session, thread);
            let mut changed = thread.clone();
            changed.observe(&facts, &context);
            if changed != *thread && (session.is_alive() || session.has_ended()) {
                let locked = self.store.lock_session(key, &thread.label, SHORT_WAIT);
                results.push(locked.and_then(|mut it| it.update(|thread, context| thread.observe(&facts, context))));
            }
        }
        if !results.is_empty() {
            self.refresh(away);
        }
        results
    }

    pub fn has_module(&self, session: &SessionInfo) -> bool {
        session.is_alive() && session.pid.is_some_and(|pid| standbys::has_module(&self.store.dir, pid))
    }

    pub fn running_session(&self, session: &SessionInfo) -> RunningSession {
        RunningSession {
            owner: owner_of(session),
            label: session.label.clone(),
            short_label: session.short_label.clone(),
            has_module: self.has_module(session),
        }
    }

    fn facts(&self, session: &SessionInfo, thread: &SessionThread) -> SessionFacts {
        let calls = thread.dialogs.iter().map(|dialog| &dialog.call);
        let was_declined = |call: &&String| session.call_status(call) == CallStatus::Declined(DeclinedBy::Phone);
        SessionFacts {
            has_ended: session.has_ended(),
            has_module: self.has_module(session),
            is_at_work: matches!(session.state, SessionState::Working { .. }) && !session.has_ended(),
            dialog_call: match &session.state {
                SessionState::Dialog { call, .. } => Some(call.as_ref().map(|it| it.id.clone()).unwrap_or_default()),
                _ => None,
            },
            declined_calls: calls.filter(was_declined).cloned().collect(),
            last_typed_at: session.last_typed_at().map(clock::millis),
        }
    }

    fn start_thread(&self, session: &SessionInfo, away: &CurrentAbsence) -> Result<()> {
        self.lock_for(session, &away.id)?.map_or(Ok(()), |mut thread| thread.save())
    }

    fn update_owner(&self, key: &SessionKey, session: &SessionInfo) -> Result<()> {
        self.store.lock_session(key, &session.label, SHORT_WAIT)?.update(|thread, _| {
            thread.set_owner(&owner_of(session));
            thread.set_labels(&session.label, &session.short_label);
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
        && thread.name() == session.short_label
}
