//! A thread's posts: those that wait to go out, and those that the phone has.
//!
//! Posts go out in order, one at a time. An attempt is saved before it is made. So if the first post has a `tried_at`,
//! nobody knows whether it arrived: it is *in doubt*, and the next attempt looks for it before it is sent again.

use std::collections::VecDeque;

use serde_json::Value;

use super::absence::AbsenceState;
use super::format;
use super::ids::MessageId;
use super::types::{BestEffortAction, Destination, Failure, Millis, Outgoing, Post, Posted};
use crate::sys::error::{Error, ErrorCode};
use crate::sys::text;

/// How many posts are remembered, so that a quote of one can be recognized.
const REMEMBERED_POSTS: usize = 200;
/// How many characters of a post a reply to it carries.
const START_CHARACTERS: usize = 200;
const REMEMBERED_HEADERS: usize = 5;
/// How long a post whose confirmation was lost gets to show up, before we believe that it never will.
pub const ARRIVAL_TIME: Millis = 3000;
/// How often a post that may have arrived is sent again.
pub const MAX_BLIND_REPEATS: u8 = 3;
/// How often a post is sent again when the service can be read, and shows that the post never arrives.
const MAX_REPEATS: u8 = 20;
const FAILURE_NOTICE_END: &str = "See it at the keyboard.";
const REPEAT_NOTE: &str = "\n(Sent again, in case the first try did not arrive.)";

/// What a post is for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// It introduces a session's thread.
    Header,
    /// It holds words that the agent chose to post.
    Milestone,
    /// It is the question with this number, or a part of it.
    Question(u32),
    /// It holds afkswitch's own words, which are of no use once the absence is over.
    Notice,
    /// It is a notice that invites a reply, such as the report of a dialog.
    Alert,
}

/// Who is waiting to hear what becomes of a queued post. This is never stored.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Author {
    /// Nobody is. Its author was told that it is queued, so no error takes it back.
    Earlier,
    /// It was queued earlier, and the running command has asked for the same post again.
    Repeating,
    /// The running command queued it, and takes it back if it fails.
    ThisCommand,
}

/// A post that has not been confirmed yet.
#[derive(Debug, Clone, PartialEq)]
pub struct QueuedPost {
    pub post: Post,
    pub role: Role,
    /// When an attempt was made whose result is not known.
    pub tried_at: Option<Millis>,
    /// How often it has been sent again after an attempt whose result was not known.
    pub repeats: u8,
    pub author: Author,
    /// The id of the watch's report that it comes from or, in the main chat, of the message that it answers.
    pub about: Option<String>,
    /// Once it has arrived, a plain reply no longer answers a question with a lower number than this. An alert without
    /// this overtakes every question.
    pub overtakes_below: Option<u32>,
}

/// A post that the phone has.
#[derive(Debug, Clone, PartialEq)]
pub struct SentPost {
    pub id: MessageId,
    pub role: Role,
    /// Its first characters. They are not known of a post that an older release sent.
    pub start: Option<String>,
    pub about: Option<String>,
}

/// A thread's posts.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outbox {
    pub queue: VecDeque<QueuedPost>,
    /// Why the first queued post has not gone out.
    pub delay: Option<String>,
    pub sent: VecDeque<SentPost>,
    /// The last few headers, however many posts have come since.
    pub headers: VecDeque<MessageId>,
    pub actions: Vec<BestEffortAction>,
    /// What to tell the agent of posts that were reported as queued, and then failed for good.
    pub failures: Vec<String>,
}

/// What a transport is asked to do for the first queued post.
#[derive(Debug, Clone, PartialEq)]
pub enum Attempt {
    Send(Outgoing),
    /// The post is in doubt, so the transport looks for it.
    Find(Outgoing),
}

/// What the transport answered to an [`Attempt`].
#[derive(Debug, Clone, PartialEq)]
pub enum AttemptResult {
    Sent(Result<Posted, Failure>),
    Found(Result<Option<Posted>, Failure>),
}

/// What an attempt has settled about the first queued post.
pub(super) enum Fate {
    /// It arrived, and has left the queue.
    Arrived {
        queued: QueuedPost,
        posted: Posted,
    },
    /// It did not arrive, and can be sent again at once.
    NotFound,
    /// It may have arrived, and will be sent again with a note that says so.
    Repeated(QueuedPost),
    /// It has left the queue without a confirmation.
    Dropped {
        queued: QueuedPost,
        error: Error,
        may_have_arrived: bool,
    },
    Delayed,
    NeedsToolCall(Value),
    ThreadGone,
    Blocked(Error),
}

impl Role {
    /// Whether a plain reply that follows such a post may be meant for it.
    pub fn invites_reply(self) -> bool {
        matches!(self, Self::Question(_) | Self::Alert)
    }

    fn is_from_afkswitch(self) -> bool {
        matches!(self, Self::Notice | Self::Alert)
    }
}

impl SentPost {
    pub fn new(id: MessageId, role: Role, post: &Post) -> Self {
        Self { start: Some(post.text.chars().take(START_CHARACTERS).collect()), ..Self::unknown(id, role) }
    }

    /// A post whose words are not known.
    pub fn unknown(id: MessageId, role: Role) -> Self {
        Self { id, role, start: None, about: None }
    }
}

impl QueuedPost {
    pub fn new(post: Post, role: Role, author: Author) -> Self {
        Self { post, role, tried_at: None, repeats: 0, author, about: None, overtakes_below: None }
    }

    pub(super) fn about(self, report: &str) -> Self {
        Self { about: Some(report.into()), ..self }
    }

    pub(super) fn overtaking_below(self, number: u32) -> Self {
        Self { overtakes_below: Some(number), ..self }
    }

    pub(super) fn is_failure_notice(&self) -> bool {
        self.post.text.ends_with(FAILURE_NOTICE_END)
    }
}

impl Outbox {
    pub fn has_queued(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Whether a question, or a post about a dialog or a failure, is queued.
    pub fn has_urgent(&self) -> bool {
        let is_call_for_help = |queued: &QueuedPost| queued.role == Role::Alert && queued.overtakes_below.is_none();
        self.queue.iter().any(|queued| matches!(queued.role, Role::Question(_)) || is_call_for_help(queued))
    }

    /// The post that is on its way, or whose fate is not known.
    pub fn in_doubt(&self) -> Option<&QueuedPost> {
        self.queue.front().filter(|queued| queued.tried_at.is_some())
    }

    /// Whether a post that invites a reply is in doubt. Until that is settled, no reply can be matched to a question.
    pub fn has_question_in_doubt(&self) -> bool {
        self.in_doubt().is_some_and(|queued| queued.role.invites_reply())
    }

    pub fn sent_ids(&self) -> impl Iterator<Item = &MessageId> {
        self.sent.iter().map(|sent| &sent.id)
    }

    pub fn find_sent(&self, id: &MessageId) -> Option<&SentPost> {
        self.sent.iter().find(|sent| sent.id == *id)
    }

    /// The posts that the phone showed when that message was written, the latest first.
    pub fn sent_before(&self, id: &MessageId) -> impl Iterator<Item = &SentPost> {
        let id = id.clone();
        self.sent.iter().rev().filter(move |sent| sent.id < id)
    }

    pub fn last_sent_id(&self) -> Option<&MessageId> {
        self.sent.back().map(|sent| &sent.id)
    }

    pub fn record_sent(&mut self, sent: SentPost) {
        if sent.role == Role::Header {
            remember(&mut self.headers, sent.id.clone(), REMEMBERED_HEADERS);
        }
        remember(&mut self.sent, sent, REMEMBERED_POSTS);
    }

    pub(super) fn add(&mut self, posts: Vec<Post>, role: Role, author: Author) {
        self.queue.extend(posts.into_iter().map(|post| QueuedPost::new(post, role, author)));
    }

    /// Queues words of afkswitch's own, with no notification.
    pub(super) fn add_notice(&mut self, text: &str) {
        self.add(format::posts(text, false), Role::Notice, Author::Earlier);
    }

    /// Tells the phone of a post that was refused, in fixed words that will not be refused for the same reason.
    pub(super) fn add_failure_notice(&mut self, refused: &QueuedPost, label: &str, error: &Error) {
        if !refused.is_failure_notice() {
            let text = format!("{label}: a post could not be sent, because {}. {FAILURE_NOTICE_END}", error.what);
            let role = if refused.role.invites_reply() { Role::Alert } else { Role::Notice };
            for post in format::posts(&text, refused.post.notify).into_iter().rev() {
                self.queue.push_front(QueuedPost::new(post, role, Author::Earlier));
            }
        }
    }

    /// If these posts are the agent's latest words and are still queued, the running command adopts them, and this
    /// returns true. The same words after other words are a new post.
    pub(super) fn adopt_repeat(&mut self, posts: &[Post]) -> bool {
        match self.queue.iter_mut().rfind(|queued| !queued.role.is_from_afkswitch()) {
            Some(latest) if Some(&latest.post) == posts.last() => {
                latest.author = Author::Repeating;
                true
            }
            _ => false,
        }
    }

    /// Queues the removal of a post's buttons. A long text is several posts, and the last has the buttons.
    pub(super) fn remove_buttons(&mut self, is_part: impl Fn(&SentPost) -> bool) {
        if let Some(last_part) = self.sent.iter().rfind(|sent| is_part(sent)) {
            self.actions.push(BestEffortAction::RemoveButtons(last_part.id.clone()));
        }
    }

    /// Drops the queued notices after a return. One that is in doubt stays until its fate is known.
    pub(super) fn drop_notices(&mut self) {
        self.queue.retain(|queued| queued.tried_at.is_some() || !queued.role.is_from_afkswitch());
    }

    /// Forgets all that was posted, for a thread that starts again on the phone.
    pub(super) fn forget_sent(&mut self) {
        self.sent.clear();
        self.headers.clear();
        self.actions.clear();
        self.clear_doubt();
    }

    pub(super) fn clear_doubt(&mut self) {
        if let Some(first) = self.queue.front_mut() {
            first.tried_at = None;
        }
    }

    /// Puts the first queued post in doubt, and says what to do for it. Unless `may_send`, that is only ever a search.
    pub(super) fn start_attempt(&mut self, to: Destination, may_send: bool, now: Millis) -> Option<Attempt> {
        self.delay = None;
        let after = self.last_sent_id().cloned();
        let first = self.queue.front_mut()?;
        let was_tried = first.tried_at.is_some();
        if !was_tried && !may_send {
            return None;
        }
        let mut post = first.post.clone();
        if let Destination::NewThread { tag, .. } = &to {
            post.text += &format!(" #{tag}");
        }
        let outgoing = Outgoing { post, to, after, tried_at: *first.tried_at.get_or_insert(now) };
        Some(if was_tried { Attempt::Find(outgoing) } else { Attempt::Send(outgoing) })
    }

    /// Applies the transport's answer to the first queued post.
    pub(super) fn finish_attempt(&mut self, result: AttemptResult, absence: &mut AbsenceState, now: Millis) -> Fate {
        let Some(tried_at) = self.in_doubt().and_then(|queued| queued.tried_at) else { return Fate::Delayed };
        let last_change_of_presence = absence.ended.unwrap_or(absence.began).min(now);
        match result {
            AttemptResult::Sent(Ok(posted)) => self.confirm(posted, true, absence),
            // A post that is found only now may be from the absence before this one.
            AttemptResult::Found(Ok(Some(posted))) => self.confirm(posted, tried_at >= absence.began, absence),
            AttemptResult::Found(Ok(None)) if (0..ARRIVAL_TIME).contains(&(now - tried_at)) => {
                self.fail(Failure::Later("the last try may still arrive".into()))
            }
            AttemptResult::Found(Ok(None)) => self.prepare_to_send_again(),
            // The model never made the call, and the human has come back since, so the post may no longer be wanted.
            AttemptResult::Found(Err(Failure::NeedsToolCall(_))) if tried_at < last_change_of_presence => {
                self.clear_doubt();
                Fate::NotFound
            }
            AttemptResult::Found(Err(failure)) => self.fail(failure),
            AttemptResult::Sent(Err(failure)) => {
                if !matches!(failure, Failure::InDoubt(_) | Failure::NeedsToolCall(_)) {
                    self.clear_doubt();
                }
                self.fail(failure)
            }
        }
    }

    fn confirm(&mut self, posted: Posted, is_from_this_absence: bool, absence: &mut AbsenceState) -> Fate {
        if is_from_this_absence && absence.first_post.is_none() {
            absence.first_post = Some(posted.id.clone());
        }
        let queued = self.take_first();
        self.record_sent(SentPost {
            about: queued.about.clone(),
            ..SentPost::new(posted.id.clone(), queued.role, &queued.post)
        });
        Fate::Arrived { queued, posted }
    }

    fn prepare_to_send_again(&mut self) -> Fate {
        let queued = self.take_first();
        let repeats = queued.repeats.saturating_add(1);
        // A notice of a failed post is never given up, or the phone would stay silent about both.
        let is_hopeless = repeats > MAX_REPEATS && !queued.is_failure_notice();
        self.queue.push_front(QueuedPost { tried_at: None, repeats, ..queued });
        if is_hopeless {
            let what = format!("the service lost this post {repeats} times");
            return self.drop_first(Error::new(ErrorCode::SendFailed, what, "Send it in other words."), false);
        }
        Fate::NotFound
    }

    fn fail(&mut self, failure: Failure) -> Fate {
        match failure {
            Failure::Later(why) | Failure::InDoubt(why) => {
                self.delay = Some(why);
                Fate::Delayed
            }
            Failure::Untraceable if self.in_doubt().is_some_and(|first| first.repeats >= MAX_BLIND_REPEATS) => {
                let what = format!("a post was sent {} times, and never confirmed", MAX_BLIND_REPEATS + 1);
                self.drop_first(
                    Error::new(ErrorCode::Unconfirmed, what, "It may have arrived, so do not send it again."),
                    true,
                )
            }
            Failure::Untraceable => {
                let mut queued = self.take_first();
                if !queued.post.text.ends_with(REPEAT_NOTE) {
                    queued.post.text += REPEAT_NOTE;
                }
                // The human may have seen the first copy, so no later error takes this post back.
                let first_try = queued.clone();
                self.queue.push_front(QueuedPost {
                    tried_at: None,
                    repeats: queued.repeats + 1,
                    author: Author::Earlier,
                    ..queued
                });
                Fate::Repeated(first_try)
            }
            Failure::Refused(error) => self.drop_first(error, false),
            Failure::Unknowable(error) => self.drop_first(error, true),
            Failure::Blocked(error) => Fate::Blocked(error),
            Failure::NeedsToolCall(call) => Fate::NeedsToolCall(call),
            Failure::ThreadGone => Fate::ThreadGone,
        }
    }

    fn drop_first(&mut self, error: Error, may_have_arrived: bool) -> Fate {
        let queued = self.take_first();
        if queued.author == Author::Earlier {
            let start = text::one_line(&queued.post.text, 80);
            self.failures.push(format!("About the earlier post {start:?}: {error}"));
        }
        Fate::Dropped { queued, error, may_have_arrived }
    }

    fn take_first(&mut self) -> QueuedPost {
        self.queue.pop_front().expect("an attempt is only finished while its post is first in the queue")
    }
}

/// Adds an item to a list that keeps only its last `limit` items.
pub(super) fn remember<T>(list: &mut VecDeque<T>, item: T, limit: usize) {
    list.push_back(item);
    list.drain(..list.len().saturating_sub(limit));
}
