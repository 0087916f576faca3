//! The one JSON line that a verb prints, and the sentence in it that tells a model what to do now.

use camino::Utf8PathBuf;
use serde::Serialize;
use serde_json::{Value, json};

use super::hear::Heard;
use super::thread::{Pace, Status, Thread};
use crate::sys::text;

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
}

pub struct Answer {
    pub outcome: Outcome,
    pub heard: Heard,
    pub thread: Option<Thread>,
    pub thread_url: Option<String>,
    /// Why the thread could not be read.
    pub problem: Option<String>,
    /// The worktree of the session that has the handle.
    pub owner: Option<Utf8PathBuf>,
}

/// Who reads the answer.
#[derive(Clone, Copy)]
pub struct Reader {
    pub command: &'static str,
    pub is_peeking: bool,
    /// Whether the host has ScheduleWakeup and Monitor.
    pub can_sleep: bool,
}

const WAIT: &str = "`afkswitch msg wait`";

impl Answer {
    pub fn bare(outcome: Outcome) -> Self {
        Self { outcome, heard: Heard::default(), thread: None, thread_url: None, problem: None, owner: None }
    }

    pub fn json(&self, reader: Reader) -> Value {
        let is_over = matches!(self.outcome, Outcome::Present | Outcome::Busy | Outcome::Closed);
        let of_posts = self.thread.iter().flat_map(|thread| thread.failures.iter().chain(&thread.delay));
        let problems: Vec<_> = of_posts.chain(&self.problem).map(String::as_str).collect();
        json!({
            "ok": true,
            "command": reader.command,
            "outcome": self.outcome,
            "replies": self.heard.replies,
            "next_wake_s": self.thread.as_ref().filter(|_| !is_over).map(Thread::next_wake_s),
            "thread_url": self.thread_url,
            "next": self.next(reader),
            "problem": (!problems.is_empty()).then(|| problems.join("\n")),
            "owner": self.owner,
        })
    }

    fn next(&self, reader: Reader) -> String {
        let also = if self.heard.replies.is_empty() { "" } else { "heed the replies, " };
        let thread = match (self.outcome, &self.thread) {
            (Outcome::Present, _) => {
                return format!(
                    "The human is at the keyboard, so nothing more is posted: {also}talk to them here, and schedule no wake-up."
                );
            }
            (Outcome::Busy, _) => {
                let owner = text::one_line(self.owner.as_ref().map_or("", |owner| owner.as_str()), 200);
                return format!(
                    "The session in {owner} has this handle, so nothing was posted: use Slack with `afkswitch msg open \
                     --transport slack`, or go on without the phone and put off what needs the human."
                );
            }
            _ if reader.is_peeking && self.outcome != Outcome::Timeout => {
                return "Nothing was consumed: run `afkswitch msg wait --timeout 0` in the foreground, and follow its `next`.".into();
            }
            (_, None) => {
                return "This session has no open thread, so nothing was posted: to reach the human, run `afkswitch msg open` first.".into();
            }
            (Outcome::Closed, _) => {
                return format!(
                    "The thread is closed, so nothing more is posted: {also}stop any Monitor, schedule no wake-up, \
                     and put off what needs the human."
                );
            }
            (Outcome::Queued, Some(thread)) if thread.status == Status::Closed => {
                return "The last posts are queued, not sent: run `afkswitch msg close` again in a minute.".into();
            }
            (_, Some(thread)) => thread,
        };
        let news = match self.outcome {
            _ if thread.status == Status::Paused => {
                "The human has paused this session, so do no work until they resume it"
            }
            _ if self.heard.replies.iter().any(|reply| reply.before_question) => {
                "Act on the replies, but one marked before_question does not answer your question"
            }
            _ if self.heard.replies.iter().any(|reply| reply.ambiguous) => {
                "Act on the replies, but one marked ambiguous may answer another post, so ask again where it is unclear which"
            }
            _ if !thread.failures.is_empty() => {
                "An earlier post may not have arrived, so read `problem` and any replies"
            }
            _ if !self.heard.replies.is_empty() => {
                "Act on the replies, which are the human's own words (`switch` is a new task)"
            }
            Outcome::Queued => "The post is queued and goes out with your next msg command, so do not repeat it",
            Outcome::Timeout if self.problem.is_some() => "The thread could not be read, which is not a yes",
            Outcome::Timeout if !thread.questions.is_empty() => {
                "No reply, which is not a yes: take the default only if it is reversible, and do other work"
            }
            Outcome::Timeout => "No reply",
            _ => "Carry on",
        };
        format!("{news}; {}.", self.listen(thread, reader))
    }

    fn listen(&self, thread: &Thread, reader: Reader) -> String {
        if !reader.can_sleep {
            return format!(
                "when you have nothing to do, run {WAIT}, and before you end your turn run `afkswitch msg close`, so that \
                 the phone knows that nobody is listening"
            );
        }
        let monitor = match (thread.pace, self.heard.new_pace) {
            (Pace::Faster, _) => "keep one Monitor armed on `afkswitch msg wait --peek --timeout 1800`, and ",
            (_, Some(Pace::Slower)) => "stop any Monitor, and ",
            _ => "",
        };
        if !matches!(self.outcome, Outcome::Timeout | Outcome::Queued) {
            return format!("{monitor}when you have nothing to do, run {WAIT}");
        }
        format!(
            "{monitor}when you have nothing to do, call ScheduleWakeup with delaySeconds {} and the prompt \"Run {WAIT} and \
             follow its next\", then end your turn",
            thread.next_wake_s()
        )
    }
}
