//! Getting a watch to start when the human leaves. A host's standby does that, and a model is asked only if none does.

use std::time::{Duration, Instant};

use camino::Utf8Path;

use crate::host_api::host::Host;
use crate::hosts::{self, installed};
use crate::msg::health::{self, PhoneState};
use crate::msg::store::standbys;
use crate::msg::transports::config::Config;
use crate::msg::transports::{self};
use crate::presence::state;
use crate::sys::env;

/// What a model is told to say after a turn that only started the watch. Such a turn is no news to the human.
pub const IDLE_WORDS: &str = "Watching.";
/// How long a host takes to notice the departure and start a standby.
const STANDBY_TIME: Duration = Duration::from_millis(1500);
/// How long that standby then takes to read its token and make its first read.
const LISTENING_TIME: Duration = Duration::from_secs(3);

/// Waits for a host's standby to start listening, so that the human is told the truth before they go.
pub fn wait_for_standby() {
    let Ok(dir) = env::state_dir() else { return };
    if !state::has_messaging(&dir)
        || !(standbys::is_one_running(&dir) || hosts::ALL.iter().any(|it| installed::holds_standby(it)))
    {
        return;
    }
    let started = Instant::now();
    while matches!(health::phone_state(&dir), PhoneState::Nobody | PhoneState::Starting) {
        let limit = if standbys::is_one_running(&dir) { LISTENING_TIME } else { STANDBY_TIME };
        if started.elapsed() > limit {
            return;
        }
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// What to tell this host's model, if it should start a watch.
pub fn how(host: &Host) -> Option<String> {
    let waking = host.waking?;
    let is_unattended = waking.attended_variable.and_then(env::var).is_some_and(|value| value == "0");
    // Without the allow rule, the model would stall at a dialog with nobody there.
    if is_unattended || !is_left_to_a_model(&env::state_dir().ok()?) || installed::lacks_rules(host) {
        return None;
    }
    Some(format!("start `afkswitch msg watch` {}", waking.in_background))
}

/// The model's step for a typed /afk. A session that names another transport listens for itself.
pub fn step(host: &Host, transport: Option<&str>) -> Option<String> {
    let kind = transports::preferred().ok()?;
    if !kind.is_direct() || transport.is_some_and(|name| !name.eq_ignore_ascii_case(kind.name)) {
        return None;
    }
    Some(format!(
        "Now, before anything else, {}, and leave it running: it lets the human's phone reach every session, and ends \
         when they are back. If it fails, tell them at once. Then carry on; if you have no task, say only: {IDLE_WORDS}",
        how(host)?
    ))
}

/// Whether a watch is wanted, and neither runs nor will be started by a standby.
fn is_left_to_a_model(dir: &Utf8Path) -> bool {
    state::has_messaging(dir)
        && Config::messaging().and_then(|config| config.is_on("watch")) == Ok(true)
        && !standbys::can_one_take_over(dir)
        && health::is_watch_missing(dir)
}
