//! What the watch prints.

use crate::sys::clock;

/// Prints the watch's lines, each with the time.
pub struct Log {
    say: fn(&str),
    problems: Vec<String>,
}

impl Log {
    pub fn new(say: fn(&str)) -> Self {
        Self { say, problems: Vec::new() }
    }

    pub fn print(&self, line: &str) {
        (self.say)(&format!("{} {line}", clock::wall_time(clock::now(), clock::now())));
    }

    /// Nobody is there to start the watch again, so no failure ends it. Each is printed once while it lasts.
    pub fn set_problems(&mut self, mut problems: Vec<String>) {
        problems.sort();
        problems.dedup();
        problems.iter().filter(|problem| !self.problems.contains(problem)).for_each(|problem| self.print(problem));
        self.problems = problems;
    }
}
