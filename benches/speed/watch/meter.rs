//! Times, processor time and memory.

use std::fmt;
use std::process::Child;
use std::time::{Duration, Instant};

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

pub fn busiest_minute(times: &[Instant]) -> usize {
    let from = |n: usize| times[n..].iter().take_while(|&&at| at - times[n] < Duration::from_secs(60)).count();
    (0..times.len()).map(from).max().unwrap_or_default()
}

/// Killed when dropped.
pub struct Process(pub Child);

impl Process {
    fn proc(&self, file: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.0.id())).unwrap()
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
        let status = self.proc("status");
        let kib = status.split_once("VmRSS:").expect("it has ended").1.split_whitespace().next().unwrap();
        kib.parse::<f64>().unwrap() / 1024.0
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
