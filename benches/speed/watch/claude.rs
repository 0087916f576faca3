//! Ten real Claude Code terminals, each with a scripted model. The first one's standby is the watch.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use super::IDLE;
use super::meter::{FSYNC, Process, Times, busiest_minute};
use crate::hosts::{Terminal, bash, machine, npm, watch_processes};
use crate::model::say;
use crate::support::slack::Slack;
use crate::support::telegram::Telegram;
use crate::support::{Scratch, until};

/// Set in the copy of this program that runs in the live suite's namespaces.
const INSIDE: &str = "WATCH_BENCHMARK_INSIDE";
const TRACED: Duration = Duration::from_secs(10);

pub fn over_slack() {
    isolated("watch-claude", || {
        println!(
            "Ten real Claude Code terminals, over the stand-in Slack. The model is scripted, and answers at once."
        );
        let slack = Slack::start();
        let reply = |post: &str, words: &str| slack.reply(&slack.thread(post).unwrap(), words);
        measure(|machine| slack.configure(machine), || slack.posts(None), reply);
        println!("  reads by one Slack method in its busiest minute: {}", busiest_minute(&slack));
    });
}

pub fn over_telegram() {
    isolated("watch-telegram", || {
        println!("Ten real Claude Code terminals, over the stand-in Telegram with topics.");
        let phone = Telegram::start(true);
        let reply = |post: &str, words: &str| drop(phone.beside(&phone.post(post), words));
        measure(|machine| phone.configure(machine), || phone.posts(), reply);
    });
}

/// Runs this group of the benchmark in those namespaces.
pub fn isolated(group: &str, measure: fn()) {
    if std::env::var_os(INSIDE).is_some() {
        return measure();
    }
    if !npm("@anthropic-ai").exists() {
        return println!("NOT MEASURED: the real Claude Code. `tests/live/run --list` installs it.");
    }
    let mut isolate = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/live/isolate"));
    let status = isolate.arg(std::env::current_exe().unwrap()).arg(group).env(INSIDE, "1").status();
    assert!(status.unwrap().success());
}

/// `reply` types its second argument in the thread of the post that has its first.
fn measure(configure: impl Fn(&mut Scratch), posts: impl Fn() -> Vec<String>, reply: impl Fn(&str, &str)) {
    let mut machine = machine(&[]);
    configure(&mut machine);
    machine.run(&["msg", "allow", "--yes"]).ok();
    machine.run(&["afk", "-q"]).ok();
    let posted = |words: &str| until(words, || posts().iter().any(|post| post.contains(words)));
    let ready = |n: usize| format!("Session {n} is ready.");
    let open = |n: usize| {
        let (terminal, model) = Terminal::claude(&machine, "proj", &[]);
        model.script([say(&ready(n))]);
        terminal.enter("begin");
        posted(&ready(n));
        (terminal, model)
    };
    let sessions: Vec<_> = (0..10).map(open).collect();
    let watch = Process::of_host(watch_processes(&machine)[0]);

    let (mut wakes, mut events) = (Vec::new(), Vec::new());
    let replies = Times::of(15, |n| {
        let (model, words, answer) = (&sessions[n % 10].1, format!("reply {n}."), format!("Got {n}."));
        model.script([bash("afkswitch msg wait --timeout 0"), say(&answer)]);
        let (calls, started) = (model.calls(), Instant::now());
        reply(&ready(n % 10), &words);
        until("the wake", || model.calls() > calls);
        wakes.push(started.elapsed());
        until("the request with the reply", || model.calls() > calls + 1);
        let time = started.elapsed();
        assert!(model.last().contains(&words));
        posted(&answer);
        events.push(started.elapsed() - time);
        time
    });
    let wakes = Times::from(wakes);
    println!("  reply to the request that wakes the model: {wakes}");
    println!("  reply to the request that holds it: {replies}, {:.2}x the wake", replies.median() / wakes.median());
    println!("  the turn's last request to its post: {}", Times::from(events));

    // The receipts and writes of the last turn are not part of being idle.
    std::thread::sleep(TRACED);
    let requests = || sessions.iter().map(|(_, model)| model.calls()).sum::<usize>();
    let before = requests();
    let (cpu, memory, fsyncs) = (watch.cpu_over(IDLE), watch.memory(), watch.calls_over(FSYNC, TRACED));
    println!("  idle for {IDLE:?}: {cpu:.2}% of a core with `claude agents`, {memory:.1} MiB");
    println!("  idle: {} model requests, and {fsyncs} fsyncs in {TRACED:?}", requests() - before);
}
