//! Times as the state stores them and as people read them.

use serde::{Serialize, Serializer};
use time::format_description::well_known::Rfc3339;
use time::{OffsetDateTime, UtcOffset};

/// An RFC 3339 time that keeps its spelling, because notices are compared as text.
#[derive(Debug, Clone, PartialEq)]
pub struct Stamp {
    pub text: String,
    pub at: OffsetDateTime,
}

impl Stamp {
    pub fn parse(text: String) -> Option<Self> {
        // The parser takes any character between date and time, even a line break.
        let at = parse(&text).filter(|_| text.as_bytes()[10] == b'T')?;
        Some(Self { text, at })
    }

    /// To the second, in the offset that `at` has.
    pub fn of(at: OffsetDateTime) -> Self {
        let at = at.truncate_to_second();
        let text = at.format(&Rfc3339).or_else(|_| at.to_utc().format(&Rfc3339)).unwrap_or_default();
        Self { text, at }
    }
}

impl Serialize for Stamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}

pub fn now() -> OffsetDateTime {
    OffsetDateTime::now_utc()
}

/// Unix time in milliseconds.
#[cfg(feature = "msg")]
pub fn millis(at: impl Into<OffsetDateTime>) -> i64 {
    (at.into().unix_timestamp_nanos() / 1_000_000) as i64
}

#[cfg(feature = "msg")]
pub fn now_millis() -> i64 {
    millis(now())
}

#[cfg(feature = "msg")]
pub fn from_millis(millis: i64) -> OffsetDateTime {
    OffsetDateTime::from_unix_timestamp_nanos(i128::from(millis) * 1_000_000).unwrap_or(OffsetDateTime::UNIX_EPOCH)
}

pub fn parse(text: &str) -> Option<OffsetDateTime> {
    OffsetDateTime::parse(text, &Rfc3339).ok()
}

pub fn local(at: OffsetDateTime) -> OffsetDateTime {
    UtcOffset::local_offset_at(at).ok().and_then(|offset| at.checked_to_offset(offset)).unwrap_or(at)
}

/// "18:02" in local time, with the date unless it is today.
pub fn wall_time(at: OffsetDateTime, now: OffsetDateTime) -> String {
    let at = local(at);
    let time = format!("{:02}:{:02}", at.hour(), at.minute());
    if at.date() == local(now).date() { time } else { format!("{} {time}", at.date()) }
}

/// Never negative, since clocks get set back.
pub fn seconds_between(from: OffsetDateTime, to: OffsetDateTime) -> u64 {
    (to - from).whole_seconds().max(0).unsigned_abs()
}

/// "1h 12m".
pub fn span(seconds: u64) -> String {
    let (days, hours, minutes) = (seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60);
    match (days, hours, minutes) {
        (0, 0, 0) => format!("{seconds}s"),
        (0, 0, _) => format!("{minutes}m"),
        (0, _, _) => format!("{hours}h {minutes}m"),
        _ => format!("{days}d {hours}h"),
    }
}
