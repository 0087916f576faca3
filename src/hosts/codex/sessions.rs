//! Codex's sessions. Codex prints no list of them, but holds a lock on each thread that it has loaded.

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
use crate::host_api::reverse::ReverseReader;
use crate::host_api::session::{Activity, HostSessions, Looks, Session, SessionSource, Sessions};
use crate::host_api::turn::{LineKind, TurnRecord};
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{env, files, process, text};

const LOCKS: &str = "thread-writer-locks";
/// How often every rollout is looked at, to find the changes that no folder's time shows.
const SEARCH_EVERY: Duration = Duration::from_secs(15);
/// A command's shell starts before the command does, and the command's output takes a moment to be collected.
const YIELD_MARGIN: Duration = Duration::from_secs(1);

/// Codex's side of [`Sessions`].
pub struct CodexSessions;

impl Sessions for CodexSessions {
    fn source(&self, _looks: Looks) -> Box<dyn SessionSource> {
        Box::new(CodexSource { home: folder().ok(), ..CodexSource::default() })
    }

    fn events(&self, line: &[u8]) -> Option<TurnRecord> {
        events::read(line)
    }

    fn line_kinds(&self) -> &'static [(&'static str, LineKind)] {
        events::LINE_KINDS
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

    fn transcript_of(&self, session_id: &str) -> Option<FileStamp> {
        FileStamp::of(&latest_rollout(&folder().ok()?, session_id)?)
    }

    fn may_have_yielded(&self, session_id: &str, started: OffsetDateTime, now: OffsetDateTime) -> bool {
        folder().is_ok_and(|home| may_have_yielded(&home, session_id, started, now))
    }
}

fn latest_rollout(home: &Utf8Path, thread: &str) -> Option<Utf8PathBuf> {
    let days = day_folders(home, |_| {});
    days.iter().rev().find_map(|day| children(day).filter(|path| is_rollout_of(path, thread)).max())
}

fn may_have_yielded(home: &Utf8Path, thread: &str, started: OffsetDateTime, now: OffsetDateTime) -> bool {
    // No call yields this soon, and its record may not be on disk yet.
    if now < started + Duration::from_millis(200) {
        return false;
    }
    let last_call_before = |line: &[u8]| events::read_yield_times(line).filter(|(called, _)| *called <= started);
    let call =
        latest_rollout(home, thread).and_then(|path| ReverseReader::open(&path).ok()?.find(8 << 20, last_call_before));
    let Some((called, times)) = call else {
        // This is the time to yield of a call that sets none.
        return now + YIELD_MARGIN >= started + Duration::from_secs(10);
    };
    now + YIELD_MARGIN >= started + times.command
        || times.script.is_some_and(|time| now + YIELD_MARGIN >= called + time)
}

/// A rollout is named `rollout-TIME-THREAD.jsonl`. Editing an earlier prompt starts `rollout-TIME-THREAD_SEGMENT.jsonl`.
fn is_rollout_of(path: &Utf8Path, thread: &str) -> bool {
    name_without_segment(path).strip_suffix(thread).is_some_and(|start| start.ends_with('-'))
}

fn name_without_segment(rollout: &Utf8Path) -> &str {
    let name = rollout.file_stem().unwrap_or_default();
    name.split_once('_').map_or(name, |(name, _segment)| name)
}

/// The folder of every day, oldest first. `visit` is given the folders of the years, the months and the days in turn.
fn day_folders(home: &Utf8Path, mut visit: impl FnMut(&[Utf8PathBuf])) -> Vec<Utf8PathBuf> {
    let mut level = vec![home.join("sessions")];
    for _ in ["years", "months", "days"] {
        level = level.iter().flat_map(|folder| children(folder)).collect();
        level.sort();
        visit(&level);
    }
    level
}

#[derive(Default)]
struct CodexSource {
    home: Option<Utf8PathBuf>,
    /// The threads by id.
    threads: BTreeMap<String, Thread>,
    /// The rollouts whose first line has been read.
    known_rollouts: BTreeSet<Utf8PathBuf>,
    /// Folders as they were at the last search. A change in one may be a new session.
    folders: Vec<(Utf8PathBuf, Option<FileStamp>)>,
    next_search: Option<Instant>,
}

struct Thread {
    session: Session,
    /// Its newest rollout.
    rollout: Utf8PathBuf,
    role: Role,
}

enum Role {
    Session,
    SubagentOf(String),
    /// Codex's automatic reviewer, which does none of the session's work.
    Reviewer,
}

impl SessionSource for CodexSource {
    fn look(&mut self, since: OffsetDateTime) -> HostSessions {
        let Some(home) = self.home.clone() else { return HostSessions::default() };
        let is_search_due = self.next_search.is_none_or(|next| next <= Instant::now())
            || self.folders.iter().any(|(folder, seen)| FileStamp::of(folder) != *seen);
        if is_search_due {
            self.search(&home, since);
        }
        let mut subagents = BTreeMap::<String, Vec<FileStamp>>::new();
        for Thread { session, rollout, role } in self.threads.values_mut() {
            let file = FileStamp::of(rollout);
            // Trying a free lock takes it for an instant, so an ended thread is asked about only when need be.
            if is_search_due || session.activity != Activity::Ended || file != session.transcript {
                session.activity = activity(&home, &session.id, file.as_ref());
            }
            if let Role::SubagentOf(parent) = role {
                // A subagent that died with its parent no longer counts once the parent is resumed.
                if session.activity == Activity::Alive || activity(&home, parent, file.as_ref()) != Activity::Idle {
                    subagents.entry(parent.clone()).or_default().extend(file.clone());
                }
            }
            session.transcript = file;
        }
        let mut found = HostSessions::default();
        for Thread { session, role, .. } in self.threads.values() {
            if matches!(role, Role::Session) && session.transcript.is_some() {
                let subagents = subagents.remove(&session.id).unwrap_or_default();
                found.sessions.push(Session { subagents, ..session.clone() });
            }
        }
        found
    }
}

impl CodexSource {
    /// Finds the rollouts of the loaded threads, and those that changed since `since`.
    fn search(&mut self, home: &Utf8Path, since: OffsetDateTime) {
        let stamped = |folder: &Utf8Path| (folder.to_owned(), FileStamp::of(folder));
        let mut folders = vec![stamped(&home.join(LOCKS)), stamped(&home.join("sessions"))];
        let locks = children(&home.join(LOCKS)).filter_map(|lock| Some(lock.file_stem()?.to_owned()));
        let is_loaded = |id: &String| !id.starts_with('.') && loaded(home, id).is_ok_and(|since| since.is_some());
        let loaded_ids: BTreeSet<_> = locks.filter(is_loaded).collect();
        // A rollout appears with its thread's first prompt, under the day on which the thread was opened.
        let days = day_folders(home, |level| folders.extend(level.iter().rev().take(7).map(|folder| stamped(folder))));
        // Every day is searched, because a resumed session keeps writing where it began.
        for file in days.iter().flat_map(|day| FileStamp::all_in(day)) {
            let name = name_without_segment(&file.path);
            let is_loaded = name.match_indices('-').any(|(dash, _)| loaded_ids.contains(&name[dash + 1..]));
            if !(is_loaded || file.has_changed_since(since)) || self.known_rollouts.contains(&file.path) {
                continue;
            }
            let Some(thread) = Thread::read(&file, &days) else {
                // Its first line may be yet to come.
                folders.push((file.path.clone(), Some(file)));
                continue;
            };
            self.known_rollouts.insert(file.path);
            if self.threads.get(&thread.session.id).is_none_or(|other| other.rollout < thread.rollout) {
                self.threads.insert(thread.session.id.clone(), thread);
            }
        }
        self.folders = folders;
        self.next_search = Some(Instant::now() + SEARCH_EVERY);
    }
}

impl Thread {
    fn read(rollout: &FileStamp, days: &[Utf8PathBuf]) -> Option<Self> {
        let about = first_payload(rollout)?;
        let session = Session {
            id: about["id"].as_str()?.into(),
            folder: about["cwd"].as_str()?.into(),
            earlier_transcripts: earlier_rollouts(&about, days),
            ..Session::default()
        };
        let role = match about["source"].get("subagent") {
            None => Role::Session,
            Some(kind) if kind["other"] == "guardian" => Role::Reviewer,
            Some(_) => Role::SubagentOf(about["session_id"].as_str().unwrap_or_default().into()),
        };
        Some(Self { session, rollout: rollout.path.clone(), role })
    }
}

fn first_payload(rollout: &FileStamp) -> Option<Value> {
    let mut first_line: Value = serde_json::from_slice(&rollout.head().next()?).ok()?;
    Some(first_line.get_mut("payload")?.take())
}

/// The rollout after an edit holds only what follows it, and names the rollout that holds the rest.
fn earlier_rollouts(about: &Value, days: &[Utf8PathBuf]) -> Vec<(Utf8PathBuf, u64)> {
    let base_of = |about: &Value| {
        let base = &about["history_base"];
        let name_end = format!("{}.jsonl", base["thread_id"].as_str()?);
        let mut rollouts = days.iter().rev().flat_map(|day| children(day));
        Some((rollouts.find(|path| path.as_str().ends_with(&name_end))?, base["end_byte_offset"].as_u64()?))
    };
    // A fork has a base too, but that is another session's history.
    let is_own = |(path, _): &(Utf8PathBuf, u64)| is_rollout_of(path, about["id"].as_str().unwrap_or_default());
    let next = |(path, _): &(Utf8PathBuf, u64)| base_of(&first_payload(&FileStamp::of(path)?)?);
    std::iter::successors(base_of(about), next).take_while(is_own).take(20).collect()
}

fn activity(home: &Utf8Path, id: &str, rollout: Option<&FileStamp>) -> Activity {
    match loaded(home, id) {
        // Resuming writes nothing, not even an end to a turn that a crash cut short. So a thread that was loaded
        // after its last record is idle.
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::sys::files::Mode;

    #[test]
    fn a_command_may_be_unheard_once_it_or_its_script_can_have_yielded() {
        let folder = tempfile::tempdir().unwrap();
        let home = Utf8Path::from_path(folder.path()).unwrap();
        let at = |seconds| OffsetDateTime::UNIX_EPOCH + Duration::from_secs(seconds);
        // The call is made at second 0, and the command starts at second 5. A later call must not count.
        let first_unheard = |script: &str| {
            let call = |time, input| json!({"type": "response_item", "timestamp": time, "payload": {"name": "exec", "input": input}});
            let later = call("1970-01-01T00:00:06Z", "tools.exec_command({yield_time_ms: 30000})");
            let rollout = format!("{}\n{later}\n", call("1970-01-01T00:00:00Z", script));
            files::write(&home.join("sessions/1/1/1/rollout-1-a_2.jsonl"), rollout.as_bytes(), Mode::Private).unwrap();
            (5..100).find(|&now| may_have_yielded(home, "a", at(5), at(now)))
        };
        let ask = |options: &str| format!("await tools.exec_command({{cmd: 'afkswitch msg ask x', {options}}});");
        assert_eq!(first_unheard(&ask("")), Some(14));
        assert_eq!(
            first_unheard(&format!("tools.exec_command({{cmd: 'ls'}}); {}", ask("yield_time_ms: 20000"))),
            Some(24)
        );
        assert_eq!(first_unheard(&ask("yield_time_ms: 30000")), Some(29));
        assert_eq!(
            first_unheard(&format!("// @exec: {{\"yield_time_ms\": 90000}}\n{}", ask("yield_time_ms: 90000"))),
            Some(34)
        );
        assert_eq!(first_unheard("text(1)"), Some(14));
    }
}
