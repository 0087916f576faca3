//! What the human's edit of a message does to a reply that the agent has not been given yet.

use super::SessionThread;
use crate::msg::protocol::absence::Context;
use crate::msg::protocol::conversation::{Inbound, Via};
use crate::msg::protocol::ids::MessageId;
use crate::msg::protocol::inbox::{Reply, ReplyKind};
use crate::msg::protocol::names;
use crate::msg::protocol::phone_command::{self, PhoneCommand};
use crate::msg::protocol::types::{EDITED, Message, Source};

/// What is left to do about an edit.
pub(super) enum Edited {
    /// The reply has its new words.
    Done,
    /// The reply has been taken back, and this must be handled in its place.
    Replaced(Inbound),
    /// The reply has been taken back, and the phone must be told this.
    Withdrawn(String),
}

impl SessionThread {
    /// The replies that an edit can still change.
    pub fn editable_replies(&self) -> impl Iterator<Item = &Reply> {
        let of_dialogs = self.dialogs.iter().flat_map(|dialog| &dialog.answers);
        self.inbox.unread().chain(of_dialogs).filter(|reply| reply.kind == ReplyKind::Text)
    }

    /// Takes the present words of messages that were read earlier. Those of replies that have been given are dropped.
    pub fn receive_edits(&mut self, edits: Vec<Message>, context: &Context) {
        for edit in edits {
            if self.editable_replies().any(|reply| Some(&reply.id) == edit.edit_of.as_ref()) {
                self.conversation.add_pending(edit);
            }
        }
        self.match_pending(context);
    }

    /// Gives `None` if the message is no edit of a reply that is still unread.
    pub(super) fn apply_edit(&mut self, edit: &Message) -> Option<Edited> {
        let id = edit.edit_of.as_ref()?;
        let originals: Vec<_> = self.editable_replies().filter(|reply| reply.id == *id).cloned().collect();
        let original = originals.first()?;
        let mut text = edit.text.trim_end_matches(EDITED).to_owned();
        let mut via = Via::Thread;
        if self.forwarded.contains(id) {
            via = Via::Contested;
            match names::split(&text) {
                Some((name, rest)) if name == "all" => (text, via) = (rest, Via::All),
                Some((name, rest)) if names::fit(&name, &self.label, &self.name()).is_some() => {
                    (text, via) = (rest, Via::Name);
                }
                Some((name, _)) if names::could_be_a_session(&name, &text) => {
                    self.withdraw(id);
                    return Some(Edited::Withdrawn("Your edit names another session, so it reached none.".into()));
                }
                _ => {}
            }
        }
        // The reply to a number alone, or to a message with no words, never had the message's own text.
        let has_no_words = phone_command::numbered(&text).map_or(text.trim(), |(_, words)| words).is_empty();
        if has_no_words || phone_command::split_answers(&text).into_iter().eq(originals.iter().map(|it| &it.text)) {
            return Some(Edited::Done);
        }
        let message = Message { id: id.clone(), at: original.at, text, source: Source::Typed, ..Message::default() };
        let is_plain = phone_command::numbered(&message.text).is_none() && PhoneCommand::of(&message).is_none();
        if is_plain && originals.len() == 1 {
            self.reword(original, &message.text);
            return Some(Edited::Done);
        }
        self.withdraw(id);
        Some(Edited::Replaced(Inbound { message, via, absence: original.absence.clone() }))
    }

    fn reword(&mut self, original: &Reply, text: &str) {
        let of_dialogs = self.dialogs.iter_mut().flat_map(|dialog| &mut dialog.answers);
        for reply in self.inbox.ready.iter_mut().chain(&mut self.inbox.held).chain(of_dialogs) {
            if reply.id == original.id {
                reply.text = text.into();
            }
        }
        if let Some(unsure) = self.unsure.as_mut().filter(|unsure| unsure.text == original.text) {
            unsure.text = text.into();
        }
    }

    fn withdraw(&mut self, id: &MessageId) {
        self.inbox.ready.retain(|reply| reply.id != *id);
        self.inbox.held.retain(|reply| reply.id != *id);
        for dialog in &mut self.dialogs {
            dialog.answers.retain(|reply| reply.id != *id);
        }
        if self.inbox.ready.is_empty() {
            self.inbox.stop_waking();
        }
        self.unsure = None;
        self.questions.undo_answer(id);
    }
}
