//! Codex's sessions. It prints no list, but holds a lock on each thread that it has loaded.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::TryLockError;
use std::io;
use std::process::Command;
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;
use time::OffsetDateTime;

use super::events;
use super::setup::folder;
use crate::host_api::file_stamp::{FileStamp, children};
use crate::host_api::session::{Activity, Session, SessionSource, Sessions};
use crate::host_api::turn::TurnRecord;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{env, files, process, text};

const LOCKS: &str = "thread-writer-locks";
/// How often every rollout is looked at, for what no folder's time shows.
const RARELY: Duration = Duration::from_secs(15);

pub struct CodexSessions;

impl Sessions for CodexSessions {
    fn source(&self) -> Box<dyn SessionSource> {
        Box::new(CodexSource { home: folder().ok(), ..CodexSource::default() })
    }

    fn events(&self, line: &[u8]) -> Option<TurnRecord> {
        events::read(line)
    }

    fn resume(&self) -> &'static str {
        "codex resume"
    }

    fn is_inferred(&self) -> bool {
        true
    }

    fn wake(&self, session: &Session, line: &str) -> Result<bool> {
        // `codex queue` takes a message for any thread, and an unloaded one would run it whenever it is resumed.
        if loaded(&folder()?, &session.id).ok().flatten().is_none() {
            return Ok(false);
        }
        let failed = |why: &str| Error::new(ErrorCode::RingFailed, format!("`codex queue` failed: {why}"), "");
        let mut queue = Command::new(env::which("codex").ok_or_else(|| failed("`codex` is not on PATH"))?);
        queue.args(["queue", &format!("--thread={}", session.id), &format!("--message={line}")]);
        let output = process::run(&mut queue, b"", Duration::from_secs(10)).map_err(|why| failed(&why.to_string()))?;
        let said = text::one_line(&String::from_utf8_lossy(&output.stderr), 200);
        if output.status.success() { Ok(true) } else { Err(failed(format!("{} {said}", output.status).trim_end())) }
    }
}

#[derive(Default)]
struct CodexSource {
    home: Option<Utf8PathBuf>,
    /// By rollout, each with the session that it is a subagent of.
    known: BTreeMap<Utf8PathBuf, (Session, Option<String>)>,
    /// Folders as they were at the last search. A change in one may be a new session.
    folders: Vec<(Utf8PathBuf, Option<FileStamp>)>,
    due: Option<Instant>,
}

impl SessionSource for CodexSource {
    fn look(&mut self, since: OffsetDateTime) -> (Vec<Session>, Option<Error>) {
        let Some(home) = self.home.clone() else { return (Vec::new(), None) };
        let is_due = self.due.is_none_or(|due| due <= Instant::now())
            || self.folders.iter().any(|(folder, seen)| FileStamp::of(folder) != *seen);
        if is_due {
            self.search(&home, since);
        }
        let mut subagents = BTreeMap::<_, Vec<_>>::new();
        for (rollout, (session, parent)) in &mut self.known {
            let file = FileStamp::of(rollout);
            // Trying a free lock takes it for an instant, so that is done as seldom as may be.
            if is_due || session.activity != Activity::Ended || file != session.transcript {
                session.activity = activity(&home, &session.id, file.as_ref());
            }
            // One that died with its parent is not at a dialog once the parent is resumed.
            let is_current = |parent: &&String| {
                session.activity == Activity::Alive || activity(&home, parent, file.as_ref()) != Activity::Idle
            };
            if let Some(parent) = parent.as_ref().filter(is_current) {
                subagents.entry(parent.clone()).or_default().extend(file.clone());
            }
            session.transcript = file;
        }
        let own = self.known.values().filter(|(session, parent)| parent.is_none() && session.transcript.is_some());
        let whole = |(session, _): &(Session, _)| Session {
            subagents: subagents.remove(&session.id).unwrap_or_default(),
            ..session.clone()
        };
        (own.map(whole).collect(), None)
    }
}

impl CodexSource {
    fn search(&mut self, home: &Utf8Path, since: OffsetDateTime) {
        let seen = |folder: &Utf8Path| (folder.to_owned(), FileStamp::of(folder));
        let mut folders = vec![seen(&home.join(LOCKS)), seen(&home.join("sessions"))];
        let locks = children(&home.join(LOCKS)).filter_map(|lock| Some(lock.file_stem()?.to_owned()));
        let is_loaded = |id: &String| !id.starts_with('.') && loaded(home, id).is_ok_and(|since| since.is_some());
        let mut unfound: BTreeSet<_> = locks.filter(is_loaded).collect();
        // Every day's folder, because a resumed session keeps writing where it began.
        let mut level = vec![home.join("sessions")];
        for _ in ["years", "months", "days"] {
            level = level.iter().flat_map(|folder| children(folder)).collect();
            level.sort();
            // A thread's rollout appears with its first prompt, under the day on which it was opened.
            folders.extend(level.iter().rev().take(7).map(|folder| seen(folder)));
        }
        for file in level.iter().flat_map(|day| FileStamp::all_in(day)) {
            let name = file.path.file_stem().unwrap_or_default();
            let is_loaded = name.match_indices('-').any(|(dash, _)| unfound.remove(&name[dash + 1..]));
            if (is_loaded || file.has_changed_since(since)) && !self.known.contains_key(&file.path) {
                match about(&file) {
                    Some(about) => drop(self.known.insert(file.path, about)),
                    // Its first line may be yet to come.
                    None => folders.push((file.path.clone(), Some(file))),
                }
            }
        }
        (self.folders, self.due) = (folders, Some(Instant::now() + RARELY));
    }
}

fn about(rollout: &FileStamp) -> Option<(Session, Option<String>)> {
    let first: Value = serde_json::from_slice(&rollout.head().next()?).ok()?;
    let about = &first["payload"];
    let session =
        Session { id: about["id"].as_str()?.into(), folder: about["cwd"].as_str()?.into(), ..Session::default() };
    let parent = about["source"].get("subagent").map(|_| about["session_id"].as_str().unwrap_or_default().into());
    Some((session, parent))
}

fn activity(home: &Utf8Path, id: &str, rollout: Option<&FileStamp>) -> Activity {
    match loaded(home, id) {
        // Resuming writes nothing, not even an end to the turn that a crash cut short.
        Ok(Some(since)) if rollout.is_some_and(|file| file.changed + Duration::from_secs(2) < since) => Activity::Idle,
        Ok(Some(_)) => Activity::Alive,
        Ok(None) => Activity::Ended,
        Err(_) => Activity::Unlisted,
    }
}

/// Since when the thread has been loaded, if it is. A crash leaves the file, but not the lock.
fn loaded(home: &Utf8Path, id: &str) -> io::Result<Option<OffsetDateTime>> {
    let locks = home.join(LOCKS);
    let lock = match files::open_regular(&locks.join(format!("{id}.lock"))) {
        // A Codex that keeps no locks has no such folder.
        Err(cause) if cause.kind() == io::ErrorKind::NotFound && locks.is_dir() => return Ok(None),
        opened => opened?.0,
    };
    match lock.try_lock_shared() {
        Ok(()) => Ok(None),
        Err(TryLockError::WouldBlock) => Ok(Some(lock.metadata()?.modified()?.into())),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}
