//! What happened in one session during an absence, and which of it still needs the human.
//!
//! A step that was put off, a declined dialog and a question all need the human until they next say something to the
//! session, by keyboard or by phone. A command such as `pause` says nothing.

use time::OffsetDateTime;

use super::conversation::{EntryKind, Turn};
use super::listing::SessionInfo;
use super::message::{ClosingQuestion, DecisionKind, Message};
use super::state::SessionState;
use crate::host_api::turn::{DeclinedBy, Origin};

/// A message from the phone that a session got.
pub struct PhoneMessage {
    /// The session's id.
    pub session: String,
    /// When the human wrote it.
    pub at: OffsetDateTime,
    pub text: String,
    /// Whether it is only a command, such as `pause`.
    pub is_command: bool,
}

/// A session's history. All text in it is untrusted.
#[derive(Default)]
pub struct History {
    /// The items in the order in which they happened.
    pub items: Vec<HistoryItem>,
    /// The last words of the last turn that is news, if later turns only acknowledged something.
    pub headline: Option<Message>,
    /// Whether any turn of the absence is news.
    pub has_news: bool,
    /// A closing question that later turns have followed, and that the human has not answered.
    pub earlier_question: Option<ClosingQuestion>,
}

/// One line of a history.
pub struct HistoryItem {
    pub at: OffsetDateTime,
    pub kind: ItemKind,
    pub text: String,
    /// Whether the human still has to act on it.
    pub needs_human: bool,
}

/// What a line of a history tells of.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ItemKind {
    Decided,
    PutOff,
    /// `--decline-dialogs` declined a dialog.
    Declined,
    /// The model asked a question that did not block it.
    Asked,
    /// The human said something at the keyboard.
    Typed,
    /// The human said something by phone.
    Phoned,
    /// An earlier turn did work, and ended with these words.
    Turn,
}

impl History {
    /// `messages` are those that the session got from the phone, and `since` is the start of the absence.
    pub fn of(session: &SessionInfo, messages: &[PhoneMessage], since: OffsetDateTime) -> Self {
        let turns: Vec<_> = session.conversation.turns.iter().filter(|turn| !turn.is_empty()).collect();
        let reads_reply = |index: usize| reads_reply(&turns, index, messages);
        let is_news = |&index: &usize| {
            let turn = turns[index];
            let answers_prompt = matches!(turn.origin, Origin::Keyboard | Origin::Retry | Origin::AutoContinue);
            turn.did_work || answers_prompt || turn.last_typed().is_some() || reads_reply(index) || turn.asks()
        };
        let last_news = (0..turns.len()).rfind(is_news);
        let mut history =
            Self { has_news: last_news.is_some_and(|index| turns[index].at >= Some(since)), ..Self::default() };

        // The session's own line tells of this turn, so the history does not.
        let mut shown_turn = turns.len().checked_sub(1);
        if let (SessionState::Finished(_), Some(index)) = (&session.state, last_news)
            && shown_turn != Some(index)
            && let Some(words) = turns[index].closing_words()
        {
            history.headline = Some(words.clone());
            shown_turn = Some(index);
        } else if session.conversation.turns.last().is_some_and(Turn::is_empty)
            && !matches!(session.state, SessionState::Finished(_) | SessionState::Failed { .. })
        {
            shown_turn = None;
        }

        let last_phoned = messages.iter().filter(|message| !message.is_command).map(|message| message.at).max();
        let last_unrecorded_reply = (0..turns.len()).rfind(|&index| messages.is_empty() && reads_reply(index));
        let last_said =
            session.last_typed_at().max(last_phoned).max(last_unrecorded_reply.and_then(|index| turns[index].began));
        // Records can share a time, so among those of one transcript their order decides.
        let last_typed_turn = turns.iter().rposition(|turn| turn.last_typed().is_some()).max(last_unrecorded_reply);
        if let Some(index) = turns.iter().rposition(|turn| turn.asks())
            && Some(index) >= last_typed_turn
            && turns[index].at >= last_said
            && Some(index) != shown_turn
        {
            history.earlier_question = turns[index].closing_words().and_then(|words| words.question.clone());
        }

        for (index, turn) in turns.iter().enumerate() {
            history.add_entries(turn, since, false);
            if turn.did_work
                && Some(index) != shown_turn
                && let Some(words) = turn.closing_words().filter(|words| !words.summary.is_empty())
            {
                history.add(turn.at, since, ItemKind::Turn, &words.summary);
            }
        }
        if let Some(turn) = session.conversation.turns.last().filter(|turn| turn.is_empty()) {
            history.add_entries(turn, since, false);
        }
        for turn in session.subagent_conversations.iter().flat_map(|conversation| &conversation.turns) {
            history.add_entries(turn, since, true);
        }
        for message in messages.iter().filter(|message| !message.is_command) {
            history.add(Some(message.at), since, ItemKind::Phoned, &message.text);
        }
        history.items.sort_by_key(|item| item.at);
        history.settle();
        history
    }

    /// The texts of all items of one kind, each once, in the order in which they first came.
    pub fn texts(&self, kind: ItemKind) -> Vec<&str> {
        let mut seen = std::collections::HashSet::new();
        let texts = self.items.iter().filter(|item| item.kind == kind).map(|item| item.text.as_str());
        texts.filter(|text| seen.insert(*text)).collect()
    }

    pub fn needs_human(&self) -> bool {
        self.earlier_question.is_some() || self.items.iter().any(|item| item.needs_human)
    }

    fn add(&mut self, at: Option<OffsetDateTime>, since: OffsetDateTime, kind: ItemKind, text: &str) {
        if let Some(at) = at.filter(|&at| at >= since) {
            self.items.push(HistoryItem { at, kind, text: text.into(), needs_human: false });
        }
    }

    /// A subagent reports its decisions to its parent, whose words count. So only its declined dialogs are added.
    fn add_entries(&mut self, turn: &Turn, since: OffsetDateTime, is_subagent: bool) {
        for entry in &turn.entries {
            let (kind, text) = match &entry.kind {
                EntryKind::Declined(call, DeclinedBy::Hook) => (ItemKind::Declined, &call.text),
                EntryKind::Declined(_, DeclinedBy::Phone) => continue,
                _ if is_subagent => continue,
                EntryKind::Typed(prompt) => (ItemKind::Typed, prompt),
                EntryKind::Asked(call) => (ItemKind::Asked, &call.text),
                EntryKind::Decision(decision) => match decision.kind {
                    DecisionKind::Decided => (ItemKind::Decided, &decision.text),
                    DecisionKind::PutOff => (ItemKind::PutOff, &decision.text),
                },
            };
            self.add(entry.at, since, kind, text);
        }
    }

    /// Marks what came after the human's last words, and leaves out what the model only repeated.
    fn settle(&mut self) {
        let is_human = |item: &HistoryItem| matches!(item.kind, ItemKind::Typed | ItemKind::Phoned);
        let first_unanswered = self.items.iter().rposition(is_human).map_or(0, |index| index + 1);
        for item in &mut self.items[first_unanswered..] {
            item.needs_human = matches!(item.kind, ItemKind::PutOff | ItemKind::Declined | ItemKind::Asked);
        }
        let mut kept = Vec::<HistoryItem>::new();
        for item in std::mem::take(&mut self.items) {
            let earlier = kept.iter().rposition(|other| other.kind == item.kind && other.text == item.text);
            match earlier {
                Some(_) if is_human(&item) || item.kind == ItemKind::Turn => kept.push(item),
                Some(index) if item.needs_human && !kept[index].needs_human => {
                    kept.remove(index);
                    kept.push(item);
                }
                // A decision that is made again after the human has spoken is worth a line of its own.
                Some(index) if item.kind == ItemKind::Decided && kept[index..].iter().any(is_human) => kept.push(item),
                Some(_) => {}
                None => kept.push(item),
            }
        }
        // A prompt may be only an image.
        kept.retain(|item| !item.text.trim().is_empty());
        self.items = kept;
    }
}

/// Whether a turn read something from the phone that was more than a command.
fn reads_reply(turns: &[&Turn], index: usize, messages: &[PhoneMessage]) -> bool {
    let turn = turns[index];
    if !turn.ran_msg {
        return false;
    }
    if messages.is_empty() {
        // The session's thread may have been deleted. A session is woken only for a message, so there was one.
        return matches!(turn.origin, Origin::Wake | Origin::BackgroundTask) && !turn.did_work;
    }
    let previous_read = turns[..index].iter().rfind(|turn| turn.ran_msg).and_then(|turn| turn.at);
    // A message that came just as the turn before was ending is read by the turn that it wakes.
    let is_read_here = |message: &PhoneMessage| Some(message.at) <= turn.at && Some(message.at) > previous_read;
    if messages.iter().any(is_read_here) {
        return messages.iter().any(|message| is_read_here(message) && !message.is_command);
    }
    let latest = messages.iter().filter(|message| Some(message.at) <= turn.at).max_by_key(|message| message.at);
    turn.origin == Origin::Wake && latest.is_some_and(|message| !message.is_command)
}
