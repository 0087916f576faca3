//! The first half of a verb: find the thread, change it, and post.

use std::cell::LazyCell;
use std::time::{Duration, Instant};

use super::outcome::Outcome;
use super::request::Request;
use super::response::Response;
use crate::msg::chat::Chat;
use crate::msg::protocol::thread::Thread;
use crate::msg::store::absence;
use crate::msg::store::claims::{self, ClaimRequest, Holder};
use crate::msg::store::locked::{self, LockedThread, PATIENCE};
use crate::msg::store::owner::{Caller, Owner};
use crate::msg::store::shelf::{self, Record, ThreadStore};
use crate::msg::transports::interface::IN_LINE;
use crate::msg::transports::{self, Link};
use crate::sessions::tracker::SessionTracker;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{clock, platform};

/// How long `close` keeps trying to send, since no later command will.
const LAST_CHANCE: Duration = Duration::from_secs(20);

pub fn own_thread(store: &ThreadStore, caller: &Caller, verb: &Request) -> Result<Option<Thread>> {
    if !store.path(&caller.key, "json").exists()
        && let Some(key) = left_behind(store, caller, matches!(verb, Request::Open { .. }))
    {
        locked::hand_on(store, &key, &caller.key, &caller.owner)?;
    }
    match store.read(&caller.key) {
        // The desk sets it aside.
        Err(error) if error.code == ErrorCode::InvalidFile => Ok(None),
        read => read.map(|record| record.map(|record| record.thread)),
    }
}

/// After `/clear` any verb finds the process's thread. After a restart, `open` takes the one left in its worktree.
fn left_behind(store: &ThreadStore, caller: &Caller, is_opening: bool) -> Option<String> {
    let alive = LazyCell::new(|| {
        let listing = SessionTracker::once(clock::now(), None, None);
        let alive = listing.sessions.into_iter().filter(|session| session.is_alive());
        alive.map(|listed| Some(listed.session.id)).collect::<Vec<_>>()
    });
    let is_cleared = |old: &Owner| old.pid.is_some() && old.pid == caller.owner.pid;
    // A listing that lacks the caller proves nothing about another.
    let is_unlisted =
        |old: &Owner| old.session.is_some() && alive.contains(&caller.owner.session) && !alive.contains(&old.session);
    let has_departed = |old: &Owner| old.pid.map_or_else(|| is_unlisted(old), platform::has_exited);
    let mut left: Vec<_> = store.all().into_iter().filter(|(key, _)| !shelf::is_chat(key)).collect();
    left.retain(|(_, it)| it.session.worktree == caller.owner.worktree);
    left.retain(|(_, it)| !it.thread.status().is_over() || !it.thread.unread().is_empty());
    left.retain(|(_, it)| is_cleared(&it.session) || (is_opening && has_departed(&it.session)));
    let rank = |it: &Record| (is_cleared(&it.session), it.thread.began(), it.thread.root().cloned());
    left.into_iter().max_by_key(|(_, it)| rank(it)).map(|(key, _)| key)
}

pub fn holder(store: &ThreadStore, caller: &Caller, link: &Link, request: ClaimRequest) -> Result<Holder> {
    if !link.kind.is_exclusive {
        return Ok(Holder::Us);
    }
    let away = absence::departure(&store.dir)?;
    claims::request(store, caller, link, away.as_ref().map(|away| &*away.id), request)
}

/// Makes this verb's change and posts it. The answer so far has an outcome only if nothing is left to wait for.
pub fn begin(store: &ThreadStore, caller: &Caller, link: &Link, verb: &Request) -> Result<Response> {
    let (mut answer, is_away) = (Response::default(), absence::departure(&store.dir)?.is_some());
    let is_closing = matches!(verb, Request::Close(_));
    let before = store.read(&caller.key).ok().flatten().map(|record| record.thread);
    let is_over = before.as_ref().is_some_and(|thread| thread.status().is_over());
    let request = if matches!(verb, Request::Open { .. }) { ClaimRequest::Claim } else { ClaimRequest::Renew };
    match holder(store, caller, link, request)? {
        Holder::Us => {}
        _ if is_closing && is_over => {}
        _ if !is_away && !is_closing => return Ok(answer),
        Holder::Other(owner) if !is_closing => {
            return Ok(Response { owner: Some(owner), ..Response::bare(Outcome::Busy) });
        }
        _ => return Ok(Response::bare(Outcome::Unopened)),
    }
    if let Some(old) = before.filter(|old| is_away && old.transport() != link.kind.name) {
        let unread = |error: Error| format!("Replies over {} may be unread: {error}", old.transport());
        answer.problems.extend(leave(store, caller, &old).err().map(unread));
    }
    let mut desk = LockedThread::open(store, &caller.key, Some(&caller.label), PATIENCE)?.with(link);
    answer.problems.extend(desk.problem.take());
    desk.give_to(&caller.owner);
    if is_away {
        desk.move_to(link)?;
    }
    desk.run(verb.input())?;
    if let Request::Ask { ask, .. } = verb {
        answer.question = desk.thread.number_of(&ask.text).filter(|_| is_away && !desk.thread.status().is_over());
    }
    if desk.is_linked() && (is_away || is_closing) {
        let give_up = Instant::now() + if is_closing { LAST_CHANCE } else { Duration::ZERO };
        answer.flush(&mut desk);
        while answer.blocked.is_none() && desk.thread.delay().is_some() && Instant::now() < give_up {
            std::thread::sleep(Duration::from_secs(1));
            answer.flush(&mut desk);
        }
    }
    Ok(answer)
}

/// A last read of the transport that the thread moves away from.
fn leave(store: &ThreadStore, caller: &Caller, old: &Thread) -> Result<()> {
    let link = Link::to(transports::named(old.transport())?)?;
    link.transport.take_turn(IN_LINE)?;
    let whole = link.transport.confirm_whole();
    Chat::new(store, &link).read()?;
    LockedThread::open(store, &caller.key, Some(&caller.label), PATIENCE)?.with(&link).read()??;
    holder(store, caller, &link, ClaimRequest::Release)?;
    Ok(whole?)
}
