//! What a transcript says about the course of a turn, in terms that fit every host. All text in it is untrusted.

use serde::Deserialize;
use serde_json::value::RawValue;
use time::OffsetDateTime;

use super::payload::Lenient;
pub use super::tool_call::ToolCall;
use crate::presence::notice::{DECLINED, DECLINED_FROM_PHONE};
use crate::presence::unread_flag;

/// The events of one line of a transcript, in order.
pub struct TurnRecord {
    pub at: Option<OffsetDateTime>,
    pub events: Vec<TurnEvent>,
}

/// One thing that happened in a session.
#[derive(Debug, PartialEq)]
pub enum TurnEvent {
    /// A turn began. Its prompt follows, and may tell more exactly where the turn came from.
    Started {
        origin: Origin,
        is_headless: bool,
    },
    /// The turn's prompt, or a further message that arrived while the turn ran.
    Prompt {
        origin: Origin,
        text: String,
    },
    /// Who decides on permissions from here on.
    Approvals(Approvals),
    /// The model said something to the human. It `may_be_last` unless more is known to follow.
    Said {
        text: String,
        may_be_last: bool,
    },
    /// The words just said hold a plan, which the host offers to carry out once the turn is over.
    Proposed(String),
    Called(ToolCall),
    /// One of the commands in a script has ended.
    CommandFinished(String),
    /// A call got its result.
    Answered {
        id: String,
        declined: Option<DeclinedBy>,
    },
    /// A subagent with this id now works in the background.
    SubagentLaunched(String),
    /// A background task with this id has ended or was stopped.
    TaskEnded {
        id: String,
        is_subagent: bool,
    },
    /// An API error or a usage limit ended the turn.
    Failed(Failure),
    /// A usage limit is used up until this time. A host whose errors have no time says so before the error.
    LimitResetsAt(OffsetDateTime),
    /// The host says whether it will go on by itself once the limit resets.
    WillContinue(bool),
    Interrupted,
    /// The turn is over, though subagents may work on and start another.
    Over {
        has_subagents: bool,
    },
    /// The host left the session in good order.
    Closed,
    /// Lines were not read here. Any of them may have been the result of an earlier call.
    Gap,
}

/// What started a turn.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Origin {
    /// The human typed a prompt, or gave one to a headless run or an app.
    #[default]
    Keyboard,
    /// The human typed `/afk` or `/back`, which says nothing to the session.
    PresenceCommand,
    Schedule,
    /// A background task ended, or the host or a plugin had news of its own.
    BackgroundTask,
    /// Another session or program sent a message.
    Peer,
    /// afkswitch woke the session to read a reply from the phone.
    Wake,
    /// afkswitch woke the session after a usage limit or an outage.
    Retry,
    /// The host went on by itself after a usage limit.
    AutoContinue,
}

impl Origin {
    /// The origin of a prompt that holds one of afkswitch's two fixed lines.
    pub fn of_our_line(prompt: &str) -> Option<Self> {
        if prompt.contains(unread_flag::WAKE_LINE) {
            Some(Self::Wake)
        } else if prompt.contains(unread_flag::RETRY_LINE) {
            Some(Self::Retry)
        } else {
            None
        }
    }
}

/// Who decides whether a step that needs permission may run.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Approvals {
    /// The human is asked about every step that no rule allows.
    Manual,
    /// The human is asked about some steps.
    #[default]
    Occasional,
    /// A reviewer or a policy decides, and no permission dialog opens.
    Automatic,
}

/// Which part of afkswitch declined a dialog.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DeclinedBy {
    /// `--decline-dialogs` did, because the human was away.
    Hook,
    /// The phone module did, on the human's order.
    Phone,
}

impl DeclinedBy {
    /// Reads the error that a call ended with. A command that merely prints our words has other lines before them.
    pub fn of_error(error: &str) -> Option<Self> {
        let first_line = error.lines().next()?;
        if first_line.contains(DECLINED) {
            Some(Self::Hook)
        } else if first_line.contains(DECLINED_FROM_PHONE) {
            Some(Self::Phone)
        } else {
            None
        }
    }
}

/// The error that ended a turn.
#[derive(Debug, Clone, PartialEq)]
pub struct Failure {
    pub message: String,
    pub cause: FailureCause,
}

/// Why a turn failed, which decides whether waiting can help.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FailureCause {
    UsageLimit {
        resets_at: Option<OffsetDateTime>,
        then: AfterLimit,
    },
    /// An overloaded server or a lost network.
    Passing,
    /// Anything else, such as billing or an expired login.
    Other,
}

/// What becomes of a session that is at a usage limit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum AfterLimit {
    /// It stays stopped until something starts a turn.
    Stays,
    /// The host goes on by itself after the reset.
    Continues,
    /// The host said that it would go on, but nothing has moved five minutes after the reset.
    Overdue,
    /// The host's menu is open, and only the keyboard can go on.
    MenuOpen,
}

/// What a line holds, as far as a search for a few bytes can tell. It lets a reader skip most lines unparsed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LineKind {
    /// A tool's result, or bookkeeping that comes with each step.
    ToolResult,
    /// The model's words, reasoning or calls.
    ModelOutput,
    /// Anything else, which is always parsed.
    Other,
}

/// The `text` of each block in a message's content, which the hosts store alike. A bare string is one block.
pub fn texts(content: &RawValue) -> Vec<String> {
    #[derive(Deserialize)]
    struct Block {
        text: Option<Lenient>,
    }
    if content.get().starts_with('"') {
        return serde_json::from_str(content.get()).into_iter().map(Lenient::text).collect();
    }
    let blocks: Vec<Block> = serde_json::from_str(content.get()).unwrap_or_default();
    blocks.into_iter().filter_map(|block| Some(block.text?.text())).collect()
}
