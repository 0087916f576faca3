//! Telling the phone that nobody is listening, and that somebody is again.
//!
//! These posts go straight to the transport and not through a thread's outbox, because the disk may be what has failed,
//! and a host that is closing allows the watch only half a second.

use std::time::{Duration, Instant};

use camino::Utf8Path;

use super::shared::End;
use crate::msg::delivery;
use crate::msg::protocol::types::{Failure, Millis};
use crate::msg::store::threads::ThreadStore;
use crate::msg::store::watch_status::{OutageKind, OutageNotice, WatchFile, WatchLock, WatchStatus};
use crate::msg::store::{presence, standbys};
use crate::msg::transports::Link;
use crate::sys::clock;
use crate::sys::signals::Signal;

/// How long another standby gets to take over.
const TAKEOVER_TIME: Duration = Duration::from_secs(2);
/// For how long reading must fail before the phone is told, and how long a failed telling waits for its next try.
const FAILURE_TIME: Duration = Duration::from_secs(20);
/// How often a post that may have arrived is tried.
const MAX_UNCONFIRMED_TRIES: u8 = 4;
/// The same kind of outage rings at most once in this time.
const RING_INTERVAL: Millis = 30 * 60_000;

/// What became of the phone when a watch ended.
pub enum Aftermath {
    TakenOver,
    PhoneWasTold,
    PhoneWasNotTold,
}

impl Aftermath {
    pub fn describe(&self) -> &'static str {
        match self {
            Self::TakenOver => "Stopped watching. Another watch has taken over.",
            Self::PhoneWasTold => "Stopped watching. Your phone has been told that nobody is listening.",
            Self::PhoneWasNotTold => "Stopped watching. Nobody is listening to your phone, and it could not be told.",
        }
    }
}

/// Tells the phone that nobody listens any more, unless another watch takes over. The caller holds no lock.
///
/// Every standby that could have taken over calls this when it ends, whether or not it was watching. So of two that end
/// together, the second still posts.
pub fn after_end(dir: &Utf8Path, link: &Link, end: &End) -> Aftermath {
    let started = Instant::now();
    while !matches!(end, End::Stopped) && started.elapsed() < TAKEOVER_TIME {
        let status = WatchStatus::read(dir);
        if status.is_listening() {
            return Aftermath::TakenOver;
        }
        if !status.is_running && !standbys::can_one_take_over(dir) {
            break;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    let Ok(Some(away)) = presence::current_absence(dir) else { return Aftermath::PhoneWasNotTold };
    // Holding the lock while posting keeps a second process from posting the same.
    let Ok(lock) = WatchLock::acquire(dir) else { return Aftermath::TakenOver };
    lock.expire_heartbeat();
    let file = WatchFile::read(dir);
    let notice = OutageNotice { absence: away.id.to_string(), kind: OutageKind::Ended };
    if file.told.as_ref() == Some(&notice) {
        return Aftermath::PhoneWasTold;
    }
    let mut told = WatchFile { told: Some(notice), ..file.clone() };
    let notify = may_ring(&mut told.ended_rang_at);
    // This is written first, because the host may kill this process as soon as the post is out.
    let _ = told.write(dir);
    let text = format!(
        "No longer listening: {}. Nothing more is posted, and replies are not heard, until a watch runs again.",
        reason(end)
    );
    match delivery::post_directly(&ThreadStore::on_disk(dir), link, &text, notify) {
        Ok(()) => Aftermath::PhoneWasTold,
        Err(Failure::InDoubt(_) | Failure::Unknowable(_)) => Aftermath::PhoneWasNotTold,
        Err(_) => {
            // Nothing has arrived, so the next watch that ends must still post and ring.
            let _ = file.write(dir);
            Aftermath::PhoneWasNotTold
        }
    }
}

fn reason(end: &End) -> &'static str {
    match end {
        End::Stopped => "the watch was stopped at the keyboard",
        End::InputClosed => "the last session that could hold the watch was closed",
        End::Signalled(Signal::Hangup) => "the watch's terminal was closed",
        End::Signalled(Signal::Interrupt) => "the watch was interrupted",
        End::Signalled(Signal::Terminate) | End::Returned | End::TokenRejected(_) => "the watch was told to end",
    }
}

/// Whether a post may ring now. If it may, this notes the time.
fn may_ring(rang_at: &mut Option<Millis>) -> bool {
    let now = clock::now_millis();
    let may_ring = rang_at.is_none_or(|at| !(0..RING_INTERVAL).contains(&(now - at)));
    if may_ring {
        *rang_at = Some(now);
    }
    may_ring
}

/// Follows the results of a running watch's reads, and tells the phone when they stop or start working. Its limits are
/// kept in memory, so they hold when nothing can be written.
#[derive(Default)]
pub struct OutageReporter {
    failing_since: Option<Instant>,
    last_try: Option<Instant>,
    unconfirmed_tries: u8,
}

impl OutageReporter {
    /// `cause` says why a read or a store has just failed.
    pub fn note_failure(&mut self, store: &ThreadStore, link: &Link, file: &mut WatchFile, absence: &str, cause: &str) {
        let failing_for = self.failing_since.get_or_insert_with(Instant::now).elapsed();
        let notice = OutageNotice { absence: absence.into(), kind: OutageKind::Failing };
        if failing_for < FAILURE_TIME || file.told.as_ref() == Some(&notice) {
            return;
        }
        let mut rang_at = file.failing_rang_at;
        let text = format!(
            "Not hearing your replies: {}. What you write now may not reach any session. The watch keeps trying.",
            cause.trim_end_matches('.')
        );
        if self.try_post(store, link, &text, may_ring(&mut rang_at)) {
            file.told = Some(notice);
            file.failing_rang_at = rang_at;
        }
    }

    pub fn note_success(&mut self, store: &ThreadStore, link: &Link, file: &mut WatchFile, absence: &str) {
        self.failing_since = None;
        let Some(notice) = &file.told else { return };
        if notice.absence != absence
            || self.try_post(store, link, "Listening again. Replies are heard as before.", false)
        {
            file.told = None;
        }
    }

    /// Returns whether the post is done with, because it arrived or has been tried often enough.
    fn try_post(&mut self, store: &ThreadStore, link: &Link, text: &str, notify: bool) -> bool {
        if self.last_try.is_some_and(|at| at.elapsed() < FAILURE_TIME) {
            return false;
        }
        self.last_try = Some(Instant::now());
        let is_done = match delivery::post_directly(store, link, text, notify) {
            Ok(()) | Err(Failure::Unknowable(_)) => true,
            Err(Failure::InDoubt(_)) => {
                self.unconfirmed_tries += 1;
                self.unconfirmed_tries >= MAX_UNCONFIRMED_TRIES
            }
            Err(_) => false,
        };
        if is_done {
            self.last_try = None;
            self.unconfirmed_tries = 0;
        }
        is_done
    }
}
