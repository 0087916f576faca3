//! The Slack transport: one thread per session, in a direct message.

mod api;
pub mod ids;
pub mod message;
mod rate_limit;
pub mod setup;
pub mod text;

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use self::api::Api;
use self::message::SlackMessage;
use super::config::Config;
use super::interface::{ChatBatch, FollowedThread, IN_LINE, Kind, Scope, Transport};
use crate::msg::protocol::phone_command::spaced;
use crate::msg::protocol::types::{
    BestEffortAction, Cursor, Failure, Message, MessageId, Outgoing, Posted, Source, To,
};
use crate::sys::error::Result;

pub static KIND: Kind = Kind {
    name: "slack",
    file: "slack.json",
    is_exclusive: false,
    is_direct: true,
    connect,
    flags: setup::flags,
    set_up: setup::set_up,
    no_reply: "If Slack does not let you reply, allow messages on your app's App Home page",
};

struct Slack {
    api: Api,
    user: String,
    channel: String,
    host: Option<String>,
}

fn connect(config: &Config) -> Result<Box<dyn Transport>> {
    Ok(Box::new(Slack {
        user: config.required("user_id", ids::USER, ids::user)?,
        channel: config.required("channel_id", ids::CHANNEL, |typed| ids::id(typed, "DCG"))?,
        host: config.optional("workspace_host", "a host name, such as acme.slack.com", ids::host)?,
        api: Api::new(config)?,
    }))
}

impl Slack {
    /// The messages after `oldest`, oldest first, in a thread or else in the DM itself. A thread's parent is always there.
    fn after(&self, thread: Option<&MessageId>, oldest: &str) -> Result<Vec<SlackMessage>, Failure> {
        let method = if thread.is_some() { "conversations.replies" } else { "conversations.history" };
        let (mut messages, mut page) = (Vec::<SlackMessage>::new(), String::new());
        loop {
            let mut form = vec![("channel", &*self.channel), ("oldest", oldest), ("limit", "999")];
            form.extend(thread.map(|thread| ("ts", &**thread)));
            form.extend((!page.is_empty()).then_some(("cursor", &*page)));
            let body = self.api.call(method, &form)?;
            let read = Vec::deserialize(&body["messages"]);
            messages.extend::<Vec<_>>(read.map_err(|_| Failure::Later("Slack's answer held no messages".into()))?);
            match body["response_metadata"]["next_cursor"].as_str() {
                Some(next) if !next.is_empty() && next != page => page = next.into(),
                _ => break,
            }
            self.take_turn(IN_LINE)?;
        }
        messages.retain(|message| *message.ts > *oldest || Some(&message.ts) == thread);
        messages.sort_by(|a, b| a.ts.cmp(&b.ts));
        messages.dedup_by(|a, b| a.ts == b.ts);
        Ok(messages)
    }

    /// With a user token our posts come from the human's account, and only the sentinel tells them apart.
    fn is_human(&self, wire: &SlackMessage) -> bool {
        wire.is_by(&self.user) && (self.api.is_bot() || !wire.has_sentinel())
    }

    fn is_ours(&self, wire: &SlackMessage) -> bool {
        wire.has_sentinel() && !self.is_human(wire)
    }

    fn is_dm(&self) -> bool {
        self.channel.starts_with('D')
    }
}

/// Whether the parent shows anything but what was read and what we posted since. The cursor keeps how many were read.
fn is_stirred(thread: &FollowedThread, parent: &SlackMessage) -> bool {
    let read = thread.cursor.after.as_str().max(&thread.root);
    let counted = thread.cursor.seen.first().map_or(Some(0), |count| count.parse::<usize>().ok());
    let known = counted.map(|counted| counted + thread.posts.iter().filter(|post| ***post > *read).count());
    let Some(latest) = &parent.latest_reply else {
        return parent.reply_count.map_or(parent.thread_ts.is_some(), |count| Some(count) != known);
    };
    **latest > *read && !(thread.posts.contains(latest) && known.is_some() && known == parent.reply_count)
}

impl Transport for Slack {
    /// The manifest has no scope to read a channel, and a post whose replies cannot be read is worse than none.
    fn check(&self) -> Result<(), Failure> {
        self.take_turn(IN_LINE)?;
        self.api.call("conversations.history", &[("channel", &self.channel), ("limit", "1")]).map(drop)
    }

    fn send(&self, Outgoing { post, to, after, .. }: &Outgoing) -> Result<Posted, Failure> {
        if !self.is_dm() && after.is_empty() {
            self.check().map_err(|failure| match failure {
                Failure::InDoubt(why) => Failure::Later(why),
                other => other,
            })?;
        }
        let (lead, rest) = if post.rings { text::around_mention(&post.text) } else { (&*post.text, "") };
        let mention = if post.rings { format!("<@{}> ", self.user) } else { String::new() };
        let words = format!("{}{mention}{}", text::escape(lead), text::escape(rest));
        let mut form =
            vec![("channel", &*self.channel), ("text", &words), ("unfurl_links", "false"), ("unfurl_media", "false")];
        // A mention is itself markup. Where markup would eat the stars of `rm *.o *.a`, rich text keeps them.
        let parts = [
            json!({"type": "text", "text": lead}),
            json!({"type": "user", "user_id": self.user}),
            json!({"type": "text", "text": format!(" {rest}")}),
        ];
        let blocks =
            json!([{"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": parts}]}]).to_string();
        match post.rings {
            true if post.text.contains(['*', '_', '~', '`']) => form.push(("blocks", &blocks)),
            true => {}
            false => form.push(("mrkdwn", "false")),
        }
        if let To::Thread { root, .. } = to {
            form.push(("thread_ts", root));
        }
        let posted = self.api.call("chat.postMessage", &form)?;
        let mark = posted["ts"].as_str().ok_or_else(|| Failure::InDoubt("Slack's answer named no message".into()))?;
        Ok(MessageId::from(mark).into())
    }

    /// Posts go out one at a time, so in a thread any post of ours after the last confirmed one is the lost one.
    fn find(&self, Outgoing { post, to, after, tried_at }: &Outgoing) -> Result<Option<Posted>, Failure> {
        self.take_turn(IN_LINE)?;
        // An hour back, in case this machine's clock is ahead of Slack's.
        let recently = message::mark(tried_at - 3_600_000).max(after.clone());
        let start =
            |text: &str| spaced(&text.replace(&format!("@{}", self.user), "")).chars().take(24).collect::<String>();
        let read = match to {
            To::Thread { root, .. } => self.after(Some(root), after.max(root))?,
            _ => self.after(None, &recently)?,
        };
        let is_it = |wire: &SlackMessage| match to {
            To::Thread { root, .. } => wire.ts != *root,
            To::NewThread { tag, .. } => wire.words().ends_with(tag),
            To::MainChat => start(&wire.words()) == start(&post.text),
        };
        Ok(read.into_iter().find(|wire| self.is_ours(wire) && is_it(wire)).map(|wire| wire.ts.into()))
    }

    fn read_thread(&self, root: &MessageId, cursor: &mut Cursor) -> Result<Vec<Message>, Failure> {
        let (parent, replies): (Vec<_>, Vec<_>) =
            self.after(Some(root), root.max(&cursor.after))?.into_iter().partition(|wire| wire.ts == *root);
        cursor.seen = Vec::from_iter(parent.first().and_then(|parent| Some(parent.reply_count?.to_string())));
        replies.last().inspect(|last| cursor.after.clone_from(&last.ts));
        Ok(replies.iter().filter(|wire| self.is_human(wire)).filter_map(|wire| wire.message(Source::Typed)).collect())
    }

    /// One call shows the DM and, by each parent's `latest_reply`, which threads are worth a call of their own.
    fn read_chat(&self, scope: &Scope, cursor: &mut Cursor) -> Result<ChatBatch, Failure> {
        let start = if cursor.after.is_empty() { message::mark(scope.since) } else { cursor.after.clone() };
        let roots = scope.threads.iter().map(|thread| message::just_before(&thread.root));
        let oldest = roots.chain([message::mark(scope.since), start.clone()]).min().unwrap_or_default();
        let mut history = self.after(None, &oldest)?;
        history.retain(|wire| wire.thread_ts.as_ref().is_none_or(|parent| *parent == wire.ts));

        // In a channel the human also talks to other people.
        let bot = history
            .iter()
            .find(|wire| scope.posts.contains(&wire.ts) || scope.threads.iter().any(|it| it.root == wire.ts));
        let mention = bot.and_then(|ours| Some(format!("<@{}>", ours.user.as_ref()?)));
        let is_for_us = |wire: &SlackMessage| {
            self.is_human(wire)
                && (self.is_dm() || mention.as_ref().is_some_and(|mention| wire.text.starts_with(mention)))
        };
        let newest = history.iter().flat_map(|wire| [Some(&wire.ts), wire.latest_reply.as_ref()]).flatten().max();
        let newest = newest.unwrap_or(&start).max(&start);
        let mut messages = Vec::new();
        for wire in &history {
            let source = if self.is_ours(wire) { Some(Source::Ours) } else { is_for_us(wire).then_some(Source::Typed) };
            messages.extend(source.filter(|_| wire.ts > start).and_then(|source| wire.message(source)));
            // Any other thread is a session's, perhaps on another machine.
            let is_chats = is_for_us(wire) || scope.posts.contains(&wire.ts);
            if is_chats && wire.latest_reply.as_ref().is_some_and(|latest| *latest > start) {
                self.take_turn(IN_LINE)?;
                let under = self.after(Some(&wire.ts), &start)?.into_iter();
                let new = under.filter(|reply| reply.ts != wire.ts && reply.ts <= *newest && self.is_human(reply));
                let quoting = |message| Message { quotes: Some(wire.ts.clone()), ..message };
                messages.extend(new.filter_map(|reply| reply.message(Source::Typed)).map(quoting));
            }
        }
        messages.sort_by(|a, b| a.mark.cmp(&b.mark));
        cursor.after.clone_from(newest);
        let may_have_news = |thread: &&FollowedThread| {
            history.iter().find(|wire| wire.ts == thread.root).is_none_or(|parent| is_stirred(thread, parent))
        };
        Ok(ChatBatch {
            messages,
            stirred: scope.threads.iter().filter(may_have_news).map(|it| it.root.clone()).collect(),
        })
    }

    fn book_read(&self, is_urgent: bool, within: Duration) -> Option<Duration> {
        self.api.limiter.book_read(is_urgent, within)
    }

    /// An app made before the manifest had `reactions:write` gives no receipts.
    fn tidy(&self, chore: &BestEffortAction) {
        if let BestEffortAction::Receipt(mark) = chore {
            let _ =
                self.api.call("reactions.add", &[("channel", &self.channel), ("timestamp", mark), ("name", "eyes")]);
        }
    }

    fn recipient(&self) -> &str {
        &self.channel
    }

    fn thread_url(&self, root: &MessageId) -> Option<String> {
        Some(format!("https://{}/archives/{}/p{}", self.host.as_ref()?, self.channel, root.replace('.', "")))
    }
}
