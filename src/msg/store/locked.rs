//! One thread, locked, with the world that its steps act on.

use std::cell::Cell;
use std::fs::{self, File};
use std::time::Duration;

use camino::Utf8PathBuf;

use super::absence;
use super::owner::Owner;
use super::shelf::{Record, ThreadStore};
use super::watch_status::WatchStatus;
use crate::msg::protocol::signals::{Context, Input};
use crate::msg::protocol::thread::Thread;
use crate::msg::protocol::types::Failure;
use crate::msg::runner::{self, Halt, World};
use crate::msg::transports::Link;
use crate::msg::transports::interface::Transport;
use crate::presence::unread_flag;
use crate::sys::clock;
use crate::sys::error::{ErrorCode, Result};
use crate::sys::files::{self, Mode};

/// Longer than a send can take.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct LockedThread<'a> {
    pub thread: Thread,
    /// Whether there was no thread before.
    pub is_new: bool,
    /// That a damaged file was set aside.
    pub problem: Option<String>,
    around: Around<'a>,
}

struct Around<'a> {
    store: &'a ThreadStore,
    link: Option<&'a Link>,
    key: String,
    owner: Owner,
    /// The transport that the thread is on.
    transport: String,
    released: Cell<Option<Utf8PathBuf>>,
    _lock: File,
}

impl<'a> LockedThread<'a> {
    /// `label` is for a thread that does not exist yet. Nothing is written before the first step.
    pub fn open(store: &'a ThreadStore, key: &str, label: Option<&str>, timeout: Duration) -> Result<Self> {
        let (lock, mut problem) = (store.lock(key, timeout)?, None);
        let record = match store.read(key) {
            Err(error) if error.code == ErrorCode::InvalidFile => {
                let aside = store.path(key, &format!("damaged-{}", clock::now().unix_timestamp()));
                store.rename(key, &aside)?;
                problem = Some(format!("{}. It is set aside as {aside}, with any open question in it.", error.what));
                None
            }
            read => read?,
        };
        let is_new = record.is_none();
        let fresh = || Record { session: Owner::default(), thread: Thread::new(label.map(Into::into)), released: None };
        let Record { session: owner, thread, released } = record.unwrap_or_else(fresh);
        let (key, transport, released) = (key.into(), thread.transport().into(), released.into());
        Ok(Self {
            thread,
            is_new,
            problem,
            around: Around { store, link: None, key, owner, transport, released, _lock: lock },
        })
    }

    /// A thread that is elsewhere is not given the link, so nothing of it is sent there.
    pub fn with(mut self, link: &'a Link) -> Self {
        self.around.link = link.carries(&self.thread).then_some(link);
        self
    }

    pub fn is_linked(&self) -> bool {
        self.around.link.is_some()
    }

    pub fn move_to(&mut self, link: &'a Link) -> Result<(), Halt> {
        (self.around.link, self.around.transport) = (Some(link), link.kind.name.into());
        if link.carries(&self.thread) {
            return Ok(());
        }
        self.run(link.moving())
    }

    /// It is saved with the next step.
    pub fn give_to(&mut self, owner: &Owner) {
        let Owner { session, mut former, .. } = std::mem::take(&mut self.around.owner);
        if session != owner.session {
            session.iter().for_each(|session| write_ring(self.around.store, session, ""));
            former.extend(session);
        }
        self.around.owner = Owner { former, ..owner.clone() };
    }

    pub fn run(&mut self, input: Input) -> Result<(), Halt> {
        runner::run(&mut self.thread, input, &self.around)
    }

    /// Reads the thread on the phone, in a turn that the caller has booked.
    pub fn read(&mut self) -> Result<Result<(), Halt>, Failure> {
        let (Some(link), Some(root)) = (self.around.link, self.thread.root()) else { return Ok(Ok(())) };
        let mut cursor = self.thread.cursor().clone();
        Ok(match link.transport.read_thread(root, &mut cursor) {
            Err(Failure::ThreadGone) => self.run(Input::Gone),
            read => self.run(Input::Heard(read?, cursor)).and_then(|()| self.settle()),
        })
    }

    /// Judges what waits for a post in doubt, if its fate can be found out.
    pub fn settle(&mut self) -> Result<(), Halt> {
        if self.thread.letters().next().is_some() { self.run(Input::Settle) } else { Ok(()) }
    }

    pub fn url(&self) -> Option<String> {
        self.around.link?.transport.thread_url(self.thread.root()?)
    }
}

impl World for Around<'_> {
    fn moment(&self) -> Result<Context> {
        let is_watched = WatchStatus::read(self.store).listens_to(&self.transport);
        let away = absence::departure(&self.store.dir)?;
        let returned = away.is_none().then(|| absence::returned(&self.store.dir)).flatten();
        Ok(Context { now: clock::now_millis(), away, returned, is_watched })
    }

    fn save(&self, thread: &Thread) -> Result<()> {
        self.store.write(&self.key, &self.owner, thread)?;
        self.released.take().into_iter().for_each(|old| drop(fs::remove_file(old)));
        ring(self.store, &self.key, &self.owner, thread);
        Ok(())
    }

    fn transport(&self) -> Option<&dyn Transport> {
        Some(&*self.link?.transport)
    }
}

/// What the session's ring should hold. A session that is in a verb will get its replies from that.
pub fn wanted_ring(store: &ThreadStore, key: &str, thread: &Thread) -> Option<String> {
    let ring = thread.ring(clock::now_millis()).filter(|_| !thread.has_seen_return());
    ring.filter(|_| !files::is_locked(&store.path(key, "waiting")))
}

/// Makes the session's ring say whether it has unread replies. The caller holds the thread's lock.
fn ring(store: &ThreadStore, key: &str, owner: &Owner, thread: &Thread) {
    let wanted = wanted_ring(store, key, thread).unwrap_or_default();
    owner.session.iter().for_each(|session| write_ring(store, session, &wanted));
}

pub fn ring_holds(store: &ThreadStore, session: &str, wanted: &str) -> bool {
    unread_flag::file(&store.dir, session)
        .is_none_or(|file| files::read(&file).is_ok_and(|held| held.as_deref() == Some(wanted.as_bytes())))
}

/// The watch tries again if this fails.
fn write_ring(store: &ThreadStore, session: &str, ring: &str) {
    if let Some(file) =
        unread_flag::file(&store.dir, session).filter(|_| !ring.is_empty() || unread_flag::is_set(&store.dir, session))
    {
        let _ = files::write(&file, ring.as_bytes(), Mode::Private);
    }
}

/// Gives a departed session's thread to the one that followed it, unless that has one.
pub fn hand_on(store: &ThreadStore, from: &str, to: &str, owner: &Owner) -> Result<()> {
    {
        let _locks = (store.lock(from.min(to), PATIENCE)?, store.lock(from.max(to), PATIENCE)?);
        if store.path(to, "json").exists() || !store.path(from, "json").exists() {
            return Ok(());
        }
        store.rename(from, &store.path(to, "json"))?;
    }
    let mut desk = LockedThread::open(store, to, Some(""), PATIENCE)?;
    desk.give_to(owner);
    Ok(desk.run(Input::Look)?)
}
