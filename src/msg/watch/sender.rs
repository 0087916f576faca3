//! Sending every thread's queued posts. A thread whose post fails waits by itself, and holds up no other thread.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::log::Log;
use super::threads::Threads;
use crate::msg::protocol::absence::CurrentAbsence;
use crate::msg::protocol::conversation::Thread;
use crate::msg::store::locked::{Locked, SHORT_WAIT, SendError, Storable};
use crate::msg::store::thread_files::ThreadKey;
use crate::msg::transports::Link;
use crate::sys::error::{Error, Result};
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
    /// The main chat goes first, so that the greeting is the first post of an absence.
    pub fn send_all(&mut self, threads: &Threads, away: &CurrentAbsence, log: &Log) -> Vec<Result<()>> {
        let link = threads.link;
        let has_work = |thread: &dyn Thread| {
            let outbox = &thread.conversation().outbox;
            outbox.has_queued() || !outbox.actions.is_empty()
        };
        let mut keys = Vec::new();
        if threads.cache.main_chats.get(link.kind.name).is_some_and(|chat| has_work(chat)) {
            keys.push(ThreadKey::MainChat(link.kind.name.into()));
        }
        let sessions = threads.current(away).filter(|(_, thread)| link.carries(*thread) && has_work(*thread));
        keys.extend(sessions.map(|(key, _)| ThreadKey::from(key)));
        self.delayed.retain(|key, _| keys.contains(key));
        keys.retain(|key| self.delayed.get(key).is_none_or(|delay| delay.since.elapsed() >= delay.wait));
        keys.iter().map(|key| self.send_for(threads, key, log)).collect()
    }

    /// Why posts are waiting.
    pub fn delays(&self) -> impl Iterator<Item = &str> {
        self.delayed.values().map(|delay| &*delay.why)
    }

    /// What keeps posts from going out until the human fixes it.
    pub fn fault(&self) -> Option<Error> {
        self.delayed.values().find_map(|delay| delay.fault.clone())
    }

    fn send_for(&mut self, threads: &Threads, key: &ThreadKey, log: &Log) -> Result<()> {
        let ThreadKey::Session(session) = key else {
            self.send(&mut threads.lock_main_chat()?, threads.link, key, "main chat", log);
            return Ok(());
        };
        let Some(mut thread) = threads.store.lock_existing(session, SHORT_WAIT)? else { return Ok(()) };
        let label = thread.label.clone();
        self.send(&mut thread, threads.link, key, &label, log);
        thread.perform_actions(threads.link)
    }

    fn send(&mut self, thread: &mut Locked<impl Storable>, link: &Link, key: &ThreadKey, label: &str, log: &Log) {
        let failures_before = thread.conversation().outbox.failures.len();
        let sent = thread.send_queued(link);
        let outbox = &thread.conversation().outbox;
        if outbox.failures.len() > failures_before {
            log.print_with_time(&format!("{}: a post may not have arrived.", text::one_line(label, 80)));
        }
        let fault = if let Err(SendError::Failed(error)) = &sent { Some(error.clone()) } else { None };
        let last_delay = self.delayed.remove(key);
        if let Some(why) = sent.err().map(|error| Error::from(error).to_string()).or(outbox.delay.clone()) {
            let wait = last_delay.map_or(FIRST_RETRY, |last| (last.wait * 2).min(LONGEST_RETRY));
            self.delayed.insert(key.clone(), Delay { since: Instant::now(), wait, why, fault });
        }
    }
}
