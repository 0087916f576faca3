//! `msg watch`, the one process that listens to the phone for all sessions while the human is away. One of its threads
//! reads the phone (`receiver.rs`), and the other looks after the sessions (`monitor.rs`).

mod events;
mod log;
mod monitor;
mod receiver;
mod reports;
mod shared;
pub mod start;
mod threads;
mod wake;
pub mod wake_hook;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use self::log::Log;
use self::monitor::SessionMonitor;
use self::receiver::Receiver;
use self::shared::Shared;
use self::threads::Threads;
use super::health;
use super::protocol::types::Failure;
use super::store::caller::Caller;
use super::store::presence::{self, current_absence};
use super::store::threads::ThreadStore;
use super::store::watch_status::{self, LAST_READ_LIMIT, WatchFile, WatchLock, WatchStatus};
use super::transports::config::Config;
use super::transports::interface::Kind;
use super::transports::{self, Link};
use crate::sys::error::{Error, ErrorCode, Result};

const BACK: &str = "You are back. Stopped watching.";

pub fn run(kind: Option<&'static Kind>, say: fn(&str)) -> Result<()> {
    let store = ThreadStore::open()?;
    let kind = kind.map_or_else(transports::preferred, Ok)?;
    if !kind.is_direct() {
        let what = format!("there is no watch for {}, which only a session's model can reach", kind.name);
        return Err(Error::new(ErrorCode::Usage, what, "Type /loop /afk in a session, or set up another transport."));
    }
    let is_away = current_absence(&store.dir)?.is_some();
    // A model may get to it after the human has returned, and then nobody would stop it.
    if !is_away && Caller::find()?.host.is_some() {
        say("The human is present, so there is nothing to watch.");
        return Ok(());
    }
    let link = Link::to(kind).inspect_err(|fault| {
        watch_status::record_fault(&store.dir, Some(fault).filter(|it| it.code == ErrorCode::NoToken))
    })?;
    Config::messaging()?.is_on("quotes")?;
    if !WatchStatus::read(&store.dir).is_running {
        match health::try_token(&store.dir, &link) {
            Err(Failure::Later(why) | Failure::InDoubt(why)) => {
                say(&format!("Warning: {why}. The watch keeps trying."))
            }
            tried => tried?,
        }
    }
    let lock = WatchLock::acquire(&store.dir)?;
    WatchFile::new(kind.name).write(&store.dir)?;
    if !is_away {
        say("You are not marked away. Watching starts when you leave.");
    }
    // One that began in an absence ends with it, even if that was during the checks above.
    while !is_away && !current_absence(&store.dir).is_ok_and(|away| away.is_some()) {
        lock.heartbeat();
        std::thread::sleep(Duration::from_millis(200));
    }
    say(&format!(
        "Watching the sessions, and listening to your phone over {}. This ends when you are back.",
        kind.name
    ));
    // The receiver makes a last read. If that hangs, the return ends the process all the same.
    presence::after_return(&store.dir, LAST_READ_LIMIT, move || {
        say(BACK);
        std::process::exit(0)
    });

    let shared = Shared::default();
    let (wake_monitor, wakes) = mpsc::sync_channel(1);
    let mut monitor = SessionMonitor::new(Threads::new(&store, &link), &shared, Log::new(say));
    // This comes first, so that the receiver knows every session before it routes a message.
    let mut pause = monitor.tick();
    std::thread::scope(|scope| {
        let receiver = Receiver { store: &store, link: &link, shared: &shared, lock: &lock, wake_monitor };
        scope.spawn(move || receiver.run(Log::new(say)));
        // Only the receiver decides that the watch is over, or a brief return could end one half and not the other.
        while wakes.recv_timeout(pause) != Err(RecvTimeoutError::Disconnected) {
            pause = monitor.tick();
        }
    });
    say(BACK);
    Ok(())
}
