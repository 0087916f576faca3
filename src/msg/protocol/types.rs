//! What passes between the protocol and a transport.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::sys::error::{Error, ErrorCode};

/// A message's place in its chat. Marks are unique there, and sort in the order in which the phone shows them.
pub type MessageId = String;

/// Unix time in milliseconds.
pub type Millis = i64;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Post {
    pub text: String,
    /// Whether the phone should ring.
    pub rings: bool,
    /// For buttons. The text names them too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
}

/// A post, with all that it takes to send it or to look for it.
#[derive(Debug, Clone, PartialEq)]
pub struct Outgoing {
    pub post: Post,
    pub to: To,
    /// Our last confirmed post there, or nothing. Posts go out one at a time.
    pub after: MessageId,
    pub tried_at: Millis,
}

#[derive(Debug, Clone, PartialEq)]
pub enum To {
    MainChat,
    /// The post opens the session's thread. `tag` ends its text, and no other post's.
    NewThread {
        label: String,
        tag: String,
    },
    Thread {
        label: String,
        root: MessageId,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Posted {
    pub mark: MessageId,
    /// What names a new thread, where that is not the mark of its first post.
    pub root: Option<MessageId>,
}

impl From<MessageId> for Posted {
    fn from(mark: MessageId) -> Self {
        Self { mark, root: None }
    }
}

/// What a phone sends by itself, such as a reaction, is no message.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub mark: MessageId,
    pub at: Millis,
    /// Empty if nothing in it can be read as text.
    pub text: String,
    /// Names or kinds.
    pub attachments: Vec<String>,
    pub quotes: Option<MessageId>,
    pub source: Source,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    #[default]
    Typed,
    /// Typed, but nobody can tell when, so only a number or a quote makes it an answer.
    Undated,
    /// The human sent it, but the words are not theirs, so it answers nothing.
    Shared,
    /// On the button of this option, under the post that it quotes.
    Tap(usize),
    /// A post of afkswitch's, read back.
    Ours,
}

impl Source {
    pub fn is_typed(self) -> bool {
        matches!(self, Self::Typed | Self::Undated)
    }
}

/// How far a thread or the main chat has been read. A transport uses whichever part is safe for it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub after: MessageId,
    pub seen: Vec<String>,
}

/// Something small to do on the phone, whose failure loses nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BestEffortAction {
    /// Show, without ringing, that this message was read.
    Receipt(MessageId),
    /// Take the buttons off this post.
    RemoveButtons(MessageId),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Failure {
    /// Nothing was posted, and trying later may work.
    Later(String),
    /// It may have been posted, and `find` will tell.
    InDoubt(String),
    /// It may have been posted, there is no way to find out, and it must not be sent again.
    Unknowable(Error),
    /// From `find`: there is no way to find out, so it is sent again, marked as a possible repeat.
    Untraceable,
    /// Nothing was posted, and nothing will be until the human fixes this.
    Blocked(Error),
    /// This post did not arrive, and never will.
    Refused(Error),
    ThreadGone,
    /// Only the model can do it, by this tool call. A post is in doubt from then on.
    /// It holds `tool`, `arguments` and, if the last such call came to nothing, `problem`.
    NeedsCall(Value),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Blocked(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Later(why) | Failure::InDoubt(why) => Self::new(ErrorCode::Unreachable, why, "Try again."),
            Failure::Blocked(error) | Failure::Refused(error) | Failure::Unknowable(error) => error,
            Failure::Untraceable => Self::new(ErrorCode::Unreachable, "a post may not have arrived", "Try again."),
            Failure::ThreadGone => Self::new(ErrorCode::Unreachable, "the thread was deleted", "Try again."),
            Failure::NeedsCall(_) => {
                Self::new(ErrorCode::Unreachable, "only the session's model can reach this transport", "")
            }
        }
    }
}
