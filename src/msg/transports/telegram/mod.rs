//! The Telegram transport. A session's thread is a topic where the bot has them, and otherwise its posts in the one chat.
//! Not verified against Telegram itself.

mod bot;
mod inbox;
mod poller;
mod setup;
mod update;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use self::bot::Bot;
use self::inbox::{InboxContent, StoredUpdate, mark};
use self::poller::Poller;
use super::config::Config;
use super::interface::{ChatBatch, Kind, Scope, Transport};
use crate::msg::protocol::format::{self, SENTINEL};
use crate::msg::protocol::types::{
    BestEffortAction, Cursor, Failure, Message, MessageId, Millis, Outgoing, Post, Posted, To,
};
use crate::sys::error::{Error, Result};
use crate::sys::{clock, text};

pub static KIND: Kind = Kind {
    name: "telegram",
    file: "telegram.json",
    is_exclusive: false,
    is_direct: true,
    connect,
    flags: setup::flags,
    set_up: setup::set_up,
    no_reply: "If you did reply, another program or machine takes this bot's messages: stop it",
};

/// How long a post whose answer was lost gets to arrive, before it is sent again.
const SETTLE: Millis = 3000;
const HOW_TO_REPLY: &str = "\nThis chat has no threads: to reach this session, reply to one of its posts.";

struct Telegram {
    poller: Arc<Poller>,
    /// Names the bot too, since each bot's chat has message ids of its own.
    recipient: String,
}

fn connect(config: &Config) -> Result<Box<dyn Transport>> {
    let (pair, bot) = (setup::paired(config)?, Bot::new(config)?);
    let recipient = format!("{}@{}", pair.chat, bot.id);
    Ok(Box::new(Telegram { poller: Arc::new(Poller::new(bot, pair)), recipient }))
}

/// The topic that a thread's root names. Without topics, a root is the mark of a post.
fn topic_of(root: &str) -> Option<i64> {
    root.strip_prefix("topic ")?.parse().ok()
}

/// The serial of the last arrival that was read.
fn position(cursor: &Cursor) -> Option<Millis> {
    cursor.after.strip_prefix("serial ")?.parse().ok()
}

/// In a shared chat, a post must show whose it is. A header and a question already do.
fn signed(text: &str, label: &str) -> String {
    let (name, body) = (format::name(label), text.strip_prefix(SENTINEL).unwrap_or(text));
    let rest = body.strip_prefix(' ').and_then(|body| body.strip_prefix(label).or(body.strip_prefix(&name)));
    match rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\n', ':'])) {
        true => text.into(),
        false => format!("{SENTINEL} [{}]{body}", text::one_line(&name, 80)),
    }
}

impl Telegram {
    fn bot(&self) -> &Bot {
        &self.poller.bot
    }

    fn call(&self, method: &str, mut arguments: Value) -> Result<Value, Failure> {
        arguments["chat_id"] = self.poller.pair.chat.into();
        self.bot().call(method, arguments)
    }

    /// With no `parse_mode`, text stays text.
    fn post(&self, post: &Post, words: &str, topic: Option<i64>) -> Result<MessageId, Failure> {
        let mut arguments =
            json!({"text": words, "disable_notification": !post.rings, "link_preview_options": {"is_disabled": true}});
        topic.inspect(|&topic| arguments["message_thread_id"] = topic.into());
        if !post.options.is_empty() {
            let row = |(index, option): (usize, &String)| json!([{"text": text::one_line(option, 60), "callback_data": index.to_string()}]);
            let rows: Vec<_> = post.options.iter().enumerate().take(100).map(row).collect();
            arguments["reply_markup"] = json!({"inline_keyboard": rows});
        }
        let sent = self.call("sendMessage", arguments).inspect_err(|failure| {
            if *failure == Failure::ThreadGone {
                let _ = self.bot().inbox.edit(|content, _| content.topics.retain(|(_, id)| Some(*id) != topic));
            }
        })?;
        let id = sent["message_id"].as_i64().ok_or_else(|| Failure::InDoubt("Telegram named no message".into()))?;
        let _ = self.bot().inbox.edit(|content, _| content.newest_id = content.newest_id.max(id));
        Ok(mark(id))
    }

    /// The one that an earlier try made for this thread, or else a new one. `None` if the bot has no topics.
    fn topic(&self, label: &str, tag: &str) -> Result<Option<i64>, Failure> {
        if let Some((_, topic)) = self.bot().inbox.read()?.topics.iter().rfind(|(known, _)| known == tag) {
            return Ok(Some(*topic));
        }
        let topic = match self.call("createForumTopic", json!({"name": text::one_line(label, 128)})) {
            Err(Failure::Refused(_)) => None,
            Err(Failure::InDoubt(why)) => return Err(Failure::Later(why)),
            made => made?["message_thread_id"].as_i64(),
        };
        let _ = topic.map(|topic| self.bot().inbox.edit(|content, _| content.topics.push((tag.into(), topic))));
        Ok(topic)
    }

    /// Typing outside every topic can start one. An answer belongs where the human has just written.
    fn answer(&self, post: &Post) -> Result<MessageId, Failure> {
        let (content, lately) = (self.bot().inbox.read()?, clock::now_millis() - 60_000);
        let last = self.after(&content, lately).filter(|update| !content.is_in_our_topic(update)).last();
        match self.post(post, &post.text, last.and_then(|update| update.topic)) {
            Err(Failure::ThreadGone) => self.post(post, &post.text, None),
            posted => posted,
        }
    }

    fn after<'s>(&self, content: &'s InboxContent, serial: Millis) -> impl Iterator<Item = &'s StoredUpdate> {
        content.arrivals.iter().filter(move |update| update.serial > serial && update.chat == self.poller.pair.chat)
    }

    /// Ends a read. A poll that failed keeps back nothing that is stored, but it never passes for silence.
    fn advance(&self, cursor: &mut Cursor, content: &InboxContent, has_news: bool) -> Result<(), Failure> {
        self.poller.trouble().filter(|_| !has_news).map_or(Ok(()), Err)?;
        cursor.after = format!("serial {}", content.serial);
        Ok(())
    }
}

impl Transport for Telegram {
    /// "Typing" is the one thing that a blocked bot is refused and that leaves nothing in the chat.
    fn check(&self) -> Result<(), Failure> {
        self.bot().check_webhook()?;
        self.call("sendChatAction", json!({"action": "typing"})).map(drop)
    }

    fn send(&self, Outgoing { post, to, .. }: &Outgoing) -> Result<Posted, Failure> {
        match to {
            To::MainChat => self.answer(post).map(Posted::from),
            To::Thread { label, root } => match topic_of(root) {
                None => self.post(post, &signed(&post.text, label), None).map(Posted::from),
                topic => self.post(post, &post.text, topic).map(Posted::from),
            },
            To::NewThread { label, tag } => {
                // Nothing here can be found by its tag.
                let words = post.text.strip_suffix(&format!(" #{tag}")).unwrap_or(&post.text);
                let topic = self.topic(label, tag)?;
                let words = if topic.is_some() { words.into() } else { signed(words, label) + HOW_TO_REPLY };
                Ok(Posted { mark: self.post(post, &words, topic)?, root: topic.map(|topic| format!("topic {topic}")) })
            }
        }
    }

    /// A bot cannot read its own posts. The repeat waits until Telegram answers, so that an outage makes only one.
    fn find(&self, outgoing: &Outgoing) -> Result<Option<Posted>, Failure> {
        if (0..SETTLE).contains(&(clock::now_millis() - outgoing.tried_at)) {
            return Err(Failure::Later("the last try may still arrive".into()));
        }
        self.bot().call("getMe", json!({})).map_err(|failure| match failure {
            Failure::Blocked(_) => failure,
            _ => Failure::Later(Error::from(failure).what),
        })?;
        Err(Failure::Untraceable)
    }

    fn read_thread(&self, root: &MessageId, cursor: &mut Cursor) -> Result<Vec<Message>, Failure> {
        let Some(topic) = topic_of(root) else { return Ok(Vec::new()) };
        let content = self.bot().inbox.read()?;
        let new = self.after(&content, position(cursor).unwrap_or(0)).filter(|update| update.topic == Some(topic));
        let messages: Vec<_> = new.map(|update| update.message.clone()).collect();
        self.advance(cursor, &content, !messages.is_empty())?;
        Ok(messages)
    }

    /// A topic that is no session's is part of the main chat.
    fn read_chat(&self, scope: &Scope, cursor: &mut Cursor) -> Result<ChatBatch, Failure> {
        let content = self.bot().inbox.read()?;
        let (mut topics, mut stirred) = (Vec::new(), Vec::new());
        for (topic, thread) in scope.threads.iter().filter_map(|thread| Some((topic_of(&thread.root)?, thread))) {
            let mut new = self.after(&content, position(&thread.cursor).unwrap_or(0));
            stirred.extend(new.any(|update| update.topic == Some(topic)).then(|| thread.root.clone()));
            topics.push(Some(topic));
        }
        let new = self.after(&content, position(cursor).unwrap_or(scope.since));
        let new = new.filter(|update| !content.is_in_our_topic(update) && !topics.contains(&update.topic));
        let messages: Vec<_> = new.map(|update| update.message.clone()).collect();
        self.advance(cursor, &content, !messages.is_empty() || !stirred.is_empty())?;
        Ok(ChatBatch { messages, stirred })
    }

    /// A wait is short, so that the caller notices a return.
    fn book_read(&self, is_urgent: bool, within: Duration) -> Option<Duration> {
        match is_urgent {
            true => self.poller.look(within.min(Duration::from_secs(12))),
            false => self.poller.wait(within.min(Duration::from_secs(1))),
        }
        Some(Duration::ZERO)
    }

    /// A long poll that died in a sleep looks like silence, and a second poll would cut a sound one short.
    fn confirm_whole(&self) -> Result<(), Failure> {
        for _ in 0..3 {
            if self.bot().call("getWebhookInfo", json!({}))?["pending_update_count"] == 0 {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        Err(self.poller.trouble().unwrap_or(Failure::Later("Telegram holds a message that is not fetched yet".into())))
    }

    /// A tap or an edit is no message of its own, and its mark is no id.
    fn tidy(&self, chore: &BestEffortAction) {
        let (method, mark, mut arguments) = match chore {
            BestEffortAction::Receipt(mark) => {
                ("setMessageReaction", mark, json!({"reaction": [{"type": "emoji", "emoji": "👀"}]}))
            }
            BestEffortAction::RemoveButtons(mark) => {
                ("editMessageReplyMarkup", mark, json!({"reply_markup": {"inline_keyboard": []}}))
            }
        };
        if let Ok(id) = mark.parse::<i64>() {
            arguments["message_id"] = id.into();
            let _ = self.call(method, arguments);
        }
    }

    fn recipient(&self) -> &str {
        &self.recipient
    }
}
