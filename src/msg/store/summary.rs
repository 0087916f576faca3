//! `<worktree>/.afk/session.json`: a summary for people and scripts. A repository can put anything there, so nothing
//! that it holds is ever believed, and what is not ours is left alone.

use camino::Utf8Path;
use serde_json::{Value, json};

use crate::msg::protocol::thread::Thread;
use crate::sys::files::{self, Mode};

const MARK: &str = "summary_by";

/// At best effort.
pub fn write(worktree: &Utf8Path, thread: &Thread, link: Option<&str>) {
    let folder = worktree.join(".afk");
    let (file, ignore) = (folder.join("session.json"), folder.join(".gitignore"));
    let is_free = |path: &Utf8Path| path.symlink_metadata().is_err();
    let is_ours = || files::read_json::<Value>(&file).is_ok_and(|old| old.is_some_and(|old| old[MARK] == "afkswitch"));
    if !worktree.is_dir() || folder.is_symlink() || file.is_symlink() || !(is_free(&file) || is_ours()) {
        return;
    }
    let status = if thread.status().is_over() { json!("closed") } else { json!(thread.status()) };
    let summary = json!({MARK: "afkswitch", "task": thread.task(), "status": status, "thread_url": link});
    if !is_free(&ignore) || files::write(&ignore, b"*\n", Mode::Private).is_ok() {
        let _ = files::write(&file, files::pretty_json(&summary).as_bytes(), Mode::Private);
    }
}
