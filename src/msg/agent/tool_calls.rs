//! The second half of a verb, where only the model reaches the transport. The verb stops at each call that it needs, and
//! the `wait` after that call takes it up again: first its posts, then one look, then the posts that the look caused.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::invocation::Invocation;
use super::outcome::{CommandKind, Outcome};
use super::request::Request;
use super::response::{Response, ToolCallRequest};
use crate::msg::protocol::inbox::Pace;
use crate::msg::protocol::signals::Input;
use crate::msg::protocol::types::{Failure, Millis};
use crate::msg::store::absence::sleep_while_away;
use crate::msg::store::locked::LockedThread;
use crate::msg::store::shelf::ThreadStore;
use crate::msg::tool_uses;
use crate::msg::transports::Link;
use crate::sys::clock;
use crate::sys::error::Result;
use crate::sys::files::{self, Mode};

/// How long a host gets to write a result to its transcript.
const LAG: Duration = Duration::from_secs(5);
/// A `wait` that comes later than this after a call is a verb of its own.
const ABANDONED: Millis = 120_000;
/// How often in a row one call is asked for.
const ASKS: u8 = 2;

/// What one verb leaves for the next. If it is lost, that costs a call.
#[derive(Default, Serialize, Deserialize)]
pub struct PendingToolCall {
    /// The call that was asked for, until the verb has answered.
    call: Option<Value>,
    asked_at: Millis,
    asks: u8,
    aim: CommandKind,
    question: Option<u32>,
    has_looked: bool,
    /// Whether its tool has been called since, with any arguments.
    #[serde(skip)]
    was_tried: bool,
}

impl PendingToolCall {
    /// Waits for the result of the call to be written. Only a `wait` goes on with what the last verb began.
    pub fn take(store: &ThreadStore, key: &str, verb: &Request) -> Self {
        let mut baton: Self = files::read_json(&store.path(key, "call")).ok().flatten().unwrap_or_default();
        if let Some(tool) = baton.call.as_ref().and_then(|call| call["tool"].as_str()) {
            let give_up = Instant::now() + LAG;
            loop {
                baton.was_tried = tool_uses::since(baton.asked_at, &[tool]).is_ok_and(|uses| !uses.is_empty());
                if baton.was_tried || Instant::now() > give_up {
                    break;
                }
                std::thread::sleep(Duration::from_millis(100));
            }
        }
        let is_under_way = baton.call.is_some() && clock::now_millis() - baton.asked_at < ABANDONED;
        match verb {
            Request::Wait { timeout, peek: false }
                if is_under_way && timeout.is_zero() && baton.aim != CommandKind::Peek =>
            {
                baton
            }
            Request::Wait { .. } if is_under_way => Self { aim: verb.aim(), ..baton },
            _ => Self { aim: verb.aim(), question: None, has_looked: false, ..baton },
        }
    }

    pub fn aim(&self) -> CommandKind {
        self.aim
    }

    /// Whether to ask for this call. If not, the model has had its chance, and the answer says what went wrong.
    fn ask(&mut self, mut call: Value, answer: &mut Response) -> Option<Value> {
        let problem = call.as_object_mut().and_then(|call| call.shift_remove("problem"));
        let tool = call["tool"].as_str().unwrap_or_default();
        let has_failed = self.was_tried && self.call.as_ref().is_some_and(|last| last["tool"] == tool);
        if let Some(problem) = problem.filter(|_| has_failed) {
            answer.read_problem = problem.as_str().map(Into::into);
            return None;
        }
        self.asks = if self.call.as_ref() == Some(&call) { self.asks + 1 } else { 1 };
        if self.asks > 1 {
            answer.read_problem = Some(format!(
                "The transcript has no new call of {tool} with exactly the arguments given. No other call counts, nor a draft."
            ));
        }
        (self.asks <= ASKS).then_some(call)
    }

    fn save(&self, errand: &Invocation) -> Result<()> {
        files::write(&errand.store.path(&errand.caller.key, "call"), files::pretty_json(self).as_bytes(), Mode::Private)
    }
}

pub fn run(errand: &mut Invocation, link: &Link, mut answer: Response, mut baton: PendingToolCall) -> Result<()> {
    let thread = errand.desk()?.thread;
    if !thread.news().failures.is_empty() {
        // The post that failed may be this verb's own, which is then neither sent nor a question.
        (errand.aim, baton.question) =
            (if errand.aim == CommandKind::Post { CommandKind::Wait } else { errand.aim }, None);
        baton.has_looked |= errand.aim.listens();
    }
    let mut desk = errand.desk()?.with(link);
    if desk.is_new {
        return errand.output.give(&Response::bare(Outcome::Unopened));
    }
    let is_posting = answer.call.is_some();
    let mut look = None;
    match desk.read() {
        Err(Failure::NeedsCall(call)) => look = Some(call).filter(|_| !baton.has_looked),
        // A look that was made before this verb's post does not count as its own.
        read => {
            baton.has_looked |= !is_posting;
            errand.note_read(read, &mut answer);
        }
    }
    if !is_posting && desk.is_linked() && errand.is_away()? {
        answer.flush(&mut desk);
    }
    if look.is_some() && answer.call.is_none() {
        let due = Instant::now() + pause(&desk, &baton);
        drop(desk);
        sleep_while_away(&errand.store.dir, due.min(errand.deadline))?;
        desk = errand.desk()?.with(link);
    }
    answer.question = answer.question.or(baton.question);
    let is_look_ahead = answer.call.is_some() && !baton.has_looked;
    if let Some(call) = answer.call.take().or(look).and_then(|call| baton.ask(call, &mut answer)) {
        // Without the count of asks, nothing would end the loop.
        PendingToolCall { call: Some(call.clone()), asked_at: clock::now_millis(), question: answer.question, ..baton }
            .save(errand)?;
        let left = errand.deadline.saturating_duration_since(Instant::now());
        answer.step = Some(ToolCallRequest {
            call,
            timeout_s: if is_look_ahead { left.as_secs_f32().round() as u64 } else { 0 },
        });
        return errand.give(&desk, &mut answer, Outcome::Call);
    }
    answer.problems.extend(
        PendingToolCall { asked_at: baton.asked_at, ..PendingToolCall::default() }
            .save(errand)
            .err()
            .map(|it| it.to_string()),
    );
    if desk.thread.root().is_none() && !desk.thread.has_unsent() && errand.is_away()? {
        // Its first post failed, so silence means nothing.
        answer.outcome = Some(Outcome::Closed);
    }
    errand.hand_over(&mut desk, &mut answer, false)?;
    let _ = desk.run(Input::Tidy);
    Ok(())
}

/// Until a look is worth a turn: the human needs time to answer, and a model that only waits must not spin.
fn pause(desk: &LockedThread, baton: &PendingToolCall) -> Duration {
    let (news, gap) = (desk.thread.news(), if desk.thread.pace() == Pace::Faster { 20_000 } else { 60_000 });
    let is_idle = news.replies.is_empty() && !desk.thread.status().is_over();
    Duration::from_millis(if is_idle {
        (baton.asked_at + gap - clock::now_millis()).clamp(0, gap).unsigned_abs()
    } else {
        0
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_3faf305_loads_whole() {
        let text = include_str!(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/integration/msg/stored/3faf305/every_field/tool_call.json"
        ));
        assert_eq!(files::pretty_json(&serde_json::from_str::<PendingToolCall>(text).unwrap()), text);
    }
}
