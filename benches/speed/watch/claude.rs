//! Ten real Claude Code terminals, each with a scripted model.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use super::meter::{Times, busiest_minute};
use super::{IDLE, fleet};
use crate::hosts::{Terminal, bash, machine, npm};
use crate::model::say;
use crate::support::slack::Slack;
use crate::support::until;

/// Set in the copy of this program that runs in the live suite's namespaces.
const INSIDE: &str = "WATCH_BENCHMARK_INSIDE";

pub fn woken() {
    isolated("watch-claude", measure);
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

fn measure() {
    let (mut machine, slack) = (machine(&[]), Slack::start());
    slack.configure(&mut machine);
    machine.run(&["msg", "allow", "--yes"]).ok();
    machine.run(&["afk", "-q"]).ok();
    let open = |n: usize| {
        let (terminal, model) = Terminal::claude(&machine, "proj", &[]);
        model.script([say(&format!("Session {n} is ready."))]);
        terminal.enter("begin");
        terminal.shows("is ready.");
        (terminal, model)
    };
    let sessions: Vec<_> = (0..10).map(open).collect();
    let watch = fleet::watch(&machine);
    let posted = |words: &str| {
        until(words, || slack.thread(words).is_some());
        slack.thread(words).unwrap()
    };
    let threads: Vec<_> = (0..10).map(|n| posted(&format!("Session {n} is ready."))).collect();
    let requests = || sessions.iter().map(|(_, model)| model.calls()).sum::<usize>();
    let before = requests();
    let (cpu, memory, idle_requests) = (watch.cpu_over(IDLE), watch.memory(), requests() - before);

    let (mut wakes, mut events) = (Vec::new(), Vec::new());
    let reply = Times::of(15, |n| {
        let (model, words, answer) = (&sessions[n % 10].1, format!("reply {n}."), format!("Got {n}."));
        model.script([bash("afkswitch msg wait --timeout 0"), say(&answer)]);
        let (calls, started) = (model.calls(), Instant::now());
        slack.reply(&threads[n % 10], &words);
        until("the wake", || model.calls() > calls);
        wakes.push(started.elapsed());
        until("the request with the reply", || model.calls() > calls + 1);
        let time = started.elapsed();
        assert!(model.last().contains(&words));
        posted(&answer);
        events.push(started.elapsed() - time);
        time
    });
    println!("Ten real Claude Code terminals. The model is scripted, and answers at once.");
    println!("  reply to the request that wakes the model: {}", Times::from(wakes));
    println!("  reply to the request that holds it: {reply}");
    println!("  the turn's last request to its post: {}", Times::from(events));
    println!("  Slack reads in the busiest minute: {}", busiest_minute(&slack.reads()));
    println!(
        "  idle for {IDLE:?}: {idle_requests} model requests, {cpu:.2}% of a core with `claude agents`, {memory:.1} MiB"
    );
}
