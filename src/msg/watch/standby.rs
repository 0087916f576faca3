//! `msg watch --standby`, which a host keeps running so that no model has to start the watch.
//!
//! Any number of standbys may wait, and the one that gets the watch's lock watches. A standby reads its token when the
//! human leaves, since a vault may lock with the screen, and forgets it when they return. It uses no network while it
//! waits. It exits only when its input closes or it is signalled.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;

use super::log::Log;
use super::running;
use super::shared::End;
use super::{mcp_server, outage};
use crate::msg::health::{self, PhoneState};
use crate::msg::protocol::absence::CurrentAbsence;
use crate::msg::store::caller::Caller;
use crate::msg::store::watch_status::{self, WatchFile, WatchLock};
use crate::msg::store::{presence, standbys};
use crate::msg::transports::config::Config;
use crate::msg::transports::{self, Link};
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{env, signals, text};

/// How often a waiting standby looks at presence and at the watch's lock.
const WAIT_INTERVAL: Duration = Duration::from_millis(400);
/// After a fault, a standby waits this long before it reads its token again. The wait doubles each time.
const FIRST_RETRY: Duration = Duration::from_secs(60);
const LONGEST_RETRY: Duration = Duration::from_secs(900);

/// What the host wants on the standby's standard streams.
#[derive(Clone, Copy, PartialEq)]
pub enum Streams {
    /// Input is ignored, and the output is the line `phone: …` each time that it changes.
    PhoneLine,
    /// They carry the Model Context Protocol.
    Mcp,
}

struct Standby {
    dir: Utf8PathBuf,
    /// Nothing is ever sent on this. It disconnects when standard input closes.
    input: Receiver<()>,
    phone_line: Option<PhoneLine>,
    /// The transport, and the lock that shows other processes that this standby could take over.
    ready: Option<(Arc<Link>, Option<File>)>,
    setback: Option<Setback>,
}

/// Why this standby cannot watch, and when it will try again.
struct Setback {
    error: Error,
    at: Instant,
    wait: Duration,
}

struct PhoneLine {
    log: Log,
    last: String,
}

pub fn run(streams: Streams, say: fn(&str)) -> Result<()> {
    signals::catch();
    let dir = env::state_dir()?;
    let (input_is_open, input) = mpsc::channel();
    std::thread::spawn(move || {
        match streams {
            Streams::PhoneLine => _ = io::copy(&mut io::stdin(), &mut io::sink()),
            Streams::Mcp => mcp_server::serve(io::stdin().lock(), io::stdout()),
        }
        drop(input_is_open);
    });
    // Only the phone module reads the phone line, and it can also carry out orders for its session.
    let module_pid = if streams == Streams::PhoneLine { Caller::find().ok().and_then(|it| it.owner.pid) } else { None };
    let _registration = standbys::register(&dir, module_pid);
    let phone_line = (streams == Streams::PhoneLine).then(|| PhoneLine { log: Log::new(say), last: String::new() });
    let mut standby = Standby { dir, input, phone_line, ready: None, setback: None };

    let end = standby.wait_and_watch();
    if let Some((link, ready_lock)) = standby.ready.take() {
        drop(ready_lock);
        outage::after_end(&standby.dir, &link, &end);
    }
    Ok(())
}

fn is_watch_on() -> Result<bool> {
    Config::messaging()?.is_on("watch")
}

impl Standby {
    /// Returns when the process must exit.
    fn wait_and_watch(&mut self) -> End {
        loop {
            match presence::current_absence(&self.dir) {
                Ok(Some(away)) => {
                    if let Some(end) = self.try_to_watch(&away) {
                        return end;
                    }
                    self.show_phone_line();
                }
                Ok(None) => {
                    self.ready = None;
                    self.setback = None;
                }
                // A state that cannot be read says neither that the human has left nor that they are back.
                Err(_) => {}
            }
            if let Some(end) = self.sleep(WAIT_INTERVAL) {
                return end;
            }
        }
    }

    /// Watches if this standby can and nobody else does. Returns a reason to exit, if one came meanwhile.
    fn try_to_watch(&mut self, away: &CurrentAbsence) -> Option<End> {
        if is_watch_on() != Ok(true) || standbys::is_stopped(&self.dir, &away.id) {
            self.ready = None;
            return None;
        }
        let link = self.connect()?;
        // Reading the token can take a while, and a standby that has been told to end must not take the lock.
        if let Some(end) = self.sleep(Duration::ZERO) {
            return Some(end);
        }
        let lock = WatchLock::try_acquire(&self.dir)?;
        let _ = WatchFile { is_starting: true, ..WatchFile::for_new_watch(&self.dir, link.kind.name) }.write(&self.dir);
        let dir = self.dir.clone();
        let end = running::watch(&dir, &link, lock, &Log::new(|_| ()), |time, fault| match fault {
            Some(error) if error.code == ErrorCode::BadToken => Some(End::TokenRejected(error)),
            _ if is_watch_on() == Ok(false) => Some(End::Stopped),
            _ => {
                self.show_phone_line();
                self.sleep(time)
            }
        });
        match end {
            End::Signalled(_) | End::InputClosed => return Some(end),
            End::TokenRejected(error) => self.note_setback(error),
            End::Stopped => _ = outage::after_end(&self.dir, &link, &end),
            End::Returned => self.setback = None,
        }
        self.ready = None;
        None
    }

    /// Gives the transport, unless this standby has no token for it or is waiting after a fault.
    fn connect(&mut self) -> Option<Arc<Link>> {
        let kind = transports::preferred().ok().filter(|kind| kind.is_direct())?;
        if let Some((link, _)) = &self.ready
            && link.kind.name == kind.name
        {
            return Some(link.clone());
        }
        self.ready = None;
        if self.setback.as_ref().is_some_and(|setback| setback.at.elapsed() < setback.wait) {
            return None;
        }
        match Link::to(kind) {
            Ok(link) => self.ready = Some((link.into(), standbys::offer_to_take_over(&self.dir))),
            Err(error) => self.note_setback(error),
        }
        self.ready.as_ref().map(|(link, _)| link.clone())
    }

    /// The fault is recorded for `status` and `doctor` to show. It does not keep any other standby from trying.
    fn note_setback(&mut self, error: Error) {
        watch_status::record_fault(&self.dir, Some(&error));
        let wait = self.setback.as_ref().map_or(FIRST_RETRY, |last| (last.wait * 2).min(LONGEST_RETRY));
        self.setback = Some(Setback { error, at: Instant::now(), wait });
    }

    /// Returns a reason to exit, if one comes within that time.
    fn sleep(&self, time: Duration) -> Option<End> {
        if self.input.recv_timeout(time) == Err(RecvTimeoutError::Disconnected) {
            return Some(End::InputClosed);
        }
        signals::received().map(End::Signalled)
    }

    fn show_phone_line(&mut self) {
        let Some(phone_line) = &mut self.phone_line else { return };
        let line = match (health::phone_state(&self.dir), &self.setback) {
            (PhoneState::Listening(_), _) => "phone: listening".into(),
            (PhoneState::Nobody, Some(setback)) if self.ready.is_none() => format!("phone: off, {}", setback.error),
            (state, _) => format!("phone: off, {}", state.reason()),
        };
        if line != phone_line.last {
            phone_line.log.print(&text::one_line(&line, 400));
            phone_line.last = line;
        }
    }
}
