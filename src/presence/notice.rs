//! The notice: what a model is told about presence.

use crate::presence::state::State;

const MARKER: &str = "[AFKSwitch g";

/// The result of a call whose dialog `afkswitch decline` refused, by which the brief finds it. Codex wraps it in
/// further quotes and adds a full stop, so it has nothing that needs escaping and no full stop of its own.
pub const DECLINED: &str = "afkswitch declined this dialog because the human is away. Do not retry it or work around it. \
    Put this step off, say so on a line that starts with Put off:, and go on with the rest";

/// What the result of a call holds when the phone module has declined its dialog.
pub const DECLINED_FROM_PHONE: &str = "afkswitch declined this dialog from the human's phone";

const SESSION: Guidance = Guidance {
    away: include_str!("../../commands/away.txt"),
    phone: include_str!("../../commands/away-phone.txt"),
    present: include_str!("../../commands/present.txt"),
};
const SUBAGENT: Guidance = Guidance {
    away: include_str!("../../commands/away-subagent.txt"),
    phone: include_str!("../../commands/away-subagent-phone.txt"),
    present: include_str!("../../commands/present-subagent.txt"),
};

/// The four lines that identify a notice. The guidance after them may differ between releases.
#[derive(Debug, Clone, PartialEq)]
pub struct Header(String);

impl Header {
    pub fn of(state: &State) -> Self {
        // As one JSON string, the note cannot pose as another line.
        let note = state.note().and_then(|note| serde_json::to_string(note).ok());
        let note = note.as_deref().unwrap_or("none");
        let (generation, status, since) = (state.generation, state.status(), &state.since.text);
        Self(format!("{MARKER}{generation}]\nstatus: {status}\ncontext: {note}\nsince: {since}"))
    }

    /// The header of a piece of hook context, if that is a notice.
    pub fn find(context: &str) -> Option<Self> {
        context.starts_with(MARKER).then(|| Self(context.lines().take(4).collect::<Vec<_>>().join("\n")))
    }

    /// The same, where a host has joined the context of several hooks, a line or more each.
    pub fn among(contexts: &str) -> Option<Self> {
        let mut starts = contexts.rmatch_indices(MARKER).map(|(at, _)| at);
        Self::find(&contexts[starts.find(|&at| at == 0 || contexts[..at].ends_with('\n'))?..])
    }

    pub fn says_away(&self) -> bool {
        self.0.lines().nth(1) == Some("status: afk")
    }
}

pub fn render(state: &State, has_messaging: bool) -> String {
    SESSION.render(state, has_messaging)
}

pub fn render_for_subagent(state: &State, has_messaging: bool) -> String {
    SUBAGENT.render(state, has_messaging)
}

/// What follows the header.
struct Guidance {
    away: &'static str,
    phone: &'static str,
    present: &'static str,
}

impl Guidance {
    fn render(&self, state: &State, has_messaging: bool) -> String {
        let guidance = match (state.is_away(), has_messaging) {
            (true, true) => [self.away, self.phone],
            (true, false) => [self.away, ""],
            (false, _) => [self.present, ""],
        };
        format!("{}\n{}", Header::of(state).0, guidance.concat().trim_end())
    }
}
