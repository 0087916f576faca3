//! The Slack transport: one thread per session, in a direct message.

mod api;
mod pace;
pub mod text;

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use self::api::Api;
use super::config::Config;
use super::phone::SENTINEL;
use super::transport::{Cursor, Failure, Lost, Mark, Message, Post, Transport};
use crate::sys::error::{Error, Result};

const USER_ID: &str = "your member ID, such as U012AB3CD";
const CHANNEL_ID: &str = "a conversation ID, such as D012AB3CD";

pub struct Slack {
    api: Api,
    user: String,
    channel: String,
    host: Option<String>,
}

#[derive(Deserialize)]
struct Wire {
    ts: Mark,
    user: Option<String>,
    bot_id: Option<String>,
    subtype: Option<String>,
    text: Option<String>,
}

impl Slack {
    pub fn new(config: &Config) -> Result<Self> {
        Ok(Self {
            user: config.required("user_id", USER_ID, user_id)?,
            channel: config.required("channel_id", CHANNEL_ID, |typed| id(typed, "DCG"))?,
            host: config.optional("workspace_host", "a host name, such as acme.slack.com", host)?,
            api: Api::new(config)?,
        })
    }

    fn post(&self, thread: Option<&Mark>, post: &Post) -> Result<Mark, Failure> {
        let mut words = text::escape(&post.text);
        if post.rings {
            words = words.replacen(SENTINEL, &format!("{SENTINEL} <@{}>", self.user), 1);
        }
        let mut form =
            vec![("channel", &*self.channel), ("text", &words), ("unfurl_links", "false"), ("unfurl_media", "false")];
        // A mention is itself markup, so only other posts can turn markup off.
        form.extend((!post.rings).then_some(("mrkdwn", "false")));
        form.extend(thread.map(|thread| ("thread_ts", &**thread)));
        let posted = self.api.call("chat.postMessage", &form)?;
        posted["ts"].as_str().map(Into::into).ok_or_else(|| Failure::Unclear("Slack's answer named no message".into()))
    }

    /// The messages after `oldest`, in a thread or else in the DM itself.
    fn after(&self, thread: Option<&Mark>, oldest: &str) -> Result<Vec<Wire>, Failure> {
        let method = if thread.is_some() { "conversations.replies" } else { "conversations.history" };
        let (mut messages, mut page) = (Vec::<Wire>::new(), String::new());
        loop {
            let mut form = vec![("channel", &*self.channel), ("oldest", oldest), ("limit", "200")];
            form.extend(thread.map(|thread| ("ts", &**thread)));
            form.extend((!page.is_empty()).then_some(("cursor", &*page)));
            let body = self.api.call(method, &form)?;
            let read = Vec::deserialize(&body["messages"]);
            messages.extend::<Vec<_>>(read.map_err(|_| Failure::Later("Slack's answer held no messages".into()))?);
            match body["response_metadata"]["next_cursor"].as_str() {
                Some(next) if !next.is_empty() && next != page => page = next.into(),
                _ => break,
            }
            self.take_turn()?;
        }
        // The parent comes back whatever `oldest` says.
        messages.retain(|message| *message.ts > *oldest);
        messages.sort_by(|a, b| a.ts.cmp(&b.ts));
        messages.dedup_by(|a, b| a.ts == b.ts);
        Ok(messages)
    }

    /// For a read beyond the one that the caller booked.
    fn take_turn(&self) -> Result<(), Failure> {
        let turn = self.book_read(true, Duration::from_secs(20))?;
        turn.map(std::thread::sleep).ok_or_else(|| Failure::Later("Slack's rate limit allows no read yet".into()))
    }

    fn is_human(&self, message: &Wire) -> bool {
        let is_speech =
            matches!(message.subtype.as_deref(), None | Some("thread_broadcast" | "file_share" | "me_message"));
        is_speech && message.user.as_ref() == Some(&self.user) && message.bot_id.is_none()
    }
}

impl Wire {
    fn words(&self) -> String {
        text::decode(self.text.as_deref().unwrap_or_default())
    }
}

impl Transport for Slack {
    fn open_thread(&self, post: &Post) -> Result<Mark, Failure> {
        self.post(None, post)
    }

    fn send(&self, thread: &Mark, post: &Post) -> Result<Mark, Failure> {
        self.post(Some(thread), post)
    }

    fn read_since(&self, thread: &Mark, cursor: &mut Cursor) -> Result<Vec<Message>, Failure> {
        let messages = self.after(Some(thread), thread.max(&cursor.after))?;
        if let Some(last) = messages.last() {
            cursor.after = last.ts.clone();
        }
        let message = |wire: &Wire| Message {
            mark: wire.ts.clone(),
            text: Some(wire.words()).filter(|words| !words.trim().is_empty()),
        };
        Ok(messages.iter().filter(|wire| self.is_human(wire)).map(message).collect())
    }

    fn sender_distinguishable(&self) -> bool {
        self.api.is_bot()
    }

    /// Posts go out one at a time, so any post of ours after the last confirmed one is the lost one.
    fn find(&self, lost: &Lost) -> Result<Option<Mark>, Failure> {
        let is_ours = |wire: &Wire| wire.words().starts_with(SENTINEL) && !(self.api.is_bot() && self.is_human(wire));
        let found = match lost.after {
            Some((thread, last_post)) => {
                self.take_turn()?;
                self.after(Some(thread), last_post)?.into_iter().find(is_ours)
            }
            None => {
                // An hour back, in case this machine's clock is ahead of Slack's.
                let recent = self.after(None, &format!("{:010}.000000", lost.tried_at - 3600))?;
                recent.into_iter().rfind(|wire| is_ours(wire) && wire.words().ends_with(lost.tag))
            }
        };
        Ok(found.map(|wire| wire.ts))
    }

    fn book_read(&self, is_urgent: bool, within: Duration) -> Result<Option<Duration>> {
        self.api.pace.book_read(is_urgent, within)
    }

    fn recipient(&self) -> &str {
        &self.channel
    }

    fn thread_url(&self, thread: &Mark) -> Option<String> {
        Some(format!("https://{}/archives/{}/p{}", self.host.as_ref()?, self.channel, thread.replace('.', "")))
    }
}

/// For setup: checks the token, gets the member ID from `ask` if the config has none, and opens the DM.
/// Returns whether the token is a bot's.
pub fn introduce(config: &mut Config, ask: impl FnOnce() -> Result<String>) -> Result<bool> {
    let api = Api::new(config)?;
    let identity = api.call("auth.test", &[])?;
    let user = match (config.optional("user_id", USER_ID, user_id)?, identity["user_id"].as_str()) {
        (Some(user), _) => user,
        (None, Some(own)) if !api.is_bot() => own.into(),
        (None, _) => typed_user_id(&ask()?)?,
    };
    if api.is_bot() && identity["user_id"] == *user {
        return Err(Error::new("bad_user", format!("{user} is the bot's ID"), "Give your own with --user-id."));
    }
    // A channel is the human's own choice. A DM may be wickdninja/afk's, which a bot cannot use.
    let chosen = config.value("channel_id").and_then(Value::as_str).and_then(|typed| id(typed.trim(), "CG"));
    let channel = match chosen {
        Some(channel) => channel.into(),
        None => api.call("conversations.open", &[("users", &user)])?["channel"]["id"].take(),
    };
    config.set("user_id", user);
    config.set("channel_id", channel);
    if let Some(host) = identity["url"].as_str().and_then(host) {
        config.set("workspace_host", host);
    }
    Ok(api.is_bot())
}

pub fn typed_user_id(typed: &str) -> Result<String> {
    user_id(typed.trim()).ok_or_else(|| {
        Error::new("bad_user", "that is no member ID", format!("Give {USER_ID}, from your Slack profile."))
    })
}

fn user_id(typed: &str) -> Option<String> {
    id(typed.trim_start_matches('@'), "UW")
}

fn id(typed: &str, initials: &str) -> Option<String> {
    let id = typed.to_ascii_uppercase();
    let is_id =
        id.len() > 1 && id.starts_with(|c| initials.contains(c)) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_id.then_some(id)
}

fn host(typed: &str) -> Option<String> {
    let typed = typed.to_ascii_lowercase();
    let host = typed.trim_start_matches("https://").trim_start_matches("http://").split('/').next()?;
    let is_host = !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
    is_host.then(|| if host.contains('.') { host.into() } else { format!("{host}.slack.com") })
}
