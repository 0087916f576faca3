//! One rate limit for every process on the machine, kept in `slack-pace.json`.
//!
//! Slack allows 50 reads a minute by each method. Polls are 1.7 s apart, which is at most 36 a minute. A command's first
//! read, or the read of a thread that has news, may come between them 12 times a minute.

use std::collections::BTreeMap;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::msg::protocol::types::Failure;
use crate::msg::transports::interface::{READ_QUEUE_LIMIT, sleep_while};
use crate::sys::clock;
use crate::sys::files::{self, Durability, Mode};

const POLL_GAP_MS: u64 = 1700;
const URGENT_A_MINUTE: usize = 12;
const MINUTE_MS: u64 = 60_000;
const READ: &str = "conversations.replies";

/// Spaces the reads of all processes, and remembers when Slack has asked us to wait.
pub struct RateLimiter(Utf8PathBuf);

/// The content of the file. Times are Unix milliseconds.
#[derive(Default, Serialize, Deserialize)]
struct Reservations {
    written: u64,
    next_poll: u64,
    /// The times of the last minute's reads that came between the polls.
    urgent: Vec<u64>,
    /// Until when Slack has asked us to leave each method alone.
    holds: BTreeMap<String, u64>,
}

impl RateLimiter {
    pub fn new(dir: &Utf8Path) -> Self {
        Self(dir.join("slack-pace.json"))
    }

    /// Waits until a read may be made, ahead of the polls if there is room.
    pub fn wait_for_read(&self) -> Result<(), Failure> {
        std::thread::sleep(self.reserve_read(true)?);
        Ok(())
    }

    /// Waits until the next poll is due. Returns false if `keep_waiting` ended the wait before that.
    pub fn wait_for_poll(&self, keep_waiting: &dyn Fn() -> bool) -> Result<bool, Failure> {
        // The read is reserved only when it is due, so that a wait which is given up delays nobody.
        let (reservations, now) = self.read();
        let until_due = Duration::from_millis(reservations.next_poll.saturating_sub(now));
        Ok(sleep_while(until_due, keep_waiting) && sleep_while(self.reserve_read(false)?, keep_waiting))
    }

    pub fn hold(&self, method: &str, seconds: u64) {
        self.edit(|reservations, now| reservations.holds.insert(method.into(), now + seconds.min(3600) * 1000));
    }

    /// For how much longer Slack has asked us to leave this method alone.
    pub fn hold_left(&self, method: &str) -> Option<Duration> {
        let (reservations, now) = self.read();
        let until = *reservations.holds.get(method)?;
        (until > now).then(|| Duration::from_millis(until - now + 1))
    }

    /// Returns how long to wait for the read. If the file cannot be written, each process keeps the gap by itself,
    /// because replies must still be heard.
    fn reserve_read(&self, is_urgent: bool) -> Result<Duration, Failure> {
        match self.edit(|reservations, now| reservations.reserve(is_urgent, READ_QUEUE_LIMIT, now)) {
            Some(Some(wait)) => Ok(wait),
            Some(None) => Err(Failure::Later("the rate limit allowed no read".into())),
            None => Ok(Duration::from_millis(if is_urgent { 0 } else { POLL_GAP_MS })),
        }
    }

    /// Gives the file's content and the time. A file that is damaged, or from before the clock was set back, is ignored.
    fn read(&self) -> (Reservations, u64) {
        let stored = files::read_json::<Reservations>(&self.0).ok().flatten();
        let now = clock::now_millis().unsigned_abs();
        (stored.filter(|stored| stored.written <= now).unwrap_or_default(), now)
    }

    fn edit<T>(&self, change: impl FnOnce(&mut Reservations, u64) -> T) -> Option<T> {
        let _lock = files::lock(&self.0.with_extension("lock"), Duration::from_secs(10)).ok()?;
        let (mut reservations, now) = self.read();
        let result = change(&mut reservations, now);
        let json = files::pretty_json(&Reservations { written: now, ..reservations });
        files::write_with(&self.0, json.as_bytes(), Mode::Private, Durability::None).ok()?;
        Some(result)
    }
}

impl Reservations {
    /// Reserves a read, and returns how long to wait for it. Gives `None` if there is none `within` that time.
    fn reserve(&mut self, is_urgent: bool, within: Duration, now: u64) -> Option<Duration> {
        let earliest = self.holds.get(READ).map_or(now, |&until| until.max(now));
        self.urgent.retain(|&at| at + MINUTE_MS > now);
        if is_urgent && earliest == now && self.urgent.len() < URGENT_A_MINUTE {
            self.urgent.push(now);
            self.next_poll = self.next_poll.max(now + POLL_GAP_MS);
            return Some(Duration::ZERO);
        }
        let at = self.next_poll.max(earliest);
        let wait = Duration::from_millis(at - now);
        if wait > within {
            return None;
        }
        self.next_poll = at + POLL_GAP_MS;
        Some(wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When each read happens, for sessions that read again as soon as they may.
    fn reads(sessions: usize, urgent_percent: u8) -> Vec<(u64, usize)> {
        let (mut reservations, mut rng) = (Reservations::default(), fastrand::Rng::with_seed(7));
        let mut ready = vec![0; sessions];
        let mut reads = Vec::new();
        for _ in 0..2000 {
            let (session, &now) = ready.iter().enumerate().min_by_key(|(_, at)| **at).unwrap();
            let at = now
                + reservations.reserve(rng.u8(..100) < urgent_percent, Duration::MAX, now).unwrap().as_millis() as u64;
            reads.push((at, session));
            ready[session] = at + rng.u64(..300);
        }
        reads.sort();
        reads
    }

    #[test]
    fn no_minute_has_fifty_reads_and_no_session_starves() {
        for (sessions, urgent_percent) in [(1, 0), (10, 0), (10, 30), (10, 100), (40, 50)] {
            let reads = reads(sessions, urgent_percent);
            assert!(reads.windows(50).all(|fifty| fifty[49].0 - fifty[0].0 > MINUTE_MS));
            let own: Vec<_> = reads.iter().filter(|read| read.1 == 0).collect();
            assert!(own.windows(2).all(|two| two[1].0 - two[0].0 <= POLL_GAP_MS * (sessions as u64 + 1)));
        }
    }

    #[test]
    fn retry_after_holds_every_read() {
        let mut reservations = Reservations { holds: [(READ.into(), 30_000)].into(), ..Reservations::default() };
        assert_eq!(reservations.reserve(true, Duration::from_secs(20), 0), None);
        assert_eq!(reservations.reserve(true, Duration::from_secs(40), 0), Some(Duration::from_secs(30)));
    }
}
