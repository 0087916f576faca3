//! What an agent asked for.

use std::time::Duration;

use super::outcome::CommandKind;
use crate::msg::protocol::format;
use crate::msg::protocol::signals::{Ask, Input};
use crate::msg::transports::interface::Kind;
use crate::sys::error::{Error, ErrorCode, Result};

/// More do not fit a phone's screen.
const OPTIONS: usize = 20;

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

    pub(super) fn aim(&self) -> CommandKind {
        match self {
            Self::Open { .. } | Self::Send(_) => CommandKind::Post,
            Self::Ask { .. } => CommandKind::Ask,
            Self::Wait { peek: false, .. } => CommandKind::Wait,
            Self::Wait { peek: true, .. } => CommandKind::Peek,
            Self::Close(_) => CommandKind::Close,
        }
    }

    /// Whether it starts a thread where there is none.
    pub(super) fn speaks(&self) -> bool {
        !matches!(self, Self::Wait { .. } | Self::Close(_))
    }

    pub(super) fn input(&self) -> Input {
        match self {
            Self::Open { task, .. } => Input::Open(task.clone()),
            Self::Send(text) => Input::Say(text.clone()),
            Self::Ask { ask, .. } => Input::Ask(ask.clone()),
            Self::Wait { .. } => Input::Look,
            Self::Close(summary) => Input::Close(summary.clone()),
        }
    }

    pub(super) fn with_clean_words(mut self) -> Result<Self> {
        let texts: Vec<_> = match &mut self {
            Self::Ask { ask, .. } if ask.options.len() > OPTIONS => {
                return Err(Error::new(
                    ErrorCode::InvalidText,
                    format!("there are over {OPTIONS} options"),
                    "Offer fewer.",
                ));
            }
            Self::Open { task: text, .. } | Self::Close(text) => text.iter_mut().collect(),
            Self::Send(text) => vec![text],
            Self::Ask { ask, .. } => {
                [&mut ask.text].into_iter().chain(&mut ask.default).chain(&mut ask.options).collect()
            }
            Self::Wait { .. } => Vec::new(),
        };
        texts.into_iter().try_for_each(|text| format::clean(text).map(|words| *text = words))?;
        Ok(self)
    }
}
