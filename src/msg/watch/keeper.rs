//! Keeping each session's thread with that session, and the session rung while its thread has something unread.

use std::collections::BTreeMap;
use std::time::Duration;

use super::reports;
use crate::host_api::file_stamp::FileStamp;
use crate::msg::chat::{self, Chat};
use crate::msg::open_items;
use crate::msg::protocol::signals::{CurrentAbsence, Input};
use crate::msg::store::locked::{self, LockedThread};
use crate::msg::store::owner::Owner;
use crate::msg::store::shelf::Record;
use crate::presence::unread_flag;
use crate::sessions::listing::{Listing, SessionInfo};
use crate::sessions::state::SessionState;
use crate::sys::clock;
use crate::sys::error::Result;

/// Short, since one busy thread must not hold up the others.
const PATIENCE: Duration = Duration::from_millis(200);

pub struct Keeper<'a> {
    pub chat: Chat<'a>,
}

pub fn owner(session: &SessionInfo) -> Owner {
    let worktree = session.worktree.root.clone();
    Owner { session: Some(session.id.clone()), pid: session.pid, worktree, former: Vec::new() }
}

impl<'a> Keeper<'a> {
    pub fn refresh(&mut self) {
        self.chat.catalogue.refresh(self.chat.store);
    }

    pub fn records(&self) -> &BTreeMap<String, Record> {
        &self.chat.catalogue.records
    }

    pub fn desk(&self, key: &str, label: &str) -> Result<LockedThread<'a>> {
        Ok(LockedThread::open(self.chat.store, key, Some(label), PATIENCE)?.with(self.chat.link))
    }

    pub fn main_chat(&mut self) -> Result<LockedThread<'a>> {
        self.chat.desk(PATIENCE)
    }

    /// Brings a live session's thread into this absence, so that a reply in it is heard.
    pub fn enrol(&mut self, session: &SessionInfo, away: &CurrentAbsence) -> Result<()> {
        let (key, owner) = (chat::key_of(self.records(), &session.id), owner(session));
        if let Some(Record { session: known, thread, .. }) = self.records().get(&key) {
            let is_known = known.session == owner.session && (known.pid == owner.pid || owner.pid.is_none());
            let is_current = thread.absence() == away.id && !thread.has_seen_return();
            if is_known && is_current && thread.label() == session.label {
                return Ok(());
            }
            let mut desk = self.desk(&key, &session.label)?;
            desk.give_to(&owner);
            desk.run(Input::Label(session.label.clone()))?;
        } else {
            // After /clear the same process has a new id.
            let is_cleared = |old: &Owner| old.pid.is_some() && old.pid == owner.pid && old.worktree == owner.worktree;
            let Some((old, _)) = self.records().iter().find(|(_, it)| is_cleared(&it.session)) else { return Ok(()) };
            locked::hand_on(self.chat.store, old, &key, &owner)?;
        }
        self.refresh();
        Ok(())
    }

    /// Storing a reply rings the file. This makes up for a kill in between, and does what a file cannot.
    pub fn ring(&self, key: &str, record: &Record, listing: &Listing) -> Result<()> {
        let (store, thread, now) = (self.chat.store, &record.thread, clock::now_millis());
        let Some(wanted) = locked::wanted_ring(store, key, thread) else { return Ok(()) };
        let id = record.session.session.as_ref();
        let session = listing.sessions.iter().find(|it| id == Some(&it.id));
        let is_idle =
            |it: &&SessionInfo| !matches!(it.state, SessionState::Working { .. } | SessionState::Dialog { .. });
        // A turn may have begun since the listing, and a ring through the host would cost it another.
        let is_as_listed = |it: &&SessionInfo| it.transcript.as_ref().is_none_or(FileStamp::is_current);
        let sleeper = session.filter(is_idle).filter(|it| it.is_alive() && !thread.has_rung(&wanted));
        let sleeper = sleeper.filter(is_as_listed);
        let is_silent = id.is_some_and(|id| !locked::ring_holds(store, id, &wanted));
        if !(is_silent || sleeper.is_some() || thread.is_overdue(now)) {
            return Ok(());
        }
        let mut desk = self.desk(key, thread.label())?;
        desk.run(Input::Look)?;
        if desk.thread.is_overdue(now) {
            desk.run(Input::Overdue(reports::overdue(thread.label(), session, open_items::style())))?;
        }
        if let Some(sleeper) = sleeper.filter(|_| desk.thread.ring(now).is_some()) {
            let rung =
                sleeper.host.sessions.map_or(Ok(false), |sessions| sessions.wake(sleeper, unread_flag::WAKE_LINE));
            desk.run(Input::Rung(wanted))?;
            rung?;
        }
        Ok(())
    }
}
