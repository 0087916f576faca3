//! What processes know of the standbys, from the files in `standbys/`.
//!
//! Every standby holds a shared lock on `running.lock`, and one that has its token also holds one on `ready.lock`. The
//! standby of Claude Code's phone module also holds `module-PID.lock`, named for its host's process. The file `stopped`
//! holds the id of an absence in which no standby may watch.

use std::fs::{self, File};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use crate::msg::protocol::ids::AbsenceId;
use crate::sys::error::Result;
use crate::sys::files::{self, Mode};

/// Shows that a standby is running, until this is dropped.
pub struct Registration {
    _running: Option<File>,
    module: Option<(File, Utf8PathBuf)>,
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Some((_, path)) = &self.module {
            let _ = fs::remove_file(path);
        }
    }
}

fn path(dir: &Utf8Path, name: &str) -> Utf8PathBuf {
    dir.join("standbys").join(name)
}

fn module_lock(dir: &Utf8Path, host_pid: i32) -> Utf8PathBuf {
    path(dir, &format!("module-{host_pid}.lock"))
}

/// A standby works without these locks too, so a failure to take them is ignored.
pub fn register(dir: &Utf8Path, module_pid: Option<i32>) -> Registration {
    let lock_module = |path: Utf8PathBuf| Some((files::lock(&path, Duration::from_secs(1)).ok()?, path));
    Registration {
        _running: files::lock_shared(&path(dir, "running.lock")),
        module: module_pid.and_then(|pid| lock_module(module_lock(dir, pid))),
    }
}

/// Shows that this standby has its token, until the result is dropped.
pub fn offer_to_take_over(dir: &Utf8Path) -> Option<File> {
    files::lock_shared(&path(dir, "ready.lock"))
}

pub fn is_one_running(dir: &Utf8Path) -> bool {
    files::has_shared_lock(&path(dir, "running.lock"))
}

pub fn can_one_take_over(dir: &Utf8Path) -> bool {
    files::has_shared_lock(&path(dir, "ready.lock"))
}

/// Whether the phone module runs in the host with this process id.
pub fn has_module(dir: &Utf8Path, host_pid: i32) -> bool {
    files::is_locked(&module_lock(dir, host_pid))
}

pub fn request_stop(dir: &Utf8Path, absence: &AbsenceId) -> Result<()> {
    files::write(&path(dir, "stopped"), absence.as_str().as_bytes(), Mode::Private)
}

pub fn is_stopped(dir: &Utf8Path, absence: &AbsenceId) -> bool {
    files::read(&path(dir, "stopped")).is_ok_and(|held| held.as_deref() == Some(absence.as_str().as_bytes()))
}

pub fn clear_stop(dir: &Utf8Path) {
    let _ = fs::remove_file(path(dir, "stopped"));
}
