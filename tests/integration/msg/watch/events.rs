//! From the sessions to the phone.

use serde_json::json;

use super::{HOW, WatchFixture};
use crate::support::has;
use crate::support::messages::{Messages, Shape};
use crate::support::records::Dialect::{Claude, Codex};
use crate::support::turns::{EARLIER, Turns};

#[test]
fn each_event_of_this_absence_is_posted_once_in_its_sessions_thread() {
    let mut fixture = WatchFixture::with(&[("api", Claude), ("web", Codex), ("docs", Claude)]);
    fixture.sessions.add("old", "waiting", Turns::new(Claude).at(EARLIER).prompt("go").run("1", "make old"));
    fixture.sessions.add("gone", "ended", Turns::new(Claude).at(EARLIER).prompt("go").run("1", "make gone"));
    fixture.work("docs", "busy", "make docs");
    fixture.start();
    let hello = fixture.posts(1).concat();
    has(&hello, &["Watching. Running: api, docs, old at a dialog, web.", HOW]);
    assert!(hello.starts_with("Watching") && !hello.contains("gone"), "{hello}");

    fixture.finish("api", "Login works.\n- 42 tests pass");
    fixture.step("web", "idle", |turns| turns.prompt("go").fail("You've hit your usage limit."));
    let mut posts = fixture.posts(2);
    posts.sort();
    let failed = "! web failed: You've hit your usage limit.\nThis needs you at the keyboard.";
    assert_eq!(posts, [failed, "api: Login works.\n\n• 42 tests pass"]);

    fixture.work("api", "waiting", "rm -rf ../..");
    let dialog = "! api is waiting: permission prompt.\nrm -rf ../..\nIt can be answered only at the keyboard.";
    assert_eq!(fixture.posts(1), [dialog]);
    assert_eq!(fixture.phone.thread("rm -rf"), fixture.phone.thread("Login works"));
    assert_ne!(fixture.phone.thread("rm -rf"), fixture.phone.thread("usage limit"));

    // Nothing is said again, and of two that finish meanwhile only the later was the last at work.
    fixture.kill();
    fixture.finish("web", "Dark mode is in.");
    fixture.finish("docs", "Rewritten.");
    fixture.start();
    let mut posts = fixture.posts(2);
    posts.sort();
    let last = "! docs: Rewritten.\n\nNo session is at work now.";
    assert_eq!(posts, [last, "web: Dark mode is in."]);

    fixture.work("docs", "ended", "make publish");
    let resume = "Resume it with: cd /docs && claude --resume docs\nA reply here is kept for it.";
    assert_eq!(fixture.posts(1), [format!("! docs died in mid-turn.\nIts last step: make publish\n{resume}")]);
    let printed = [
        "Watching the sessions, and listening to your phone over slack. This ends when you are back.",
        "web (main): finished",
        "docs (main): finished",
        "docs (main): died",
        "You are back. Stopped watching.",
    ];
    assert_eq!(fixture.back(), printed);
}

#[test]
fn what_a_session_has_just_posted_and_what_the_human_did_are_no_events() {
    let mut fixture =
        WatchFixture::watched(&[("api", Claude), ("web", Claude), ("docs", Claude), ("own", Claude), ("ops", Claude)]);
    fixture.msg("api", &["send", "All 42 tests pass."]);
    fixture.msg("web", &["ask", "Drop the table?", "--timeout", "0"]);
    fixture.posts(4);
    fixture.finish("api", "All 42 tests pass!");
    fixture.finish("web", "Drop the table?");
    fixture.step("docs", "idle", |turns| turns.prompt("go").run("1", "make").interrupt());
    fixture.finish("own", "Watching.");
    fixture.finish("ops", "Deployed.");
    assert_eq!(fixture.posts(1), ["! ops: Deployed.\n\nNo session is at work now."]);
}

#[test]
fn a_closing_question_is_numbered_and_a_yes_after_another_call_is_not_its_answer() {
    let mut fixture = WatchFixture::watched(&[("api", Claude), ("web", Claude), ("docs", Claude)]);
    ["api", "web", "docs"].iter().for_each(|id| fixture.finish(id, &format!("Done. Drop the {id} table?")));
    assert!(
        fixture.posts(3).iter().any(|post| post.starts_with("! api Q1: Drop the api table?\n\nDone. Drop the api"))
    );
    fixture.reply("api table", "yes");
    assert_eq!(fixture.read("api"), ["yes -> Done. Drop the api table?"]);

    fixture.step("web", "waiting", |turns| turns.woken("peer", "go").run("1", "git push"));
    fixture.step("docs", "idle", |turns| turns.woken("peer", "go").fail("Overloaded. Try again?"));
    fixture.posts(2);
    for (id, told) in [("web", "the dialog still waits"), ("docs", "Which question is \"yes\" for?")] {
        fixture.reply(&format!("{id} table"), "yes");
        assert_eq!(fixture.read(id), ["yes (ambiguous)"]);
        has(&fixture.posts(1).concat(), &[told]);
    }
    fixture.reply("web table", "q1 no");
    assert_eq!(fixture.read("web"), ["q1 no -> Done. Drop the web table?"]);
}

#[test]
fn without_quotes_no_words_or_commands_leave_the_machine() {
    let mut fixture = WatchFixture::with(&["api", "web", "docs", "ops", "busy"].map(|id| (id, Claude)));
    fixture
        .scratch()
        .write("home/.afkswitch/messaging.json", "\u{feff}{\"transport\": \"slack\", \"Quotes\": \"False\"}\r\n");
    fixture.work("busy", "busy", "secret step");
    fixture.finish("api", "A secret.\nDecided: a secret\nPut off: a secret");
    fixture.finish("web", "Shall I tell the secret?");
    fixture.work("docs", "waiting", "echo secret");
    fixture.work("ops", "ended", "echo secret");
    fixture.start();
    let mut posts = fixture.posts(5);
    posts.sort();
    assert_eq!(posts[0], "! docs is waiting: permission prompt.\nIt can be answered only at the keyboard.");
    assert_eq!([&posts[2], &posts[4]], ["! web finished its turn with a question.", "api finished."]);
    fixture.phone.say("status");
    has(&fixture.posts(1).concat(), &["Needs you", "Failed", "Still running"]);
    assert!(!json!(fixture.phone.posts(None)).to_string().contains("secret"), "{:#?}", fixture.phone.posts(None));
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_session_that_chose_another_transport_keeps_it_and_is_reported_in_the_main_chat() {
    let mut fixture = WatchFixture::with(&[("api", Claude)]);
    let messages = Messages::start(fixture.scratch(), Shape::Doubled);
    fixture.phone.configure(&mut fixture.sessions.scratch);
    assert_eq!(fixture.msg("api", &["open", "--transport", "imessage"])["outcome"], "sent");
    fixture.finish("api", "Shall I push?");
    fixture.start();
    assert_eq!(fixture.posts(2)[1], "! api asks: Shall I push?");
    fixture.msg("api", &["send", "Still here."]);
    assert_eq!(messages.posts().last().unwrap(), "🤖 Still here.");
}

#[test]
#[cfg_attr(windows, ignore = "it needs links")]
fn the_thread_follows_a_session_through_clear() {
    let mut fixture = WatchFixture::with(&[("api", Claude)]);
    fixture.finish("api", "Before.");
    fixture.start();
    fixture.posts(2);
    fixture.reply("Before.", "still unread");
    crate::support::until("it is rung", || fixture.is_rung("api"));

    fixture.kill();
    fixture.step("api", "ended", Turns::exit);
    fixture.sessions.add_in("api", "new", "idle", Turns::new(Claude));
    fixture.sessions.rows[0]["pid"] = json!(std::process::id());
    fixture.finish("new", "After.");
    fixture.start();
    assert_eq!(fixture.posts(1), ["! api: After.\n\nNo session is at work now."]);
    assert_eq!(fixture.phone.thread("After."), fixture.phone.thread("Before."));
    fixture.scratch().link("api", "new");
    assert_eq!((fixture.read("new"), fixture.is_rung("api")), (vec!["still unread".into()], false));
}
