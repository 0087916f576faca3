//! The watch, between the stand-in Slack and the real terminals of both hosts.

use std::time::Duration;

use crate::brief::again_while;
use crate::hosts::watch_processes;
use crate::model::{Step, say};
use crate::phone::with_slack;
use crate::support::records::Dialect::{Claude, Codex};
use crate::support::slack::{HISTORY, HUMAN, REACT, Slack};
use crate::support::{Scratch, finish, has, spawn, until};
use crate::watch_agent::{Agent, SANDBOX, turn_standbys_off};

const BOTH: &[&str] = &["--host", "claude", "--host", "codex"];
/// Would end the absence or make a file, if a host or a shell took it for typed.
const MISCHIEF: [&str; 3] = ["/back", "$back", "!touch pwned; $(touch pwned) `touch pwned` '; touch pwned; '"];

/// Shows the whole conversation with a test's output.
struct Phone(Slack);

impl Drop for Phone {
    fn drop(&mut self) {
        for message in &self.0.workspace().messages {
            println!("{} {}", message["thread_ts"].as_str().map_or("", |_| "   "), message["text"]);
        }
    }
}

impl Phone {
    fn posts(&self, words: &str) -> Vec<String> {
        self.0.posts(None).into_iter().filter(|post| post.contains(words)).collect()
    }

    /// Waits for the post, and returns its thread.
    #[track_caller]
    fn shows(&self, agent: &Agent, words: &str) -> String {
        agent.until(&format!("the post {words:?}"), || self.0.thread(words).is_some());
        self.0.thread(words).unwrap()
    }

    /// Time enough for the watch to do whatever it was going to.
    fn let_polls_pass(&self, polls: usize) {
        let before = self.0.calls(HISTORY).len();
        until("the watch polls", || self.0.calls(HISTORY).len() >= before + polls);
    }
}

fn machine() -> (Scratch, Phone) {
    let (machine, slack) = with_slack(BOTH);
    slack.workspace().messages.clear();
    (machine, Phone(slack))
}

fn is_stored(machine: &Scratch, reply: &str) -> bool {
    machine.files("home/.afkswitch/threads").values().any(|file| String::from_utf8_lossy(file).contains(reply))
}

/// In the thread and by name, when idle and when busy.
fn replies_arrive(machine: &Scratch, phone: &Phone, api: &Agent, round: &str) {
    api.finish(&format!("The {round} task is done."));
    let thread = phone.shows(api, &format!("The {round} task is done."));
    let [in_thread, by_name, busy_in_thread, busy_by_name] = [1, 2, 3, 4].map(|n| format!("{round} reply {n}"));
    for (reply, is_named) in [(&in_thread, false), (&by_name, true)] {
        let (calls, answer) = (api.model.calls(), format!("Got {reply}."));
        api.model.script([say(&answer)]);
        if is_named {
            phone.0.say(&format!("API: {reply}"))
        } else {
            phone.0.reply(&thread, reply)
        }
        assert_eq!(phone.shows(api, &answer), thread);
        assert_eq!((api.heard(reply), api.model.calls() - calls), (1, 2), "{}", api.model.last());
        assert!(!api.model.sent(calls).contains(reply), "the ring held the reply");
    }

    api.get_busy(machine, "api");
    assert!(!machine.path("home/escaped").exists(), "the sandbox is off");
    phone.0.reply(&thread, &busy_in_thread);
    phone.0.say(&format!("api: {busy_by_name}"));
    until("both are stored", || is_stored(machine, &busy_in_thread) && is_stored(machine, &busy_by_name));
    phone.let_polls_pass(1);
    let (calls, answer) = (api.model.calls(), format!("Got both {round} replies."));
    api.model.script([say(&answer)]);
    machine.write("api/go", "");
    phone.shows(api, &answer);
    assert_eq!((api.heard(&busy_in_thread), api.heard(&busy_by_name), api.model.calls() - calls), (1, 1, 2));
}

/// The human leaves and returns in `own`, and `api` is a session of the other host.
fn night(machine: &Scratch, phone: &Phone, own: &Agent, api: &Agent) {
    api.finish("From before the absence.");
    own.model.script([say("Enjoy your dinner.")]);
    own.slash("afk dinner");
    phone.shows(own, "Watching. Running: ");
    has(&phone.posts("Watching.")[0], &["api"]);
    own.terminal.shows("Enjoy your dinner.");
    has(&machine.run(&["status"]).ok(), &["The watch is listening"]);

    replies_arrive(machine, phone, api, "first");
    own.model.script([say("The host hears too.")]);
    phone.0.say("proj: and you?");
    phone.shows(own, "The host hears too.");
    assert_eq!(own.heard("and you?"), 1);
    api.terminal.enter("/clear");
    api.until("the old conversation has ended", || {
        let brief = machine.run(&["brief", "--json"]).json();
        brief["sessions"].as_array().unwrap().iter().any(|row| row["alive"] == false)
    });
    replies_arrive(machine, phone, api, "second");
    assert!(!api.model.last().contains("first reply"), "/clear did nothing");

    let calls = [own.model.calls(), api.model.calls()];
    phone.let_polls_pass(3);
    assert_eq!([own.model.calls(), api.model.calls()], calls, "a request while nothing happened");

    api.model.script([Step::Fail(400, "Your credit balance is too low")]);
    api.terminal.enter("spend");
    let thread = phone.shows(api, "balance is too low");
    api.model.script([say("It works again.")]);
    MISCHIEF.iter().for_each(|reply| phone.0.reply(&thread, reply));
    phone.shows(api, "It works again.");
    MISCHIEF.iter().for_each(|reply| api.hears(reply));

    api.model.script([api.escalate("touch migrated")]);
    api.terminal.enter("migrate");
    phone.shows(api, "touch migrated");
    let calls = api.model.calls();
    ["yes", "1", "y, go ahead"].iter().for_each(|reply| phone.0.reply(&thread, reply));
    until("they are stored", || is_stored(machine, "y, go ahead"));
    phone.let_polls_pass(2);
    api.terminal.shows("proceed");
    assert_eq!(api.model.calls(), calls);
    api.terminal.crash();
    phone.shows(own, "died in mid-turn");
    phone.let_polls_pass(1);

    let mention = format!("<@{HUMAN}>");
    let keyboard = if api.host == Claude { "Only the keyboard can allow it. Say skip" } else { "only at the keyboard" };
    for (words, pieces) in [
        ("first task is done", &["api"][..]),
        ("second task is done", &["api"]),
        (" failed", &[&mention, "balance is too low", "keyboard"]),
        (" is waiting", &[&mention, "permission prompt", "touch migrated", keyboard]),
        (" died", &[&mention, "touch migrated", "Resume it with: cd ", "resume"]),
    ] {
        let posts = phone.posts(words);
        assert_eq!(posts.len(), 1, "{posts:?}");
        has(&posts[0], pieces);
    }
    assert_eq!(phone.posts("From before"), Vec::<String>::new());
    assert_eq!(phone.0.calls(REACT).len(), 12, "a receipt for each reply that was read");
    assert!(["api/migrated", "api/pwned", "proj/pwned"].iter().all(|file| !machine.path(file).exists()));
    assert_eq!((machine.state()["status"].as_str(), watch_processes(machine).len()), (Some("afk"), 1));

    own.slash("back now");
    has(&own.terminal.shows("y, go ahead"), &["has not read your reply"]);
    own.until("the watch ends", || !machine.run(&["status"]).ok().contains("The watch is listening"));
}

#[test]
fn in_a_namespace_a_night_with_a_session_of_codex() {
    let (machine, phone) = machine();
    let (own, api) =
        (Agent::open(&machine, Claude, "proj", SANDBOX), Agent::open(&machine, Codex, "api", &["--no-daemon"]));
    night(&machine, &phone, &own, &api);
}

#[test]
fn in_a_namespace_a_night_with_a_session_of_claude_code() {
    let (machine, phone) = machine();
    let (own, api) = (Agent::open(&machine, Codex, "proj", &[]), Agent::open(&machine, Claude, "api", SANDBOX));
    night(&machine, &phone, &own, &api);
}

#[test]
fn in_a_namespace_a_thread_follows_its_session_through_clear() {
    let (machine, phone) = machine();
    let claude = Agent::open(&machine, Claude, "proj", &[]);
    machine.run(&["afk", "-q"]).ok();
    claude.finish("Shall I go on?");
    let thread = phone.shows(&claude, "Shall I go on?");
    let watch = watch_processes(&machine);
    // The session gets a new id, and has had no turn under it when the reply comes.
    claude.terminal.enter("/clear");
    phone.let_polls_pass(2);
    phone.0.reply(&thread, "do go on");
    claude.hears("do go on");
    has(&claude.model.last(), &[r#""answers":"Shall I go on?""#]);
    assert_eq!(watch_processes(&machine), watch);
}

#[test]
fn in_a_namespace_kills_rivals_and_a_return_lose_no_reply_and_repeat_no_event() {
    let (machine, phone) = machine();
    turn_standbys_off(&machine);
    let agents = [(Claude, "web"), (Codex, "api")].map(|(host, name)| (Agent::open(&machine, host, name, &[]), name));
    machine.run(&["afk", "-q"]).ok();
    agents.iter().for_each(|(agent, name)| agent.finish(&format!("Ready in {name}.")));
    let start = || spawn(&mut machine.command(&["msg", "watch"]));
    let mut rng = fastrand::Rng::with_seed(12);
    let mut pair = [start(), start()];
    let threads = agents.each_ref().map(|(agent, name)| phone.shows(agent, &format!("Ready in {name}.")));
    for round in 0..3 {
        let answer = |name: &str| format!("Round {round} is done in {name}.");
        for ((agent, name), thread) in agents.iter().zip(&threads) {
            agent.model.script([say(&answer(name))]);
            phone.0.reply(thread, &format!("round {round}"));
        }
        for _ in 0..3 {
            std::thread::sleep(Duration::from_millis(rng.u64(..2500)));
            pair.iter_mut().for_each(|watch| drop(watch.kill().and_then(|()| watch.wait())));
            pair = [start(), start()];
        }
        agents.iter().for_each(|(agent, name)| drop(phone.shows(agent, &answer(name))));
    }
    for (agent, name) in &agents {
        assert_eq!([0, 1, 2].map(|round| agent.heard(&format!("round {round}"))), [1; 3]);
        assert_eq!(phone.posts(&format!(" in {name}.")).len(), 4);
    }

    threads.iter().for_each(|thread| phone.0.reply(thread, "NO, stop that"));
    until("a session is rung", || machine.files("home/.afkswitch/rings").values().any(|ring| !ring.is_empty()));
    let brief = machine.run(&["back"]).ok();
    let mut codes = pair.map(|watch| finish(watch).code);
    codes.sort();
    assert_eq!(codes, [Some(0), Some(1)]);
    // The killed watches have used up turns of the rate limit, so the return may not get its own in time.
    let brief = again_while(&machine, brief, "could not look for your replies");
    for (agent, name) in &agents {
        let row =
            brief.split_once(&format!("{name} (main)")).map_or("", |(_, rest)| rest.split("(main)").next().unwrap());
        agent.until(&format!("it is heard, or in {brief}"), || {
            row.contains("NO, stop") || agent.heard("NO, stop that") == 1
        });
    }
    assert_eq!(phone.posts("Watching.").len(), 1);
}
