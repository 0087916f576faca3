//! What the watch prints. A terminal that takes no more output must not stop the watch, so an OS thread prints.

use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use crate::sys::clock;

/// Lines beyond this many are dropped while the terminal is blocked.
const WAITING_LINES: usize = 1000;

/// Prints lines without ever waiting for the terminal.
#[derive(Clone)]
pub struct Log(SyncSender<Entry>);

enum Entry {
    Line(String),
    /// The OS thread that prints answers this once it has printed all that came before.
    Flush(SyncSender<()>),
}

/// Prints each problem once while it lasts. Nobody is there to start the watch again, so no problem ends it.
pub struct ProblemLog {
    log: Log,
    standing: Vec<String>,
}

impl Log {
    pub fn new(print: fn(&str)) -> Self {
        let (sender, entries) = mpsc::sync_channel(WAITING_LINES);
        std::thread::spawn(move || {
            for entry in entries {
                match entry {
                    Entry::Line(line) => print(&line),
                    Entry::Flush(done) => _ = done.send(()),
                }
            }
        });
        Self(sender)
    }

    pub fn print(&self, line: &str) {
        let _ = self.0.try_send(Entry::Line(line.into()));
    }

    pub fn print_with_time(&self, line: &str) {
        self.print(&format!("{} {line}", clock::wall_time(clock::now(), clock::now())));
    }

    /// Gives the terminal a moment to take the last lines, before the process ends.
    pub fn flush(&self) {
        let (done, printed) = mpsc::sync_channel(1);
        if self.0.try_send(Entry::Flush(done)).is_ok() {
            let _ = printed.recv_timeout(Duration::from_secs(2));
        }
    }
}

impl ProblemLog {
    pub fn new(log: &Log) -> Self {
        Self { log: log.clone(), standing: Vec::new() }
    }

    pub fn set(&mut self, mut problems: Vec<String>) {
        problems.sort();
        problems.dedup();
        for problem in problems.iter().filter(|problem| !self.standing.contains(problem)) {
            self.log.print_with_time(problem);
        }
        self.standing = problems;
    }
}
