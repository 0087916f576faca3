//! Which posts the sessions' events are owed. They are only queued here.

use std::collections::HashMap;

use super::keeper::{self, Keeper};
use super::log::Log;
use super::reports;
use crate::msg::chat;
use crate::msg::open_items;
use crate::msg::protocol::signals::{CurrentAbsence, Input, Report, Tone};
use crate::msg::store::shelf::Record;
use crate::sessions::listing::{Listing, SessionInfo};
use crate::sessions::state::SessionState;
use crate::sys::clock;
use crate::sys::error::Result;

/// The threads remember their last reports across a restart. This spares asking them every second.
#[derive(Default)]
pub struct EventReporter {
    /// The absence that has had its hello.
    greeted: String,
    /// By session, the last event that needs nothing more.
    settled: HashMap<String, String>,
}

impl EventReporter {
    pub fn greet(&mut self, keeper: &mut Keeper, listing: &Listing, away: &CurrentAbsence) -> Result<()> {
        if self.greeted != away.id {
            let (id, text) = (format!("hello {}", away.id), reports::hello(&listing.sessions));
            keeper.main_chat()?.run(Input::Event(Report { id, text, tone: Tone::Quiet, words: None }))?;
            keeper.refresh();
            self.greeted.clone_from(&away.id);
        }
        Ok(())
    }

    pub fn report(&mut self, keeper: &mut Keeper, all: &Listing, away: &CurrentAbsence, log: &Log) -> Vec<Result<()>> {
        let is_new = |it: &&SessionInfo| {
            !matches!(it.state, SessionState::Idle | SessionState::Working { .. })
                && clock::millis(it.at) >= away.began(0)
                && self.settled.get(&it.id) != Some(&it.event)
        };
        let mut news: Vec<_> = all.sessions.iter().filter(is_new).collect();
        news.sort_by_key(|session| session.at);
        let is_at_work = |it: &SessionInfo| !it.has_ended() && matches!(it.state, SessionState::Working { .. });
        // Of several that finish between two looks, one was the last at work.
        let last = news.iter().rposition(|it| reports::is_finish(it)).filter(|_| !all.sessions.iter().any(is_at_work));
        let report = |(n, session): (usize, &SessionInfo)| {
            queue(keeper, session, last == Some(n), away, log)?;
            self.settled.insert(session.id.clone(), session.event.clone());
            Ok(())
        };
        news.into_iter().enumerate().map(report).collect()
    }
}

fn queue(
    keeper: &mut Keeper,
    session: &SessionInfo,
    is_last: bool,
    away: &CurrentAbsence,
    journal: &Log,
) -> Result<()> {
    let was_replaced = |it: &Record| !session.is_alive() && it.session.former.contains(&session.id);
    let is_old = keeper.records().values().any(|it| it.thread.has_reported(&session.event) || was_replaced(it));
    let Some(mut report) = reports::of(session, is_last, open_items::style()).filter(|_| !is_old) else {
        return Ok(());
    };
    let link = keeper.chat.link;
    let mut desk = keeper.desk(&chat::key_of(keeper.records(), &session.id), &session.label)?;
    if !desk.is_new && desk.thread.transport() != link.kind.name && desk.thread.absence() == away.id {
        // That session listens for itself, where it chose to.
        drop(desk);
        desk = keeper.main_chat()?;
        report = reports::for_main_chat(report);
    } else {
        desk.give_to(&keeper::owner(session));
        desk.move_to(link)?;
    }
    desk.run(Input::Event(report))?;
    drop(desk);
    keeper.refresh();
    // A task's output can reach a model, so it holds no words of any session's.
    journal.log(&format!("{}: {}", session.label, session.state.name()));
    Ok(())
}
