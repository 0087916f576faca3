//! `msg setup`, the allow rules, and the ways in from a typed command.

use serde_json::json;

use super::{Phone, gist, over_imessage, over_slack, says};
use crate::support::messages::{HANDLE, Shape};
use crate::support::slack::{BOT_TOKEN, HUMAN, Slack};
use crate::support::{AFKSWITCH, Scratch, finish, has, spawn, until};

const CONFIG: &str = "home/.claude/afk/slack.json";
const SETTINGS: &str = "home/.claude/settings.json";

fn set_up(scratch: &Scratch, phone: &impl Phone, arguments: &[&str]) -> String {
    let before = phone.read().len();
    let mut setup = spawn(&mut scratch.command(&[&["msg", "setup"], arguments].concat()));
    until("the test is posted", || phone.read().len() > before || setup.try_wait().unwrap().is_some());
    phone.write("got it");
    finish(setup).ok()
}

#[test]
fn setup_promises_nothing_of_sessions_while_no_host_has_afkswitch() {
    let (mut scratch, slack) = (Scratch::new(), Slack::start());
    scratch.write(CONFIG, json!({"api_url": slack.url}).to_string());
    scratch.set("SLACK_BOT_TOKEN", BOT_TOKEN);
    let arguments = ["slack", "--user-id", HUMAN, "--allow"];
    has(&set_up(&scratch, &slack, &arguments), &["no host has afkswitch yet"]);
    scratch.run(&["install", "--host", "claude"]).ok();
    has(&set_up(&scratch, &slack, &arguments), &["Done. Type /afk when you leave"]);
}

#[test]
fn slack_goes_from_nothing_to_a_reply_and_rules_need_a_yes() {
    let (scratch, slack) = (Scratch::new(), Slack::start());
    scratch.link(AFKSWITCH, "bin/afkswitch");
    has(
        &scratch.run(&["msg", "setup", "slack"]).failed(),
        &["From a manifest", "im:history", "--token-command", "no Slack token"],
    );
    assert!(scratch.files("home").is_empty());

    scratch.write(CONFIG, json!({"api_url": slack.url}).to_string());
    let theirs = "{\n  \"permissions\": {\n    \"allow\": [\n      \"Read\"\n    ]\n  },\n  \"env\": {}\n}\n";
    scratch.write(SETTINGS, theirs);
    scratch.run(&["install", "--host", "claude", "--host", "codex"]).ok();
    scratch.script("secret", &format!("echo {BOT_TOKEN}"));
    let token = ["slack", "--token-command", r#"secret "my slack""#];
    has(&scratch.run(&[&["msg", "setup"], &token[..]].concat()).failed(), &["--user-id"]);
    let printed = set_up(&scratch, &slack, &[&token[..], &["--user-id", HUMAN]].concat());
    has(
        &printed,
        &[
            "https://acme.slack.com/archives/D0BOT/p",
            "Got your reply",
            "Bash(afkswitch msg open *)",
            "Not added",
            "prefix_rule",
            "Not added",
        ],
    );
    assert_eq!(
        scratch.read_json(CONFIG),
        json!({"api_url": slack.url, "token_command": ["secret", "my slack"], "user_id": HUMAN, "channel_id": "D0BOT", "workspace_host": "acme.slack.com"})
    );
    assert_eq!((scratch.read(SETTINGS), scratch.files("home/.codex/rules").len()), (theirs.into(), 0));
    has(
        &scratch.run(&["doctor"]).failed(),
        &["slack is set up", "BROKEN  msg: Claude Code lacks the allow rules", "msg allow", "Codex lacks"],
    );

    assert!(!set_up(&scratch, &slack, &["slack", "--allow"]).contains(BOT_TOKEN));
    let allowed = scratch.read_json(SETTINGS)["permissions"]["allow"].to_string();
    has(&allowed, &["Read", "msg open", "msg send", "msg ask", "msg wait", "msg close"]);
    assert_eq!(allowed.matches("Bash").count(), 6);
    let calls = slack.workspace().calls.len();
    assert!(!scratch.run(&["doctor"]).stdout.contains("lacks"));
    assert_eq!(slack.workspace().calls.len(), calls, "doctor used the network");
    scratch.script("secret", "exit 1");
    has(&scratch.run(&["doctor"]).failed(), &["BROKEN  msg: `token_command`"]);

    scratch.run(&["uninstall"]).ok();
    assert_eq!((scratch.read(SETTINGS), scratch.files("home/.codex/rules").len()), (theirs.into(), 0));
    has(&scratch.run(&["install"]).ok(), &["Warning: Claude Code lacks the allow rules", "msg allow"]);
}

#[test]
fn a_config_of_wickdninja_afk_is_moved_to_the_bots_dm() {
    let away = over_slack();
    away.scratch.write(CONFIG, away.scratch.read(CONFIG).replace("D0BOT", "D0SELF"));
    says(&away.msg(&["send", "hi"]), "message", &["channel_not_found", "msg setup slack"]);
    set_up(&away.scratch, &away.phone, &["slack"]);
    assert_eq!(gist(&away.msg(&["send", "hi"])), "sent");
}

#[test]
#[cfg_attr(windows, ignore = "its stand-in needs sh")]
fn imessage_setup_takes_a_handle_as_typed_and_needs_a_reply() {
    let away = over_imessage(Shape::Doubled);
    for file in ["home/.claude/afk/imessage.json", "home/.afkswitch/messaging.json"] {
        std::fs::remove_file(away.scratch.path(file)).unwrap();
    }
    let silent =
        away.scratch.run(&["msg", "setup", "iMessage", "--handle", "+1 (555) 010-0123", "--timeout", "2"]).failed();
    has(&silent, &["Sent a test", "Waiting for your reply", "nothing was saved", "--other-handle"]);
    assert!(!away.scratch.path("home/.claude/afk/imessage.json").exists());
    assert!(!away.scratch.slash("afk", "").context.contains("msg ask"));
    set_up(
        &away.scratch,
        &away.phone,
        &["imessage", "--handle", "+1 (555) 010-0123", "--other-handle", "Me@example.com"],
    );
    assert_eq!(
        away.scratch.read_json("home/.claude/afk/imessage.json"),
        json!({"handle": HANDLE, "other_handles": ["me@example.com"], "service": "iMessage"})
    );
    has(&away.scratch.slash("afk", "").context, &["afkswitch msg ask"]);
    for (name, arguments) in
        [("loop", "/afk"), ("loop", "/afk --transport=imessage x"), ("afk", "--transport=iMessage")]
    {
        has(&away.scratch.slash(name, arguments).context, &["msg open --transport imessage"]);
    }
}

#[test]
fn a_task_reaches_this_session_and_not_the_shared_note() {
    let away = over_slack();
    away.scratch.run(&["afk", "dinner", "-q"]).ok();
    let before = away.scratch.state();
    for (name, arguments) in [("afk", "--transport=slack fix \"it\""), ("loop", "/afk fix \"it\"")] {
        let reply = away.scratch.slash(name, arguments);
        has(
            &reply.context,
            &[
                "context: \"dinner\"",
                "\n\n",
                r#"your task: "fix \"it\"""#,
                "msg open --transport slack",
                "explicit yes",
            ],
        );
        has(&reply.message, &["Already away", "open a thread over slack"]);
        assert_eq!(away.scratch.state(), before);
    }
    assert!(away.phone.workspace().calls.is_empty(), "slash used the network");
}

#[test]
fn with_nothing_set_up_the_error_names_every_transport() {
    let scratch = Scratch::new();
    scratch.run(&["afk", "-q"]).ok();
    for command in [&["msg", "send", "hi"][..], &["msg", "watch"]] {
        has(&scratch.run(command).failed(), &["no phone is set up", "msg setup NAME", "slack", "telegram"]);
    }
}
