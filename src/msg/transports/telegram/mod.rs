//! The Telegram transport. A session's thread is a topic where the bot has them, and otherwise its posts in the one chat.
//! Not verified against Telegram itself.

mod bot;
mod entities;
mod inbox;
mod poller;
mod setup;
mod update;

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use self::bot::Bot;
use self::inbox::{InboxContent, StoredUpdate, message_id};
use self::poller::Poller;
use super::config::Config;
use super::interface::{ChatBatch, Kind, ReadTime, Reading, Scope, Transport};
use crate::msg::protocol::format::SENTINEL;
use crate::msg::protocol::ids::{MessageId, ThreadId};
use crate::msg::protocol::outbox::ARRIVAL_TIME;
use crate::msg::protocol::styled_text::StyledText;
use crate::msg::protocol::types::{
    BestEffortAction, Cursor, Destination, Failure, Message, Millis, Outgoing, Post, Posted,
};
use crate::sys::error::{Error, Result};
use crate::sys::{clock, text};

pub static KIND: Kind = Kind {
    name: "telegram",
    file: "telegram.json",
    is_exclusive: false,
    reading: Reading::LongPoll,
    connect,
    flags: setup::flags,
    set_up: setup::set_up,
    no_reply: "If you did reply, another program or machine takes this bot's messages: stop it",
};

const HOW_TO_REPLY: &str = "\nThis chat has no threads: to reach this session, reply to one of its posts.";

struct Telegram {
    poller: Poller,
    /// This names the bot as well as the chat, since each bot's chat has message ids of its own.
    recipient: String,
}

fn connect(config: &Config) -> Result<Box<dyn Transport>> {
    let pair = setup::paired(config)?;
    let bot = Bot::new(config)?;
    let recipient = format!("{}@{}", pair.chat, bot.id);
    Ok(Box::new(Telegram { poller: Poller::new(bot, pair), recipient }))
}

/// The topic that a thread is. In a chat without topics, a thread has the id of its first post instead.
fn topic_of(thread: &ThreadId) -> Option<i64> {
    thread.as_str().strip_prefix("topic ")?.parse().ok()
}

/// The serial of the last update that was read.
fn position(cursor: &Cursor) -> Option<Millis> {
    cursor.after.strip_prefix("serial ")?.parse().ok()
}

fn move_to_end(cursor: &mut Cursor, content: &InboxContent) {
    cursor.after = format!("serial {}", content.serial);
}

/// In a chat that all sessions share, a post must show whose it is. A header, a question and a report already do.
fn signed(post: StyledText, name: &str) -> StyledText {
    let start = post.text.strip_prefix(SENTINEL).map_or(0, |_| SENTINEL.len() + 1).min(post.text.len());
    let after_name = post.text[start..].strip_prefix(name);
    if after_name.is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\n', ':', ','])) {
        return post;
    }
    let mut signed = StyledText::from(&*format!("{SENTINEL} {}: ", text::one_line(name, 80)));
    signed.append(&post.slice(start..post.text.len()));
    signed
}

impl Telegram {
    fn bot(&self) -> &Bot {
        &self.poller.bot
    }

    fn call(&self, method: &str, mut arguments: Value) -> Result<Value, Failure> {
        arguments["chat_id"] = self.poller.pair.chat.into();
        self.bot().call(method, arguments)
    }

    /// Posts `words` in place of the post's own text. With no `parse_mode`, text stays text.
    fn post(&self, post: &Post, words: StyledText, topic: Option<i64>) -> Result<MessageId, Failure> {
        let mut arguments = json!({"text": words.text, "disable_notification": !post.notify, "link_preview_options": {"is_disabled": true}});
        let entities = entities::of(&words);
        if !entities.is_empty() {
            arguments["entities"] = entities.into();
        }
        if let Some(topic) = topic {
            arguments["message_thread_id"] = topic.into();
        }
        if !post.options.is_empty() {
            let row = |(index, option): (usize, &String)| json!([{"text": text::one_line(option, 60), "callback_data": index.to_string()}]);
            let rows: Vec<_> = post.options.iter().enumerate().take(100).map(row).collect();
            arguments["reply_markup"] = json!({"inline_keyboard": rows});
        }
        let sent = self.call("sendMessage", arguments);
        if sent == Err(Failure::ThreadGone) {
            let _ = self.bot().inbox.edit(|content, _| content.topics.retain(|(_, id)| Some(*id) != topic));
        }
        let id = sent?["message_id"].as_i64().ok_or_else(|| Failure::InDoubt("Telegram named no message".into()))?;
        let _ = self.bot().inbox.edit(|content, _| content.newest_id = content.newest_id.max(id));
        Ok(message_id(id))
    }

    fn open_thread(&self, post: &Post, label: &str, tag: &str) -> Result<Posted, Failure> {
        // A bot cannot search its posts, so the tag is of no use here.
        let words =
            post.styled_text().slice(0..post.text.strip_suffix(&format!(" #{tag}")).unwrap_or(&post.text).len());
        let Some(topic) = self.topic_for(label, tag)? else {
            let mut words = signed(words, label);
            words.push(HOW_TO_REPLY);
            return self.post(post, words, None).map(Posted::from);
        };
        Ok(Posted { id: self.post(post, words, Some(topic))?, thread: Some(ThreadId::new(format!("topic {topic}"))) })
    }

    /// The topic that an earlier try made for this thread, or else a new one. Gives `None` if the bot has no topics.
    fn topic_for(&self, label: &str, tag: &str) -> Result<Option<i64>, Failure> {
        if let Some((_, topic)) = self.bot().inbox.read()?.topics.iter().rfind(|(known, _)| known == tag) {
            return Ok(Some(*topic));
        }
        let topic = match self.call("createForumTopic", json!({"name": text::one_line(label, 128)})) {
            Err(Failure::Refused(_)) => None,
            Err(Failure::InDoubt(why)) => return Err(Failure::Later(why)),
            made => made?["message_thread_id"].as_i64(),
        };
        if let Some(topic) = topic {
            let _ = self.bot().inbox.edit(|content, _| content.topics.push((tag.into(), topic)));
        }
        Ok(topic)
    }

    /// A message that is typed outside every topic can start a new one, and our answer belongs where the human wrote.
    fn post_in_main_chat(&self, post: &Post) -> Result<MessageId, Failure> {
        let content = self.bot().inbox.read()?;
        let last_minute = self.updates_after(&content, clock::now_millis() - 60_000);
        let last = last_minute.filter(|update| !content.is_in_our_topic(update)).last();
        match self.post(post, post.styled_text(), last.and_then(|update| update.topic)) {
            Err(Failure::ThreadGone) => self.post(post, post.styled_text(), None),
            posted => posted,
        }
    }

    fn updates_after<'a>(&self, content: &'a InboxContent, serial: Millis) -> impl Iterator<Item = &'a StoredUpdate> {
        content.updates.iter().filter(move |update| update.serial > serial && update.chat == self.poller.pair.chat)
    }

    fn new_in_topic(&self, content: &InboxContent, topic: i64, cursor: &Cursor) -> Vec<Message> {
        let new = self.updates_after(content, position(cursor).unwrap_or(0));
        new.filter(|update| update.topic == Some(topic)).map(StoredUpdate::to_message).collect()
    }
}

impl Transport for Telegram {
    /// "Typing" is the one action that a blocked bot is refused and that leaves nothing in the chat.
    fn check(&self) -> Result<(), Failure> {
        self.bot().check_webhook()?;
        self.call("sendChatAction", json!({"action": "typing"})).map(drop)
    }

    fn send(&self, Outgoing { post, to, .. }: &Outgoing) -> Result<Posted, Failure> {
        match to {
            Destination::MainChat => self.post_in_main_chat(post).map(Posted::from),
            Destination::NewThread { label, tag } => self.open_thread(post, label, tag),
            Destination::Thread { label, id } => match topic_of(id) {
                None => self.post(post, signed(post.styled_text(), label), None).map(Posted::from),
                topic => self.post(post, post.styled_text(), topic).map(Posted::from),
            },
        }
    }

    /// A bot cannot read its own posts, so the post has to be repeated. That waits until Telegram answers again, so that
    /// an outage causes only one repeat.
    fn find(&self, outgoing: &Outgoing) -> Result<Option<Posted>, Failure> {
        if (0..ARRIVAL_TIME).contains(&(clock::now_millis() - outgoing.tried_at)) {
            return Err(Failure::Later("the last try may still arrive".into()));
        }
        Err(match self.bot().call("getMe", json!({})) {
            Ok(_) => Failure::Untraceable,
            Err(Failure::Blocked(error)) => Failure::Blocked(error),
            Err(failure) => Failure::Later(Error::from(failure).what),
        })
    }

    fn prepare_read(&self, time: ReadTime, keep_waiting: &dyn Fn() -> bool) -> Result<bool, Failure> {
        match time {
            ReadTime::Poll => self.poller.wait_for_updates(keep_waiting)?,
            ReadTime::Now | ReadTime::Last(_) => self.poller.fetch_all()?,
        }
        self.poller.rival().map_or(Ok(true), |rival| Err(rival.into()))
    }

    /// A topic that belongs to no session is part of the main chat.
    fn read_chat(&self, scope: &Scope, cursor: &mut Cursor) -> Result<ChatBatch, Failure> {
        let content = self.bot().inbox.read()?;
        let mut batch = ChatBatch::default();
        let mut session_topics = Vec::new();
        for thread in &scope.threads {
            let Some(topic) = topic_of(&thread.id) else { continue };
            session_topics.push(Some(topic));
            if !self.new_in_topic(&content, topic, &thread.cursor).is_empty() {
                batch.updated_threads.push(thread.id.clone());
            }
        }
        // If the clock has been set back, the absence seems to begin in the future.
        let now = clock::now_millis();
        let absence_start = if scope.since > now { now - 60_000 } else { scope.since };
        let new = self.updates_after(&content, position(cursor).unwrap_or(absence_start));
        let in_main_chat =
            new.filter(|update| !content.is_in_our_topic(update) && !session_topics.contains(&update.topic));
        batch.messages = in_main_chat.map(StoredUpdate::to_message).collect();
        move_to_end(cursor, &content);
        Ok(batch)
    }

    fn read_thread(&self, thread: &ThreadId, cursor: &mut Cursor) -> Result<Vec<Message>, Failure> {
        let Some(topic) = topic_of(thread) else { return Ok(Vec::new()) };
        let content = self.bot().inbox.read()?;
        let messages = self.new_in_topic(&content, topic, cursor);
        move_to_end(cursor, &content);
        Ok(messages)
    }

    fn perform(&self, action: &BestEffortAction) {
        let (method, id, mut arguments) = match action {
            BestEffortAction::Receipt(id) => {
                ("setMessageReaction", id, json!({"reaction": [{"type": "emoji", "emoji": "👀"}]}))
            }
            BestEffortAction::RemoveButtons(id) => {
                ("editMessageReplyMarkup", id, json!({"reply_markup": {"inline_keyboard": []}}))
            }
        };
        // A tap or an edit is not a message that could get a reaction, and its id is not a number.
        if let Ok(id) = id.as_str().parse::<i64>() {
            arguments["message_id"] = id.into();
            let _ = self.call(method, arguments);
        }
    }

    fn recipient(&self) -> &str {
        &self.recipient
    }

    fn reader_lock_path(&self) -> Option<Utf8PathBuf> {
        Some(self.bot().inbox.reader_lock_path())
    }
}
