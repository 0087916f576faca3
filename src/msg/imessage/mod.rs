//! The iMessage and SMS transport. Its one macOS-only step is a call to `osascript`. Not verified on a real Mac.

pub mod body;
mod db;

use std::io::ErrorKind;
use std::process::Command;
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;

use self::db::{Database, Row};
use super::config::Config;
use super::transport::{Cursor, Failure, Lost, Mark, Message, Post, Transport};
use crate::sys::env;
use crate::sys::error::{Error, Result};
use crate::sys::{clock, process, text};

pub const HANDLE: &str = "a phone number with its country code, such as +15550100123, or an e-mail address";
const SECOND: i64 = 1_000_000_000;
/// 2001-01-01 in Unix time.
const APPLE_EPOCH: i64 = 978_307_200;

pub struct IMessage {
    osascript: Utf8PathBuf,
    db: Database,
    /// The one that we send to, then the human's others, under which a reply may be filed.
    handles: Vec<String>,
    service: &'static str,
}

impl IMessage {
    pub fn new(config: &Config) -> Result<Self> {
        let mut handles = vec![config.required("handle", HANDLE, handle)?];
        let others = "a list of phone numbers and e-mail addresses";
        for other in config.list("other_handles", others)? {
            handles.push(handle(&other).ok_or_else(|| config.invalid("other_handles", others))?);
        }
        let service = config.optional("service", "iMessage or SMS", service)?.unwrap_or("iMessage");
        let path = config.optional("chat_db", "a path", |path| Some(path.trim_start_matches("~/").to_owned()))?;
        let osascript = osascript()?;
        let db = Database::open(&env::home()?.join(path.as_deref().unwrap_or("Library/Messages/chat.db")))?;
        Ok(Self { osascript, db, handles, service })
    }

    fn post(&self, post: &Post) -> Result<Mark, Failure> {
        let since = date_of(clock::now().unix_timestamp() - 5);
        let earlier = self.db.since(since, &self.handles)?;
        // The script is constant. After `-`, no argument can be taken for an option.
        let mut command = Command::new(&self.osascript);
        command.args(["-", &self.handles[0], &post.text, self.service]);
        match process::run(&mut command, include_bytes!("send.applescript"), Duration::from_secs(45)) {
            Ok(output) if output.status.success() => {}
            Ok(output) => refusal(&String::from_utf8_lossy(&output.stderr)).map_or(Ok(()), Err)?,
            Err(cause) if cause.kind() == ErrorKind::TimedOut => {}
            Err(cause) => {
                Err(Error::new("send_failed", format!("cannot run {}: {cause}", self.osascript), "Check that file."))?
            }
        }
        self.confirm(post, since, &earlier)
    }

    /// A clean exit from `osascript` is no delivery. Only the post's own row is.
    fn confirm(&self, post: &Post, since: i64, earlier: &[Row]) -> Result<Mark, Failure> {
        // Messages may change quotes, spaces and variation selectors.
        let letters = |text: &str| text.chars().filter(|&c| c.is_alphanumeric() || c == '🤖').collect::<String>();
        let is_it = |row: &Row| {
            row.text.as_deref().map(letters) == Some(letters(&post.text))
                && earlier.iter().all(|old| old.guid != row.guid)
        };
        let deadline = Instant::now() + Duration::from_secs(5);
        while Instant::now() < deadline {
            match self.db.since(since, &self.handles).unwrap_or_default().into_iter().find(is_it) {
                Some(row) if row.has_failed => {
                    return Err(Failure::Refused(Error::new(
                        "send_failed",
                        "Messages could not deliver it",
                        "Open Messages on the Mac to see why.",
                    )));
                }
                Some(row) => return Ok(mark(row.date)),
                None => std::thread::sleep(Duration::from_millis(100)),
            }
        }
        Err(Failure::Unconfirmed(Error::new(
            "unconfirmed",
            "a post is unconfirmed: Messages took it, but it never showed in chat.db",
            "It may have arrived, so do not send it again.",
        )))
    }
}

impl Transport for IMessage {
    fn open_thread(&self, post: &Post) -> Result<Mark, Failure> {
        self.post(post)
    }

    fn send(&self, _thread: &Mark, post: &Post) -> Result<Mark, Failure> {
        self.post(post)
    }

    /// Neither row ids nor dates only rise, so this reads the whole thread and remembers what it has seen.
    fn read_since(&self, thread: &Mark, cursor: &mut Cursor) -> Result<Vec<Message>, Failure> {
        let mut rows = self.db.since(thread.parse().unwrap_or(i64::MAX), &self.handles)?;
        // Anyone can forge the sender of an SMS, so one counts only where the human chose SMS.
        rows.retain(|row| {
            (row.is_imessage || self.service == "SMS") && row.text.as_ref().is_none_or(|text| !text.trim().is_empty())
        });
        let mut messages = Vec::new();
        for copies in copies(&rows) {
            let names: Vec<_> = copies.iter().flat_map(|row| names(row)).collect();
            let unseen: Vec<_> = names.iter().filter(|name| !cursor.seen.contains(name)).cloned().collect();
            if unseen.len() == names.len() {
                // U+FFFC stands for an attachment.
                let text = copies[0].text.as_ref().map(|text| text.replace('\u{fffc}', "").trim().to_owned());
                messages.push(Message { mark: mark(copies[0].date), text: text.filter(|text| !text.is_empty()) });
            }
            cursor.seen.extend(unseen);
        }
        Ok(messages)
    }

    /// With one Apple ID on both ends, any row may be the human's.
    fn sender_distinguishable(&self) -> bool {
        false
    }

    fn find(&self, lost: &Lost) -> Result<Option<Mark>, Failure> {
        self.confirm(lost.post, date_of(lost.tried_at - 5), &[]).map(Some)
    }

    fn book_read(&self, is_urgent: bool, within: Duration) -> Result<Option<Duration>> {
        Ok(Some(Duration::from_millis(if is_urgent { 0 } else { 500 })).filter(|&wait| wait <= within))
    }

    fn recipient(&self) -> &str {
        &self.handles[0]
    }

    fn thread_url(&self, _thread: &Mark) -> Option<String> {
        None
    }
}

/// The rows of each message. A chat with oneself may store it as both sent and received, and iCloud may store it again.
fn copies(rows: &[Row]) -> Vec<Vec<&Row>> {
    let mut messages: Vec<Vec<&Row>> = Vec::new();
    for row in rows {
        let is_copy = |copies: &&mut Vec<&Row>| {
            let is_other_half =
                copies.iter().all(|copy| copy.is_from_me != row.is_from_me) && row.date - copies[0].date < 5 * SECOND;
            copies[0].text == row.text && (is_other_half || copies.iter().any(|copy| copy.date == row.date))
        };
        match messages.iter_mut().find(is_copy) {
            Some(copies) => copies.push(row),
            None => messages.push(vec![row]),
        }
    }
    messages
}

/// An edit keeps the first of these, and a backfill the second.
fn names(row: &Row) -> [String; 2] {
    [row.guid.clone(), text::sha256(&format!("{} {:?}", row.date, row.text))[..16].into()]
}

fn mark(date: i64) -> Mark {
    format!("{date:020}")
}

fn date_of(unix: i64) -> i64 {
    (unix - APPLE_EPOCH).saturating_mul(SECOND)
}

/// Goes by the number that ends the error line, since the wording is translated. `None` if it may have been sent.
fn refusal(stderr: &str) -> Option<Error> {
    let number = stderr.trim_end().strip_suffix(')').and_then(|line| line.rsplit_once('(')).map(|(_, number)| number);
    Some(match number {
        Some("-1712") => return None,
        Some("-1743") => Error::new(
            "no_automation",
            "macOS does not let this app control Messages (-1743)",
            "In System Settings > Privacy & Security > Automation, \
             turn on Messages under the app that runs your agent (the terminal or editor).",
        ),
        Some("-1728") => Error::new(
            "send_failed",
            "Messages knows no such account or recipient (-1728)",
            "Sign in to Messages, and check `handle` and `service` in imessage.json.",
        ),
        _ => Error::new(
            "send_failed",
            format!("osascript failed: {}", text::one_line(stderr, 200)),
            "Open Messages and try again.",
        ),
    })
}

pub fn osascript() -> Result<Utf8PathBuf> {
    env::which("osascript").ok_or_else(|| {
        Error::new(
            "not_a_mac",
            "iMessage needs a Mac, and there is no `osascript` on PATH",
            "Use Slack: `afkswitch msg setup slack`.",
        )
    })
}

/// A handle as chat.db spells it.
pub fn handle(typed: &str) -> Option<String> {
    let typed = typed.trim();
    if typed.split_once('@').is_some_and(|(name, domain)| !name.is_empty() && domain.contains('.')) {
        return (!typed.contains(|c: char| c.is_whitespace() || c.is_control())).then(|| typed.to_lowercase());
    }
    // Contacts wraps a copied number in marks of direction, and uses its own hyphens.
    let is_filler = |c: char| {
        c.is_whitespace() || "()-.".contains(c) || matches!(c, '\u{200e}'..='\u{2015}' | '\u{202a}'..='\u{202e}')
    };
    let number = typed.replace(is_filler, "");
    let digits = number.strip_prefix('+')?;
    ((7..=15).contains(&digits.len()) && digits.bytes().all(|digit| digit.is_ascii_digit())).then_some(number)
}

pub fn service(typed: &str) -> Option<&'static str> {
    ["iMessage", "SMS"].into_iter().find(|service| service.eq_ignore_ascii_case(typed.trim()))
}
