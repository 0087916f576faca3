//! Stand-in sessions under a watch, each with a thread.

use std::process::Stdio;

use super::meter::Process;
use crate::support::records::Dialect;
use crate::support::slack::Slack;
use crate::support::turns::{Sessions, Turns};
use crate::support::{Scratch, run, until};

pub struct Fleet {
    pub watch: Process,
    pub slack: Slack,
    pub ids: Vec<String>,
    pub threads: Vec<String>,
    sessions: Sessions,
    turns: usize,
}

pub fn watch(scratch: &Scratch) -> Process {
    Process::from(scratch.command(&["msg", "watch"]).stdout(Stdio::null()).spawn().unwrap())
}

pub fn is_rung(scratch: &Scratch, session: &str) -> bool {
    scratch.path(&format!("home/.afkswitch/rings/{session}")).metadata().is_ok_and(|ring| ring.len() > 0)
}

/// How many replies the session gets.
pub fn read(scratch: &Scratch, session: &str) -> usize {
    let mut wait = scratch.command(&["msg", "wait", "--timeout", "0"]);
    run(wait.env("CLAUDE_CODE_SESSION_ID", session), "").json()["replies"].as_array().unwrap().len()
}

impl Fleet {
    pub fn start(count: usize) -> Self {
        let (mut sessions, slack) = (Sessions::away(), Slack::start());
        slack.configure(&mut sessions.scratch);
        sessions.scratch.script("claude", r#"echo >> "$HOME/listings"; cat "$HOME/agents""#);
        let ids: Vec<_> = (0..count).map(|n| format!("tree{n}")).collect();
        let work = |turns: Turns, n: usize| {
            turns.run(&n.to_string(), "make").result(&n.to_string(), &"output ".repeat(500), false)
        };
        let history = (0..100).fold(Turns::new(Dialect::Claude).prompt("go"), work);
        ids.iter().for_each(|id| sessions.add(id, "idle", history.clone()));
        let watch = watch(&sessions.scratch);
        let mut fleet = Self { watch, slack, ids, threads: Vec::new(), sessions, turns: 0 };
        fleet.finish(0..count);
        fleet.threads = fleet.ids.iter().map(|id| fleet.slack.thread(&format!("is over in {id}.")).unwrap()).collect();
        fleet
    }

    pub fn scratch(&self) -> &Scratch {
        &self.sessions.scratch
    }

    pub fn listings(&self) -> usize {
        self.scratch().read("home/listings").len()
    }

    /// These sessions end a turn. Returns once each has its post.
    pub fn finish(&mut self, sessions: impl IntoIterator<Item = usize>) {
        self.turns += 1;
        let words = format!("Turn {} is over", self.turns);
        let at = format!("2026-01-02T20:{:02}:{:02}Z", self.turns / 60, self.turns % 60);
        let mut count = 0;
        for id in sessions.into_iter().map(|n| &self.ids[n]) {
            let last_words = format!("{words} in {id}.{}", " All is well.".repeat(30));
            self.sessions.append(id, Turns::new(Dialect::Claude).at(&at).turn(&last_words));
            count += 1;
        }
        until("the posts", || self.slack.posts(None).iter().filter(|post| post.contains(&words)).count() == count);
    }
}
