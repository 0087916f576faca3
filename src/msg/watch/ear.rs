//! The half of the watch that listens to the phone. Storing a reply is what rings its session.

use std::sync::mpsc::Sender;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::journal::Journal;
use crate::msg::chat::{Chat, Running};
use crate::msg::protocol::wire::Failure;
use crate::msg::store::absence::{departure, sleep_while_away};
use crate::msg::store::shelf::Shelf;
use crate::msg::store::vigil::{Beacon, Vigil};
use crate::msg::transports::Link;
use crate::sys::error::Error;

/// How long one turn, or one long poll, may take.
const TURN: Duration = Duration::from_secs(25);

pub struct Ear<'a> {
    pub shelf: &'a Shelf,
    pub link: &'a Link,
    pub running: &'a Mutex<Vec<Running>>,
    pub beacon: &'a Beacon,
    /// Tells the other half that there may be something to send.
    pub knock: Sender<()>,
}

impl Ear<'_> {
    pub fn listen(&self, mut journal: Journal) {
        let (mut chat, mut vigil) = (Chat::new(self.shelf, self.link), Vigil::new(self.link.kind.name));
        let sleep = |time| {
            if sleep_while_away(&self.shelf.dir, Instant::now() + time).is_err() {
                std::thread::sleep(time);
            }
        };
        let mut absence = None;
        loop {
            match departure(&self.shelf.dir) {
                Ok(Some(away)) => absence = Some(away.id),
                Ok(None) => break,
                Err(_) => sleep(Duration::from_secs(1)),
            }
            self.beacon.beat();
            let turn = self.link.transport.book_read(false, TURN);
            sleep(turn.unwrap_or(Duration::from_secs(5)));
            chat.running = Some(self.running.lock().unwrap_or_else(PoisonError::into_inner).clone());
            let read = match turn {
                Some(_) => chat.read().and_then(|stirred| chat.read_threads(&stirred)),
                None => Err(Failure::Later("the rate limit allows no read".into())),
            };
            let _ = self.knock.send(());
            (vigil.fault, vigil.trouble) = match read {
                Ok(()) => (None, None),
                Err(Failure::Blocked(fault)) => (Some(fault.to_string()), None),
                Err(failure) => (None, Some(Error::from(failure).what)),
            };
            let unwritten = vigil.write(self.shelf).err().map(|error| error.to_string());
            journal
                .set_problems([vigil.fault.clone(), vigil.trouble.clone(), unwritten].into_iter().flatten().collect());
            if vigil.fault.is_some() {
                sleep(Duration::from_secs(10));
            }
        }
        vigil.completed = absence.filter(|_| vigil.fault.is_none());
        let _ = vigil.write(self.shelf);
    }
}
