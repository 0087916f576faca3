//! Looking at the sessions, once or all night. A transcript is read again only when it has changed.

use std::collections::HashMap;

use camino::Utf8PathBuf;
use time::OffsetDateTime;

use super::last_turn::{AsOf, End, LastTurn};
use super::listing::{self, Listing, Liveness, SessionInfo};
use super::state::{self, SessionState, StateChange};
use crate::host_api::file_stamp::FileStamp;
use crate::host_api::host::Host;
use crate::host_api::session::{Activity, Session, SessionSource, Sessions};
use crate::hosts;
use crate::sys::clock;
use crate::sys::worktree::Worktree;

pub struct SessionTracker {
    sources: Vec<(&'static Host, &'static dyn Sessions, Box<dyn SessionSource>)>,
    /// By host and id.
    followed: HashMap<(&'static str, String), Tracked>,
    /// The moment that transcripts are read as of, and the session that is asking.
    until: Option<(OffsetDateTime, Option<String>)>,
    listing: Option<Listing>,
}

#[derive(Default)]
struct Tracked {
    /// Its own and its subagents', or why one cannot be read.
    trails: HashMap<Utf8PathBuf, (FileStamp, Result<LastTurn, String>)>,
    worktree: Option<Worktree>,
    shown: Option<StateChange>,
    /// The event of the last look, shown or not.
    last_event: String,
}

impl Default for SessionTracker {
    fn default() -> Self {
        let source = |host: &&'static Host| host.sessions.map(|sessions| (*host, sessions, sessions.source()));
        let sources = hosts::ALL.iter().filter_map(source).collect();
        Self { sources, followed: HashMap::new(), until: None, listing: None }
    }
}

impl SessionTracker {
    /// One look, at the transcripts as they were at `until`.
    pub fn once(since: OffsetDateTime, until: Option<OffsetDateTime>, asker: Option<&str>) -> Listing {
        let mut tracker = Self { until: until.map(|until| (until, asker.map(String::from))), ..Self::default() };
        tracker.look(since);
        tracker.listing.unwrap_or_default()
    }

    /// The live sessions, and those that it saw alive or whose transcripts changed since then. An exit is such a
    /// change, so only `at` tells whether anything happened.
    pub fn look(&mut self, since: OffsetDateTime) -> &Listing {
        let (mut before, mut listing) = (std::mem::take(&mut self.followed), Listing::default());
        for (host, sessions, source) in &mut self.sources {
            let (found, problem) = source.look(since);
            listing.problem = listing.problem.or(problem);
            for session in found {
                let key = (host.name(), session.id.clone());
                let mut followed = before.remove(&key).unwrap_or_default();
                let as_of = (self.until.as_ref())
                    .map(|(at, asker)| AsOf { at: *at, is_asking: asker.as_ref() == Some(&session.id) });
                followed.read(&session, *sessions, as_of);
                listing.sessions.push(followed.judge(host, session, self.listing.is_none()));
                self.followed.insert(key, followed);
            }
        }
        listing::label(&mut listing.sessions);
        self.listing.insert(listing)
    }

    /// What the last look saw.
    #[cfg(feature = "msg")]
    pub fn last(&self) -> Option<&Listing> {
        self.listing.as_ref()
    }
}

impl Tracked {
    fn read(&mut self, session: &Session, host: &dyn Sessions, as_of: Option<AsOf>) {
        let may_wait = matches!(session.activity, Activity::Waiting(..) | Activity::Alive);
        for file in session.transcript.iter().chain(session.subagents.iter().filter(|_| may_wait)) {
            if self.trails.get(&file.path).is_none_or(|(seen, _)| seen != file) {
                let mut trail = LastTurn::read(&file.path, host, as_of).map_err(|cause| cause.to_string());
                if let (Ok(trail), false) = (&mut trail, session.transcript.as_ref() == Some(file)) {
                    *trail = LastTurn { pending: std::mem::take(&mut trail.pending), ..LastTurn::default() };
                }
                self.trails.insert(file.path.clone(), (file.clone(), trail));
                // A step may have changed the branch.
                self.worktree = None;
            }
        }
    }

    fn judge(&mut self, host: &'static Host, session: Session, is_first_look: bool) -> SessionInfo {
        let (now, blank) = (clock::now(), LastTurn::default());
        let read = |file: &FileStamp| self.trails.get(&file.path).map(|(_, trail)| trail.as_ref());
        let own = session.transcript.as_ref().and_then(read);
        let trail = own.and_then(Result::ok).unwrap_or(&blank);
        let subagents: Vec<_> = session.subagents.iter().filter_map(|file| read(file)?.ok()).collect();
        let mut judged = state::judge(&session, trail, &subagents, now);
        let liveness = Liveness::of(&session.activity, trail.is_closed);
        let shown = self.shown.take();
        let is_new = shown.as_ref().is_none_or(|shown| shown.event != judged.event);
        let is_confirmed = std::mem::replace(&mut self.last_event, judged.event.clone()) == judged.event;
        match judged.state {
            // These rest on both the host's word and the transcript, and either can lag the other by a moment.
            SessionState::Dialog { .. } | SessionState::Died { .. } if is_new && !is_confirmed && !is_first_look => {
                let working =
                    StateChange { state: SessionState::Working { step: None }, at: now, event: String::new() };
                judged = shown.unwrap_or(working);
            }
            // Its last record may be much older than its death.
            SessionState::Died { .. } => match shown {
                Some(StateChange { state: SessionState::Working { .. } | SessionState::Dialog { .. }, .. }) => {
                    judged.at = now
                }
                Some(shown) if !is_new => judged.at = shown.at,
                _ => {}
            },
            _ => {}
        }
        self.shown = Some(judged.clone());
        // A worktree that has been removed is not the repository around it.
        let worktree = self.worktree.get_or_insert_with(|| match session.folder.is_dir() {
            true => Worktree::around(&session.folder),
            false => Worktree { root: session.folder.clone(), branch: None },
        });
        SessionInfo {
            host,
            worktree: worktree.clone(),
            label: String::new(),
            state: judged.state,
            at: judged.at,
            event: judged.event,
            last_words: trail.last_words.clone(),
            liveness,
            began_later: trail.has_moved_on && trail.end == End::NoTurn,
            problem: own.and_then(Result::err).cloned(),
            session,
        }
    }
}

#[cfg(test)]
mod tests;
