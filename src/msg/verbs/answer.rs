//! The one JSON line that a verb prints, and the sentence in it that tells a model what to do now.

use camino::Utf8PathBuf;
use serde::Serialize;
use serde_json::{Value, json};

use crate::host_api::host::Host;
use crate::hosts::installed;
use crate::msg::protocol::inbox::{News, Pace, Reply};
use crate::msg::protocol::thread::{Status, Thread};
use crate::msg::runner::Halt;
use crate::msg::watch::start;
use crate::sys::clock::{self, Stamp};
use crate::sys::error::Error;
use crate::sys::text;

const WAIT: &str = "`afkswitch msg wait`";
const LOOK: &str = "`afkswitch msg wait --timeout 0`";

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Sent,
    Queued,
    Reply,
    Timeout,
    Present,
    Busy,
    Closed,
    Call,
}

/// It is filled in as the verb goes.
#[derive(Default)]
pub struct Answer {
    pub outcome: Option<Outcome>,
    pub news: News,
    pub thread: Option<Thread>,
    pub thread_url: Option<String>,
    pub question: Option<u32>,
    pub has_unsent: bool,
    /// Why the last read failed.
    pub read_problem: Option<String>,
    /// What only the human can fix. It is the verb's error unless there is news.
    pub blocked: Option<Error>,
    pub problems: Vec<String>,
    pub call: Option<Value>,
    /// The worktree of the session that has the handle.
    pub owner: Option<Utf8PathBuf>,
    /// Nobody has the handle.
    pub must_open: bool,
    pub is_watched: bool,
    /// No watch runs, and the transport could have one.
    pub may_watch: bool,
}

/// Who reads the answer.
#[derive(Clone, Copy)]
pub struct Reader {
    pub command: &'static str,
    pub is_peeking: bool,
    pub host: Option<&'static Host>,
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

impl Answer {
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

    pub fn json(&self, reader: Reader) -> Value {
        let is_over = matches!(self.outcome, Some(Outcome::Present | Outcome::Busy | Outcome::Closed));
        let (delay, blocked) =
            (self.thread.as_ref().and_then(Thread::delay), self.blocked.as_ref().map(Error::to_string));
        let others = self.read_problem.iter().chain(&blocked).chain(&self.problems).map(String::as_str);
        let problems: Vec<_> = self.news.failures.iter().map(String::as_str).chain(delay).chain(others).collect();
        let mut json = json!({
            "ok": true,
            "command": reader.command,
            "outcome": self.outcome,
            "replies": Vec::from_iter(self.news.replies.iter().map(reply_json)),
            "next_wake_s": self.thread.as_ref().filter(|_| !is_over).map(Thread::next_wake_s),
            "thread_url": self.thread_url,
            "next": self.next(reader),
            "problem": (!problems.is_empty()).then(|| problems.join("\n")),
            "owner": self.owner,
        });
        self.question.inspect(|&number| json["question"] = number.into());
        self.call.iter().filter(|_| self.outcome == Some(Outcome::Call)).for_each(|call| json["call"] = call.clone());
        json
    }

    fn next(&self, reader: Reader) -> String {
        let replies = &self.news.replies;
        let also = match replies.iter().any(|reply| reply.stops && !reply.stale) {
            true => "stop working now, as they said, ",
            false if replies.is_empty() => "",
            false => "heed the replies, ",
        };
        let thread = match (self.outcome.unwrap_or(Outcome::Closed), &self.thread) {
            (Outcome::Present, _) => {
                return format!(
                    "The human is at the keyboard, so nothing more is posted: {also}talk to them here, and schedule no wake-up."
                );
            }
            (Outcome::Busy, _) => {
                let owner = text::one_line(self.owner.as_ref().map_or("", |owner| owner.as_str()), 200);
                return format!(
                    "The session in {owner} has this handle, so nothing was posted: {also}use Slack with `afkswitch msg \
                     open --transport slack`, or go on without the phone and put off what needs the human."
                );
            }
            (Outcome::Call, _) => {
                return format!(
                    "Call the tool whose name ends with `call.tool`, with exactly `call.arguments` and never as a draft, then run {LOOK}."
                );
            }
            (outcome, _) if reader.is_peeking && outcome != Outcome::Timeout => {
                return format!("Nothing was consumed: run {LOOK} in the foreground, and follow its `next`.");
            }
            (Outcome::Closed, thread)
                if thread.as_ref().is_none_or(|it| self.must_open && it.status() != Status::Ended) =>
            {
                return format!(
                    "This session has no open thread, so nothing was posted: {also}to reach the human, run `afkswitch msg open` first."
                );
            }
            (Outcome::Closed, _) | (_, None) => {
                return format!(
                    "The thread is closed, so nothing more is posted: {also}stop any Monitor, schedule no wake-up, and put off what needs the human."
                );
            }
            (Outcome::Queued, Some(thread)) if thread.status().is_over() => {
                return format!(
                    "The last posts are queued, not sent: {also}run `afkswitch msg close` again in a minute."
                );
            }
            (_, Some(thread)) => thread,
        };
        format!("{}; {}.", self.state_of_things(thread), self.listen(thread, reader))
    }

    fn state_of_things(&self, thread: &Thread) -> String {
        let any = |is: fn(&Reply) -> bool| self.news.replies.iter().any(is);
        let open: Vec<_> = thread.open_numbers().iter().map(|number| format!("Q{number}")).collect();
        match self.outcome {
            _ if thread.status() == Status::Paused => {
                "The human has paused this session, so do no work until they resume it"
            }
            _ if any(|reply| reply.stale) => {
                "A reply marked stale is from an earlier absence, and approves nothing now"
            }
            _ if any(|reply| reply.ambiguous) => {
                "A reply marked ambiguous answers no question, and the phone has been asked which was meant"
            }
            _ if any(|reply| reply.before_question) => {
                "Act on the replies, but one marked before_question does not answer your question"
            }
            _ if any(|_| true) && !open.is_empty() => {
                return format!(
                    "Act on each reply only for the question in its `answers`, and leave {} open",
                    open.join(", ")
                );
            }
            _ if !self.news.failures.is_empty() => {
                "An earlier post may not have arrived, so read `problem` and any replies"
            }
            _ if any(|_| true) => "Act on the replies, which are the human's own words (`switch` is a new task)",
            Some(Outcome::Queued) => {
                "The post is queued and goes out by itself or with your next msg command, so do not repeat it"
            }
            Some(Outcome::Timeout) if self.read_problem.is_some() => "The thread could not be read, which is not a yes",
            Some(Outcome::Timeout) if !open.is_empty() => {
                "No reply, which is not a yes: take the default only if it is reversible, and do other work"
            }
            Some(Outcome::Timeout) => "No reply",
            _ => "Carry on",
        }
        .into()
    }

    fn listen(&self, thread: &Thread, reader: Reader) -> String {
        const IDLE: &str = "when you have nothing to do,";
        let can_be_woken = || reader.host.is_some_and(|host| host.waking.is_some() && !installed::lacks_ring(host));
        if self.is_watched && can_be_woken() {
            return format!("{IDLE} end your turn and schedule nothing, since a reply will wake you");
        }
        let watch = reader
            .host
            .filter(|_| self.may_watch)
            .and_then(start::how)
            .map(|how| format!("{how}, or else "))
            .unwrap_or_default();
        if !reader.host.is_some_and(|host| host.can_sleep) {
            return format!("{watch}{IDLE} run {WAIT}, and run `afkswitch msg close` before you end your turn");
        }
        let monitor = match (thread.pace(), self.news.new_pace) {
            (Pace::Faster, _) => "keep one Monitor armed on `afkswitch msg wait --peek --timeout 1800`, and ",
            (_, Some(Pace::Slower)) => "stop any Monitor, and ",
            _ => "",
        };
        if !matches!(self.outcome, Some(Outcome::Timeout | Outcome::Queued)) {
            return format!("{watch}{monitor}{IDLE} run {WAIT}");
        }
        // A subagent has no such tool, and nothing in its shell says that it is one.
        format!(
            "{watch}{monitor}{IDLE} call ScheduleWakeup with delaySeconds {} and the prompt \"Run {WAIT} and follow its \
             next\" if you have that tool, then end your turn",
            thread.next_wake_s()
        )
    }
}
