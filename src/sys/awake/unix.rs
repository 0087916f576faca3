//! macOS and Linux stay awake while a program of the system's runs.

use std::process::{Child, Command, Stdio};

use crate::sys::env;

/// Keeps the machine awake until it is dropped or this process ends, however it ends.
pub struct KeepAwake {
    helper: Option<Child>,
}

impl KeepAwake {
    /// Does nothing if the system's program for this is missing.
    #[expect(clippy::disallowed_methods, reason = "this child ends with this process, and needs no time limit")]
    pub fn start() -> Self {
        let helper = helper_command().and_then(|mut command| {
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
        });
        Self { helper }
    }
}

impl Drop for KeepAwake {
    fn drop(&mut self) {
        if let Some(helper) = &mut self.helper {
            let _ = helper.kill().and_then(|()| helper.wait());
        }
    }
}

fn helper_command() -> Option<Command> {
    if cfg!(target_os = "macos") {
        let mut command = Command::new(env::which("caffeinate")?);
        command.args(["-i", "-w", &std::process::id().to_string()]);
        return Some(command);
    }
    let mut command = Command::new(env::which("systemd-inhibit")?);
    // An "idle" lock would also stop some desktops from locking the screen, so this takes only "sleep".
    command.args(["--what=sleep", "--who=afkswitch", "--why=Listening for replies from your phone"]);
    // The lock lasts while the shell waits for its input, which closes when this process ends.
    command.args(["/bin/sh", "-c", "read -r line"]);
    Some(command)
}
