//! `msg watch`: tells the phone when a session is stuck at a dialog, and when all work has stopped. It only posts.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::store::{self, Store};
use super::thread::Thread;
use super::{Kind, absence, outbox, phone, sleep_while_away};
use crate::sessions::listing::Listing;
use crate::sessions::standing::Standing;
use crate::sessions::survey::Survey;
use crate::sys::env;
use crate::sys::error::{Error, Result};
use crate::sys::{clock, text};

/// Each look starts `claude`, which takes a fifth of a second.
const EVERY: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Watcher {
    /// Sessions and what they wait for, already reported.
    stuck: HashSet<(String, String)>,
    /// Looks in a row with no busy session, since one was busy.
    quiet_looks: Option<u32>,
    has_reported_stop: bool,
}

impl Watcher {
    fn look(&mut self, listing: &Listing) -> Vec<String> {
        let mut posts = Vec::new();
        let reported = std::mem::take(&mut self.stuck);
        for session in &listing.sessions {
            let Standing::Dialog { on, .. } = &session.standing else { continue };
            let dialog = (session.id.clone(), on.clone());
            if !reported.contains(&dialog) {
                let (label, on) = (&session.label, text::one_line(on, 60));
                posts.push(format!("{label} is waiting: {on}. It can be answered only at the keyboard."));
            }
            self.stuck.insert(dialog);
        }
        let is_busy = listing.sessions.iter().any(|session| session.status() == "busy");
        self.quiet_looks = if is_busy { Some(0) } else { self.quiet_looks.map(|looks| looks + 1) };
        // Two looks, since a session is idle for a moment between turns. Once, since one that listens wakes again and again.
        if self.quiet_looks == Some(2) && !std::mem::replace(&mut self.has_reported_stop, true) {
            let (stuck, all) = (self.stuck.len(), listing.sessions.len());
            posts.push(format!("All work has stopped: {stuck} waiting at a dialog, {} idle.", all - stuck));
        }
        posts
    }
}

fn live() -> Result<Listing> {
    let mut listing = Survey::once(clock::now(), None, None);
    listing.sessions.retain(|session| session.alive == Some(true));
    listing.problem.take().map_or(Ok(listing), Err)
}

pub fn run(kind: Option<Kind>, say: fn(&str)) -> Result<()> {
    let dir = env::state_dir()?;
    let kind = kind.map_or_else(Kind::preferred, Ok)?;
    let transport = kind.connect()?;
    // Now, while the human can still fix it.
    live()?;
    let store = Store::of_watch(&dir);
    let _only_one = store.lock(Duration::ZERO).map_err(|error| match error.code {
        "locked" => Error::new("locked", "`afkswitch msg watch` is already running", "One is enough for all sessions."),
        _ => error,
    })?;
    if absence(&dir)?.is_none() {
        say("You are not marked away. Watching starts when you leave.");
    }
    let began = loop {
        match absence(&dir)? {
            Some(began) => break began,
            None => std::thread::sleep(Duration::from_millis(200)),
        }
    };
    say(&format!("Watching Claude Code sessions, and posting to {}. This ends when you are back.", kind.name()));
    let fresh = Thread::new(kind, transport.recipient(), &began, "msg watch".into(), store::random_word()[..6].into());
    let same = |old: &Thread| (&old.absence, &old.recipient) == (&fresh.absence, &fresh.recipient);
    let mut thread = store.load()?.filter(same).unwrap_or(fresh);
    let (mut watcher, mut last_problems) = (Watcher::default(), Vec::new());
    let log = |line: &str| say(&format!("{} {line}", clock::wall_time(clock::now(), clock::now())));
    loop {
        let mut problems = Vec::new();
        match live() {
            Ok(listing) => {
                for post in watcher.look(&listing) {
                    log(&post);
                    thread.queue(&format!("{}{post}", phone::WATCH), true);
                }
            }
            Err(error) => problems.push(error.to_string()),
        }
        if absence(&dir)?.is_some() {
            // Nobody is here to start it again, so no failure ends the watch.
            let flushed = outbox::flush(&mut thread, &*transport, usize::MAX, |thread| store.save(thread));
            problems.extend(flushed.err().map(|error| error.to_string()));
            problems.extend(thread.delay.as_ref().map(|why| format!("Not sent yet: {why}")));
        }
        problems.iter().filter(|problem| !last_problems.contains(*problem)).for_each(|problem| log(problem));
        last_problems = problems;
        if !sleep_while_away(&dir, Instant::now() + EVERY)? {
            say("You are back. Stopped watching.");
            return Ok(());
        }
    }
}
