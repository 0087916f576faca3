//! The middle step of a command, on a transport that this binary reaches by itself: waiting for something to say.
//!
//! If a watch is listening, or another process holds the reader lock, that process stores this session's replies, and the
//! command only waits for its thread's file to change.

use std::time::{Duration, Instant};

use super::invocation::Invocation;
use super::outcome::{CommandKind, Outcome};
use super::response::Listener;
use crate::msg::protocol::absence::Context;
use crate::msg::protocol::session_thread::SessionThread;
use crate::msg::reader::{ReadRequest, Reader};
use crate::msg::store::claims::{ClaimRequest, Holder};
use crate::msg::store::locked::Locked;
use crate::msg::store::thread_files::FileVersion;
use crate::msg::store::watch_status::WatchStatus;
use crate::msg::transports::Link;
use crate::msg::transports::interface::{ReadTime, sleep_while};
use crate::sys::error::Result;

/// How often a waiting command tries again to send a post that is delayed.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub fn run<'a>(invocation: &mut Invocation<'a>, link: &'a Link) -> Result<()> {
    let mut reader = Reader::new(invocation.store, link);
    let mut last_send = Instant::now();
    if invocation.kind != CommandKind::Peek {
        reader.read_edits(&invocation.caller.key);
    }
    let mut thread = first_look(invocation, link, &mut reader)?;
    loop {
        if thread.is_new {
            return invocation.respond_without_thread();
        }
        let holder = invocation.claim(link, ClaimRequest::Renew)?;
        if holder != Holder::Caller && invocation.is_away()? && !thread.status.is_closed() {
            invocation.refusal.get_or_insert(Outcome::Unopened);
        }
        if invocation.respond(&mut thread, Some(link), true)? {
            finish(invocation, link, &mut thread);
            return Ok(());
        }
        let version = invocation.store.files.version(&(&invocation.caller.key).into());
        let has_queued = thread.has_queued();
        drop(thread);

        thread = wait_for_news(invocation, link, &mut reader, version, has_queued)?;
        let is_delayed = thread.conversation.outbox.delay.is_some();
        if invocation.is_away()? && !(is_delayed && last_send.elapsed() < RETRY_INTERVAL) {
            invocation.send_queued(&mut thread, link);
            last_send = Instant::now();
        }
    }
}

fn first_look<'a>(
    invocation: &mut Invocation<'a>,
    link: &Link,
    reader: &mut Reader<'a>,
) -> Result<Locked<'a, SessionThread>> {
    find_listener(invocation, link)?;
    // After a post that met trouble, a read would only meet the same trouble.
    let is_stuck = invocation.blocked.is_some() || (invocation.has_queued && !invocation.kind.listens());
    if invocation.listener == Listener::Watch || is_stuck {
        return invocation.lock_thread();
    }
    read(invocation, link, reader, ReadRequest::new(ReadTime::Now))
}

/// Waits until the thread's file is no longer at `version`, or until one read of the phone has been made.
fn wait_for_news<'a>(
    invocation: &mut Invocation<'a>,
    link: &Link,
    reader: &mut Reader<'a>,
    version: Option<FileVersion>,
    has_queued: bool,
) -> Result<Locked<'a, SessionThread>> {
    find_listener(invocation, link)?;
    let store = invocation.store;
    let key = (&invocation.caller.key).into();
    let deadline = invocation.deadline;
    let was_watched = invocation.listener == Listener::Watch;
    let keep_waiting = || {
        let is_same_listener = |context: Context| context.is_away() && context.is_watched == was_watched;
        Instant::now() < deadline
            && store.files.version(&key) == version
            && store.files.context(link.kind.name).is_ok_and(is_same_listener)
    };
    if was_watched {
        sleep_while(RETRY_INTERVAL, &keep_waiting);
        find_listener(invocation, link)?;
        return invocation.lock_thread();
    }
    let poll =
        ReadRequest { has_other_work: has_queued, keep_waiting: &keep_waiting, ..ReadRequest::new(ReadTime::Poll) };
    let thread = read(invocation, link, reader, poll)?;
    if invocation.is_away()? {
        return Ok(thread);
    }
    // The return cut the poll short, and a reply may have come just before it.
    drop(thread);
    read(invocation, link, reader, ReadRequest::new(ReadTime::Now))
}

fn find_listener(invocation: &mut Invocation, link: &Link) -> Result<()> {
    let watch = WatchStatus::read(&invocation.store.dir);
    invocation.listener = if watch.listens_to(link.kind.name) && invocation.is_away()? {
        invocation.read_problem = None;
        Listener::Watch
    } else if watch.is_running {
        Listener::Commands
    } else {
        Listener::CommandsUntilWatchStarts
    };
    Ok(())
}

/// Reads the phone, and returns the session's thread.
fn read<'a>(
    invocation: &mut Invocation<'a>,
    link: &Link,
    reader: &mut Reader<'a>,
    request: ReadRequest,
) -> Result<Locked<'a, SessionThread>> {
    let caller = invocation.caller;
    let report = reader.read(&ReadRequest { own_thread: Some(&caller.key), ..request });
    if let Some(failure) = report.failure {
        invocation.note_read_failure(failure);
    } else if report.is_complete {
        invocation.read_problem = None;
    }
    let (thread, stored) = match report.own_thread {
        Some(read) => read,
        None => {
            let mut thread = invocation.lock_thread()?;
            let resolved = thread.resolve_doubt(link);
            (thread, resolved)
        }
    };
    invocation.note_stored(stored);
    Ok(thread)
}

/// Does what is left once the response is out. No error can be reported from here on.
fn finish(invocation: &Invocation, link: &Link, thread: &mut Locked<SessionThread>) {
    if thread.status.is_closed() {
        let _ = invocation.claim(link, ClaimRequest::Release);
    }
    if invocation.is_away() == Ok(true) && !invocation.has_queued && invocation.blocked.is_none() {
        let _ = thread.send_queued(link);
    }
    if invocation.listener != Listener::Watch {
        let _ = thread.perform_actions(link);
    }
}
