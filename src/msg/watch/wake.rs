//! Waking a session, because it has unread replies or because the error that stopped it may have passed.
//!
//! Storing a reply already sets the session's unread flag, which wakes Claude Code. This mends a flag that a kill or a
//! full disk left behind, wakes the hosts that do not watch the flag, and tells the phone when a reply stays unread.

use std::collections::BTreeMap;

use camino::Utf8Path;

use super::log::Log;
use super::reports;
use super::threads::Threads;
use crate::host_api::file_stamp::FileStamp;
use crate::msg::open_items;
use crate::msg::protocol::session_thread::SessionThread;
use crate::msg::store::locked::SHORT_WAIT;
use crate::msg::store::thread_files::SessionKey;
use crate::msg::store::unread;
use crate::presence::unread_flag::{RETRY_LINE, WAKE_LINE};
use crate::sessions::conversation::TurnEnd;
use crate::sessions::listing::{Listing, SessionInfo};
use crate::sessions::state::SessionState;
use crate::sys::clock;
use crate::sys::error::Result;

/// Wakes sessions, and never twice for the same reason.
pub struct Waker {
    log: Log,
    /// For each thread, the unread flag for which its session was last woken. The thread stores that too, but the disk
    /// may be full.
    woken_for: BTreeMap<SessionKey, String>,
}

impl Waker {
    pub fn new(log: &Log) -> Self {
        Self { log: log.clone(), woken_for: BTreeMap::new() }
    }

    pub fn wake_for_replies(
        &mut self,
        threads: &Threads,
        key: &SessionKey,
        thread: &SessionThread,
        listing: &Listing,
    ) -> Result<()> {
        let dir = &threads.store.dir;
        let Some(flag) = unread::wanted_flag(dir, key, thread) else { return Ok(()) };
        let now = clock::now_millis();
        let id = thread.owner.session.as_ref();
        let session = listing.sessions.iter().find(|session| id == Some(&session.id));
        let was_woken = thread.inbox.woken_for == flag || self.woken_for.get(key) == Some(&flag);
        let to_wake = if was_woken { None } else { session.filter(|session| is_idle(session)) };
        let is_flag_wrong = id.is_some_and(|id| !unread::flag_holds(dir, id, &flag));
        if !is_flag_wrong && to_wake.is_none() && !thread.is_reply_overdue(now) {
            return Ok(());
        }

        let Some(mut thread) = threads.store.lock_existing(key, SHORT_WAIT)? else { return Ok(()) };
        thread.update(|thread, context| {
            if thread.is_reply_overdue(now) {
                thread.explain_delay(&reports::overdue(thread, session, open_items::phone_style()), context);
            }
            if let Some(session) = to_wake
                && thread.unread_flag(now).is_some()
            {
                self.wake_through_host(session, WAKE_LINE);
                self.woken_for.insert(key.clone(), flag.clone());
                thread.inbox.woken_for = flag;
            }
        })
    }

    pub fn wake_for_retry(&self, dir: &Utf8Path, session: &SessionInfo) {
        unread::set_retry_flag(dir, &session.id);
        self.wake_through_host(session, RETRY_LINE);
    }

    /// This runs on an OS thread of its own, because a host can take seconds to answer.
    fn wake_through_host(&self, info: &SessionInfo, line: &'static str) {
        let Some(host) = info.host.sessions else { return };
        let session = info.session.clone();
        let log = self.log.clone();
        std::thread::spawn(move || {
            if let Err(error) = host.wake(&session, line) {
                log.print_with_time(&error.to_string());
            }
        });
    }
}

fn is_idle(session: &SessionInfo) -> bool {
    let is_busy = matches!(session.state, SessionState::Working { .. }) || session.state.waits_at_keyboard();
    // A state can be a look behind its transcript, because a dialog counts only once it has been seen twice.
    let is_behind = matches!(session.state, SessionState::Finished(_))
        && session.last_turn().is_some_and(|turn| turn.end == TurnEnd::MidTurn);
    // A turn may have begun since the listing, and a wake through the host would then cost the session another.
    session.is_alive() && !is_busy && !is_behind && session.transcript.as_ref().is_none_or(FileStamp::is_current)
}
