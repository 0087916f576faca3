//! The half of the watch that listens to the phone. Storing a reply is what rings its session.

use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use super::board::Board;
use super::log::Log;
use crate::msg::chat::Chat;
use crate::msg::protocol::types::Failure;
use crate::msg::store::absence::{departure, sleep_while_away};
use crate::msg::store::shelf::ThreadStore;
use crate::msg::store::watch_status::{LAST_LOOK, WatchLock, WatchStatus};
use crate::msg::transports::Link;
use crate::sys::error::Error;

/// How long one turn, or one long poll, may take.
const TURN: Duration = Duration::from_secs(25);

pub struct Receiver<'a> {
    pub store: &'a ThreadStore,
    pub link: &'a Link,
    pub board: &'a Board,
    pub beacon: &'a WatchLock,
    /// Tells the other half that there may be something to send.
    pub knock: SyncSender<()>,
}

impl Receiver<'_> {
    pub fn listen(&self, mut journal: Log) {
        let (mut chat, mut vigil) = (Chat::new(self.store, self.link), WatchStatus::new(self.link.kind.name));
        let sleep = |time| {
            if sleep_while_away(&self.store.dir, Instant::now() + time).is_err() {
                std::thread::sleep(time);
            }
        };
        let mut absence = None;
        loop {
            match departure(&self.store.dir) {
                Ok(Some(away)) => absence = Some(away.id),
                Ok(None) => break,
                Err(_) => sleep(Duration::from_secs(1)),
            }
            self.beacon.beat();
            let turn = self.link.transport.book_read(false, TURN);
            sleep(turn.unwrap_or(Duration::from_secs(5)));
            chat.running = Some(self.board.lock().running.clone());
            if departure(&self.store.dir) == Ok(None) {
                break;
            }
            let read = match turn {
                Some(_) => chat.read().and_then(|stirred| self.read_threads(&chat, &stirred)),
                None => Err(Failure::Later("the rate limit allows no read".into())),
            };
            let _ = self.knock.try_send(());
            let (fault, trouble) = match read {
                Ok(()) => (None, None),
                Err(Failure::Blocked(fault)) => (Some(fault.to_string()), None),
                Err(failure) => (None, Some(Error::from(failure).what)),
            };
            (vigil.fault, vigil.trouble) = (fault.clone().or(self.board.lock().refusal.clone()), trouble.clone());
            let unwritten = vigil.write(self.store).err().map(|error| error.to_string());
            journal.set_problems([fault.clone(), trouble, unwritten].into_iter().flatten().collect());
            if fault.is_some() {
                sleep(Duration::from_secs(10));
            }
        }
        // The last look takes the turn that the return cut short.
        vigil.completed = absence.filter(|absence| chat.read_all(absence, LAST_LOOK).is_ok());
        let _ = vigil.write(self.store);
        chat.tidy(Duration::ZERO);
    }

    /// Under a rate limit many can take minutes, and the watch must not pass for stuck meanwhile.
    fn read_threads(&self, chat: &Chat, keys: &[String]) -> Result<(), Failure> {
        let read = |key| {
            self.beacon.beat();
            chat.read_threads(key).inspect(|()| _ = self.knock.try_send(()))
        };
        keys.chunks(1).map(read).fold(Ok(()), Result::and)
    }
}
