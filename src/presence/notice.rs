//! The notice: what a model is told about presence.

use camino::Utf8Path;
use serde_json::{Map, Value};

use crate::presence::state::{self, State};
use crate::sys::files;

const MARKER: &str = "[AFKSwitch g";

/// The result of a call whose dialog `afkswitch decline` refused, by which the brief finds it. Codex wraps it in
/// further quotes and adds a full stop, so it has nothing that needs escaping and no full stop of its own.
pub const DECLINED: &str = "afkswitch declined this dialog because the human is away. Do not retry it or work around it. \
    Put this step off, say so on a line that starts with Put off:, and go on with the rest";

/// What the result of a call holds when the phone module has declined its dialog.
pub const DECLINED_FROM_PHONE: &str = "afkswitch declined this dialog from the human's phone";

/// The four lines that identify a notice. The guidance after them may differ between releases.
#[derive(Debug, Clone, PartialEq)]
pub struct Header(String);

impl Header {
    pub fn of(state: &State) -> Self {
        // As one JSON string, the note cannot pose as another line.
        let note = state.note().and_then(|note| serde_json::to_string(note).ok());
        let note = note.as_deref().unwrap_or("none");
        let State { generation, since, .. } = state;
        Self(format!("{MARKER}{generation}]\nstatus: {}\ncontext: {note}\nsince: {}", state.status(), since.text))
    }

    /// The header of a piece of hook context, if that is a notice.
    pub fn find(context: &str) -> Option<Self> {
        context.starts_with(MARKER).then(|| Self(context.lines().take(4).collect::<Vec<_>>().join("\n")))
    }

    /// The header of the last notice in a text in which a host has joined the context of several hooks.
    pub fn among(contexts: &str) -> Option<Self> {
        let mut starts = contexts.rmatch_indices(MARKER).map(|(at, _)| at);
        Self::find(&contexts[starts.find(|&at| at == 0 || contexts[..at].ends_with('\n'))?..])
    }

    pub fn says_away(&self) -> bool {
        self.0.lines().nth(1) == Some("status: afk")
    }
}

/// How a session can reach the human's phone.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Phone {
    NotSetUp,
    /// The model must post what it wants the human to see, and wait for their replies.
    Unwatched,
    /// A watch posts the session's last words, and wakes it for a reply.
    Watched,
}

impl Phone {
    /// Reads the messaging settings. `is_host_watched` says whether the watch can follow this host's sessions.
    pub fn of(state_dir: &Utf8Path, is_host_watched: bool) -> Self {
        if !state::has_messaging(state_dir) {
            return Self::NotSetUp;
        }
        let Ok(settings) = files::read_json::<Map<String, Value>>(&state::messaging_file(state_dir)) else {
            return Self::Unwatched;
        };
        // People type this file, so letter case and stray spaces do not count.
        let setting = |name: &str| {
            let (_, value) = settings.iter().flatten().find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
            Some(value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_ascii_lowercase()))
        };
        let is_on = |name| setting(name).is_none_or(|value| ["true", "null", ""].contains(&value.as_str()));
        let has_watch = is_on("watch") && state::has_watch(state_dir);
        if is_host_watched && has_watch && is_on("quotes") { Self::Watched } else { Self::Unwatched }
    }
}

/// The notice for a session.
pub fn render(state: &State, phone: Phone) -> String {
    if !state.is_away() {
        return with_header(state, &[include_str!("../../commands/present.txt")]);
    }
    let about_phone = match phone {
        Phone::NotSetUp => "",
        Phone::Unwatched => include_str!("../../commands/away-phone.txt"),
        Phone::Watched => include_str!("../../commands/away-watched.txt"),
    };
    with_header(state, &[include_str!("../../commands/away.txt"), about_phone])
}

/// The notice for a subagent, which reports to its parent and never uses the phone.
pub fn render_for_subagent(state: &State, has_messaging: bool) -> String {
    if !state.is_away() {
        return with_header(state, &[include_str!("../../commands/present-subagent.txt")]);
    }
    let about_phone = if has_messaging { include_str!("../../commands/away-subagent-phone.txt") } else { "" };
    with_header(state, &[include_str!("../../commands/away-subagent.txt"), about_phone])
}

fn with_header(state: &State, guidance: &[&str]) -> String {
    format!("{}\n{}", Header::of(state).0, guidance.concat().trim_end())
}
