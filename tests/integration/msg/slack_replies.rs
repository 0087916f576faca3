//! What else people and apps put in a Slack chat, and which of it is a reply.

use serde_json::json;

use super::{Phone, gist, over_slack, says, verdicts};
use crate::support::slack::Fault::*;
use crate::support::slack::{HISTORY, HUMAN, POST, REACT, READ};
use crate::support::{finish, has, run, spawn, until};

const CONFIG: &str = "home/.claude/afk/slack.json";

#[test]
fn an_answer_outside_the_thread_is_delivered_only_if_one_session_can_be_meant() {
    let away = over_slack().opened();
    away.ask("Deploy?");
    away.phone.say("no");
    assert_eq!(verdicts(&away.look()), ["no -> Deploy?"]);
    assert_eq!(away.phone.calls(REACT).len(), 1);

    away.ask("Merge?");
    away.scratch.repository("web", "main");
    run(away.command("two", &["ask", "Restyle?", "--timeout", "0"]).current_dir(away.scratch.path("web")), "").json();
    away.phone.say("yes");
    assert_eq!(gist(&away.look()), "timeout");
    has(&away.last_post(), &["Not sent", "proj", "NAME: your words"]);
    // Typed under that hint.
    away.phone.reply(&away.phone.thread("Not sent").unwrap(), "web: yes");
    assert_eq!(gist(&away.look()), "timeout");
    assert_eq!(verdicts(&away.msg_as("two", &["wait", "--timeout", "0"])), ["yes -> Restyle?"]);
    let brief = away.scratch.run(&["back"]).ok();
    has(&brief, &["asked your phone \"Merge?\""]);
    assert!(!brief.contains("has not read"), "the phone was told that it was not sent: {brief}");
}

#[test]
fn a_second_machine_in_the_same_dm_gets_none_of_our_answers_and_gives_us_none() {
    let away = over_slack().opened();
    away.phone
        .add(json!({"user": "U0BOT", "bot_id": "B0BOT", "text": ":robot_face: theirs #abc123", "sent": "theirs"}));
    away.ask("Deploy?");
    away.phone.reply(&away.phone.thread("theirs").unwrap(), "yes, for the other machine");
    away.phone.say("yes");
    assert_eq!(verdicts(&away.look()), ["yes (ambiguous)"]);
}

#[test]
fn attachments_are_named_and_a_bare_forward_is_no_reply() {
    let away = over_slack().opened();
    away.ask("Which one?");
    let forward = json!([{"is_share": true, "ts": "1.2", "text": "yes, ship it"}]);
    let messages = [
        json!({"text": "", "attachments": forward}),
        json!({"text": "yes?", "attachments": forward}),
        json!({"subtype": "file_share", "text": "", "files": [{"mimetype": "audio/mp4"}]}),
        json!({"subtype": "file_share", "text": "this one", "files": [{"name": "shot.png"}, {"title": "Second"}]}),
    ];
    for mut message in messages {
        (message["user"], message["thread_ts"]) = (json!(HUMAN), json!(away.phone.thread("proj")));
        away.phone.add(message);
    }
    let answer = away.look();
    let seen: Vec<_> =
        answer["replies"].as_array().unwrap().iter().map(|it| json!([it["answers"], it["attachments"]])).collect();
    assert_eq!(
        json!(seen),
        json!([[null, ["forwarded message"]], [null, ["audio/mp4"]], ["Which one?", ["shot.png", "Second"]]])
    );
}

#[test]
fn a_failed_read_at_close_or_between_pages_loses_no_reply() {
    let away = over_slack().opened();
    away.phone.write("no, wait");
    away.phone.inject(READ, &[Status500]);
    says(&away.msg(&["close"]), "problem", &["Slack"]);
    assert_eq!(gist(&away.look()), "closed | text: no, wait");

    (0..8).for_each(|n| away.phone.write(&n.to_string()));
    away.phone.inject(READ, &[None, RetryAfter(600)]);
    says(&away.look(), "problem", &["slow down"]);
    assert_eq!(verdicts(&away.look()), ["0", "1", "2", "3", "4", "5", "6", "7"]);

    away.phone.write("late");
    away.phone.inject(HISTORY, &[Status500]);
    has(&away.scratch.run(&["back"]).ok(), &["could not look for your replies", "Slack"]);
    has(&away.scratch.run(&["brief"]).ok(), &["your reply \"late\""]);
}

#[test]
fn the_return_finds_a_first_post_that_is_in_doubt_and_the_reply_to_it() {
    let away = over_slack();
    away.phone.inject(POST, &[HangUpAfter]);
    assert_eq!(gist(&away.msg(&["open", "deploy"])), "queued");
    away.phone.write("NO");
    has(&away.scratch.run(&["back"]).ok(), &["has not read your reply \"NO\""]);
}

#[test]
fn the_same_words_after_others_are_a_new_post_and_passing_errors_only_delay() {
    for fault in [RetryAfter(0), Error("team_added_to_org"), Error("org_login_required")] {
        let away = over_slack().opened();
        away.phone.inject(POST, &[fault; 3]);
        for news in ["CI is red", "CI is green", "CI is red"] {
            assert_eq!(gist(&away.msg(&["send", news])), "queued", "{fault:?}");
        }
        away.look();
        assert_eq!(away.phone.read()[1..], ["🤖 CI is red", "🤖 CI is green", "🤖 CI is red"]);
    }
}

#[test]
fn markup_cannot_change_the_command_in_a_question() {
    let away = over_slack().opened();
    away.ask("Run rm *.o *.a?");
    let blocks: serde_json::Value = serde_json::from_str(&away.phone.calls(POST)[1].0["blocks"]).unwrap();
    assert_eq!(blocks[0]["elements"][0]["elements"][2], json!({"type": "text", "text": " Run rm *.o *.a?"}));
}

#[test]
fn a_name_for_an_id_or_a_channel_that_cannot_be_read_is_refused_before_any_post() {
    let away = over_slack();
    let config = away.scratch.read(CONFIG);
    for name in ["@someone", "@will", "ursula", "Wolfgang123", "U"] {
        away.scratch.write(CONFIG, config.replace(HUMAN, name));
        says(&away.msg(&["send", "hi"]), "message", &["`user_id`", "member ID"]);
    }
    away.scratch.write(CONFIG, config.replace("D0BOT", "C0TEAM"));
    assert_eq!(gist(&away.msg(&["send", "hi"])), "error: missing_scope");
    assert_eq!(away.phone.calls(POST).len(), 0);
}

#[test]
fn the_proxy_for_https_comes_before_a_socks_one() {
    let away = over_slack();
    let (asked, requests) = std::sync::mpsc::channel();
    let proxy = crate::support::http::serve(move |request| asked.send(request.path).ok().map(|()| String::new()));
    away.scratch.write(CONFIG, away.scratch.read(CONFIG).replace(&away.phone.url, "https://localhost:1/api"));
    let send = |no_proxy: &str| {
        let mut command = away.command(no_proxy, &["send", "hi"]);
        run(
            command.envs([("https_proxy", &*proxy), ("ALL_PROXY", "socks5://127.0.0.1:1"), ("NO_PROXY", no_proxy)]),
            "",
        )
        .json();
        requests.try_iter().last()
    };
    assert_eq!([send("example.invalid"), send("localhost")], [Some("localhost:1".into()), Option::None]);
}

#[test]
fn setup_hears_an_answer_typed_in_the_dm() {
    let away = over_slack();
    away.phone.say("from before the test");
    let mut setup = spawn(&mut away.scratch.command(&["msg", "setup", "slack"]));
    until("the second read", || away.phone.calls(HISTORY).len() > 1);
    assert_eq!(setup.try_wait().unwrap(), Option::None);
    away.phone.say("got it");
    has(&finish(setup).ok(), &["Got your reply"]);
}
