//! How a host is installed and checked.

use camino::Utf8PathBuf;

use crate::install::layout::{Layout, Options};
use crate::install::rules::Rules;
use crate::sys::error::{Error, Result};

/// What the installer and `doctor` need to know about one host.
pub trait Setup: Sync {
    /// Whether the host is on this machine.
    fn is_found(&self) -> bool;

    fn layout(&self, options: &Options) -> Result<Layout>;

    /// The commands of ours that the host would run, read back from what is installed.
    fn probes(&self, layout: &Layout) -> Result<Vec<Probe>>;

    /// Whether `--project` works here.
    fn has_projects(&self) -> bool {
        false
    }

    /// Whether what is installed has the switch, or would have it.
    fn has_switch(&self, _layout: &Layout) -> bool {
        true
    }

    /// Whether the host's own plugin manager installed us. Its hooks then name our programs without a path.
    fn is_from_marketplace(&self) -> bool {
        false
    }

    /// Whether the files that are in the places of this layout now make the host start `afkswitch msg watch --standby`.
    fn standby(&self, _layout: &Layout) -> StandbySupport {
        StandbySupport::Unsupported
    }

    /// What else in this host claims our commands.
    fn rivals(&self) -> Vec<Error> {
        Vec::new()
    }

    /// Settings that make the host skip hooks that are correctly installed.
    fn obstacles(&self) -> Result<Vec<Error>> {
        Ok(Vec::new())
    }

    /// A line for each install or setting in reach that `uninstall`, with or without `--project`, leaves in place.
    fn left_installed(&self, _project: bool) -> Vec<String> {
        Vec::new()
    }

    /// What lets an agent run `afkswitch msg` unattended.
    fn rules(&self) -> Result<Option<Rules>> {
        Ok(None)
    }

    /// What the human can do, in a host that has no such rules.
    #[cfg(feature = "msg")]
    fn instead_of_rules(&self) -> Option<&'static str> {
        None
    }
}

/// Whether a host starts a standby for the watch by itself.
#[derive(Clone, Copy, PartialEq)]
pub enum StandbySupport {
    Installed,
    /// The host could, but what starts it is not installed.
    Missing,
    /// It is installed, but a setting of the user or of their organization keeps the host from starting it.
    TurnedOff,
    Unsupported,
}

/// An installed command, for `doctor` to try.
pub struct Probe {
    /// The binary of ours that it runs.
    pub program: Utf8PathBuf,
    /// As the host starts it, through a shell if the host uses one.
    pub argv: Vec<String>,
    /// A payload that it must answer with the away notice.
    pub payload: &'static str,
    /// Whether it is `afkswitch slash` and not `presence-hook`.
    pub is_slash: bool,
}
