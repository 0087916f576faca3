//! A session's thread, or the main chat: what is stored, and what can be asked of it. Only `step` changes it.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::format;
use super::inbox::{Inbox, News, Pace, Reply, ReplyKind};
use super::outbox::{Author, Outbox, Role};
use super::questions::{Question, Questions};
use super::signals::Inbound;
use super::types::{Cursor, Message, MessageId, Millis};

const BACKOFF_S: [u64; 5] = [60, 90, 270, 900, 1800];
/// After this long an unread reply is rung a second time, and after twice as long the phone is told why.
const RING_AGAIN: Millis = 30_000;

/// A new field needs a value for the files that lack it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub(super) transport: String,
    /// Only ever compared with the config's. Nothing is sent to it.
    pub(super) recipient: String,
    /// `None` for the main chat.
    pub(super) label: Option<String>,
    pub(super) task: Option<String>,
    /// Ends the first post, so that it can be found if its confirmation is lost.
    pub(super) tag: String,
    pub(super) root: Option<MessageId>,
    pub(super) cursor: Cursor,
    pub(super) stay: AbsenceState,
    pub(super) status: Status,
    /// Empty waits since the last reply.
    pub(super) backoff: usize,
    pub(super) pace: Pace,
    pub(super) questions: Questions,
    pub(super) outbox: Outbox,
    /// Read, and not yet judged or, in the main chat, routed.
    pub(super) letters: VecDeque<Inbound>,
    pub(super) inbox: Inbox,
    /// The last reply for which the phone was asked "which question?", and the questions that it may mean.
    pub(super) unsure: Option<(String, Vec<u32>)>,
    /// The last messages taken from the main chat, since a kill can forward one again.
    pub(super) forwarded: VecDeque<MessageId>,
    /// In the main chat: the last posts of afkswitch's that were read back.
    pub(super) echoes: VecDeque<Message>,
    /// The agent's last five posts, shortened, and when the last was made.
    pub(super) log: VecDeque<String>,
    pub(super) logged_at: Millis,
    /// The watch's last reports.
    pub(super) reported: VecDeque<String>,
    /// The latest `pause` or `resume`, since the thread and the main chat are not read in one order.
    pub(super) steered: MessageId,
    /// This run of the program has started it over once, which must not become a loop.
    #[serde(skip)]
    pub(super) has_restarted: bool,
}

/// The thread's part in the last absence that it saw.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct AbsenceState {
    pub absence: String,
    pub began: Millis,
    pub ended: Option<Millis>,
    /// When the absence before it ended.
    pub last_return: Option<Millis>,
    pub first_post: Option<MessageId>,
    /// Whether a header has been queued.
    pub is_announced: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Open,
    Paused,
    /// By the session, which may post again.
    Closed,
    /// By the human. Only `open` posts again in that absence.
    Ended,
}

impl Status {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Closed | Self::Ended)
    }
}

impl Thread {
    /// Its first input must be `Move`.
    pub fn new(label: Option<String>) -> Self {
        Self { label, ..Self::default() }
    }

    /// The main chat of a transport without threads, read as far as `thread` had read it.
    pub fn main_chat_after(thread: &Self) -> Self {
        let cursor = Cursor { after: thread.root.clone().unwrap_or_default(), seen: thread.cursor.seen.clone() };
        let (transport, recipient, stay) = (thread.transport.clone(), thread.recipient.clone(), thread.stay.clone());
        Self { transport, recipient, cursor, stay, ..Self::default() }
    }

    pub fn transport(&self) -> &str {
        &self.transport
    }

    pub fn recipient(&self) -> &str {
        &self.recipient
    }

    pub fn label(&self) -> &str {
        self.label.as_deref().unwrap_or("main chat")
    }

    pub fn task(&self) -> Option<&str> {
        self.task.as_deref()
    }

    pub fn root(&self) -> Option<&MessageId> {
        self.root.as_ref()
    }

    pub fn cursor(&self) -> &Cursor {
        &self.cursor
    }

    pub fn status(&self) -> Status {
        self.status
    }

    pub fn pace(&self) -> Pace {
        self.pace
    }

    pub fn began(&self) -> Millis {
        self.stay.began
    }

    /// The last absence that it took part in, by that absence's `since`.
    pub fn absence(&self) -> &str {
        &self.stay.absence
    }

    pub fn has_seen_return(&self) -> bool {
        self.stay.ended.is_some()
    }

    pub fn delay(&self) -> Option<&str> {
        self.outbox.delay.as_deref()
    }

    pub fn has_unsent(&self) -> bool {
        !self.outbox.unsent.is_empty()
    }

    /// Whether a post is on its way, or in doubt.
    pub fn is_sending(&self) -> bool {
        self.outbox.unsent.front().is_some_and(|unsent| unsent.tried_at.is_some())
    }

    pub fn has_chores(&self) -> bool {
        !self.outbox.chores.is_empty()
    }

    pub fn has_posted(&self, mark: &MessageId) -> bool {
        self.root.as_ref() == Some(mark) || self.outbox.role_of(mark).is_some()
    }

    pub fn posts(&self) -> impl Iterator<Item = &MessageId> {
        self.outbox.posted.iter().map(|(mark, _)| mark)
    }

    pub fn has_reported(&self, id: &str) -> bool {
        self.reported.iter().any(|known| known == id)
    }

    /// In a session's thread these wait for a post in doubt, and in the main chat for `route`.
    pub fn letters(&self) -> impl Iterator<Item = &Inbound> {
        self.letters.iter()
    }

    pub fn open_numbers(&self) -> Vec<u32> {
        self.questions.open().map(|question| question.number).collect()
    }

    /// The number of the last question in these words.
    pub fn number_of(&self, text: &str) -> Option<u32> {
        self.questions.list.iter().rfind(|question| question.text() == text).map(|question| question.number)
    }

    /// What the agent asked in the thread's last absence, and got no answer to.
    pub fn unanswered(&self) -> impl Iterator<Item = &Question> {
        let is_unanswered = |asked: &&Question| asked.closed.is_none() && !asked.is_stale && !asked.is_last_words;
        self.questions.list.iter().filter(is_unanswered)
    }

    /// The words of all that no agent has been given.
    pub fn unread(&self) -> Vec<&str> {
        self.unread_since(Millis::MIN)
    }

    pub fn unread_since(&self, since: Millis) -> Vec<&str> {
        let unjudged = self.letters.iter().map(|letter| (&*letter.message.text, letter.message.at));
        let all = self.inbox.unread().map(|reply| (&*reply.text, reply.at)).chain(unjudged);
        all.filter_map(|(text, at)| (at >= since).then_some(text)).collect()
    }

    /// What a reply answers never changes. Whether it is older than the open question does.
    pub fn news(&self) -> News {
        let mut news = self.inbox.news.clone();
        for Reply { mark, at, before_question, kind, .. } in &mut news.replies {
            let is_text = *kind == ReplyKind::Text;
            let is_later = |open: &Question| !open.is_before(mark) || open.presumed_at.is_some_and(|then| *at < then);
            *before_question |= is_text && self.questions.open().any(is_later);
        }
        news
    }

    /// What the session's bell should hold. It changes with each new reply, and once more if that stays unread.
    pub fn ring(&self, now: Millis) -> Option<String> {
        let since = self.inbox.waiting_since?;
        Some(format!("{}.{}", self.inbox.serial, u8::from(now - since >= RING_AGAIN)))
    }

    pub fn has_rung(&self, ring: &str) -> bool {
        self.inbox.rung == ring
    }

    pub fn is_overdue(&self, now: Millis) -> bool {
        !self.inbox.is_explained && self.inbox.waiting_since.is_some_and(|since| now - since >= 2 * RING_AGAIN)
    }

    pub fn next_wake_s(&self) -> u64 {
        let last = BACKOFF_S.len() - 1;
        BACKOFF_S[if self.pace == Pace::Slower { last } else { self.backoff.saturating_sub(1).min(last) }]
    }

    /// By marks where they tell, since the phone's clock is not ours.
    pub(super) fn is_from_before(&self, message: &Message) -> bool {
        message.at < self.stay.began && self.stay.first_post.as_ref().is_none_or(|first| message.mark < *first)
    }

    /// What to say to a tap on an unknown post, if that can be the first try of a question that was sent again.
    pub(super) fn lost_tap(&self) -> Option<&'static str> {
        let is_repeated = self.questions.open().any(|question| question.presumed_at.is_some());
        is_repeated.then_some(
            "That tap did not count. Tap the later copy of the question, or type your answer after its number.",
        )
    }

    pub(super) fn last_header_before(&self, mark: &MessageId) -> Option<&MessageId> {
        self.outbox.headers.iter().rfind(|header| *header < mark)
    }

    pub(super) fn aside(&mut self, text: &str) {
        self.outbox.queue(format::posts(text, false), Role::Aside, Author::Earlier);
    }
}
