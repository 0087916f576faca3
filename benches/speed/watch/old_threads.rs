//! What the store costs: the flushes of one question, and a watch and a return among many threads of earlier absences.

use std::fs::File;
use std::time::{Duration, Instant, SystemTime};

use sha2::{Digest, Sha256};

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

/// The threads are copies of one that the real command made, in an absence that has ended. Their files are a day old.
fn with_old_threads(count: usize) -> (Scratch, Slack) {
    const FOLDER: &str = "home/.afkswitch/threads";
    let file_stem =
        |session: &str| Sha256::digest(session)[..8].iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let (scratch, slack) = away();
    let mut send = scratch.command(&["msg", "send", "A milestone."]);
    assert_eq!(support::run(send.env("CLAUDE_CODE_SESSION_ID", "original"), "").json()["outcome"], "sent");
    scratch.run(&["back", "-q"]).ok();
    let original = format!("{FOLDER}/{}.json", file_stem("original"));
    let thread = scratch.read(&original);
    std::fs::remove_file(scratch.path(&original)).unwrap();
    for session in (0..count).map(|n| format!("old{n}")) {
        let copy =
            scratch.write(&format!("{FOLDER}/{}.json", file_stem(&session)), thread.replace("original", &session));
        File::open(copy).unwrap().set_modified(SystemTime::now() - Duration::from_secs(86_400)).unwrap();
        scratch.write(&format!("{FOLDER}/{}.lock", file_stem(&session)), "");
    }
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
