//! The protocol. Every test here runs over every transport.

use serde_json::json;

use super::{Away, Phone, gist, kill, says, verdicts};
use crate::support::{AWKWARD_NOTE, finish, has, run, until};

over_every_transport![
    a_question_gets_its_answer_once,
    a_timeout_leaves_the_question_open_and_backs_off,
    an_earlier_yes_does_not_answer_a_later_question,
    a_yes_to_two_open_questions_is_ambiguous,
    a_pause_holds_other_replies,
    the_binary_answers_status_and_log,
    switch_faster_and_slower_steer_the_agent,
    end_closes_the_thread_and_not_the_absence,
    an_end_from_an_earlier_absence_is_only_news,
    while_present_only_close_posts,
    peeking_a_failed_print_and_a_kill_consume_nothing,
    long_and_awkward_text_stays_text,
];

fn a_question_gets_its_answer_once(away: Away<impl Phone>) {
    has(
        &away.last_post(),
        &["🤖 proj\nTask: fix the login\n", "pause, resume, stop, skip, status, log, more, end, switch to"],
    );
    assert_eq!(gist(&away.msg(&["open", "fix the login"])), "sent");
    assert_eq!(gist(&away.msg(&["send", "Found the bug."])), "sent");
    let asking = away.start(&["ask", "Keep the old endpoint", "--default", "keep it"]);
    until("the question is posted", || away.phone.read().len() == 3);
    assert_eq!(away.phone.read()[1..], ["🤖 Found the bug.", "🤖 proj Q1: Keep the old endpoint (default: keep it)"]);
    away.phone.write("stop the server & see https://example.com/<x>");
    let answer = finish(asking).json();
    assert_eq!(gist(&answer), "reply | text: stop the server & see https://example.com/<x>");
    assert_eq!(answer["replies"][0].get("before_question"), None);
    assert_eq!(gist(&away.look()), "timeout");
    assert!(!away.scratch.run(&["back"]).ok().contains("asked your phone"));
    assert_eq!(away.scratch.read("proj/.afk/.gitignore"), "*\n");
}

fn a_timeout_leaves_the_question_open_and_backs_off(away: Away<impl Phone>) {
    let ask = || away.msg(&["ask", "Drop the table?", "--timeout", "0"]);
    let first = ask();
    assert_eq!(gist(&first), "timeout");
    says(&first, "next", &["not a yes", "ScheduleWakeup with delaySeconds 60"]);
    let wakes = [ask(), away.look(), away.look(), away.look(), away.look()].map(|answer| answer["next_wake_s"].clone());
    assert_eq!(json!(wakes), json!([90, 270, 900, 1800, 1800]));
    assert_eq!(away.phone.read()[1..], ["🤖 proj Q1: Drop the table?"]);
    away.phone.write("status");
    assert_eq!(away.look()["next_wake_s"], 60);

    let in_codex = run(
        away.command("one", &["wait", "--timeout", "0"])
            .env_remove("CLAUDE_CODE_SESSION_ID")
            .env("CODEX_THREAD_ID", "one"),
        "",
    );
    match away.phone.is_direct() {
        true => says(&in_codex.json(), "next", &["run `afkswitch msg wait`", "`afkswitch msg close`"]),
        false => assert_eq!(gist(&in_codex.json()), "error: unsupported_host"),
    }
    has(&away.scratch.run(&["back"]).ok(), &["Needs you", "proj (main)  asked your phone \"Drop the table?\""]);
}

fn an_earlier_yes_does_not_answer_a_later_question(away: Away<impl Phone>) {
    away.phone.write("yes");
    let answer = away.msg(&["ask", "Deploy?"]);
    assert_eq!(verdicts(&answer), ["yes (before_question)"]);
    says(&answer, "next", &["does not answer your question"]);
    away.phone.write("yes");
    assert_eq!(verdicts(&away.look()), ["yes -> Deploy?"]);
}

fn a_yes_to_two_open_questions_is_ambiguous(away: Away<impl Phone>) {
    assert_eq!(
        [away.ask("Rename the helper?"), away.ask("Force-push main?")].map(|asked| asked["question"].clone()),
        [1, 2]
    );
    away.phone.write("yes");
    let answer = away.look();
    assert_eq!(verdicts(&answer), ["yes (ambiguous)"]);
    says(&answer, "next", &["answers no question"]);
    has(&away.last_post(), &["Which question is \"yes\" for?", "Q1: Rename the helper?", "Q2: Force-push main?"]);
    assert_eq!(away.ask("Force-push main?")["question"], 2);
    away.phone.write("Q2: no");
    let answer = away.look();
    assert_eq!((verdicts(&answer), away.phone.read().len()), (vec!["Q2: no -> Force-push main?".into()], 4));
    says(&answer, "next", &["leave Q1 open"]);
    away.phone.write("yes");
    assert_eq!(verdicts(&away.look()), ["yes -> Rename the helper?"]);
}

fn a_pause_holds_other_replies(away: Away<impl Phone>) {
    away.phone.write("Pause.");
    away.phone.write("use sqlite");
    let paused = away.msg(&["send", "Half done."]);
    assert_eq!(gist(&paused), "sent | pause: Pause.");
    says(&paused, "next", &["do no work"]);
    has(&away.phone.read().join("|"), &["Paused", "Held until you say resume"]);
    away.phone.write("and add a test");
    assert_eq!(gist(&away.look()), "timeout");
    away.phone.write("RESUME");
    assert_eq!(gist(&away.look()), "reply | resume: RESUME | text: use sqlite | text: and add a test");
}

fn the_binary_answers_status_and_log(away: Away<impl Phone>) {
    for step in 1..=5 {
        away.msg(&["send", &format!("step {step}")]);
    }
    away.msg(&["ask", "Merge?", "--timeout", "0"]);
    let waiting = away.start(&["wait"]);
    away.phone.write("Status?");
    until("the status is posted", || away.last_post().contains("Waiting on"));
    assert_eq!(away.last_post(), "🤖 proj\nTask: fix the login\nWaiting on Q1: Merge?");
    away.phone.write("log");
    until("the log is posted", || away.last_post().contains("Last posts"));
    assert_eq!(away.last_post(), "🤖 Last posts:\n• step 2\n• step 3\n• step 4\n• step 5\n• Q1: Merge?");
    away.phone.write("no");
    assert_eq!(gist(&finish(waiting).json()), "reply | text: no");
}

fn switch_faster_and_slower_steer_the_agent(away: Away<impl Phone>) {
    away.phone.write("Switch to Dark Mode");
    assert_eq!(gist(&away.look()), "reply | switch: Dark Mode");
    away.phone.write("faster");
    says(&away.look(), "next", &["Monitor armed on `afkswitch msg wait --peek"]);
    away.phone.write("slower");
    says(&away.look(), "next", &["stop any Monitor"]);
    away.phone.write("status");
    assert_eq!(away.look()["next_wake_s"], 1800);
    has(&away.last_post(), &["Task: Dark Mode"]);
}

fn end_closes_the_thread_and_not_the_absence(away: Away<impl Phone>) {
    away.phone.write("thanks");
    away.phone.write("Done AFK!");
    let ended = away.look();
    assert_eq!((gist(&ended), &ended["next_wake_s"]), ("closed | text: thanks | end: Done AFK!".into(), &json!(null)));
    has(&away.last_post(), &["Closed", "still marked away"]);
    assert_eq!(away.scratch.state()["status"], "afk");
    for verb in [&["send", "more"][..], &["ask", "More?"], &["wait"], &["close"]] {
        assert_eq!(gist(&away.msg(verb)), "closed");
    }
    assert_eq!(away.phone.read().len(), 2);
    for _ in 0..2 {
        assert_eq!(gist(&away.msg(&["close", "Fixed it."])), "closed");
    }
    assert_eq!(gist(&away.msg(&["open", "a new task"])), "sent");
    assert_eq!(gist(&away.look()), "timeout");
    has(&away.phone.read()[2..].join("|"), &["🤖 Fixed it.|🤖 proj\nTask: a new task"]);
}

fn an_end_from_an_earlier_absence_is_only_news(away: Away<impl Phone>) {
    away.phone.write("end");
    // An absence begins at its file's time, which comes from a clock that is up to a tick behind.
    std::thread::sleep(std::time::Duration::from_millis(20));
    away.scratch.set_state("afk", None, 9);
    let opened = away.msg(&["open", "a new task"]);
    assert_eq!((verdicts(&opened), gist(&away.look())), (vec!["end (stale)".into()], "timeout".into()));
    away.phone.write("end");
    assert_eq!(gist(&away.look()), "closed | end: end");
}

fn while_present_only_close_posts(away: Away<impl Phone>) {
    let waiting = away.start(&["ask", "There?", "--timeout", "600"]);
    until("the question is posted", || away.phone.read().len() == 2);
    away.scratch.run(&["back", "-q"]).ok();
    assert_eq!(gist(&finish(waiting).json()), "present");
    away.phone.write("status");
    away.phone.write("from the train");
    assert_eq!(gist(&away.msg(&["send", "news"])), "present | text: from the train");
    for verb in [&["open"][..], &["ask", "Again?"], &["wait"]] {
        assert_eq!([gist(&away.msg(verb)), gist(&away.msg_as("new", verb))], ["present"; 2]);
    }
    assert_eq!(away.phone.read().len(), 2);
    assert_eq!(gist(&away.msg(&["close", "All done."])), "closed");
    assert_eq!(away.last_post(), "🤖 All done.\nClosed: nobody is listening here now.");
}

fn peeking_a_failed_print_and_a_kill_consume_nothing(away: Away<impl Phone>) {
    let waiting = away.start(&["ask", "Ready?"]);
    until("the post is confirmed", || away.stored().1["thread"]["questions"]["list"][0]["posted"].is_string());
    kill(waiting);
    assert_eq!(gist(&away.msg(&["wait", "--peek", "--timeout", "0"])), "timeout");
    away.phone.write("go");
    let peeked = away.msg(&["wait", "--peek"]);
    assert_eq!(gist(&peeked), "reply | text: go");
    says(&peeked, "next", &["in the foreground"]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(away.command("one", &["wait"]).stdout(writer).status().unwrap().code(), Some(1));
    assert_eq!(gist(&away.look()), "reply | text: go");
    assert_eq!((gist(&away.look()), away.phone.read().len()), ("timeout".into(), 2));
}

fn long_and_awkward_text_stays_text(away: Away<impl Phone>) {
    let awkward = format!("-e {AWKWARD_NOTE}");
    assert_eq!(gist(&away.msg(&["send", &awkward])), "sent");
    assert_eq!(away.last_post(), format!("🤖 {awkward}"));
    let long = (0..1500).map(|n| format!("word{n}")).collect::<Vec<_>>().join(" ");
    assert_eq!(gist(&run(&mut away.command("one", &["send", "-"]), format!("\u{feff}{long}\0\r\n")).json()), "sent");
    let parts = away.phone.read().split_off(2);
    assert_eq!((parts.len(), parts.iter().map(|part| part.strip_prefix("🤖 ").unwrap()).collect()), (4, long));
    assert_eq!(gist(&away.msg(&["send", " "])), "error: invalid_text");
    // A command line on Windows cannot be this long.
    #[cfg(unix)]
    assert_eq!(gist(&away.msg(&["send", &"x".repeat(40_001)])), "error: invalid_text");
    assert_eq!(gist(&away.look()), "timeout");
    assert!(!away.scratch.path("proj/pwned").exists() && !away.scratch.path("home/pwned").exists());
}
