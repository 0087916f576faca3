//! What the protocol needs from a transport, which only moves text.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::config::Config;
use super::imessage::IMessage;
use super::phone::SENTINEL;
use super::slack::Slack;
use crate::presence::state;
use crate::sys::env;
use crate::sys::error::{Error, Result};
use crate::sys::text;

/// A message's place in its thread. Marks sort in time order.
pub type Mark = String;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Post {
    pub text: String,
    /// Whether the phone should ring.
    pub rings: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Message {
    pub mark: Mark,
    /// `None` if it holds nothing that can be read as text.
    pub text: Option<String>,
}

impl Message {
    pub fn has_sentinel(&self) -> bool {
        self.text.as_ref().is_some_and(|text| text.trim_start().starts_with(SENTINEL))
    }
}

/// How far a thread has been read. A transport uses whichever part is safe for it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub after: Mark,
    pub seen: Vec<String>,
}

#[derive(Debug)]
pub enum Failure {
    /// Nothing was posted, and trying later may work.
    Later(String),
    /// It may have been posted.
    Unclear(String),
    /// Nothing was posted, and nothing will be until the human fixes this.
    Blocked(Error),
    /// This post did not arrive, and never will.
    Refused(Error),
    /// It may have been posted, there is no way to find out, and it must not be sent again.
    Unconfirmed(Error),
    ThreadGone,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Blocked(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Later(why) | Failure::Unclear(why) => Self::new("unreachable", why, "Try again."),
            Failure::Blocked(error) | Failure::Refused(error) | Failure::Unconfirmed(error) => error,
            Failure::ThreadGone => Self::new("unreachable", "the thread was deleted", "Try again."),
        }
    }
}

pub trait Transport {
    /// Posts the first message of a thread, whose mark then names the thread.
    fn open_thread(&self, post: &Post) -> Result<Mark, Failure>;

    fn send(&self, thread: &Mark, post: &Post) -> Result<Mark, Failure>;

    /// New messages from the human's account, oldest first. Moves `cursor` past them.
    fn read_since(&self, thread: &Mark, cursor: &mut Cursor) -> Result<Vec<Message>, Failure>;

    /// Whether our posts come from another account than the human's. If not, only the sentinel tells them apart.
    fn sender_distinguishable(&self) -> bool;

    /// Looks for a post whose fate is unknown. `None` means that it is safe to send again.
    fn find(&self, lost: &Lost) -> Result<Option<Mark>, Failure>;

    /// Books a read, and says how long to wait for it. `None` if there is none to be had `within` that time.
    fn book_read(&self, is_urgent: bool, within: Duration) -> Result<Option<Duration>>;

    /// Where posts go. A thread does not outlive a change of it.
    fn recipient(&self) -> &str;

    fn thread_url(&self, thread: &Mark) -> Option<String>;
}

pub struct Lost<'a> {
    pub post: &'a Post,
    /// Unix time.
    pub tried_at: i64,
    /// The thread and our last confirmed post in it, or `None` if the post was to open one.
    pub after: Option<(&'a Mark, &'a Mark)>,
    /// A word that only this thread's first post has.
    pub tag: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Slack,
    Imessage,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Slack => "slack",
            Self::Imessage => "imessage",
        }
    }

    pub fn named(name: &str) -> Result<Self> {
        clap::ValueEnum::from_str(name.trim(), true).map_err(|_| {
            Error::new(
                "usage",
                format!("there is no transport {:?}", text::one_line(name, 40)),
                "Use slack or imessage.",
            )
        })
    }

    /// The transport of the last successful setup.
    pub fn preferred() -> Result<Self> {
        let config = Config::read(state::messaging_file(&env::state_dir()?), Self::Slack)?;
        config
            .optional("transport", "slack or imessage", |name| Self::named(name).ok())
            .map(|kind| kind.unwrap_or(Self::Slack))
    }

    /// Whether all sessions would share one conversation, so that only one may use it.
    pub fn is_exclusive(self) -> bool {
        self == Self::Imessage
    }

    /// Reads the config and makes every check that needs no network.
    pub fn connect(self) -> Result<Box<dyn Transport>> {
        self.connect_with(&Config::of(self)?)
    }

    pub fn connect_with(self, config: &Config) -> Result<Box<dyn Transport>> {
        Ok(match self {
            Self::Slack => Box::new(Slack::new(config)?),
            Self::Imessage => Box::new(IMessage::new(config)?),
        })
    }
}
