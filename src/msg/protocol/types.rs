//! What passes between the protocol and a transport.

use serde_json::Value;

use super::ids::{MessageId, ThreadId};
use super::styled_text::{StyledRange, StyledText};
use crate::sys::error::{Error, ErrorCode};

/// Unix time in milliseconds.
pub type Millis = i64;

/// Ends the new words of an edited message, for an agent that has already read the old ones.
pub const EDITED: &str = " [edited]";

/// Where a thread's posts go.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Address {
    pub transport: String,
    /// This is only ever compared with the recipient in the config. A stored thread cannot redirect a post.
    pub recipient: String,
}

/// One message of ours, short enough for every transport.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Post {
    pub text: String,
    pub styles: Vec<StyledRange>,
    /// Whether the phone should ring.
    pub notify: bool,
    /// The labels of its buttons. The text names them too, for transports that have no buttons.
    pub options: Vec<String>,
}

impl Post {
    pub fn styled_text(&self) -> StyledText {
        StyledText { text: self.text.clone(), styles: self.styles.clone() }
    }
}

/// A post, with all that a transport needs to send it or to look for it.
#[derive(Debug, Clone, PartialEq)]
pub struct Outgoing {
    pub post: Post,
    pub to: Destination,
    /// Our last confirmed post in the same thread. A thread's posts go out one at a time.
    pub after: Option<MessageId>,
    pub tried_at: Millis,
}

/// The place on the phone that a post goes to.
#[derive(Debug, Clone, PartialEq)]
pub enum Destination {
    MainChat,
    /// The post opens a session's thread. `tag` ends its text, and ends no other post's.
    NewThread {
        label: String,
        tag: String,
    },
    Thread {
        label: String,
        id: ThreadId,
    },
}

/// A transport's confirmation that a post arrived.
#[derive(Debug, Clone, PartialEq)]
pub struct Posted {
    pub id: MessageId,
    /// The id of the thread that the post opened, where that is not the post's own id.
    pub thread: Option<ThreadId>,
}

impl From<MessageId> for Posted {
    fn from(id: MessageId) -> Self {
        Self { id, thread: None }
    }
}

/// A message that was read from the phone. What a phone sends by itself, such as a reaction, is not a message.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Message {
    pub id: MessageId,
    pub at: Millis,
    /// This is empty if nothing in the message can be read as text.
    pub text: String,
    /// The names or kinds of its attachments.
    pub attachments: Vec<String>,
    pub quotes: Option<MessageId>,
    /// Whether the phone may have added the quote by itself. Telegram on Android does that in a notification.
    pub is_quote_doubtful: bool,
    /// The message that this one gives new words to.
    pub edit_of: Option<MessageId>,
    pub source: Source,
}

/// How a message came to be written.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Source {
    #[default]
    Typed,
    /// The human typed it, but nobody can tell when. Only a number or a quote makes it an answer.
    Undated,
    /// The human sent it, but the words are not theirs, so it answers nothing.
    Shared,
    /// The human tapped the button with this index, under the post that the message quotes.
    Tap(usize),
    /// It is a post of afkswitch's, read back.
    Ours,
}

impl Source {
    pub fn is_typed(self) -> bool {
        matches!(self, Self::Typed | Self::Undated)
    }

    pub fn is_tap(self) -> bool {
        matches!(self, Self::Tap(_))
    }
}

/// How far a thread has been read. The protocol only stores it, and each transport gives the fields its own meaning.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Cursor {
    pub after: String,
    pub seen: Vec<String>,
}

/// Something small to do on the phone, whose failure loses nothing.
#[derive(Debug, Clone, PartialEq)]
pub enum BestEffortAction {
    /// Show, without a notification, that the agent has read this message.
    Receipt(MessageId),
    /// Take the buttons off this post.
    RemoveButtons(MessageId),
}

/// Why a transport could not do something. For a post, each variant says whether it may have arrived.
#[derive(Debug, Clone, PartialEq)]
pub enum Failure {
    /// Nothing was posted, and trying later may work.
    Later(String),
    /// The post may have arrived, and `Transport::find` will tell.
    InDoubt(String),
    /// The post may have arrived, there is no way to find out, and it must not be sent again.
    Unknowable(Error),
    /// `Transport::find` has no way to find out. The post is sent again, and says that it may be a repeat.
    Untraceable,
    /// Nothing was posted, and nothing will be until the human fixes this.
    Blocked(Error),
    /// This post did not arrive, and never will.
    Refused(Error),
    /// The thread was deleted on the phone.
    ThreadGone,
    /// Only the model can do it, with this tool call. A post is in doubt from then on.
    /// The value holds `tool`, `arguments` and, if the last such call came to nothing, `problem`.
    NeedsToolCall(Value),
}

impl Failure {
    /// A failure of this machine's, such as a full disk, that a later try may get past.
    pub fn later(error: Error) -> Self {
        Self::Later(error.to_string().trim_end_matches('.').into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Blocked(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let unreachable = |what: &str, fix: &str| Self::new(ErrorCode::Unreachable, what, fix);
        match failure {
            Failure::Blocked(error) | Failure::Refused(error) | Failure::Unknowable(error) => error,
            Failure::Later(why) | Failure::InDoubt(why) => unreachable(&why, "Try again."),
            Failure::Untraceable => unreachable("a post may not have arrived", "Try again."),
            Failure::ThreadGone => unreachable("the thread was deleted", "Try again."),
            Failure::NeedsToolCall(_) => unreachable("only the session's model can reach this transport", ""),
        }
    }
}
