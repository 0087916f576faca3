//! A return, whatever the watch is in the middle of. The brief shows each reply, or says that it could not look.

use std::time::Duration;

use super::WatchFixture;
use crate::msg::verdicts;
use crate::support::records::Dialect::Claude;
use crate::support::slack::{BOT_TOKEN, Fault, HISTORY, READ, Slack};
use crate::support::{finish, has, spawn, until};

const UNREAD: &str = "has not read your reply \"NO\"";
const UNSEEN: &str = "could not look for your replies";

/// The watch is stuck in a call of this method, with a reply that it has not stored.
fn behind(method: &'static str) -> WatchFixture {
    let mut fixture = WatchFixture::watched(&[("api", Claude)]);
    fixture.finish("api", "Done.");
    fixture.posts(1);
    if method == HISTORY {
        fixture.phone.inject(HISTORY, &[Fault::Hang]);
    } else {
        fixture.phone.inject(READ, &[Fault::Hang]);
        fixture.reply("Done.", "look");
    }
    until("the call hangs", || fixture.phone.workspace().faults[method].is_empty());
    fixture.reply("Done.", "NO");
    fixture
}

#[test]
fn a_typed_return_does_not_count_on_a_watch_that_is_behind() {
    for method in [HISTORY, READ] {
        let mut fixture = behind(method);
        has(&fixture.scratch().slash("back", "").message, &[UNSEEN, "afkswitch brief"]);
        assert_eq!(fixture.back().last().unwrap(), "You are back. Stopped watching.");
        has(&fixture.scratch().run(&["brief"]).ok(), &[UNREAD]);
    }
}

#[test]
fn a_read_that_fails_at_the_return_is_told_though_a_watch_was_listening() {
    let fixture = behind(READ);
    fixture.phone.inject(READ, &[Fault::Status500]);
    has(&fixture.scratch().run(&["back"]).ok(), &[UNSEEN, "afkswitch brief"]);
    let brief = fixture.scratch().run(&["brief"]).ok();
    assert!(brief.contains(UNREAD) && !brief.contains(UNSEEN), "{brief}");
}

#[test]
fn a_typed_return_shows_a_reply_that_came_since_the_last_poll_also_to_a_session_with_no_thread() {
    let mut fixture = WatchFixture::over(&[("api", Claude), ("web", Claude)], |scratch| {
        let slack = Slack::start();
        slack.configure(scratch);
        slack
    });
    fixture.finish("api", "Done.");
    fixture.start();
    fixture.posts(2);
    fixture.reply("Done.", "NO");
    fixture.phone.say("web: do not push");
    let brief = fixture.scratch().slash("back", "").message;
    assert!(brief.contains(UNREAD) && brief.contains("\"do not push\"") && !brief.contains(UNSEEN), "{brief}");
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_return_while_the_watch_is_starting_ends_it() {
    let mut fixture = WatchFixture::with(&[]);
    let scratch = fixture.scratch();
    scratch.script(
        "slow",
        &format!(r#": > "$HOME/asked"; until [ -e "$HOME/go" ]; do /bin/sleep 0.05; done; echo {BOT_TOKEN}"#),
    );
    let mut config = scratch.read_json("home/.claude/afk/slack.json");
    config["token_command"] = ["slow"].into();
    scratch.write("home/.claude/afk/slack.json", config.to_string());
    fixture.start();
    until("it asks for the token", || fixture.scratch().path("home/asked").exists());
    fixture.scratch().run(&["back", "-q"]).ok();
    fixture.scratch().write("home/go", "");
    until("it ends", || fixture.watch.as_mut().unwrap().try_wait().unwrap().is_some());
    assert_eq!(fixture.back().last().unwrap(), "You are back. Stopped watching.");
}

#[test]
fn of_two_watches_one_leaves_and_a_return_during_a_ring_loses_nothing() {
    let mut fixture = WatchFixture::with(&[("api", Claude)]);
    fixture.finish("api", "Shall I drop it?");
    let mut pair = [(); 2].map(|()| spawn(&mut fixture.scratch().command(&["msg", "watch"])));
    until("one leaves", || pair.iter_mut().any(|watch| watch.try_wait().unwrap().is_some()));
    let first_left = pair[0].try_wait().unwrap().is_some();
    let [a, b] = pair;
    let (left, stays) = if first_left { (a, b) } else { (b, a) };
    fixture.watch = Some(stays);
    has(&finish(left).failed(), &["already running", "One is enough"]);
    assert_eq!(fixture.posts(2).len(), 2);

    fixture.reply("drop it?", "NO");
    until("it is rung", || fixture.is_rung("api"));
    fixture.reply("drop it?", "really, no");
    has(&fixture.scratch().run(&["back"]).ok(), &["has not read your reply \"NO\"", "\"really, no\""]);
    assert_eq!(fixture.back().last().unwrap(), "You are back. Stopped watching.");
    assert!(!fixture.is_rung("api"));
    let late = fixture.msg("api", &["wait", "--timeout", "0"]);
    assert_eq!(verdicts(&late), ["NO -> Shall I drop it?", "really, no"]);
    assert_eq!((late["outcome"].as_str(), fixture.phone.posts(None).len()), (Some("present"), 2));
}

#[test]
fn a_return_of_a_moment_leaves_a_whole_watch_or_none() {
    let mut fixture = WatchFixture::watched(&[("api", Claude)]);
    for moment in [30, 120, 250] {
        fixture.scratch().set_state("available", None, 2);
        std::thread::sleep(Duration::from_millis(moment));
        fixture.scratch().set_state("afk", None, 3);
        let (posts, watch) = (fixture.phone.posts(None).len(), fixture.watch.as_mut().unwrap());
        fixture.phone.say("help");
        until("it answers or ends", || fixture.phone.posts(None).len() > posts || watch.try_wait().unwrap().is_some());
        fixture.start();
        fixture.posts(1);
    }
}
