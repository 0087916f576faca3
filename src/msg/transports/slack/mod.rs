//! The Slack transport: one thread per session, in a direct message.

mod api;
pub mod ids;
pub mod message;
mod old_threads;
mod posting;
mod rate_limit;
mod reading;
mod rich_text;
pub mod setup;
pub mod text;

use std::sync::Mutex;

use self::api::Api;
use self::message::SlackMessage;
use self::old_threads::OldThreads;
use super::config::Config;
use super::interface::{ChatBatch, Kind, ReadTime, Reading, Scope, Transport};
use crate::msg::protocol::ids::{MessageId, ThreadId};
use crate::msg::protocol::types::{BestEffortAction, Cursor, Failure, Message, Outgoing, Posted, Source};
use crate::sys::error::Result;

pub static KIND: Kind = Kind {
    name: "slack",
    file: "slack.json",
    is_exclusive: false,
    reading: Reading::Poll,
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
    old_threads: Mutex<OldThreads>,
}

fn connect(config: &Config) -> Result<Box<dyn Transport>> {
    Ok(Box::new(Slack {
        user: config.required("user_id", ids::USER, ids::user)?,
        channel: config.required("channel_id", ids::CHANNEL, |typed| ids::id(typed, "DCG"))?,
        host: config.optional("workspace_host", "a host name, such as acme.slack.com", ids::host)?,
        api: Api::new(config)?,
        old_threads: Mutex::default(),
    }))
}

impl Slack {
    /// With a user token our posts come from the human's account, and only the sentinel tells them apart.
    fn is_human(&self, message: &SlackMessage) -> bool {
        message.is_by(&self.user) && (self.api.is_bot() || !message.has_sentinel())
    }

    fn is_ours(&self, message: &SlackMessage) -> bool {
        message.has_sentinel() && !self.is_human(message)
    }

    fn is_dm(&self) -> bool {
        self.channel.starts_with('D')
    }
}

impl Transport for Slack {
    fn check(&self) -> Result<(), Failure> {
        self.api.limiter.wait_for_read()?;
        self.api.call("conversations.history", &[("channel", &self.channel), ("limit", "1")]).map(drop)
    }

    fn send(&self, outgoing: &Outgoing) -> Result<Posted, Failure> {
        // The manifest has no scope to read a channel, and a post whose replies cannot be read is worse than none.
        if !self.is_dm() && outgoing.after.is_none() {
            self.check().map_err(|failure| match failure {
                Failure::InDoubt(why) => Failure::Later(why),
                other => other,
            })?;
        }
        self.post(outgoing)
    }

    fn find(&self, outgoing: &Outgoing) -> Result<Option<Posted>, Failure> {
        self.find_post(outgoing)
    }

    fn prepare_read(&self, time: ReadTime, keep_waiting: &dyn Fn() -> bool) -> Result<bool, Failure> {
        match time {
            ReadTime::Poll => self.api.limiter.wait_for_poll(keep_waiting),
            ReadTime::Now => self.api.limiter.wait_for_read().map(|()| true),
            // The limiter leaves room under Slack's limit for this one read.
            ReadTime::Last(_) => Ok(true),
        }
    }

    fn read_chat(&self, scope: &Scope, cursor: &mut Cursor) -> Result<ChatBatch, Failure> {
        self.read_direct_message(scope, cursor)
    }

    fn read_thread(&self, thread: &ThreadId, cursor: &mut Cursor) -> Result<Vec<Message>, Failure> {
        self.read_replies(thread, cursor)
    }

    /// This does not wait for the rate limit, because it would delay every reply, and it comes only as often as replies do.
    fn read_edits(&self, thread: Option<&ThreadId>, ids: &[MessageId]) -> Result<Vec<Message>, Failure> {
        let oldest = ids.iter().min().map(|id| message::just_before(id.as_str())).unwrap_or_default();
        let messages = self.messages_after(thread.map(ThreadId::as_str), &oldest)?;
        let edited = messages.iter().filter(|message| message.edited.is_some() && ids.contains(&message.id()));
        let edits = edited.filter_map(|message| message.to_message(Source::Shared));
        Ok(edits.map(|edit| Message { edit_of: Some(edit.id.clone()), ..edit }).collect())
    }

    /// An app that was made before the manifest had `reactions:write` gives no receipts.
    fn perform(&self, action: &BestEffortAction) {
        if let BestEffortAction::Receipt(id) = action {
            let form = [("channel", &*self.channel), ("timestamp", id.as_str()), ("name", "eyes")];
            let _ = self.api.call("reactions.add", &form);
        }
    }

    fn recipient(&self) -> &str {
        &self.channel
    }

    fn thread_url(&self, thread: &ThreadId) -> Option<String> {
        Some(format!("https://{}/archives/{}/p{}", self.host.as_ref()?, self.channel, thread.as_str().replace('.', "")))
    }
}
