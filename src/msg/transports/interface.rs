//! What a transport must supply.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use clap::{Arg, ArgMatches};

use super::config::{self, Config};
use crate::msg::protocol::types::{BestEffortAction, Cursor, Failure, Message, MessageId, Millis, Outgoing, Posted};
use crate::sys::error::{Error, ErrorCode, Result};

/// How long a read stands in line, however short a verb's timeout.
pub const IN_LINE: Duration = Duration::from_secs(20);

/// A transport before it is connected.
pub struct Kind {
    /// As `--transport` takes it.
    pub name: &'static str,
    /// Its config, in `config::folder`.
    pub file: &'static str,
    /// All sessions would share one conversation with no threads, so only one at a time may open it.
    pub is_exclusive: bool,
    /// Whether the binary reaches it without a model. The watch, and the test post of setup, need that.
    pub is_direct: bool,
    /// Makes every check that needs no network.
    pub connect: fn(&Config) -> Result<Box<dyn Transport>>,
    /// Its flags for `msg setup`. Transports may share one.
    pub flags: fn() -> Vec<Arg>,
    /// Fills in the config, which is saved once the human has replied to a test.
    pub set_up: fn(&mut Config, &SetupPrompt) -> Result<()>,
    /// What to try if that reply does not come.
    pub no_reply: &'static str,
}

impl Kind {
    pub fn config(&self) -> Result<Config> {
        Config::read(config::folder()?.join(self.file), self.name)
    }
}

pub trait Transport: Sync {
    /// Tries the credentials, and posts nothing.
    fn check(&self) -> Result<(), Failure>;

    fn send(&self, outgoing: &Outgoing) -> Result<Posted, Failure>;

    /// Looks for a post whose fate is unknown. `None` means that it did not arrive.
    fn find(&self, outgoing: &Outgoing) -> Result<Option<Posted>, Failure>;

    /// The human's new messages in one thread, oldest first. Moves `cursor` past them.
    /// The cursor is kept only once they are stored, so the same cursor must give the same messages again.
    fn read_thread(&self, root: &MessageId, cursor: &mut Cursor) -> Result<Vec<Message>, Failure>;

    /// The same for what is in no thread.
    fn read_chat(&self, scope: &Scope, cursor: &mut Cursor) -> Result<ChatBatch, Failure>;

    /// Books a read, and says how long to wait for it. `None` if there is none to be had `within` that time.
    /// Unless the read is urgent, this may itself wait that long for something to arrive.
    fn book_read(&self, is_urgent: bool, within: Duration) -> Option<Duration>;

    /// Waits for a read ahead of the polls.
    fn take_turn(&self, within: Duration) -> Result<(), Failure> {
        let turn = self.book_read(true, within);
        turn.map(std::thread::sleep).ok_or_else(|| Failure::Later("the rate limit allowed no read".into()))
    }

    /// Where reads are of a store of our own: fails unless that holds all that the human has sent by now.
    fn confirm_whole(&self) -> Result<(), Failure> {
        Ok(())
    }

    fn tidy(&self, _chore: &BestEffortAction) {}

    /// Where posts go. A thread starts over when this changes.
    fn recipient(&self) -> &str;

    fn thread_url(&self, _root: &MessageId) -> Option<String> {
        None
    }
}

/// What a read of the main chat is about.
#[derive(Default)]
pub struct Scope {
    /// When the absence began. A new cursor starts there.
    pub since: Millis,
    /// Our posts in the main chat.
    pub posts: Vec<MessageId>,
    pub threads: Vec<FollowedThread>,
}

pub struct FollowedThread {
    pub root: MessageId,
    pub cursor: Cursor,
    /// Our posts in it.
    pub posts: Vec<MessageId>,
}

#[derive(Default)]
pub struct ChatBatch {
    pub messages: Vec<Message>,
    /// The roots of the threads that may hold something new.
    pub stirred: Vec<MessageId>,
}

/// The human, during `msg setup`.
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
