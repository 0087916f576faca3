//! One watch, from when it has the lock until it ends. This OS thread makes no request, so it notices an end in time.

use std::sync::Arc;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use camino::Utf8Path;

use super::log::Log;
use super::shared::{End, Shared};
use super::{monitor, receiver};
use crate::msg::store::threads::ThreadStore;
use crate::msg::store::watch_status::{LAST_READ_LIMIT, WatchLock};
use crate::msg::store::{presence, standbys};
use crate::msg::transports::Link;
use crate::msg::transports::config::Config;
use crate::sys::awake::KeepAwake;
use crate::sys::error::Error;
use crate::sys::signals;

/// How often presence and `--stop` are looked at.
const CHECK_INTERVAL: Duration = Duration::from_millis(200);

/// Watches until the human returns, or until `wait` gives another reason to end. `wait` gets the time to wait at most,
/// and any fault that stands. The lock has been given up when this returns.
pub fn watch(
    dir: &Utf8Path,
    link: &Arc<Link>,
    lock: WatchLock,
    log: &Log,
    mut wait: impl FnMut(Duration, Option<Error>) -> Option<End>,
) -> End {
    let keeps_awake = Config::messaging().and_then(|config| config.is_on("keep_awake")).unwrap_or(true);
    let _awake = keeps_awake.then(KeepAwake::start);
    let shared = Arc::new(Shared::new(ThreadStore::on_disk(dir), link.clone(), lock, log.clone()));
    let (read_finished, finished_reads) = mpsc::sync_channel(1);
    let for_receiver = shared.clone();
    let for_monitor = shared.clone();
    let receiver = std::thread::spawn(move || receiver::run(&for_receiver, &read_finished));
    std::thread::spawn(move || monitor::run(&for_monitor, &finished_reads));

    let end = loop {
        let fault = shared.state().read_fault.clone();
        let end = wait(CHECK_INTERVAL, fault).or(signals::received().map(End::Signalled));
        match (presence::current_absence(dir), end) {
            (Ok(None), _) => break End::Returned,
            (_, Some(end)) => break end,
            (Ok(Some(away)), None) if standbys::is_stopped(dir, &away.id) => break End::Stopped,
            _ => {}
        }
    };
    if let End::Returned = end {
        shared.note_return();
        let started = Instant::now();
        while !receiver.is_finished() && started.elapsed() < LAST_READ_LIMIT {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
    shared.end();
    end
}
