//! The hosts. Each has one file, and nothing past this module knows a host's field names or folders.

mod antigravity;
pub mod claude;
pub mod codex;
mod lifecycle;

use camino::Utf8PathBuf;

use crate::env::Env;
use crate::error::Result;
use crate::hook::Call;
use crate::install::{Layout, Options, Problem};
use crate::payload::Payload;
use crate::transcript::Format;

/// An enum and not a trait object, so that `presence-hook` links none of the installer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Host {
    Claude,
    Codex,
    Antigravity,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verb {
    Afk,
    Back,
    /// `/loop /afk`.
    Loop,
}

/// A command of ours as the human typed it.
pub struct Typed {
    pub verb: Verb,
    /// Bytes, so that a note that is not Unicode is refused and not repaired.
    pub arguments: Vec<u8>,
    pub event: &'static str,
    pub session: Option<String>,
}

impl Host {
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Antigravity];

    pub fn named(name: &str) -> Option<Self> {
        let name = if name.eq_ignore_ascii_case("agy") { "antigravity" } else { name };
        Self::ALL.into_iter().find(|host| host.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Antigravity => "antigravity",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Antigravity => "Antigravity",
        }
    }

    /// An experimental host is installed only when named.
    pub fn is_experimental(self) -> bool {
        self != Self::Claude
    }

    /// How the human types one of our commands here.
    pub fn typed(self, command: &str) -> String {
        format!("{}{command}", if self == Self::Codex { '$' } else { '/' })
    }

    pub fn call(self, payload: &Payload, event: Option<&str>) -> Option<Call> {
        match self {
            Self::Claude => claude::call(payload, event),
            Self::Codex => codex::call(payload, event),
            Self::Antigravity => antigravity::call(event),
        }
    }

    pub fn command(self, payload: &Payload) -> Option<Typed> {
        match self {
            Self::Claude => claude::command(payload),
            Self::Codex => codex::command(payload),
            Self::Antigravity => None,
        }
    }

    pub fn transcript_format(self) -> Option<&'static Format> {
        match self {
            Self::Claude => Some(&claude::TRANSCRIPT),
            Self::Codex => Some(&codex::TRANSCRIPT),
            Self::Antigravity => None,
        }
    }

    /// One line of the host's JSON, with `context` for the model and `message` for the human.
    pub fn reply(self, event: &str, context: &str, message: Option<&str>) -> String {
        let json = match self {
            Self::Claude | Self::Codex => lifecycle::reply(event, context, message),
            Self::Antigravity => antigravity::reply(context),
        };
        json + "\n"
    }

    /// Where the host keeps its settings.
    pub fn folder(self, env: Env) -> Result<Utf8PathBuf> {
        match self {
            Self::Claude => env.folder("CLAUDE_CONFIG_DIR", ".claude"),
            Self::Codex => env.folder("CODEX_HOME", ".codex"),
            Self::Antigravity => Ok(env.home()?.join(".gemini/config")),
        }
    }

    pub fn is_found(self, env: Env) -> bool {
        let program = if self == Self::Antigravity { "agy" } else { self.name() };
        env.which(program).is_some() || self.folder(env).is_ok_and(|folder| folder.is_dir())
    }

    pub fn layout(self, env: Env, options: &Options) -> Result<Layout> {
        match self {
            Self::Claude => claude::layout(env, options),
            Self::Codex => codex::layout(env, options),
            Self::Antigravity => antigravity::layout(env, options),
        }
    }

    /// What else in this host claims our commands.
    pub fn rivals(self, env: Env) -> Vec<Problem> {
        match self {
            Self::Claude => claude::rivals(env),
            Self::Codex => codex::rivals(env),
            Self::Antigravity => antigravity::rivals(env),
        }
    }

    /// Settings that make the host skip hooks that are correctly installed.
    pub fn obstacles(self, env: Env) -> Result<Vec<Problem>> {
        match self {
            Self::Claude => claude::obstacles(env),
            Self::Codex => codex::obstacles(env),
            Self::Antigravity => Ok(Vec::new()),
        }
    }

    /// Payloads for `doctor`: one that `presence-hook` answers while away, and a typed `afk` for `slash`.
    pub fn probes(self) -> [&'static str; 2] {
        match self {
            Self::Claude => [lifecycle::START_PROBE, claude::AFK_PROBE],
            Self::Codex => [lifecycle::START_PROBE, codex::AFK_PROBE],
            Self::Antigravity => ["{}"; 2],
        }
    }
}

fn json_string(text: &str) -> String {
    serde_json::to_string(text).expect("a string always serializes")
}
