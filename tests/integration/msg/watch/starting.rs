//! How a watch gets started, what the hosts need for it, and the hook that wakes a session.

use serde_json::{Value, json};

use super::{HOW, RING, WatchFixture};
use crate::support::records::Dialect::Claude;
use crate::support::{AFKSWITCH, HOOK, Ran, Reply, Scratch, finish, has, run, spawn, until};

const START: &str = "start `afkswitch msg watch`";
const MESSAGING: &str = "home/.afkswitch/messaging.json";
const SETTINGS: &str = "home/.claude/settings.json";
const RULES: &str = "home/.codex/rules/afkswitch.rules";

/// As the release without a watch in its rules, or a ring in its hooks, left a machine.
fn set_up_before() -> WatchFixture {
    let fixture = WatchFixture::with(&[("api", Claude)]);
    let (scratch, verbs) = (fixture.scratch(), ["open", "send", "ask", "wait", "close"]);
    scratch.link(AFKSWITCH, "bin/afkswitch");
    scratch.link(HOOK, "bin/presence-hook");
    std::fs::remove_file(scratch.path(MESSAGING)).unwrap();
    scratch.run(&["install", "--host", "claude", "--host", "codex"]).ok();
    scratch.write(MESSAGING, r#"{"transport": "slack"}"#);
    let commands = verbs.map(|verb| format!("afkswitch msg {verb} *"));
    let allow = commands.each_ref().map(|command| format!("Bash({command})"));
    scratch.write(
        SETTINGS,
        json!({"permissions": {"allow": allow}, "sandbox": {"excludedCommands": commands}}).to_string(),
    );
    let comment = "# Written by `afkswitch msg setup`. `afkswitch uninstall` removes this file.";
    scratch.write(
        RULES,
        format!("{comment}\nprefix_rule(pattern=[\"afkswitch\", \"msg\", {verbs:?}], decision=\"allow\")\n"),
    );
    fixture
}

#[test]
fn an_earlier_setup_is_told_the_one_command_and_nothing_is_allowed_without_a_yes() {
    let fixture = set_up_before();
    let scratch = fixture.scratch();
    let typed = scratch.slash("afk", "");
    assert!(!typed.context.contains(START), "the model would stall at a dialog");
    for told in [typed.message, scratch.run(&["afk"]).ok(), scratch.run(&["doctor"]).failed()] {
        println!("{told}");
        has(&told, &["Claude Code lacks", "`afkswitch msg allow`", "Codex lacks", "wakes a session"]);
    }

    let before = [SETTINGS, RULES].map(|file| scratch.read(file));
    let piped = run(&mut scratch.command(&["msg", "allow"]), "y\ny\n").failed();
    println!("{piped}");
    has(&piped, &["Updated the hooks", "Bash(afkswitch msg watch *)", "Not added", "msg allow --yes"]);
    assert_eq!([SETTINGS, RULES].map(|file| scratch.read(file)), before);
    has(&scratch.run(&["msg", "allow", "--yes"]).ok(), &["Added.", "Added.", "Every host has"]);
    assert_eq!([SETTINGS, RULES].map(|file| scratch.read(file).matches("watch").count() > 0), [true; 2]);
    assert_eq!(scratch.run(&["msg", "allow"]).ok(), "Every host has what messaging needs.\n");
    assert!(!scratch.run(&["afk"]).ok().contains("lacks") && !scratch.run(&["doctor"]).stdout.contains("lacks"));
    scratch.run(&["install", "--host", "copilot"]).ok();
    let told = scratch.run(&["msg", "allow"]).ok();
    has(&told, &["Copilot CLI has no rule", "--allow-tool 'shell(afkswitch)'", "Every other host has"]);
    has(&Scratch::new().run(&["msg", "allow"]).failed(), &["no phone is set up", "msg setup"]);
}

#[test]
fn a_typed_afk_and_next_ask_for_a_watch_only_where_one_is_wanted_and_none_runs() {
    let mut fixture = set_up_before();
    fixture.scratch().run(&["msg", "allow", "--yes"]).ok();
    let asks = |fixture: &WatchFixture| {
        let next = fixture.msg("api", &["send", "a milestone"])["next"].take();
        [&*fixture.scratch().slash("afk", "").context, next.as_str().unwrap()].map(|told| told.contains(START))
    };
    assert_eq!(asks(&fixture), [true; 2]);
    let typed = fixture.scratch().slash("afk", "");
    has(&typed.message, &["will start the watch"]);
    assert!(!typed.message.contains("Nobody is listening"));
    let prompt = json!({"hook_event_name": "UserPromptSubmit", "prompt": "$afk"}).to_string();
    let codex = Reply::parse(&run(&mut fixture.scratch().command(&["slash", "--host", "codex"]), prompt).ok());
    has(&codex.context, &[START, "exec_command"]);

    fixture.scratch().write(MESSAGING, r#"{"transport": "slack", "watch": false}"#);
    assert_eq!(asks(&fixture), [false; 2]);
    has(&fixture.scratch().slash("afk", "").message, &["Nobody is listening", "afkswitch msg watch"]);
    fixture.scratch().write(MESSAGING, r#"{"transport": "slack", "watch": "never"}"#);
    assert_eq!(asks(&fixture), [false; 2]);
    has(&fixture.scratch().run(&["afk"]).ok(), &["`watch`", "true or false"]);
    fixture.scratch().write(MESSAGING, r#"{"transport": "slack"}"#);
    fixture.sessions.scratch.set("CLAUDE_CODE_SESSION_ATTENDED", "0");
    assert_eq!(asks(&fixture), [false; 2]);
    fixture.sessions.scratch.env.remove("CLAUDE_CODE_SESSION_ATTENDED");

    fixture.start();
    until("it listens", || fixture.scratch().run(&["status", "--json"]).json()["listening"] == true);
    assert_eq!(asks(&fixture), [false; 2]);
    has(&fixture.scratch().run(&["afk"]).ok(), &["The watch is listening to your phone over slack."]);
    has(&fixture.scratch().run(&["doctor"]).stdout, &["ok      msg: the watch is listening"]);
    has(fixture.msg("api", &["wait", "--timeout", "0"])["next"].as_str().unwrap(), &["a reply will wake you"]);
    has(&fixture.scratch().run(&["afk", "--watch"]).ok(), &["The watch is listening"]);
}

#[test]
fn while_the_human_is_present_a_terminals_watch_waits_and_a_sessions_ends() {
    let mut fixture = WatchFixture::with(&[]);
    fixture.scratch().run(&["back", "-q"]).ok();
    let late = run(fixture.scratch().command(&["msg", "watch"]).env("CODEX_THREAD_ID", "own"), "").ok();
    assert_eq!(late, "The human is present, so there is nothing to watch.\n");
    fixture.start();
    until("it waits", || fixture.scratch().run(&["status", "--json"]).json()["listening"] == true);
    assert_eq!(fixture.phone.posts(None), [""; 0]);
    fixture.scratch().run(&["afk", "-q"]).ok();
    has(&fixture.posts(1)[0], &["Watching. No session is running.", HOW, "sleeps or loses power", "send status."]);
    assert_eq!(fixture.back()[0], "You are not marked away. Watching starts when you leave.");
    has(&Scratch::new().run(&["afk", "--watch"]).failed(), &["Away since", "msg setup"]);
}

#[test]
fn the_ring_hook_wakes_only_for_its_own_unread_reply_and_is_otherwise_silent() {
    let fixture = WatchFixture::with(&[]);
    let scratch = fixture.scratch();
    let ring = |payload: &str| run(&mut scratch.command(&["msg", "ring", "--host", "claude"]), payload);
    let changed = |id: Value, file: &str| {
        let file = scratch.path(&format!("home/.afkswitch/rings/{file}"));
        json!({"hook_event_name": "FileChanged", "session_id": id, "file_path": file}).to_string()
    };
    let started = |id: &str| json!({"hook_event_name": "SessionStart", "session_id": id}).to_string();
    let watched: Value = serde_json::from_str(&ring(&started("own")).ok()).unwrap();
    assert_eq!(watched["hookSpecificOutput"]["watchPaths"], json!([scratch.write("home/.afkswitch/rings/own", "1.0")]));
    scratch.write("home/.afkswitch/rings/read", "");
    let (own, before) = (changed(json!("own"), "own"), scratch.files("home"));
    let Ran { code, stdout, stderr } = ring(&own);
    assert_eq!((code, &*stdout, stderr.contains(RING)), (Some(2), "", true));

    let others = [("read", "read"), ("own", "other"), ("other", "own"), ("../state.json", "../state.json"), ("", "")];
    let others = others.map(|(id, file)| changed(json!(id), file));
    let junk = ["", "null", "[]", "{}", "\0", &own[..40], &started("../x"), &changed(json!(7), "7")].map(String::from);
    others.iter().chain(&junk).for_each(|payload| assert_eq!(ring(payload).ok(), "", "{payload}"));
    for arguments in [&["--host", "codex"][..], &["--host", "pigeon"], &["--host"], &["--unknown"]] {
        assert_eq!(run(&mut scratch.command(&[&["msg", "ring"], arguments].concat()), &own).ok(), "");
    }
    let mut stalled = spawn(&mut scratch.command(&["msg", "ring", "--host", "claude"]));
    let _open = stalled.stdin.take();
    assert_eq!(finish(stalled).ok(), "");
    assert_eq!(scratch.files("home"), before, "the hook wrote");

    scratch.set_state("available", None, 2);
    assert_eq!(ring(&own).ok(), "");
    scratch.write("home/.afkswitch/state.json", "{");
    assert_eq!(ring(&own).ok(), "");
    std::fs::remove_file(scratch.path(MESSAGING)).unwrap();
    assert_eq!(ring(&started("own")).ok(), "");
}
