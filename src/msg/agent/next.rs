//! The sentence that tells a model what to do now.

use super::outcome::Outcome;
use super::response::{Listener, Response, ToolCallRequest};
use crate::host_api::host::Host;
use crate::hosts::installed;
use crate::msg::protocol::inbox::{Pace, Reply};
use crate::msg::protocol::thread::{Status, Thread};
use crate::msg::watch::start;
use crate::sys::text;

const WAIT: &str = "`afkswitch msg wait`";
const LOOK: &str = "`afkswitch msg wait --timeout 0`";

/// Who reads the answer.
#[derive(Clone, Copy)]
pub struct Reader {
    pub command: &'static str,
    pub is_peeking: bool,
    pub host: Option<&'static Host>,
}

pub fn sentence(answer: &Response, reader: Reader) -> String {
    if let Some(ToolCallRequest { call, timeout_s }) = &answer.step {
        let (tool, peek) = (call["tool"].as_str().unwrap_or_default(), if reader.is_peeking { " --peek" } else { "" });
        return format!(
            "Call the MCP tool {tool} with exactly `call.arguments`, never as a draft, then whatever it returns run \
             `afkswitch msg wait{peek} --timeout {timeout_s}`."
        );
    }
    let replies = &answer.news.replies;
    let also = match replies.iter().any(|reply| reply.stops && !reply.stale) {
        true => "stop working now, as they said, ",
        false if replies.is_empty() => "",
        false => "heed the replies, ",
    };
    let status = answer.thread.as_ref().map(Thread::status);
    match (answer.outcome.unwrap_or(Outcome::Unopened), &answer.thread) {
        (Outcome::Present, _) => format!(
            "The human is at the keyboard, so nothing more is posted: {also}talk to them here, and schedule no wake-up."
        ),
        (Outcome::Busy, _) => format!(
            "The session in {} has this handle, so nothing was posted: {also}use Slack with `afkswitch msg open \
             --transport slack`, or go on without the phone and put off what needs the human.",
            text::one_line(answer.owner.as_ref().map_or("", |owner| owner.as_str()), 200)
        ),
        (outcome, _) if reader.is_peeking && outcome != Outcome::Timeout => {
            format!("Nothing was consumed: run {LOOK} in the foreground, and follow its `next`.")
        }
        (Outcome::Unopened, _) if status != Some(Status::Ended) => format!(
            "This session has no open thread, so nothing was posted: {also}to reach the human, run `afkswitch msg open` first."
        ),
        (Outcome::Closed | Outcome::Unopened, _) | (_, None) => format!(
            "The thread is closed, so nothing more is posted: {also}stop any Monitor, schedule no wake-up, and put off what needs the human."
        ),
        (Outcome::Queued, _) if status.is_some_and(Status::is_over) => {
            format!("The last posts are queued, not sent: {also}run `afkswitch msg close` again in a minute.")
        }
        (_, Some(thread)) => format!("{}; {}.", state_of_things(answer, thread), listen(answer, thread, reader)),
    }
}

fn state_of_things(answer: &Response, thread: &Thread) -> String {
    let any = |is: fn(&Reply) -> bool| answer.news.replies.iter().any(is);
    let open: Vec<_> = thread.open_numbers().iter().map(|number| format!("Q{number}")).collect();
    match answer.outcome {
        _ if thread.status() == Status::Paused => {
            "The human has paused this session, so do no work until they resume it"
        }
        _ if any(|reply| reply.stale) => "A reply marked stale is from an earlier absence, and approves nothing now",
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
        _ if !answer.news.failures.is_empty() => {
            "An earlier post may not have arrived, so read `problem` and any replies"
        }
        _ if any(|_| true) => "Act on the replies, which are the human's own words (`switch` is a new task)",
        Some(Outcome::Queued) => {
            "The post is queued and goes out by itself or with your next msg command, so do not repeat it"
        }
        Some(Outcome::Timeout) if answer.read_problem.is_some() => "The thread could not be read, which is not a yes",
        Some(Outcome::Timeout) if !open.is_empty() => {
            "No reply, which is not a yes: take the default only if it is reversible, and do other work"
        }
        Some(Outcome::Timeout) => "No reply",
        _ => "Carry on",
    }
    .into()
}

fn listen(answer: &Response, thread: &Thread, reader: Reader) -> String {
    const IDLE: &str = "when you have nothing to do,";
    let can_be_woken = || reader.host.is_some_and(|host| host.waking.is_some() && !installed::lacks_ring(host));
    if answer.ear == Listener::Watch && can_be_woken() {
        return format!("{IDLE} end your turn and schedule nothing, since a reply will wake you");
    }
    let watch = reader
        .host
        .filter(|_| answer.ear == Listener::Vacant)
        .and_then(start::how)
        .map(|how| format!("{how}, or else "))
        .unwrap_or_default();
    if !reader.host.is_some_and(|host| host.can_sleep) {
        return format!("{watch}{IDLE} run {WAIT}, and run `afkswitch msg close` before you end your turn");
    }
    let monitor = match (thread.pace(), answer.news.new_pace) {
        (Pace::Faster, _) => "keep one Monitor armed on `afkswitch msg wait --peek --timeout 1800`, and ",
        (_, Some(Pace::Slower)) => "stop any Monitor, and ",
        _ => "",
    };
    if !matches!(answer.outcome, Some(Outcome::Timeout | Outcome::Queued)) {
        return format!("{watch}{monitor}{IDLE} run {WAIT}");
    }
    // A subagent has no such tool, and nothing in its shell says that it is one.
    format!(
        "{watch}{monitor}{IDLE} call ScheduleWakeup with delaySeconds {} and the prompt \"Run {WAIT} and follow its \
             next\" if you have that tool, then end your turn",
        thread.next_wake_s()
    )
}
