//! The hosts. Each has one file, and nothing past this module knows a host's field names or folders.

mod antigravity;
pub mod claude;
pub mod codex;
mod lifecycle;

use camino::Utf8PathBuf;

use crate::env::Env;
use crate::error::Result;
use crate::hook::Call;
use crate::install::{Layout, Options, Plan, Problem, rules};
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
    /// Leave, and drive this session from the phone.
    Phone,
}

/// A command of ours as the human typed it.
pub struct Typed {
    pub verb: Verb,
    /// Bytes, so that a note that is not Unicode is refused and not repaired.
    pub arguments: Vec<u8>,
    pub event: &'static str,
    pub session: Option<String>,
    /// A scheduled wake-up that repeats what was once typed.
    pub is_tick: bool,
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
            Self::Claude => claude::plugin::layout(env, options),
            Self::Codex => codex::layout(env, options),
            Self::Antigravity => antigravity::layout(env, options),
        }
    }

    /// What else in this host claims our commands.
    pub fn rivals(self, env: Env) -> Vec<Problem> {
        match self {
            Self::Claude => claude::plugin::rivals(env),
            Self::Codex => codex::rivals(env),
            Self::Antigravity => antigravity::rivals(env),
        }
    }

    /// Settings that make the host skip hooks that are correctly installed.
    pub fn obstacles(self, env: Env) -> Result<Vec<Problem>> {
        match self {
            Self::Claude => claude::plugin::obstacles(env),
            Self::Codex => codex::obstacles(env),
            Self::Antigravity => Ok(Vec::new()),
        }
    }

    /// Whether the human runs afkswitch with this host, or is about to.
    #[cfg(feature = "msg")]
    pub fn is_in_use(self, env: Env) -> bool {
        let is_installed = || {
            let options = Options { programs: crate::install::Programs::find(env)?, project: false, switch: true };
            self.layout(env, &options).map(|layout| layout.has_folder())
        };
        if self.is_experimental() { is_installed() == Ok(true) } else { self.is_found(env) }
    }

    /// The file and the rules that let an agent run the five verbs of `afkswitch msg` unattended.
    pub fn rules(self, env: Env) -> Result<Option<(Utf8PathBuf, &'static str)>> {
        Ok(match self {
            Self::Claude => Some((claude::plugin::settings_file(env)?, claude::plugin::RULES)),
            Self::Codex => Some((self.folder(env)?.join(codex::RULES_FILE), codex::RULES)),
            Self::Antigravity => None,
        })
    }

    pub fn set_rules(self, env: Env, plan: &mut Plan, wanted: bool) -> Result<()> {
        let Some((path, ours)) = self.rules(env)? else { return Ok(()) };
        // JSON rules join the user's settings. Any others are a file of our own.
        match serde_json::from_str(ours) {
            Ok(ours) if wanted => plan.edit_json(&path, |theirs| rules::add(theirs, &ours)),
            Ok(ours) => plan.remove_from_json(&path, |theirs| rules::remove(theirs, &ours)),
            Err(_) => plan.set(path, wanted.then(|| ours.into())),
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
