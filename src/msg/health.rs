//! Whether the phone works and whether anybody is listening, for `afk`, `status`, `doctor` and the phone line.

use camino::{Utf8Path, Utf8PathBuf};

use super::protocol::types::Failure;
use super::store::watch_status::{self, WatchStatus};
use super::store::{presence, standbys};
use super::transports::config::Config;
use super::transports::{self, Link};
use crate::hosts::installed;
use crate::presence::state;
use crate::sys::error::{Error, Result};
use crate::sys::{env, text};

const STUCK: &str = "is running, but it is stuck, cannot write its files or is of an older version, and hears nothing";
const RESTART: &str = "End it, and start it again.";
const START: &str = "leave `afkswitch msg watch` running";

/// Whether a reply would be heard now, and if not, why not.
pub enum PhoneState {
    /// A watch is listening over the transport with this name.
    Listening(String),
    /// A standby has taken the lock, and has not finished its first read.
    Starting,
    /// The watch's last read or store failed in this way, which may pass.
    Failing(String),
    /// The last try failed in this way, which only the human can fix.
    Fault(String),
    /// The watch's read is overdue, or it cannot say how its reads go.
    Stuck,
    /// The human has stopped the watch for this absence.
    Stopped,
    /// `"watch": false` is set.
    TurnedOff,
    /// Only a session's model can reach the transport.
    NoWatchPossible,
    Nobody,
}

impl PhoneState {
    /// A few words on why nobody is listening.
    pub fn reason(&self) -> String {
        match self {
            Self::Listening(transport) => format!("the watch is listening over {transport}"),
            Self::Starting => "the watch is starting".into(),
            Self::Failing(trouble) => format!("the last read failed: {trouble}"),
            Self::Fault(fault) => fault.clone(),
            Self::Stuck => "the watch is stuck, or cannot write its files".into(),
            Self::Stopped => "you stopped the watch for this absence".into(),
            Self::TurnedOff => "\"watch\" is false in messaging.json".into(),
            Self::NoWatchPossible => "this transport has no watch".into(),
            Self::Nobody => "no watch runs".into(),
        }
    }
}

/// The state folder, if a setup has succeeded.
fn state_dir() -> Option<Utf8PathBuf> {
    env::state_dir().ok().filter(|dir| state::has_messaging(dir))
}

pub fn phone_state(dir: &Utf8Path) -> PhoneState {
    let status = WatchStatus::read(dir);
    if status.is_listening() {
        return PhoneState::Listening(status.file.transport);
    }
    if !status.is_running && is_stopped(dir) {
        return PhoneState::Stopped;
    }
    if let Some(fault) = status.file.fault {
        return PhoneState::Fault(fault);
    }
    if status.is_running {
        return match status.file.trouble {
            Some(trouble) => PhoneState::Failing(trouble),
            None if status.file.is_starting && status.is_responsive => PhoneState::Starting,
            None => PhoneState::Stuck,
        };
    }
    if transports::preferred().is_ok_and(|kind| !kind.is_direct()) {
        PhoneState::NoWatchPossible
    } else if Config::messaging().and_then(|config| config.is_on("watch")) == Ok(false) {
        PhoneState::TurnedOff
    } else {
        PhoneState::Nobody
    }
}

/// Whether no watch runs, although the human has not stopped it.
pub fn is_watch_missing(dir: &Utf8Path) -> bool {
    !WatchStatus::read(dir).is_running && !is_stopped(dir)
}

fn is_stopped(dir: &Utf8Path) -> bool {
    matches!(presence::current_absence(dir), Ok(Some(away)) if standbys::is_stopped(dir, &away.id))
}

/// The named transport or else the default one, checked as far as is possible without the network.
pub fn usable(name: Option<&str>) -> Result<&'static str> {
    Link::to(name.map_or_else(transports::preferred, transports::named)?).map(|link| link.kind.name)
}

pub fn is_listening() -> bool {
    state_dir().is_some_and(|dir| WatchStatus::read(&dir).is_listening())
}

/// One line on whether a reply would be heard, if messaging is set up.
pub fn listening() -> Option<String> {
    let line = match phone_state(&state_dir()?) {
        PhoneState::Listening(transport) => format!("The watch is listening to your phone over {transport}."),
        PhoneState::Starting => "The watch is starting. `afkswitch status` shows when it is listening.".into(),
        PhoneState::Failing(trouble) => format!("The watch is NOT listening, because its last read failed: {trouble}."),
        PhoneState::Fault(fault) => format!("Your phone is NOT reached. The last try failed: {fault}"),
        PhoneState::Stuck => format!("A watch {STUCK}. {RESTART}"),
        PhoneState::Stopped => {
            format!("Nobody is listening to your phone, since you stopped the watch. To undo that, {START}.")
        }
        PhoneState::NoWatchPossible => {
            "No watch listens to this transport: a session hears your phone only when it looks.".into()
        }
        PhoneState::TurnedOff | PhoneState::Nobody => format!("Nobody is listening to your phone: {START}."),
    };
    Some(text::lines(&line))
}

/// What `afk` says about the phone. If a watch `is_about_to_start`, it does not say that none runs.
pub fn departure_warnings(is_about_to_start: bool) -> Vec<String> {
    let mut lines = Vec::new();
    if !(is_about_to_start
        && state_dir().is_some_and(|dir| {
            matches!(phone_state(&dir), PhoneState::Nobody | PhoneState::TurnedOff | PhoneState::Stopped)
        }))
    {
        lines.extend(listening());
    }
    let gaps = installed::messaging_gaps().into_iter().chain(check_settings().err());
    lines.extend(gaps.map(|gap| text::lines(&gap.to_string())));
    lines
}

/// Fails if a setting in `messaging.json` is neither true nor false.
pub fn check_settings() -> Result<()> {
    let config = Config::messaging()?;
    ["watch", "quotes", "keep_awake", "retry"].into_iter().try_for_each(|name| config.is_on(name).map(drop))
}

/// The findings for `doctor`, which uses the network only if it `tries_token`.
pub fn checks(tries_token: bool) -> Vec<Result<String>> {
    let Some(dir) = state_dir() else {
        let unset = Error::broken("no phone is set up", "Run `afkswitch msg setup --help`.");
        return if tries_token { vec![Err(unset)] } else { Vec::new() };
    };
    let transport = check_transport(&dir, tries_token);
    let state = phone_state(&dir);
    let is_told_already = transport.is_err() && matches!(state, PhoneState::Fault(_));
    let mut checks = vec![transport];
    checks.extend(check_settings().err().map(Err));
    if !is_told_already {
        checks.push(check_watch(&dir, state));
    }
    if env::which("afkswitch").is_none() {
        let what = "agents run `afkswitch msg` by name, and afkswitch is not on PATH";
        checks.push(Err(Error::broken(what, "Add its folder to PATH.")));
    }
    checks
}

fn check_transport(dir: &Utf8Path, tries_token: bool) -> Result<String> {
    let link = Link::to(transports::preferred()?)?;
    let name = link.kind.name;
    if !link.kind.is_direct() {
        Ok(format!("{name} is set up; only a session can try it"))
    } else if tries_token {
        try_token(dir, &link)?;
        Ok(format!("{name} answers, and accepts us; nothing was posted"))
    } else {
        Ok(format!("{name} is set up; `afkswitch doctor --phone` tries it"))
    }
}

fn check_watch(dir: &Utf8Path, state: PhoneState) -> Result<String> {
    match &state {
        PhoneState::Listening(transport) => Ok(format!("the watch is listening to your phone over {transport}")),
        PhoneState::Starting | PhoneState::NoWatchPossible => Ok(state.reason()),
        PhoneState::Fault(fault) => {
            // A watch keeps the token that it started with.
            let is_running = WatchStatus::read(dir).is_running;
            let then = if is_running { "start the watch again" } else { "run `afkswitch doctor --phone`" };
            Err(Error::broken("the last try to reach your phone failed", format!("{fault} Then {then}.")))
        }
        PhoneState::Stuck => Err(Error::broken(format!("a watch {STUCK}"), RESTART)),
        PhoneState::Failing(trouble) => {
            Err(Error::broken(format!("the watch's last read failed: {trouble}"), "It keeps trying."))
        }
        PhoneState::Stopped | PhoneState::TurnedOff | PhoneState::Nobody if presence::is_present(dir) => {
            Ok("no watch runs, and none is needed while you are present".into())
        }
        PhoneState::Nobody => Err(Error::broken(
            "you are away and nobody is listening to your phone: no watch runs",
            format!("Start a session in a host that holds the watch, or {START} in a terminal."),
        )),
        PhoneState::Stopped | PhoneState::TurnedOff => Err(Error::broken(
            format!("you are away and nobody is listening to your phone: {}", state.reason()),
            format!("To be heard, {START} in a terminal."),
        )),
    }
}

/// Tries the token. A refusal is remembered, so that `afk`, `status` and `doctor` can tell of it with no network.
pub fn try_token(dir: &Utf8Path, link: &Link) -> Result<(), Failure> {
    let tried = link.transport.check();
    match &tried {
        Ok(()) => watch_status::record_fault(dir, None),
        Err(Failure::Blocked(fault)) => watch_status::record_fault(dir, Some(fault)),
        Err(_) => {}
    }
    tried
}
