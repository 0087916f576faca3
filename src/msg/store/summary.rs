//! `<worktree>/.afk/session.json`, a summary of the session's thread for people and scripts. A repository can put
//! anything there, so nothing in it is ever believed, and a file that is not ours is left alone.

use camino::Utf8Path;
use serde_json::{Value, json};

use crate::msg::protocol::session_thread::{SessionThread, Status};
use crate::sys::files::{self, Durability, Mode};

/// The field by which we know a summary as ours.
const AUTHOR_FIELD: &str = "summary_by";

/// Writes the summary if it can. Nothing depends on it, so a failure is ignored.
pub fn write(worktree: &Utf8Path, thread: &SessionThread, url: Option<&str>) {
    let folder = worktree.join(".afk");
    let file = folder.join("session.json");
    if !worktree.is_dir() || folder.is_symlink() || file.is_symlink() || !may_replace(&file) {
        return;
    }
    let write = |path: &Utf8Path, text: &str| files::write_with(path, text.as_bytes(), Mode::Private, Durability::None);
    let ignore = folder.join(".gitignore");
    if ignore.symlink_metadata().is_err() && write(&ignore, "*\n").is_err() {
        return;
    }
    let status = match thread.status {
        Status::Open => "open",
        Status::Paused => "paused",
        Status::Closed | Status::Ended => "closed",
    };
    let summary = json!({AUTHOR_FIELD: "afkswitch", "task": thread.task, "status": status, "thread_url": url});
    let _ = write(&file, &files::pretty_json(&summary));
}

fn may_replace(file: &Utf8Path) -> bool {
    files::read_json::<Value>(file).is_ok_and(|old| old.is_none_or(|old| old[AUTHOR_FIELD] == "afkswitch"))
}
