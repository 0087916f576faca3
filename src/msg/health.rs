//! Whether the phone works and whether anybody is listening, for `afk`, `status` and `doctor`.

use super::protocol::types::Failure;
use super::store::shelf::ThreadStore;
use super::store::watch_status::WatchStatus;
use super::transports::config::Config;
use super::transports::{self, Link};
use crate::hosts::installed;
use crate::presence::state;
use crate::sys::error::{Error, Result};
use crate::sys::{env, text};

const STUCK: &str = "is running, but it is stuck or of an older version, and hears nothing";
const RESTART: &str = "End it, and start it again.";

/// `None` unless a setup has succeeded.
fn store() -> Option<ThreadStore> {
    env::state_dir().ok().filter(|dir| state::has_messaging(dir)).map(|dir| ThreadStore { dir })
}

/// The named transport or else the default one, checked as far as is possible without the network.
pub fn usable(name: Option<&str>) -> Result<&'static str> {
    Link::to(name.map_or_else(transports::preferred, transports::named)?).map(|link| link.kind.name)
}

pub fn is_listening() -> bool {
    store().is_some_and(|store| WatchStatus::read(&store).is_listening())
}

/// One line on whether a reply would be heard.
pub fn listening() -> Option<String> {
    let vigil = WatchStatus::read(&store()?);
    Some(text::lines(&match (&vigil.fault, &vigil.trouble) {
        (Some(fault), _) => format!("Your phone is NOT reached. The last try failed: {fault}"),
        (_, Some(trouble)) if vigil.is_listening() => format!("The watch runs, but its last read failed: {trouble}."),
        _ if vigil.is_listening() => format!("The watch is listening to your phone over {}.", vigil.transport),
        _ if vigil.is_running => format!("A watch {STUCK}. {RESTART}"),
        _ if transports::preferred().is_ok_and(|kind| !kind.is_direct) => {
            "No watch listens to this transport: a session hears your phone only when it looks.".into()
        }
        _ => "Nobody is listening to your phone: leave `afkswitch msg watch` running.".into(),
    }))
}

/// For the departure check. A watch that `is_starting` has not tried the token yet.
pub fn departure(is_starting: bool) -> Vec<String> {
    let is_blank =
        store().map(|store| WatchStatus::read(&store)).is_some_and(|it| it.fault.is_none() && !it.is_running);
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
    let Some(store) = store() else {
        let unset = Error::broken("no phone is set up", "Run `afkswitch msg setup --help`.");
        return Vec::from_iter(tries_token.then_some(Err(unset)));
    };
    let check = |link: Link| match tries_token && link.kind.is_direct {
        true => try_token(&store, &link)
            .map(|()| format!("{} answers, and accepts us; nothing was posted", link.kind.name))
            .map_err(Error::from),
        false if link.kind.is_direct => {
            Ok(format!("{} is set up; `afkswitch doctor --phone` tries it", link.kind.name))
        }
        false => Ok(format!("{} is set up; only a session can try it", link.kind.name)),
    };
    let mut checks = vec![transports::preferred().and_then(Link::to).and_then(check)];
    checks.extend(settings().err().map(Err));
    let vigil = WatchStatus::read(&store);
    if checks[0].is_ok() || vigil.fault.is_none() {
        checks.push(watch(&vigil));
    }
    if env::which("afkswitch").is_none() {
        let what = "agents run `afkswitch msg` by name, and afkswitch is not on PATH";
        checks.push(Err(Error::broken(what, "Add its folder to PATH.")));
    }
    checks
}

fn watch(vigil: &WatchStatus) -> Result<String> {
    // A watch keeps the token that it started with.
    let then = if vigil.is_running { "start the watch again" } else { "run `afkswitch doctor --phone`" };
    match (&vigil.fault, &vigil.trouble) {
        (Some(fault), _) => {
            Err(Error::broken("the last try to reach your phone failed", format!("{fault} Then {then}.")))
        }
        _ if !vigil.is_running => Ok("nobody is listening to your phone now: no watch runs".into()),
        _ if !vigil.is_listening() => Err(Error::broken(format!("a watch {STUCK}"), RESTART)),
        (_, Some(trouble)) => {
            Err(Error::broken(format!("the watch's last read failed: {trouble}"), "It keeps trying."))
        }
        _ => Ok(format!("the watch is listening to your phone over {}", vigil.transport)),
    }
}

/// Remembers a refusal, so that `afk`, `status` and `doctor` tell of it with no network.
pub fn try_token(store: &ThreadStore, link: &Link) -> Result<(), Failure> {
    let tried = link.transport.check();
    match &tried {
        Ok(()) => WatchStatus::note(store, None),
        Err(Failure::Blocked(fault)) => WatchStatus::note(store, Some(fault)),
        Err(_) => {}
    }
    tried
}
