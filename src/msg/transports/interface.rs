//! What a transport must supply.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use clap::{Arg, ArgMatches};

use super::config::{self, Config};
use crate::msg::protocol::ids::{MessageId, ThreadId};
use crate::msg::protocol::types::{BestEffortAction, Cursor, Failure, Message, Millis, Outgoing, Posted};
use crate::sys::error::{Error, ErrorCode, Result};

/// How long a read waits for a rate limit or for another reader, however short a command's timeout is.
pub const READ_QUEUE_LIMIT: Duration = Duration::from_secs(20);
/// How often a wait asks whether it should go on.
pub const WAIT_STEP: Duration = Duration::from_millis(100);

/// A transport before it is connected.
pub struct Kind {
    /// The name that `--transport` takes.
    pub name: &'static str,
    /// The name of its config file, in `config::folder`.
    pub file: &'static str,
    /// Whether all sessions would share one conversation with no threads, so that only one at a time may open it.
    pub is_exclusive: bool,
    pub reading: Reading,
    /// Makes every check that needs no network.
    pub connect: fn(&Config) -> Result<Box<dyn Transport>>,
    /// Its flags for `msg setup`. Transports may share a flag.
    pub flags: fn() -> Vec<Arg>,
    /// Fills in the config, which is saved once the human has replied to a test.
    pub set_up: fn(&mut Config, &SetupPrompt) -> Result<()>,
    /// What the human should try if that reply does not come.
    pub no_reply: &'static str,
}

/// How the human's messages are got from a transport.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// We ask for them at intervals.
    Poll,
    /// One request stays open until a message comes. The transport stores each message, and reads are of that store.
    LongPoll,
    /// The session's model makes tool calls for us, to read and to post. There can be no watch and no test post.
    ThroughModel,
}

/// When a read should happen.
#[derive(Clone, Copy, PartialEq)]
pub enum ReadTime {
    /// At the transport's usual pace, or when a message arrives.
    Poll,
    /// As soon as the rate limit allows.
    Now,
    /// At once, because the human has returned. The read waits this long for any lock that it needs.
    Last(Duration),
}

impl Kind {
    pub fn config(&self) -> Result<Config> {
        Config::read(config::folder()?.join(self.file), self.name)
    }

    /// Whether this binary reaches the transport by itself.
    pub fn is_direct(&self) -> bool {
        self.reading != Reading::ThroughModel
    }
}

/// A connected transport. It only moves text: what a reply answers, the queue and the routing are the protocol's.
pub trait Transport: Send + Sync {
    /// Tries the credentials, and posts nothing.
    fn check(&self) -> Result<(), Failure>;

    fn send(&self, outgoing: &Outgoing) -> Result<Posted, Failure>;

    /// Looks for a post whose fate is unknown. `None` means that it did not arrive.
    fn find(&self, outgoing: &Outgoing) -> Result<Option<Posted>, Failure>;

    /// Waits until `read_chat` may be called, and returns false if `keep_waiting` ended the wait before that. Unless this
    /// is a poll, the reads that follow must give all that the human has sent by now.
    fn prepare_read(&self, _time: ReadTime, _keep_waiting: &dyn Fn() -> bool) -> Result<bool, Failure> {
        Ok(true)
    }

    /// Gives the new messages that are in no session's thread, oldest first, and moves `cursor` past them. The new cursor
    /// is kept only once they are stored, so the same cursor must give the same messages again.
    fn read_chat(&self, scope: &Scope, cursor: &mut Cursor) -> Result<ChatBatch, Failure>;

    /// Does the same for one session's thread. The cursor is kept after a failure too, so that a transport can note in it
    /// how far it got.
    fn read_thread(&self, thread: &ThreadId, cursor: &mut Cursor) -> Result<Vec<Message>, Failure>;

    /// Gives an edit for each of these messages that may have been edited, from that thread or else from the main chat. A
    /// transport whose edits come as messages of their own does not need this.
    fn read_edits(&self, _thread: Option<&ThreadId>, _ids: &[MessageId]) -> Result<Vec<Message>, Failure> {
        Ok(Vec::new())
    }

    fn perform(&self, _action: &BestEffortAction) {}

    /// Where posts go. A thread starts over when this changes.
    fn recipient(&self) -> &str;

    fn thread_url(&self, _thread: &ThreadId) -> Option<String> {
        None
    }

    /// The file of its reader lock, if that is not in the usual place.
    fn reader_lock_path(&self) -> Option<Utf8PathBuf> {
        None
    }
}

/// What a transport needs to know to read the main chat.
#[derive(Default)]
pub struct Scope {
    /// When the absence began. A new cursor starts there.
    pub since: Millis,
    /// Our first post in this absence. What follows it is in the absence, whatever the clocks say.
    pub first_post: Option<MessageId>,
    /// Whether this is the last read of the absence, which must name every thread that it cannot rule out.
    pub is_last_read: bool,
    /// Our posts in the main chat.
    pub posts: Vec<MessageId>,
    /// The sessions' threads of this absence.
    pub threads: Vec<FollowedThread>,
}

/// A session's thread, and how far it has been read.
pub struct FollowedThread {
    pub id: ThreadId,
    pub cursor: Cursor,
    /// Our posts in it.
    pub posts: Vec<MessageId>,
}

/// The result of one read of the main chat.
#[derive(Default)]
pub struct ChatBatch {
    pub messages: Vec<Message>,
    /// The threads that may hold something new.
    pub updated_threads: Vec<ThreadId>,
}

/// Sleeps for `duration`. Returns false if `keep_waiting` ended the sleep early.
pub fn sleep_while(duration: Duration, keep_waiting: &dyn Fn() -> bool) -> bool {
    let end = Instant::now() + duration;
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        if !keep_waiting() {
            return false;
        }
        std::thread::sleep(left.min(WAIT_STEP));
    }
    true
}

/// The human's side of `msg setup`: the flags that they gave, and the way to talk to them.
pub struct SetupPrompt<'a> {
    pub flags: &'a ArgMatches,
    pub say: fn(&str),
    /// How long they get for a step on the phone.
    pub timeout: Duration,
}

impl SetupPrompt<'_> {
    pub fn flag(&self, name: &str) -> Option<&str> {
        self.flags.get_one::<String>(name).map(String::as_str)
    }
}

pub fn flag(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value).help(help)
}

/// Asks only at a terminal, so that a script never hangs here and a pipe is never a yes.
pub fn ask(question: &str, flag: &str) -> Result<String> {
    let mut typed = String::new();
    if io::stdin().is_terminal() {
        let _ = write!(io::stdout(), "{question} ")
            .and_then(|()| io::stdout().flush())
            .and_then(|()| io::stdin().read_line(&mut typed));
    }
    let unanswered =
        || Error::new(ErrorCode::Usage, "setup needs to know who you are", format!("Run it again with {flag}."));
    Some(typed.trim().to_owned()).filter(|typed| !typed.is_empty()).ok_or_else(unanswered)
}
