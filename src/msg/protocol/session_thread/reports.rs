//! What the watch does to a session's thread.

use super::{SessionThread, Status};
use crate::msg::protocol::absence::Context;
use crate::msg::protocol::conversation::{Report, Tone};
use crate::msg::protocol::format;
use crate::msg::protocol::outbox::{Author, Role};
use crate::msg::protocol::phone_command::spaced;
use crate::msg::protocol::questions::{Ask, Origin, Question};
use crate::msg::protocol::types::Millis;

/// For this long, last words that the session has posted itself are not posted again.
const RECENTLY_POSTED: Millis = 600_000;

impl SessionThread {
    /// Queues a report about the session, unless it has been queued before or would tell the human nothing new.
    pub fn report(&mut self, report: &Report, context: &Context) {
        if !context.is_away() || !self.conversation.remember_report(&report.id) {
            return;
        }
        let is_repeat = report.words.as_deref().is_some_and(|words| self.has_just_posted(words, context.now));
        let is_muted =
            self.status == Status::Ended || (self.status == Status::Paused && report.tone != Tone::InvitesReply);
        if is_repeat || is_muted {
            return;
        }
        match (report.tone, &report.words) {
            (Tone::Question, Some(words)) => self.add_closing_question(words),
            (tone, _) => {
                let role = if tone == Tone::InvitesReply { Role::Alert } else { Role::Notice };
                self.conversation.outbox.add(format::posts(&report.text, tone != Tone::Silent), role, Author::Earlier);
            }
        }
    }

    /// Tells the phone, once, why the session has not read its replies.
    pub fn explain_delay(&mut self, why: &str, context: &Context) {
        if context.is_away() && !self.inbox.is_delay_explained {
            self.inbox.is_delay_explained = true;
            self.conversation.outbox.add_notice(why);
        }
    }

    fn add_closing_question(&mut self, words: &str) {
        if self.questions.open().all(|open| open.text() != words) {
            let ask = Ask { text: words.into(), ..Ask::default() };
            let number = self.questions.add(ask, Origin::LastWords, self.absence_id().clone());
            self.queue_question(number, Author::Earlier);
        }
    }

    /// Whether `words` add little to a post that the agent made a moment ago.
    fn has_just_posted(&self, words: &str, now: Millis) -> bool {
        if now - self.logged_at >= RECENTLY_POSTED {
            return false;
        }
        let words = spaced(&format::short(words));
        let repeats_post = self
            .log
            .back()
            .map(|post| spaced(post))
            .is_some_and(|post| post.contains(&words) || (words.contains(&post) && post.len() * 2 >= words.len()));
        let repeats_question = |open: &Question| open.origin == Origin::Asked && words.ends_with(&spaced(open.text()));
        repeats_post || self.questions.open().any(repeats_question)
    }
}
