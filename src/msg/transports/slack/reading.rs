//! Reading Slack's direct message and its threads.
//!
//! A cursor's `after` is the `ts` of the newest message that was read. In a thread, the first entry of `seen` is the number
//! of replies that the thread had then. Any further entries are the replies of a read that was cut short between its
//! pages, as JSON. They are handed over only with the rest, because a "no" may be on the next page.

use std::sync::PoisonError;

use serde::Deserialize;
use serde_json::json;

use super::Slack;
use super::message::{self, SlackMessage};
use crate::msg::protocol::ids::{MessageId, ThreadId};
use crate::msg::protocol::types::{Cursor, Failure, Message, Source};
use crate::msg::transports::interface::{ChatBatch, FollowedThread, Scope};

impl Slack {
    pub(super) fn read_replies(&self, thread: &ThreadId, cursor: &mut Cursor) -> Result<Vec<Message>, Failure> {
        let root = thread.as_str();
        let mut all: Vec<SlackMessage> =
            cursor.seen.iter().skip(1).flat_map(|json| serde_json::from_str(json)).collect();
        let oldest = all.last().map_or(root.max(&cursor.after), |last| &last.ts).to_owned();
        self.api.limiter.wait_for_read()?;
        let fetched = self.fetch_pages(Some(root), &oldest, &mut all);
        let (parent, replies): (Vec<_>, Vec<_>) = all.into_iter().partition(|message| message.ts == root);
        if let Err(failure) = fetched {
            if !replies.is_empty() {
                let count = cursor.seen.first().cloned().unwrap_or_default();
                cursor.seen = [count].into_iter().chain(replies.iter().map(|reply| json!(reply).to_string())).collect();
            }
            return Err(failure);
        }
        cursor.seen = Vec::from_iter(parent.first().and_then(|parent| Some(parent.reply_count?.to_string())));
        if let Some(last) = replies.last() {
            cursor.after = last.ts.clone();
        }
        let source = |reply: &SlackMessage| {
            if self.is_ours(reply) { Some(Source::Ours) } else { self.is_human(reply).then_some(Source::Typed) }
        };
        Ok(self.in_our_time(replies.iter().filter_map(|reply| reply.to_message(source(reply)?)).collect()))
    }

    /// One call shows the direct message and, by each parent's `latest_reply`, which threads need a call of their own.
    pub(super) fn read_direct_message(&self, scope: &Scope, cursor: &mut Cursor) -> Result<ChatBatch, Failure> {
        // A new cursor looks an hour further back, since only the answer tells how far our clock is from Slack's.
        let read_from =
            if cursor.after.is_empty() { message::ts_at(scope.since - 3_600_000) } else { cursor.after.clone() };
        let mut old_threads = self.old_threads.lock().unwrap_or_else(PoisonError::into_inner);
        let nearby: Vec<_> = scope.threads.iter().filter(|thread| !old_threads.contains(&thread.id)).collect();
        let parents = nearby.iter().map(|thread| message::just_before(thread.id.as_str()));
        let oldest =
            parents.chain([read_from, message::just_before(&self.absence_start(scope))]).min().unwrap_or_default();
        let mut history = self.messages_after(None, &oldest)?;
        let absence_start = self.absence_start(scope);
        let start = if cursor.after.is_empty() { message::just_before(&absence_start) } else { cursor.after.clone() };
        history.retain(|message| message.thread_ts.as_ref().is_none_or(|parent| *parent == message.ts));

        let all_times = history.iter().flat_map(|message| [Some(&message.ts), message.latest_reply.as_ref()]);
        let newest = all_times.flatten().max().unwrap_or(&start).max(&start);
        let mention = self.mention_of_us(&history, scope);
        let mut messages = Vec::new();
        for entry in &history {
            // In a channel the human also talks to other people.
            let is_for_us = self.is_human(entry)
                && (self.is_dm() || mention.as_ref().is_some_and(|mention| entry.text.starts_with(mention)));
            if entry.ts > start && self.is_ours(entry) {
                messages.extend(entry.to_message(Source::Ours));
            } else if entry.ts > start && is_for_us {
                messages.extend(entry.to_message(Source::Typed));
            }
            // Any other thread belongs to a session, perhaps on another machine.
            let is_part_of_main_chat = is_for_us || scope.posts.contains(&entry.id());
            if is_part_of_main_chat && entry.latest_reply.as_ref().is_some_and(|latest| *latest > start) {
                messages.extend(self.replies_under(entry, &start, newest)?);
            }
        }
        messages.sort_by(|a, b| a.id.cmp(&b.id));
        // The cursor is only ever the id of a real message, because a time by our own clock could hide later messages.
        if *newest > start {
            cursor.after = newest.clone();
        }

        let may_have_news = |thread: &&&FollowedThread| {
            let parent = history.iter().find(|message| message.ts == thread.id.as_str());
            parent.is_none_or(|parent| shows_news(thread, parent))
        };
        let mut updated_threads: Vec<_> = nearby.iter().filter(may_have_news).map(|thread| thread.id.clone()).collect();
        updated_threads.extend(old_threads.take_due(scope, &absence_start));
        old_threads.note_distant(&nearby, &history, &absence_start);
        Ok(ChatBatch { messages: self.in_our_time(messages), updated_threads })
    }

    /// The `ts` at which the absence began, by Slack's clock.
    fn absence_start(&self, scope: &Scope) -> String {
        let by_clock = message::ts_at(scope.since - self.api.http.clock_lead() + 1);
        scope.first_post.as_ref().map_or(by_clock.clone(), |post| by_clock.min(post.to_string()))
    }

    /// The protocol compares a message's time with times by this machine's clock.
    fn in_our_time(&self, mut messages: Vec<Message>) -> Vec<Message> {
        for message in &mut messages {
            message.at += self.api.http.clock_lead();
        }
        messages
    }

    /// The messages after `oldest`, oldest first, in a thread or else in the direct message itself. A thread's parent is
    /// always among them. It is the caller's job to wait for the rate limit.
    pub(super) fn messages_after(&self, thread: Option<&str>, oldest: &str) -> Result<Vec<SlackMessage>, Failure> {
        let mut messages = Vec::new();
        self.fetch_pages(thread, oldest, &mut messages)?;
        Ok(messages)
    }

    /// Adds those messages to `messages` page by page, so that the caller keeps the pages that came before a failure.
    fn fetch_pages(&self, thread: Option<&str>, oldest: &str, messages: &mut Vec<SlackMessage>) -> Result<(), Failure> {
        let method = if thread.is_some() { "conversations.replies" } else { "conversations.history" };
        let mut page = String::new();
        loop {
            let mut form = vec![("channel", &*self.channel), ("oldest", oldest), ("limit", "999")];
            form.push(("include_all_metadata", "true"));
            form.extend(thread.map(|thread| ("ts", thread)));
            if !page.is_empty() {
                form.push(("cursor", &page));
            }
            let body = self.api.read(method, &form)?;
            let read = Vec::<SlackMessage>::deserialize(&body["messages"]);
            let read = read.map_err(|_| Failure::Later("Slack's answer held no messages".into()))?;
            messages.extend(read.into_iter().filter(|message| *message.ts > *oldest || Some(&*message.ts) == thread));
            messages.sort_by(|a, b| a.ts.cmp(&b.ts));
            messages.dedup_by(|a, b| a.ts == b.ts);
            match body["response_metadata"]["next_cursor"].as_str() {
                Some(next) if !next.is_empty() && next != page => page = next.into(),
                _ => return Ok(()),
            }
            self.api.limiter.wait_for_read()?;
        }
    }

    /// The human's replies under a message of the main chat. Each counts as a quote of that message.
    fn replies_under(&self, parent: &SlackMessage, after: &str, until: &str) -> Result<Vec<Message>, Failure> {
        self.api.limiter.wait_for_read()?;
        let replies = self.messages_after(Some(&parent.ts), after)?;
        let new = replies.iter().filter(|reply| reply.ts != parent.ts && *reply.ts <= *until && self.is_human(reply));
        let quoting_parent = |message| Message { quotes: Some(parent.id()), ..message };
        Ok(new.filter_map(|reply| reply.to_message(Source::Typed)).map(quoting_parent).collect())
    }

    /// How a message mentions the account that we post from, if one of our posts shows which that is.
    fn mention_of_us(&self, history: &[SlackMessage], scope: &Scope) -> Option<String> {
        let is_our_post = |message: &&SlackMessage| {
            scope.posts.contains(&message.id()) || scope.threads.iter().any(|thread| thread.id.as_str() == message.ts)
        };
        Some(format!("<@{}>", history.iter().find(is_our_post)?.user.as_ref()?))
    }
}

/// Whether a thread's parent shows any reply beyond those that were read and those that we have posted since.
fn shows_news(thread: &FollowedThread, parent: &SlackMessage) -> bool {
    let read_until = thread.cursor.after.as_str().max(thread.id.as_str());
    let read_count = thread.cursor.seen.first().map_or(Some(0), |count| count.parse::<usize>().ok());
    let posted_since = thread.posts.iter().filter(|post| post.as_str() > read_until).count();
    let known_count = read_count.map(|count| count + posted_since);
    let Some(latest) = &parent.latest_reply else {
        return parent.reply_count.map_or(parent.thread_ts.is_some(), |count| Some(count) != known_count);
    };
    let is_all_ours =
        thread.posts.contains(&MessageId::new(latest)) && known_count.is_some() && known_count == parent.reply_count;
    **latest > *read_until && !is_all_ours
}
