//! How long the commands of `afkswitch` take, and how soon a waiting command gets a reply.

use std::time::{Duration, Instant};

use crate::support::messages::{Messages, Row, SECOND, Shape};
use crate::support::slack::Slack;
use crate::support::{Scratch, finish, spawn};
use crate::{Programs, medians, quietly};

pub fn speed(programs: &Programs) {
    let scratch = Scratch::new();
    let report = |name: &str, rounds, arguments: &[&str], baseline: &str, program: &std::path::Path| {
        let jobs: [&dyn Fn(); 2] =
            [&|| quietly(&mut scratch.program(program, &[])), &|| quietly(&mut scratch.command(arguments))];
        let times = medians(rounds, &jobs);
        println!("{name}: {:.2} ms, {:.2}x {baseline} ({:.2} ms)", times[1], times[1] / times[0], times[0]);
    };
    scratch.set_state("afk", Some("dinner"), 7);
    report("status --short", 2000, &["status", "--short"], "the empty program", &programs.empty);

    let messages = Messages::start(&scratch, Shape::TwoAppleIds);
    let old = Row::received("an old message");
    messages.mac().db.execute_batch("BEGIN").unwrap();
    (1..=500_000).for_each(|n| messages.mac().insert(&Row { date: old.date - n * 60 * SECOND, ..old.clone() }));
    messages.mac().db.execute_batch("COMMIT; PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    assert_eq!(scratch.run(&["msg", "open"]).json()["outcome"], "sent");
    messages.reply("new");
    let poll = ["msg", "wait", "--peek", "--timeout", "0"];
    assert_eq!(scratch.run(&poll).json()["replies"][0]["text"], "new");
    report(
        "one iMessage poll of 500,000 messages, as a whole command",
        200,
        &poll,
        "the empty program",
        &programs.empty,
    );
}

/// Prints the slowest of ten tries, against the fake Slack.
pub fn delays(_: &Programs) {
    for event in ["a reply", "back"] {
        let delay = |n: u32| {
            let (mut scratch, slack) = (Scratch::new(), Slack::start());
            slack.configure(&mut scratch);
            scratch.run(&["afk", "-q"]).ok();
            let asking = spawn(&mut scratch.command(&["msg", "ask", "There?"]));
            std::thread::sleep(Duration::from_millis(300) + Duration::from_millis(170) * n);
            let started = Instant::now();
            match event {
                "back" => drop(scratch.run(&["back", "-q"])),
                _ => slack.reply(&slack.thread("There?").unwrap(), "yes"),
            }
            assert_ne!(finish(asking).json()["outcome"], "timeout");
            started.elapsed()
        };
        println!("{event} ends a lone wait within {:.2} s", (0..10).map(delay).max().unwrap().as_secs_f64());
    }
}
