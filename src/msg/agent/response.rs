//! The one JSON line that a verb prints.

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use super::outcome::Outcome;
use crate::msg::protocol::inbox::{News, Reply};
use crate::msg::protocol::signals::Input;
use crate::msg::protocol::thread::Thread;
use crate::msg::runner::Halt;
use crate::msg::store::locked::LockedThread;
use crate::sys::clock::{self, Stamp};
use crate::sys::error::Error;

/// Who listens to the phone.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Listener {
    /// The verbs themselves.
    #[default]
    Own,
    /// The same, but a watch could be started.
    Vacant,
    Watch,
}

/// A call for the model to make, and the timeout of the `wait` that follows it.
pub struct ToolCallRequest {
    pub call: Value,
    pub timeout_s: u64,
}

/// It is filled in as the verb goes.
#[derive(Default)]
pub struct Response {
    /// Before the end it is set only if the session may not post.
    pub outcome: Option<Outcome>,
    pub news: News,
    pub thread: Option<Thread>,
    pub thread_url: Option<String>,
    pub question: Option<u32>,
    /// If the thread's file is behind, only this knows what went out.
    pub has_unsent: bool,
    /// Why the last read, or the last call of the model, came to nothing.
    pub read_problem: Option<String>,
    /// What only the human can fix. It is the verb's error unless there is news.
    pub blocked: Option<Error>,
    pub problems: Vec<String>,
    /// What the first unsent post needs.
    pub call: Option<Value>,
    pub step: Option<ToolCallRequest>,
    /// The worktree of the session that has the handle.
    pub owner: Option<Utf8PathBuf>,
    pub ear: Listener,
}

fn reply_json(reply: &Reply) -> Value {
    let mut json = json!({
        "kind": reply.kind,
        "text": reply.text,
        "at": Stamp::of(clock::from_millis(reply.at)),
        "answers": reply.answers.as_ref().map(|(_, text)| text),
        "attachments": reply.attachments,
    });
    let flags = [("before_question", reply.before_question), ("ambiguous", reply.ambiguous), ("stale", reply.stale)];
    flags.into_iter().filter(|(_, is_set)| *is_set).for_each(|(flag, _)| json[flag] = true.into());
    json
}

impl Response {
    pub fn bare(outcome: Outcome) -> Self {
        Self { outcome: Some(outcome), ..Self::default() }
    }

    /// A post may have gone out, so a file that cannot be written is no error.
    pub fn note(&mut self, ran: Result<(), Halt>) {
        match ran {
            Ok(()) => {}
            Err(Halt::Unsaved(error)) if self.problems.contains(&error.to_string()) => {}
            Err(Halt::Unsaved(error)) => self.problems.push(error.to_string()),
            Err(Halt::Failed(error)) => self.blocked = Some(error),
            Err(Halt::Call(call)) => self.call = Some(call),
        }
    }

    pub fn flush(&mut self, desk: &mut LockedThread) {
        self.note(desk.run(Input::Flush));
        self.has_unsent = desk.thread.has_unsent();
    }

    pub fn json(&self, command: &str, next: String) -> Value {
        let is_over =
            matches!(self.outcome, Some(Outcome::Present | Outcome::Busy | Outcome::Closed | Outcome::Unopened));
        let (delay, blocked) =
            (self.thread.as_ref().and_then(Thread::delay), self.blocked.as_ref().map(Error::to_string));
        let others = self.read_problem.iter().chain(&blocked).chain(&self.problems).map(String::as_str);
        let problems: Vec<_> = self.news.failures.iter().map(String::as_str).chain(delay).chain(others).collect();
        let mut json = json!({
            "ok": true,
            "command": command,
            "outcome": self.outcome,
            "replies": Vec::from_iter(self.news.replies.iter().map(reply_json)),
            "next_wake_s": self.thread.as_ref().filter(|_| !is_over).map(Thread::next_wake_s),
            "thread_url": self.thread_url,
            "next": next,
            "problem": (!problems.is_empty()).then(|| problems.join("\n")),
            "owner": self.owner,
        });
        self.question.inspect(|&number| json["question"] = number.into());
        self.step.iter().for_each(|step| json["call"] = step.call.clone());
        json
    }
}
