//! A whole conversation by phone with each real host, and the brief that tells of it.

use std::time::Duration;

use crate::brief::{again_while, row_when};
use crate::model::say;
use crate::support::records::Dialect;
use crate::support::{Scratch, has};
use crate::watch_agent::Agent;
use crate::watch_phone::{GREETING, with_telegram};

/// The brief without its first line, which has the time.
fn brief(machine: &Scratch, command: &str) -> String {
    let printed = again_while(machine, machine.run(&[command]).ok(), "could not be listed");
    printed.split_once('\n').unwrap().1.into()
}

fn a_step_is_put_off_and_then_done_on_a_yes_from_the_phone(host: Dialect) {
    let (machine, phone) = with_telegram();
    let agent = Agent::open(&machine, host, "proj", &[]);
    let step = || if host == Dialect::Claude { crate::hosts::bash("sh gate") } else { crate::codex::shell("sh gate") };
    // The start of an absence and the date of a Telegram message are both whole seconds.
    let let_a_second_pass = || std::thread::sleep(Duration::from_millis(1100));
    agent.get_busy(&machine, "proj");
    let_a_second_pass();
    machine.run(&["afk", "-q"]).ok();
    phone.shows(&agent, GREETING);

    let first_words =
        "Fixed the **total**.\n\n- Decided: JSON for the logs, provisionally\n- Put off: dropping `orders_legacy`";
    agent.model.script([say(first_words)]);
    machine.write("proj/go", "");
    let post = phone.shows(&agent, "Fixed the");
    insta::allow_duplicates! {
        insta::assert_snapshot!(brief(&machine, "brief"), @r#"
        Needs you
          proj (main)  "Fixed the total."
            Decided: JSON for the logs, provisionally
            Put off: dropping orders_legacy
        "#);
    }

    for (reply, words) in [
        ("use logfmt, and drop it once order 3 is copied", "Copied order 3 and dropped the table."),
        ("add a changelog too", "Added the changelog. Nothing is committed."),
    ] {
        let_a_second_pass();
        agent.model.script([step(), say(words)]);
        phone.0.beside(&post, reply);
        phone.shows(&agent, &words[..14]);
    }
    phone.0.beside(&post, "pause");
    row_when(&machine, "the session is paused", |row| row["paused"] == true);
    has(&brief(&machine, "brief"), &["\n  proj (main)  paused: \"Added the changelog."]);
    phone.0.beside(&post, "resume");
    row_when(&machine, "the session is resumed", |row| row["paused"] == false && row["standing"] == "finished");

    insta::allow_duplicates! {
        insta::assert_snapshot!(brief(&machine, "back"), @r#"
        Finished
          proj (main)  "Added the changelog. Nothing is committed."
            Decided: JSON for the logs, provisionally
            Put off at the time: dropping orders_legacy
            Earlier: Fixed the total.
            You said: use logfmt, and drop it once order 3 is copied
            Earlier: Copied order 3 and dropped the table.
            You said: add a changelog too
        "#);
    }
}

#[test]
fn in_a_namespace_the_brief_of_a_conversation_with_claude_code_is_true() {
    a_step_is_put_off_and_then_done_on_a_yes_from_the_phone(Dialect::Claude);
}

#[test]
fn in_a_namespace_the_brief_of_a_conversation_with_codex_is_true() {
    a_step_is_put_off_and_then_done_on_a_yes_from_the_phone(Dialect::Codex);
}
