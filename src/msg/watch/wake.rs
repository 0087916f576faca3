//! Waking a session that has unread replies.
//!
//! Storing a reply already sets the session's unread flag, which wakes Claude Code. This mends a flag that a kill or a
//! full disk left behind, wakes the hosts that do not watch the flag, and tells the phone when a reply stays unread.

use super::reports;
use super::threads::Threads;
use crate::host_api::file_stamp::FileStamp;
use crate::msg::open_items;
use crate::msg::protocol::session_thread::SessionThread;
use crate::msg::store::locked::SHORT_WAIT;
use crate::msg::store::thread_files::SessionKey;
use crate::msg::store::unread;
use crate::presence::unread_flag::WAKE_LINE;
use crate::sessions::listing::{Listing, SessionInfo};
use crate::sessions::state::SessionState;
use crate::sys::clock;
use crate::sys::error::Result;

pub fn wake_session(threads: &Threads, key: &SessionKey, thread: &SessionThread, listing: &Listing) -> Result<()> {
    let dir = &threads.store.dir;
    let Some(flag) = unread::wanted_flag(dir, key, thread) else { return Ok(()) };
    let now = clock::now_millis();
    let id = thread.owner.session.as_ref();
    let session = listing.sessions.iter().find(|session| id == Some(&session.id));
    let to_wake = session.filter(|session| is_idle(session) && thread.inbox.woken_for != flag);
    let is_flag_wrong = id.is_some_and(|id| !unread::flag_holds(dir, id, &flag));
    if !is_flag_wrong && to_wake.is_none() && !thread.is_reply_overdue(now) {
        return Ok(());
    }

    let Some(mut thread) = threads.store.lock_existing(key, SHORT_WAIT)? else { return Ok(()) };
    thread.update(|thread, context| {
        if thread.is_reply_overdue(now) {
            thread.explain_delay(&reports::overdue(&thread.label, session, open_items::phone_style()), context);
        }
    })?;
    if let Some(session) = to_wake
        && thread.unread_flag(now).is_some()
    {
        let woken = session.host.sessions.map_or(Ok(false), |host| host.wake(session, WAKE_LINE));
        thread.update(|thread, _| thread.inbox.woken_for = flag)?;
        woken?;
    }
    Ok(())
}

fn is_idle(session: &SessionInfo) -> bool {
    // A turn may have begun since the listing, and a wake through the host would then cost the session another.
    let is_as_listed = || session.transcript.as_ref().is_none_or(FileStamp::is_current);
    session.is_alive()
        && !matches!(session.state, SessionState::Working { .. } | SessionState::Dialog { .. })
        && is_as_listed()
}
