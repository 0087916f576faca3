//! The `next` field of a response: the sentence that tells a model what to do now.

use super::outcome::Outcome;
use super::response::{Listener, Response};
use crate::host_api::host::Host;
use crate::hosts::installed;
use crate::msg::protocol::inbox::{Pace, Reply, ReplyKind};
use crate::msg::protocol::session_thread::{SessionThread, Status};
use crate::msg::watch::start;
use crate::sys::text;

const WAIT: &str = "`afkswitch msg wait`";
const WHEN_IDLE: &str = "when you have nothing to do,";

/// Who reads the response, and what they ran.
#[derive(Clone, Copy)]
pub struct Audience {
    pub command: &'static str,
    pub is_peeking: bool,
    pub host: Option<&'static Host>,
}

pub fn instruction(response: &Response, audience: Audience) -> String {
    let mut sentences = Vec::new();
    if response.handover.left > 0 && !audience.is_peeking {
        let cut =
            if response.handover.is_last_cut { "The reply marked continues is cut short, and more" } else { "More" };
        sentences.push(format!(
            "{cut} of what the human wrote is still unread: run `afkswitch msg wait --timeout 0` before you act on any of it."
        ));
    }
    sentences.push(main_instruction(response, audience));
    if !audience.is_peeking {
        sentences.extend(flag_explanations(response).into_iter().map(String::from));
    }
    sentences.join(" ")
}

/// One sentence for each flag that is set on any reply.
fn flag_explanations(response: &Response) -> Vec<&'static str> {
    let any = |has_flag: &dyn Fn(&Reply) -> bool| response.handover.replies.iter().any(has_flag);
    let explanations = [
        (
            any(&|it| response.is_stale(it)),
            "A reply marked stale is from an earlier absence, and approves nothing now.",
        ),
        (
            any(&|it| it.ambiguous),
            "A reply marked ambiguous answers no question: `replying_to` shows the post that the human was looking at.",
        ),
        (
            any(&|it| it.before_question),
            "A reply marked before_question does not answer your question, the latest one: it was written before that, or \
             about another post.",
        ),
        (any(&|it| it.is_repeat), "A reply marked repeat was printed before, so act on it only once."),
        (
            any(&|it| it.was_at_dialog),
            "The human wrote while a dialog was open, and their reply allows nothing that was declined.",
        ),
    ];
    explanations.into_iter().filter(|(is_set, _)| *is_set).map(|(_, explanation)| explanation).collect()
}

fn main_instruction(response: &Response, audience: Audience) -> String {
    if let Some(request) = &response.tool_call {
        let tool = request.call["tool"].as_str().unwrap_or_default();
        let peek = if audience.is_peeking { " --peek" } else { "" };
        return format!(
            "Call the MCP tool {tool} with exactly `call.arguments`, never as a draft, then whatever it returns run \
             `afkswitch msg wait{peek} --timeout {}`.",
            request.timeout_seconds
        );
    }
    let first = about_last_replies(response);
    let status = response.thread.as_ref().map(|thread| thread.status);
    match (response.outcome, &response.thread) {
        (Outcome::Present, _) => format!(
            "The human is at the keyboard, so nothing more is posted: {first}talk to them here, and schedule no wake-up."
        ),
        (Outcome::Busy, _) => format!(
            "The session in {} has this handle, so nothing was posted: {first}use Slack with `afkswitch msg open \
             --transport slack`, or go on without the phone and put off what needs the human.",
            text::one_line(response.holder.as_ref().map_or("", |worktree| worktree.as_str()), 200)
        ),
        (outcome, _) if audience.is_peeking && outcome != Outcome::Timeout => {
            "Nothing was consumed: run `afkswitch msg wait --timeout 0` in the foreground, and follow its `next`."
                .into()
        }
        (Outcome::Unopened, _) if status != Some(Status::Ended) => format!(
            "This session has no open thread, so nothing was posted: {first}to reach the human, run `afkswitch msg open` \
             first."
        ),
        (Outcome::Closed | Outcome::Unopened, _) | (_, None) => format!(
            "The thread is closed, so nothing more is posted: {first}stop any Monitor, schedule no wake-up, and put off \
             what needs the human."
        ),
        (Outcome::Queued, _) if status.is_some_and(Status::is_closed) => {
            format!("The last posts are queued, not sent: {first}run `afkswitch msg close` again in a minute.")
        }
        (_, Some(thread)) => {
            format!("{}; {}.", what_to_do(response, thread), how_to_listen(response, thread, audience))
        }
    }
}

/// What comes first in an instruction that ends the conversation.
fn about_last_replies(response: &Response) -> &'static str {
    let mut unread = response.thread.iter().flat_map(|thread| &thread.inbox.ready);
    if unread.any(|reply| reply.kind == ReplyKind::Stop && !response.is_stale(reply)) {
        "stop working now, as they said, "
    } else if response.handover.replies.is_empty() {
        ""
    } else {
        "heed the replies, "
    }
}

fn what_to_do(response: &Response, thread: &SessionThread) -> String {
    let replies = &response.handover.replies;
    let open: Vec<_> = thread.questions.open().map(|question| format!("Q{}", question.number)).collect();
    let advice = if thread.status == Status::Paused {
        "The human has paused this session, so do no work until they resume it"
    } else if replies.iter().any(|reply| response.is_stale(reply) || reply.ambiguous || reply.before_question) {
        "Read the replies, and take one as an answer only to the question in its `answers`"
    } else if !replies.is_empty() && !open.is_empty() {
        return format!("Act on each reply only for the question in its `answers`, and leave {} open", open.join(", "));
    } else if !thread.conversation.outbox.failures.is_empty() {
        "An earlier post may not have arrived, so read `problem` and any replies"
    } else if !replies.is_empty() {
        "Act on the replies, which are the human's own words (`switch` is a new task)"
    } else {
        match response.outcome {
            Outcome::Queued => {
                "The post is queued and goes out by itself or with your next msg command, so do not repeat it"
            }
            Outcome::Timeout if response.could_not_read => "The thread could not be read, which is not a yes",
            Outcome::Timeout if !open.is_empty() && response.listener == Listener::Watch => {
                "No reply yet, which is not a yes: the question stays open, so leave what depends on it and do other work"
            }
            Outcome::Timeout if !open.is_empty() => {
                "No reply, which is not a yes: take the default only if it is reversible, and do other work"
            }
            Outcome::Timeout => "No reply",
            _ => "Carry on",
        }
    };
    advice.into()
}

fn how_to_listen(response: &Response, thread: &SessionThread, audience: Audience) -> String {
    let can_be_woken = |host: &Host| host.waking.is_some() && !installed::lacks_ring(host);
    if response.listener == Listener::Watch && audience.host.is_some_and(can_be_woken) {
        return format!("{WHEN_IDLE} end your turn and schedule nothing, since a reply will wake you");
    }
    let mut watch = String::new();
    if response.listener == Listener::CommandsUntilWatchStarts
        && let Some(how) = audience.host.and_then(start::how)
    {
        watch = format!("{how}, or else ");
    }
    if !audience.host.is_some_and(|host| host.can_sleep) {
        return format!("{watch}{WHEN_IDLE} run {WAIT}, and run `afkswitch msg close` before you end your turn");
    }
    let monitor = match (thread.pace, thread.inbox.new_pace) {
        (Pace::Faster, _) => "keep one Monitor armed on `afkswitch msg wait --peek --timeout 1800`, and ",
        (_, Some(Pace::Slower)) => "stop any Monitor, and ",
        _ => "",
    };
    if !matches!(response.outcome, Outcome::Timeout | Outcome::Queued) {
        return format!("{watch}{monitor}{WHEN_IDLE} run {WAIT}");
    }
    // A subagent has no ScheduleWakeup, and nothing in its shell says that it is a subagent.
    format!(
        "{watch}{monitor}{WHEN_IDLE} call ScheduleWakeup with delaySeconds {} and the prompt \"Run {WAIT} and follow its \
         next\" if you have that tool, then end your turn",
        thread.sleep_seconds()
    )
}

#[cfg(test)]
mod tests;
