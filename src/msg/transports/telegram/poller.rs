//! Fetching a bot's updates into its inbox.
//!
//! A bot has one queue, and confirming an update deletes it for everybody. So an update is stored in the inbox before it
//! is confirmed, and every read of a thread or of the main chat is a read of the inbox. The caller holds the reader lock.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::bot::Bot;
use super::update::{self, Pair};
use crate::msg::protocol::types::{Failure, Millis};
use crate::msg::transports::interface::WAIT_STEP;
use crate::sys::clock;
use crate::sys::error::{Error, ErrorCode};

pub const LONG_POLL_SECONDS: u64 = 25;
/// Two conflicts within this time mean that another program polls the bot. One can be the last request of a process of
/// ours that was killed.
const RIVAL_WINDOW: Duration = Duration::from_secs(60);
/// An offset that has waited longer than this for its poll is dropped.
const OFFSET_LIFE: Millis = 60_000;

/// This process's polling of one bot.
pub struct Poller {
    pub bot: Arc<Bot>,
    pub pair: Pair,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The offset that confirms the last page, and when that page came.
    ///
    /// Telegram deletes every update below an offset. An idle bot's ids can start again lower, and an old offset would
    /// then delete unread messages. So each offset is used once, soon, and is never stored.
    next_offset: Option<(i64, Millis)>,
    /// A long poll that the caller stopped waiting for.
    unfinished: Option<LongPoll>,
    /// The inbox's serial when the caller last read it.
    seen_serial: Millis,
    last_conflict: Option<Instant>,
    /// The error that names a rival, once there have been two conflicts.
    rival: Option<Error>,
}

/// A request that runs on a thread of its own, so that the caller is free to stop waiting for it.
struct LongPoll {
    offset: i64,
    response: Receiver<Result<Value, Failure>>,
    /// When the caller last stopped waiting for it.
    left_at: Option<Instant>,
}

impl Poller {
    pub fn new(bot: Bot, pair: Pair) -> Self {
        Self { bot: bot.into(), pair, state: Mutex::default() }
    }

    /// Stores all that Telegram holds now.
    pub fn fetch_all(&self) -> Result<(), Failure> {
        if self.state().unfinished.is_some() {
            // A second poll would cut the first one short. But a long poll that died while the machine slept looks like
            // silence, so it is relied on only if Telegram says that it holds nothing.
            if self.bot.call("getWebhookInfo", json!({}))?["pending_update_count"] == 0 {
                return Ok(());
            }
            self.state().unfinished = None;
        }
        // Telegram delays a poll by 3 s if it has the same offset as the last one. Neither 0 nor 1 confirms anything.
        let mut offset = self.bot.inbox.edit(|content, _| content.switch_opening_offset()).map_err(Failure::later)?;
        self.state().next_offset = None;
        // Only an empty page says that the queue is empty.
        while !self.fetch_page(&mut offset, 0)?.is_empty() {}
        self.has_new_content();
        Ok(())
    }

    /// Waits until the inbox holds something new, or a long poll ends empty, or `keep_waiting` returns false.
    pub fn wait_for_updates(&self, keep_waiting: &dyn Fn() -> bool) -> Result<(), Failure> {
        if self.has_new_content() {
            return Ok(());
        }
        let unfinished = self.state().unfinished.take();
        let was_left_alone =
            unfinished.as_ref().and_then(|poll| poll.left_at).is_some_and(|at| at.elapsed() > WAIT_STEP);
        let poll = unfinished.unwrap_or_else(|| self.start_long_poll());
        let response = loop {
            match poll.response.recv_timeout(WAIT_STEP) {
                Ok(response) => break response,
                Err(RecvTimeoutError::Timeout) if keep_waiting() => {}
                Err(_) => {
                    self.state().unfinished = Some(LongPoll { left_at: Some(Instant::now()), ..poll });
                    return Ok(());
                }
            }
        };
        // The reader lock was free while that poll was left alone, so another process of ours may have ended it.
        if was_left_alone && self.rival().is_none() && response.as_ref().is_err_and(is_conflict) {
            return Ok(());
        }
        let (_, next_offset) = self.store_page(response, poll.offset)?;
        self.state().next_offset = next_offset.map(|offset| (offset, clock::now_millis()));
        self.has_new_content();
        Ok(())
    }

    /// The error that names a rival, if one has cut a poll short lately. A poll that succeeds does not disprove a rival,
    /// which takes whatever it fetches first.
    pub fn rival(&self) -> Option<Error> {
        let state = self.state();
        if state.last_conflict?.elapsed() < RIVAL_WINDOW { state.rival.clone() } else { None }
    }

    /// Fetches and stores one page, and sets `offset` to the one that confirms it.
    pub fn fetch_page(&self, offset: &mut i64, timeout_seconds: u64) -> Result<Vec<Value>, Failure> {
        let asked = std::mem::take(offset);
        let (updates, next_offset) = self.store_page(get_updates(&self.bot, asked, timeout_seconds), asked)?;
        *offset = next_offset.unwrap_or(0);
        Ok(updates)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the inbox has grown since this was last asked, by this process's doing or another's.
    fn has_new_content(&self) -> bool {
        let serial = self.bot.inbox.read().map_or(0, |content| content.serial);
        std::mem::replace(&mut self.state().seen_serial, serial) != serial
    }

    fn start_long_poll(&self) -> LongPoll {
        let offset = match self.state().next_offset.take() {
            Some((offset, at)) if (0..OFFSET_LIFE).contains(&(clock::now_millis() - at)) => offset,
            // The next `fetch_all` begins with the other of the two harmless offsets, so it is not delayed.
            _ => self.bot.inbox.read().map_or(0, |content| content.opening_offset),
        };
        let (sender, response) = mpsc::channel();
        let bot = self.bot.clone();
        std::thread::spawn(move || sender.send(get_updates(&bot, offset, LONG_POLL_SECONDS)));
        LongPoll { offset, response, left_at: None }
    }

    /// Stores the answer to a poll. Returns its updates, and the offset that confirms them.
    fn store_page(&self, response: Result<Value, Failure>, asked: i64) -> Result<(Vec<Value>, Option<i64>), Failure> {
        let Value::Array(updates) = response.map_err(|failure| self.explain(failure))? else {
            return Err(Failure::Later("Telegram's answer held no updates".into()));
        };
        let now = clock::now_millis();
        let page: Vec<_> = updates
            .iter()
            .filter_map(|update| self.pair.read_update(update, now, self.bot.http.clock_lead()))
            .collect();
        if !page.is_empty() {
            self.bot.inbox.edit_durably(|content, now| content.add(&page, now)).map_err(Failure::later)?;
        }
        // A tapped button spins until its tap is answered. An answer that comes too late fails harmlessly.
        for tap in page.iter().filter_map(|update| update.key.strip_prefix("tap ")) {
            let _ = self.bot.call("answerCallbackQuery", json!({"callback_query_id": tap}));
        }
        let next_offset =
            updates.last().map(|last| last["update_id"].as_i64().map_or(asked, |id| id.saturating_add(1)));
        if next_offset == Some(asked) {
            return Err(Failure::Later("Telegram gives the same updates again".into()));
        }
        Ok((updates, next_offset))
    }

    /// What a failed poll means to the caller.
    fn explain(&self, failure: Failure) -> Failure {
        if is_conflict(&failure) {
            let previous = self.state().last_conflict.replace(Instant::now());
            if previous.is_none_or(|at| at.elapsed() > RIVAL_WINDOW) {
                self.state().rival = None;
                return Failure::Later("another request to Telegram cut ours short".into());
            }
            self.state().rival = Some(failure.clone().into());
        }
        match failure {
            Failure::Blocked(_) => failure,
            failure => Failure::Later(Error::from(failure).what),
        }
    }
}

fn is_conflict(failure: &Failure) -> bool {
    matches!(failure, Failure::Blocked(error) if error.code == ErrorCode::RivalPoller)
}

fn get_updates(bot: &Bot, offset: i64, timeout_seconds: u64) -> Result<Value, Failure> {
    let started = Instant::now();
    let arguments = json!({"offset": offset, "timeout": timeout_seconds, "allowed_updates": update::KINDS});
    let updates = bot.call("getUpdates", arguments)?;
    // A proxy may cut every long poll short, and that must not become a tight loop.
    if timeout_seconds > 0 && updates.as_array().is_some_and(Vec::is_empty) {
        std::thread::sleep(Duration::from_secs(1).saturating_sub(started.elapsed()));
    }
    Ok(updates)
}
