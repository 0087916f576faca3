//! One session's thread on the phone.
//!
//! This file has its state and what can be asked of it. The changes are grouped by who causes them: the agent's commands
//! in `agent.rs`, the human's messages in `replies.rs`, `commands.rs` and `edits.rs`, the watch in `reports.rs`,
//! `turns.rs` and `dialogs.rs`, and the results of posting in `sending.rs`.

mod agent;
mod commands;
mod dialogs;
mod edits;
mod replies;
mod reports;
mod sending;
mod turns;

use std::collections::VecDeque;

use camino::Utf8PathBuf;

use super::absence::Context;
use super::conversation::{Conversation, Progress, Thread};
use super::dialog::{Dialog, DialogState};
use super::format;
use super::ids::{AbsenceId, MessageId, ThreadId};
use super::inbox::{Inbox, Pace, Reply, ReplyKind};
use super::outbox::{Attempt, AttemptResult, Role};
use super::questions::{Origin, Posting, Question, Questions};
use super::report::FullText;
use super::types::{Address, Millis};

/// How long a session with no watch sleeps after its first empty wait, its second, and so on, in seconds.
const SLEEP_SECONDS: [u64; 5] = [60, 90, 270, 900, 1800];
/// After this long a session with an unread reply is woken again. After twice as long the phone is told of the delay.
/// A clock that is set back must not put either off, so a difference in either direction counts.
const WAKE_AGAIN_AFTER: Millis = 30_000;

/// One session's conversation with the human.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SessionThread {
    pub conversation: Conversation,
    pub owner: Owner,
    /// The session's worktree and branch.
    pub label: String,
    /// The name that its posts show, if that is not the label without its branch.
    pub short_label: Option<String>,
    /// Whether the watch has seen its session end.
    pub has_ended: bool,
    /// Whether the phone module runs in its session.
    pub has_module: bool,
    pub task: Option<String>,
    /// What the transport calls this thread, once its first post has arrived.
    pub id: Option<ThreadId>,
    pub status: Status,
    /// Whether a header has been queued in the current absence.
    pub has_header: bool,
    pub questions: Questions,
    pub inbox: Inbox,
    /// The last reply for which the phone was asked "Which question?".
    pub unsure: Option<UnsureReply>,
    /// The last messages that came from the main chat. A kill can make the main chat forward one again.
    pub forwarded: VecDeque<MessageId>,
    /// The latest `pause` or `resume`. The thread and the main chat are not read in one order, so an older one can
    /// come after it.
    pub last_pause_or_resume: MessageId,
    /// The last five posts by the agent or about it, shortened.
    pub log: VecDeque<String>,
    /// All the words of the latest of those, and its time.
    pub last_logged: String,
    pub logged_at: Millis,
    pub full_texts: VecDeque<FullText>,
    pub dialogs: VecDeque<Dialog>,
    /// When the watch last reported the end of a turn.
    pub turn_reported_at: Millis,
    /// When the human said `stop`. The phone module ends a turn that began before that.
    pub stopped_at: Option<Millis>,
    /// How many waits in a row have brought no reply.
    pub empty_waits: usize,
    pub pace: Pace,
    /// Whether the thread was started over since it was loaded, which must not become a loop. This is never stored.
    pub has_started_over: bool,
}

/// The session that a thread belongs to.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Owner {
    /// The host's id for the session, where the host has one.
    pub session: Option<String>,
    pub pid: Option<i32>,
    pub worktree: Utf8PathBuf,
    /// The ids of the sessions that had this thread before.
    pub former: Vec<String>,
}

/// Whether a thread is in use.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Status {
    #[default]
    Open,
    Paused,
    /// The session closed it, and may post again.
    Closed,
    /// The human closed it. Only `open` posts again in that absence.
    Ended,
}

/// A reply that may be meant for any of several questions. A question's number alone then says which.
#[derive(Debug, Clone, PartialEq)]
pub struct UnsureReply {
    pub text: String,
    pub candidates: Vec<u32>,
}

impl Status {
    pub fn is_closed(self) -> bool {
        matches!(self, Self::Closed | Self::Ended)
    }
}

impl SessionThread {
    /// A thread that is on no transport until `move_to` puts it on one.
    pub fn new(label: &str) -> Self {
        Self { label: label.into(), ..Self::default() }
    }

    /// The session's name in every post.
    pub fn name(&self) -> String {
        self.short_label.clone().unwrap_or_else(|| format::name(&self.label))
    }

    pub fn set_labels(&mut self, label: &str, short_label: &str) {
        self.label = label.into();
        self.short_label = (short_label != format::name(label)).then(|| short_label.into());
    }

    pub fn address(&self) -> &Address {
        &self.conversation.address
    }

    /// The last absence that it took part in.
    pub fn absence_id(&self) -> &AbsenceId {
        &self.conversation.absence.id
    }

    pub fn has_seen_return(&self) -> bool {
        self.conversation.absence.ended.is_some()
    }

    pub fn has_queued(&self) -> bool {
        self.conversation.outbox.has_queued()
    }

    pub fn has_posted(&self, id: &MessageId) -> bool {
        let is_first_post = self.id.as_ref().is_some_and(|thread| thread.as_str() == id.as_str());
        is_first_post || self.conversation.outbox.find_sent(id).is_some()
    }

    pub fn is_stale(&self, reply: &Reply) -> bool {
        self.conversation.is_stale(&reply.absence)
    }

    /// What the agent asked in the thread's last absence, and got no answer to.
    pub fn unanswered(&self) -> impl Iterator<Item = &Question> {
        self.questions.list.iter().filter(|question| {
            question.answered_by().is_none()
                && question.origin == Origin::Asked
                && !self.conversation.is_stale(&question.absence)
        })
    }

    /// The text of each message that the agent has not been given and that the human should know of, with its absence.
    /// Of the commands, those are a `stop` and a `pause` that still stands.
    pub fn undelivered(&self) -> Vec<(&str, Millis, &AbsenceId)> {
        let is_wanted = |reply: &&Reply| match reply.kind {
            ReplyKind::Text | ReplyKind::Switch | ReplyKind::Stop => true,
            ReplyKind::Pause => self.status == Status::Paused,
            ReplyKind::Resume | ReplyKind::End => false,
        };
        let replies = self.inbox.unread().filter(is_wanted).map(|reply| (&*reply.text, reply.at, &reply.absence));
        let pending = self.conversation.pending.iter().map(|it| (&*it.message.text, it.message.at, &it.absence));
        let mut all: Vec<_> = replies.chain(pending).collect();
        all.dedup_by_key(|(text, _, absence)| (*text, *absence));
        all
    }

    /// The replies for the agent's next command. What a reply answers never changes, but whether it is older than an
    /// open question does, so that is worked out here.
    pub fn replies(&self) -> Vec<Reply> {
        let mut replies = self.inbox.ready.clone();
        for reply in replies.iter_mut().filter(|reply| reply.kind == ReplyKind::Text) {
            let may_be_later = |question: &Question| match question.posting {
                Posting::MaybePosted { since, .. } if reply.at < since => true,
                _ => !question.is_before(&reply.id),
            };
            reply.before_question |= self.questions.open().any(may_be_later);
        }
        replies
    }

    /// Marks the replies that were written before the turn which ended at `asked_at` had asked its closing question.
    pub fn mark_before_closing_question(&self, replies: &mut [Reply], asked_at: Millis) {
        let question = self.question_made_from(asked_at);
        for reply in replies.iter_mut().filter(|reply| reply.kind == ReplyKind::Text) {
            // Ids are surer than clocks, if the question was posted.
            reply.before_question |= question.map_or(reply.at < asked_at, |question| !question.is_before(&reply.id));
        }
    }

    /// What the session's unread flag should hold. It changes with each new reply, and once more if that stays unread.
    pub fn unread_flag(&self, now: Millis) -> Option<String> {
        let since = self.inbox.unread_since?;
        if self.has_seen_return() {
            return None;
        }
        Some(format!("{}.{}", self.inbox.serial, u8::from((now - since).abs() >= WAKE_AGAIN_AFTER)))
    }

    /// Whether a pause waits to be heard at the session's next step, without waking the session for it.
    pub fn has_quiet_pause(&self) -> bool {
        let is_pause = |reply: &Reply| reply.kind == ReplyKind::Pause && !self.is_stale(reply);
        !self.has_seen_return() && self.inbox.unread_since.is_none() && self.inbox.ready.iter().any(is_pause)
    }

    /// Whether a reply has been unread for so long that the phone should be told why.
    pub fn is_reply_overdue(&self, now: Millis) -> bool {
        let is_late = |since: Millis| self.has_ended || (now - since).abs() >= 2 * WAKE_AGAIN_AFTER;
        self.inbox.unread_since.is_some_and(is_late) && !self.inbox.is_delay_explained
    }

    /// How long the session should sleep before it looks for replies again, when no watch listens.
    pub fn sleep_seconds(&self) -> u64 {
        let last = SLEEP_SECONDS.len() - 1;
        let index = if self.pace == Pace::Slower { last } else { self.empty_waits.saturating_sub(1).min(last) };
        SLEEP_SECONDS[index]
    }

    /// Gives the thread to a session, and remembers the one that had it.
    pub fn set_owner(&mut self, owner: &Owner) {
        let mut former = std::mem::take(&mut self.owner.former);
        if self.owner.session != owner.session {
            former.extend(self.owner.session.take());
        }
        self.owner = Owner { former, ..owner.clone() };
    }

    fn release_held(&mut self, now: Millis) {
        self.inbox.release_held(&self.conversation.absence.id, now);
    }

    fn expire_question(&mut self, number: u32, at: Millis) {
        let Some(question) = self.questions.get_mut(number) else { return };
        if question.is_open() && !question.ask.options.is_empty() {
            self.conversation.outbox.remove_buttons(|sent| sent.role == Role::Question(number));
        }
        question.expire(at);
    }

    fn end_absence(&mut self, expires_at: Millis, now: Millis) {
        for number in self.questions.list.iter().map(|question| question.number).collect::<Vec<_>>() {
            self.expire_question(number, expires_at);
        }
        self.close_dialogs();
        self.release_held(now);
        self.conversation.outbox.drop_notices();
    }

    fn begin_absence(&mut self, previous: &AbsenceId) {
        self.status = if self.status.is_closed() { Status::Closed } else { Status::Open };
        self.has_header = false;
        self.empty_waits = 0;
        self.unsure = None;
        self.inbox.stop_waking();
        self.inbox.delivered.clear();
        self.full_texts.clear();
        self.stopped_at = None;
        for dialog in &mut self.dialogs {
            dialog.state = DialogState::Closed;
            dialog.call.clear();
        }
        // Two absences that begin in the same second have the same id.
        if previous == self.absence_id() {
            let questions = self.questions.list.iter_mut().map(|question| &mut question.absence);
            let replies = self.inbox.ready.iter_mut().map(|reply| &mut reply.absence);
            let pending = self.conversation.pending.iter_mut().map(|inbound| &mut inbound.absence);
            for absence in questions.chain(replies).chain(pending) {
                *absence = AbsenceId::earlier();
            }
        }
    }
}

impl Thread for SessionThread {
    fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    fn follow_presence(&mut self, context: &Context) {
        if let Some(expires_at) = self.conversation.absence.notice_return(context) {
            self.end_absence(expires_at, context.now);
        }
        if let Some(previous) = self.conversation.absence.notice_departure(context) {
            self.begin_absence(&previous);
        }
        self.match_pending(context);
    }

    fn next_attempt(&mut self, context: &Context) -> Option<Attempt> {
        self.start_sending(context)
    }

    fn finish_attempt(&mut self, result: AttemptResult, context: &Context) -> Progress {
        let progress = self.apply_result(result, context);
        self.match_pending(context);
        progress
    }
}
