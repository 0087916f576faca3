//! The hosts start the watch, hand it over and end it, and no model is asked for any of that.

use serde_json::json;

use crate::hosts::watch_processes;
use crate::limits::{claude_limit, codex_limit};
use crate::model::say;
use crate::support::records::Dialect::{self, Claude, Codex};
use crate::support::{Scratch, has};
use crate::watch_agent::{Agent, turn_standbys_off};
use crate::watch_phone::{GREETING, Phone, rings, with_telegram};

const LISTENING: &str = "phone: listening";
const LAST_POST: &str = "No longer listening";

fn is_listening(machine: &Scratch) -> bool {
    machine.run(&["status"]).ok().contains("The watch is listening")
}

/// Proves that some watch reads the phone and posts to it.
#[track_caller]
fn phone_is_heard(phone: &Phone, agent: &Agent) {
    // Any post will do, since each caller counts those that the watch makes unasked.
    phone.answers(agent, "", |telegram| drop(telegram.send(json!({"text": "status"}))));
}

/// Opens a session while the human is away, and waits for its standby.
fn open_with_standby<'a>(machine: &'a Scratch, host: Dialect, folder: &str, flags: &[&str]) -> (Agent<'a>, u32) {
    let before = watch_processes(machine);
    let agent = Agent::open(machine, host, folder, flags);
    let standby = || watch_processes(machine).into_iter().rfind(|pid| !before.contains(pid));
    agent.until("its standby starts", || standby().is_some());
    let standby = standby().unwrap();
    (agent, standby)
}

/// Returns with the human away for the third time, and the watch stopped.
fn starts_and_stops<'a>(machine: &'a Scratch, phone: &Phone, host: Dialect) -> Agent<'a> {
    let agent = Agent::open(machine, host, "proj", &[]);
    let greets = |count: usize| agent.until("the watch greets the phone", || phone.count(GREETING) == count);
    assert_eq!(phone.0.cloud().calls.len(), 0, "the network was used while the human was present");
    machine.run(&["afk", "-q"]).ok();
    greets(1);
    phone_is_heard(phone, &agent);
    machine.run(&["back", "-q"]).ok();
    agent.until("the watch ends", || !is_listening(machine));
    if host == Claude {
        agent.until("no process is left", || watch_processes(machine).is_empty());
    }
    assert_eq!((agent.model.calls(), phone.count(LAST_POST)), (0, 0));

    agent.model.fail_with(Some(if host == Claude { claude_limit(3600) } else { codex_limit(3600) }));
    agent.slash("afk dinner");
    greets(2);
    agent.until("the model is asked", || agent.model.calls() > 0);
    assert!(!agent.model.last().contains("start `afkswitch msg watch`"), "the model was asked to start it");

    machine.run(&["msg", "watch", "--stop"]).ok();
    assert!(rings(&phone.shows(&agent, LAST_POST)));
    agent.until("the watch ends", || !is_listening(machine));
    has(&machine.run(&["doctor"]).failed(), &["listening"]);
    agent
}

#[test]
fn in_a_namespace_claude_code_starts_shows_and_stops_the_watch_without_its_model() {
    let (machine, phone) = with_telegram();
    let first = starts_and_stops(&machine, &phone, Claude);
    first.terminal.shows("phone: off");
    let (second, _) = open_with_standby(&machine, Claude, "api", &[]);
    has(&second.terminal.shows("phone: off"), &["● away", "phone: off, ", "stop"]);
    assert!(!is_listening(&machine), "a new standby took over after --stop");

    machine.run(&["back", "-q"]).ok();
    machine.run(&["afk", "-q"]).ok();
    // The switch and the phone module each look at presence on their own, so either may show the change first.
    second.terminal.shows(LISTENING);
    has(&second.terminal.shows("● away"), &["● away", LISTENING]);
    // The host ignores a click that comes before any key.
    ["x", "BSpace"].iter().for_each(|key| second.terminal.key(key));
    second.terminal.click("stop listening");
    second.terminal.shows("phone: off");
    assert!(!is_listening(&machine));
    machine.run(&["back", "-q"]).ok();
    second.until("no process is left", || watch_processes(&machine).is_empty());
    assert!(!second.terminal.screen().contains("phone: off") && second.model.calls() == 0);
}

#[test]
fn in_a_namespace_codex_starts_and_stops_the_watch_without_its_model() {
    let (machine, phone) = with_telegram();
    let codex = starts_and_stops(&machine, &phone, Codex);
    codex.terminal.enter("/mcp");
    has(&codex.terminal.shows("0 tools"), &["afkswitch", "connected"]);

    // Codex has written its trust in our hooks to the same file.
    machine.run(&["uninstall"]).ok();
    let config = machine.read("home/.codex/config.toml");
    assert!(config.contains("trusted_hash") && !config.contains("mcp_servers"), "{config}");
}

#[test]
fn in_a_namespace_the_watch_is_handed_over_however_its_host_ends_and_the_last_one_says_so() {
    let (machine, phone) = with_telegram();
    machine.run(&["afk", "-q"]).ok();
    // Each returns a terminal that must stay open.
    type Ending = for<'a> fn(Agent<'a>) -> Option<Agent<'a>>;
    let exit: Ending = |agent| {
        agent.exit();
        Some(agent)
    };
    let close: Ending = |_| None;
    let kill: Ending = |agent| {
        agent.terminal.crash();
        Some(agent)
    };
    let (mut holder, mut watch) = open_with_standby(&machine, Claude, "proj", &[]);
    phone.shows(&holder, GREETING);
    // Under its daemon, Codex's terminal is not the process that holds the standby.
    let steps: [(Ending, Dialect, &[&str]); 6] = [
        (exit, Codex, &[]),
        (exit, Claude, &[]),
        (close, Codex, &[]),
        (close, Claude, &[]),
        (kill, Codex, &["--no-daemon"]),
        (kill, Claude, &[]),
    ];
    for (end, host, flags) in steps {
        let (next, standby) = open_with_standby(&machine, host, if host == Claude { "proj" } else { "api" }, flags);
        assert_eq!(holder.model.calls(), 0);
        let _still_open = end(holder);
        next.until("the old watch ends", || !watch_processes(&machine).contains(&watch));
        phone_is_heard(&phone, &next);
        (holder, watch) = (next, standby);
    }
    assert_eq!([LAST_POST, "Listening again", GREETING].map(|words| phone.count(words)), [0, 0, 1]);

    for (count, host) in [(1, Codex), (2, Claude)] {
        holder.exit();
        holder.until("the last watch says so", || phone.count(LAST_POST) == count);
        assert_eq!(rings(&phone.0.post(LAST_POST)), count == 1, "it rings once in 30 minutes");
        holder.until("no process is left", || watch_processes(&machine).is_empty());
        assert_eq!(holder.model.calls(), 0);
        holder = Agent::open(&machine, host, "web", &[]);
        holder.until("a new watch says so", || phone.count("Listening again") == count);
        assert!(!rings(&phone.0.post("Listening again")));
    }
}

#[test]
fn in_a_namespace_the_model_starts_the_watch_where_no_host_will() {
    let (machine, phone) = with_telegram();
    turn_standbys_off(&machine);
    for (greetings, host) in [(1, Claude), (2, Codex)] {
        let agent = Agent::open(&machine, host, "proj", &[]);
        agent.model.script([say("Watching.")]);
        agent.slash("afk dinner");
        agent.until("the watch greets the phone", || phone.count(GREETING) == greetings);
        has(&agent.model.sent(0), &["start `afkswitch msg watch`"]);
        phone_is_heard(&phone, &agent);
        machine.run(&["back", "-q"]).ok();
        agent.until("no process is left", || watch_processes(&machine).is_empty());
    }
}
