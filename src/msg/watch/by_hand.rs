//! `msg watch` as the human or a model starts it, and `msg watch --stop`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use camino::Utf8Path;

use super::log::Log;
use super::outage;
use super::running;
use super::shared::End;
use crate::msg::health;
use crate::msg::protocol::types::Failure;
use crate::msg::store::caller::Caller;
use crate::msg::store::watch_status::{self, WatchFile, WatchLock, WatchStatus};
use crate::msg::store::{presence, standbys};
use crate::msg::transports::interface::Kind;
use crate::msg::transports::{self, Link};
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{env, signals};

/// Watches until the human is back. If they have not left yet, it waits for that first.
pub fn run(kind: Option<&'static Kind>, say: fn(&str)) -> Result<()> {
    let dir = env::state_dir()?;
    let kind = kind.map_or_else(transports::preferred, Ok)?;
    if !kind.is_direct() {
        let what = format!("there is no watch for {}, which only a session's model can reach", kind.name);
        return Err(Error::new(ErrorCode::Usage, what, "Type /loop /afk in a session, or set up another transport."));
    }
    let was_away = presence::current_absence(&dir)?.is_some();
    // A model may get to this after the human has returned, and then nobody would stop the watch.
    if !was_away && Caller::find()?.host.is_some() {
        say("The human is present, so there is nothing to watch.");
        return Ok(());
    }
    let link = Arc::new(connect(&dir, kind, say)?);
    let lock = WatchLock::acquire(&dir)?;
    standbys::clear_stop(&dir);
    WatchFile::for_new_watch(&dir, kind.name).write(&dir)?;
    // A watch that began in an absence ends with it, even if the return came during the checks above.
    if !was_away {
        say("You are not marked away. Watching starts when you leave.");
        while !presence::current_absence(&dir).is_ok_and(|away| away.is_some()) {
            lock.heartbeat();
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    signals::catch();
    let log = Log::new(say);
    log.print(&format!(
        "Watching the sessions, and listening to your phone over {}. This ends when you are back.",
        kind.name
    ));
    let end = running::watch(&dir, &link, lock, &log, |time, _| {
        std::thread::sleep(time);
        None
    });
    log.print(match end {
        End::Returned => "You are back. Stopped watching.",
        _ => outage::after_end(&dir, &link, &end).describe(),
    });
    log.flush();
    Ok(())
}

/// Stops the watch for the rest of this absence, and keeps every standby from taking over.
pub fn stop(say: fn(&str)) -> Result<()> {
    let dir = env::state_dir()?;
    let Some(away) = presence::current_absence(&dir)? else {
        say("You are not marked away, so nothing is being watched.");
        return Ok(());
    };
    let was_running = WatchStatus::read(&dir).is_running;
    standbys::request_stop(&dir, &away.id)?;
    let started = Instant::now();
    while WatchStatus::read(&dir).is_running {
        if started.elapsed() > Duration::from_secs(15) {
            let what = "the watch did not stop, so it is stuck or of an older version";
            return Err(Error::new(ErrorCode::Locked, what, "End it where it runs. No standby will take over."));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    let lead = if was_running { "Stopped the watch." } else { "No watch was running." };
    say(&format!(
        "{lead} Nobody listens to your phone for the rest of this absence, unless you run `afkswitch msg watch`."
    ));
    Ok(())
}

/// Fails on what only the human can fix, so that they hear of it before they leave.
fn connect(dir: &Utf8Path, kind: &'static Kind, say: fn(&str)) -> Result<Link> {
    let link = Link::to(kind).inspect_err(|error| {
        if error.code == ErrorCode::NoToken {
            watch_status::record_fault(dir, Some(error));
        }
    })?;
    health::check_settings()?;
    if !WatchStatus::read(dir).is_running {
        match health::try_token(dir, &link) {
            Err(Failure::Later(why) | Failure::InDoubt(why)) => {
                say(&format!("Warning: {why}. The watch keeps trying."))
            }
            tried => tried?,
        }
    }
    Ok(link)
}
