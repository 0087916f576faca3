//! `msg watch --standby`, as a host holds it.

use std::io::{BufRead, BufReader, Write};
use std::process::Child;

use serde_json::{Value, json};

use super::WatchFixture;
use crate::msg::{kill, says};
use crate::support::records::Dialect::Claude;
use crate::support::slack::{Fault, HISTORY, POST};
use crate::support::{finish, has, run, spawn, until};

fn standby(fixture: &WatchFixture) -> Child {
    spawn(&mut fixture.scratch().command(&["msg", "watch", "--standby"]))
}

/// Reads a standby's output up to a line that has these words.
#[track_caller]
fn wait_for_line(standby: &mut Child, words: &str) -> String {
    let mut lines = BufReader::with_capacity(1, standby.stdout.as_mut().unwrap()).lines();
    lines.find(|line| line.as_ref().unwrap().contains(words)).unwrap().unwrap()
}

#[test]
fn a_standby_uses_no_network_until_the_human_leaves_and_watches_each_absence() {
    let mut fixture = WatchFixture::with(&[]);
    fixture.scratch().run(&["back", "-q"]).ok();
    let mut waiting = standby(&fixture);
    until("it is running", || fixture.scratch().path("home/.afkswitch/standbys/running.lock").exists());
    assert_eq!(fixture.phone.workspace().calls.len(), 0);
    for _ in 0..2 {
        fixture.scratch().run(&["afk", "-q"]).ok();
        assert!(fixture.posts(1)[0].starts_with("Watching"));
        fixture.scratch().run(&["back", "-q"]).ok();
        until("the watch has ended", || !fixture.is_listening());
        // An absence is named by the second in which it begins.
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    assert_eq!(wait_for_line(&mut waiting, "listening"), "phone: listening");
    finish(waiting).ok();
    assert_eq!(fixture.count_posts("No longer"), 0);
}

#[test]
fn another_standby_takes_over_in_silence_and_the_last_one_tells_the_phone() {
    let mut fixture = WatchFixture::with(&[("api", Claude)]);
    let first = standby(&fixture);
    fixture.posts(1);
    let mut others = [standby(&fixture), standby(&fixture)];
    for other in &mut others {
        wait_for_line(other, "phone: listening");
    }
    kill(first);
    fixture.phone.say("api: after the kill");
    assert_eq!(fixture.read("api"), ["after the kill"]);
    assert_eq!(fixture.count_posts("listening"), 0);

    for other in &mut others {
        other.stdin.take();
    }
    for other in others {
        finish(other).ok();
    }
    has(&fixture.phone.posts(None).pop().unwrap(), &["<@", "No longer listening: the last session"]);
    assert_eq!(fixture.count_posts("No longer listening"), 1);
    has(&fixture.scratch().run(&["doctor"]).failed(), &["BROKEN", "obody is listening"]);

    let next = standby(&fixture);
    fixture.wait_for_post("Listening again");
    finish(next).ok();
    let posts = fixture.phone.posts(None);
    let [.., again, ended] = &posts[..] else { panic!("{posts:?}") };
    assert!(again.starts_with("🤖 Listening again") && ended.starts_with("🤖 No longer listening"), "{posts:?}");
}

#[test]
fn a_watch_that_ends_just_after_listening_again_says_that_it_has_ended() {
    let fixture = WatchFixture::with(&[]);
    let mut first = standby(&fixture);
    wait_for_line(&mut first, "phone: listening");
    fixture.wait_for_post("Watching");
    finish(first).ok();

    fixture.phone.inject(POST, &[Fault::HangAfter]);
    let second = standby(&fixture);
    fixture.wait_for_post("Listening again");
    finish(second).ok();
    has(&fixture.phone.posts(None).pop().unwrap(), &["No longer listening"]);
}

#[test]
fn stop_holds_for_the_absence_unless_a_watch_is_started_by_hand() {
    let mut fixture = WatchFixture::with(&[]);
    let mut held = standby(&fixture);
    wait_for_line(&mut held, "phone: listening");
    has(&fixture.scratch().run(&["msg", "watch", "--stop"]).ok(), &["Stopped the watch."]);
    has(&wait_for_line(&mut held, "stop"), &["phone: off"]);
    fixture.wait_for_post("No longer listening: the watch was stopped");
    let mut late = standby(&fixture);
    has(&wait_for_line(&mut late, "phone:"), &["off", "stop"]);
    assert!(!fixture.is_listening());

    fixture.start();
    wait_for_line(&mut held, "phone: listening");
    fixture.wait_for_post("Listening again");
    for child in [held, late] {
        finish(child).ok();
    }
    assert_eq!(fixture.count_posts("No longer listening"), 1);
}

#[test]
fn a_standby_without_a_working_token_says_why_and_leaves_the_watch_to_another() {
    let mut fixture = WatchFixture::with(&[]);
    let start =
        |token: &str| spawn(fixture.scratch().command(&["msg", "watch", "--standby"]).env("SLACK_BOT_TOKEN", token));
    let mut without = start("");
    has(&wait_for_line(&mut without, "token"), &["phone: off"]);
    let mut rejected = start("xoxb-stale");
    has(&wait_for_line(&mut rejected, "invalid_auth"), &["phone: off"]);
    let good = standby(&fixture);
    assert!(fixture.posts(1)[0].starts_with("Watching"));
    wait_for_line(&mut without, "phone: listening");
    for child in [without, rejected, good] {
        finish(child).ok();
    }
}

#[test]
fn watch_false_keeps_a_standby_from_watching() {
    let fixture = WatchFixture::with(&[]);
    fixture.scratch().write("home/.afkswitch/messaging.json", r#"{"transport": "slack", "watch": false}"#);
    let mut held = standby(&fixture);
    has(&wait_for_line(&mut held, "phone:"), &["off", "watch"]);
    finish(held).ok();
    assert_eq!(fixture.phone.workspace().calls.len(), 0);
}

#[test]
fn watch_false_ends_a_watch_that_a_standby_holds() {
    let fixture = WatchFixture::with(&[]);
    let mut held = standby(&fixture);
    wait_for_line(&mut held, "phone: listening");
    fixture.scratch().write("home/.afkswitch/messaging.json", r#"{"transport": "slack", "watch": false}"#);
    fixture.wait_for_post("No longer listening: the watch was stopped");
    has(&wait_for_line(&mut held, "phone: off"), &["\"watch\" is false"]);
    finish(held).ok();
}

/// Starts a watch with this action for SIGHUP, and sends it `signal`. Left alone, it would inherit the action of
/// whatever runs the tests.
#[cfg(unix)]
#[allow(unsafe_code, reason = "the standard library cannot set a child's action for a signal")]
fn signalled_watch(on_hangup: libc::sighandler_t, signal: &str) -> WatchFixture {
    use std::os::unix::process::CommandExt;
    let mut fixture = WatchFixture::with(&[]);
    let mut command = fixture.scratch().command(&["msg", "watch"]);
    // SAFETY: `signal` is async-signal-safe, and neither action installs a handler.
    unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGHUP, on_hangup);
            Ok(())
        })
    };
    let pid = fixture.watch.insert(spawn(&mut command)).id().to_string();
    fixture.posts(1);
    run(&mut fixture.scratch().program("/bin/sh", &["-c", r#"kill -s "$0" "$1""#, signal, &pid]), "").ok();
    fixture
}

#[test]
#[cfg(unix)]
fn a_signal_gets_a_last_post_that_says_which() {
    for (signal, reason) in [("TERM", "told to end"), ("INT", "interrupted"), ("HUP", "terminal was closed")] {
        let mut fixture = signalled_watch(libc::SIG_DFL, signal);
        assert!(fixture.rings_with(reason));
        has(&finish(fixture.watch.take().unwrap()).ok(), &["Your phone has been told"]);
    }
}

#[test]
#[cfg(unix)]
fn a_watch_started_with_nohup_outlives_its_terminal() {
    let fixture = signalled_watch(libc::SIG_IGN, "HUP");
    fixture.let_polls_pass(5);
    assert!(fixture.is_listening());
    assert_eq!(fixture.count_posts("No longer"), 0);
}

#[test]
fn a_last_post_that_did_not_arrive_is_not_taken_as_told() {
    let fixture = WatchFixture::with(&[]);
    for is_refused in [true, false] {
        let mut held = standby(&fixture);
        wait_for_line(&mut held, "phone: listening");
        fixture.wait_for_post("Watching");
        fixture.phone.workspace().forbidden_words = is_refused.then_some("No longer");
        finish(held).ok();
    }
    assert!(fixture.rings_with("No longer listening"));
    assert_eq!(fixture.count_posts("Listening again"), 0);
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_standby_whose_token_command_fails_does_not_run_it_in_a_loop() {
    let fixture = WatchFixture::watched(&[]);
    fixture.scratch().script("vault", r#"echo asked >> "$HOME/asked"; exit 1"#);
    let mut config = fixture.scratch().read_json("home/.claude/afk/slack.json");
    config["token_command"] = ["vault"].into();
    fixture.scratch().write("home/.claude/afk/slack.json", config.to_string());
    let mut held = standby(&fixture);
    wait_for_line(&mut held, "phone:");
    fixture.let_polls_pass(20);
    assert_eq!(fixture.scratch().read("home/asked"), "asked\n");
    finish(held).ok();
}

#[test]
fn as_an_mcp_server_it_has_no_tools_and_prints_nothing_else() {
    let mut fixture = WatchFixture::with(&[]);
    let mut server = spawn(&mut fixture.scratch().command(&["msg", "watch", "--standby", "--mcp"]));
    for method in ["server/discover", "initialize", "tools/list"] {
        writeln!(server.stdin.as_ref().unwrap(), "{}\nnot json", json!({"id": 1, "method": method})).unwrap();
    }
    fixture.posts(1);
    server.stdin.take();
    let responses: Vec<Value> = finish(server).ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [unknown, greeting, tools] = &responses[..] else { panic!("{responses:?}") };
    assert_eq!((&unknown["error"]["code"], &tools["result"]), (&json!(-32601), &json!({"tools": []})));
    assert_eq!(greeting["result"]["serverInfo"]["name"], "afkswitch");
}

#[test]
#[cfg_attr(windows, ignore = "Windows is kept awake by a system call, not by a program")]
fn the_machine_is_kept_awake_only_while_it_is_watched() {
    for (setting, expected) in [(true, "held\n"), (false, "")] {
        let mut fixture = WatchFixture::with(&[]);
        for program in ["systemd-inhibit", "caffeinate"] {
            fixture.scratch().script(program, r#"echo held >> "$HOME/awake"; echo $$ > "$HOME/pid"; read -r line"#);
        }
        fixture.scratch().write("home/awake", "");
        let config = json!({"transport": "slack", "keep_awake": setting});
        fixture.scratch().write("home/.afkswitch/messaging.json", config.to_string());
        let held = standby(&fixture);
        fixture.posts(1);
        assert_eq!(fixture.scratch().read("home/awake"), expected);
        fixture.scratch().run(&["back", "-q"]).ok();
        let is_held = r#"read -r pid < "$HOME/pid" && kill -0 "$pid""#;
        until("it lets go", || run(&mut fixture.scratch().program("/bin/sh", &["-c", is_held]), "").code != Some(0));
        finish(held).ok();
    }
}

#[test]
fn with_a_locked_vault_a_session_asks_and_hears_through_the_watch() {
    let mut fixture = WatchFixture::watched(&[("api", Claude)]);
    fixture.sessions.scratch.set("SLACK_BOT_TOKEN", "");
    let asked = fixture.msg("api", &["ask", "Drop it?", "--default", "no", "--timeout", "0"]);
    says(&asked, "problem", &["the watch will send the post"]);
    fixture.wait_for_post("Q1: Drop it?");
    fixture.reply("Drop it?", "yes");
    assert_eq!(fixture.read("api"), ["yes -> Drop it?"]);
    assert!(!fixture.phone.calls(HISTORY).is_empty());
}
