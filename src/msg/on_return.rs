//! The return: the threads learn of it, and the brief learns what nobody has read.

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::time::Duration;

use super::chat::Chat;
use super::open_items;
use super::protocol::signals::Input;
use super::protocol::types::Failure;
use super::store::claims;
use super::store::locked::LockedThread;
use super::store::shelf::ThreadStore;
use super::store::watch_status::WatchStatus;
use super::transports::{self, Link};
use crate::presence::absence::Absence;
use crate::sessions::brief::{OpenItem, OpenItemKind};
use crate::sys::error::{Error, Result};
use crate::sys::{clock, env};

/// How long the human waits for the phone's last replies.
const PATIENCE: Duration = Duration::from_secs(8);

/// A failure is harmless: a thread learns of the return at its next step too, and a claim lapses with its absence.
pub fn end_absence() {
    let Ok(store) = env::state_dir().map(|dir| ThreadStore { dir }) else { return };
    let _ = claims::lapse_all();
    store.prune();
    for (key, _) in store.all().into_iter().filter(|(_, record)| !record.thread.has_seen_return()) {
        let _ = LockedThread::open(&store, &key, None, Duration::from_millis(50)).map(|mut desk| desk.run(Input::Look));
    }
}

/// For the brief, after one last read of the phone.
pub fn look(absence: &Absence) -> Vec<OpenItem> {
    gather(absence, |store, transport| {
        let (store, name, id) = (store.clone(), transport.to_owned(), absence.since.text.clone());
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(read(&store, &name, &id)));
        let late = || Failure::Later(format!("{transport} did not answer in time"));
        receiver.recv_timeout(PATIENCE).unwrap_or_else(|_| Err(late())).map_err(|failure| match failure {
            Failure::Later(why) | Failure::InDoubt(why) => {
                format!("{}. Run `afkswitch brief` to look again", why.trim_end_matches('.'))
            }
            failure => Error::from(failure).to_string(),
        })
    })
}

/// The same for a hook, which never uses the network.
pub fn recall(absence: &Absence) -> Vec<OpenItem> {
    gather(absence, |_, _| Err("no watch listened to the end. Run `afkswitch brief` in a terminal to look".into()))
}

fn gather(absence: &Absence, read: impl Fn(&ThreadStore, &str) -> Result<(), String>) -> Vec<OpenItem> {
    let Ok(store) = env::state_dir().map(|dir| ThreadStore { dir }) else { return Vec::new() };
    // Later, a watch that runs is waiting for the next absence.
    if absence.until.is_some_and(|until| clock::seconds_between(until, clock::now()) < 10) {
        WatchStatus::await_end(&store);
    }
    let threads = store.all().into_values().map(|record| record.thread);
    let threads = threads.filter(|thread| thread.absence() == absence.since.text);
    let threads = threads.filter(|thread| thread.posts().next().is_some() || thread.is_sending());
    let transports: BTreeSet<_> = threads.map(|thread| thread.transport().to_owned()).collect();
    let vigil = WatchStatus::read(&store);
    let was_heard =
        |transport: &str| vigil.completed.as_ref() == Some(&absence.since.text) && vigil.transport == transport;
    let unread = transports.into_iter().filter_map(|label| {
        let why = read(&store, &label).err().filter(|_| !was_heard(&label))?;
        Some(OpenItem { session: None, label, kind: OpenItemKind::CouldNotLook(why) })
    });
    let damaged = |error: Error| OpenItem {
        session: None,
        label: "A thread".into(),
        kind: OpenItemKind::CouldNotLook(error.what),
    };
    let unread: Vec<_> = unread.chain(store.unreadable().map(damaged)).collect();
    open_items::items(&store, absence).into_iter().chain(unread).collect()
}

fn read(store: &ThreadStore, transport: &str, absence: &str) -> Result<(), Failure> {
    let link = Link::to(transports::named(transport)?)?;
    if !link.kind.is_direct {
        return Err(Error::broken("only a session can read this transport", "Read its thread yourself.").into());
    }
    let mut chat = Chat::new(store, &link);
    link.transport.take_turn(PATIENCE)?;
    chat.read_all(absence, PATIENCE)?;
    chat.tidy(PATIENCE);
    Ok(())
}
