//! Finding the thread of the session that runs this command.

use std::cell::LazyCell;

use super::request::Request;
use crate::msg::protocol::session_thread::{Owner, SessionThread};
use crate::msg::store::caller::Caller;
use crate::msg::store::locked::LONG_WAIT;
use crate::msg::store::thread_files::{SessionKey, ThreadKey};
use crate::msg::store::threads::ThreadStore;
use crate::sessions::tracker::{Purpose, SessionTracker};
use crate::sys::error::{ErrorCode, Result};
use crate::sys::{clock, platform};

/// Gives the caller's thread. If it has none, it first takes over any thread that its predecessor left behind. If its
/// file is damaged, this sets the file aside and says so in `problems`.
pub fn find(
    store: &ThreadStore,
    caller: &Caller,
    request: &Request,
    problems: &mut Vec<String>,
) -> Result<Option<SessionThread>> {
    if !store.has_session(&caller.key)
        && let Some(key) = left_behind(store, caller, matches!(request, Request::Open { .. }))
    {
        store.transfer_thread(&key, &caller.key, &caller.owner)?;
    }
    match store.read_session(&caller.key) {
        Err(error) if error.code == ErrorCode::InvalidFile => {
            problems.extend(store.lock_session(&caller.key, &caller.label, LONG_WAIT)?.damage.take());
            store.read_session(&caller.key)
        }
        read => read,
    }
}

/// After `/clear`, any command finds the thread of the same process. After a restart, `open` takes the thread that a
/// session which has exited left in the same worktree.
fn left_behind(store: &ThreadStore, caller: &Caller, is_opening: bool) -> Option<SessionKey> {
    if !is_opening && caller.owner.pid.is_none() {
        return None;
    }
    let alive = LazyCell::new(|| {
        let sessions = SessionTracker::once(clock::now(), Purpose::State).sessions;
        sessions.into_iter().filter(|it| it.is_alive()).map(|it| Some(it.session.id)).collect::<Vec<_>>()
    });
    let was_cleared = |owner: &Owner| owner.pid.is_some() && owner.pid == caller.owner.pid;
    let has_exited = |owner: &Owner| match owner.pid {
        Some(pid) => platform::has_exited(pid),
        // A listing that lacks the caller itself proves nothing about another session.
        None => owner.session.is_some() && alive.contains(&caller.owner.session) && !alive.contains(&owner.session),
    };
    let can_be_taken = |thread: &SessionThread| {
        thread.owner.worktree == caller.owner.worktree
            && (!thread.status.is_closed() || !thread.undelivered().is_empty())
            && (was_cleared(&thread.owner) || (is_opening && has_exited(&thread.owner)))
    };
    let threads = store.files.list().into_iter().filter_map(|(key, _)| match key {
        ThreadKey::Session(key) => Some((store.read_session(&key).ok()??, key)),
        ThreadKey::MainChat(_) => None,
    });
    let rank = |it: &SessionThread| (was_cleared(&it.owner), it.conversation.absence.began, it.id.clone());
    threads.filter(|(thread, _)| can_be_taken(thread)).max_by_key(|(thread, _)| rank(thread)).map(|(_, key)| key)
}
