//! From the phone to the sessions.

use serde_json::{Value, json};

use super::{HOW, Night, RING};
use crate::msg::Phone;
use crate::support::messages::{Messages, Shape};
use crate::support::records::Dialect::{Claude, Codex};
use crate::support::slack::REACT;
use crate::support::{has, until};

#[test]
fn the_main_chat_reaches_sessions_that_never_posted() {
    let mut night = Night::watched(&[("api", Claude), ("api-docs", Claude), ("website", Claude)]);
    let mut answer = |typed: &str| {
        night.phone.say(typed);
        night.posts(1).concat()
    };
    let help = format!("Running: api (main), api-docs (main), website (main). {HOW}");
    assert_eq!(answer("Help"), help);
    assert_eq!(answer("/back"), format!("Not sent: reply in a session's thread, or name it. {help}"));
    assert_eq!(
        answer("main: go"),
        "Not sent: that name fits api (main), api-docs (main), website (main). Give more of it."
    );

    night.phone.say("Web: it's $(late)\nsecond line");
    night.phone.say("api: /back");
    assert_eq!([night.read("website"), night.read("api")], [["it's $(late)\nsecond line"], ["/back"]]);
    assert!(!night.is_rung("website") && !night.is_rung("api-docs"));
    until("both have a receipt", || night.phone.calls(REACT).len() == 2);

    night.finish("api", "Shall I push?");
    assert_eq!(night.posts(1), ["! api Q1: Shall I push?"]);
    night.phone.say("all: yes");
    assert_eq!(night.posts(1), ["Sent to 3 sessions."]);
    assert_eq!(["api", "api-docs", "website"].map(|id| night.read(id)), [["yes"]; 3]);

    night.work("website", "busy", "make site");
    night.phone.say("status");
    has(&night.posts(1).concat(), &["Needs you", "api (main)", "Shall I push?", "Still running", "make site"]);
    assert_eq!(night.scratch().state()["status"], "afk");
}

#[test]
fn pause_reaches_a_busy_session_at_its_next_step_and_holds_all_replies() {
    let mut night = Night::watched(&[("api", Claude), ("web", Claude)]);
    night.work("api", "busy", "make");
    night.phone.say("pause");
    assert_eq!(night.posts(1), ["Paused 2 sessions."]);
    let step = json!({"hook_event_name": "PostToolBatch", "session_id": "api"}).to_string();
    has(&night.scratch().hook(&["--host", "claude"], &step), &[RING]);
    for id in ["api", "web"] {
        has(night.msg(id, &["wait", "--timeout", "0"])["next"].as_str().unwrap(), &["paused", "do no work"]);
    }
    assert_eq!(night.scratch().hook(&["--host", "claude"], &step), "");

    night.phone.say("web: use blue");
    assert_eq!(night.posts(1), ["web: Held until you say resume."]);
    assert!(!night.is_rung("web"));
    night.phone.say("resume");
    assert_eq!(night.posts(1), ["Resumed 2 sessions."]);
    assert_eq!([night.read("api"), night.read("web")], [vec!["resume"], vec!["resume", "use blue"]]);
}

#[test]
fn codex_is_rung_once_it_is_idle_and_never_with_the_reply() {
    let mut night = Night::watched(&[("api", Codex), ("web", Codex)]);
    night.step("web", "busy", |turns| turns.prompt("go"));
    night.finish("api", "Done.");
    night.posts(1);
    night.phone.say("web: --help $(id)");
    night.reply("Done.", "more");
    let ring = |id: &str| {
        format!(
            "queue --thread={id} --message=The human's phone has a message for this session: {RING} in the foreground to read it.\n"
        )
    };
    until("the idle one is rung", || !night.scratch().read("home/queued").is_empty());
    night.let_polls_pass(3);
    assert_eq!(night.scratch().read("home/queued"), ring("api"));
    night.step("web", "idle", |turns| turns.say("Over.").over());
    night.posts(1);
    assert_eq!(night.scratch().read("home/queued"), ring("api") + &ring("web"));
}

#[test]
fn codex_is_not_rung_as_idle_when_its_turn_began_since_the_last_look() {
    let mut night = Night::watched(&[("api", Codex)]);
    for round in ["one", "two", "three"] {
        night.finish("api", round);
        night.posts(1);
        night.work("api", "busy", "cargo test");
        night.reply(round, "and the docs");
        assert_eq!(night.read("api"), ["and the docs"]);
    }
    assert_eq!(night.scratch().read("home/queued"), "");
}

#[test]
fn a_reply_that_is_unread_after_a_minute_gets_one_post_that_says_why() {
    let ids = ["dialog", "ended", "idle", "long"];
    let mut night = Night::watched(&ids.map(|id| (id, Claude)));
    night.phone.say("all: news?");
    night.posts(1);
    night.kill();
    night.work("long", "busy", "cargo test");
    night.work("dialog", "waiting", "git push");
    night.step("ended", "ended", |turns| turns.exit());
    let first_ring = night.scratch().read("home/.afkswitch/rings/idle");
    for (name, bytes) in night.scratch().files("home/.afkswitch/threads") {
        let mut stored: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if let Some(since) = stored["thread"]["inbox"]["waiting_since"].as_i64() {
            stored["thread"]["inbox"]["waiting_since"] = json!(since - 60_000);
            night.scratch().write(&format!("home/.afkswitch/threads/{name}"), stored.to_string());
        }
    }
    night.start();
    let mut posts = night.posts(5);
    posts.sort();
    let reasons = [
        "it is at a dialog, which only the keyboard can answer.",
        "the session has ended. Resume it with: cd /ended && claude --resume ended",
        "it is out of reach, and did not wake.",
        "it is in a long step, and hears you after it: cargo test",
    ];
    let post = |(id, why)| format!("{id} (main) has not read that yet: {why}\nYour reply is kept.");
    assert_eq!(posts[1..], Vec::from_iter(ids.into_iter().zip(reasons).map(post)));
    assert_ne!(night.scratch().read("home/.afkswitch/rings/idle"), first_ring, "it was not rung again");
    assert_eq!(night.phone.calls(REACT).len(), 0);
    assert_eq!(night.read("long"), ["news?"]);
    assert_eq!(night.posts(0), [""; 0]);
    assert_eq!(night.scratch().run(&["back"]).ok().matches("has not read your reply \"news?\"").count(), 3);
}

#[test]
fn on_imessage_posts_name_the_session_and_plain_words_go_to_the_holder() {
    let mut night = Night::over(&[("api", Claude), ("web", Claude)], |it| Messages::start(it, Shape::Doubled));
    let shows = |night: &Night<Messages>, words: &str| {
        until(words, || night.phone.read().iter().any(|post| post.contains(words)));
    };
    night.start();
    shows(&night, "Watching. Running: api (main), web (main).");
    night.finish("web", "Dark mode is in.");
    shows(&night, "web (main) finished: Dark mode is in.");
    night.phone.write("who gets this?");
    shows(&night, "Not sent");
    assert_eq!(night.msg("api", &["open", "the login"])["outcome"], "sent");
    night.phone.write("plain words");
    night.phone.write("web: by name");
    assert_eq!([night.read("api"), night.read("web")], [["plain words"], ["by name"]]);

    // The holder's question is not what a yes under another session's call answers.
    night.msg("api", &["ask", "Drop the table?", "--timeout", "0"]);
    night.work("web", "waiting", "git push");
    shows(&night, "web (main) is waiting");
    night.phone.write("yes");
    assert_eq!(night.read("api"), ["yes (ambiguous)"]);
    night.phone.write("status");
    shows(&night, "Needs you");
}
