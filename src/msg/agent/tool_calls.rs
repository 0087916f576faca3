//! The middle step of a command, on a transport that only the model can reach.
//!
//! The command stops at each tool call that it needs, and tells the model to make that call and then run `wait`. That
//! `wait` continues the command. The calls come in this order: the command's posts, then one read, then any posts that
//! the read has caused.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::invocation::Invocation;
use super::outcome::{CommandKind, Outcome};
use super::request::Request;
use super::response::ToolCallRequest;
use crate::msg::protocol::inbox::Pace;
use crate::msg::protocol::session_thread::SessionThread;
use crate::msg::protocol::types::{Failure, Millis};
use crate::msg::store::thread_files::SessionKey;
use crate::msg::store::threads::ThreadStore;
use crate::msg::transports::Link;
use crate::msg::transports::interface::sleep_while;
use crate::msg::{reader, tool_uses};
use crate::sys::clock;
use crate::sys::error::Result;
use crate::sys::files::{self, Durability, Mode};

/// How long a host gets to write the result of a call to its transcript.
const TRANSCRIPT_DELAY: Duration = Duration::from_secs(5);
/// A `wait` that comes later than this after the request for a call is a command of its own.
const ABANDONED_AFTER: Millis = 120_000;
/// How often in a row the same call is asked for.
const MAX_REQUESTS: u8 = 2;

/// The content of `threads/KEY.call`, which one command leaves for the next. If it is lost, that costs one more call.
#[derive(Default, Serialize, Deserialize)]
struct CallFile {
    /// The call that the model was asked to make. It is `None` once the command has given its final response.
    call: Option<Value>,
    asked_at: Millis,
    /// How often in a row that call has been asked for.
    asks: u8,
    /// The command that is under way.
    aim: CommandKind,
    question: Option<u32>,
    /// Whether that command has had its one read.
    has_looked: bool,
}

/// What the last command left unfinished.
pub struct PendingToolCall {
    file: CallFile,
    /// Whether the model has called that tool since, with any arguments.
    was_tried: bool,
}

impl CallFile {
    fn tool(&self) -> Option<&str> {
        self.call.as_ref()?["tool"].as_str()
    }

    fn save(&self, invocation: &Invocation) -> Result<()> {
        let path = invocation.caller.key.path(&invocation.store.dir, "call");
        files::write_with(&path, files::pretty_json(self).as_bytes(), Mode::Private, Durability::File)
    }
}

impl PendingToolCall {
    /// Loads it, and waits for the host to write the call's result. Only a `wait` continues the earlier command.
    pub fn load(store: &ThreadStore, key: &SessionKey, request: &Request) -> Self {
        let mut file: CallFile = files::read_json(&key.path(&store.dir, "call")).ok().flatten().unwrap_or_default();
        let was_tried = file.tool().is_some_and(|tool| {
            let is_missing = || !tool_uses::since(file.asked_at, &[tool]).is_ok_and(|uses| !uses.is_empty());
            !sleep_while(TRANSCRIPT_DELAY, &is_missing)
        });
        let is_under_way = file.call.is_some() && clock::now_millis() - file.asked_at < ABANDONED_AFTER;
        match request {
            Request::Wait { timeout, peek: false }
                if is_under_way && timeout.is_zero() && file.aim != CommandKind::Peek => {}
            Request::Wait { .. } if is_under_way => file.aim = request.kind(),
            _ => file = CallFile { aim: request.kind(), question: None, has_looked: false, ..file },
        }
        Self { file, was_tried }
    }

    /// The kind of the command that is under way.
    pub fn kind(&self) -> CommandKind {
        self.file.aim
    }

    /// Gives the call back if the model should be asked for it. If not, the model has had its chance, and the invocation
    /// gets a note of what went wrong.
    fn approve(&mut self, mut call: Value, invocation: &mut Invocation) -> Option<Value> {
        let problem = call.as_object_mut().and_then(|call| call.shift_remove("problem"));
        let tool = call["tool"].as_str().unwrap_or_default();
        if let Some(problem) = problem
            && self.was_tried
            && self.file.tool() == Some(tool)
        {
            invocation.read_problem = problem.as_str().map(Into::into);
            return None;
        }
        self.file.asks = if self.file.call.as_ref() == Some(&call) { self.file.asks + 1 } else { 1 };
        if self.file.asks > 1 {
            invocation.read_problem = Some(format!(
                "The transcript has no new call of {tool} with exactly the arguments given. No other call counts, nor a draft."
            ));
        }
        if self.file.asks <= MAX_REQUESTS { Some(call) } else { None }
    }

    /// How long to wait before a read is worth a turn of the model. The human needs time to answer, and a model that only
    /// waits must not spin.
    fn delay_before_read(&self, thread: &SessionThread) -> Duration {
        if !thread.inbox.ready.is_empty() || thread.status.is_closed() {
            return Duration::ZERO;
        }
        let gap = if thread.pace == Pace::Faster { 20_000 } else { 60_000 };
        Duration::from_millis((self.file.asked_at + gap - clock::now_millis()).clamp(0, gap).unsigned_abs())
    }
}

pub fn run(invocation: &mut Invocation, link: &Link, mut pending: PendingToolCall) -> Result<()> {
    let mut thread = invocation.lock_thread()?;
    if thread.is_new {
        return invocation.respond_without_thread();
    }
    if !thread.conversation.outbox.failures.is_empty() {
        // The post that failed may be this command's own, so the command must not report it as sent or as a question.
        if invocation.kind == CommandKind::Post {
            invocation.kind = CommandKind::Wait;
        }
        pending.file.question = None;
        pending.file.has_looked |= invocation.kind.listens();
    }

    let is_posting = invocation.tool_call.is_some();
    let mut read_call = None;
    match reader::read_thread(&mut thread, link) {
        Err(Failure::NeedsToolCall(_)) if pending.file.has_looked => {}
        Err(Failure::NeedsToolCall(call)) => read_call = Some(call),
        read => {
            // A read that was made before this command's post does not count as the command's own.
            pending.file.has_looked |= !is_posting;
            match read {
                Ok(stored) => invocation.note_stored(stored),
                Err(failure) => invocation.note_read_failure(failure),
            }
        }
    }
    if !is_posting && invocation.is_away()? {
        invocation.send_queued(&mut thread, link);
    }
    let time_left = |invocation: &Invocation| invocation.deadline.saturating_duration_since(Instant::now());
    if read_call.is_some() && invocation.tool_call.is_none() {
        let delay = pending.delay_before_read(&thread).min(time_left(invocation));
        drop(thread);
        sleep_while(delay, &|| invocation.is_away() == Ok(true));
        thread = invocation.lock_thread()?;
    }

    invocation.question = invocation.question.or(pending.file.question);
    let is_read_still_to_come = invocation.tool_call.is_some() && !pending.file.has_looked;
    let needed = invocation.tool_call.take().or(read_call);
    if let Some(call) = needed.and_then(|call| pending.approve(call, invocation)) {
        // If the count of requests cannot be saved, nothing would end the loop, so that is an error.
        let asked_at = clock::now_millis();
        CallFile { call: Some(call.clone()), asked_at, question: invocation.question, ..pending.file }
            .save(invocation)?;
        let timeout_seconds =
            if is_read_still_to_come { time_left(invocation).as_secs_f32().round() as u64 } else { 0 };
        let mut response = invocation.response(Outcome::Call, &thread, Some(link));
        response.tool_call = Some(ToolCallRequest { call, timeout_seconds });
        return invocation.print(&response);
    }

    let finished = CallFile { asked_at: pending.file.asked_at, ..CallFile::default() };
    if let Err(error) = finished.save(invocation) {
        invocation.problems.push(error.to_string());
    }
    if thread.is_missing_on_phone() && invocation.is_away()? {
        // The thread's first post failed, so having no reply means nothing.
        invocation.refusal = Some(Outcome::Closed);
    }
    invocation.respond(&mut thread, Some(link), false)?;
    let _ = thread.perform_actions(link);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_3faf305_loads_whole() {
        let text = include_str!("../../../tests/integration/msg/stored/3faf305/every_field/tool_call.json");
        assert_eq!(files::pretty_json(&serde_json::from_str::<CallFile>(text).unwrap()), text);
    }
}
