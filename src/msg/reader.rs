//! Reading the phone. [`Reader::read`] is the one way in which the watch, a command, `back` and `msg setup` do that.
//!
//! A read takes the transport's [`ReaderLock`], waits until the transport is ready, reads the main chat, routes what is in
//! it, and then reads each session's thread that has news. The watch comes first: while one is listening, a command does
//! not read at all.

use std::time::{Duration, Instant};

use super::delivery::{self, KnownSessions};
use super::protocol::conversation::Thread;
use super::protocol::ids::{AbsenceId, MessageId};
use super::protocol::main_chat::{MainChat, ThreadBackup};
use super::protocol::session_thread::SessionThread;
use super::protocol::types::{Failure, Millis};
use super::reader_lock::ReaderLock;
use super::store::cache::ThreadCache;
use super::store::locked::{LONG_WAIT, Locked, SHORT_WAIT, SendError};
use super::store::thread_files::{SessionKey, ThreadKey};
use super::store::threads::ThreadStore;
use super::transports::Link;
use super::transports::interface::{FollowedThread, READ_QUEUE_LIMIT, ReadTime, Reading, Scope, sleep_while};
use crate::sys::error::{Error, ErrorCode, Result};

/// The least time between a poll that failed and the next one.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// How long a long poll is waited for when there is other work to get back to.
const SHORT_LONG_POLL: Duration = Duration::from_secs(1);

/// Reads one transport, as often as it is asked to.
pub struct Reader<'a> {
    store: &'a ThreadStore,
    link: &'a Link,
    pub cache: ThreadCache,
    /// This is asked after the wait for a read, since sessions come and go during a long poll.
    pub sessions: Box<dyn Fn() -> KnownSessions + 'a>,
    failed_at: Option<Instant>,
    /// Whether the last read left something for the next.
    is_behind: bool,
}

/// What kind of read the caller wants.
pub struct ReadRequest<'a> {
    pub time: ReadTime,
    /// The thread of the session that runs this command. Unless this is a poll, it is read even if the main chat shows no
    /// news of it, and no other session's thread is.
    pub own_thread: Option<&'a SessionKey>,
    /// Whether the caller has posts to retry, and so cannot wait for the whole of a long poll.
    pub has_other_work: bool,
    /// This is asked again and again during any wait, and the wait ends when it returns false.
    pub keep_waiting: &'a dyn Fn() -> bool,
}

/// How a read went.
#[derive(Default)]
pub struct ReadReport<'a> {
    /// Whether the read was made. It is not if the wait for it was ended, or if another process was reading.
    pub was_made: bool,
    /// Whether everything that the request covers was read and stored.
    pub is_complete: bool,
    pub failure: Option<Failure>,
    /// The human's newest message among those that this read found in the main chat.
    pub newest_in_main_chat: Option<MessageId>,
    /// Whether a message still waits in the main chat, because the running sessions are not known yet.
    has_unrouted: bool,
    /// The caller's own thread, still locked, if it was read. With it comes the result of storing what was read, so that
    /// the agent gets its replies even when the disk is full.
    pub own_thread: Option<(Locked<'a, SessionThread>, Result<(), SendError>)>,
}

impl ReadRequest<'_> {
    /// A read of the main chat and of the threads that have news.
    pub fn new(time: ReadTime) -> Self {
        Self { time, own_thread: None, has_other_work: false, keep_waiting: &|| true }
    }
}

impl<'a> Reader<'a> {
    pub fn new(store: &'a ThreadStore, link: &'a Link) -> Self {
        Self {
            store,
            link,
            cache: ThreadCache::default(),
            sessions: Box::new(|| KnownSessions::OnlyThreads),
            failed_at: None,
            is_behind: false,
        }
    }

    /// Reads the phone once, unless another process is reading it or `keep_waiting` ends the wait first.
    pub fn read(&mut self, request: &ReadRequest) -> ReadReport<'a> {
        if let (ReadTime::Poll, Some(failed_at)) = (request.time, self.failed_at)
            && !sleep_while(PAUSE_AFTER_FAILURE.saturating_sub(failed_at.elapsed()), request.keep_waiting)
        {
            return ReadReport::default();
        }
        let is_long_polled = self.link.kind.reading == Reading::LongPoll;
        let lock_timeout = match request.time {
            ReadTime::Poll => Duration::ZERO,
            // The holder of a long poll stores each message as it arrives, so there is nothing to wait for.
            ReadTime::Now if is_long_polled => Duration::from_millis(300),
            ReadTime::Now => READ_QUEUE_LIMIT,
            ReadTime::Last(limit) => limit,
        };
        let Some(lock) = ReaderLock::acquire(&self.link.reader_lock_path(&self.store.dir), lock_timeout) else {
            return self.leave_to_other_reader(request);
        };

        let started = Instant::now();
        let is_in_a_hurry = is_long_polled && (request.has_other_work || self.is_behind);
        let keep_waiting = || {
            lock.heartbeat();
            (request.keep_waiting)() && !(is_in_a_hurry && started.elapsed() > SHORT_LONG_POLL)
        };
        let heartbeat = || _ = keep_waiting();
        let report = match self.link.transport.prepare_read(request.time, &keep_waiting) {
            Ok(true) => self.read_and_store(request, &heartbeat),
            Ok(false) => return ReadReport::default(),
            // What earlier polls have stored is still delivered, but a poll that failed never passes for silence.
            Err(failure) if is_long_polled => {
                ReadReport { is_complete: false, failure: Some(failure), ..self.read_and_store(request, &heartbeat) }
            }
            Err(failure) => ReadReport { failure: Some(failure), ..ReadReport::default() },
        };
        self.failed_at = report.failure.is_some().then(Instant::now);
        self.is_behind = !report.is_complete || report.has_unrouted;
        report
    }

    /// The last read of an absence. It succeeds only if nothing that was written before it can be missing.
    pub fn read_after_return(&mut self, limit: Duration) -> Result<(), Failure> {
        self.refresh().map_err(Failure::later)?;
        // A thread's first post that is in doubt may have arrived, and may have replies.
        let unconfirmed =
            self.threads().filter(|(_, it)| it.id.is_none() && it.conversation.outbox.in_doubt().is_some());
        for (key, _) in unconfirmed {
            if let Some(mut thread) = self.store.lock_existing(key, limit).map_err(Failure::later)? {
                thread.send_queued(self.link).map_err(|error| Failure::later(error.into()))?;
            }
        }
        let report = self.read(&ReadRequest::new(ReadTime::Last(limit)));
        match report.failure {
            Some(failure) => Err(failure),
            None if report.is_complete => Ok(()),
            None => Err(Failure::Later("another afkswitch process is still reading the phone".into())),
        }
    }

    /// Looks whether the human has edited a reply that the session has not been given yet. If the service cannot be
    /// asked, the reply stays as it was read.
    pub fn read_edits(&self, key: &SessionKey) {
        let Ok(Some(thread)) = self.store.read_session(key) else { return };
        let ids = thread.editable_replies().filter(|reply| !thread.is_stale(reply)).map(|reply| reply.id.clone());
        let (in_main_chat, in_thread): (Vec<_>, Vec<_>) = ids.partition(|id| thread.forwarded.contains(id));
        let mut edits = Vec::new();
        for (place, ids) in [(None, in_main_chat), (thread.id.as_ref(), in_thread)] {
            if !ids.is_empty() && self.link.carries(&thread) {
                edits.extend(self.link.transport.read_edits(place, &ids).unwrap_or_default());
            }
        }
        if !edits.is_empty()
            && let Ok(Some(mut thread)) = self.store.lock_existing(key, LONG_WAIT)
        {
            let _ = thread.update(|thread, context| thread.receive_edits(edits, context));
        }
    }

    /// Gives the receipts and removes the buttons that are due in any thread.
    pub fn perform_actions(&self, timeout: Duration) {
        for (key, _) in self.threads().filter(|(_, thread)| !thread.conversation.outbox.actions.is_empty()) {
            if let Ok(Some(mut thread)) = self.store.lock_existing(key, timeout) {
                let _ = thread.perform_actions(self.link);
            }
        }
    }

    fn leave_to_other_reader(&self, request: &ReadRequest) -> ReadReport<'a> {
        if request.time == ReadTime::Poll {
            sleep_while(Duration::from_millis(200), request.keep_waiting);
        } else if self.link.kind.reading != Reading::LongPoll {
            let failure = Failure::Later("another afkswitch process is still reading the phone".into());
            return ReadReport { failure: Some(failure), ..ReadReport::default() };
        }
        ReadReport::default()
    }

    /// The part of a read that comes after the lock and the wait. One thread that fails does not keep the others from
    /// being read.
    pub(super) fn read_and_store(&mut self, request: &ReadRequest, heartbeat: &dyn Fn()) -> ReadReport<'a> {
        let mut report = ReadReport { was_made: true, is_complete: true, ..ReadReport::default() };
        let timeout = if let ReadTime::Last(limit) = request.time { limit } else { SHORT_WAIT };
        let mut updated = match self.read_main_chat(request.time, &mut report) {
            Ok(Some(updated)) => updated,
            chat => {
                report.is_complete = false;
                report.failure = chat.err();
                Vec::new()
            }
        };
        // A "no" in a thread must not reach the agent ahead of an earlier "yes" that still waits in the main chat.
        if report.has_unrouted {
            updated.clear();
        }
        let has_own_news = request.own_thread.is_some_and(|own| updated.contains(own));
        if let Some(own) = request.own_thread {
            updated.retain(|key| key != own && request.time == ReadTime::Poll);
        }
        for key in updated {
            heartbeat();
            let read = self.read_other_thread(&key, timeout);
            report.is_complete &= read == Ok(true);
            // A command does not report the troubles of other sessions.
            if request.own_thread.is_none() && report.failure.is_none() {
                report.failure = read.err();
            }
        }
        if let Some(own) = request.own_thread
            && (has_own_news || request.time != ReadTime::Poll)
            && let Err(failure) = self.read_own_thread(own, &mut report)
        {
            report.is_complete = false;
            report.failure.get_or_insert(failure);
        }
        report
    }

    /// Reads the main chat and delivers its messages. Returns the threads that may have news, or `None` if the chat is
    /// locked by a process that is posting to it.
    fn read_main_chat(&mut self, time: ReadTime, report: &mut ReadReport) -> Result<Option<Vec<SessionKey>>, Failure> {
        let absence = self.refresh().map_err(Failure::later)?;
        let timeout = if let ReadTime::Last(limit) = time { limit } else { Duration::from_secs(2) };
        let mut chat = match delivery::lock_main_chat(self.store, self.link, &self.cache, timeout) {
            Err(error) if error.code == ErrorCode::Locked => return Ok(None),
            chat => chat.map_err(Failure::later)?,
        };
        let chat_absence = chat.conversation.absence.id.clone();
        let mut updated = Vec::new();
        if chat_absence != AbsenceId::default() {
            let mut cursor = chat.conversation.cursor.clone();
            let batch = match self.link.transport.read_chat(&self.scope(&chat, time), &mut cursor) {
                Ok(batch) => batch,
                Err(failure) => {
                    // The chat must remember this absence all the same, to tell later when a message was written.
                    let _ = chat.save();
                    return Err(failure);
                }
            };
            let stored = chat.update(|chat, _| {
                chat.receive(batch.messages, cursor);
                self.back_up_threads(chat);
            });
            stored.map_err(Failure::later)?;
            report.newest_in_main_chat = chat.conversation.pending.back().map(|inbound| inbound.message.id.clone());
            let has_news =
                |thread: &SessionThread| thread.id.as_ref().is_some_and(|id| batch.updated_threads.contains(id));
            updated = self.keys_in(&chat_absence, has_news);
            delivery::deliver(self.store, self.link, &mut self.cache, &(self.sessions)(), &mut chat)
                .map_err(Failure::later)?;
            report.has_unrouted = chat.first_pending().is_some();
        }
        // A main chat that was lost, or was never read in this absence, cannot tell which of its threads have news.
        if let (ReadTime::Last(_), Some(absence)) = (time, absence)
            && absence != chat_absence
        {
            updated = self.keys_in(&absence, |_| true);
        }
        Ok(Some(updated))
    }

    /// Returns whether the thread was read. It is not if another process holds its lock.
    fn read_other_thread(&mut self, key: &SessionKey, timeout: Duration) -> Result<bool, Failure> {
        let mut thread = match self.store.lock_existing(key, timeout) {
            Ok(Some(thread)) => thread,
            Ok(None) => return Ok(true),
            Err(error) if error.code == ErrorCode::Locked => return Ok(false),
            Err(error) => return Err(Failure::later(error)),
        };
        let stored = read_thread(&mut thread, self.link)?;
        self.cache.reload(self.store, ThreadKey::from(key));
        stored.map(|()| true).map_err(|error| Failure::later(Error::from(error)))
    }

    fn read_own_thread(&self, key: &SessionKey, report: &mut ReadReport<'a>) -> Result<(), Failure> {
        if let Some(mut thread) = self.store.lock_existing(key, LONG_WAIT).map_err(Failure::later)? {
            let stored = read_thread(&mut thread, self.link)?;
            report.own_thread = Some((thread, stored));
        }
        Ok(())
    }

    /// Brings the cache up to date. Returns the id of the latest absence, if one is on record.
    fn refresh(&mut self) -> Result<Option<AbsenceId>> {
        let context = self.store.files.context(self.link.kind.name)?;
        let latest = context.latest_absence();
        self.cache.refresh(self.store, latest.map_or(Millis::default(), |(_, since)| since));
        Ok(latest.map(|(id, _)| id.clone()))
    }

    fn threads(&self) -> impl Iterator<Item = (&SessionKey, &SessionThread)> + Clone {
        self.cache.sessions.iter().filter(|(_, thread)| self.link.carries(*thread))
    }

    fn keys_in(&self, absence: &AbsenceId, is_wanted: impl Fn(&SessionThread) -> bool) -> Vec<SessionKey> {
        let wanted = self.threads().filter(|(_, thread)| thread.absence_id() == absence && is_wanted(thread));
        wanted.map(|(key, _)| key.clone()).collect()
    }

    /// Notes in the main chat where each thread is on the phone. The note on a damaged thread is kept until it is used.
    fn back_up_threads(&self, chat: &mut MainChat) {
        let is_damaged = |key: SessionKey| {
            let is_older = || self.cache.older.iter().any(|(older, _)| *older == key);
            !self.cache.sessions.contains_key(&key) && self.store.has_session(&key) && !is_older()
        };
        chat.thread_backups.retain(|backup| is_damaged(SessionKey::from_stored(&backup.key)));
        for (key, thread) in self.threads().filter(|(_, thread)| *thread.absence_id() == chat.conversation.absence.id) {
            chat.thread_backups.extend(ThreadBackup::of(key.as_str(), thread));
        }
    }

    fn scope(&self, chat: &MainChat, time: ReadTime) -> Scope {
        let sent_ids = |thread: &dyn Thread| thread.conversation().outbox.sent_ids().cloned().collect();
        let follow = |thread: &SessionThread| {
            let id = thread.id.clone()?;
            Some(FollowedThread { id, cursor: thread.conversation.cursor.clone(), posts: sent_ids(thread) })
        };
        let absence = &chat.conversation.absence;
        let current = self.threads().map(|(_, thread)| thread).filter(|thread| *thread.absence_id() == absence.id);
        let first_posts = current.clone().map(|thread| &thread.conversation.absence).chain([absence]);
        Scope {
            since: absence.began,
            first_post: first_posts.filter_map(|absence| absence.first_post.clone()).min(),
            posts: sent_ids(chat),
            threads: current.filter_map(follow).collect(),
            is_last_read: matches!(time, ReadTime::Last(_)),
        }
    }
}

/// Reads one session's thread on the phone. The outer result is that of reading, and the inner one that of storing.
///
/// Apart from [`Reader`], only `agent::tool_calls` calls this. It reads through the session's own model, so no other
/// process could do it in its place, and it needs no reader lock.
pub fn read_thread(thread: &mut Locked<SessionThread>, link: &Link) -> Result<Result<(), SendError>, Failure> {
    let Some(id) = thread.id.clone() else { return Ok(Ok(())) };
    if !link.carries(&**thread) {
        return Ok(Ok(()));
    }
    let mut cursor = thread.conversation.cursor.clone();
    let stored = match link.transport.read_thread(&id, &mut cursor) {
        Ok(messages) => thread.update(|thread, context| thread.receive(messages, cursor, context)),
        Err(Failure::ThreadGone) => thread.update(|thread, _| thread.start_over()),
        Err(failure) => {
            if cursor != thread.conversation.cursor {
                let _ = thread.update(|thread, _| thread.conversation.cursor = cursor);
            }
            return Err(failure);
        }
    };
    Ok(stored.map_err(SendError::Unsaved).and_then(|()| thread.resolve_doubt(link)))
}
