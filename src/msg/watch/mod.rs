//! `msg watch`: the machine's one ear while the human is away. One thread listens to the phone, and one to the sessions.

mod board;
mod events;
mod keeper;
mod log;
mod monitor;
mod receiver;
mod reports;
pub mod start;
pub mod wake_hook;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use self::board::Board;
use self::log::Log;
use self::monitor::SessionMonitor;
use self::receiver::Receiver;
use super::chat::Chat;
use super::health;
use super::protocol::types::Failure;
use super::store::absence::{self, departure};
use super::store::owner::Caller;
use super::store::shelf::ThreadStore;
use super::store::watch_status::{LAST_LOOK, WatchLock, WatchStatus};
use super::transports::config::Config;
use super::transports::interface::Kind;
use super::transports::{self, Link};
use crate::sys::env;
use crate::sys::error::{Error, ErrorCode, Result};

const BACK: &str = "You are back. Stopped watching.";

pub fn run(kind: Option<&'static Kind>, say: fn(&str)) -> Result<()> {
    let store = ThreadStore { dir: env::state_dir()? };
    let kind = kind.map_or_else(transports::preferred, Ok)?;
    if !kind.is_direct {
        let what = format!("there is no watch for {}, which only a session's model can reach", kind.name);
        return Err(Error::new(ErrorCode::Usage, what, "Type /loop /afk in a session, or set up another transport."));
    }
    let is_away = departure(&store.dir)?.is_some();
    // A model may get to it after the human has returned, and then nobody would stop it.
    if !is_away && Caller::find()?.host.is_some() {
        say("The human is present, so there is nothing to watch.");
        return Ok(());
    }
    let link = Link::to(kind)
        .inspect_err(|fault| WatchStatus::note(&store, Some(fault).filter(|it| it.code == ErrorCode::NoToken)))?;
    Config::messaging()?.is_on("quotes")?;
    if !WatchStatus::read(&store).is_running {
        match health::try_token(&store, &link) {
            Err(Failure::Later(why) | Failure::InDoubt(why)) => {
                say(&format!("Warning: {why}. The watch keeps trying."))
            }
            tried => tried?,
        }
    }
    let beacon = WatchLock::light(&store)?;
    beacon.beat();
    WatchStatus::new(kind.name).write(&store)?;
    if !is_away {
        say("You are not marked away. Watching starts when you leave.");
    }
    // One that began in an absence ends with it, even if that was during the checks above.
    while !is_away && !departure(&store.dir).is_ok_and(|away| away.is_some()) {
        beacon.beat();
        std::thread::sleep(Duration::from_millis(200));
    }
    say(&format!(
        "Watching the sessions, and listening to your phone over {}. This ends when you are back.",
        kind.name
    ));
    // The ear takes a last look. If that hangs, the return ends the process all the same.
    absence::after_return(&store.dir, LAST_LOOK, move || {
        say(BACK);
        std::process::exit(0)
    });

    let (board, (knock, knocks)) = (Board::default(), mpsc::sync_channel(1));
    let mut rounds = SessionMonitor::new(Chat::new(&store, &link), &board, Log::new(say));
    // First, so that the ear knows every session before it routes a message.
    let mut pause = rounds.make();
    std::thread::scope(|scope| {
        let ear = Receiver { store: &store, link: &link, board: &board, beacon: &beacon, knock };
        scope.spawn(move || ear.listen(Log::new(say)));
        // Only the ear decides that it is over, or a brief return could end one half and not the other.
        while knocks.recv_timeout(pause) != Err(RecvTimeoutError::Disconnected) {
            pause = rounds.make();
        }
    });
    say(BACK);
    Ok(())
}
