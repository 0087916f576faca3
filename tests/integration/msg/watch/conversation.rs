//! A yes must reach only what it was for, and a no must not be lost.

use std::process::Stdio;

use serde_json::{Value, json};

use super::{WatchFixture, now};
use crate::msg::{says, verdicts};
use crate::support::records::Dialect::{Claude, Codex};
use crate::support::slack::{POST, REACT};
use crate::support::turns::{EARLIER, Turns};
use crate::support::{finish, has, spawn, until};

const WAKE: &str = "The human's phone has a message for this session: run `afkswitch msg wait --timeout 0` in the foreground to read it.";

#[test]
fn a_yes_written_while_the_model_was_ending_on_a_question_is_marked_and_the_question_is_posted() {
    let mut fixture = WatchFixture::watched(&[("api", Claude)]);
    fixture.work("api", "busy", "make");
    fixture.phone.say("api: yes go ahead");
    until("it is stored", || fixture.is_rung("api"));
    fixture.kill();
    let ending = |turns: Turns| turns.at(&now()).result("0", "", false).finish("Built. Shall I drop the table?");
    fixture.step("api", "busy", |turns| ending(turns).woken("task_notification", WAKE));
    let answer = fixture.msg("api", &["wait", "--timeout", "0"]);
    assert_eq!(verdicts(&answer), ["yes go ahead (before_question)"]);
    says(&answer, "next", &["before_question does not answer"]);
    fixture.start();
    assert_eq!(fixture.posts(1), ["! api Q1: Shall I drop the table?\n\nBuilt. Shall I drop the table?"]);
}

#[test]
fn a_message_for_a_session_that_is_not_there_reaches_no_other() {
    let mut fixture = WatchFixture::watched(&[("api", Claude), ("web", Claude)]);
    fixture.finish("api", "Drop the table?");
    fixture.posts(1);
    fixture.kill();
    for typed in ["web: yes", "Web:yes", "wbe q1: yes"] {
        fixture.phone.say(typed);
        assert_eq!(verdicts(&fixture.msg("api", &["wait", "--timeout", "0"])), [""; 0]);
        has(&fixture.phone.posts(None).pop().unwrap(), &["Not sent: no session called"]);
    }
    fixture.phone.say("note: only after the backup");
    fixture.phone.say("api 👍");
    let replies = fixture.msg("api", &["wait", "--timeout", "0"])["replies"].take();
    assert_eq!([&replies[0]["text"], &replies[1]["text"]], ["note: only after the backup", "api :+1:"]);
    assert!(!fixture.scratch().run(&["back"]).ok().contains("yes"), "the phone has been told of these");
}

#[test]
#[cfg_attr(windows, ignore = "it needs a link")]
fn a_number_that_an_ended_session_and_its_successor_both_have_open_is_not_guessed() {
    let mut fixture = WatchFixture::watched(&[("api", Claude)]);
    fixture.finish("api", "Drop the table?");
    fixture.posts(1);
    fixture.step("api", "ended", Turns::exit);
    fixture.sessions.add_in("api", "new", "idle", Turns::new(Claude));
    fixture.scratch().link("api", "new");
    fixture.finish("new", "Rename the column?");
    fixture.posts(1);
    fixture.phone.say("api: q1 yes");
    has(&fixture.posts(1).concat(), &["Not sent", "Reply to the post that you mean"]);
    fixture.reply("Rename the column?", "yes");
    assert_eq!(fixture.read("new"), ["yes -> Rename the column?"]);
}

#[test]
fn a_reply_that_is_edited_in_slack_before_the_agent_reads_it_is_handed_over_as_edited() {
    let mut fixture = WatchFixture::watched(&[("api", Claude), ("web", Claude)]);
    fixture.finish("api", "Drop the table?");
    fixture.finish("web", "Ship it?");
    fixture.posts(2);
    fixture.reply("Drop the table?", "yes");
    fixture.phone.say("web: yes");
    until("both are stored", || fixture.is_rung("api") && fixture.is_rung("web"));
    fixture.phone.edit("yes", "no");
    fixture.phone.edit("web: yes", "web: not yet");
    assert_eq!([fixture.read("api"), fixture.read("web")], [["no -> Drop the table?"], ["not yet -> Ship it?"]]);
}

#[test]
fn a_yes_typed_in_an_android_notification_does_not_go_to_the_session_that_posted_last() {
    let mut fixture = WatchFixture::on_telegram(&[("api", Claude), ("web", Claude)]);
    for (round, typed) in ["yes", "q2 yes"].into_iter().enumerate() {
        fixture.finish("api", &format!("Drop table {round}?"));
        fixture.shown(&format!("Drop table {round}?"));
        fixture.finish("web", &format!("Page {round} is done."));
        fixture.phone.quote(&fixture.shown(&format!("Page {round}")), typed);
        fixture.shown("Not sent");
    }
    assert_eq!(fixture.read("api"), ["q2 yes -> Drop table 1?"]);
    assert!(!fixture.is_rung("web"));
    fixture.phone.quote(&fixture.phone.post("Page 1"), "thanks");
    until("it is stored", || fixture.is_rung("web"));
    says(&fixture.msg("web", &["wait", "--timeout", "0"])["replies"][0], "replying_to", &["web: Page 1 is done."]);
}

#[test]
fn a_stop_that_is_printed_to_the_null_device_stays_unread() {
    let mut fixture = WatchFixture::watched(&[("api", Claude)]);
    fixture.phone.say("api: stop");
    has(&fixture.posts(1).concat(), &["told to stop", "at its next step"]);
    assert!(fixture.msg_command("api", &["send", "Still going."]).stdout(Stdio::null()).status().unwrap().success());
    fixture.let_polls_pass(3);
    assert_eq!(fixture.phone.calls(REACT).len(), 0);
    assert_eq!(fixture.read("api"), ["stop"]);
}

#[test]
fn what_does_not_fit_in_one_output_stays_unread() {
    let fixture = WatchFixture::watched(&[("api", Claude)]);
    let log = "\"é\" failed,\n".repeat(3000) + "The end.";
    fixture.phone.say(&format!("api: {log}"));
    fixture.phone.say("api: so do NOT migrate");
    fixture.let_polls_pass(3);
    let mut heard = String::new();
    loop {
        until("it is woken for the rest", || fixture.is_rung("api"));
        let answer = fixture.msg("api", &["wait", "--timeout", "0"]);
        assert!(answer.to_string().len() < 20_000);
        heard.extend(answer["replies"].as_array().unwrap().iter().map(|reply| reply["text"].as_str().unwrap()));
        if answer["unread"].is_null() {
            break;
        }
        says(&answer, "next", &["still unread", "before you act"]);
    }
    assert_eq!(heard, log + "so do NOT migrate");
}

#[test]
fn a_reply_that_is_printed_after_codex_has_yielded_is_printed_again() {
    let mut fixture = WatchFixture::watched(&[("api", Codex)]);
    let source = r#"await tools.exec_command({cmd: "afkswitch msg ask 'Drop it?'", yield_time_ms: 1000})"#;
    fixture.step("api", "busy", |turns| turns.at(&now()).prompt("go").script("1", source));
    let asking = spawn(&mut fixture.msg_command("api", &["ask", "Drop it?", "--timeout", "60"]));
    fixture.wait_for_post("Drop it?");
    fixture.let_polls_pass(10);
    if cfg!(windows) {
        // Codex on Windows waits this long before its first yield, whatever the call asks for.
        std::thread::sleep(std::time::Duration::from_secs(10));
    }
    fixture.reply("Drop it?", "no");
    assert!(finish(asking).json()["replies"][0]["repeat"].is_null());

    fixture.step("api", "busy", |turns| {
        turns.at(&now()).script("2", r#"await tools.exec_command({cmd: "afkswitch msg wait"})"#)
    });
    until("it is woken", || fixture.is_rung("api"));
    let again = fixture.msg("api", &["wait", "--timeout", "0"]);
    assert_eq!((verdicts(&again), &again["replies"][0]["repeat"]), (vec!["no -> Drop it?".into()], &json!(true)));
    assert_eq!(verdicts(&fixture.msg("api", &["wait", "--timeout", "0"])), [""; 0]);
}

#[test]
fn an_idle_session_is_not_woken_by_a_pause_and_hears_of_it_if_a_turn_starts() {
    let mut fixture = WatchFixture::watched(&[("api", Claude), ("web", Codex)]);
    let prompt = json!({"hook_event_name": "UserPromptSubmit", "session_id": "api", "prompt": "tick"}).to_string();
    let is_told = |fixture: &WatchFixture| fixture.scratch().hook(&["--host", "claude"], &prompt).contains(WAKE);
    for (command, is_paused) in [("pause", true), ("resume", false)] {
        fixture.phone.say(command);
        fixture.posts(1);
        assert_eq!(is_told(&fixture), is_paused);
    }
    assert!(fixture.scratch().files("home/.afkswitch/rings").is_empty());
    assert_eq!(fixture.scratch().read("home/queued"), "");
}

#[test]
#[cfg_attr(windows, ignore = "its stand-in for codex is a shell script")]
fn replies_that_arrive_together_cause_one_wake() {
    let mut fixture = WatchFixture::with(&[("api", Codex)]);
    for words in ["one", "two", "three"] {
        fixture.phone.say(&format!("api: {words}"));
    }
    fixture.start();
    until("it is woken", || !fixture.scratch().read("home/queued").is_empty());
    assert_eq!(fixture.scratch().read("home/.afkswitch/rings/api"), "1.0");
    assert_eq!(fixture.read("api"), ["one", "two", "three"]);
}

#[test]
fn a_session_that_has_ended_is_not_listed_or_resumed_and_gets_its_reply_when_it_runs_again() {
    let mut fixture = WatchFixture::watched(&[("api", Claude), ("web", Claude)]);
    let row = fixture.sessions.rows[0].clone();
    fixture.work("api", "ended", "make");
    fixture.wait_for_post("api died");
    fixture.phone.say("help");
    fixture.wait_for_post("Running: web.");
    fixture.reply("api died", "resume");
    fixture.wait_for_post("api has ended. That is kept");
    fixture.reply("api died", "use blue");
    fixture.let_polls_pass(3);
    let flag = fixture.scratch().read("home/.afkswitch/rings/api");
    fixture.sessions.list(row);
    fixture.finish("api", "Back again.");
    until("it is woken again", || fixture.scratch().read("home/.afkswitch/rings/api") != flag);
    assert_eq!(fixture.read("api"), ["resume", "use blue"]);
    assert_eq!(fixture.count_posts("Resumed"), 0);
}

#[test]
fn every_command_works_in_the_main_chat_or_says_why_not() {
    let mut fixture = WatchFixture::watched(&[("api", Claude), ("web", Claude)]);
    fixture.finish("api", "Login works.");
    fixture.posts(1);
    let mut answers = String::new();
    for command in ["!log", "end", "switch to docs", "faster", "skip", "more", "api: log", "api: status", "stop"] {
        fixture.phone.say(command);
        answers += &format!("> {command}\n{}\n", fixture.posts(1).concat());
    }
    insta::assert_snapshot!(answers);
    assert_eq!([fixture.read("api"), fixture.read("web")], [["stop"], ["stop"]]);
}

#[test]
fn a_question_that_was_open_when_the_human_left_is_posted_quietly() {
    let mut fixture = WatchFixture::with(&[]);
    let asked = Turns::new(Claude).at(EARLIER).turn("Shall I push?");
    fixture.sessions.add("api", "idle", asked.clone());
    fixture.sessions.add("answered", "idle", asked.clone().turn("Pushed."));
    fixture.sessions.add("gone", "ended", asked);
    fixture.start();
    assert_eq!(fixture.posts(2)[1..], ["api Q1: Shall I push?"]);
    fixture.start();
    fixture.reply("Shall I push?", "yes");
    assert_eq!(fixture.read("api"), ["yes -> Shall I push?"]);
    assert_eq!(fixture.posts(0), [""; 0]);
}

#[test]
fn on_slack_words_keep_their_formatting_and_can_mention_nobody() {
    let mut fixture = WatchFixture::watched(&[("api", Claude), ("busy", Claude)]);
    fixture.work("busy", "busy", "make");
    fixture.finish("api", "**Done**, <!channel>. See [the PR](https://x.example/1).\n\n```\nrm *.o *.a\n```");
    assert_eq!(fixture.posts(1), ["api: Done, &lt;!channel&gt;. See the PR (https://x.example/1).\n\nrm *.o *.a"]);
    let blocks: Value = serde_json::from_str(&fixture.phone.calls(POST).pop().unwrap().0["blocks"]).unwrap();
    let [words, code, ..] = &blocks[0]["elements"].as_array().unwrap()[..] else { panic!("{blocks}") };
    assert_eq!(words["elements"][1], json!({"type": "text", "text": "Done", "style": {"bold": true}}));
    assert_eq!(words["elements"][3], json!({"type": "link", "url": "https://x.example/1"}));
    assert_eq!(code, &json!({"type": "rich_text_preformatted", "elements": [{"type": "text", "text": "rm *.o *.a"}]}));
}

#[test]
#[cfg(unix)]
fn a_reply_that_is_edited_in_messages_before_the_agent_reads_it_is_handed_over_as_edited() {
    use crate::support::messages::{Messages, Row, Shape};

    let mut fixture = WatchFixture::over(&[("api", Claude)], |scratch| Messages::start(scratch, Shape::Doubled));
    fixture.start();
    fixture.finish("api", "Drop the table?");
    fixture.wait_for_post("Drop the table?");
    fixture.phone.mac().insert(&Row::received("yes"));
    until("it is stored", || fixture.is_rung("api"));
    fixture.phone.mac().set_on_last("text = 'no'");
    assert_eq!(fixture.read("api"), ["no -> Drop the table?"]);
}
