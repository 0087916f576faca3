//! Posting to Slack, and finding out whether a post arrived.

use serde_json::json;

use super::message::{self, SlackMessage};
use super::{Slack, text};
use crate::msg::protocol::ids::MessageId;
use crate::msg::protocol::phone_command::spaced;
use crate::msg::protocol::types::{Destination, Failure, Outgoing, Post, Posted};

impl Slack {
    pub(super) fn post(&self, outgoing: &Outgoing) -> Result<Posted, Failure> {
        let mut form = self.content(&outgoing.post);
        form.extend([("channel", &*self.channel), ("unfurl_links", "false"), ("unfurl_media", "false")].map(owned));
        if let Destination::Thread { id, .. } = &outgoing.to {
            form.push(("thread_ts", id.to_string()));
        }
        let form: Vec<_> = form.iter().map(|(name, value)| (*name, value.as_str())).collect();
        let answer = self.api.call("chat.postMessage", &form)?;
        let ts = answer["ts"].as_str().ok_or_else(|| Failure::InDoubt("Slack's answer named no message".into()))?;
        Ok(MessageId::new(ts).into())
    }

    /// Posts go out one at a time, so in a thread any post of ours after the last confirmed one is the lost one.
    pub(super) fn find_post(&self, outgoing: &Outgoing) -> Result<Option<Posted>, Failure> {
        self.api.limiter.wait_for_read()?;
        let after = outgoing.after.as_ref().map_or("", MessageId::as_str);
        let candidates = match &outgoing.to {
            Destination::Thread { id, .. } => self.messages_after(Some(id.as_str()), after.max(id.as_str()))?,
            // This looks an hour back, in case this machine's clock is ahead of Slack's.
            _ => self.messages_after(None, after.max(&message::ts_at(outgoing.tried_at - 3_600_000)))?,
        };
        let start =
            |text: &str| spaced(&text.replace(&format!("@{}", self.user), "")).chars().take(24).collect::<String>();
        let is_it = |candidate: &SlackMessage| match &outgoing.to {
            Destination::Thread { id, .. } => candidate.ts != id.as_str(),
            Destination::NewThread { tag, .. } => candidate.words().ends_with(tag),
            Destination::MainChat => start(&candidate.words()) == start(&outgoing.post.text),
        };
        Ok(candidates.iter().find(|it| self.is_ours(it) && is_it(it)).map(|found| found.id().into()))
    }

    /// The fields that hold the post's words. A post that should notify mentions the human.
    fn content(&self, post: &Post) -> Vec<(&'static str, String)> {
        if !post.notify {
            return vec![("text", text::escape(&post.text)), owned(("mrkdwn", "false"))];
        }
        let (lead, rest) = text::around_mention(&post.text);
        let mut fields = vec![("text", format!("{}<@{}> {}", text::escape(lead), self.user, text::escape(rest)))];
        // A mention needs markup to be on, and markup would eat the stars of `rm *.o *.a`. Rich text keeps them.
        if post.text.contains(['*', '_', '~', '`']) {
            let parts = [
                json!({"type": "text", "text": lead}),
                json!({"type": "user", "user_id": self.user}),
                json!({"type": "text", "text": format!(" {rest}")}),
            ];
            let blocks = json!([{"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": parts}]}]);
            fields.push(("blocks", blocks.to_string()));
        }
        fields
    }
}

fn owned((name, value): (&'static str, &str)) -> (&'static str, String) {
    (name, value.into())
}
