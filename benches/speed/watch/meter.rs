//! Times, processor time, memory and system calls.

use std::fmt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::hosts::tool;
use crate::support::slack::{HISTORY, READ, Slack};

/// In seconds, sorted.
pub struct Times(Vec<f64>);

/// A pause that spreads tries evenly over a poll, or each would start just after one.
pub fn phase(n: usize) -> Duration {
    Duration::from_millis(n as u64 * 1051 % 1700)
}

impl Times {
    pub fn of(tries: usize, mut time: impl FnMut(usize) -> Duration) -> Self {
        let spread = |n| {
            std::thread::sleep(phase(n));
            time(n)
        };
        Vec::from_iter((0..tries).map(spread)).into()
    }

    pub fn median(&self) -> f64 {
        self.0[self.0.len() / 2]
    }
}

impl From<Vec<Duration>> for Times {
    fn from(mut times: Vec<Duration>) -> Self {
        times.sort();
        Self(times.iter().map(Duration::as_secs_f64).collect())
    }
}

impl fmt::Display for Times {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "median {:.2} s, worst {:.2} s of {}", self.median(), self.0[self.0.len() - 1], self.0.len())
    }
}

/// The most calls that one of Slack's two reading methods had within a minute. Slack limits each method by itself.
pub fn busiest_minute(slack: &Slack) -> usize {
    let most_calls = |method: &str| {
        let times: Vec<_> = slack.workspace().calls.iter().filter(|call| call.0 == method).map(|call| call.2).collect();
        let from = |n: usize| times[n..].iter().take_while(|&&at| at - times[n] < Duration::from_secs(60)).count();
        (0..times.len()).map(from).max().unwrap_or_default()
    };
    most_calls(READ).max(most_calls(HISTORY))
}

/// A running process to measure.
pub struct Process {
    pid: u32,
    /// A child of ours is killed when this is dropped.
    child: Option<Child>,
}

impl From<Child> for Process {
    fn from(child: Child) -> Self {
        Self { pid: child.id(), child: Some(child) }
    }
}

impl Process {
    /// One that a host has started.
    pub fn of_host(pid: u32) -> Self {
        Self { pid, child: None }
    }

    fn proc(&self, file: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.pid)).unwrap()
    }

    /// The percentage of a core that it takes, with the processes that it starts.
    pub fn cpu_over(&self, time: Duration) -> f64 {
        // utime, stime, cutime and cstime, in hundredths of a second.
        let ticks = || self.proc("stat").split(' ').skip(13).take(4).map(|n| n.parse::<f64>().unwrap()).sum::<f64>();
        let before = ticks();
        std::thread::sleep(time);
        (ticks() - before) / time.as_secs_f64()
    }

    /// Resident MiB, shared libraries included.
    pub fn memory(&self) -> f64 {
        self.mebibytes("VmRSS:")
    }

    /// Resident MiB that no file backs, which is what a second copy of the program costs.
    pub fn own_memory(&self) -> f64 {
        self.mebibytes("RssAnon:")
    }

    fn mebibytes(&self, field: &str) -> f64 {
        let status = self.proc("status");
        let kib = status.split_once(field).expect("it has ended").1.split_whitespace().next().unwrap();
        kib.parse::<f64>().unwrap() / 1024.0
    }

    /// How many of these system calls it makes in that time, with its threads and the processes that it starts.
    pub fn calls_over(&self, calls: &str, time: Duration) -> usize {
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut trace = Command::new(tool("timeout"));
        trace.arg(time.as_secs().to_string()).arg(tool("strace")).args(trace_flags(calls)).arg("-o").arg(log.path());
        let status = trace.args(["-p", &self.pid.to_string()]).stderr(Stdio::null()).status().unwrap();
        assert_eq!(status.code(), Some(124), "strace could not follow the process until the time was up");
        count_calls(&std::fs::read_to_string(log.path()).unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// The system calls that flush to the disk, as strace names them.
pub const FSYNC: &str = "fsync,fdatasync";

/// Makes strace log these calls and nothing else.
pub fn trace_flags(calls: &str) -> [String; 5] {
    ["-f", "-qq", "--signal=none", "-e", &format!("trace={calls}")].map(String::from)
}

/// A call that another thread interrupts takes two lines of the log.
pub fn count_calls(log: &str) -> usize {
    log.lines().filter(|line| !line.contains(" resumed>")).count()
}
