//! What the protocol knows of the time and of the human's presence.

use super::ids::{AbsenceId, MessageId};
use super::types::{Message, Millis};

/// The time of a change to a thread, and how the machine stands then.
#[derive(Debug, Clone)]
pub struct Context {
    pub now: Millis,
    /// The absence under way, if the human is away.
    pub away: Option<CurrentAbsence>,
    /// The last absence, if the human is present and it is on record.
    pub last_absence: Option<EndedAbsence>,
    /// Whether a watch is listening to this thread's transport.
    pub is_watched: bool,
}

impl Context {
    pub fn is_away(&self) -> bool {
        self.away.is_some()
    }

    /// The id and the start of the absence under way, or else of the last one.
    pub fn latest_absence(&self) -> Option<(&AbsenceId, Millis)> {
        let current = self.away.as_ref().map(|away| (&away.id, away.since));
        current.or(self.last_absence.as_ref().map(|last| (&last.id, last.since)))
    }
}

/// The absence under way.
#[derive(Debug, Clone, PartialEq)]
pub struct CurrentAbsence {
    pub id: AbsenceId,
    /// When it began, by the state file, which has only whole seconds.
    pub since: Millis,
    /// When the state file was last written.
    pub written: Millis,
}

impl CurrentAbsence {
    /// When it began, as exactly as can be known. The state file's own time is more exact than `since`, unless a new
    /// note has rewritten the file. It is also the better guess if a clock that was set back has put `since` before the
    /// start of the previous absence.
    pub fn began(&self, previous_start: Millis) -> Millis {
        let is_first_write = (0..2000).contains(&(self.written - self.since));
        if is_first_write || self.since <= previous_start { self.written } else { self.since }
    }
}

/// An absence that is over.
#[derive(Debug, Clone, PartialEq)]
pub struct EndedAbsence {
    pub id: AbsenceId,
    pub since: Millis,
    pub until: Millis,
}

/// The last absence that a thread took part in.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct AbsenceState {
    pub id: AbsenceId,
    pub began: Millis,
    /// When the human returned. If that is not on record, it is the latest time at which they can have.
    pub ended: Option<Millis>,
    /// When the absence before this one ended.
    pub previous_ended: Option<Millis>,
    /// The thread's first post in this absence.
    pub first_post: Option<MessageId>,
}

impl AbsenceState {
    /// Notes a return that the thread has not seen yet. If there was one, this gives the time from which the absence's
    /// questions no longer take a plain reply.
    ///
    /// If the end of the absence is not on record, that time is its start, so that a plain "yes" written after the
    /// return cannot answer one of them. A reply with a number or a quote still can.
    pub(super) fn notice_return(&mut self, context: &Context) -> Option<Millis> {
        let goes_on = context.away.as_ref().is_some_and(|away| away.id == self.id);
        if self.ended.is_some() || goes_on {
            return None;
        }
        let recorded_end = context.last_absence.as_ref().filter(|last| last.id == self.id).map(|last| last.until);
        let latest_end = context.away.as_ref().map_or(context.now, |away| away.began(self.began));
        self.ended = Some(recorded_end.unwrap_or(latest_end));
        Some(recorded_end.unwrap_or(self.began))
    }

    /// Moves on to an absence that the thread has not seen yet. If there is one, this gives the id of the one before.
    pub(super) fn notice_departure(&mut self, context: &Context) -> Option<AbsenceId> {
        let away = context.away.as_ref()?;
        let ended = self.ended?;
        let has_taken_part = self.id != AbsenceId::default();
        let next = Self {
            id: away.id.clone(),
            began: away.began(self.began),
            previous_ended: has_taken_part.then_some(ended),
            ..Self::default()
        };
        Some(std::mem::replace(self, next).id)
    }

    /// Whether the message was written before this absence. Ids decide where they can, because the phone's clock is
    /// not ours.
    pub(super) fn is_after(&self, message: &Message) -> bool {
        message.at < self.began && self.first_post.as_ref().is_none_or(|first| message.id < *first)
    }

    /// Whether the human had not yet returned at that time.
    pub(super) fn lasted_until(&self, at: Millis) -> bool {
        self.ended.is_none_or(|ended| at <= ended)
    }

    /// Whether the absence `id`, which is this one or an earlier one, may have lasted until that time. Of an earlier one
    /// we know only that it ended before this one began.
    pub(super) fn may_have_lasted_until(&self, id: &AbsenceId, at: Millis) -> bool {
        if *id == self.id { self.lasted_until(at) } else { at < self.began }
    }
}
