//! The iMessage and SMS transport. Its one macOS-only step is a call to `osascript`. Not verified on a real Mac.

pub mod body;
mod db;
mod rows;
mod setup;

use std::io::ErrorKind;
use std::process::Command;
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;

use self::db::{Database, Row};
use self::rows::{SECOND, date_of, id_at};
use super::config::Config;
use super::interface::{ChatBatch, Kind, ReadTime, Reading, Scope, Transport, sleep_while};
use crate::msg::protocol::ids::{MessageId, ThreadId};
use crate::msg::protocol::types::{Cursor, Failure, Message, Outgoing, Post, Posted};
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{clock, env, process, text};

pub static KIND: Kind = Kind {
    name: "imessage",
    file: "imessage.json",
    is_exclusive: true,
    reading: Reading::Poll,
    connect,
    flags: setup::flags,
    set_up: setup::set_up,
    no_reply: "If you did reply, it may be filed under your other address: give that with --other-handle",
};

/// How far a clock may be set back with no reply missed.
const CLOCK_SETBACK: i64 = 1800 * SECOND;
/// How late a message may be delivered.
const LATEST_DELIVERY: i64 = 86_400 * SECOND;
/// Messages marks a failure a second or two after the row appears.
const FAILURE_DELAY: Duration = Duration::from_secs(3);

struct IMessage {
    osascript: Utf8PathBuf,
    db: Database,
    /// The handle that we send to, then the human's others, under which a reply may be filed.
    handles: Vec<String>,
    service: &'static str,
}

fn connect(config: &Config) -> Result<Box<dyn Transport>> {
    let mut handles = vec![config.required("handle", setup::HANDLE, setup::handle)?];
    let others = "a list of phone numbers and e-mail addresses";
    for other in config.list("other_handles", others)? {
        handles.push(setup::handle(&other).ok_or_else(|| config.invalid("other_handles", others))?);
    }
    let service = config.optional("service", "iMessage or SMS", setup::service)?.unwrap_or("iMessage");
    let path = config.optional("chat_db", "a path", |path| Some(path.trim_start_matches("~/").to_owned()))?;
    let osascript = setup::osascript()?;
    let db = Database::open(&env::home()?.join(path.as_deref().unwrap_or("Library/Messages/chat.db")))?;
    Ok(Box::new(IMessage { osascript, db, handles, service }))
}

fn now() -> i64 {
    date_of(clock::now_millis())
}

impl IMessage {
    /// A clean exit from `osascript` is no delivery. Only the post's own row is, once it has had time to fail.
    fn confirm(&self, post: &Post, is_new: impl Fn(&Row, &MessageId) -> bool) -> Result<Posted, Failure> {
        // Messages may change quotes, spaces and variation selectors.
        let letters = |text: &str| text.chars().filter(|&c| c.is_alphanumeric() || c == '🤖').collect::<String>();
        let (started, mut appeared) = (Instant::now(), None);
        while appeared.is_some() || started.elapsed() < Duration::from_secs(5) {
            let rows = self.db.since(now() - LATEST_DELIVERY, &self.handles).unwrap_or_default();
            let same = rows.iter().filter(|row| row.text.as_deref().map(letters) == Some(letters(&post.text)));
            let own: Vec<_> = same
                .map(|row| (row, rows::message_id(row, &rows, now())))
                .filter(|(row, id)| is_new(row, id))
                .collect();
            // In a chat with oneself, the row that fails may be an empty one beside it.
            let is_twin = |row: &Row| {
                own.iter().any(|own| own.0.id == row.id || (own.0.id == row.id + 1 && !rows::has_content(row)))
            };
            if rows.iter().any(|row| row.has_failed && is_twin(row)) {
                let fix = "Open Messages on the Mac to see why.";
                return Err(Failure::Refused(Error::new(ErrorCode::SendFailed, "Messages could not deliver it", fix)));
            }
            appeared = own.first().map(|_| appeared.unwrap_or_else(Instant::now));
            if own.iter().any(|(row, _)| row.is_delivered) || appeared.is_some_and(|at| at.elapsed() > FAILURE_DELAY) {
                return Ok(own[0].1.clone().into());
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Err(Failure::Unknowable(Error::new(
            ErrorCode::Unconfirmed,
            "a post is unconfirmed: Messages took it, but it never showed in chat.db",
            "It may have arrived, so do not send it again.",
        )))
    }
}

impl Transport for IMessage {
    /// Whether Messages may be controlled shows only in a send.
    fn check(&self) -> Result<(), Failure> {
        self.db.since(now(), &self.handles).map(drop)
    }

    fn send(&self, Outgoing { post, .. }: &Outgoing) -> Result<Posted, Failure> {
        let last = self.db.since(now() - LATEST_DELIVERY, &self.handles)?.iter().map(|row| row.id).max();
        // The script is constant. After `-`, no argument can be taken for an option.
        let mut command = Command::new(&self.osascript);
        command.args(["-", &self.handles[0], &post.text, self.service]);
        match process::run(&mut command, include_bytes!("send.applescript"), Duration::from_secs(45)) {
            Ok(output) if output.status.success() => {}
            Ok(output) => refusal(&String::from_utf8_lossy(&output.stderr)).map_or(Ok(()), Err)?,
            Err(cause) if cause.kind() == ErrorKind::TimedOut => {}
            Err(cause) => Err(Error::new(
                ErrorCode::SendFailed,
                format!("cannot run {}: {cause}", self.osascript),
                "Check that file.",
            ))?,
        }
        self.confirm(post, |row, _| Some(row.id) > last)
    }

    fn find(&self, Outgoing { post, after, tried_at, .. }: &Outgoing) -> Result<Option<Posted>, Failure> {
        let after = &after.clone().unwrap_or_default();
        let is_echo_of_last = |row: &Row| !row.is_from_me && *after > id_at(row.date - 5 * SECOND);
        self.confirm(post, |row, id| id > after && row.date >= date_of(tried_at - 5000) && !is_echo_of_last(row))
            .map(Some)
    }

    /// There is only the main chat.
    fn read_thread(&self, _thread: &ThreadId, _cursor: &mut Cursor) -> Result<Vec<Message>, Failure> {
        Ok(Vec::new())
    }

    /// Neither row ids nor dates only rise, so this reads a whole day and remembers what it has seen.
    fn read_chat(&self, scope: &Scope, cursor: &mut Cursor) -> Result<ChatBatch, Failure> {
        let start = rows::date_in(&cursor.after).unwrap_or(date_of(scope.since));
        let start = if start > now() { now() - 10 * SECOND } else { start };
        let mut rows = self.db.since(start.saturating_sub(CLOCK_SETBACK), &self.handles)?;
        // Anyone can forge the sender of an SMS, so one counts only where the human chose SMS.
        rows.retain(|row| row.is_imessage || self.service == "SMS");
        // What is dated before the start is history, unless it arrived after something that is not.
        let first = rows.iter().filter(|row| row.date >= start).map(|row| row.id).min().unwrap_or(i64::MAX);
        let history = rows.iter().filter(|row| row.id < first).map(|row| row.guid.clone());
        let (messages, seen) = rows::unseen(&rows, &history.chain(cursor.seen.clone()).collect::<Vec<_>>(), now());
        // The cursor moves by whole hours, so that an idle poll changes nothing.
        let forgettable = (now() - LATEST_DELIVERY) / (3600 * SECOND) * (3600 * SECOND);
        *cursor = Cursor { after: id_at(start.max(forgettable)).to_string(), seen };
        Ok(ChatBatch { messages, updated_threads: Vec::new() })
    }

    /// Messages changes an edited row in place, so this gives the present words of each.
    fn read_edits(&self, _thread: Option<&ThreadId>, ids: &[MessageId]) -> Result<Vec<Message>, Failure> {
        let oldest = ids.iter().filter_map(|id| rows::date_in(id.as_str())).min().unwrap_or_else(now);
        let rows = self.db.since(oldest.saturating_sub(CLOCK_SETBACK), &self.handles)?;
        let wanted = rows::unseen(&rows, &[], now()).0.into_iter().filter(|message| ids.contains(&message.id));
        Ok(wanted.map(|message| Message { edit_of: Some(message.id.clone()), ..message }).collect())
    }

    fn prepare_read(&self, time: ReadTime, keep_waiting: &dyn Fn() -> bool) -> Result<bool, Failure> {
        Ok(time != ReadTime::Poll || sleep_while(Duration::from_millis(500), keep_waiting))
    }

    fn recipient(&self) -> &str {
        &self.handles[0]
    }
}

/// Goes by the number that ends the error line, since the wording is translated. `None` if it may have been sent.
fn refusal(stderr: &str) -> Option<Error> {
    let number = stderr.trim_end().strip_suffix(')').and_then(|line| line.rsplit_once('(')).map(|(_, number)| number);
    Some(match number {
        Some("-1712") => return None,
        Some("-1743") => Error::new(
            ErrorCode::NoAutomation,
            "macOS does not let this app control Messages (-1743)",
            "In System Settings > Privacy & Security > Automation, \
             turn on Messages under the app that runs your agent (the terminal or editor).",
        ),
        Some("-1728") => Error::new(
            ErrorCode::SendFailed,
            "Messages knows no such account or recipient (-1728)",
            "Sign in to Messages, and check `handle` and `service` in imessage.json.",
        ),
        _ => Error::new(
            ErrorCode::SendFailed,
            format!("osascript failed: {}", text::one_line(stderr, 200)),
            "Open Messages and try again.",
        ),
    })
}
