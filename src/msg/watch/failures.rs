//! What the watch does about a turn that ended with an error. It does no I/O.
//!
//! An error that may pass gets a few wakes before anybody is rung. Their times count from the first error since the
//! session's last successful request. Only times inside the absence count, and several that are overdue give one wake.

use time::OffsetDateTime;

use crate::host_api::turn::{AfterLimit, FailureCause};
use crate::msg::protocol::report::Report;
use crate::msg::protocol::types::Millis;
use crate::sessions::listing::SessionInfo;
use crate::sessions::state::SessionState;
use crate::sys::{clock, text};

const MINUTE: Millis = 60_000;
/// When a session is woken after an overloaded server or a lost network.
const RETRY_MINUTES: [Millis; 3] = [1, 5, 15];
/// If a session has not moved this long after its last wake, the wake has failed.
const WAKE_LIMIT: Millis = 2 * MINUTE;

/// All that decides what to do, apart from the session itself.
pub struct Situation<'a> {
    pub now: Millis,
    pub absence_began: Millis,
    /// Whether the error came in this absence.
    pub is_new: bool,
    pub retries: Retries,
    /// Gives the time of the wake with this id, if it has been made.
    pub woken_at: &'a dyn Fn(&str) -> Option<Millis>,
}

/// Whether the session may be woken.
#[derive(Clone, Copy, PartialEq)]
pub enum Retries {
    On,
    /// The setting turns them off, or the human has stopped the session.
    Off,
    /// The human has paused the session, so that a reply would not wake it either.
    Paused,
}

/// What to do now. The same report can be returned again and again, and its id keeps it from being posted twice.
#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    /// The id of a wake to make.
    pub wake: Option<String>,
    pub report: Option<Report>,
}

/// How far a series of wakes has come.
enum Wakes {
    /// The wake with this id should be made now.
    Due(String),
    Waiting,
    /// There is no wake left to hope for.
    Over {
        were_made: bool,
    },
}

pub fn plan(session: &SessionInfo, situation: &Situation) -> Plan {
    let SessionState::Failed { error, cause, first_error_at } = &session.state else { return Plan::default() };
    let failed =
        Failed { session, situation, error: text::one_line(error, 600), first_at: clock::millis(*first_error_at) };
    match *cause {
        FailureCause::UsageLimit { resets_at, then } => failed.at_limit(resets_at, then),
        FailureCause::Passing => match failed.wakes(&RETRY_MINUTES.map(|minutes| failed.first_at + minutes * MINUTE)) {
            Wakes::Due(id) => Plan { wake: Some(id), report: None },
            Wakes::Waiting => Plan::default(),
            Wakes::Over { were_made } => failed.give_up(were_made),
        },
        FailureCause::Other => failed.ring_if_new("error", "This needs you at the keyboard."),
    }
}

struct Failed<'a> {
    session: &'a SessionInfo,
    situation: &'a Situation<'a>,
    error: String,
    first_at: Millis,
}

impl Failed<'_> {
    fn at_limit(&self, resets_at: Option<OffsetDateTime>, then: AfterLimit) -> Plan {
        let time = resets_at.map(|at| clock::wall_time(at, clock::from_millis(self.situation.now)));
        let reset = resets_at.map(clock::millis);
        let will_go_on = |wake| {
            let when = time.as_ref().map_or("when the limit resets".into(), |time| format!("after {time}"));
            let id = format!("limit {}", reset.unwrap_or_default());
            let report = Report::quiet(
                self.id(&id),
                self.text("is waiting", &format!("It will go on {when}, with no need of you.")),
            );
            Plan { wake, report: self.situation.is_new.then_some(report) }
        };
        match (then, reset) {
            (AfterLimit::Continues, _) => will_go_on(None),
            (AfterLimit::MenuOpen, _) => {
                let resets = time.as_ref().map(|time| format!("The limit resets at {time}. ")).unwrap_or_default();
                self.ring_if_new("menu", &format!("{resets}Its menu is open, so only the keyboard can make it go on."))
            }
            (AfterLimit::Overdue, Some(reset)) if reset + 5 * MINUTE >= self.situation.absence_began => {
                let advice = "The limit has reset, but the session has not gone on. A reply here may wake it.";
                Plan { wake: None, report: Some(self.ringing("overdue", advice)) }
            }
            (AfterLimit::Stays, Some(reset)) => match self.wakes(&[reset + MINUTE]) {
                Wakes::Due(id) => Plan { wake: Some(id), report: None },
                Wakes::Waiting => will_go_on(None),
                Wakes::Over { were_made } => self.give_up(were_made),
            },
            (AfterLimit::Stays | AfterLimit::Overdue, _) => self.give_up(false),
        }
    }

    /// `times` are the times of the wakes, in order.
    fn wakes(&self, times: &[Millis]) -> Wakes {
        let Situation { now, absence_began, retries, woken_at, .. } = *self.situation;
        let Some(&last) = times.last().filter(|&&last| last >= absence_began) else {
            return Wakes::Over { were_made: false };
        };
        if retries != Retries::On || self.session.has_ended() {
            return Wakes::Over { were_made: false };
        }
        let Some(&due) = times.iter().rfind(|time| (absence_began..=now).contains(time)) else { return Wakes::Waiting };
        let id = format!("{}:wake:{due}", self.session.id);
        match woken_at(&id) {
            None => Wakes::Due(id),
            Some(at) if due == last && (clock::millis(self.session.at) > at || (now - at).abs() > WAKE_LIMIT) => {
                Wakes::Over { were_made: true }
            }
            Some(_) => Wakes::Waiting,
        }
    }

    fn give_up(&self, was_woken: bool) -> Plan {
        if self.situation.retries == Retries::Paused {
            let text =
                self.text("failed", "It is paused, so it is left alone. After resume, any reply makes it try again.");
            Plan { wake: None, report: self.situation.is_new.then(|| Report::quiet(self.id("paused"), text)) }
        } else if was_woken {
            let advice = "Waking it did not help. Any reply makes it try again.";
            Plan { wake: None, report: Some(self.ringing("gave up", advice)) }
        } else {
            self.ring_if_new("gave up", "Any reply makes it try again.")
        }
    }

    fn ring_if_new(&self, kind: &str, advice: &str) -> Plan {
        Plan { wake: None, report: self.situation.is_new.then(|| self.ringing(kind, advice)) }
    }

    fn ringing(&self, kind: &str, advice: &str) -> Report {
        Report::ringing(self.id(kind), self.text("failed", advice))
    }

    /// A run of errors gets each kind of report once, however often the session fails again.
    fn id(&self, kind: &str) -> String {
        format!("{}:{kind}:{}", self.session.id, self.first_at)
    }

    fn text(&self, verb: &str, advice: &str) -> String {
        let resume =
            self.session.resume().map(|command| format!("Resume it with: {command}\nA reply here is kept for it."));
        format!("{} {verb}: {}\n{}", self.session.short_label, self.error, resume.as_deref().unwrap_or(advice))
    }
}

#[cfg(test)]
mod tests;
