//! What the store costs: the flushes of one question, and a watch and a return among many threads of earlier absences.

use std::time::{Duration, Instant};

use super::fleet;
use super::meter::{FSYNC, Times, count_calls, trace_flags};
use crate::hosts::tool;
use crate::support::slack::Slack;
use crate::support::{self, AFKSWITCH, Scratch, until};

const OLD_THREADS: usize = 3000;
const IDLE: Duration = Duration::from_secs(30);

pub fn run() {
    let [first, later] = fsyncs_of_two_questions();
    println!("fsyncs of one `msg ask --timeout 0`: {first} if it opens the thread, and {later} otherwise");
    // The two share the machine, since each is asleep nearly all the time.
    let [none, many] = [0, OLD_THREADS].map(with_old_threads);
    let runs = [none, many].map(|(scratch, slack)| std::thread::spawn(move || measure(&scratch, &slack)));
    let [(cpu, memory, back), (many_cpu, many_memory, many_back)] = runs.map(|run| run.join().unwrap());
    println!("baseline, no old thread: idle watch {cpu:.2}% of a core, {memory:.1} MiB; `back` {back}");
    println!(
        "{OLD_THREADS} old threads: idle watch {many_cpu:.2}% of a core ({:.1}x), {many_memory:.1} MiB ({:.2}x); \
         `back` {many_back} ({:.2}x)",
        many_cpu / cpu,
        many_memory / memory,
        many_back.median() / back.median()
    );
}

fn away() -> (Scratch, Slack) {
    let (mut scratch, slack) = (Scratch::new(), Slack::start());
    slack.configure(&mut scratch);
    scratch.run(&["afk", "-q"]).ok();
    (scratch, slack)
}

fn fsyncs_of_two_questions() -> [usize; 2] {
    let (scratch, _slack) = away();
    ["One?", "Two?"].map(|question| {
        let mut ask = scratch.program(tool("strace"), &["-o", &scratch.text_path("trace")]);
        ask.args(trace_flags(FSYNC)).args([AFKSWITCH, "msg", "ask", question, "--timeout", "0"]);
        assert_eq!(support::run(ask.env("CLAUDE_CODE_SESSION_ID", "asker"), "").json()["outcome"], "timeout");
        count_calls(&scratch.read("trace"))
    })
}

/// Each thread is made by the real command, in an absence that has ended.
fn with_old_threads(count: usize) -> (Scratch, Slack) {
    let (scratch, slack) = away();
    for n in 0..count {
        let mut send = scratch.command(&["msg", "send", "A milestone."]);
        let sent = support::run(send.env("CLAUDE_CODE_SESSION_ID", format!("old{n}")), "").json();
        assert_eq!(sent["outcome"], "sent");
        slack.workspace().calls.clear();
    }
    scratch.run(&["back", "-q"]).ok();
    (scratch, slack)
}

/// The idle watch's share of a core and its MiB, and the times of a return while a watch runs.
fn measure(scratch: &Scratch, slack: &Slack) -> (f64, f64, Times) {
    let leave = || {
        let posts = slack.posts(None).len();
        scratch.run(&["afk", "-q"]).ok();
        let watch = fleet::watch(scratch);
        until("the greeting", || slack.posts(None).len() > posts);
        watch
    };
    let back = || {
        let started = Instant::now();
        scratch.run(&["back"]).ok();
        started.elapsed()
    };
    let watch = leave();
    let (cpu, memory) = (watch.cpu_over(IDLE), watch.memory());
    back();
    drop(watch);
    let times = Times::of(7, |n| {
        let _watch = leave();
        std::thread::sleep(super::meter::phase(n));
        back()
    });
    (cpu, memory, times)
}
