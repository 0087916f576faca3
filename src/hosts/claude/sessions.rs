//! Claude Code's sessions: the live ones from its listing, and the others from their transcripts.
//!
//! A listing costs a fifth of a second of a core, and can take many seconds on a loaded machine. So it runs on a
//! thread of its own, and only when a file shows that something has changed.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;
use time::OffsetDateTime;

use super::{agents, events, setup, tool_log};
use crate::host_api::file_stamp::{FileStamp, children};
use crate::host_api::session::{Activity, HostSessions, Looks, Session, SessionSource, Sessions};
use crate::host_api::tool_use::ToolLog;
use crate::host_api::turn::{LineKind, TurnRecord};
use crate::sys::error::{Error, Result};
use crate::sys::{clock, env, platform};

/// How often the sessions are listed when nothing seems to change, if each has a status file that would show it.
const LIST_RARELY: Duration = Duration::from_secs(600);
/// The same if some session has no status file. It is also the longest wait after failures.
const LIST_OFTEN: Duration = Duration::from_secs(60);
/// How long a listing may take in the background.
const BACKGROUND_LIMIT: Duration = Duration::from_secs(60);
/// A listing that has run this long counts as a problem, although it may still succeed.
const OVERDUE_AFTER: Duration = Duration::from_secs(15);
/// How long the first look waits for its listing.
const FIRST_LOOK_WAIT: Duration = Duration::from_secs(8);

/// Claude Code's side of [`Sessions`].
pub struct ClaudeSessions;

impl Sessions for ClaudeSessions {
    fn source(&self, looks: Looks) -> Box<dyn SessionSource> {
        Box::new(ClaudeSource {
            config: setup::folder().ok(),
            program: env::which("claude"),
            limit: match looks {
                Looks::Once(limit) => limit,
                Looks::Repeatedly => BACKGROUND_LIMIT,
            },
            next_wait: FIRST_LOOK_WAIT,
            ..ClaudeSource::default()
        })
    }

    fn events(&self, line: &[u8]) -> Option<TurnRecord> {
        events::read(line)
    }

    fn line_kinds(&self) -> &'static [(&'static str, LineKind)] {
        events::LINE_KINDS
    }

    fn resume(&self) -> &'static str {
        "claude --resume"
    }

    fn transcript_of(&self, session_id: &str) -> Option<FileStamp> {
        tool_log::transcript_in(&setup::folder().ok()?.join("projects"), session_id)
    }

    fn tool_log(&self) -> Option<ToolLog> {
        Some(tool_log::read)
    }
}

#[derive(Default)]
struct ClaudeSource {
    config: Option<Utf8PathBuf>,
    program: Option<Utf8PathBuf>,
    /// How long a listing may take.
    limit: Duration,
    /// How long the next look waits for a listing. Only the first look waits at all.
    next_wait: Duration,
    known: BTreeMap<String, KnownSession>,
    /// The folder of status files as the last listing began. It changes when a session starts or exits.
    status_folder: Option<FileStamp>,
    running: Option<RunningListing>,
    has_listed: bool,
    /// When to list even if nothing has changed. `None` means at once.
    next_listing: Option<Instant>,
    failures: u32,
    problem: Option<Error>,
}

struct RunningListing {
    started: OffsetDateTime,
    overdue_at: Instant,
    /// The transcripts from just before it began, so that a session which starts meanwhile is not taken for dead.
    transcripts: BTreeMap<String, FileStamp>,
    result: Receiver<Result<Vec<Session>>>,
}

#[derive(Default)]
struct KnownSession {
    session: Session,
    /// What the last listing said of the session is believed for as long as this stays the same.
    fingerprint: Fingerprint,
    /// Whether it writes but is not listed, as in a container that shares the folder. Then it never counts as dead.
    is_out_of_sight: bool,
}

#[derive(Default, PartialEq)]
struct Fingerprint {
    /// A file that changes with the session's status.
    file: Option<FileStamp>,
    has_exited: bool,
}

impl SessionSource for ClaudeSource {
    fn look(&mut self, since: OffsetDateTime) -> HostSessions {
        let Some(config) = self.config.clone() else { return HostSessions::default() };
        self.collect_listing(&config, Duration::ZERO);
        let has_changed = self.notice_changes(&config);
        let is_due = self.next_listing.is_none_or(|next| next <= Instant::now());
        if self.running.is_none() && (is_due || (has_changed && self.failures == 0)) {
            self.start_listing(&config, since);
        }
        let wait = std::mem::take(&mut self.next_wait);
        if !wait.is_zero() {
            self.collect_listing(&config, wait);
        }
        HostSessions {
            sessions: self.known.values().map(|known| known.session.clone()).collect(),
            is_incomplete: !self.has_listed && self.program.is_some() && self.problem.is_none(),
            problem: self.problem.clone(),
        }
    }
}

impl ClaudeSource {
    /// Looks at the sessions' files, and stops believing the last listing about those that have changed.
    fn notice_changes(&mut self, config: &Utf8Path) -> bool {
        let mut has_changed = FileStamp::of(&config.join("sessions")) != self.status_folder;
        for known in self.known.values_mut() {
            let session = &mut known.session;
            session.transcript = FileStamp::of(&transcript(config, session));
            if is_live(session) && session.activity != Activity::Idle {
                session.subagents = subagents(session);
            }
            let fingerprint = Fingerprint::of(config, session);
            let is_changed = fingerprint != known.fingerprint || session.activity == Activity::Changing;
            if !is_changed || known.is_out_of_sight {
                continue;
            }
            has_changed = true;
            session.activity = if !is_live(session) || fingerprint.has_exited {
                Activity::Unlisted
            } else if self.failures == 0 {
                Activity::Changing
            } else {
                Activity::Alive
            };
        }
        has_changed
    }

    fn start_listing(&mut self, config: &Utf8Path, since: OffsetDateTime) {
        let started = clock::now();
        self.status_folder = FileStamp::of(&config.join("sessions"));
        let transcripts = transcripts(config);
        for (id, file) in &transcripts {
            if file.has_changed_since(since)
                && !self.known.contains_key(id)
                && let Some(session) = from_transcript(id, file)
            {
                self.known.insert(id.clone(), KnownSession { session, ..KnownSession::default() });
            }
        }
        let Some(claude) = self.program.clone() else {
            // With no session to miss, this is just a machine without Claude Code.
            self.problem = (!self.known.is_empty()).then(|| agents::failed("`claude` is not on PATH"));
            return self.back_off();
        };
        let (sender, result) = mpsc::channel();
        let limit = self.limit;
        std::thread::spawn(move || sender.send(agents::list(&claude, limit)));
        self.running =
            Some(RunningListing { started, overdue_at: Instant::now() + OVERDUE_AFTER, transcripts, result });
    }

    /// Takes the result of the running listing, if it comes within `wait`.
    fn collect_listing(&mut self, config: &Utf8Path, wait: Duration) {
        let Some(listing) = self.running.take() else { return };
        match listing.result.recv_timeout(wait) {
            Ok(Ok(live)) => self.accept_listing(config, &listing, live),
            Ok(Err(problem)) => {
                self.problem = Some(problem);
                self.back_off();
                for known in self.known.values_mut().filter(|known| known.session.activity == Activity::Changing) {
                    known.session.activity = Activity::Alive;
                }
            }
            Err(_) => {
                if listing.overdue_at <= Instant::now() {
                    self.problem = Some(agents::failed("`claude agents --json` does not answer"));
                }
                self.running = Some(listing);
            }
        }
    }

    fn accept_listing(&mut self, config: &Utf8Path, listing: &RunningListing, live: Vec<Session>) {
        let has_status_files = live.iter().all(|session| status_file(config, session).is_some());
        self.next_listing = Some(Instant::now() + if has_status_files { LIST_RARELY } else { LIST_OFTEN });
        self.has_listed = true;
        self.problem = None;
        self.failures = 0;
        let mut unlisted = std::mem::take(&mut self.known);
        for mut session in live {
            // A background session may be listed by the start of its id alone.
            let next_in_order = listing.transcripts.range(session.id.clone()..).next();
            if let Some((id, file)) = next_in_order
                && id.strip_prefix(&session.id).is_some_and(is_rest_of_id)
            {
                session.id.clone_from(id);
                session.transcript = Some(file.clone());
            }
            session.transcript = FileStamp::of(&transcript(config, &session));
            if let (Some(old), "") = (unlisted.remove(&session.id), session.folder.as_str()) {
                session.folder = old.session.folder;
            }
            let status_changed = status_file(config, &session).map(|file| file.changed);
            if let Activity::Waiting(_, opened) = &mut session.activity {
                *opened = status_changed;
            }
            let mut fingerprint = Fingerprint::of(config, &session);
            let changed_meanwhile =
                |file: &FileStamp| file.has_changed_since(listing.started) && file.changed <= clock::now();
            if fingerprint.file.as_ref().is_some_and(changed_meanwhile) {
                self.next_listing = None;
                // The listing may be older than the change, so the next look must not take it for current.
                if status_changed.is_some() {
                    fingerprint = Fingerprint::default();
                }
            }
            self.known.insert(session.id.clone(), KnownSession { session, fingerprint, is_out_of_sight: false });
        }
        for (id, mut known) in unlisted {
            let Some(file) = listing.transcripts.get(&id) else { continue };
            let has_written_unlisted = known.session.pid.is_none()
                && known.fingerprint.file.as_ref().is_some_and(|old| old.path == file.path && old != file);
            known.is_out_of_sight |= has_written_unlisted;
            known.session.activity = if known.is_out_of_sight { Activity::Unlisted } else { Activity::Ended };
            known.session.transcript = Some(file.clone());
            known.fingerprint = Fingerprint { file: Some(file.clone()), has_exited: false };
            self.known.insert(id, known);
        }
        for known in self.known.values_mut() {
            known.session.subagents = subagents(&known.session);
        }
    }

    fn back_off(&mut self) {
        self.failures += 1;
        self.next_listing = Some(Instant::now() + LIST_OFTEN.min(Duration::from_secs(1) * self.failures));
    }
}

impl Fingerprint {
    fn of(config: &Utf8Path, session: &Session) -> Self {
        if !is_live(session) {
            return Self { file: session.transcript.clone(), has_exited: false };
        }
        let file = status_file(config, session).or_else(|| session.transcript.clone());
        Self { file, has_exited: session.pid.is_some_and(platform::has_exited) }
    }
}

/// Whether `rest` is nothing, or a UUID without its first eight digits.
fn is_rest_of_id(rest: &str) -> bool {
    rest.is_empty() || (rest.starts_with('-') && rest.len() == 28)
}

fn is_live(session: &Session) -> bool {
    !matches!(session.activity, Activity::Ended | Activity::Unlisted)
}

/// The host rewrites this file with each change of status, even one that leaves nothing in the transcript.
fn status_file(config: &Utf8Path, session: &Session) -> Option<FileStamp> {
    FileStamp::of(&config.join(format!("sessions/{}.json", session.pid?)))
}

/// Where the session's transcript was found, or else where it should appear. A project is named after the session's
/// first folder.
fn transcript(config: &Utf8Path, session: &Session) -> Utf8PathBuf {
    let usual = || {
        let project = session.folder.as_str().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        config.join("projects").join(project).join(format!("{}.jsonl", session.id))
    };
    session.transcript.as_ref().map_or_else(usual, |file| file.path.clone())
}

/// Every transcript, by session id. A session that moved to another project may have left an older file behind.
fn transcripts(config: &Utf8Path) -> BTreeMap<String, FileStamp> {
    let mut files = BTreeMap::<String, FileStamp>::new();
    for file in children(&config.join("projects")).flat_map(|project| FileStamp::all_in(&project)) {
        let id = file.path.file_stem().unwrap_or_default();
        if files.get(id).is_none_or(|other| other.changed < file.changed) {
            files.insert(id.into(), file);
        }
    }
    files
}

fn subagents(session: &Session) -> Vec<FileStamp> {
    let folder = session.transcript.as_ref().map(|file| file.path.with_extension("").join("subagents"));
    folder.iter().flat_map(|folder| FileStamp::all_in(folder)).collect()
}

/// What the first lines of a transcript tell of its session.
fn from_transcript(id: &str, file: &FileStamp) -> Option<Session> {
    let mut name = None;
    let folder = file.head().filter_map(|line| serde_json::from_slice::<Value>(&line).ok()).find_map(|record| {
        name = record["customTitle"].as_str().map(String::from).or(name.take());
        record["cwd"].as_str().map(Utf8PathBuf::from)
    })?;
    Some(Session { id: id.into(), name, folder, transcript: Some(file.clone()), ..Session::default() })
}

#[cfg(all(test, unix))]
mod tests;
