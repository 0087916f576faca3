//! One thread, locked, with the world that its steps act on.

use std::cell::Cell;
use std::fs::{self, File};
use std::time::Duration;

use camino::Utf8PathBuf;

use super::absence;
use super::owner::Owner;
use super::shelf::{Record, Shelf};
use super::vigil::Vigil;
use crate::msg::protocol::signals::{Input, Moment};
use crate::msg::protocol::thread::Thread;
use crate::msg::protocol::wire::Failure;
use crate::msg::runner::{self, Halt, World};
use crate::msg::transports::Link;
use crate::msg::transports::interface::Transport;
use crate::presence::ring;
use crate::sys::clock;
use crate::sys::error::{ErrorCode, Result};
use crate::sys::files::{self, Mode};

/// Longer than a send can take.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Desk<'a> {
    pub thread: Thread,
    /// Whether there was no thread before.
    pub is_new: bool,
    /// That a damaged file was set aside.
    pub problem: Option<String>,
    around: Around<'a>,
}

struct Around<'a> {
    shelf: &'a Shelf,
    link: Option<&'a Link>,
    key: String,
    owner: Owner,
    /// The transport that the thread is on.
    transport: String,
    released: Cell<Option<Utf8PathBuf>>,
    _lock: File,
}

impl<'a> Desk<'a> {
    /// `label` is for a thread that does not exist yet. Nothing is written before the first step.
    pub fn open(shelf: &'a Shelf, key: &str, label: Option<&str>, patience: Duration) -> Result<Self> {
        let (lock, mut problem) = (shelf.lock(key, patience)?, None);
        let record = match shelf.read(key) {
            Err(error) if error.code == ErrorCode::InvalidFile => {
                let aside = shelf.path(key, &format!("damaged-{}", clock::now().unix_timestamp()));
                shelf.rename(key, &aside)?;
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
            around: Around { shelf, link: None, key, owner, transport, released, _lock: lock },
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
            session.iter().for_each(|session| write_ring(self.around.shelf, session, ""));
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
    fn moment(&self) -> Result<Moment> {
        let is_watched = Vigil::read(self.shelf).listens_to(&self.transport);
        let away = absence::departure(&self.shelf.dir)?;
        let returned = away.is_none().then(|| absence::returned(&self.shelf.dir)).flatten();
        Ok(Moment { now: clock::now_millis(), away, returned, is_watched })
    }

    fn save(&self, thread: &Thread) -> Result<()> {
        self.shelf.write(&self.key, &self.owner, thread)?;
        self.released.take().into_iter().for_each(|old| drop(fs::remove_file(old)));
        ring(self.shelf, &self.key, &self.owner, thread);
        Ok(())
    }

    fn transport(&self) -> Option<&dyn Transport> {
        Some(&*self.link?.transport)
    }
}

/// What the session's ring should hold. A session that is in a verb will get its replies from that.
pub fn wanted_ring(shelf: &Shelf, key: &str, thread: &Thread) -> Option<String> {
    let ring = thread.ring(clock::now_millis()).filter(|_| !thread.has_seen_return());
    ring.filter(|_| !files::is_locked(&shelf.path(key, "waiting")))
}

/// Makes the session's ring say whether it has unread replies. The caller holds the thread's lock.
fn ring(shelf: &Shelf, key: &str, owner: &Owner, thread: &Thread) {
    let wanted = wanted_ring(shelf, key, thread).unwrap_or_default();
    owner.session.iter().for_each(|session| write_ring(shelf, session, &wanted));
}

pub fn ring_holds(shelf: &Shelf, session: &str, wanted: &str) -> bool {
    ring::file(&shelf.dir, session)
        .is_none_or(|file| files::read(&file).is_ok_and(|held| held.as_deref() == Some(wanted.as_bytes())))
}

/// The watch tries again if this fails.
fn write_ring(shelf: &Shelf, session: &str, ring: &str) {
    if let Some(file) =
        ring::file(&shelf.dir, session).filter(|_| !ring.is_empty() || ring::is_rung(&shelf.dir, session))
    {
        let _ = files::write(&file, ring.as_bytes(), Mode::Private);
    }
}

/// Gives a departed session's thread to the one that followed it, unless that has one.
pub fn hand_on(shelf: &Shelf, from: &str, to: &str, owner: &Owner) -> Result<()> {
    {
        let _locks = (shelf.lock(from.min(to), PATIENCE)?, shelf.lock(from.max(to), PATIENCE)?);
        if shelf.path(to, "json").exists() || !shelf.path(from, "json").exists() {
            return Ok(());
        }
        shelf.rename(from, &shelf.path(to, "json"))?;
    }
    let mut desk = Desk::open(shelf, to, Some(""), PATIENCE)?;
    desk.give_to(owner);
    Ok(desk.run(Input::Look)?)
}
