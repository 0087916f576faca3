//! `msg watch`, between the stand-in Slack and stand-in sessions.

mod chat;
mod conversation;
mod deafness;
mod dialogs;
mod evening;
mod events;
mod faults;
mod ledger;
mod older_watch;
mod returns;
mod standby;
mod starting;

use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::Phone;
use crate::support::records::Dialect::{self, Claude};
use crate::support::slack::{HISTORY, HUMAN, Slack};
use crate::support::telegram::Telegram;
use crate::support::turns::{EARLIER, Sessions, Turns};
use crate::support::{Scratch, finish, run, spawn, until};

const RING: &str = "run `afkswitch msg wait --timeout 0`";
const HOW: &str = "Write \"NAME: your words\" to reach one session, or \"all: your words\" to reach each. \
                   Send status to see what needs you, or pause, resume or stop for all sessions.";

/// A machine whose human is away. Each session's id is its worktree's name.
struct WatchFixture<P = Slack> {
    sessions: Sessions,
    phone: P,
    watch: Option<Child>,
    /// Seconds into the absence, so that each event has a time of its own.
    clock: u32,
    /// How many posts the test has looked at.
    seen: usize,
}

impl WatchFixture {
    /// Each session is idle, after a turn that ended before the absence.
    fn with(sessions: &[(&str, Dialect)]) -> Self {
        Self::over(sessions, |scratch| {
            let slack = Slack::start();
            slack.configure(scratch);
            slack.hurry(scratch, Duration::from_millis(100));
            slack
        })
    }

    fn watched(sessions: &[(&str, Dialect)]) -> Self {
        let mut fixture = Self::with(sessions);
        fixture.start();
        fixture.posts(1);
        fixture
    }

    /// The next `count` posts and any after them, without the sentinel or a thread's tag. "! " marks one that rings.
    #[track_caller]
    fn posts(&mut self, count: usize) -> Vec<String> {
        let started = Instant::now();
        while self.phone.posts(None).len() < self.seen + count {
            assert!(started.elapsed() < Duration::from_secs(60), "only {:#?}", &self.phone.posts(None)[self.seen..]);
            std::thread::sleep(Duration::from_millis(20));
        }
        self.let_polls_pass(2);
        let mention = format!("<@{HUMAN}> ");
        let posts = self.phone.posts(None).split_off(self.seen);
        self.seen += posts.len();
        let plain = |post: String| {
            let text = post.rsplit_once(" #").filter(|(_, tag)| tag.len() == 6).map_or(&*post, |(text, _)| text);
            let text = text.replace("🤖 ", if post.contains(&mention) { "! " } else { "" }).replace(&mention, "");
            self.sessions.scratch.without_root(&text).replace("&amp;", "&")
        };
        posts.into_iter().map(plain).collect()
    }

    /// Waits for a post with these words, and says whether the latest such post rang.
    #[track_caller]
    fn rings_with(&self, words: &str) -> bool {
        self.wait_for_post(words);
        self.phone.posts(None).iter().rfind(|post| post.contains(words)).unwrap().contains(&format!("<@{HUMAN}>"))
    }

    fn let_polls_pass(&self, polls: usize) {
        let before = self.phone.calls(HISTORY).len();
        until("the watch polls", || self.phone.calls(HISTORY).len() >= before + polls);
    }

    fn reply(&self, post: &str, typed: &str) {
        self.phone.reply(&self.phone.thread(post).unwrap(), typed);
    }
}

impl WatchFixture<Telegram> {
    /// A chat without topics, which has had its greeting.
    fn on_telegram(sessions: &[(&str, Dialect)]) -> Self {
        let mut fixture = Self::over(sessions, |scratch| {
            let telegram = Telegram::start(false);
            telegram.configure(scratch);
            telegram
        });
        fixture.start();
        fixture.shown("Watching");
        fixture
    }

    /// Waits for a post with these words.
    #[track_caller]
    fn shown(&self, words: &str) -> Value {
        self.wait_for_post(words);
        self.phone.post(words)
    }
}

impl<P: Phone> WatchFixture<P> {
    /// Waits for a post with these words, and returns the latest.
    #[track_caller]
    fn wait_for_post(&self, words: &str) -> String {
        let started = Instant::now();
        loop {
            let posts = self.phone.read();
            if let Some(post) = posts.iter().rfind(|post| post.contains(words)) {
                return post.clone();
            }
            assert!(started.elapsed() < Duration::from_secs(90), "no {words:?} in {posts:#?}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn count_posts(&self, words: &str) -> usize {
        self.phone.read().iter().filter(|post| post.contains(words)).count()
    }

    fn is_listening(&self) -> bool {
        self.scratch().run(&["status", "--json"]).json()["listening"] == true
    }

    /// Holds the lock by which the phone module's standby shows itself. All stand-in sessions have the same process.
    fn pretend_module(&self) -> std::fs::File {
        let path = self.scratch().write(&format!("home/.afkswitch/standbys/module-{}.lock", std::process::id()), "");
        let lock = std::fs::File::open(path).unwrap();
        lock.lock().unwrap();
        lock
    }

    /// What the session's phone module is told to do.
    fn orders(&self, id: &str) -> Value {
        let file = std::fs::read(self.scratch().path(&format!("home/.afkswitch/orders/{id}")));
        file.map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap())
    }

    fn over(named: &[(&str, Dialect)], phone: impl FnOnce(&mut Scratch) -> P) -> Self {
        let mut sessions = Sessions::away();
        named.iter().for_each(|&(id, host)| sessions.add(id, "idle", Turns::new(host).at(EARLIER).turn("Old words.")));
        // Without a process, one that writes and is not listed would count as out of sight, and never as dead.
        sessions.rows.iter_mut().for_each(|row| row["pid"] = json!(std::process::id()));
        sessions.scratch.write("home/agents", json!(sessions.rows).to_string());
        sessions.scratch.script("codex", r#"echo "$@" >> "$HOME/queued""#);
        sessions.scratch.write("home/queued", "");
        Self { phone: phone(&mut sessions.scratch), sessions, watch: None, clock: 0, seen: 0 }
    }

    fn scratch(&self) -> &Scratch {
        &self.sessions.scratch
    }

    fn start(&mut self) {
        self.kill();
        self.watch = Some(spawn(&mut self.scratch().command(&["msg", "watch"])));
    }

    /// What the watch printed, without the times.
    fn back(&mut self) -> Vec<String> {
        self.scratch().run(&["back", "-q"]).ok();
        let printed = finish(self.watch.take().unwrap()).ok();
        printed.lines().map(|line| line.trim_start_matches(|c| "0123456789: ".contains(c)).to_owned()).collect()
    }

    /// The session takes these steps, and Claude Code then lists it so.
    fn step(&mut self, id: &str, status: &str, steps: impl FnOnce(Turns) -> Turns) {
        let rows = &mut self.sessions.rows;
        let row = rows.iter_mut().find(|row| row["sessionId"] == id);
        let host = if row.is_some() { Claude } else { Dialect::Codex };
        if let Some(row) = row {
            (row["status"], row["waitingFor"]) = (json!(status), json!("permission prompt"));
        }
        rows.retain(|row| row["status"] != "ended");
        let listing = json!(rows).to_string();
        std::fs::rename(self.scratch().write("home/agents.new", listing), self.scratch().path("home/agents")).unwrap();
        self.clock += 1;
        let at = format!("2026-01-02T19:{:02}:{:02}Z", self.clock / 60, self.clock % 60);
        self.sessions.append(id, steps(Turns::new(host).at(&at)));
    }

    fn finish(&mut self, id: &str, words: &str) {
        self.step(id, "idle", |turns| turns.turn(words));
    }

    fn work(&mut self, id: &str, status: &str, command: &str) {
        let call = self.clock.to_string();
        self.step(id, status, |turns| turns.prompt("go").run(&call, command));
    }

    fn msg_command(&self, id: &str, arguments: &[&str]) -> Command {
        let is_codex = self.scratch().path(&Sessions::file(Dialect::Codex, id)).exists();
        let mut command = self.scratch().command(&[&["msg"], arguments].concat());
        command.env(if is_codex { "CODEX_THREAD_ID" } else { "CLAUDE_CODE_SESSION_ID" }, id);
        command.current_dir(self.scratch().path(id));
        command
    }

    fn msg(&self, id: &str, arguments: &[&str]) -> Value {
        run(&mut self.msg_command(id, arguments), "").json()
    }

    fn is_rung(&self, id: &str) -> bool {
        self.scratch().files("home/.afkswitch/rings").get(id).is_some_and(|ring| !ring.is_empty())
    }

    /// As a model that is rung does.
    #[track_caller]
    fn read(&self, id: &str) -> Vec<String> {
        until(&format!("{id} is rung"), || self.is_rung(id));
        super::verdicts(&self.msg(id, &["wait", "--timeout", "0"]))
    }
}

/// This moment, as a transcript writes it.
fn now() -> String {
    OffsetDateTime::now_utc().format(&Rfc3339).unwrap()
}

impl<P> WatchFixture<P> {
    fn kill(&mut self) {
        self.watch.take().into_iter().for_each(super::kill);
    }
}

impl<P> Drop for WatchFixture<P> {
    fn drop(&mut self) {
        self.kill();
    }
}
