//! From the sessions to the phone.

use serde_json::json;

use super::{HOW, Night};
use crate::support::has;
use crate::support::messages::{Messages, Shape};
use crate::support::records::Dialect::{Claude, Codex};
use crate::support::turns::{EARLIER, Turns};

#[test]
fn each_event_of_this_absence_is_posted_once_in_its_sessions_thread() {
    let mut night = Night::with(&[("api", Claude), ("web", Codex), ("docs", Claude)]);
    night.sessions.add("old", "waiting", Turns::new(Claude).at(EARLIER).prompt("go").run("1", "make old"));
    night.sessions.add("gone", "ended", Turns::new(Claude).at(EARLIER).prompt("go").run("1", "make gone"));
    night.work("docs", "busy", "make docs");
    night.start();
    let hello = night.posts(1).concat();
    for piece in ["Watching. Running: ", "api (main)", "web (main)", "docs (main)", "old (main) at a dialog", HOW] {
        has(&hello, &[piece]);
    }
    assert!(hello.starts_with("Watching") && !hello.contains("gone"), "{hello}");

    night.finish("api", "Login works.\n- 42 tests pass");
    night.step("web", "idle", |turns| turns.prompt("go").fail("You've hit your usage limit."));
    let mut posts = night.posts(2);
    posts.sort();
    let failed = "! web (main) failed: You've hit your usage limit.\nAny reply makes it try again.";
    assert_eq!(posts, [failed, "api (main) finished: Login works.\n- 42 tests pass"]);

    night.work("api", "waiting", "rm -rf ../..");
    let dialog = "! api (main) is waiting: permission prompt.\nrm -rf ../..\nIt can be answered only at the keyboard.";
    assert_eq!(night.posts(1), [dialog]);
    assert_eq!(night.phone.thread("rm -rf"), night.phone.thread("Login works"));
    assert_ne!(night.phone.thread("rm -rf"), night.phone.thread("usage limit"));

    // Nothing is said again, and of two that finish meanwhile only the later was the last at work.
    night.kill();
    night.finish("web", "Dark mode is in.");
    night.finish("docs", "Rewritten.");
    night.start();
    let mut posts = night.posts(2);
    posts.sort();
    let last = "! docs (main) finished: Rewritten.\nNo session is at work now.";
    assert_eq!(posts, [last, "web (main) finished: Dark mode is in."]);

    night.work("docs", "ended", "make publish");
    let resume = "Resume it with: cd /docs && claude --resume docs\nA reply here is kept for it.";
    assert_eq!(night.posts(1), [format!("! docs (main) died in mid-turn.\nIts last step: make publish\n{resume}")]);
    let printed = [
        "Watching the sessions, and listening to your phone over slack. This ends when you are back.",
        "web (main): finished",
        "docs (main): finished",
        "docs (main): died",
        "You are back. Stopped watching.",
    ];
    assert_eq!(night.back(), printed);
}

#[test]
fn what_a_session_has_just_posted_and_what_the_human_did_are_no_events() {
    let mut night =
        Night::watched(&[("api", Claude), ("web", Claude), ("docs", Claude), ("own", Claude), ("ops", Claude)]);
    night.msg("api", &["send", "All 42 tests pass."]);
    night.msg("web", &["ask", "Drop the table?", "--timeout", "0"]);
    night.posts(4);
    night.finish("api", "All 42 tests pass!");
    night.finish("web", "I asked your phone. Drop the table?");
    night.step("docs", "idle", |turns| turns.prompt("go").run("1", "make").interrupt());
    night.finish("own", "Watching.");
    night.finish("ops", "Deployed.");
    assert_eq!(night.posts(1), ["! ops (main) finished: Deployed.\nNo session is at work now."]);
}

#[test]
fn a_closing_question_is_numbered_and_a_yes_after_another_call_is_not_its_answer() {
    let mut night = Night::watched(&[("api", Claude), ("web", Claude), ("docs", Claude)]);
    ["api", "web", "docs"].iter().for_each(|id| night.finish(id, &format!("Done. Drop the {id} table?")));
    assert!(night.posts(3).contains(&"! api Q1: Done. Drop the api table?".into()));
    night.reply("api table", "yes");
    assert_eq!(night.read("api"), ["yes -> Done. Drop the api table?"]);

    night.work("web", "waiting", "git push");
    night.step("docs", "idle", |turns| turns.prompt("go").fail("Overloaded. Try again?"));
    night.posts(2);
    for id in ["web", "docs"] {
        night.reply(&format!("{id} table"), "yes");
        assert_eq!(night.read(id), ["yes (ambiguous)"]);
        has(&night.posts(1).concat(), &["Which question is \"yes\" for?", "q1 yes"]);
    }
    night.reply("web table", "q1 no");
    assert_eq!(night.read("web"), ["q1 no -> Done. Drop the web table?"]);
}

#[test]
fn without_quotes_no_words_or_commands_leave_the_machine() {
    let mut night = Night::with(&["api", "web", "docs", "ops", "busy"].map(|id| (id, Claude)));
    night
        .scratch()
        .write("home/.afkswitch/messaging.json", "\u{feff}{\"transport\": \"slack\", \"Quotes\": \"False\"}\r\n");
    night.work("busy", "busy", "secret step");
    night.finish("api", "A secret.\nDecided: a secret\nPut off: a secret");
    night.finish("web", "Shall I tell the secret?");
    night.work("docs", "waiting", "echo secret");
    night.work("ops", "ended", "echo secret");
    night.start();
    let mut posts = night.posts(5);
    posts.sort();
    assert_eq!(posts[0], "! docs (main) is waiting: permission prompt.\nIt can be answered only at the keyboard.");
    assert_eq!([&posts[2], &posts[4]], ["! web (main) finished its turn with a question.", "api (main) finished."]);
    night.phone.say("status");
    has(&night.posts(1).concat(), &["Needs you", "Failed", "Still running"]);
    assert!(!json!(night.phone.posts(None)).to_string().contains("secret"), "{:#?}", night.phone.posts(None));
}

#[test]
fn a_session_that_chose_another_transport_keeps_it_and_is_reported_in_the_main_chat() {
    let mut night = Night::with(&[("api", Claude)]);
    let messages = Messages::start(night.scratch(), Shape::Doubled);
    night.phone.configure(&mut night.sessions.scratch);
    assert_eq!(night.msg("api", &["open", "--transport", "imessage"])["outcome"], "sent");
    night.finish("api", "Shall I push?");
    night.start();
    assert_eq!(night.posts(2)[1], "! api (main) asks: Shall I push?");
    night.msg("api", &["send", "Still here."]);
    assert_eq!(messages.posts().last().unwrap(), "🤖 Still here.");
}

#[test]
fn the_thread_follows_a_session_through_clear() {
    let mut night = Night::with(&[("api", Claude)]);
    night.finish("api", "Before.");
    night.start();
    night.posts(2);
    night.reply("Before.", "still unread");
    crate::support::until("it is rung", || night.is_rung("api"));

    night.kill();
    night.step("api", "ended", Turns::exit);
    night.sessions.add_in("api", "new", "idle", Turns::new(Claude));
    night.sessions.rows[0]["pid"] = json!(std::process::id());
    night.finish("new", "After.");
    night.start();
    assert_eq!(night.posts(1), ["! api (main) finished: After.\nNo session is at work now."]);
    assert_eq!(night.phone.thread("After."), night.phone.thread("Before."));
    night.scratch().link("api", "new");
    assert_eq!((night.read("new"), night.is_rung("api")), (vec!["still unread".into()], false));
}
