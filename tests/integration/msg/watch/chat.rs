//! From the phone to the sessions.

use serde_json::{Value, json};

use super::{HOW, RING, WatchFixture};
use crate::msg::Phone;
use crate::support::messages::{Messages, Shape};
use crate::support::records::Dialect::{Claude, Codex};
use crate::support::slack::REACT;
use crate::support::{has, until};

#[test]
fn the_main_chat_reaches_sessions_that_never_posted() {
    let mut fixture = WatchFixture::watched(&[("api", Claude), ("api-docs", Claude), ("website", Claude)]);
    let mut answer = |typed: &str| {
        fixture.phone.say(typed);
        fixture.posts(1).concat()
    };
    let help = format!("Running: api, api-docs, website. {HOW}");
    assert_eq!(answer("Help"), help);
    assert_eq!(answer("/back"), format!("Not sent: reply to a session's post, or name it. {help}"));
    assert_eq!(answer("main: go"), "Not sent: that name fits api, api-docs, website. Give more of it.");

    fixture.phone.say("Web: it's $(late)\nsecond line");
    fixture.phone.say("api: /back");
    assert_eq!([fixture.read("website"), fixture.read("api")], [["it's $(late)\nsecond line"], ["/back"]]);
    assert!(!fixture.is_rung("website") && !fixture.is_rung("api-docs"));
    until("both have a receipt", || fixture.phone.calls(REACT).len() == 2);

    fixture.finish("api", "Shall I push?");
    assert_eq!(fixture.posts(1), ["! api Q1: Shall I push?\n\nNo session is at work now."]);
    fixture.phone.say("all: yes");
    assert_eq!(fixture.posts(1), ["Sent to 3 sessions."]);
    assert_eq!(["api", "api-docs", "website"].map(|id| fixture.read(id)), [["yes"]; 3]);

    fixture.work("website", "busy", "make site");
    fixture.phone.say("status");
    has(&fixture.posts(1).concat(), &["Needs you", "api (main)", "Shall I push?", "Still running", "make site"]);
    assert_eq!(fixture.scratch().state()["status"], "afk");
}

#[test]
fn pause_reaches_a_busy_session_at_its_next_step_and_holds_all_replies() {
    let mut fixture = WatchFixture::watched(&[("api", Claude), ("web", Claude)]);
    fixture.work("api", "busy", "make");
    fixture.phone.say("pause");
    assert_eq!(fixture.posts(1), ["Paused 2 sessions."]);
    let step = json!({"hook_event_name": "PostToolBatch", "session_id": "api"}).to_string();
    has(&fixture.scratch().hook(&["--host", "claude"], &step), &[RING]);
    for id in ["api", "web"] {
        has(fixture.msg(id, &["wait", "--timeout", "0"])["next"].as_str().unwrap(), &["paused", "do no work"]);
    }
    assert_eq!(fixture.scratch().hook(&["--host", "claude"], &step), "");

    fixture.phone.say("web: use blue");
    assert_eq!(fixture.posts(1), ["web: Held until you say resume."]);
    assert!(!fixture.is_rung("web"));
    fixture.phone.say("resume");
    assert_eq!(fixture.posts(1), ["Resumed 2 sessions."]);
    assert_eq!([fixture.read("api"), fixture.read("web")], [vec!["resume"], vec!["resume", "use blue"]]);
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn codex_is_rung_once_it_is_idle_and_never_with_the_reply() {
    let mut fixture = WatchFixture::watched(&[("api", Codex), ("web", Codex)]);
    fixture.step("web", "busy", |turns| turns.prompt("go"));
    fixture.finish("api", "Done.");
    fixture.posts(1);
    fixture.phone.say("web: --help $(id)");
    fixture.reply("Done.", "more");
    let ring = |id: &str| {
        format!(
            "queue --thread={id} --message=The human's phone has a message for this session: {RING} in the foreground to read it.\n"
        )
    };
    until("the idle one is rung", || !fixture.scratch().read("home/queued").is_empty());
    fixture.let_polls_pass(3);
    assert_eq!(fixture.scratch().read("home/queued"), ring("api"));
    fixture.step("web", "idle", |turns| turns.say("Over.").over());
    fixture.posts(1);
    assert_eq!(fixture.scratch().read("home/queued"), ring("api") + &ring("web"));
}

#[test]
#[cfg_attr(windows, ignore = "its stand-in for codex is a shell script")]
fn codex_is_not_rung_as_idle_when_its_turn_began_since_the_last_look() {
    let mut fixture = WatchFixture::watched(&[("api", Codex)]);
    for round in ["one", "two", "three"] {
        fixture.finish("api", round);
        fixture.posts(1);
        fixture.work("api", "busy", "cargo test");
        fixture.reply(round, "and the docs");
        assert_eq!(fixture.read("api"), ["and the docs"]);
    }
    assert_eq!(fixture.scratch().read("home/queued"), "");
}

#[test]
fn a_reply_that_is_unread_after_a_minute_gets_one_post_that_says_why() {
    let ids = ["dialog", "ended", "idle", "long"];
    let mut fixture = WatchFixture::watched(&ids.map(|id| (id, Claude)));
    fixture.phone.say("all: news?");
    fixture.posts(1);
    fixture.kill();
    fixture.work("long", "busy", "cargo test");
    fixture.work("dialog", "waiting", "git push");
    fixture.step("ended", "ended", |turns| turns.exit());
    let first_ring = fixture.scratch().read("home/.afkswitch/rings/idle");
    for (name, bytes) in fixture.scratch().files("home/.afkswitch/threads") {
        let mut stored: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if let Some(since) = stored["thread"]["inbox"]["waiting_since"].as_i64() {
            stored["thread"]["inbox"]["waiting_since"] = json!(since - 60_000);
            fixture.scratch().write(&format!("home/.afkswitch/threads/{name}"), stored.to_string());
        }
    }
    fixture.start();
    let mut posts = fixture.posts(5);
    posts.sort();
    let reasons = [
        "it is at a dialog, which only the keyboard can answer.",
        "the session has ended. Resume it with: cd /ended && claude --resume ended",
        "it is out of reach, and did not wake.",
        "it is in a long step, and hears you after it: cargo test",
    ];
    let post = |(id, why)| format!("{id} has not read that yet: {why}\nYour reply is kept.");
    assert_eq!(posts[1..], Vec::from_iter(ids.into_iter().zip(reasons).map(post)));
    assert_ne!(fixture.scratch().read("home/.afkswitch/rings/idle"), first_ring, "it was not rung again");
    assert_eq!(fixture.phone.calls(REACT).len(), 0);
    assert_eq!(fixture.read("long"), ["news?"]);
    assert_eq!(fixture.posts(0), [""; 0]);
    assert_eq!(fixture.scratch().run(&["back"]).ok().matches("has not read your reply \"news?\"").count(), 3);
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn on_imessage_posts_name_the_session_and_plain_words_go_to_the_holder() {
    let mut fixture = WatchFixture::over(&[("api", Claude), ("web", Claude)], |it| Messages::start(it, Shape::Doubled));
    let shows = |fixture: &WatchFixture<Messages>, words: &str| {
        until(words, || fixture.phone.read().iter().any(|post| post.contains(words)));
    };
    fixture.start();
    shows(&fixture, "Watching. Running: api, web.");
    fixture.finish("web", "Dark mode is in.");
    shows(&fixture, "web: Dark mode is in.");
    fixture.phone.write("who gets this?");
    shows(&fixture, "Not sent");
    assert_eq!(fixture.msg("api", &["open", "the login"])["outcome"], "sent");
    fixture.phone.write("plain words");
    fixture.phone.write("web: by name");
    assert_eq!([fixture.read("api"), fixture.read("web")], [["plain words"], ["by name"]]);

    // The holder's question is not what a yes under another session's call answers.
    fixture.msg("api", &["ask", "Drop the table?", "--timeout", "0"]);
    fixture.work("web", "waiting", "git push");
    shows(&fixture, "web is waiting");
    fixture.phone.write("yes");
    assert_eq!(fixture.read("api"), ["yes (ambiguous)"]);
    fixture.phone.write("status");
    shows(&fixture, "Needs you");
}

#[test]
fn status_on_the_phone_leaves_out_what_was_typed_at_the_keyboard() {
    let mut fixture = WatchFixture::watched(&[("api", Claude)]);
    fixture.finish("api", "Which key shall I use?");
    fixture.posts(1);
    fixture.step("api", "idle", |turns| turns.prompt("use hunter2").step("make").finish("Deployed."));
    fixture.posts(1);
    fixture.phone.say("status");
    let brief = fixture.posts(1).concat();
    assert!(brief.contains("Deployed.") && !brief.contains("hunter2"), "{brief}");
    has(&fixture.scratch().run(&["back"]).ok(), &["hunter2"]);
}

#[test]
fn the_brief_shows_unread_words_once_and_no_command_that_has_had_its_effect() {
    let mut fixture = WatchFixture::watched(&[("api", Claude), ("web", Claude)]);
    for typed in ["api: pause", "api: resume", "api: end"] {
        fixture.phone.say(typed);
        fixture.posts(1);
    }
    fixture.phone.say("web: use blue");
    until("it is stored", || fixture.is_rung("web"));
    let brief = fixture.scratch().run(&["back"]).ok();
    assert!(brief.matches("has not read").count() == 1 && brief.contains("\"use blue\""), "{brief}");

    // An absence is named by the second in which it begins.
    std::thread::sleep(std::time::Duration::from_secs(2));
    fixture.scratch().run(&["afk", "-q"]).ok();
    let next_brief = fixture.scratch().run(&["back"]).ok();
    assert!(!next_brief.contains("has not read"), "{next_brief}");
}
