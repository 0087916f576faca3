//! Whether the phone works and whether anybody is listening, for `afk`, `status` and `doctor`.

use camino::{Utf8Path, Utf8PathBuf};

use super::protocol::types::Failure;
use super::store::watch_status::{self, WatchStatus};
use super::transports::config::Config;
use super::transports::{self, Link};
use crate::hosts::installed;
use crate::presence::state;
use crate::sys::error::{Error, Result};
use crate::sys::{env, text};

const STUCK: &str = "is running, but it is stuck or of an older version, and hears nothing";
const RESTART: &str = "End it, and start it again.";

/// The state folder, if a setup has succeeded.
fn state_dir() -> Option<Utf8PathBuf> {
    env::state_dir().ok().filter(|dir| state::has_messaging(dir))
}

/// The named transport or else the default one, checked as far as is possible without the network.
pub fn usable(name: Option<&str>) -> Result<&'static str> {
    Link::to(name.map_or_else(transports::preferred, transports::named)?).map(|link| link.kind.name)
}

pub fn is_listening() -> bool {
    state_dir().is_some_and(|dir| WatchStatus::read(&dir).is_listening())
}

/// One line on whether a reply would be heard.
pub fn listening() -> Option<String> {
    let status = WatchStatus::read(&state_dir()?);
    Some(text::lines(&match (&status.file.fault, &status.file.trouble) {
        (Some(fault), _) => format!("Your phone is NOT reached. The last try failed: {fault}"),
        (_, Some(trouble)) if status.is_listening() => format!("The watch runs, but its last read failed: {trouble}."),
        _ if status.is_listening() => format!("The watch is listening to your phone over {}.", status.file.transport),
        _ if status.is_running => format!("A watch {STUCK}. {RESTART}"),
        _ if transports::preferred().is_ok_and(|kind| !kind.is_direct()) => {
            "No watch listens to this transport: a session hears your phone only when it looks.".into()
        }
        _ => "Nobody is listening to your phone: leave `afkswitch msg watch` running.".into(),
    }))
}

/// For the departure check. A watch that `is_starting` has not tried the token yet.
pub fn departure_warnings(is_starting: bool) -> Vec<String> {
    let is_blank =
        state_dir().map(|dir| WatchStatus::read(&dir)).is_some_and(|it| it.file.fault.is_none() && !it.is_running);
    let listening = listening().filter(|_| !(is_starting && is_blank));
    let gaps = installed::messaging_gaps().into_iter().chain(settings().err());
    listening.into_iter().chain(gaps.map(|gap| text::lines(&gap.to_string()))).collect()
}

fn settings() -> Result<()> {
    let config = Config::messaging()?;
    ["watch", "quotes"].into_iter().try_for_each(|name| config.is_on(name).map(drop))
}

/// For `doctor`, which uses the network only if it `tries_token`.
pub fn checks(tries_token: bool) -> Vec<Result<String>> {
    let Some(dir) = state_dir() else {
        let unset = Error::broken("no phone is set up", "Run `afkswitch msg setup --help`.");
        return Vec::from_iter(tries_token.then_some(Err(unset)));
    };
    let check = |link: Link| match tries_token && link.kind.is_direct() {
        true => try_token(&dir, &link)
            .map(|()| format!("{} answers, and accepts us; nothing was posted", link.kind.name))
            .map_err(Error::from),
        false if link.kind.is_direct() => {
            Ok(format!("{} is set up; `afkswitch doctor --phone` tries it", link.kind.name))
        }
        false => Ok(format!("{} is set up; only a session can try it", link.kind.name)),
    };
    let mut checks = vec![transports::preferred().and_then(Link::to).and_then(check)];
    checks.extend(settings().err().map(Err));
    let status = WatchStatus::read(&dir);
    if checks[0].is_ok() || status.file.fault.is_none() {
        checks.push(watch(&status));
    }
    if env::which("afkswitch").is_none() {
        let what = "agents run `afkswitch msg` by name, and afkswitch is not on PATH";
        checks.push(Err(Error::broken(what, "Add its folder to PATH.")));
    }
    checks
}

fn watch(status: &WatchStatus) -> Result<String> {
    // A watch keeps the token that it started with.
    let then = if status.is_running { "start the watch again" } else { "run `afkswitch doctor --phone`" };
    match (&status.file.fault, &status.file.trouble) {
        (Some(fault), _) => {
            Err(Error::broken("the last try to reach your phone failed", format!("{fault} Then {then}.")))
        }
        _ if !status.is_running => Ok("nobody is listening to your phone now: no watch runs".into()),
        _ if !status.is_listening() => Err(Error::broken(format!("a watch {STUCK}"), RESTART)),
        (_, Some(trouble)) => {
            Err(Error::broken(format!("the watch's last read failed: {trouble}"), "It keeps trying."))
        }
        _ => Ok(format!("the watch is listening to your phone over {}", status.file.transport)),
    }
}

/// Remembers a refusal, so that `afk`, `status` and `doctor` tell of it with no network.
pub fn try_token(dir: &Utf8Path, link: &Link) -> Result<(), Failure> {
    let tried = link.transport.check();
    match &tried {
        Ok(()) => watch_status::record_fault(dir, None),
        Err(Failure::Blocked(fault)) => watch_status::record_fault(dir, Some(fault)),
        Err(_) => {}
    }
    tried
}
