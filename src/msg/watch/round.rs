//! The half of the watch that looks after the sessions: their events, their rings, and every post that waits.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::journal::Journal;
use super::reports;
use crate::msg::chat::{self, Chat, Running};
use crate::msg::protocol::route;
use crate::msg::protocol::signals::{Departure, Input, Report, Tone};
use crate::msg::store::absence::departure;
use crate::msg::store::desk::{self, Desk};
use crate::msg::store::owner::Owner;
use crate::msg::store::shelf::{self, Record, Shelf};
use crate::msg::transports::Link;
use crate::msg::unsettled;
use crate::presence::ring;
use crate::sessions::listing::{Listed, Listing};
use crate::sessions::standing::Standing;
use crate::sessions::survey::Survey;
use crate::sys::error::{Error, Result};
use crate::sys::{clock, text};

const LOOK_EVERY: Duration = Duration::from_millis(900);
const RETRY_AFTER: Duration = Duration::from_secs(3);
/// A thread that is busy is tried again in the next round.
const PATIENCE: Duration = Duration::from_millis(200);

pub struct Rounds<'a> {
    survey: Survey,
    looked: Option<Instant>,
    running: &'a Mutex<Vec<Running>>,
    keeper: Keeper<'a>,
}

struct Keeper<'a> {
    chat: Chat<'a>,
    journal: Journal,
    /// When a post last failed, and why.
    stuck: Option<(Instant, String)>,
}

fn owner(session: &Listed) -> Owner {
    Owner {
        session: Some(session.id.clone()),
        pid: session.pid,
        worktree: session.worktree.root.clone(),
        former: Vec::new(),
    }
}

fn is_alive(session: &&Listed) -> bool {
    session.alive == Some(true)
}

impl<'a> Rounds<'a> {
    pub fn new(shelf: &'a Shelf, link: &'a Link, running: &'a Mutex<Vec<Running>>, journal: Journal) -> Self {
        let keeper = Keeper { chat: Chat::new(shelf, link), journal, stuck: None };
        Self { survey: Survey::default(), looked: None, running, keeper }
    }

    pub fn make(&mut self) {
        let keeper = &mut self.keeper;
        let away = match departure(&keeper.chat.shelf.dir) {
            Ok(Some(away)) => away,
            Ok(None) => return,
            Err(error) => return keeper.journal.set_problems(vec![error.to_string()]),
        };
        let mut results = Vec::new();
        let is_due = self.looked.is_none_or(|at| at.elapsed() >= LOOK_EVERY);
        if is_due {
            self.survey.look(clock::from_millis(away.since));
            self.looked = Some(Instant::now());
        }
        let Some(listing) = self.survey.last() else { return };
        keeper.refresh();
        if is_due {
            results.extend(listing.problem.clone().map(Err));
            results.extend(listing.sessions.iter().filter(is_alive).map(|session| keeper.enrol(session, &away)));
            let running = listing
                .sessions
                .iter()
                .filter(is_alive)
                .map(|it| Running { owner: owner(it), label: it.label.clone() });
            *self.running.lock().unwrap_or_else(PoisonError::into_inner) = running.collect();
            results.push(keeper.greet(listing, &away));
            results.extend(listing.sessions.iter().map(|session| keeper.report(session, listing, &away)));
        }
        let records = &keeper.chat.catalogue.records;
        let current = records.iter().filter(|(_, record)| record.thread.absence() == away.id);
        let waiting: Vec<_> = current
            .clone()
            .filter(|(_, it)| it.thread.has_unsent() || it.thread.has_chores())
            .map(|(key, _)| key.clone())
            .collect();
        results.extend(current.map(|(key, record)| keeper.ring(key, record, listing)));
        results.extend(waiting.iter().map(|key| keeper.send(key)));
        let errors = results.into_iter().filter_map(Result::err).filter(|error| error.code != "locked");
        let stuck = keeper.stuck.iter().map(|(_, why)| format!("Not sent yet: {why}"));
        keeper.journal.set_problems(errors.map(|error| error.to_string()).chain(stuck).collect());
    }
}

impl<'a> Keeper<'a> {
    fn refresh(&mut self) {
        self.chat.catalogue.refresh(self.chat.shelf);
    }

    fn desk(&self, key: &str, label: &str) -> Result<Desk<'a>> {
        Ok(Desk::open(self.chat.shelf, key, Some(label), PATIENCE)?.with(self.chat.link))
    }

    /// Brings a live session's thread into this absence, so that a reply in it is heard.
    fn enrol(&mut self, session: &Listed, away: &Departure) -> Result<()> {
        let (records, owner) = (&self.chat.catalogue.records, owner(session));
        let key = chat::key_of(records, &session.id);
        let is_cleared = |old: &Owner| old.pid.is_some() && old.pid == owner.pid && old.worktree == owner.worktree;
        match (records.get(&key), records.iter().find(|(_, record)| is_cleared(&record.session))) {
            (None, None) => return Ok(()),
            (None, Some((old, _))) => desk::hand_on(self.chat.shelf, old, &key, &owner)?,
            (Some(Record { session: known, thread, .. }), _) => {
                let is_known = known.session == owner.session && (known.pid == owner.pid || owner.pid.is_none());
                if is_known
                    && (thread.absence(), thread.label()) == (&away.id, &session.label)
                    && !thread.has_seen_return()
                {
                    return Ok(());
                }
                let mut desk = self.desk(&key, &session.label)?;
                desk.give_to(&owner);
                desk.run(Input::Label(session.label.clone()))?;
            }
        }
        self.refresh();
        Ok(())
    }

    fn greet(&mut self, listing: &Listing, away: &Departure) -> Result<()> {
        let id = format!("hello {}", away.id);
        let chat = self.chat.catalogue.records.get(&shelf::chat_key(self.chat.link.kind.name));
        if chat.is_some_and(|chat| chat.thread.has_reported(&id) && self.chat.link.carries(&chat.thread)) {
            return Ok(());
        }
        let name =
            |it: &Listed| format!("{}{}", it.label, if it.status() == "waiting" { " (at a dialog)" } else { "" });
        let names: Vec<_> = listing.sessions.iter().filter(is_alive).map(name).collect();
        let text = format!("Watching. {}", route::help(&names.iter().map(String::as_str).collect::<Vec<_>>()));
        self.chat.desk(PATIENCE)?.run(Input::Event(Report { id, text, tone: Tone::Quiet, words: None }))?;
        self.refresh();
        Ok(())
    }

    fn report(&mut self, session: &Listed, listing: &Listing, away: &Departure) -> Result<()> {
        let records = &self.chat.catalogue.records;
        let was_replaced = |it: &Record| !is_alive(&session) && it.session.former.contains(&session.id);
        let is_news = || !records.values().any(|it| it.thread.has_reported(&session.event) || was_replaced(it));
        if clock::millis(session.at) < away.began(0)
            || matches!(session.standing, Standing::Idle | Standing::Working { .. })
            || !is_news()
        {
            return Ok(());
        }
        let is_last =
            !listing.sessions.iter().filter(is_alive).any(|it| matches!(it.standing, Standing::Working { .. }));
        let Some(mut report) = reports::of(session, is_last, unsettled::style()) else { return Ok(()) };
        let mut desk = self.desk(&chat::key_of(records, &session.id), &session.label)?;
        desk.give_to(&owner(session));
        let is_elsewhere =
            !desk.is_new && desk.thread.transport() != self.chat.link.kind.name && desk.thread.absence() == away.id;
        if is_elsewhere {
            // That session listens for itself, where it chose to.
            drop(desk);
            desk = self.chat.desk(PATIENCE)?;
            report.tone = if report.tone == Tone::Asks { Tone::Rings } else { report.tone };
        } else {
            desk.move_to(self.chat.link)?;
        }
        desk.run(Input::Event(report))?;
        // A task's output can reach a model, so it holds no words of any session's.
        self.journal.log(&format!("{}: {}", session.label, session.standing.name()));
        drop(desk);
        self.refresh();
        Ok(())
    }

    /// Storing a reply rings the file. This makes up for a kill in between, and does what a file cannot.
    fn ring(&self, key: &str, record: &Record, listing: &Listing) -> Result<()> {
        let (shelf, thread, now) = (self.chat.shelf, &record.thread, clock::millis(clock::now()));
        let Some(wanted) = desk::wanted_ring(shelf, key, thread) else { return Ok(()) };
        let session = listing.sessions.iter().find(|it| record.session.session.as_ref() == Some(&it.id));
        let is_idle =
            |it: &&Listed| is_alive(it) && !matches!(it.standing, Standing::Working { .. } | Standing::Dialog { .. });
        let sleeper = session.filter(is_idle).filter(|_| !thread.has_rung(&wanted));
        let is_silent = record.session.session.as_ref().is_some_and(|id| !desk::ring_holds(shelf, id, &wanted));
        if !(is_silent || sleeper.is_some() || thread.is_overdue(now)) {
            return Ok(());
        }
        let mut desk = self.desk(key, thread.label())?;
        desk.run(Input::Look)?;
        if desk.thread.is_overdue(now) {
            desk.run(Input::Overdue(reports::overdue(thread.label(), session, unsettled::style())))?;
        }
        if let Some(sleeper) = sleeper.filter(|_| desk.thread.ring(now).is_some()) {
            let rung = sleeper.host.sessions.map_or(Ok(false), |sessions| sessions.ring(sleeper, ring::LINE));
            desk.run(Input::Rung(wanted))?;
            rung?;
        }
        Ok(())
    }

    /// Once a post has failed the others would too, so they all wait a little.
    fn send(&mut self, key: &str) -> Result<()> {
        if self.stuck.as_ref().is_some_and(|(at, _)| at.elapsed() < RETRY_AFTER) {
            return Ok(());
        }
        let mut desk = self.desk(key, "")?;
        if !desk.is_linked() {
            return Ok(());
        }
        let failed_before = desk.thread.news().failures.len();
        let sent = desk.run(Input::Flush).and_then(|()| desk.run(Input::Tidy)).map_err(Error::from);
        let failures = desk.thread.news().failures.split_off(failed_before);
        failures.iter().for_each(|_| {
            self.journal.log(&format!("{}: a post may not have arrived.", text::one_line(desk.thread.label(), 80)))
        });
        let why = sent.err().map(|error| error.to_string()).or(desk.thread.delay().map(Into::into));
        self.stuck = why.map(|why| (Instant::now(), why));
        Ok(())
    }
}
