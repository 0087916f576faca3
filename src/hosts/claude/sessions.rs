//! Claude Code's sessions: the live ones from its listing, and the others from their transcripts.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;
use time::OffsetDateTime;

use super::{agents, events, setup, tool_log};
use crate::host_api::file_stamp::{FileStamp, children};
use crate::host_api::session::{Activity, Session, SessionSource, Sessions};
use crate::host_api::tool_use::ToolLog;
use crate::host_api::turn::TurnRecord;
use crate::sys::error::Error;
use crate::sys::{clock, env, platform};

/// A listing costs a fifth of a second, so this is for what no file shows.
const RARELY: Duration = Duration::from_secs(60);

pub struct ClaudeSessions;

impl Sessions for ClaudeSessions {
    fn source(&self) -> Box<dyn SessionSource> {
        Box::new(ClaudeSource {
            config: setup::folder().ok(),
            program: env::which("claude"),
            ..ClaudeSource::default()
        })
    }

    fn events(&self, line: &[u8]) -> Option<TurnRecord> {
        events::read(line)
    }

    fn resume(&self) -> &'static str {
        "claude --resume"
    }

    fn tool_log(&self) -> Option<ToolLog> {
        Some(tool_log::read)
    }
}

#[derive(Default)]
struct ClaudeSource {
    config: Option<Utf8PathBuf>,
    program: Option<Utf8PathBuf>,
    known: BTreeMap<String, Known>,
    /// The folder of status files at the last listing. It changes when a session starts or exits.
    statuses: Option<FileStamp>,
    due: Option<Instant>,
    failures: u32,
    problem: Option<Error>,
}

#[derive(Default)]
struct Known {
    session: Session,
    /// As it was at the last listing. While it holds, so does what that listing said.
    sign: Fingerprint,
    /// It writes and is not listed, as in a container that shares the folder. Its silence is no death.
    is_out_of_sight: bool,
}

/// A file that changes with the session's status, and whether its process has gone.
type Fingerprint = (Option<FileStamp>, bool);

impl SessionSource for ClaudeSource {
    fn look(&mut self, since: OffsetDateTime) -> (Vec<Session>, Option<Error>) {
        let Some(config) = self.config.clone() else { return (Vec::new(), None) };
        let mut has_changed = FileStamp::of(&config.join("sessions")) != self.statuses;
        for known in self.known.values_mut() {
            let session = &mut known.session;
            session.transcript = FileStamp::of(&transcript(&config, session));
            if matches!(session.activity, Activity::Waiting(..)) {
                session.subagents = subagents(session);
            }
            let now = sign(&config, session);
            if now != known.sign && !known.is_out_of_sight {
                has_changed = true;
                // All that can be said, should the listing fail.
                session.activity = if is_live(session) && !now.1 { Activity::Alive } else { Activity::Unlisted };
            }
        }
        if self.due.is_none_or(|due| due <= Instant::now()) || (has_changed && self.failures == 0) {
            self.list(&config, since);
        }
        (self.known.values().map(|known| known.session.clone()).collect(), self.problem.clone())
    }
}

impl ClaudeSource {
    fn list(&mut self, config: &Utf8Path, since: OffsetDateTime) {
        let started = clock::now();
        self.statuses = FileStamp::of(&config.join("sessions"));
        // Before the listing, so that a session which starts meanwhile is not taken for dead.
        let files = transcripts(config);
        for (id, file) in files.iter().filter(|(_, file)| file.has_changed_since(since)) {
            if let Some(session) = (!self.known.contains_key(id)).then(|| from_transcript(id, file)).flatten() {
                self.known.insert(id.clone(), Known { session, ..Known::default() });
            }
        }
        let Some(claude) = &self.program else {
            // With no session to miss, this is just a machine without Claude Code.
            self.problem = (!self.known.is_empty()).then(|| agents::failed("`claude` is not on PATH"));
            return self.back_off();
        };
        let live = match agents::list(claude) {
            Ok(live) => live,
            Err(problem) => {
                self.problem = Some(problem);
                return self.back_off();
            }
        };
        (self.problem, self.failures, self.due) = (None, 0, Some(Instant::now() + RARELY));
        let mut gone = std::mem::take(&mut self.known);
        for mut session in live {
            // A background session may be listed by the start of its id alone.
            let file = files.range(session.id.clone()..).next();
            let file = file.filter(|(id, _)| id.strip_prefix(&session.id).is_some_and(is_rest_of_id));
            session.id = file.map_or(session.id, |(id, _)| id.clone());
            session.transcript =
                FileStamp::of(&file.map_or_else(|| transcript(config, &session), |file| file.1.path.clone()));
            if let (Some(old), "") = (gone.remove(&session.id), session.folder.as_str()) {
                session.folder = old.session.folder;
            }
            let status = status_file(config, &session);
            if let Activity::Waiting(_, since) = &mut session.activity {
                *since = status.map(|file| file.changed);
            }
            let sign = sign(config, &session);
            if sign.0.as_ref().is_some_and(|file| file.has_changed_since(started) && file.changed <= clock::now()) {
                self.due = None;
            }
            self.known.insert(session.id.clone(), Known { session, sign, is_out_of_sight: false });
        }
        for (id, mut known) in gone {
            let Some(file) = files.get(&id) else { continue };
            let had_ended_as = known.sign.0.as_ref().filter(|old| old.path == file.path && known.session.pid.is_none());
            known.is_out_of_sight |= had_ended_as.is_some_and(|old| old != file);
            known.session.activity = if known.is_out_of_sight { Activity::Unlisted } else { Activity::Ended };
            known.session.transcript = Some(file.clone());
            known.sign = (Some(file.clone()), false);
            self.known.insert(id, known);
        }
        self.known.values_mut().for_each(|known| known.session.subagents = subagents(&known.session));
    }

    fn back_off(&mut self) {
        self.failures += 1;
        self.due = Some(Instant::now() + RARELY.min(Duration::from_secs(1) * self.failures));
    }
}

fn is_rest_of_id(rest: &str) -> bool {
    rest.is_empty() || (rest.starts_with('-') && rest.len() == 28)
}

fn is_live(session: &Session) -> bool {
    !matches!(session.activity, Activity::Ended | Activity::Unlisted)
}

/// The host rewrites this with each change of status, some of which leave nothing in the transcript.
fn status_file(config: &Utf8Path, session: &Session) -> Option<FileStamp> {
    FileStamp::of(&config.join(format!("sessions/{}.json", session.pid?)))
}

fn sign(config: &Utf8Path, session: &Session) -> Fingerprint {
    if !is_live(session) {
        return (session.transcript.clone(), false);
    }
    let file = status_file(config, session).or_else(|| session.transcript.clone());
    (file, session.pid.is_some_and(platform::has_exited))
}

/// Where it was found, or else where it should appear: a project is named after the session's first folder.
fn transcript(config: &Utf8Path, session: &Session) -> Utf8PathBuf {
    let usual = || {
        let project = session.folder.as_str().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        config.join("projects").join(project).join(format!("{}.jsonl", session.id))
    };
    session.transcript.as_ref().map_or_else(usual, |file| file.path.clone())
}

/// By session id. One that moved to another project may have left an older file behind.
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
