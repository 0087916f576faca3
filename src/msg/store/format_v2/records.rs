//! The records of a thread file. `load.rs` and `save.rs` show what each field is in the protocol's terms.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::msg::protocol::types::Millis;

pub const VERSION: u64 = 2;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A whole thread file.
#[derive(Serialize, Deserialize)]
pub struct ThreadFile {
    pub version: u64,
    pub(super) session: Owner,
    pub(super) thread: Thread,
}

/// A stored `Owner`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Owner {
    pub session: Option<String>,
    pub pid: Option<i32>,
    pub worktree: Utf8PathBuf,
    pub former: Vec<String>,
}

/// A main chat has no label, and leaves empty all that only a session has. It keeps its unrouted messages in
/// `inbox.held`.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Thread {
    pub transport: String,
    pub recipient: String,
    pub label: Option<String>,
    pub task: Option<String>,
    pub tag: String,
    pub root: Option<String>,
    pub cursor: Cursor,
    pub stay: Stay,
    pub status: Status,
    pub backoff: usize,
    pub pace: Pace,
    pub questions: Questions,
    pub outbox: Outbox,
    pub letters: Vec<Letter>,
    pub inbox: Inbox,
    pub unsure: Option<(String, Vec<u32>)>,
    pub forwarded: Vec<String>,
    pub echoes: Vec<Message>,
    pub log: Vec<String>,
    pub logged_at: Millis,
    pub reported: Vec<String>,
    pub steered: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub thread_backups: Vec<ThreadBackup>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub short_label: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_ended: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_module: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_logged: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub turn_reported_at: Millis,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stopped_at: Option<Millis>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_heard: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_heard_at: Millis,
    #[serde(default, skip_serializing_if = "is_default")]
    pub all_done_at: Millis,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub full_texts: Vec<FullText>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dialogs: Vec<Dialog>,
}

/// A stored `FullText`.
#[derive(Serialize, Deserialize)]
pub(super) struct FullText {
    pub report: String,
    pub text: String,
    pub styles: Vec<StyledRange>,
    pub summaries: Vec<String>,
    pub is_cut: bool,
}

/// The first byte, the byte after the last, and the style.
pub(super) type StyledRange = (usize, usize, TextStyle);

/// A stored `TextStyle`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum TextStyle {
    Bold,
    Italic,
    Code,
    CodeBlock,
    Link,
}

/// A stored `Dialog`.
#[derive(Serialize, Deserialize)]
pub(super) struct Dialog {
    pub report: String,
    pub call: String,
    pub can_decline: bool,
    pub questions: Vec<u32>,
    pub answers: Vec<Reply>,
    pub state: DialogState,
}

/// The time is that of the order to decline the dialog.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum DialogState {
    Open,
    Answered(Millis),
    Skipped(Millis),
    Closed,
}

/// What the main chat keeps of a session's thread, in case that thread's file is damaged.
#[derive(Serialize, Deserialize)]
pub(super) struct ThreadBackup {
    pub key: String,
    pub label: String,
    pub root: String,
    pub cursor: Cursor,
    pub last_number: u32,
}

/// How far a thread has been read.
#[derive(Default, Serialize, Deserialize)]
pub struct Cursor {
    pub(super) after: String,
    pub(super) seen: Vec<String>,
}

/// The last absence that the thread took part in.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Stay {
    pub absence: String,
    pub began: Millis,
    pub ended: Option<Millis>,
    pub last_return: Option<Millis>,
    pub first_post: Option<String>,
    pub is_announced: bool,
}

/// Whether a thread is in use.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Open,
    Paused,
    Closed,
    Ended,
}

/// How often a session looks for replies.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pace {
    #[default]
    Usual,
    Faster,
    Slower,
}

/// A thread's stored questions.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Questions {
    pub last_number: u32,
    pub list: Vec<Question>,
}

/// A stored `Question`.
#[derive(Serialize, Deserialize)]
pub(super) struct Question {
    pub number: u32,
    pub text: String,
    pub default: Option<String>,
    pub options: Vec<String>,
    pub posted: Option<String>,
    pub presumed_at: Option<Millis>,
    pub closed: Option<String>,
    pub overtaken: Option<String>,
    pub lapsed: Option<Millis>,
    pub is_stale: bool,
    pub is_last_words: bool,
    /// The id of its absence, if it is stale and that id is known. The same field of a reply or a letter means the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub absence: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub asked_at: Millis,
}

/// A stored `Outbox`.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Outbox {
    pub unsent: Vec<Unsent>,
    pub delay: Option<String>,
    pub posted: Vec<(String, Role)>,
    pub headers: Vec<String>,
    pub chores: Vec<Chore>,
    /// More about the entries of `posted`, by their ids.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub details: BTreeMap<String, PostDetails>,
}

/// The part of a `SentPost` that 3faf305 did not store.
#[derive(Serialize, Deserialize)]
pub(super) struct PostDetails {
    pub start: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub about: Option<String>,
}

/// A stored `QueuedPost`.
#[derive(Serialize, Deserialize)]
pub(super) struct Unsent {
    pub text: String,
    pub rings: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    pub role: Role,
    pub tried_at: Option<Millis>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeats: u8,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub styles: Vec<StyledRange>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub about: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub overtakes_below: Option<u32>,
}

/// A stored `Role`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Role {
    Header,
    Milestone,
    Question(u32),
    Aside,
    Call,
}

/// A stored `BestEffortAction`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Chore {
    Receipt(String),
    RemoveButtons(String),
}

/// A stored `Inbound`.
#[derive(Serialize, Deserialize)]
pub(super) struct Letter {
    pub message: Message,
    pub via: Via,
    pub is_stale: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub absence: Option<String>,
}

/// A stored `Via`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Via {
    Thread,
    Contested,
    Name,
    All,
}

/// A stored `Message`.
#[derive(Serialize, Deserialize)]
pub(super) struct Message {
    pub mark: String,
    pub at: Millis,
    pub text: String,
    pub attachments: Vec<String>,
    pub quotes: Option<String>,
    pub source: Source,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_quote_doubtful: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub edit_of: Option<String>,
}

/// A stored `Source`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Source {
    Typed,
    Undated,
    Shared,
    Tap(usize),
    Ours,
}

/// A stored `Inbox`.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Inbox {
    pub news: News,
    pub held: Vec<Reply>,
    pub serial: u64,
    pub waiting_since: Option<Millis>,
    pub is_explained: bool,
    pub rung: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub woken_at: Millis,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub delivered: Vec<ReadReply>,
}

/// A stored `ReadReply`.
#[derive(Serialize, Deserialize)]
pub(super) struct ReadReply {
    pub at: Millis,
    pub read_at: Millis,
    pub text: String,
    pub is_command: bool,
}

/// What the agent's next command will print.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct News {
    pub replies: Vec<Reply>,
    pub new_pace: Option<Pace>,
    pub failures: Vec<String>,
}

/// A message as the agent gets it. Format version 1 had the same record with fewer fields.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub(super) kind: ReplyKind,
    pub(super) text: String,
    pub(super) at: Millis,
    pub(super) mark: String,
    pub(super) answers: Option<(u32, String)>,
    pub(super) attachments: Vec<String>,
    pub(super) before_question: bool,
    pub(super) ambiguous: bool,
    pub(super) stale: bool,
    /// This turns an `end` into a `stop`.
    pub(super) stops: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) absence: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) replying_to: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) was_at_dialog: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) is_repeat: bool,
}

/// A stored `ReplyKind`.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ReplyKind {
    #[default]
    Text,
    Switch,
    Pause,
    Resume,
    End,
}
