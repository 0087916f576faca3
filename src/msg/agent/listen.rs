//! The second half of a verb, where the binary reaches the transport: read until there is something to say.

use std::time::{Duration, Instant};

use super::enter;
use super::invocation::Invocation;
use super::outcome::Outcome;
use super::response::{Listener, Response};
use crate::msg::chat::Chat;
use crate::msg::protocol::signals::Input;
use crate::msg::protocol::types::Failure;
use crate::msg::store::absence::sleep_while_away;
use crate::msg::store::claims::{ClaimRequest, Holder};
use crate::msg::store::locked::LockedThread;
use crate::msg::store::watch_status::WatchStatus;
use crate::msg::transports::Link;
use crate::msg::transports::interface::IN_LINE;
use crate::sys::error::Result;

pub fn run(errand: &Invocation, link: &Link, mut answer: Response) -> Result<()> {
    let mut chat = Chat::new(errand.store, link);
    for round in 0.. {
        answer.ear = match WatchStatus::read(errand.store) {
            vigil if vigil.listens_to(link.kind.name) && errand.is_away()? => {
                answer.read_problem = vigil.trouble;
                Listener::Watch
            }
            vigil if vigil.is_running => Listener::Own,
            _ => Listener::Vacant,
        };
        // After a post that met trouble, a read would only meet the same.
        let is_stuck = answer.blocked.is_some() || (answer.has_unsent && !errand.aim.listens());
        let is_stirred = match answer.ear {
            Listener::Watch if round > 0 => await_change(errand).map(|()| false).map_err(Failure::Blocked),
            Listener::Own | Listener::Vacant if !is_stuck => read_chat(errand, &mut chat, round),
            _ => Ok(false),
        };
        let mut desk = errand.desk()?.with(link);
        if desk.is_new {
            return errand.output.give(&Response { outcome: answer.outcome.or(Some(Outcome::Unopened)), ..answer });
        }
        let is_away = errand.is_away()?;
        if round > 0 && is_away && desk.is_linked() {
            answer.flush(&mut desk);
        }
        let read = |desk: &mut LockedThread| link.transport.take_turn(IN_LINE).and_then(|()| desk.read());
        match is_stirred {
            Ok(true) => errand.note_read(read(&mut desk).inspect(|_| answer.read_problem = None), &mut answer),
            Ok(false) if desk.is_linked() => answer.note(desk.settle()),
            Ok(false) => {}
            // The thread may be readable though the chat is not.
            Err(failure) if round == 0 => {
                errand.note_read(read(&mut desk).map(|stored| answer.note(stored)).and(Err(failure)), &mut answer)
            }
            Err(failure) => errand.note_read(Err(failure), &mut answer),
        }
        let holder = enter::holder(errand.store, errand.caller, link, ClaimRequest::Renew)?;
        if holder != Holder::Us && is_away && !desk.thread.status().is_over() {
            answer.outcome.get_or_insert(Outcome::Unopened);
        }
        if errand.hand_over(&mut desk, &mut answer, true)? {
            wind_up(errand, link, &mut desk, &answer);
            break;
        }
    }
    Ok(())
}

/// The answer is out, so no error can follow it.
fn wind_up(errand: &Invocation, link: &Link, desk: &mut LockedThread, answer: &Response) {
    if desk.thread.status().is_over() {
        let _ = enter::holder(errand.store, errand.caller, link, ClaimRequest::Release);
    }
    if errand.is_away() == Ok(true) && desk.is_linked() && !answer.has_unsent && answer.blocked.is_none() {
        let _ = desk.run(Input::Flush);
    }
    if answer.ear != Listener::Watch && desk.is_linked() && desk.thread.has_chores() {
        let _ = desk.run(Input::Tidy);
    }
}

/// The watch stores replies in the thread's file.
fn await_change(errand: &Invocation) -> Result<()> {
    let changed = || errand.store.path(&errand.caller.key, "json").metadata().and_then(|file| file.modified()).ok();
    let (before, until) = (changed(), errand.deadline.min(Instant::now() + Duration::from_secs(1)));
    while changed() == before && Instant::now() < until {
        if !sleep_while_away(&errand.store.dir, Instant::now() + Duration::from_millis(50))? {
            break;
        }
    }
    Ok(())
}

/// Waits for a turn. Returns whether the thread itself should be read too.
fn read_chat(errand: &Invocation, chat: &mut Chat, round: usize) -> Result<bool, Failure> {
    let (transport, left) = (&chat.link.transport, errand.deadline.saturating_duration_since(Instant::now()));
    let mut turn = transport.book_read(round == 0, if round == 0 { left.max(IN_LINE) } else { left });
    if turn != Some(Duration::ZERO) && !sleep_while_away(&errand.store.dir, Instant::now() + turn.unwrap_or(left))? {
        turn = transport.book_read(true, Duration::ZERO);
    }
    match turn {
        None if round == 0 => Err(Failure::Later("the rate limit allowed no read".into())),
        None => Ok(false),
        // Now and then regardless, since only a read of the thread itself is sure.
        Some(_) => Ok(chat.read()?.contains(&errand.caller.key) || round.is_multiple_of(8)),
    }
}
