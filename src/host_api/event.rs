//! What a host's hooks tell us, in words that belong to no host.

use camino::Utf8PathBuf;

use super::payload::Payload;
use super::transcript::{Format, Tail};

/// All that `presence-hook` needs of a host. It stands apart from `Host`, so that the hook links no installer.
pub struct Hooks {
    /// As `--host` takes it, then any aliases.
    pub names: &'static [&'static str],
    /// What the human types before `afk` and `back`.
    pub sigil: char,
    /// Gets the payload, and `--event` if that was given.
    pub trigger: fn(&Payload, Option<&str>) -> Option<Trigger>,
    /// One line of the host's JSON. Gets the event's name, the context for the model and the message for the human.
    pub reply: fn(&str, &str, Option<&str>) -> String,
    /// What a hook prints when it has nothing to say.
    pub silence: &'static str,
    /// `None` if the host's transcript does not keep notices.
    pub transcript: Option<&'static Format>,
}

impl Hooks {
    pub fn is_named(&self, name: &str) -> bool {
        self.names.iter().any(|known| known.eq_ignore_ascii_case(name))
    }
}

/// The moment in a session at which the hook runs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Event {
    Start(Start),
    Prompt,
    AfterTools,
    /// One model call, in a host that forgets the notice afterwards.
    ModelCall,
    /// Our own command, which `afkswitch slash` answers once it has saved.
    NotOurs,
}

/// How a conversation began, which decides what it may already have been told.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Start {
    Fresh,
    Resume,
    Compact,
    Fork,
    /// Of a subagent, whose transcript may start as a copy of its parent's.
    Subagent,
}

/// What started one run of the hook.
pub struct Trigger {
    pub event: Event,
    /// The host's name for the event, which its reply must repeat.
    pub name: &'static str,
    /// That of the audience.
    pub transcript: Option<Utf8PathBuf>,
    /// In place of a transcript, where the host knows without one what the model has been told.
    pub tail: Option<Tail>,
    pub audience: Audience,
}

/// Whose model reads the reply.
pub enum Audience {
    /// With its id, if the host gives one.
    Session(Option<String>),
    /// With the format of its own transcript, if that is not the session's.
    Subagent(Option<&'static Format>),
}

/// Which of our commands the human typed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Slash {
    Afk,
    Back,
    /// Leave, and drive this session from the phone.
    Phone,
}

/// A command of ours as the human typed it.
pub struct Typed {
    pub slash: Slash,
    /// Bytes, so that a note that is not Unicode is refused and not repaired.
    pub arguments: Vec<u8>,
    pub event: &'static str,
    pub session: Option<String>,
    /// A scheduled wake-up that repeats what was once typed.
    pub is_tick: bool,
}
