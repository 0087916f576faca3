//! A transcript's events, gathered into turns. [`Conversation::add`] takes them oldest first, and does no I/O.

use time::OffsetDateTime;

use super::message::{Decision, ModelMessage};
use crate::host_api::tool_call::{Approval, CallKind, ToolCall};
use crate::host_api::turn::{AfterLimit, Approvals, DeclinedBy, Failure, FailureCause, Origin, TurnEvent};

/// What is known of a session from the part of its transcript that was read. All text in it is untrusted.
#[derive(Debug, Clone, Default)]
pub struct Conversation {
    /// The turns, oldest first.
    pub turns: Vec<Turn>,
    /// The last turn's calls that have no result, oldest first.
    pub open_calls: Vec<OpenCall>,
    /// The approval that the last call asked for openly, while it has not been given.
    pub expected_approval: Option<ExpectedApproval>,
    pub approvals: Approvals,
    /// The ids of the subagents that were launched in the background and have not reported back.
    pub launched_subagents: Vec<String>,
    /// When the first error since the last successful request came.
    pub first_error_at: Option<OffsetDateTime>,
    /// Whether the host has left the session in good order.
    pub is_closed: bool,
    /// Whether the transcript goes on after the moment that was asked about.
    pub has_moved_on: bool,
    /// When the usage limit that is used up resets.
    limit_resets_at: Option<OffsetDateTime>,
    /// Whether the host has said that it will go on after that limit.
    will_continue: bool,
}

/// What happened from one prompt until the model stopped.
#[derive(Debug, Clone, Default)]
pub struct Turn {
    pub origin: Origin,
    /// `None` if its start lies further back than the transcript was read.
    #[cfg_attr(not(feature = "msg"), allow(dead_code))]
    pub began: Option<OffsetDateTime>,
    /// Whether it ran under `claude -p` or `codex exec`.
    pub is_headless: bool,
    pub end: TurnEnd,
    /// The time of its last prompt, words, call, result, error or interruption.
    pub at: Option<OffsetDateTime>,
    pub last_words: Option<ModelMessage>,
    /// The plan that its last words propose, as Markdown.
    pub proposed_plan: Option<String>,
    /// The text of its last call.
    pub last_step: Option<String>,
    /// Whether it did more than run `afkswitch msg`. Taking a subagent's report counts as work.
    pub did_work: bool,
    /// Whether it ran `afkswitch msg`, and so may have read replies from the phone.
    pub ran_msg: bool,
    /// What the brief may tell of it, in order.
    pub entries: Vec<Entry>,
    /// A slash command that started it. This becomes an entry only once the model answers, since it may be mistyped.
    command: Option<Entry>,
    has_prompt: bool,
    has_output: bool,
}

/// How far a turn has come.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum TurnEnd {
    #[default]
    MidTurn,
    /// The model has said words that end the turn, unless the host is still busy with it.
    Words,
    Over {
        has_subagents: bool,
    },
    Interrupted,
    Failed(Failure),
}

/// Something that happened in a turn.
#[derive(Debug, Clone)]
pub struct Entry {
    pub at: Option<OffsetDateTime>,
    pub kind: EntryKind,
}

/// What an [`Entry`] tells of.
#[derive(Debug, Clone)]
pub enum EntryKind {
    /// The human typed this.
    Typed(String),
    Decision(Decision),
    /// The model asked questions that do not block.
    Asked(ToolCall),
    /// afkswitch declined this call's dialog.
    Declined(ToolCall, DeclinedBy),
}

/// A call for which no result has been read.
#[derive(Debug, Clone)]
pub struct OpenCall {
    pub call: ToolCall,
    pub at: Option<OffsetDateTime>,
    /// Whether lines after it were left unread, so that it may have a result after all.
    pub is_in_doubt: bool,
}

/// An approval, and the time by which its dialog is open.
#[derive(Debug, Clone)]
pub struct ExpectedApproval {
    pub approval: Approval,
    pub opens_by: OffsetDateTime,
}

impl Turn {
    /// Whether the model has done nothing in it, not even failed or been interrupted.
    pub fn is_empty(&self) -> bool {
        !self.has_output
    }

    /// Whether it holds only a slash command, which may have been mistyped or answered by a hook.
    pub fn is_unanswered_command(&self) -> bool {
        self.is_empty() && (self.command.is_some() || self.origin == Origin::PresenceCommand)
    }

    fn advance(&mut self, end: TurnEnd, at: Option<OffsetDateTime>) {
        self.entries.extend(self.command.take());
        self.has_output = true;
        self.end = end;
        self.at = at;
    }

    /// Its last words, if it ended on them.
    pub fn closing_words(&self) -> Option<&ModelMessage> {
        if matches!(self.end, TurnEnd::Over { .. }) { self.last_words.as_ref() } else { None }
    }

    /// The last thing that the human typed in it.
    pub fn last_typed(&self) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| matches!(entry.kind, EntryKind::Typed(_)))
    }

    /// Whether its last words end on a question. A proposed plan is a dialog instead.
    pub fn asks(&self) -> bool {
        self.proposed_plan.is_none() && self.closing_words().is_some_and(|words| words.question.is_some())
    }
}

impl Conversation {
    /// The latest turn that ended on a question. A turn that only answers `/afk` or `/back` does not count.
    pub fn last_asking_turn(&self) -> Option<&Turn> {
        self.turns.iter().rfind(|turn| turn.asks() && (turn.did_work || turn.origin != Origin::PresenceCommand))
    }

    /// Takes the next event, and the time of its record.
    pub fn add(&mut self, event: TurnEvent, at: Option<OffsetDateTime>) {
        match event {
            TurnEvent::Started { origin, is_headless } => self.start_turn(origin, is_headless, at),
            TurnEvent::Prompt { origin, text } => self.add_prompt(origin, text, at),
            TurnEvent::Approvals(approvals) => self.approvals = approvals,
            TurnEvent::Said { text, may_be_last } => self.add_words(ModelMessage::parse(text), may_be_last, at),
            TurnEvent::Proposed(plan) => self.current_turn().proposed_plan = Some(plan),
            TurnEvent::Called(call) => self.add_call(call, at),
            TurnEvent::CommandFinished(command) => self.finish_command(&command, at),
            TurnEvent::Answered { id, declined } => self.add_result(&id, declined, at),
            TurnEvent::SubagentLaunched(id) => self.launched_subagents.push(id),
            TurnEvent::TaskEnded { id, is_subagent } => {
                let was_launched = self.launched_subagents.extract_if(.., |launched| *launched == id).count() > 0;
                self.current_turn().did_work |= is_subagent || was_launched;
            }
            TurnEvent::Failed(failure) => self.fail(failure, at),
            TurnEvent::LimitResetsAt(resets_at) => self.limit_resets_at = Some(resets_at),
            TurnEvent::WillContinue(will_continue) => {
                self.will_continue = will_continue;
                self.describe_limit();
            }
            TurnEvent::Interrupted => self.end_early(TurnEnd::Interrupted, at),
            TurnEvent::Over { has_subagents } => self.end_turn(has_subagents),
            TurnEvent::Closed => {
                self.is_closed = true;
                self.launched_subagents.clear();
            }
            TurnEvent::Gap => {
                self.expected_approval = None;
                for open in &mut self.open_calls {
                    open.is_in_doubt = true;
                }
            }
        }
    }

    /// Keeps the last `count` turns, the last one that asks, and the last one in which the human typed.
    pub fn forget_old_turns(&mut self, count: usize) {
        let asking = self.turns.iter().rposition(Turn::asks);
        let typed = self.turns.iter().rposition(|turn| turn.last_typed().is_some());
        let first_recent = self.turns.len().saturating_sub(count);
        let mut indices = 0..;
        self.turns.retain(|_| {
            let index = indices.next();
            index >= Some(first_recent) || index == asking || index == typed
        });
    }

    /// The last words of the last turn that has any.
    pub fn last_words(&self) -> Option<&ModelMessage> {
        self.turns.iter().rev().find_map(|turn| turn.last_words.as_ref())
    }

    /// The entries of all turns, in order.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.turns.iter().flat_map(|turn| &turn.entries)
    }

    /// The last turn. If its start was not read, this adds it.
    fn current_turn(&mut self) -> &mut Turn {
        if self.turns.is_empty() {
            self.turns.push(Turn { has_prompt: true, ..Turn::default() });
        }
        self.turns.last_mut().expect("there is a turn by now")
    }

    fn start_turn(&mut self, origin: Origin, is_headless: bool, at: Option<OffsetDateTime>) {
        if let Some(previous) = self.turns.last_mut() {
            match previous.end {
                TurnEnd::Words => previous.end = TurnEnd::Over { has_subagents: false },
                TurnEnd::MidTurn => previous.end = TurnEnd::Interrupted,
                _ => {}
            }
        }
        self.turns.push(Turn { origin, began: at, is_headless, at, ..Turn::default() });
        self.forget_calls();
        self.is_closed = false;
    }

    fn add_prompt(&mut self, mut origin: Origin, text: String, at: Option<OffsetDateTime>) {
        let turn = self.current_turn();
        if !turn.has_prompt && turn.is_empty() {
            // Only the start of a Codex turn tells a queued prompt from a typed one.
            if origin == Origin::Keyboard {
                origin = turn.origin;
            }
            turn.origin = origin;
        }
        turn.has_prompt = true;
        if origin != Origin::Keyboard {
            return;
        }
        if text.starts_with('/') && turn.is_empty() {
            turn.command = Some(Entry { at, kind: EntryKind::Typed(text) });
        } else {
            turn.entries.push(Entry { at, kind: EntryKind::Typed(text) });
        }
    }

    /// Notes that a request to the model has succeeded.
    fn add_output(&mut self, end: TurnEnd, at: Option<OffsetDateTime>) -> &mut Turn {
        self.first_error_at = None;
        self.limit_resets_at = None;
        self.will_continue = false;
        self.is_closed = false;
        let turn = self.current_turn();
        turn.proposed_plan = None;
        turn.advance(end, at);
        turn
    }

    fn add_words(&mut self, words: ModelMessage, may_be_last: bool, at: Option<OffsetDateTime>) {
        let turn = self.add_output(if may_be_last { TurnEnd::Words } else { TurnEnd::MidTurn }, at);
        let decisions = words.decisions.iter().cloned();
        turn.entries.extend(decisions.map(|decision| Entry { at, kind: EntryKind::Decision(decision) }));
        turn.last_words = Some(words);
    }

    fn add_call(&mut self, mut call: ToolCall, at: Option<OffsetDateTime>) {
        let turn = self.add_output(TurnEnd::MidTurn, at);
        match &call.kind {
            CallKind::Poll => call.text = turn.last_step.take().unwrap_or(call.text),
            CallKind::NonBlockingQuestions(_) => turn.entries.push(Entry { at, kind: EntryKind::Asked(call.clone()) }),
            _ => {}
        }
        turn.did_work |= call.is_work();
        turn.ran_msg |= call.runs_msg();
        turn.last_step = Some(call.text.clone());
        let is_first_open = self.open_calls.iter().all(|open| open.is_in_doubt);
        if call.kind != CallKind::Poll && (is_first_open || self.expected_approval.is_none()) {
            let expected =
                |(approval, at): (Approval, _)| ExpectedApproval { opens_by: at + approval.within, approval };
            self.expected_approval = call.approval.clone().zip(at).map(expected);
        }
        self.open_calls.push(OpenCall { call, at, is_in_doubt: false });
    }

    fn finish_command(&mut self, command: &str, at: Option<OffsetDateTime>) {
        let (Some(expected), Some(at)) = (&mut self.expected_approval, at) else { return };
        if expected.approval.follows.as_deref() == Some(command) {
            expected.opens_by = expected.opens_by.min(at + time::Duration::SECOND);
        } else if expected.approval.command == command {
            self.expected_approval = None;
        }
    }

    fn add_result(&mut self, id: &str, declined: Option<DeclinedBy>, at: Option<OffsetDateTime>) {
        let call = self.open_calls.extract_if(.., |open| open.call.id == id).last().map(|open| open.call);
        // No call gets a result while an approval is open, so one that was due by now has been given.
        if self.expected_approval.as_ref().is_some_and(|expected| Some(expected.opens_by) <= at) {
            self.expected_approval = None;
        }
        let turn = self.current_turn();
        if matches!(turn.end, TurnEnd::MidTurn | TurnEnd::Words) {
            turn.advance(TurnEnd::MidTurn, at);
        }
        if let Some(declined_by) = declined {
            let mut call = call.unwrap_or(ToolCall { id: id.into(), text: "a dialog".into(), ..ToolCall::default() });
            if let Some(approval) = call.approval.take() {
                call.text = approval.command;
            }
            turn.entries.push(Entry { at, kind: EntryKind::Declined(call, declined_by) });
        }
    }

    fn fail(&mut self, failure: Failure, at: Option<OffsetDateTime>) {
        self.first_error_at = self.first_error_at.or(at);
        if let FailureCause::UsageLimit { resets_at: Some(resets_at), .. } = failure.cause {
            // The host's promise to go on was about the limit that it had then.
            self.will_continue &= self.limit_resets_at == Some(resets_at);
            self.limit_resets_at = Some(resets_at);
        }
        self.end_early(TurnEnd::Failed(failure), at);
        self.describe_limit();
    }

    /// Completes the last turn's usage limit with what the records around it say.
    fn describe_limit(&mut self) {
        if let Some(Turn { end: TurnEnd::Failed(failure), .. }) = self.turns.last_mut()
            && let FailureCause::UsageLimit { resets_at, then } = &mut failure.cause
        {
            *resets_at = self.limit_resets_at;
            *then = if self.will_continue { AfterLimit::Continues } else { AfterLimit::Stays };
        }
    }

    fn end_early(&mut self, end: TurnEnd, at: Option<OffsetDateTime>) {
        self.current_turn().advance(end, at);
        self.forget_calls();
        self.is_closed = false;
    }

    fn end_turn(&mut self, has_subagents: bool) {
        // A turn in which the model did nothing, such as a compaction, leaves things as they were.
        self.turns.pop_if(|turn| turn.is_empty());
        if let Some(turn) = self.turns.last_mut()
            && !matches!(turn.end, TurnEnd::Failed(_) | TurnEnd::Interrupted)
        {
            turn.end = TurnEnd::Over { has_subagents };
        }
        self.forget_calls();
    }

    fn forget_calls(&mut self) {
        self.open_calls.clear();
        self.expected_approval = None;
    }
}
