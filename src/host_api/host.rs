//! A host, as a value that says what it can do.

use super::event::{Hooks, Slash, Typed};
use super::payload::Payload;
use super::session::Sessions;
use super::setup::Setup;
use super::waking::Waking;

/// A coding agent that we support: how to hook into it, install in it and find its sessions.
pub struct Host {
    pub hooks: &'static Hooks,
    pub title: &'static str,
    /// An experimental host is installed only when named.
    pub is_experimental: bool,
    /// The command of ours in a payload for `afkswitch slash`, if the human typed one.
    pub typed: fn(&Payload) -> Option<Typed>,
    /// Where a reply has no field for the human: the exit status at which the host shows stderr and still takes the reply.
    pub stderr_status: Option<u8>,
    /// For `afkswitch decline`: the reply that refuses the dialog in a payload, if that is surely a dialog.
    pub decline: Option<fn(&Payload) -> Option<String>>,
    /// What the model is told to do for `--wake`, where sessions can message each other.
    pub wake_steps: Option<fn(Slash) -> String>,
    /// Holds the session's id in the model's shell.
    pub session_variable: Option<&'static str>,
    /// Holds the host's process id there.
    #[cfg_attr(not(feature = "msg"), expect(dead_code))]
    pub pid_variable: Option<&'static str>,
    /// Whether its model has ScheduleWakeup and Monitor.
    #[cfg_attr(not(feature = "msg"), expect(dead_code))]
    pub can_sleep: bool,
    /// `None` where an idle session cannot be woken.
    pub waking: Option<&'static Waking>,
    pub setup: &'static dyn Setup,
    pub sessions: Option<&'static dyn Sessions>,
}

impl Host {
    pub fn name(&self) -> &'static str {
        self.hooks.names[0]
    }
}

impl PartialEq for Host {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}
