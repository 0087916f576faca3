//! What an agent asked for.

use std::time::Duration;

use super::outcome::CommandKind;
use crate::msg::protocol::absence::Context;
use crate::msg::protocol::format;
use crate::msg::protocol::questions::Ask;
use crate::msg::protocol::session_thread::SessionThread;
use crate::msg::transports::interface::Kind;
use crate::sys::error::{Error, ErrorCode, Result};

/// More options than this do not fit a phone's screen.
const MAX_OPTIONS: usize = 20;

/// One of the five commands, with its arguments.
pub enum Request {
    Open { transport: Option<&'static Kind>, task: Option<String> },
    Send(String),
    Ask { ask: Ask, timeout: Duration },
    Wait { timeout: Duration, peek: bool },
    Close(Option<String>),
}

impl Request {
    pub(super) fn timeout(&self) -> Option<Duration> {
        if let Self::Ask { timeout, .. } | Self::Wait { timeout, .. } = self { Some(*timeout) } else { None }
    }

    pub(super) fn kind(&self) -> CommandKind {
        match self {
            Self::Open { .. } | Self::Send(_) => CommandKind::Post,
            Self::Ask { .. } => CommandKind::Ask,
            Self::Wait { peek: false, .. } => CommandKind::Wait,
            Self::Wait { peek: true, .. } => CommandKind::Peek,
            Self::Close(_) => CommandKind::Close,
        }
    }

    /// Whether it starts a thread for a session that has none.
    pub(super) fn starts_thread(&self) -> bool {
        !matches!(self, Self::Wait { .. } | Self::Close(_))
    }

    /// Makes its change to the thread. For `ask`, this returns the question's number.
    pub(super) fn apply(&self, thread: &mut SessionThread, context: &Context) -> Option<u32> {
        match self {
            Self::Ask { ask, .. } => return thread.ask(ask, context),
            Self::Open { task, .. } => thread.open(task.as_deref(), context),
            Self::Send(text) => thread.send(text, context),
            Self::Close(summary) => thread.close(summary.as_deref(), context),
            Self::Wait { .. } => {}
        }
        None
    }

    pub(super) fn with_clean_words(mut self) -> Result<Self> {
        let texts: Vec<&mut String> = match &mut self {
            Self::Ask { ask, .. } if ask.options.len() > MAX_OPTIONS => {
                let what = format!("there are over {MAX_OPTIONS} options");
                return Err(Error::new(ErrorCode::InvalidText, what, "Offer fewer."));
            }
            Self::Ask { ask, .. } => {
                [&mut ask.text].into_iter().chain(&mut ask.default).chain(&mut ask.options).collect()
            }
            Self::Open { task: text, .. } | Self::Close(text) => text.iter_mut().collect(),
            Self::Send(text) => vec![text],
            Self::Wait { .. } => Vec::new(),
        };
        for text in texts {
            *text = format::clean(text)?;
        }
        Ok(self)
    }
}
