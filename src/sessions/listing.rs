//! The sessions of every host, and what the tails of their transcripts show.

use std::ops::Deref;

use crate::host_api::host::Host;
use crate::host_api::session::{Session, Words};
use crate::host_api::transcript::Tail;
use crate::hosts;
use crate::presence::notice::Header;
use crate::presence::state::State;
use crate::sys::error::Error;
use crate::sys::text;
use crate::sys::worktree::Worktree;

pub struct Listed {
    pub host: &'static Host,
    session: Session,
}

impl Deref for Listed {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

pub struct Evidence {
    pub last_words: Option<Words>,
    pub has_notice: bool,
}

pub struct Listing {
    pub sessions: Vec<Listed>,
    /// Why the live sessions are missing from it.
    pub problem: Option<Error>,
    /// Whether the session that asked was left out.
    pub is_others: bool,
}

impl Listing {
    pub fn of(except: Option<&str>) -> Self {
        let (mut sessions, mut problem) = (Vec::new(), None);
        for &host in hosts::ALL {
            match host.sessions.map_or(Ok(Vec::new()), |sessions| sessions.list()) {
                Ok(found) => sessions.extend(found.into_iter().map(|session| Listed { host, session })),
                Err(error) => problem = problem.or(Some(error)),
            }
        }
        sessions.retain(|session| Some(session.id.as_str()) != except);
        Self { sessions, problem, is_others: except.is_some() }
    }

    /// Worktree and branch, and the session's name where those do not tell it from another.
    pub fn label(&self, session: &Listed) -> String {
        let label = Worktree::around(&session.folder).label();
        let same = self.sessions.iter().filter(|other| Worktree::around(&other.folder).label() == label).count();
        match &session.name {
            Some(name) if same > 1 => format!("{label} [{}]", text::one_line(name, 30)),
            _ => label,
        }
    }
}

impl Listed {
    pub fn evidence(&self, state: Option<&State>) -> Evidence {
        let words = |line: &[u8]| self.host.sessions?.words(line);
        let mut last_words = None;
        let listen =
            |block: &[u8]| last_words = block.rsplit(|&byte| byte == b'\n').find_map(words).or(last_words.take());
        let read = || Tail::read(self.transcript.as_deref()?, self.host.hooks.transcript?, listen).ok();
        let notice = read().filter(|tail| !tail.is_compacted).and_then(|tail| tail.newest_notice);
        Evidence { last_words, has_notice: state.is_some_and(|state| notice == Some(Header::of(state))) }
    }
}
