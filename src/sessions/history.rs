//! What happened in one session during an absence, and which of it still needs the human.
//!
//! A step that was put off, a declined dialog and a question all need the human until they next say something to the
//! session, by keyboard or by phone. A command such as `pause` says nothing.

use std::collections::HashSet;

use time::OffsetDateTime;

use super::conversation::{EntryKind, Turn};
use super::listing::SessionInfo;
use super::message::{ClosingQuestion, DecisionKind, ModelMessage};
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
    pub headline: Option<ModelMessage>,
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
    /// The message that `text` is the summary of, for an earlier turn.
    pub whole_message: Option<ModelMessage>,
    /// Whether the human still has to act on it.
    pub needs_human: bool,
}

/// What a line of a history tells of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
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
        let turns = &session.conversation.turns;
        let last_news = (0..turns.len()).rfind(|&index| is_news(turns, index, messages));
        let has_news = last_news.is_some_and(|index| turns[index].at >= Some(since));
        let mut history = Self { has_news, ..Self::default() };

        // The session's own line tells of this turn, so its history does not.
        let is_finished = matches!(session.state, SessionState::Finished(_));
        let last_turn = turns.iter().rposition(|turn| !turn.is_empty());
        let mut headline_turn = last_turn.filter(|&index| is_finished || turns[index].proposed_plan.is_some());
        if is_finished
            && let Some(index) = last_news
            && headline_turn != Some(index)
            && let Some(words) = turns[index].closing_words()
        {
            history.headline = Some(words.clone());
            headline_turn = Some(index);
        }
        let asking_turn = unanswered_turn(turns, messages);
        if asking_turn != headline_turn {
            history.earlier_question = asking_turn.and_then(|index| turns[index].closing_words()?.question.clone());
        }

        for (index, turn) in turns.iter().enumerate() {
            history.add_entries(turn, since, false);
            let is_told_elsewhere = [headline_turn, asking_turn].contains(&Some(index));
            if let Some(words) = turn.closing_words()
                && turn.did_work
                && !is_told_elsewhere
            {
                let item = history.add(turn.at, since, ItemKind::Turn, &words.summary);
                if let Some(item) = item {
                    item.whole_message = Some(words.clone());
                }
            }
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
        let mut seen = HashSet::new();
        let texts = self.items.iter().filter(|item| item.kind == kind).map(|item| item.text.as_str());
        texts.filter(|text| seen.insert(*text)).collect()
    }

    pub fn needs_human(&self) -> bool {
        self.earlier_question.is_some() || self.items.iter().any(|item| item.needs_human)
    }

    /// Adds an item and returns it, unless it is from before the absence.
    fn add(
        &mut self,
        at: Option<OffsetDateTime>,
        since: OffsetDateTime,
        kind: ItemKind,
        text: &str,
    ) -> Option<&mut HistoryItem> {
        let at = at.filter(|&at| at >= since)?;
        self.items.push(HistoryItem { at, kind, text: text.into(), whole_message: None, needs_human: false });
        self.items.last_mut()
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
        // These are the lines since the human last spoke.
        let mut seen = HashSet::new();
        self.items.retain(|item| {
            if is_human(item) {
                seen.clear();
            }
            // A prompt may be only an image, and a turn's last words only decisions.
            !item.text.trim().is_empty() && seen.insert((item.kind, item.text.clone()))
        });
    }
}

/// Whether a turn did work, answered the human or asks them something, and did not only acknowledge.
fn is_news(turns: &[Turn], index: usize, messages: &[PhoneMessage]) -> bool {
    let turn = &turns[index];
    let answers_prompt = matches!(turn.origin, Origin::Keyboard | Origin::Retry | Origin::AutoContinue);
    let answers_human = answers_prompt || turn.last_typed().is_some() || reads_reply(turns, index, messages);
    !turn.is_empty() && (turn.did_work || answers_human || turn.asks())
}

/// The last turn that ends on a question, unless the human has said something since.
fn unanswered_turn(turns: &[Turn], messages: &[PhoneMessage]) -> Option<usize> {
    let asking = turns.iter().rposition(Turn::asks)?;
    let is_reply = |message: &PhoneMessage| !message.is_command && Some(message.at) > turns[asking].at;
    let hears_human = |index: usize| {
        turns[index].last_typed().is_some() || (messages.is_empty() && reads_reply(turns, index, messages))
    };
    let is_answered = messages.iter().any(is_reply) || (asking + 1..turns.len()).any(hears_human);
    if is_answered { None } else { Some(asking) }
}

/// Whether a turn read something from the phone that was more than a command.
fn reads_reply(turns: &[Turn], index: usize, messages: &[PhoneMessage]) -> bool {
    let turn = &turns[index];
    if !turn.ran_msg {
        return false;
    }
    if messages.is_empty() {
        // The session's thread may have been deleted. A session is woken only for a message, so there was one.
        return turn.origin == Origin::Wake || (turn.origin == Origin::BackgroundTask && !turn.did_work);
    }
    let earlier = || messages.iter().filter(|message| Some(message.at) <= turn.at);
    let previous_read = turns[..index].iter().rfind(|turn| turn.ran_msg).and_then(|turn| turn.at);
    let mut read: Vec<_> = earlier().filter(|message| Some(message.at) > previous_read).collect();
    if read.is_empty() && turn.origin == Origin::Wake {
        // A message that came just as the turn before was ending is read by the turn that it wakes.
        read.extend(earlier().max_by_key(|message| message.at));
    }
    read.iter().any(|message| !message.is_command)
}
