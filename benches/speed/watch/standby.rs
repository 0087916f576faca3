//! How soon a real host's standby listens, and what it costs while it waits.

use std::time::{Duration, Instant};

use super::claude;
use super::meter::{Process, Times};
use crate::hosts::{Codex, SHELL, Terminal, machine, watch_processes};
use crate::model::Model;
use crate::support::slack::{HISTORY, Slack};
use crate::support::{Scratch, spawn, until};

const TRIES: usize = 5;
const WAITING: Duration = Duration::from_secs(30);
const TRACED: Duration = Duration::from_secs(5);

pub fn run() {
    claude::isolated("watch-standby", measure);
}

/// From now until the phone is next read.
fn time_to_read(slack: &Slack) -> Duration {
    let (started, before) = (Instant::now(), slack.calls(HISTORY).len());
    until("a watch reads the phone", || slack.calls(HISTORY).len() > before);
    started.elapsed()
}

/// Leaves and returns several times. `start` may start a watch, and gives what keeps it alive.
fn departures<T>(machine: &Scratch, slack: &Slack, start: impl Fn() -> T) -> Times {
    Times::of(TRIES, |_| {
        machine.run(&["afk", "-q"]).ok();
        let _watch = start();
        let time = time_to_read(slack);
        machine.run(&["back", "-q"]).ok();
        // The phone module keeps its standby for 3 s after a return.
        std::thread::sleep(Duration::from_secs(4));
        time
    })
}

fn report_waiting(name: &str, pid: u32) {
    let standby = Process::of_host(pid);
    let (cpu, own, network) = (standby.cpu_over(WAITING), standby.own_memory(), standby.calls_over("%network", TRACED));
    println!("  {name}: {cpu:.3}% of a core, {own:.2} MiB of its own, {network} network calls in {TRACED:?}");
}

fn measure() {
    let (mut machine, slack) = (machine(&["--host", "claude", "--host", "codex"]), Slack::start());
    slack.configure(&mut machine);
    machine.run(&["msg", "allow", "--yes"]).ok();
    println!("From `afk` to the first read of the stand-in Slack.");
    let by_hand = departures(&machine, &slack, || Process::from(spawn(&mut machine.command(&["msg", "watch"]))));
    println!("  baseline, `msg watch` started at once by hand: {by_hand}");

    let open = || Terminal::claude_under(&machine, "proj", SHELL, &[]);
    let mut sessions = vec![open()];
    let times = departures(&machine, &slack, || ());
    println!("  Claude Code's standby: {times}, {:.2} s more", times.median() - by_hand.median());

    machine.run(&["afk", "-q"]).ok();
    time_to_read(&slack);
    let takeovers = (0..TRIES).map(|n| {
        let watch = watch_processes(&machine)[0];
        sessions.push(open());
        until("the next standby starts", || watch_processes(&machine).len() == 2);
        if n == 0 {
            report_waiting("a standby behind the watch", watch_processes(&machine)[1]);
        }
        let started = Instant::now();
        sessions[n].0.crash();
        until("the old watch ends", || !watch_processes(&machine).contains(&watch));
        time_to_read(&slack);
        started.elapsed()
    });
    println!("  from `kill -9` of Claude Code to a read by the next: {}", Times::from(takeovers.collect::<Vec<_>>()));
    machine.run(&["back", "-q"]).ok();
    until("the watch ends", || watch_processes(&machine).is_empty());
    let mut models: Vec<Model> = sessions.into_iter().map(|(_, model)| model).collect();

    models.push(Codex::new(&machine).model);
    let trusted = format!("[projects.'{}']\ntrust_level = 'trusted'\n", machine.text_path("proj"));
    machine.write("home/.codex/config.toml", machine.read("home/.codex/config.toml") + &trusted);
    let _codex = Terminal::open(&machine, "proj", &["codex", "--no-daemon", "--dangerously-bypass-hook-trust"]);
    until("Codex starts its standby", || watch_processes(&machine).len() == 1);
    let times = departures(&machine, &slack, || ());
    println!("  Codex's standby: {times}, {:.2} s more", times.median() - by_hand.median());
    report_waiting("Codex's standby, while the human is present", watch_processes(&machine)[0]);
    println!("  model requests in all of this: {}", models.iter().map(Model::calls).sum::<usize>());
}
