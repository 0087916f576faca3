//! The one line of JSON that a command prints.

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use super::handover::Handover;
use super::outcome::Outcome;
use crate::msg::protocol::inbox::{Reply, ReplyKind};
use crate::msg::protocol::session_thread::SessionThread;
use crate::sys::clock::{self, Stamp};

/// What a command has to tell the agent.
pub struct Response {
    pub outcome: Outcome,
    /// The session's thread as it is just before the replies count as read.
    pub thread: Option<SessionThread>,
    pub handover: Handover,
    pub thread_url: Option<String>,
    /// The number of the question that the command asked.
    pub question: Option<u32>,
    pub problems: Vec<String>,
    /// Whether the last read failed, so that having no reply means nothing.
    pub could_not_read: bool,
    pub tool_call: Option<ToolCallRequest>,
    /// The worktree of the other session that holds an exclusive transport.
    pub holder: Option<Utf8PathBuf>,
    pub listener: Listener,
}

/// Who reads the phone for this session.
#[derive(Clone, Copy, PartialEq)]
pub enum Listener {
    /// The session's own commands do, and starting a watch would not change that.
    Commands,
    /// The session's own commands do, because no watch is running.
    CommandsUntilWatchStarts,
    Watch,
}

/// A tool call for the model to make, and the timeout of the `wait` that must follow it.
pub struct ToolCallRequest {
    pub call: Value,
    pub timeout_seconds: u64,
}

impl Response {
    /// A response with nothing but an outcome.
    pub fn new(outcome: Outcome) -> Self {
        Self {
            outcome,
            thread: None,
            handover: Handover::default(),
            thread_url: None,
            question: None,
            problems: Vec::new(),
            could_not_read: false,
            tool_call: None,
            holder: None,
            listener: Listener::Commands,
        }
    }

    pub fn is_stale(&self, reply: &Reply) -> bool {
        self.thread.as_ref().is_some_and(|thread| thread.is_stale(reply))
    }

    pub fn to_json(&self, command: &str, next: &str) -> Value {
        let is_final = matches!(self.outcome, Outcome::Present | Outcome::Busy | Outcome::Closed | Outcome::Unopened);
        let mut json = json!({
            "ok": true,
            "command": command,
            "outcome": self.outcome,
            "replies": Vec::from_iter(self.handover.replies.iter().map(|reply| self.reply_to_json(reply))),
            "next_wake_s": if is_final { None } else { self.thread.as_ref().map(SessionThread::sleep_seconds) },
            "thread_url": self.thread_url,
            "next": next,
            "problem": if self.problems.is_empty() { None } else { Some(self.problems.join("\n")) },
            "owner": self.holder,
        });
        if self.handover.left > 0 {
            json["unread"] = self.handover.left.into();
        }
        if self.handover.is_last_cut {
            json["replies"][self.handover.replies.len() - 1]["continues"] = true.into();
        }
        if let Some(number) = self.question {
            json["question"] = number.into();
        }
        if let Some(request) = &self.tool_call {
            json["call"] = request.call.clone();
        }
        json
    }

    fn reply_to_json(&self, reply: &Reply) -> Value {
        let mut json = json!({
            "kind": match reply.kind {
                ReplyKind::Text => "text",
                ReplyKind::Switch => "switch",
                ReplyKind::Pause => "pause",
                ReplyKind::Resume => "resume",
                ReplyKind::End | ReplyKind::Stop => "end",
            },
            "text": reply.text,
            "at": Stamp::of(clock::from_millis(reply.at)),
            "answers": reply.answers.as_ref().map(|question| &question.text),
            "replying_to": reply.replying_to,
            "attachments": reply.attachments,
        });
        let flags = [
            ("before_question", reply.before_question),
            ("ambiguous", reply.ambiguous),
            ("stale", self.is_stale(reply)),
            ("repeat", reply.is_repeat),
        ];
        for (flag, is_set) in flags {
            if is_set {
                json[flag] = true.into();
            }
        }
        json
    }
}
