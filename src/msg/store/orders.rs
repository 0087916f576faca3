//! `orders/SESSION_ID`: what the phone module of that session is to do. It can only decline a call or end a turn.

use std::fs;

use camino::Utf8Path;
use serde_json::json;

use crate::msg::protocol::dialog::DeclineReason;
use crate::msg::protocol::session_thread::SessionThread;
use crate::presence::unread_flag;
use crate::sys::files::{self, Durability, Mode};

/// Makes the file say what the thread says. A thread with no orders has no file.
pub(super) fn update(dir: &Utf8Path, thread: &SessionThread) {
    let Some(session) = thread.owner.session.as_deref().filter(|id| unread_flag::file(dir, id).is_some()) else {
        return;
    };
    let path = dir.join("orders").join(session);
    let decline = |(call, reason)| json!({"call": call, "reason": if reason == DeclineReason::Answered { "answered" } else { "skipped" }});
    let declines: Vec<_> = thread.declines().map(decline).collect();
    if thread.has_seen_return() || (declines.is_empty() && thread.stopped_at.is_none()) {
        let _ = fs::remove_file(path);
    } else {
        // The watch tells the phone if a dialog stays open, as it does when this write fails.
        let orders = json!({"decline": declines, "stop_at": thread.stopped_at}).to_string();
        let _ = files::write_with(&path, orders.as_bytes(), Mode::Private, Durability::None);
    }
}
