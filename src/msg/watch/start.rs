//! Having a session's model start the watch.

use crate::host_api::host::Host;
use crate::hosts::installed;
use crate::msg::store::watch_status::WatchStatus;
use crate::msg::transports::{self, config::Config};
use crate::presence::state;
use crate::sys::env;

/// A turn that only started the watch is no news to the human who typed /afk.
pub const IDLE_WORDS: &str = "Watching.";

/// What to tell this host's model, if it can start a watch and the human wants one.
pub fn how(host: &Host) -> Option<String> {
    let waking = host.waking.filter(|waking| waking.attended_variable.and_then(env::var).is_none_or(|it| it != "0"))?;
    // Without the rule, it would stall at a dialog with nobody there.
    let is_wanted =
        Config::messaging().and_then(|config| config.is_on("watch")) == Ok(true) && !installed::lacks_rules(host);
    is_wanted.then(|| format!("start `afkswitch msg watch` {}", waking.in_background))
}

/// The step for a typed /afk. A session that names another transport listens for itself.
pub fn step(host: &Host, transport: Option<&str>) -> Option<String> {
    let dir = env::state_dir().ok().filter(|dir| state::has_messaging(dir))?;
    let kind = transports::preferred()
        .ok()
        .filter(|kind| transport.is_none_or(|name| name.eq_ignore_ascii_case(kind.name)))?;
    let how = how(host).filter(|_| kind.is_direct() && !WatchStatus::read(&dir).is_running)?;
    Some(format!(
        "Now, before anything else, {how}, and leave it running: it lets the human's phone reach every session, and ends \
         when they are back. If it fails, tell them at once. Then carry on; if you have no task, say only: {IDLE_WORDS}"
    ))
}
