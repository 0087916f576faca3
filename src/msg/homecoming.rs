//! The return: the threads learn of it, and the brief learns what nobody has read.

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::time::Duration;

use super::chat::Chat;
use super::protocol::signals::Input;
use super::store::desk::Desk;
use super::store::handles;
use super::store::shelf::Shelf;
use super::store::vigil::Vigil;
use super::transports::{self, Link};
use super::unsettled;
use crate::presence::absence::Absence;
use crate::sessions::brief::{PhoneItem, Unsettled};
use crate::sys::env;
use crate::sys::error::{Error, Result};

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
pub fn look(absence: &Absence) -> Vec<PhoneItem> {
    gather(absence, |shelf, transport| {
        let (shelf, name, (sender, receiver)) = (shelf.clone(), transport.to_owned(), mpsc::channel());
        std::thread::spawn(move || sender.send(read(&shelf, &name)));
        let read = receiver.recv_timeout(PATIENCE).map_err(|_| format!("{transport} did not answer in time"));
        read.and_then(|read| read.map_err(|error| error.to_string()))
    })
}

/// The same for a hook, which never uses the network.
pub fn recall(absence: &Absence) -> Vec<PhoneItem> {
    gather(absence, |_, _| Err("no watch was listening. Run `afkswitch brief` in a terminal to look".into()))
}

fn gather(absence: &Absence, read: impl Fn(&Shelf, &str) -> Result<(), String>) -> Vec<PhoneItem> {
    let Ok(shelf) = env::state_dir().map(|dir| Shelf { dir }) else { return Vec::new() };
    let threads = shelf.all().into_values().map(|record| record.thread);
    let threads = threads.filter(|thread| thread.absence() == absence.since.text && thread.posts().next().is_some());
    let transports: BTreeSet<_> = threads.map(|thread| thread.transport().to_owned()).collect();
    let vigil = Vigil::read(&shelf);
    let was_heard =
        vigil.trouble.is_none() && (vigil.is_listening() || vigil.completed.as_ref() == Some(&absence.since.text));
    let unread = transports.into_iter().filter_map(|label| {
        let why = read(&shelf, &label).err().filter(|_| !(was_heard && label == vigil.transport))?;
        Some(PhoneItem { session: None, label, kind: Unsettled::CouldNotLook(why) })
    });
    let damaged =
        |error: Error| PhoneItem { session: None, label: "A thread".into(), kind: Unsettled::CouldNotLook(error.what) };
    let unread: Vec<_> = unread.chain(shelf.unreadable().map(damaged)).collect();
    unsettled::items(&shelf, absence).into_iter().chain(unread).collect()
}

fn read(shelf: &Shelf, transport: &str) -> Result<()> {
    let link = Link::to(transports::named(transport)?)?;
    if !link.kind.is_direct {
        return Err(Error::broken("only a session can read this transport", "Read its thread yourself."));
    }
    let mut chat = Chat::new(shelf, &link);
    link.take_turn(PATIENCE)?;
    // Whoever has the chat now reads only their own thread.
    drop(chat.desk(PATIENCE)?);
    let stirred = chat.read()?;
    chat.read_threads(&stirred)?;
    for (key, _) in shelf.all().into_iter().filter(|(_, it)| it.thread.has_chores() && link.carries(&it.thread)) {
        Desk::open(shelf, &key, None, PATIENCE)?.with(&link).run(Input::Tidy)?;
    }
    Ok(())
}
