//! Measures how well the brief understands real turn endings: `cargo test --test endings -- FILE [--verbose]`.
//!
//! Each line of the file is a JSON object with the `text` of a turn's last message, its `host` (`claude` or `codex`),
//! optionally Claude Code's `entrypoint`, and a `label`: `blocked` (on the human), `offer`, `done`, `interim` (waiting
//! for subagents) or `failed`. Each becomes a session on a scratch machine, and `afkswitch brief` is run on them.
//!
//! The file holds only words. So an `interim` session is given the records that Claude Code writes for a subagent in
//! the background, without the count that only a terminal session has.
#![allow(clippy::disallowed_methods, reason = "those bans are for the product")]

#[path = "../support/mod.rs"]
mod support;

use serde::Deserialize;
use support::records::Dialect;
use support::turns::{Sessions, Turns};

/// A question of at most this many characters, with no line below it, is taken to say nothing of its subject.
const SHORT_QUESTION: usize = 100;

#[derive(Deserialize)]
struct Ending {
    text: String,
    host: String,
    label: String,
    entrypoint: Option<String>,
}

/// What the brief says of one ending.
struct Shown {
    label: String,
    heading: String,
    /// The session's own line without its label, and the lines below it that are not history.
    lines: Vec<String>,
}

fn show(ending: Ending) -> Shown {
    let host = if ending.host == "codex" { Dialect::Codex } else { Dialect::Claude };
    let mut machine = Sessions::away();
    let mut turns = Turns::new(host).driven_by(ending.entrypoint.as_deref().unwrap_or("cli")).prompt("go");
    let mut status = "idle";
    if ending.label == "interim" {
        turns = turns.launch("helper");
        status = "busy";
        machine.add_subagent("s", "helper", Turns::new(host).prompt("look").call("1", "Read", serde_json::json!({})));
    }
    machine.add(
        "s",
        status,
        if ending.label == "failed" { turns.fail(&ending.text) } else { turns.finish(&ending.text) },
    );
    let brief = machine.scratch.run(&["brief"]).ok();
    let mut lines = brief.lines().skip(1).take_while(|line| !line.starts_with("    You said: "));
    let heading = lines.next().unwrap().into();
    Shown { label: ending.label, heading, lines: lines.map(|line| line.replace("  s (main)  ", "")).collect() }
}

fn is_bare_question(shown: &Shown) -> bool {
    shown.lines.len() == 1 && shown.lines[0].chars().count() <= SHORT_QUESTION + "asks \"\"".len()
}

fn has_raw_markdown(shown: &Shown) -> bool {
    let line = &shown.lines[0];
    let last_word = line.trim_end_matches(['"', '…', ' ']).rsplit(' ').next().unwrap();
    let ends_on_list_number = line.ends_with("…\"") && last_word.strip_suffix('.').is_some_and(|n| n.len() == 1);
    ends_on_list_number
        || ["**", "`", "](", "## ", "\"# ", "|-", "---", "<oai-", "::git-"].iter().any(|it| line.contains(it))
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let Some(path) = arguments.iter().find(|argument| !argument.starts_with('-')) else {
        eprintln!("Give the path of a file of labelled turn endings: cargo test --test endings -- FILE");
        std::process::exit(2);
    };
    let file = std::fs::read_to_string(path).unwrap_or_else(|cause| panic!("{path}: {cause}"));
    let all: Vec<_> = file.lines().map(|line| show(serde_json::from_str(line).unwrap())).collect();
    type Test = fn(&Shown) -> bool;
    let measures: [(&str, Test, Test); 6] = [
        ("Blocked, and not under Needs you", |it| it.label == "blocked", |it| it.heading != "Needs you"),
        ("An offer, and not under Needs you", |it| it.label == "offer", |it| it.heading != "Needs you"),
        ("Done, and under Needs you", |it| it.label == "done", |it| it.heading == "Needs you"),
        ("Waiting for subagents, and called finished", |it| it.label == "interim", |it| it.heading == "Finished"),
        (
            "A short question with nothing of its subject",
            |it| it.label == "blocked" && it.heading == "Needs you",
            is_bare_question,
        ),
        ("Raw Markdown in a finished line", |it| it.heading == "Finished", has_raw_markdown),
    ];
    for (name, applies, is_wrong) in measures {
        let total = all.iter().filter(|shown| applies(shown)).count();
        let wrong = all.iter().filter(|shown| applies(shown) && is_wrong(shown)).count();
        println!("{name}: {wrong} of {total} ({:.1}%)", 100.0 * wrong as f64 / total.max(1) as f64);
    }
    if arguments.iter().any(|argument| argument == "--verbose") {
        for (index, shown) in all.iter().enumerate() {
            println!("line {}, {}, under {}: {}", index + 1, shown.label, shown.heading, shown.lines.join("\n"));
        }
    }
}
