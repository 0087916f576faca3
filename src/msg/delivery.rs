//! Taking the messages of the main chat to the sessions' threads.
//!
//! A message leaves the main chat only once every thread that it is for has stored it. So a kill can forward a message
//! twice, which the thread notices, and can never lose one.

use std::collections::BTreeMap;
use std::time::Duration;

use super::open_items;
use super::protocol::conversation::{Inbound, Thread};
use super::protocol::format;
use super::protocol::main_chat::MainChat;
use super::protocol::outbox::{Role, SentPost};
use super::protocol::routing::{self, Candidate, ChatAnswer, Router};
use super::protocol::session_thread::{Owner, SessionThread};
use super::protocol::types::{Destination, Failure, Outgoing};
use super::store::cache::ThreadCache;
use super::store::locked::{LONG_WAIT, Locked, SHORT_WAIT};
use super::store::thread_files::SessionKey;
use super::store::threads::ThreadStore;
use super::transports::Link;
use crate::sys::clock;
use crate::sys::error::{ErrorCode, Result};

/// A session that its host lists as alive.
#[derive(Clone, PartialEq)]
pub struct RunningSession {
    pub owner: Owner,
    pub label: String,
    pub short_label: String,
    pub has_module: bool,
}

/// What a reader knows of the sessions that are running.
#[derive(Clone)]
pub enum KnownSessions {
    /// The reader is not the watch, so it knows only the sessions that have threads. It has to send any acknowledgement
    /// itself.
    OnlyThreads,
    /// The reader is the watch, and a host has yet to list its sessions. The main chat's messages wait for that.
    NotYet,
    /// The reader is the watch. `warning` says why some sessions may be missing, and follows the main chat's answers.
    Running { sessions: Vec<RunningSession>, warning: Option<String> },
}

/// A session that has a thread, or is running, or both.
#[derive(Default)]
struct Recipient<'a> {
    thread: Option<&'a SessionThread>,
    running: Option<&'a RunningSession>,
}

/// Locks the transport's main chat, and starts one if there is none for this recipient.
pub fn lock_main_chat<'a>(
    store: &'a ThreadStore,
    link: &Link,
    cache: &ThreadCache,
    timeout: Duration,
) -> Result<Locked<'a, MainChat>> {
    let mut chat = store.lock_main_chat(link.kind.name, timeout)?;
    chat.change(|chat, context| {
        if link.carries(chat) {
            return;
        }
        let last_absence = context.last_absence.as_ref().map(|last| &last.id);
        let on_phone = cache.sessions.values().filter(|thread| {
            link.carries(*thread)
                && thread.id.is_some()
                && (!thread.has_seen_return() || Some(thread.absence_id()) == last_absence)
        });
        // A thread of version 1 on an exclusive transport has read the chat itself, so the chat goes on from the latest
        // such thread. Otherwise it starts at the first thread.
        let has_read_chat =
            |thread: &&SessionThread| link.kind.is_exclusive && !thread.conversation.cursor.seen.is_empty();
        let latest_reader = on_phone.clone().filter(has_read_chat).max_by_key(|thread| &thread.id);
        let start = latest_reader.or(on_phone.min_by_key(|thread| &thread.id));
        *chat = start.map_or_else(|| MainChat::new(link.address()), MainChat::continuing);
        chat.follow_presence(context);
    })?;
    Ok(chat)
}

/// Posts in the main chat without queueing, so that it works with a full disk. The post is tried only once.
pub fn post_directly(store: &ThreadStore, link: &Link, text: &str, notify: bool) -> Result<(), Failure> {
    for post in format::posts(text, notify) {
        let outgoing = Outgoing { post, to: Destination::MainChat, after: None, tried_at: clock::now_millis() };
        let posted = link.transport.send(&outgoing)?;
        // On Slack, a reply under a post is read only if the main chat knows that post.
        if let Ok(mut chat) = lock_main_chat(store, link, &ThreadCache::default(), SHORT_WAIT) {
            let sent = SentPost::new(posted.id, Role::Notice, &outgoing.post);
            let _ = chat.update(|chat, _| chat.conversation.outbox.record_sent(sent));
        }
    }
    Ok(())
}

/// Routes each pending message of the main chat, and stores it in the threads that it is for.
pub fn deliver(
    store: &ThreadStore,
    link: &Link,
    cache: &mut ThreadCache,
    sessions: &KnownSessions,
    chat: &mut Locked<MainChat>,
) -> Result<()> {
    let (running, warning) = match sessions {
        KnownSessions::OnlyThreads => (None, None),
        KnownSessions::NotYet => return Ok(()),
        KnownSessions::Running { sessions, warning } => (Some(&sessions[..]), warning.as_ref()),
    };
    while let Some(inbound) = chat.first_pending().cloned() {
        wait_for_posts_in_flight(store, link, cache)?;
        if running.is_none() {
            settle_questions_quoted(store, link, cache, chat, &inbound)?;
        }
        let may_quote_unconfirmed = !unconfirmed_questions_quoted(link, cache, chat, &inbound).is_empty();
        if may_quote_unconfirmed && store.files.context(link.kind.name)?.is_away() {
            break;
        }
        let older = older_threads_concerned(store, link, cache, &inbound);
        let recipients = recipients(link, cache, &older, running.unwrap_or_default());
        let candidates: Vec<_> = recipients.iter().map(|(_, recipient)| recipient.as_candidate()).collect();
        let router = Router {
            chat,
            candidates: &candidates,
            inbound: &inbound,
            is_watched: running.is_some(),
            is_exclusive: link.kind.is_exclusive,
        };
        let mut routing = router.route();
        for (index, inbound) in routing.to {
            let (key, recipient) = &recipients[index];
            let mut thread = match forward(store, link, key, recipient, inbound) {
                // A thread that cannot be loaded must not hold up the messages for other sessions.
                Err(error) if matches!(error.code, ErrorCode::ReadFailed | ErrorCode::UnsupportedVersion) => {
                    routing.answer = Some(ChatAnswer::Text(format!("Not sent to {}: {error}", recipient.label())));
                    routing.is_unrouted = true;
                    continue;
                }
                forwarded => forwarded?,
            };
            if running.is_none() {
                // A failure here is for the thread's own session to report, when it next sends.
                let _ = thread.send_queued(link);
            }
        }
        let answer = routing.answer.map(|answer| match (answer, warning) {
            (ChatAnswer::Text(text), None) => text,
            (ChatAnswer::Text(text), Some(warning)) => format!("{text}\n{warning}"),
            (ChatAnswer::Brief, _) => open_items::brief_for_phone(store, cache),
        });
        chat.update(|chat, context| chat.finish_routing(answer.as_deref(), routing.is_unrouted, context))?;
    }
    if running.is_none() && chat.conversation.outbox.has_queued() {
        chat.send_queued(link)?;
    }
    Ok(())
}

fn forward<'a>(
    store: &'a ThreadStore,
    link: &Link,
    key: &SessionKey,
    recipient: &Recipient,
    inbound: Inbound,
) -> Result<Locked<'a, SessionThread>> {
    let mut thread = store.lock_session(key, recipient.label(), LONG_WAIT)?;
    if thread.is_new {
        thread.move_to(link)?;
    }
    thread.change(|thread, context| {
        if let Some(session) = recipient.running {
            thread.set_owner(&session.owner);
            thread.set_labels(&session.label, &session.short_label);
            thread.has_module = session.has_module;
            thread.note_running(context.now);
        }
        thread.forward(inbound, context);
    })?;
    thread.save_durably()?;
    Ok(thread)
}

/// A message may quote a post whose sender has not stored its id yet. That sender holds the thread's lock until it has,
/// so this waits for the lock of every thread with a post in flight. The cache is up to date afterwards.
fn wait_for_posts_in_flight(store: &ThreadStore, link: &Link, cache: &mut ThreadCache) -> Result<()> {
    let context = store.files.context(link.kind.name)?;
    let since = context.latest_absence().map_or(0, |(_, since)| since);
    cache.refresh(store, since);
    let is_sending = |thread: &SessionThread| link.carries(thread) && thread.conversation.outbox.in_doubt().is_some();
    let sending: Vec<_> = cache.sessions.iter().filter(|(_, it)| is_sending(it)).map(|(key, _)| key.into()).collect();
    for key in sending {
        drop(store.files.lock(&key, LONG_WAIT)?);
        cache.reload(store, key);
    }
    Ok(())
}

/// Finds out whether the questions in doubt that this message may quote have arrived. With no watch, nobody else may be
/// there to do that.
fn settle_questions_quoted(
    store: &ThreadStore,
    link: &Link,
    cache: &mut ThreadCache,
    chat: &MainChat,
    inbound: &Inbound,
) -> Result<()> {
    for key in unconfirmed_questions_quoted(link, cache, chat, inbound) {
        if let Some(mut thread) = store.lock_existing(&key, LONG_WAIT)? {
            let _ = thread.send_queued(link);
        }
        cache.reload(store, (&key).into());
    }
    Ok(())
}

/// The threads with a question in doubt that may be the post which this message quotes. The message waits for them.
fn unconfirmed_questions_quoted(
    link: &Link,
    cache: &ThreadCache,
    chat: &MainChat,
    inbound: &Inbound,
) -> Vec<SessionKey> {
    let threads = || cache.sessions.iter().filter(|(_, thread)| link.carries(*thread));
    let is_known = |id| chat.conversation.outbox.find_sent(id).is_some() || threads().any(|(_, it)| it.has_posted(id));
    if inbound.message.quotes.as_ref().is_none_or(is_known) {
        return Vec::new();
    }
    // The watch sends only for the threads of this absence, so a doubt in any other might never be settled.
    let current = threads().filter(|(_, thread)| *thread.absence_id() == chat.conversation.absence.id);
    let in_doubt = current.filter(|(_, thread)| thread.conversation.outbox.has_question_in_doubt());
    in_doubt.map(|(key, _)| key.clone()).collect()
}

fn older_threads_concerned(
    store: &ThreadStore,
    link: &Link,
    cache: &ThreadCache,
    inbound: &Inbound,
) -> Vec<(SessionKey, SessionThread)> {
    let is_concerned = |thread: &SessionThread| link.carries(thread) && routing::may_concern(thread, &inbound.message);
    cache.read_older(store).filter(|(_, thread)| is_concerned(thread)).collect()
}

/// Every running session and every thread on this transport, in the order of their labels.
fn recipients<'a>(
    link: &Link,
    cache: &'a ThreadCache,
    older: &'a [(SessionKey, SessionThread)],
    running: &'a [RunningSession],
) -> Vec<(SessionKey, Recipient<'a>)> {
    let mut by_key = BTreeMap::<SessionKey, Recipient>::new();
    for session in running {
        if let Some(id) = &session.owner.session {
            by_key.entry(cache.key_of(id)).or_default().running = Some(session);
        }
    }
    for (key, thread) in cache.sessions.iter().chain(older.iter().map(|(key, thread)| (key, thread))) {
        if link.carries(thread) || by_key.contains_key(key) {
            by_key.entry(key.clone()).or_default().thread = Some(thread);
        }
    }
    let mut recipients = Vec::from_iter(by_key);
    recipients.sort_by_key(|(_, recipient)| recipient.label());
    recipients
}

impl<'a> Recipient<'a> {
    fn label(&self) -> &'a str {
        let label = self.running.map(|session| &session.label).or(self.thread.map(|thread| &thread.label));
        label.map_or("", String::as_str)
    }

    fn as_candidate(&self) -> Candidate<'a> {
        let name = self.running.map(|session| session.short_label.clone()).or(self.thread.map(SessionThread::name));
        Candidate {
            label: self.label(),
            name: name.unwrap_or_default(),
            thread: self.thread,
            is_running: self.running.is_some(),
            has_module: self.running.is_some_and(|session| session.has_module),
        }
    }
}
