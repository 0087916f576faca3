//! How a watch gets started, what the hosts need for it, and the hook that wakes a session.

use serde_json::{Value, json};

use super::{HOW, Night, RING};
use crate::support::records::Dialect::Claude;
use crate::support::{AFKSWITCH, HOOK, Ran, Reply, Scratch, finish, has, run, spawn, until};

const START: &str = "start `afkswitch msg watch`";
const MESSAGING: &str = "home/.afkswitch/messaging.json";
const SETTINGS: &str = "home/.claude/settings.json";
const RULES: &str = "home/.codex/rules/afkswitch.rules";

/// As the release without a watch in its rules, or a ring in its hooks, left a machine.
fn set_up_before() -> Night {
    let night = Night::with(&[("api", Claude)]);
    let (scratch, verbs) = (night.scratch(), ["open", "send", "ask", "wait", "close"]);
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
    night
}

#[test]
fn an_earlier_setup_is_told_the_one_command_and_nothing_is_allowed_without_a_yes() {
    let night = set_up_before();
    let scratch = night.scratch();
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
    let mut night = set_up_before();
    night.scratch().run(&["msg", "allow", "--yes"]).ok();
    let asks = |night: &Night| {
        let next = night.msg("api", &["send", "a milestone"])["next"].take();
        [&*night.scratch().slash("afk", "").context, next.as_str().unwrap()].map(|told| told.contains(START))
    };
    assert_eq!(asks(&night), [true; 2]);
    let typed = night.scratch().slash("afk", "");
    has(&typed.message, &["will start the watch"]);
    assert!(!typed.message.contains("Nobody is listening"));
    let prompt = json!({"hook_event_name": "UserPromptSubmit", "prompt": "$afk"}).to_string();
    let codex = Reply::parse(&run(&mut night.scratch().command(&["slash", "--host", "codex"]), prompt).ok());
    has(&codex.context, &[START, "exec_command"]);

    night.scratch().write(MESSAGING, r#"{"transport": "slack", "watch": false}"#);
    assert_eq!(asks(&night), [false; 2]);
    has(&night.scratch().slash("afk", "").message, &["Nobody is listening", "afkswitch msg watch"]);
    night.scratch().write(MESSAGING, r#"{"transport": "slack", "watch": "never"}"#);
    assert_eq!(asks(&night), [false; 2]);
    has(&night.scratch().run(&["afk"]).ok(), &["`watch`", "true or false"]);
    night.scratch().write(MESSAGING, r#"{"transport": "slack"}"#);
    night.sessions.scratch.set("CLAUDE_CODE_SESSION_ATTENDED", "0");
    assert_eq!(asks(&night), [false; 2]);
    night.sessions.scratch.env.remove("CLAUDE_CODE_SESSION_ATTENDED");

    night.start();
    until("it listens", || night.scratch().run(&["status", "--json"]).json()["listening"] == true);
    assert_eq!(asks(&night), [false; 2]);
    has(&night.scratch().run(&["afk"]).ok(), &["The watch is listening to your phone over slack."]);
    has(&night.scratch().run(&["doctor"]).stdout, &["ok      msg: the watch is listening"]);
    has(night.msg("api", &["wait", "--timeout", "0"])["next"].as_str().unwrap(), &["a reply will wake you"]);
    has(&night.scratch().run(&["afk", "--watch"]).ok(), &["The watch is listening"]);
}

#[test]
fn while_the_human_is_present_a_terminals_watch_waits_and_a_sessions_ends() {
    let mut night = Night::with(&[]);
    night.scratch().run(&["back", "-q"]).ok();
    let late = run(night.scratch().command(&["msg", "watch"]).env("CODEX_THREAD_ID", "own"), "").ok();
    assert_eq!(late, "The human is present, so there is nothing to watch.\n");
    night.start();
    until("it waits", || night.scratch().run(&["status", "--json"]).json()["listening"] == true);
    assert_eq!(night.phone.posts(None), [""; 0]);
    night.scratch().run(&["afk", "-q"]).ok();
    assert_eq!(night.posts(1), [format!("Watching. No session is running. {HOW}")]);
    assert_eq!(night.back()[0], "You are not marked away. Watching starts when you leave.");
    has(&Scratch::new().run(&["afk", "--watch"]).failed(), &["Away since", "msg setup"]);
}

#[test]
fn the_ring_hook_wakes_only_for_its_own_unread_reply_and_is_otherwise_silent() {
    let night = Night::with(&[]);
    let scratch = night.scratch();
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
