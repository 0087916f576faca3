//! The sessions of every host at one moment.

use std::collections::HashMap;
use std::ops::Deref;

use time::OffsetDateTime;

use super::standing::Standing;
use crate::host_api::host::Host;
use crate::host_api::session::{Activity, Session};
use crate::host_api::transcript::{Sought, Tail};
use crate::presence::notice::Header;
use crate::presence::state::State;
use crate::sys::error::Error;
use crate::sys::worktree::Worktree;
use crate::sys::{platform, text};

#[derive(Default)]
pub struct Listing {
    pub sessions: Vec<Listed>,
    /// Why a host could not say which of its sessions are alive.
    pub problem: Option<Error>,
}

pub struct Listed {
    pub host: &'static Host,
    pub session: Session,
    pub worktree: Worktree,
    /// Safe to show, and unlike any other in the listing.
    pub label: String,
    pub standing: Standing,
    /// When it came to stand so.
    pub at: OffsetDateTime,
    /// Names that event: the same in every process and after the session exits, and different for the next one.
    pub event: String,
    /// Of this turn or an earlier one.
    pub last_words: Option<String>,
    /// `None` where the host could not say.
    pub alive: Option<bool>,
    /// Whether its first turn came after the moment that was asked about.
    pub began_later: bool,
    /// Why its transcript tells nothing.
    pub problem: Option<String>,
}

impl Deref for Listed {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

impl Listed {
    pub fn status(&self) -> &'static str {
        match (&self.standing, &self.activity) {
            _ if self.alive != Some(true) => "last active",
            (Standing::Dialog { .. }, _) => "waiting",
            (Standing::Working { .. }, _) => "busy",
            (Standing::Idle, Activity::Alive) => "unknown",
            _ => "idle",
        }
    }

    /// For one that is not known to be alive.
    pub fn last_active(&self) -> Option<OffsetDateTime> {
        (self.alive != Some(true)).then(|| self.transcript.as_ref().map_or(self.at, |file| file.changed))
    }

    /// If it has ended, a line for the human's shell that continues it.
    pub fn resume(&self) -> Option<String> {
        let is_plain = self.id.starts_with(|c: char| c.is_ascii_alphanumeric())
            && self.id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let resume =
            format!("{} {}", self.host.sessions.filter(|_| is_plain && self.alive == Some(false))?.resume(), self.id);
        // A name that would have to be altered to be shown would lead somewhere else.
        let folder = self.folder.as_str();
        if self.folder.is_absolute() && self.folder.is_dir() && text::one_line(folder, usize::MAX) == folder {
            return Some(format!("cd {} && {resume}", platform::shell_word(folder)));
        }
        Some(resume)
    }

    pub fn has_notice(&self, state: Option<&State>) -> bool {
        let read = || Tail::read(&self.transcript.as_ref()?.path, self.host.hooks.transcript?, Sought::Notices).ok();
        let notice = || read().filter(|tail| !tail.is_compacted).and_then(|tail| tail.newest_notice);
        state.is_some_and(|state| notice() == Some(Header::of(state)))
    }
}

pub fn is_alive(activity: &Activity, is_closed: bool) -> Option<bool> {
    match activity {
        Activity::Unlisted if !is_closed => None,
        Activity::Unlisted | Activity::Ended => Some(false),
        _ => Some(true),
    }
}

/// Worktree and branch and then, for as long as two are alike, the name, the end of the id, and the id.
pub fn label(sessions: &mut [Listed]) {
    let tags: [fn(&Session) -> Option<String>; 3] = [
        |session| session.name.as_ref().map(|name| text::one_line(name, 30)),
        // Ids that are made from the time start alike.
        |session| session.id.get(session.id.len().saturating_sub(4)..).map(|end| text::one_line(end, 4)),
        |session| Some(text::one_line(&session.id, 80)),
    ];
    sessions.iter_mut().for_each(|session| session.label = session.worktree.label());
    for tag in tags {
        let mut counts = HashMap::<String, [usize; 2]>::new();
        for session in &*sessions {
            let [all, live] = counts.entry(session.label.clone()).or_default();
            (*all, *live) = (*all + 1, *live + usize::from(session.alive == Some(true)));
        }
        for session in &mut *sessions {
            // One that has ended gives way to one that is alive.
            let is_shared = counts[&session.label][usize::from(session.alive == Some(true))] > 1;
            if let Some(tag) = tag(session).filter(|_| is_shared) {
                session.label = format!("{} [{tag}]", session.worktree.label());
            }
        }
    }
}
