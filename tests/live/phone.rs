//! `afkswitch msg` from the real hosts, and against an independent Slack emulator.

use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::codex::shell;
use crate::hosts::{Claude, Codex, Terminal, bash, machine, npm, tool};
use crate::model::{Step, say};
use crate::support::slack::Slack;
use crate::support::{Scratch, finish, has, spawn, until};

/// After a real `msg setup slack --allow`.
pub fn with_slack(install: &[&str]) -> (Scratch, Slack) {
    let (mut machine, slack) = (machine(install), Slack::start());
    slack.configure(&mut machine);
    let setup = spawn(&mut machine.command(&["msg", "setup", "slack", "--allow"]));
    answer(&slack, "This is a test", "hello");
    has(&finish(setup).ok(), &["Added."]);
    (machine, slack)
}

fn answer(slack: &Slack, post: &str, typed: &str) {
    until(post, || slack.thread(post).is_some());
    slack.reply(&slack.thread(post).unwrap(), typed);
}

fn wake_up(prompt: &str) -> [Step; 3] {
    let schedule = json!({"delaySeconds": 60, "reason": "listen", "prompt": prompt, "noop": false});
    [
        Step::Call("ToolSearch", json!({"query": "select:ScheduleWakeup"})),
        Step::Call("ScheduleWakeup", schedule),
        say("Asleep."),
    ]
}

#[test]
fn with_no_watch_loop_afk_asks_hears_the_reply_sleeps_and_ends_with_no_dialog() {
    let (machine, slack) = with_slack(&[]);
    machine.write("home/.afkswitch/messaging.json", r#"{"transport": "slack", "watch": false}"#);
    let (terminal, model) = Terminal::claude(&machine, "proj", &[]);
    model.script([
        bash("afkswitch msg open --transport slack 'add a cache'"),
        bash(r"afkswitch msg ask 'It'\''s slow. Which store?' --default 'sqlite'"),
        bash("afkswitch msg wait --timeout 0"),
    ]);
    model.script(wake_up("/loop /afk add a cache"));
    terminal.enter("/loop /afk add a cache");
    answer(&slack, "It's slow. Which store?", "redis, please");
    has(&terminal.shows("Asleep."), &["will open a thread over slack"]);
    has(&model.sent(0), &["status: afk\ncontext: none", "your task: \"add a cache\"", "explicit yes"]);
    assert!(!model.sent(1).contains("redis"));
    has(
        &model.sent(2),
        &[r#""outcome":"reply","replies":[{"kind":"text","text":"redis, please""#, r#""answers":"It's slow"#],
    );
    assert!(!model.last().contains("start `afkswitch msg watch`"));
    has(&model.sent(3), &["ScheduleWakeup with delaySeconds 60"]);

    // This comes after the turn has ended, and the host's own wake-up fetches it.
    answer(&slack, "Which store?", "End.");
    model.script([bash("afkswitch msg wait"), say("Signing off.")]);
    until("the wake-up", || model.calls() == 8);
    has(&model.last(), &["This is a scheduled wake-up", r#""outcome":"closed","replies":[{"kind":"end""#]);
    has(slack.posts(None).last().unwrap(), &["Closed"]);
    assert_eq!((&machine.state()["status"], &machine.state()["generation"]), (&json!("afk"), &json!(1)));
}

#[test]
fn loop_ticks_after_back_leave_the_human_present() {
    let machine = machine(&[]);
    let sessions = ["/loop /afk task", "/afk task"].map(|prompt| {
        let (terminal, model) = Terminal::claude(&machine, "proj", &[]);
        model.script(wake_up(prompt));
        model.script([bash("echo awake"), say("Woke.")]);
        terminal.enter("/loop /afk task");
        terminal.shows("Asleep.");
        (terminal, model)
    });
    machine.run(&["back", "-q"]).ok();
    for (terminal, model) in &sessions {
        until("the wake-up", || model.calls() == 5);
        terminal.shows("Woke.");
        assert_eq!(machine.state()["status"], "available");
        assert_eq!(model.notices().last().unwrap(), "g2 available");
    }
    has(&sessions[0].1.sent(3), &["status: available", "end the loop"]);
    sessions[0].0.enter("/loop /afk task");
    until("typing it again is a departure", || machine.state()["status"] == "afk");
}

#[test]
fn in_a_namespace_claude_reaches_the_phone_through_its_sandbox_with_the_rules() {
    let (machine, slack) = with_slack(&[]);
    let sandbox = json!({"sandbox": {"enabled": true, "failIfUnavailable": true}}).to_string();
    let mut claude = Claude::start(&machine, &["--settings", &sandbox, "--allowedTools", "Bash(afkswitch back)"]);
    claude.model.script([bash("afkswitch back"), bash("afkswitch msg ask 'Ship it?'"), bash("afkswitch msg close")]);
    claude.send("/afk --transport=slack release");
    until("the question, or a refusal", || slack.thread("Ship it?").is_some() || claude.model.calls() > 2);
    slack.reply(&slack.thread("Ship it?").unwrap_or_else(|| panic!("{}", claude.model.last())), "not yet");
    claude.finish();
    has(&claude.model.last(), &["Read-only file system", "not yet", r#""outcome":"closed""#]);
    assert_eq!(machine.state()["status"], "afk", "the rules let more than the five verbs out");
}

#[test]
fn codex_reaches_the_phone_through_its_sandbox_with_the_rules() {
    let (machine, slack) = with_slack(&["--host", "codex"]);
    // Codex runs commands in a login shell, which resets PATH.
    machine.write("home/.profile", format!("PATH={}:$PATH\n", machine.text_path("bin")));
    let codex = Codex::new(&machine);
    codex.model.script([shell("afkswitch msg ask 'Ship it?'"), shell("afkswitch msg close")]);
    let mut turn = spawn(&mut codex.command(&["$afk --transport=slack release"]));
    drop(turn.stdin.take());
    until("the question, or a refusal", || slack.thread("Ship it?").is_some() || codex.model.calls() > 1);
    slack.reply(&slack.thread("Ship it?").unwrap_or_else(|| panic!("{}", codex.model.last())), "not yet");
    assert_eq!(finish(turn).code, Some(0));
    has(&codex.model.last(), &["msg open --transport slack", "not yet", r#""outcome":"closed""#]);
}

#[test]
fn in_a_namespace_the_happy_path_works_against_the_slack_emulator() {
    assert!(
        std::env::var_os("LIVE_ISOLATED").is_some(),
        "the emulator listens on every address, so it needs the namespace"
    );
    let mut machine = machine(&[]);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let seed = machine.write("seed.json", include_str!("slack-seed.json"));
    let mut start =
        machine.program(tool("node"), &[npm("emulate/dist/index.js").to_str().unwrap(), "start", "--service", "slack"]);
    let mut emulator = spawn(start.arg("--port").arg(address.port().to_string()).arg("--seed").arg(seed));
    until("the emulator listens", || TcpStream::connect(address).is_ok());
    let human = |method: &str, form: &[(&str, &str)]| -> Value {
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let request = agent.post(format!("http://{address}/api/{method}")).header("Authorization", "Bearer xoxp-dummy");
        serde_json::from_reader(request.send_form(form.iter().copied()).unwrap().into_body().into_reader()).unwrap()
    };
    machine.write("home/.claude/afk/slack.json", json!({"api_url": format!("http://{address}/api")}).to_string());
    machine.set("SLACK_BOT_TOKEN", "xoxb-dummy");
    // The emulator gives no `latest_reply`, by which a reply under a post of the main chat is found.
    let reply = |words: &str, typed: &str, is_in_thread: bool| {
        until(words, || {
            let dms = human("conversations.list", &[("types", "im")]);
            let Some(channel) = dms["channels"][0]["id"].as_str() else {
                return false;
            };
            let history = human("conversations.history", &[("channel", channel)]);
            let mut posts = history["messages"].as_array().into_iter().flatten();
            posts.find(|post| post["text"].as_str().unwrap().contains(words)).is_some_and(|post| {
                let mut form = vec![("channel", channel), ("text", typed)];
                form.extend(is_in_thread.then(|| ("thread_ts", post["ts"].as_str().unwrap())));
                human("chat.postMessage", &form)["ok"] == true
            })
        });
    };

    let user = human("auth.test", &[])["user_id"].take();
    let setup = spawn(&mut machine.command(&["msg", "setup", "slack", "--user-id", user.as_str().unwrap()]));
    reply("This is a test", "hello", false);
    has(&finish(setup).ok(), &["Got your reply"]);
    machine.run(&["afk", "-q"]).ok();
    let msg = |arguments: &[&str]| machine.run(&[&["msg"], arguments].concat()).json();
    assert_eq!([&msg(&["open", "a task"])["outcome"], &msg(&["send", "a milestone"])["outcome"]], ["sent"; 2]);
    assert_eq!(msg(&["ask", "Go on?", "--timeout", "0"])["outcome"], "timeout");
    reply("a task", "yes", true);
    let heard = || {
        let replies = msg(&["wait"])["replies"].take();
        json!(replies.as_array().unwrap().iter().map(|reply| [&reply["text"], &reply["answers"]]).collect::<Vec<_>>())
    };
    assert_eq!(heard(), json!([["yes", "Go on?"]]));
    assert_eq!(msg(&["wait", "--timeout", "0"])["outcome"], "timeout");

    // Now only the watch reads, and only a thread whose parent shows news.
    let watch = spawn(&mut machine.command(&["msg", "watch"]));
    reply("Watching.", "proj: by name", false);
    assert_eq!(heard(), json!([["by name", null]]));
    reply("a task", "in the thread", true);
    assert_eq!(heard(), json!([["in the thread", null]]));
    assert_eq!(msg(&["close"])["outcome"], "closed");
    machine.run(&["back", "-q"]).ok();
    has(&finish(watch).ok(), &["You are back"]);
    emulator.kill().and_then(|()| emulator.wait()).unwrap();
}
