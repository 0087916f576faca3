//! Posting to Slack, and finding out whether a post arrived.

use serde_json::json;

use super::message::{self, SlackMessage};
use super::{Slack, rich_text, text};
use crate::msg::protocol::ids::MessageId;
use crate::msg::protocol::phone_command::spaced;
use crate::msg::protocol::types::{Destination, Failure, Outgoing, Post, Posted};
use crate::sys::error::ErrorCode;

impl Slack {
    pub(super) fn post(&self, outgoing: &Outgoing) -> Result<Posted, Failure> {
        let mut form = self.content(&outgoing.post);
        form.extend([("channel", &*self.channel), ("unfurl_links", "false"), ("unfurl_media", "false")].map(owned));
        if let Destination::Thread { id, .. } = &outgoing.to {
            form.push(("thread_ts", id.to_string()));
        }
        let metadata = json!({"event_type": "afkswitch_post", "event_payload": {"id": identity(outgoing)}}).to_string();
        let mut form: Vec<_> = form.iter().map(|(name, value)| (*name, value.as_str())).collect();
        form.push(("metadata", &metadata));
        let answer = match self.api.call("chat.postMessage", &form) {
            // Slack takes no metadata from some apps and tokens. Their posts are known by their words.
            Err(Failure::Refused(error)) if error.code == ErrorCode::SlackRefused => {
                self.api.call("chat.postMessage", &form[..form.len() - 1])?
            }
            answer => answer?,
        };
        let ts = answer["ts"].as_str().ok_or_else(|| Failure::InDoubt("Slack's answer named no message".into()))?;
        Ok(MessageId::new(ts).into())
    }

    /// Any post of ours after the last confirmed one is not enough, because it may be a late copy of an earlier post.
    pub(super) fn find_post(&self, outgoing: &Outgoing) -> Result<Option<Posted>, Failure> {
        self.api.limiter.wait_for_read()?;
        let after = outgoing.after.as_ref().map_or("", MessageId::as_str);
        let candidates = match &outgoing.to {
            Destination::Thread { id, .. } => self.messages_after(Some(id.as_str()), after.max(id.as_str()))?,
            // This looks an hour back, in case this machine's clock is ahead of Slack's.
            _ => self.messages_after(None, after.max(&message::ts_at(outgoing.tried_at - 3_600_000)))?,
        };
        let is_it = |candidate: &SlackMessage| match (&outgoing.to, candidate.metadata["event_payload"]["id"].as_str())
        {
            (Destination::Thread { id, .. }, _) if candidate.ts == id.as_str() => false,
            (Destination::NewThread { tag, .. }, _) => candidate.words().ends_with(tag),
            (_, Some(id)) => id == identity(outgoing),
            (_, None) => self.comparable(&candidate.words()) == self.comparable(&outgoing.post.text),
        };
        Ok(candidates.iter().find(|it| self.is_ours(it) && is_it(it)).map(|found| found.id().into()))
    }

    /// The words of a post, without what Slack adds or rewrites: our mention, and the names that it gives to emoji.
    fn comparable(&self, text: &str) -> String {
        let text = text.replace(&format!("@{}", self.user), "");
        let is_emoji_name =
            |part: &str| part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "_+-".contains(c));
        spaced(&text.split(':').filter(|part| !is_emoji_name(part)).collect::<Vec<_>>().join(" "))
    }

    /// The fields that hold the post's words. A post that should notify mentions the human.
    fn content(&self, post: &Post) -> Vec<(&'static str, String)> {
        let (lead, rest) = text::around_mention(&post.text);
        let mut fields = if post.notify {
            vec![("text", format!("{}<@{}> {}", text::escape(lead), self.user, text::escape(rest)))]
        } else {
            vec![("text", text::escape(&post.text)), owned(("mrkdwn", "false"))]
        };
        // A mention needs markup to be on, and markup would eat the stars of `rm *.o *.a`. Rich text keeps them.
        if !post.styles.is_empty() || (post.notify && post.text.contains(['*', '_', '~', '`'])) {
            let mention = post.notify.then_some((lead.len(), &*self.user));
            fields.push(("blocks", rich_text::blocks(&post.styled_text(), mention).to_string()));
        }
        fields
    }
}

/// Names a post. Every try of a post has the same words and follows the same confirmed post, and no other post does both.
fn identity(outgoing: &Outgoing) -> String {
    let after = outgoing.after.clone().unwrap_or_default();
    crate::sys::text::sha256(&format!("{after} {}", outgoing.post.text))[..16].into()
}

fn owned((name, value): (&'static str, &str)) -> (&'static str, String) {
    (name, value.into())
}
