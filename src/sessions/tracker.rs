//! Looks at the sessions, once or all night. A transcript is read again only when it has changed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use camino::Utf8PathBuf;
use time::OffsetDateTime;

use super::conversation::Conversation;
use super::labels;
use super::listing::{Listing, Liveness, SessionInfo};
use super::state::{Evidence, SUBAGENT_SILENCE, SessionState, StateChange};
use super::transcript::{Extent, Transcript};
use crate::host_api::file_stamp::FileStamp;
use crate::host_api::host::Host;
use crate::host_api::session::{Activity, Looks, Session, SessionSource, Sessions};
use crate::hosts;
use crate::sys::clock;
use crate::sys::worktree::Worktree;

/// How many turns of each session a tracker that looks all night remembers.
const REMEMBERED_TURNS: usize = 20;
/// How long a host may take to list its sessions while a person waits at the keyboard.
pub const KEYBOARD_LIMIT: Duration = Duration::from_secs(2);

/// Follows the sessions of every host. The default is for a caller that looks every second.
pub struct SessionTracker {
    sources: Vec<(&'static Host, &'static dyn Sessions, Box<dyn SessionSource>)>,
    /// The sessions by host and id.
    tracked: HashMap<(&'static str, String), TrackedSession>,
    purpose: Purpose,
    listing: Option<Listing>,
}

/// What the sessions are looked at for, which decides how much of each transcript is read.
#[derive(Clone, PartialEq)]
pub enum Purpose {
    /// Only each session's state is wanted.
    State,
    /// Each session's turns since the human's last prompt are wanted too.
    Departure,
    /// All turns from `since` are wanted, as they were at `until`. `asker` is the session that runs the command.
    Brief { since: OffsetDateTime, until: Option<OffsetDateTime>, asker: Option<String> },
    /// The recent turns are wanted, at every look.
    Watch,
}

impl Purpose {
    fn until(&self) -> Option<OffsetDateTime> {
        if let Self::Brief { until, .. } = self { *until } else { None }
    }
}

#[derive(Default)]
struct TrackedSession {
    /// Its own transcript and those of its subagents.
    transcripts: HashMap<Utf8PathBuf, Transcript>,
    worktree: Option<Worktree>,
    /// The state that the last look reported.
    reported: Option<StateChange>,
    /// The event that the last look found, whether or not it was reported.
    last_event: String,
}

impl Default for SessionTracker {
    fn default() -> Self {
        Self::new(Purpose::Watch, Looks::Repeatedly)
    }
}

impl SessionTracker {
    fn new(purpose: Purpose, looks: Looks) -> Self {
        let source = |host: &&'static Host| host.sessions.map(|sessions| (*host, sessions, sessions.source(looks)));
        let sources = hosts::ALL.iter().filter_map(source).collect();
        Self { sources, tracked: HashMap::new(), purpose, listing: None }
    }

    /// Looks once at the live sessions, and at those whose transcripts changed since `since`.
    pub fn once(since: OffsetDateTime, purpose: Purpose) -> Listing {
        Self::once_within(KEYBOARD_LIMIT, since, purpose)
    }

    /// The same, where a host may take `limit` to list its sessions.
    pub fn once_within(limit: Duration, since: OffsetDateTime, purpose: Purpose) -> Listing {
        let mut tracker = Self::new(purpose, Looks::Once(limit));
        tracker.look(since);
        tracker.listing.unwrap_or_default()
    }

    /// Finds the live sessions, those that were alive at an earlier look, and those whose transcripts changed since
    /// `since`. An exit changes a transcript too, so only a session's `at` tells whether anything happened in it.
    pub fn look(&mut self, since: OffsetDateTime) -> &Listing {
        // Dropping the last listing lets each conversation be updated without a copy.
        let is_first_look = self.listing.take().is_none();
        let mut tracked_before = std::mem::take(&mut self.tracked);
        let mut listing = Listing::default();
        for (host, sessions, source) in &mut self.sources {
            let found = source.look(since);
            listing.is_incomplete |= found.is_incomplete;
            listing.problem = listing.problem.or(found.problem);
            for session in found.sessions {
                let key = (host.name(), session.id.clone());
                let mut tracked = tracked_before.remove(&key).unwrap_or_default();
                tracked.read(&session, *sessions, &self.purpose, since);
                listing.sessions.push(tracked.describe(host, session, &self.purpose, is_first_look));
                self.tracked.insert(key, tracked);
            }
        }
        labels::assign(&mut listing.sessions);
        self.listing.insert(listing)
    }

    /// What the last look saw.
    #[cfg(feature = "msg")]
    pub fn last(&self) -> Option<&Listing> {
        self.listing.as_ref()
    }
}

impl TrackedSession {
    fn read(&mut self, session: &Session, host: &dyn Sessions, purpose: &Purpose, since: OffsetDateTime) {
        let now = clock::now();
        let only_the_end = Extent { since: None, until: purpose.until() };
        let extent = match (purpose, &session.activity) {
            (Purpose::State, Activity::Idle) | (Purpose::State | Purpose::Departure, Activity::Ended) => only_the_end,
            (Purpose::State | Purpose::Departure, _) => Extent { since: Some(now), until: None },
            (Purpose::Brief { since, until, .. }, _) => Extent { since: Some(*since), until: *until },
            (Purpose::Watch, _) => Extent { since: Some(since), until: None },
        };
        let is_history_wanted = matches!(purpose, Purpose::Brief { .. } | Purpose::Watch);
        let mut files =
            Vec::from_iter(session.transcript.iter().map(|file| (file, &*session.earlier_transcripts, extent)));
        for file in &session.subagents {
            let may_be_running = session.activity != Activity::Idle && file.has_changed_since(now - SUBAGENT_SILENCE);
            if may_be_running || (is_history_wanted && file.has_changed_since(since)) {
                files.push((file, &[], extent));
            } else if matches!(session.activity, Activity::Waiting(..) | Activity::Alive) {
                // It may have been at a dialog for a long time.
                files.push((file, &[], only_the_end));
            }
        }
        for (file, earlier, extent) in files {
            let known = self.transcripts.get_mut(&file.path);
            if known.as_ref().is_some_and(|known| known.stamp == *file) {
                continue;
            }
            if !known.is_some_and(|known| known.catch_up(file, host)) {
                self.transcripts.insert(file.path.clone(), Transcript::read(file, earlier, host, extent));
            }
            if *purpose == Purpose::Watch
                && let Some(Transcript { conversation: Ok(conversation), .. }) = self.transcripts.get_mut(&file.path)
            {
                Arc::make_mut(conversation).forget_old_turns(REMEMBERED_TURNS);
            }
            // A step may have changed the branch.
            self.worktree = None;
        }
    }

    fn describe(
        &mut self,
        host: &'static Host,
        session: Session,
        purpose: &Purpose,
        is_first_look: bool,
    ) -> SessionInfo {
        let read = |file: &FileStamp| self.transcripts.get(&file.path).map(|known| known.conversation.clone());
        let own = session.transcript.as_ref().and_then(read).unwrap_or_else(|| Ok(Arc::default()));
        let conversation: Arc<Conversation> = own.clone().unwrap_or_default();
        let subagents: Vec<_> = session.subagents.iter().filter_map(|file| Some((file, read(file)?.ok()?))).collect();
        let is_asking = matches!(purpose, Purpose::Brief { until: Some(_), asker: Some(id), .. } if *id == session.id);
        let moment_left_behind = if conversation.has_moved_on { purpose.until() } else { None };
        let evidence = Evidence {
            session: &session,
            conversation: &conversation,
            subagents: subagents.iter().map(|(file, conversation)| (*file, &**conversation)).collect(),
            is_asking,
            now: moment_left_behind.unwrap_or_else(clock::now),
        };
        let found = evidence.decide();
        let StateChange { state, at, event } =
            if is_first_look { self.report(found) } else { self.report_if_settled(found, &evidence) };
        let worktree = self.worktree.get_or_insert_with(|| {
            // A worktree that has been removed must not be taken for the repository around it.
            if session.folder.is_dir() {
                Worktree::around(&session.folder)
            } else {
                Worktree { root: session.folder.clone(), branch: None }
            }
        });
        SessionInfo {
            host,
            worktree: worktree.clone(),
            label: String::new(),
            short_label: String::new(),
            state,
            at,
            event,
            liveness: Liveness::of(&session.activity, conversation.is_closed),
            problem: own.err(),
            conversation,
            subagent_conversations: subagents.into_iter().map(|(_, conversation)| conversation).collect(),
            session,
        }
    }

    fn report(&mut self, found: StateChange) -> StateChange {
        self.last_event.clone_from(&found.event);
        self.reported.insert(found).clone()
    }

    /// A dialog, a death and a usage limit rest on both the host's word and the transcript, and either can lag behind
    /// the other. So each is reported only once two looks have found it.
    fn report_if_settled(&mut self, mut found: StateChange, evidence: &Evidence) -> StateChange {
        let is_host_undecided = evidence.session.activity == Activity::Changing;
        let is_new = self.reported.as_ref().is_none_or(|reported| reported.event != found.event);
        let is_confirmed = self.last_event == found.event && !is_host_undecided;
        let needs_confirming = matches!(found.state, SessionState::Dialog { .. } | SessionState::Died { .. })
            || found.state.after_limit().is_some();
        let has_new_records =
            |reported: &StateChange| evidence.conversation.turns.last().is_some_and(|turn| turn.at > Some(reported.at));
        // Until the host says how its status changed, only the transcript can show that the session has moved.
        let is_unknown = is_host_undecided
            && matches!(found.state, SessionState::Working { .. })
            && self.reported.as_ref().is_some_and(|reported| !has_new_records(reported));
        if is_unknown || (needs_confirming && is_new && !is_confirmed) {
            self.last_event = found.event;
            let working =
                StateChange { state: SessionState::Working { step: None }, at: evidence.now, event: String::new() };
            return self.reported.get_or_insert(working).clone();
        }
        if let (SessionState::Died { .. }, Some(reported)) = (&found.state, &self.reported) {
            // Its last record may be much older than its death.
            if matches!(reported.state, SessionState::Working { .. } | SessionState::Dialog { .. }) {
                found.at = evidence.now;
            } else if !is_new {
                found.at = reported.at;
            }
        }
        self.report(found)
    }
}

#[cfg(test)]
mod tests;
