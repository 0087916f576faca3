//! Sending every thread's queued posts. A thread whose post fails waits by itself, and holds up no other thread.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::log::Log;
use super::threads::Threads;
use crate::msg::protocol::absence::CurrentAbsence;
use crate::msg::protocol::conversation::Thread;
use crate::msg::protocol::outbox::Outbox;
use crate::msg::store::locked::{SHORT_WAIT, SendError};
use crate::msg::store::thread_files::ThreadKey;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::text;

const FIRST_RETRY: Duration = Duration::from_secs(3);
const LONGEST_RETRY: Duration = Duration::from_secs(15);

/// Sends the queued posts, and remembers which threads are waiting after a failure.
#[derive(Default)]
pub struct Sender {
    delayed: BTreeMap<ThreadKey, Delay>,
}

struct Delay {
    since: Instant,
    wait: Duration,
    why: String,
    /// The failure, if only the human can fix it.
    fault: Option<Error>,
}

impl Sender {
    /// The main chat goes first, so that the greeting is the first post of an absence. Then every session's
    /// questions go ahead of any session's news.
    pub fn send_all(&mut self, threads: &Threads, away: &CurrentAbsence, log: &Log) -> Vec<Result<()>> {
        let link = threads.link;
        let has_work = |thread: &dyn Thread| {
            let outbox = &thread.conversation().outbox;
            outbox.has_queued() || !outbox.actions.is_empty()
        };
        let chat = threads.cache.main_chats.get(link.kind.name).filter(|chat| has_work(*chat));
        let chat_key = ThreadKey::MainChat(link.kind.name.into());
        let sessions = threads.current(away).filter(|(_, thread)| link.carries(*thread) && has_work(*thread));
        let sessions: Vec<_> = sessions.map(|(key, it)| (ThreadKey::from(key), &it.conversation.outbox)).collect();
        self.delayed.retain(|key, _| (chat.is_some() && *key == chat_key) || sessions.iter().any(|(it, _)| it == key));

        let mut results = Vec::new();
        if let Some(chat) = chat {
            let sent = self.send_for(threads, &chat_key, |_| true, log);
            let is_busy = sent.as_ref().is_err_and(|error| error.code == ErrorCode::Locked);
            if is_busy && chat.conversation.absence.first_post.is_none() {
                return results;
            }
            results.push(sent);
        }
        for (key, _) in sessions.iter().filter(|(_, outbox)| outbox.has_urgent()) {
            results.push(self.send_for(threads, key, Outbox::has_urgent, log));
        }
        for (key, _) in &sessions {
            results.push(self.send_for(threads, key, |_| true, log));
        }
        results
    }

    /// Why posts are waiting.
    pub fn delays(&self) -> impl Iterator<Item = &str> {
        self.delayed.values().map(|delay| &*delay.why)
    }

    /// What keeps posts from going out until the human fixes it.
    pub fn fault(&self) -> Option<Error> {
        self.delayed.values().find_map(|delay| delay.fault.clone())
    }

    fn send_for(&mut self, threads: &Threads, key: &ThreadKey, goes_on: fn(&Outbox) -> bool, log: &Log) -> Result<()> {
        if self.delayed.get(key).is_some_and(|delay| delay.since.elapsed() < delay.wait) {
            return Ok(());
        }
        let ThreadKey::Session(session) = key else {
            let mut chat = threads.lock_main_chat()?;
            let sent = chat.send_queued_while(threads.link, goes_on);
            self.note_result(key, sent, &chat.conversation.outbox);
            return Ok(());
        };
        let Some(mut thread) = threads.store.lock_existing(session, SHORT_WAIT)? else { return Ok(()) };
        let failures_before = thread.conversation.outbox.failures.len();
        let sent = thread.send_queued_while(threads.link, goes_on);
        if thread.conversation.outbox.failures.len() > failures_before {
            log.print_with_time(&format!("{}: a post may not have arrived.", text::one_line(&thread.label, 80)));
        }
        self.note_result(key, sent, &thread.conversation.outbox);
        thread.perform_actions(threads.link)
    }

    fn note_result(&mut self, key: &ThreadKey, sent: Result<(), SendError>, outbox: &Outbox) {
        let fault = if let Err(SendError::Failed(error)) = &sent { Some(error.clone()) } else { None };
        let last_delay = self.delayed.remove(key);
        if let Some(why) = sent.err().map(|error| Error::from(error).to_string()).or(outbox.delay.clone()) {
            let wait = last_delay.map_or(FIRST_RETRY, |last| (last.wait * 2).min(LONGEST_RETRY));
            self.delayed.insert(key.clone(), Delay { since: Instant::now(), wait, why, fault });
        }
    }
}
