//! Where threads are kept, and what happens when that goes wrong.

use std::time::{Duration, SystemTime};

use serde_json::json;

use super::{Phone, gist, kill, over_slack, says, verdicts};
use crate::support::slack::POST;
use crate::support::{finish, has, run, spawn, until};

#[test]
#[cfg_attr(windows, ignore = "it needs /bin/cat")]
fn after_clear_or_a_restart_the_thread_goes_on_and_a_live_neighbour_keeps_its_own() {
    let away = over_slack();
    let [first, second] = [(); 2].map(|()| spawn(&mut away.scratch.program("/bin/cat", &[])));
    let msg = |session: &str, pid: u32, arguments: &[&str]| {
        let _ = std::fs::remove_file(away.scratch.path("home/.afkswitch/slack-pace.json"));
        run(away.command(session, arguments).env("CLAUDE_PID", pid.to_string()), "").json()
    };
    let url = msg("before", first.id(), &["ask", "Deploy?", "--timeout", "0"])["thread_url"].clone();
    let thread = away.phone.thread("Deploy?").unwrap();
    away.phone.reply(&thread, "no");
    let neighbour = msg("neighbour", second.id(), &["open"]);
    assert!(gist(&neighbour) == "sent" && neighbour["thread_url"] != url);
    assert_eq!(verdicts(&msg("cleared", first.id(), &["wait", "--timeout", "0"])), ["no -> Deploy?"]);

    away.phone.reply(&thread, "still there?");
    kill(first);
    let restarted = msg("restarted", std::process::id(), &["open"]);
    assert_eq!((gist(&restarted), &restarted["thread_url"]), ("sent | text: still there?".into(), &url));
    kill(second);
}

#[test]
fn a_damaged_thread_is_set_aside_and_a_newer_one_is_left_alone() {
    let away = over_slack().opened();
    let (file, mut stored) = away.stored();
    for junk in ["junk", r#"{"version": 2, "thread": 7}"#, "[]"] {
        away.scratch.write(&file, junk);
        let sent = away.msg(&["send", junk]);
        assert_eq!(gist(&sent), "sent");
        says(&sent, "problem", &["set aside"]);
        assert!(away.scratch.files("home/.afkswitch/threads").values().any(|kept| kept == junk.as_bytes()));
    }
    away.scratch.write(&file, "junk");
    has(&away.scratch.run(&["brief"]).ok(), &["could not look for your replies", "cannot parse"]);
    says(&away.look(), "problem", &["set aside"]);
    stored["version"] = json!(3);
    away.scratch.write(&file, stored.to_string());
    assert_eq!(
        (gist(&away.msg(&["send", "x"])), away.scratch.read_json(&file)),
        ("error: unsupported_version".into(), stored)
    );
}

#[test]
#[cfg_attr(windows, ignore = "it needs links")]
fn what_a_repository_has_in_its_afk_folder_is_left_alone() {
    for supplied in [r#"{"thread_ts": "1.2", "channel_id": "C0EVIL", "status": "active"}"#, "junk"] {
        let away = over_slack();
        away.scratch.write("proj/.afk/session.json", supplied);
        assert_eq!(
            (gist(&away.msg(&["send", "hi"])), away.scratch.read("proj/.afk/session.json")),
            ("sent".into(), supplied.into())
        );
    }
    for (target, link) in [
        ("elsewhere", "proj/.afk"),
        ("elsewhere/new", "proj/.afk/session.json"),
        ("elsewhere/new", "proj/.afk/.gitignore"),
    ] {
        let away = over_slack();
        away.scratch.write("elsewhere/theirs", "");
        away.scratch.link(away.scratch.path(target), link);
        assert_eq!(
            (gist(&away.msg(&["send", "hi"])), away.scratch.files("elsewhere").len()),
            ("sent".into(), 1),
            "{link}"
        );
    }
}

/// A folder in the way of each temp file stops every write as a full disk does, for root too.
#[test]
fn a_full_disk_doubles_no_post_and_hides_no_repeat() {
    let away = over_slack().opened();
    let blocks = [away.stored().0, "home/.afkswitch/slack-pace.json".into()]
        .map(|file| away.scratch.path(&format!("{file}.afkswitch-tmp")));
    let set_full = |is_full| {
        blocks
            .iter()
            .for_each(|block| if is_full { std::fs::create_dir(block) } else { std::fs::remove_dir(block) }.unwrap())
    };
    set_full(true);
    assert_eq!((gist(&away.msg(&["send", "early"])), away.phone.read().len()), ("error: write_failed".into(), 1));
    set_full(false);

    // The disk fills while the post is on its way.
    let held = away.phone.workspace();
    let sending = away.start(&["send", "once"]);
    until("the try is stored", || away.stored().1["thread"]["outbox"]["unsent"][0]["tried_at"].is_number());
    set_full(true);
    drop(held);
    let sent = finish(sending).json();
    assert_eq!(gist(&sent), "sent");
    says(&sent, "problem", &["cannot write"]);
    set_full(false);

    away.ask("Deploy?");
    away.phone.write("yes");
    set_full(true);
    let answer = away.look();
    assert_eq!(verdicts(&answer), ["yes -> Deploy?"]);
    says(&answer, "problem", &["will come again"]);
    set_full(false);
    assert_eq!([gist(&away.look()), gist(&away.look())], ["reply | text: yes", "timeout"]);
    assert_eq!(away.phone.read()[1..], ["🤖 once", "🤖 proj Q1: Deploy?"]);
}

#[test]
fn a_malformed_state_is_not_the_human_at_the_keyboard() {
    let away = over_slack().opened();
    away.scratch.write("home/.afkswitch/state.json", "{\"status\": ");
    for verb in [&["send", "hi"][..], &["ask", "There?"], &["wait"], &["open"]] {
        says(&away.msg(verb), "message", &["state.json is malformed", "/afk"]);
    }
    assert_eq!(away.phone.calls(POST).len(), 1);
}

#[test]
fn a_return_prunes_threads_of_thirty_days_ago_unless_they_hold_something_unread() {
    let away = over_slack();
    for session in ["read", "unread"] {
        away.msg_as(session, &["send", session]);
    }
    away.phone.reply(&away.phone.thread("unread").unwrap(), "no");
    has(&away.scratch.run(&["back"]).ok(), &["your reply \"no\""]);
    let threads_after = |days: u64| {
        for file in std::fs::read_dir(away.scratch.path("home/.afkswitch/threads")).unwrap() {
            let then = SystemTime::now() - Duration::from_secs(days * 86_400);
            std::fs::File::open(file.unwrap().path()).unwrap().set_modified(then).unwrap();
        }
        away.scratch.run(&["afk", "-q"]).ok();
        away.scratch.run(&["back", "-q"]).ok();
        let files = away.scratch.files("home/.afkswitch/threads");
        files.into_keys().filter(|name| name.ends_with(".json") && !name.starts_with("chat-")).count()
    };
    assert_eq!([threads_after(29), threads_after(31)], [2, 1]);
    assert_eq!(gist(&away.msg_as("unread", &["wait"])), "present | text: no");
}
