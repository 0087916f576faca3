//! No wrong yes and no lost no. Every test here runs over every transport.

use serde_json::json;

use super::{Away, Phone, gist, says, verdicts};
use crate::support::has;

over_every_transport![
    a_held_yes_keeps_the_question_that_it_answered,
    a_yes_left_unread_is_stale_in_the_next_absence,
    a_question_shows_the_agents_very_words,
    a_no_after_the_turn_has_ended_is_in_the_brief,
    the_return_reads_the_phone_though_the_main_chats_file_is_lost,
    a_stop_outlasts_an_open,
    a_command_counts_however_it_is_dressed_unless_it_is_the_answer,
    cleaning_the_worktree_loses_nothing,
];

fn a_held_yes_keeps_the_question_that_it_answered(away: Away<impl Phone>) {
    away.ask("Rename it?");
    away.phone.write("pause");
    away.phone.write("yes");
    assert_eq!(gist(&away.ask("Drop the table?")), "reply | pause: pause");
    away.phone.write("resume");
    let answer = away.look();
    assert_eq!(verdicts(&answer), ["resume", "yes -> Rename it? (before_question)"]);
    let (reply, today) = (&answer["replies"][1], &away.scratch.state()["since"]);
    assert_eq!(
        (&reply["at"].as_str().unwrap()[..4], &reply["attachments"]),
        (&today.as_str().unwrap()[..4], &json!([]))
    );
    has(&away.scratch.run(&["back"]).ok(), &["asked your phone \"Drop the table?\""]);
}

fn a_yes_left_unread_is_stale_in_the_next_absence(away: Away<impl Phone>) {
    away.ask("Rename it?");
    away.phone.write("yes");
    away.scratch.run(&["back", "-q"]).ok();
    // Some phones give the time only to the second.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    away.scratch.run(&["afk", "-q"]).ok();
    let answer = away.msg(&["open"]);
    assert_eq!(verdicts(&answer), ["yes -> Rename it? (stale)"]);
    says(&answer, "next", &["earlier absence"]);
    away.ask("Drop the table?");
    away.phone.write("no");
    assert_eq!(verdicts(&away.look()), ["no -> Drop the table?"]);
}

fn a_question_shows_the_agents_very_words(away: Away<impl Phone>) {
    away.msg(&["ask", "OK to \x1b[1mrm -rf ../..\x1b[0m", "--option", "-f only", "--option", "no", "--timeout", "0"]);
    assert_eq!(away.last_post(), "🤖 proj Q1: OK to rm -rf ../..\nOptions: -f only | no");
    assert_eq!(gist(&away.msg(&["open", "--dry-run first"])), "sent");
    assert_eq!(gist(&away.msg(&["close", "- fixed login"])), "closed");
    has(&away.phone.read().join("|"), &["Task: --dry-run first", "|🤖 - fixed login\nClosed"]);
}

fn a_no_after_the_turn_has_ended_is_in_the_brief(away: Away<impl Phone>) {
    away.ask("Keep the table?");
    away.phone.write("NO, drop it");
    has(&away.scratch.slash("back", "").message, &["could not look for your replies", "afkswitch brief"]);
    let brief = away.scratch.run(&["brief"]).ok();
    if away.phone.is_direct() {
        has(&brief, &["Needs you", "has not read your reply \"NO, drop it\""]);
        assert!(!brief.contains("asked your phone") && !brief.contains("could not look"), "{brief}");
    } else {
        has(&brief, &["asked your phone \"Keep the table?\"", "could not look for your replies"]);
    }
    let late = away.look();
    assert_eq!((&late["outcome"], verdicts(&late)), (&json!("present"), vec!["NO, drop it -> Keep the table?".into()]));
    assert!(!away.scratch.run(&["brief"]).ok().contains("drop it"));
}

fn the_return_reads_the_phone_though_the_main_chats_file_is_lost(away: Away<impl Phone>) {
    away.ask("Keep the table?");
    away.phone.write("NO, drop it");
    for name in away.scratch.files("home/.afkswitch/threads").keys().filter(|name| name.starts_with("chat-")) {
        away.scratch.write(&format!("home/.afkswitch/threads/{name}"), "junk");
    }
    let shown = if away.phone.is_direct() { "has not read your reply \"NO, drop it\"" } else { "could not look" };
    has(&away.scratch.run(&["back"]).ok(), &[shown]);
}

fn a_stop_outlasts_an_open(away: Away<impl Phone>) {
    away.phone.write("stop");
    let stopped = away.msg(&["open", "task B"]);
    assert_eq!(gist(&stopped), "closed | end: stop");
    says(&stopped, "next", &["stop working now"]);
    has(&away.last_post(), &["told to stop"]);
    assert_eq!(gist(&away.msg(&["open", "task C"])), "sent");
}

fn a_command_counts_however_it_is_dressed_unless_it_is_the_answer(away: Away<impl Phone>) {
    away.ask("Log or throw?");
    for typed in ["@afkswitch pause", "`resume`", "/log", "log", "help"] {
        away.phone.write(typed);
    }
    assert_eq!(verdicts(&away.look()), ["@afkswitch pause", "`resume`", "log -> Log or throw?"]);
    has(&away.phone.read()[2..].join("|"), &["Paused", "|🤖 Resumed", "|🤖 Last posts", "|🤖 Commands: pause"]);
}

fn cleaning_the_worktree_loses_nothing(away: Away<impl Phone>) {
    away.ask("Deploy?");
    away.phone.write("pause");
    away.phone.write("no");
    away.look();
    let summary = away.scratch.read_json("proj/.afk/session.json");
    assert_eq!((&summary["task"], &summary["status"]), (&json!("fix the login"), &json!("paused")));
    std::fs::remove_dir_all(away.scratch.path("proj/.afk")).unwrap();
    // Nor can the summary be written again, as on a full disk.
    away.scratch.write("proj/.afk", "");
    says(&away.look(), "next", &["paused"]);
    away.phone.write("resume");
    assert_eq!(verdicts(&away.look()), ["resume", "no -> Deploy?"]);
    assert_eq!(gist(&away.look()), "timeout");
}
