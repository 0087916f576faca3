//! When the listing is asked for, and what is believed in between.
#![allow(clippy::disallowed_methods, reason = "those bans are for the product")]

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::UNIX_EPOCH;

use serde_json::json;

use super::*;

struct Machine {
    _folder: tempfile::TempDir,
    root: Utf8PathBuf,
    source: ClaudeSource,
    writes: u64,
}

impl Machine {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = Utf8PathBuf::from_path_buf(folder.path().into()).unwrap();
        let source = ClaudeSource {
            config: Some(root.clone()),
            program: Some(root.join("program")),
            limit: BACKGROUND_LIMIT,
            ..ClaudeSource::default()
        };
        let mut machine = Self { _folder: folder, root, source, writes: 0 };
        machine.write("program", "#!/bin/sh\ncd \"${0%/*}\" && echo >> calls && /bin/cat rows");
        fs::set_permissions(machine.root.join("program"), PermissionsExt::from_mode(0o755)).unwrap();
        machine
    }

    /// Each write is a second after the last, and long ago.
    fn write(&mut self, name: &str, text: &str) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, text)).unwrap();
        self.writes += 1;
        File::open(path).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(self.writes)).unwrap();
    }

    fn step(&mut self, id: &str) {
        self.write(&format!("projects/p/{id}.jsonl"), r#"{"cwd": "/p"}"#);
    }

    fn status(&mut self, pid: u32, id: &str, status: &str) {
        self.write("rows", &json!([{"sessionId": id, "pid": pid, "cwd": "/p", "status": status}]).to_string());
        self.write(&format!("sessions/{pid}.json"), "");
    }

    /// Looks, and waits for any listing. Returns the number of listings so far, and each session's activity.
    fn look(&mut self) -> (usize, Vec<Activity>) {
        self.source.next_wait = BACKGROUND_LIMIT;
        let sessions = self.source.look(OffsetDateTime::UNIX_EPOCH).sessions;
        (
            fs::read(self.root.join("calls")).unwrap().len(),
            sessions.into_iter().map(|session| session.activity).collect(),
        )
    }
}

#[test]
fn only_a_new_status_or_a_death_costs_a_listing() {
    let (mut machine, mut host) = (Machine::new(), Command::new("/bin/sleep").arg("600").spawn().unwrap());
    machine.status(host.id(), "a", "busy");
    for _ in 0..5 {
        machine.step("a");
        assert_eq!(machine.look(), (1, vec![Activity::Busy]));
    }
    machine.status(host.id(), "a", "idle");
    assert_eq!([machine.look(), machine.look()], [(2, vec![Activity::Idle]), (2, vec![Activity::Idle])]);
    machine.write("rows", "[]");
    host.kill().and_then(|()| host.wait()).unwrap();
    assert_eq!([machine.look(), machine.look()], [(3, vec![Activity::Ended]), (3, vec![Activity::Ended])]);
}

#[test]
fn a_cleared_session_shares_its_pid_with_the_next() {
    let (mut machine, pid) = (Machine::new(), std::process::id());
    machine.status(pid, "a", "idle");
    machine.step("a");
    machine.look();
    machine.status(pid, "b", "idle");
    assert_eq!(machine.look().1, [Activity::Ended, Activity::Idle]);
    assert!(machine.source.known.values().all(|known| known.session.pid == Some(pid as i32)));
}

#[test]
fn a_failed_listing_ends_nobody_and_is_not_repeated_at_once() {
    let mut machine = Machine::new();
    machine.status(std::process::id(), "a", "idle");
    machine.step("a");
    machine.look();
    machine.status(std::process::id(), "a", "busy");
    machine.write("rows", "oops");
    assert_eq!(machine.look(), (2, vec![Activity::Alive]));
    assert!(machine.source.problem.is_some());
    machine.source.next_listing = Some(Instant::now() + LIST_RARELY);
    machine.status(std::process::id(), "a", "busy");
    assert_eq!(machine.look(), (2, vec![Activity::Alive]));
    machine.source.next_listing = None;
    assert_eq!((machine.look(), &machine.source.problem), ((3, vec![Activity::Busy]), &None));
}

#[test]
fn a_session_that_writes_without_being_listed_has_not_ended() {
    let mut machine = Machine::new();
    machine.write("rows", "[]");
    machine.step("a");
    assert_eq!(machine.look(), (1, vec![Activity::Ended]));
    for _ in 0..3 {
        machine.step("a");
        assert_eq!(machine.look(), (2, vec![Activity::Unlisted]));
    }
}

#[test]
fn a_slow_listing_holds_up_no_look_and_ends_nobody() {
    let mut machine = Machine::new();
    machine.write(
        "program",
        "#!/bin/sh\ncd \"${0%/*}\"; until [ -e go ]; do /bin/sleep 0.01; done; echo >> calls; /bin/cat rows",
    );
    machine.status(std::process::id(), "a", "idle");
    machine.step("a");
    let look_at_once = |machine: &mut Machine| {
        let found = machine.source.look(OffsetDateTime::UNIX_EPOCH);
        (found.is_incomplete, found.sessions[0].activity.clone(), found.problem)
    };
    assert_eq!(look_at_once(&mut machine), (true, Activity::Unlisted, None));
    machine.write("go", "");
    assert_eq!(machine.look(), (1, vec![Activity::Idle]));

    fs::remove_file(machine.root.join("go")).unwrap();
    machine.status(std::process::id(), "a", "busy");
    for _ in 0..3 {
        assert_eq!(look_at_once(&mut machine), (false, Activity::Changing, None));
    }
    machine.write("go", "");
    assert_eq!(machine.look(), (2, vec![Activity::Busy]));
}

#[test]
fn a_first_listing_that_hangs_becomes_a_problem() {
    let mut machine = Machine::new();
    let (_never_sent, result) = mpsc::channel();
    let listing = RunningListing { started: clock::now(), overdue_at: Instant::now(), transcripts: [].into(), result };
    machine.source.running = Some(listing);
    let found = machine.source.look(OffsetDateTime::UNIX_EPOCH);
    assert!(!found.is_incomplete && found.problem.unwrap().to_string().contains("does not answer"));
}
