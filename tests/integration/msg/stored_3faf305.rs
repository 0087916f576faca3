//! An absence that the release 3faf305 began goes on under this binary. Each file in stored/3faf305/ holds the state
//! folder as that release left it, and what the phone showed then.

use std::time::SystemTime;

use serde_json::{Value, json};

use super::relay::over_slack_mcp;
use super::telegram::over_telegram;
use super::{Away, Phone, gist, over_slack, says, verdicts};
use crate::support::slack::Slack;
use crate::support::slack_mcp::DM;
use crate::support::{finish, has, run, spawn, until};

fn now_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

fn restore<P>(away: &Away<P>, fixture: &Value) {
    for (name, content) in fixture["files"].as_object().unwrap() {
        let content = content.to_string().replace("\"SCRATCH/proj\"", &json!(away.scratch.path("proj")).to_string());
        away.scratch.write(&format!("home/.afkswitch/{name}"), content);
    }
}

/// The session is paused. It has one question answered and one open, two unread replies, a held one and a queued post.
fn slack_absence() -> Away<Slack> {
    let fixture: Value = serde_json::from_str(include_str!("stored/3faf305/slack_absence.json")).unwrap();
    let away = over_slack();
    restore(&away, &fixture);
    away.phone.workspace().messages = fixture["phone"].as_array().unwrap().clone();
    away
}

#[test]
fn a_slack_thread_keeps_its_questions_replies_pause_and_queue() {
    let away = slack_absence();
    let posts_before = away.phone.read().len();
    let paused = away.look();
    assert_eq!(verdicts(&paused), ["q1 yes -> Rename it?", "pause"]);
    says(&paused, "next", &["paused"]);
    assert_eq!(away.phone.read()[posts_before..], ["🤖 Half done."]);

    away.phone.reply(&away.phone.thread("Rename it?").unwrap(), "resume");
    assert_eq!(verdicts(&away.look()), ["resume", "use sqlite -> Drop the table?"]);
    assert_eq!(away.ask("Next?")["question"], 3);
}

#[test]
fn a_new_watch_does_not_greet_again_and_hears_the_main_chat() {
    let away = slack_absence();
    let watch = spawn(&mut away.scratch.command(&["msg", "watch"]));
    away.phone.say("proj: and the docs");
    until("the queued post goes out", || away.phone.read().contains(&"🤖 Half done.".into()));
    until("the reply is held", || away.last_post().contains("proj: Held until"));
    assert_eq!(away.phone.read().iter().filter(|post| post.contains("Watching")).count(), 1);
    has(&away.scratch.run(&["back"]).ok(), &["\"q1 yes\"", "\"use sqlite\"", "\"and the docs\""]);
    finish(watch).ok();
}

#[test]
fn what_telegrams_inbox_holds_is_delivered_once() {
    let mut fixture: Value = serde_json::from_str(include_str!("stored/3faf305/telegram_absence.json")).unwrap();
    // The inbox keeps a message for seven days from its `serial`, so these are dated to today.
    let inbox = &mut fixture["files"]["telegram/7000000001.json"];
    let serial = now_millis();
    for arrival in inbox["arrivals"].as_array_mut().unwrap() {
        arrival["serial"] = json!(serial);
    }
    inbox["serial"] = json!(serial);
    let away = over_telegram(true);
    restore(&away, &fixture);
    away.phone.cloud().messages = fixture["phone"]["messages"].as_array().unwrap().clone();
    away.phone.cloud().topics = serde_json::from_value(fixture["phone"]["topics"].take()).unwrap();

    assert_eq!(verdicts(&away.look()), ["one moment -> The table?", "drop -> The table?"]);
    assert_eq!(gist(&away.look()), "timeout");
    assert_eq!(away.phone.post("The table?")["reply_markup"]["inline_keyboard"], json!([]));
}

#[test]
#[cfg_attr(windows, ignore = "its stand-in needs sh")]
fn a_tool_call_that_the_model_still_owes_counts_once_it_is_made() {
    let mut fixture: Value = serde_json::from_str(include_str!("stored/3faf305/slack_mcp_absence.json")).unwrap();
    // A call that was asked for minutes ago counts as abandoned, so this one is dated to now.
    let pending = &mut fixture["files"]["threads/7692c3ad3540bb80.call"];
    pending["asked_at"] = json!(now_millis());
    let call = pending["call"].clone();
    let away = over_slack_mcp();
    restore(&away, &fixture);
    let thread = fixture["files"]["threads/7692c3ad3540bb80.json"]["thread"].clone();
    let sent_at = format!("{}.999999", &thread["stay"]["first_post"].as_str().unwrap()[..10]);
    let result = json!({"message_context": {"message_ts": sent_at, "channel_id": DM}});
    away.phone.record("one", &call, Ok(result.to_string()));

    let mut wait = away.scratch.command(&["msg", "wait", "--timeout", "0"]);
    let answer = run(wait.env("CLAUDE_CODE_SESSION_ID", "one"), "").json();
    assert_eq!((&answer["question"], &answer["call"]["tool"]), (&json!(1), &json!("slack_read_thread")));
    has(&away.scratch.run(&["back"]).ok(), &["asked your phone \"Deploy?\""]);
}
