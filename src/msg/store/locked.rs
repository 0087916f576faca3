//! A thread that is loaded under its lock. Every change to a thread, and every post of one, goes through here.

use std::fs::{self, File};
use std::ops::Deref;
use std::time::Duration;

use camino::Utf8PathBuf;
use serde_json::Value;

use super::format_v2::ThreadFile;
use super::thread_files::{SessionKey, ThreadKey};
use super::threads::{ThreadStore, rename};
use crate::msg::protocol::absence::Context;
use crate::msg::protocol::conversation::{Progress, Thread};
use crate::msg::protocol::main_chat::MainChat;
use crate::msg::protocol::outbox::{Attempt, AttemptResult, Outbox};
use crate::msg::protocol::session_thread::{Owner, SessionThread};
use crate::msg::protocol::types::Failure;
use crate::msg::transports::{self, Link};
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, Durability};

/// A wait for a thread's lock that is longer than any send can take.
pub const LONG_WAIT: Duration = Duration::from_secs(60);
/// A wait for the lock of a thread that must not hold up the others.
pub const SHORT_WAIT: Duration = Duration::from_millis(200);

/// A thread of either kind, whose lock is held until this is dropped.
pub struct Locked<'a, T> {
    thread: T,
    /// Whether there was no such thread before.
    pub is_new: bool,
    /// Says that the thread's file was damaged, and where it has been put.
    pub damage: Option<String>,
    /// Whether a save has succeeded since the lock was taken.
    pub was_saved: bool,
    store: &'a ThreadStore,
    key: ThreadKey,
    /// The file of format version 1 that the thread came from. The first save deletes it.
    v1_file: Option<Utf8PathBuf>,
    _lock: Option<File>,
}

/// A kind of thread that can be saved.
pub trait Storable: Thread {
    fn to_file(&self) -> ThreadFile;

    fn after_save(&self, _store: &ThreadStore, _key: &ThreadKey) {}
}

/// Why the sending of a thread's posts stopped short. A post that is merely delayed is not an error.
#[derive(Debug)]
pub enum SendError {
    /// The thread in memory is ahead of its file.
    Unsaved(Error),
    Failed(Error),
    /// The model must make this tool call.
    NeedsToolCall(Value),
}

impl From<SendError> for Error {
    fn from(error: SendError) -> Self {
        match error {
            SendError::Unsaved(error) | SendError::Failed(error) => error,
            SendError::NeedsToolCall(call) => Failure::NeedsToolCall(call).into(),
        }
    }
}

impl Storable for SessionThread {
    fn to_file(&self) -> ThreadFile {
        ThreadFile::from_session_thread(self)
    }

    fn after_save(&self, store: &ThreadStore, key: &ThreadKey) {
        if let ThreadKey::Session(key) = key {
            store.files.signal_session(key, self);
        }
    }
}

impl Storable for MainChat {
    fn to_file(&self) -> ThreadFile {
        ThreadFile::from_main_chat(self)
    }
}

impl ThreadStore {
    /// Locks a session's thread. If there is none, this starts one with that label, and writes nothing before the first
    /// change. A damaged file is set aside, and the thread goes on from the main chat's backup if there is one.
    pub fn lock_session(&self, key: &SessionKey, label: &str, timeout: Duration) -> Result<Locked<'_, SessionThread>> {
        let lock = self.files.lock(&key.into(), timeout)?;
        let (loaded, damage) = self.set_aside_if_damaged(&key.into(), self.load_session(key))?;
        // An empty file, which a power cut can leave, loads as no thread.
        let is_lost = damage.is_some() || (loaded.is_none() && self.has_session(key));
        let restored = if is_lost { self.restore_session(key) } else { None };
        let is_restored = restored.is_some();
        let loaded = loaded.or(restored.map(|thread| (thread, None)));
        let is_new = loaded.is_none();
        let (thread, v1_file) = loaded.unwrap_or_else(|| (SessionThread::new(label), None));
        let mut locked = Locked::new(self, key.into(), thread, lock);
        locked.is_new = is_new;
        locked.damage = damage;
        locked.v1_file = v1_file;
        if is_restored {
            locked.save()?;
        }
        Ok(locked)
    }

    fn restore_session(&self, key: &SessionKey) -> Option<SessionThread> {
        let chats = transports::names().filter_map(|name| self.read_main_chat(name).ok()?);
        let restored = chats.filter_map(|chat| chat.restore_thread(key.as_str()));
        let mut thread = restored.max_by_key(|thread| thread.conversation.absence.began)?;
        thread.conversation.tag = Link::new_tag();
        Some(thread)
    }

    /// Locks a session's thread, if it has one. A damaged file is an error, and is left where it is.
    pub fn lock_existing(&self, key: &SessionKey, timeout: Duration) -> Result<Option<Locked<'_, SessionThread>>> {
        let lock = self.files.lock(&key.into(), timeout)?;
        let Some((thread, v1_file)) = self.load_session(key)? else { return Ok(None) };
        let mut locked = Locked::new(self, key.into(), thread, lock);
        locked.v1_file = v1_file;
        Ok(Some(locked))
    }

    /// Locks a main chat. If there is none, or its file is damaged, the result is a chat with no address.
    pub fn lock_main_chat(&self, transport: &str, timeout: Duration) -> Result<Locked<'_, MainChat>> {
        let key = ThreadKey::MainChat(transport.into());
        let lock = self.files.lock(&key, timeout)?;
        let (chat, _) = self.set_aside_if_damaged(&key, self.read_main_chat(transport))?;
        Ok(Locked::new(self, key, chat.unwrap_or_default(), lock))
    }

    /// Gives the thread of a session that has gone to the session that followed it, unless that one has a thread.
    pub fn transfer_thread(&self, from: &SessionKey, to: &SessionKey, owner: &Owner) -> Result<()> {
        {
            // Two session locks are always taken in the order of their keys.
            let _first = self.files.lock(&from.min(to).into(), LONG_WAIT)?;
            let _second = self.files.lock(&from.max(to).into(), LONG_WAIT)?;
            if self.has_session(to) || !self.has_session(from) {
                return Ok(());
            }
            rename(&from.path(&self.dir, "json"), &to.path(&self.dir, "json"))?;
        }
        match self.lock_existing(to, LONG_WAIT)? {
            Some(mut thread) => thread.update(|thread, _| thread.set_owner(owner)),
            None => Ok(()),
        }
    }
}

impl<T> Deref for Locked<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.thread
    }
}

impl<'a, T: Storable> Locked<'a, T> {
    fn new(store: &'a ThreadStore, key: ThreadKey, thread: T, lock: Option<File>) -> Self {
        Self { thread, is_new: false, damage: None, was_saved: false, store, key, v1_file: None, _lock: lock }
    }

    /// Changes the thread in memory only. The next save stores the change.
    pub fn change<R>(&mut self, change: impl FnOnce(&mut T, &Context) -> R) -> Result<R> {
        let context = self.store.files.context(&self.thread.conversation().address.transport)?;
        self.thread.follow_presence(&context);
        Ok(change(&mut self.thread, &context))
    }

    /// Changes the thread and saves it. After an error the change may still stand in memory.
    ///
    /// A power cut can undo this save. That is as harmless as a kill just before it, unless something outside the file
    /// has been done on the strength of it. For that case there is [`Self::save_durably`].
    pub fn update<R>(&mut self, change: impl FnOnce(&mut T, &Context) -> R) -> Result<R> {
        let result = self.change(change)?;
        self.write(Durability::File)?;
        Ok(result)
    }

    /// Saves the thread, after it has noticed any return or new absence.
    pub fn save(&mut self) -> Result<()> {
        self.update(|_, _| ())
    }

    /// Saves the thread so that not even a power cut undoes it.
    pub fn save_durably(&mut self) -> Result<()> {
        self.write(Durability::Full)
    }

    /// Sends the queued posts in order, until none is left or one is delayed. Each attempt is saved before it is made,
    /// so that a kill leaves the post in doubt, and never lost or doubled. A thread on another transport sends nothing.
    pub fn send_queued(&mut self, link: &Link) -> Result<(), SendError> {
        self.send_queued_while(link, |_| true)
    }

    /// The same, for as long as `goes_on` holds of the outbox.
    pub fn send_queued_while(&mut self, link: &Link, goes_on: fn(&Outbox) -> bool) -> Result<(), SendError> {
        let mut progress = Progress::Continue;
        while progress == Progress::Continue && link.carries(&self.thread) && goes_on(&self.conversation().outbox) {
            let Some(attempt) = self.change(T::next_attempt).map_err(SendError::Unsaved)? else { break };
            self.save_durably().map_err(SendError::Unsaved)?;
            let result = match &attempt {
                Attempt::Send(outgoing) => AttemptResult::Sent(link.transport.send(outgoing)),
                Attempt::Find(outgoing) => AttemptResult::Found(link.transport.find(outgoing)),
            };
            let finish = |thread: &mut T, context: &Context| thread.finish_attempt(result, context);
            progress = self.change(finish).map_err(SendError::Unsaved)?;
        }
        self.write(Durability::File).map_err(SendError::Unsaved)?;
        match progress {
            Progress::Continue | Progress::Delayed => Ok(()),
            Progress::NeedsToolCall(call) => Err(SendError::NeedsToolCall(call)),
            Progress::Failed(error) => Err(SendError::Failed(error)),
        }
    }

    fn write(&mut self, durability: Durability) -> Result<()> {
        // The file of version 1 is deleted next, so its successor must be safe first.
        let durability = if self.v1_file.is_some() { Durability::Full } else { durability };
        let json = files::pretty_json(&self.thread.to_file());
        self.store.files.write(&self.key, json.as_bytes(), durability, self.thread.conversation().absence.began)?;
        self.was_saved = true;
        if let Some(old) = self.v1_file.take() {
            let _ = fs::remove_file(old);
        }
        self.thread.after_save(self.store, &self.key);
        Ok(())
    }
}

impl Locked<'_, SessionThread> {
    /// Puts the thread on this transport, if it is not there yet. The next save stores that.
    pub fn move_to(&mut self, link: &Link) -> Result<()> {
        if link.carries(&self.thread) {
            return Ok(());
        }
        self.change(|thread, context| thread.move_to(link.address(), Link::new_tag(), context))
    }

    /// If messages are waiting to be matched because a question is in doubt, finds out whether that question arrived.
    pub fn resolve_doubt(&mut self, link: &Link) -> Result<(), SendError> {
        if self.conversation.pending.is_empty() { Ok(()) } else { self.send_queued(link) }
    }

    /// Gives the receipts and removes the buttons that are due. Each is tried only once.
    pub fn perform_actions(&mut self, link: &Link) -> Result<()> {
        if link.carries(&self.thread) && !self.conversation.outbox.actions.is_empty() {
            for action in self.update(|thread, _| thread.take_actions())? {
                link.transport.perform(&action);
            }
        }
        Ok(())
    }

    /// The thread's address on the web, where the transport has one.
    pub fn url(&self, link: &Link) -> Option<String> {
        if link.carries(&self.thread) { link.transport.thread_url(self.id.as_ref()?) } else { None }
    }
}
