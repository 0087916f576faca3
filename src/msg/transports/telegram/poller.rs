//! A bot has one queue, and confirming an update deletes it for everybody. So only the process that holds a lock polls,
//! and it confirms only what it has stored. All others, and the poller itself, read the inbox.

use std::fs::File;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use super::bot::Bot;
use super::update::{self, Pair};
use crate::msg::protocol::types::{Failure, Millis};
use crate::sys::error::{Error, ErrorCode};
use crate::sys::{clock, files};

const LONG_POLL_S: u64 = 25;
/// Longer than a long poll that times out.
const SILENCE: Duration = Duration::from_secs(60);
/// A look this recent serves the next read too.
const FRESH: Duration = Duration::from_secs(1);
/// Held by whoever polls. Its time is that of the last poll.
const POLLING: &str = "polling";
/// Held as well once the poller has emptied the queue, and so hears all that comes at once.
const LISTENING: &str = "listening";

pub struct Poller {
    pub bot: Bot,
    pub pair: Pair,
    heard: Mutex<Hearing>,
}

/// This process's part.
#[derive(Default)]
struct Hearing {
    has_listener: bool,
    looked: Option<Instant>,
    /// The inbox's serial when a wait last ended.
    announced: Millis,
    trouble: Option<Failure>,
    conflicts: Vec<(Instant, Error)>,
}

fn later(error: Error) -> Failure {
    Failure::Later(error.to_string().trim_end_matches('.').into())
}

impl Poller {
    pub fn new(bot: Bot, pair: Pair) -> Self {
        Self { bot, pair, heard: Mutex::default() }
    }

    fn heard(&self) -> MutexGuard<'_, Hearing> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Why the inbox may lack something. One conflict can be the last request of a poller that was killed.
    pub fn trouble(&self) -> Option<Failure> {
        let mut heard = self.heard();
        heard.conflicts.retain(|(at, _)| at.elapsed() < SILENCE);
        heard.conflicts.get(1).map(|(_, rival)| rival.clone().into()).or(heard.trouble.clone())
    }

    /// Records how polling went, and says how long to leave it alone.
    pub fn note(&self, polled: Result<(), Failure>) -> Duration {
        let mut heard = self.heard();
        let (trouble, millis) = match polled {
            Ok(()) => (None, 200),
            Err(Failure::Blocked(rival)) if rival.code == ErrorCode::RivalPoller => {
                heard.conflicts.push((Instant::now(), rival));
                (Some(Failure::Later("another request to Telegram cut ours short".into())), 1000)
            }
            Err(Failure::Blocked(error)) => (Some(error.into()), 10_000),
            Err(failure) => (Some(Failure::Later(Error::from(failure).what)), 2000),
        };
        heard.trouble = trouble;
        Duration::from_millis(millis)
    }

    /// Brings the inbox up to date.
    pub fn look(&self, timeout: Duration) {
        if self.heard().looked.is_none_or(|at| at.elapsed() > FRESH) {
            self.note(self.turn(timeout).and_then(|turn| turn.map_or(Ok(()), |lock| self.drain(&lock).map(drop))));
            self.heard().looked = Some(Instant::now());
        }
    }

    /// Waits for the inbox to hold something new. A thread polls meanwhile, so that no caller is stuck in a long poll.
    pub fn wait(self: &Arc<Self>, within: Duration) {
        if !within.is_zero() && !std::mem::replace(&mut self.heard().has_listener, true) {
            let poller = Arc::downgrade(self);
            std::thread::spawn(move || {
                while let Some(rest) = poller.upgrade().map(|poller| poller.note(poller.listen())) {
                    std::thread::sleep(rest);
                }
            });
        }
        let (deadline, inbox, mut version) = (Instant::now() + within, &self.bot.inbox, None);
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            if version.replace(inbox.version()) != version {
                let serial = inbox.read().map_or(0, |content| content.serial);
                if std::mem::replace(&mut self.heard().announced, serial) != serial {
                    return;
                }
            }
            std::thread::sleep(left.min(Duration::from_millis(40)));
        }
    }

    /// The lock, or `None` if another poller is listening.
    pub fn turn(&self, timeout: Duration) -> Result<Option<File>, Failure> {
        let (started, polling) = (Instant::now(), self.bot.inbox.beside(POLLING));
        loop {
            match files::lock(&polling, Duration::ZERO) {
                Err(error) if error.code == ErrorCode::Locked => {}
                lock => return lock.map(Some).map_err(later),
            }
            let beat = polling.metadata().and_then(|file| file.modified());
            let is_lively = beat.is_ok_and(|beat| beat.elapsed().unwrap_or_default() < SILENCE);
            if is_lively && files::is_locked(&self.bot.inbox.beside(LISTENING)) {
                return Ok(None);
            }
            if started.elapsed() >= timeout {
                let why = "the afkswitch process that polls Telegram gets no answer, or is suspended";
                return Err(Failure::Later(why.into()));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Polls until that fails, or until nobody else has a use for this poller.
    fn listen(self: &Arc<Self>) -> Result<(), Failure> {
        let Some(lock) = self.turn(Duration::from_secs(15))? else { return Ok(()) };
        let opening = self.drain(&lock)?;
        let _listening = files::lock(&self.bot.inbox.beside(LISTENING), Duration::from_secs(5)).map_err(later)?;
        self.note(Ok(()));
        let mut offset = 0;
        while Arc::strong_count(self) > 1 {
            offset = offset.max(opening);
            self.page(&lock, &mut offset, LONG_POLL_S)?;
        }
        Ok(())
    }

    /// Only an empty page says that the queue is empty. Gives the offset that it began with, which the next look avoids.
    fn drain(&self, lock: &File) -> Result<i64, Failure> {
        // Telegram holds a poll for 3 s if its offset is that of the last one. Neither 0 nor 1 confirms anything.
        let opening = self.bot.inbox.edit(|content, _| {
            content.opening = i64::from(content.opening == 0);
            content.opening
        });
        let opening = opening.map_err(later)?;
        let mut offset = opening;
        while !self.page(lock, &mut offset, 0)?.is_empty() {}
        Ok(opening)
    }

    /// Fetches and stores one page, which the next poll with this `offset` confirms.
    /// None that confirms is used twice or kept on disk, because the ids of an idle bot can start again lower.
    pub fn page(&self, lock: &File, offset: &mut i64, timeout_s: u64) -> Result<Vec<Value>, Failure> {
        let _ = lock.set_modified(SystemTime::now());
        let (started, asked) = (Instant::now(), std::mem::take(offset));
        let arguments = json!({"offset": asked, "timeout": timeout_s, "allowed_updates": update::KINDS});
        let Value::Array(updates) = self.bot.call("getUpdates", arguments)? else {
            return Err(Failure::Later("Telegram's answer held no updates".into()));
        };
        let now = clock::now_millis();
        let page: Vec<_> = updates.iter().filter_map(|update| self.pair.hear(update, now)).collect();
        if !page.is_empty() {
            self.bot.inbox.edit(|content, now| content.add(&page, now)).map_err(later)?;
        }
        // The button spins until then. It fails harmlessly when late.
        for tap in page.iter().filter_map(|update| update.key.strip_prefix("tap ")) {
            let _ = self.bot.call("answerCallbackQuery", json!({"callback_query_id": tap}));
        }
        match updates.last().map(|last| last["update_id"].as_i64().unwrap_or(asked - 1).saturating_add(1)) {
            Some(next) if next == asked => return Err(Failure::Later("Telegram gives the same updates again".into())),
            Some(next) => *offset = next,
            // A proxy may cut a long poll short.
            None if timeout_s > 0 => std::thread::sleep(Duration::from_secs(1).saturating_sub(started.elapsed())),
            None => {}
        }
        Ok(updates)
    }
}
