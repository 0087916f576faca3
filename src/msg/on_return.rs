//! The human's return: the threads learn of it, and the brief learns what nobody has read.

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::time::Duration;

use camino::Utf8Path;

use super::open_items;
use super::protocol::types::Failure;
use super::reader::Reader;
use super::store::cache::ThreadCache;
use super::store::threads::ThreadStore;
use super::store::watch_status::{self, WatchFile, WatchStatus};
use super::store::{claims, presence};
use super::transports::{self, Link};
use crate::presence::absence::Absence;
use crate::sessions::brief::{OpenItem, OpenItemKind, PhoneInput};
use crate::sys::clock;
use crate::sys::error::{Error, Result};

/// How long the human waits for the phone's last replies.
const LAST_READ_LIMIT: Duration = Duration::from_secs(8);

/// Tells the threads of the return, and deletes old ones. A failure is harmless, because a thread also notices the
/// return at its next change, and a claim holds only in its own absence.
pub fn end_absence() {
    let Ok(store) = ThreadStore::open() else { return };
    let _ = claims::expire_all();
    let mut cache = ThreadCache::default();
    cache.refresh(&store, presence::last_absence(&store.dir).map_or(0, |last| last.since));
    for (key, version) in &cache.older {
        store.delete_if_expired(key, version);
    }
    let timeout = Duration::from_millis(50);
    for (key, _) in cache.sessions.iter().filter(|(_, thread)| !thread.has_seen_return()) {
        if let Ok(Some(mut thread)) = store.lock_existing(key, timeout) {
            let _ = thread.save();
        }
    }
    for (transport, _) in cache.main_chats.iter().filter(|(_, chat)| chat.conversation.absence.ended.is_none()) {
        let _ = store.lock_main_chat(transport, timeout).and_then(|mut chat| chat.save());
    }
}

/// What is open between the phone and the sessions, after one last read of the phone.
pub fn fetch_open_items(absence: &Absence) -> PhoneInput {
    gather(absence, read_in_time)
}

/// The same for a hook, which never uses the network.
pub fn stored_open_items(absence: &Absence) -> PhoneInput {
    gather(absence, |_, _, _| Err("no watch listened to the end. Run `afkswitch brief` in a terminal to look".into()))
}

/// `read` makes the last read of one transport, or says why it could not.
fn gather(absence: &Absence, read: fn(&Utf8Path, &str, &mut ThreadCache) -> Result<(), String>) -> PhoneInput {
    let Ok(store) = ThreadStore::open() else { return PhoneInput::default() };
    // A watch that is running long after the return is waiting for the next absence.
    if absence.until.is_some_and(|until| clock::seconds_between(until, clock::now()) < 10) {
        watch_status::wait_for_last_read(&store.dir);
    }
    let since = clock::millis(absence.since.at);
    let mut cache = ThreadCache::default();
    cache.refresh(&store, since);
    let watch = WatchFile::read(&store.dir);
    let mut failures = Vec::new();
    for transport in transports_used(&cache, absence) {
        // A watch that is listening has stored every reply already, and its long poll would keep us from reading.
        if absence.until.is_none() && WatchStatus::read(&store.dir).listens_to(&transport) {
            continue;
        }
        let was_read_by_watch = watch.transport == transport && watch.completed.as_ref() == Some(&absence.since.text);
        if let Err(why) = read(&store.dir, &transport, &mut cache)
            && !was_read_by_watch
        {
            failures.push(could_not_look(transport, why));
        }
    }
    cache.refresh(&store, since);
    failures.extend(cache.unreadable.values().map(|error| could_not_look("A thread".into(), error.what.clone())));
    let mut input = open_items::of_sessions(&cache, absence);
    input.open_items.extend(open_items::unrouted(&cache));
    input.open_items.sort_by(|a, b| a.label.cmp(&b.label));
    input.open_items.extend(failures);
    input
}

fn could_not_look(label: String, why: String) -> OpenItem {
    OpenItem { session: None, label, kind: OpenItemKind::CouldNotLook(why) }
}

/// The transports on which something was posted, or may have been, in this absence.
fn transports_used(cache: &ThreadCache, absence: &Absence) -> BTreeSet<String> {
    let sessions = cache.sessions.values().map(|thread| &thread.conversation);
    let all = sessions.chain(cache.main_chats.values().map(|chat| &chat.conversation));
    all.filter(|it| it.absence.id.as_str() == absence.since.text)
        .filter(|it| !it.outbox.sent.is_empty() || it.outbox.in_doubt().is_some())
        .map(|it| it.address.transport.clone())
        .collect()
}

/// Reads on another thread, so that a request which hangs cannot keep the human waiting.
fn read_in_time(dir: &Utf8Path, transport: &str, cache: &mut ThreadCache) -> Result<(), String> {
    let (sender, receiver) = mpsc::channel();
    let store = ThreadStore::on_disk(dir);
    let name = transport.to_owned();
    let mut lent_cache = std::mem::take(cache);
    std::thread::spawn(move || {
        let result = read_transport(&store, &name, &mut lent_cache);
        let _ = sender.send((result, lent_cache));
    });
    let result = match receiver.recv_timeout(LAST_READ_LIMIT) {
        Ok((result, lent_cache)) => {
            *cache = lent_cache;
            result
        }
        Err(_) => Err(Failure::Later(format!("{transport} did not answer in time"))),
    };
    result.map_err(|failure| match failure {
        Failure::Later(why) | Failure::InDoubt(why) => {
            format!("{}. Run `afkswitch brief` to look again", why.trim_end_matches('.'))
        }
        failure => Error::from(failure).to_string(),
    })
}

fn read_transport(store: &ThreadStore, name: &str, cache: &mut ThreadCache) -> Result<(), Failure> {
    let link = Link::to(transports::named(name)?)?;
    if !link.kind.is_direct() {
        return Err(Error::broken("only a session can read this transport", "Read its thread yourself.").into());
    }
    let mut reader = Reader::new(store, &link);
    reader.cache = std::mem::take(cache);
    let result = reader.read_after_return(LAST_READ_LIMIT);
    if result.is_ok() {
        reader.perform_actions(LAST_READ_LIMIT);
    }
    *cache = reader.cache;
    result
}
