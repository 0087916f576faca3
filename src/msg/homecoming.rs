//! The return: the threads learn of it, and the brief learns what nobody has read.

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::time::Duration;

use super::chat::Chat;
use super::protocol::signals::Input;
use super::protocol::wire::Failure;
use super::store::desk::Desk;
use super::store::handles;
use super::store::shelf::Shelf;
use super::store::vigil::Vigil;
use super::transports::{self, Link};
use super::unsettled;
use crate::presence::absence::Absence;
use crate::sessions::brief::{OpenItem, OpenItemKind};
use crate::sys::error::{Error, Result};
use crate::sys::{clock, env};

/// How long the human waits for the phone's last replies.
const PATIENCE: Duration = Duration::from_secs(8);

/// A failure is harmless: a thread learns of the return at its next step too, and a claim lapses with its absence.
pub fn end_absence() {
    let Ok(shelf) = env::state_dir().map(|dir| Shelf { dir }) else { return };
    let _ = handles::lapse_all();
    shelf.prune();
    for (key, _) in shelf.all().into_iter().filter(|(_, record)| !record.thread.has_seen_return()) {
        let _ = Desk::open(&shelf, &key, None, Duration::from_millis(50)).map(|mut desk| desk.run(Input::Look));
    }
}

/// For the brief, after one last read of the phone.
pub fn look(absence: &Absence) -> Vec<OpenItem> {
    gather(absence, |shelf, transport| {
        let (shelf, name, id) = (shelf.clone(), transport.to_owned(), absence.since.text.clone());
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(read(&shelf, &name, &id)));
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

fn gather(absence: &Absence, read: impl Fn(&Shelf, &str) -> Result<(), String>) -> Vec<OpenItem> {
    let Ok(shelf) = env::state_dir().map(|dir| Shelf { dir }) else { return Vec::new() };
    // Later, a watch that runs is waiting for the next absence.
    if absence.until.is_some_and(|until| clock::seconds_between(until, clock::now()) < 10) {
        Vigil::await_end(&shelf);
    }
    let threads = shelf.all().into_values().map(|record| record.thread);
    let threads = threads.filter(|thread| thread.absence() == absence.since.text);
    let threads = threads.filter(|thread| thread.posts().next().is_some() || thread.is_sending());
    let transports: BTreeSet<_> = threads.map(|thread| thread.transport().to_owned()).collect();
    let vigil = Vigil::read(&shelf);
    let was_heard =
        |transport: &str| vigil.completed.as_ref() == Some(&absence.since.text) && vigil.transport == transport;
    let unread = transports.into_iter().filter_map(|label| {
        let why = read(&shelf, &label).err().filter(|_| !was_heard(&label))?;
        Some(OpenItem { session: None, label, kind: OpenItemKind::CouldNotLook(why) })
    });
    let damaged = |error: Error| OpenItem {
        session: None,
        label: "A thread".into(),
        kind: OpenItemKind::CouldNotLook(error.what),
    };
    let unread: Vec<_> = unread.chain(shelf.unreadable().map(damaged)).collect();
    unsettled::items(&shelf, absence).into_iter().chain(unread).collect()
}

fn read(shelf: &Shelf, transport: &str, absence: &str) -> Result<(), Failure> {
    let link = Link::to(transports::named(transport)?)?;
    if !link.kind.is_direct {
        return Err(Error::broken("only a session can read this transport", "Read its thread yourself.").into());
    }
    let mut chat = Chat::new(shelf, &link);
    link.transport.take_turn(PATIENCE)?;
    chat.read_all(absence, PATIENCE)?;
    chat.tidy(PATIENCE);
    Ok(())
}
