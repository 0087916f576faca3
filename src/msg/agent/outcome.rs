//! Which outcome a verb has, as a pure function.

use serde::{Deserialize, Serialize};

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

/// What a verb is for.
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

/// How things stand after a look.
#[derive(Default)]
pub struct Facts {
    /// Why this session may not post.
    pub barred: Option<Outcome>,
    pub is_present: bool,
    pub is_over: bool,
    pub is_watched: bool,
    pub has_news: bool,
    pub has_unsent: bool,
    pub has_time: bool,
}

impl Facts {
    /// `None` means to go on listening.
    pub fn outcome(&self, aim: CommandKind) -> Option<Outcome> {
        let unless_queued = |outcome| if self.has_unsent { Outcome::Queued } else { outcome };
        Some(match (aim, self.barred) {
            (CommandKind::Peek, _) if self.has_news && !self.is_present => Outcome::Reply,
            (CommandKind::Wait, _) if self.has_news && !self.is_present && !self.is_over => Outcome::Reply,
            (_, Some(barred)) => barred,
            (CommandKind::Close, _) => unless_queued(Outcome::Closed),
            _ if self.is_present => Outcome::Present,
            // Under a watch, a reply opens a closed thread again.
            _ if self.is_over && !(self.is_watched && aim == CommandKind::Peek) => Outcome::Closed,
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
    fn each_aim_has_one_outcome_for_each_standing() {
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
        for (standing, expected) in table {
            let has = |word| standing.contains(word);
            let facts = Facts {
                barred: has("busy").then_some(Outcome::Busy),
                is_present: has("present"),
                is_over: has("over"),
                is_watched: has("watched"),
                has_news: has("news"),
                has_unsent: has("unsent"),
                has_time: has("time"),
            };
            let shown = |aim| facts.outcome(aim).map_or("-".into(), |outcome| format!("{outcome:?}"));
            let outcomes =
                [CommandKind::Post, CommandKind::Ask, CommandKind::Wait, CommandKind::Peek, CommandKind::Close]
                    .map(shown);
            assert_eq!(outcomes.join(" "), expected, "{standing}");
        }
    }
}
