//! Which outcome a command has, as a pure function.

use serde::{Deserialize, Serialize};

/// The `outcome` field of a response.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Sent,
    Queued,
    Reply,
    Timeout,
    Present,
    Busy,
    Closed,
    /// The session has no thread, or nobody has the handle.
    #[serde(rename = "closed")]
    Unopened,
    Call,
}

/// What a command is for. `threads/KEY.call` stores this, so a variant is never renamed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CommandKind {
    Post,
    Ask,
    #[default]
    Wait,
    Peek,
    Close,
}

impl CommandKind {
    pub fn listens(self) -> bool {
        matches!(self, Self::Ask | Self::Wait | Self::Peek)
    }
}

/// All that decides the outcome.
#[derive(Default)]
pub struct Facts {
    /// The outcome that says why this session may not post, if it may not.
    pub refusal: Option<Outcome>,
    pub is_present: bool,
    pub is_closed: bool,
    pub is_watched: bool,
    pub has_news: bool,
    pub has_queued: bool,
    pub has_time: bool,
}

impl Facts {
    /// Gives `None` if the command should go on waiting.
    pub fn outcome(&self, kind: CommandKind) -> Option<Outcome> {
        let unless_queued = |outcome| if self.has_queued { Outcome::Queued } else { outcome };
        Some(match (kind, self.refusal) {
            (CommandKind::Peek, _) if self.has_news && !self.is_present => Outcome::Reply,
            (CommandKind::Wait, _) if self.has_news && !self.is_present && !self.is_closed => Outcome::Reply,
            (_, Some(refusal)) => refusal,
            (CommandKind::Close, _) => unless_queued(Outcome::Closed),
            _ if self.is_present => Outcome::Present,
            // Under a watch, a reply opens a closed thread again.
            _ if self.is_closed && !(self.is_watched && kind == CommandKind::Peek) => Outcome::Closed,
            (CommandKind::Post, _) => unless_queued(Outcome::Sent),
            _ if self.has_news => Outcome::Reply,
            _ if self.has_time => return None,
            _ => unless_queued(Outcome::Timeout),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_command_has_one_outcome_for_each_set_of_facts() {
        let table = [
            // Post, ask, wait, peek, close.
            ("", "Sent Timeout Timeout Timeout Closed"),
            ("time", "Sent - - - Closed"),
            ("unsent", "Queued Queued Queued Queued Queued"),
            ("unsent time", "Queued - - - Queued"),
            ("news unsent time", "Queued Reply Reply Reply Queued"),
            ("over time", "Closed Closed Closed Closed Closed"),
            ("over time watched", "Closed Closed Closed - Closed"),
            ("over news", "Closed Closed Closed Reply Closed"),
            ("present news time", "Present Present Present Present Closed"),
            ("busy time", "Busy Busy Busy Busy Busy"),
            ("busy news", "Busy Busy Reply Reply Busy"),
        ];
        for (situation, expected) in table {
            let has = |word| situation.contains(word);
            let facts = Facts {
                refusal: has("busy").then_some(Outcome::Busy),
                is_present: has("present"),
                is_closed: has("over"),
                is_watched: has("watched"),
                has_news: has("news"),
                has_queued: has("unsent"),
                has_time: has("time"),
            };
            let shown = |kind| facts.outcome(kind).map_or("-".into(), |outcome| format!("{outcome:?}"));
            let outcomes =
                [CommandKind::Post, CommandKind::Ask, CommandKind::Wait, CommandKind::Peek, CommandKind::Close]
                    .map(shown);
            assert_eq!(outcomes.join(" "), expected, "{situation}");
        }
    }
}
