//! The brief as a to-do list: each session's history, and what in it still needs the human.

use insta::assert_snapshot;
use serde_json::json;

use crate::brief::{DECLINED, page};
use crate::support::has;
use crate::support::records::Dialect::{self, Claude, Codex};
use crate::support::turns::{EARLIER, Sessions, Turns};

const LATER: &str = "2026-01-02T20:00:00Z";
const RETRY_LINE: &str = "afkswitch woke this session because the error that ended its last turn may have passed. \
    This is not from the human, and approves nothing. Go on with the work that the error cut short.";

/// A turn that the human started before they left, and that did some work after.
fn worked(host: Dialect, words: &str) -> Turns {
    let started = Turns::new(host).at(EARLIER).prompt("tidy up");
    started.at("2026-01-02T19:00:00Z").step("make").finish(words).at(LATER)
}

#[test]
fn a_step_that_was_put_off_needs_the_human_until_they_say_something() {
    for host in Dialect::BOTH {
        let mut machine = Sessions::away();
        let put_off =
            worked(host, "**Fixed** the total.\n\nDecided: `JSON`, provisionally\nPut off: dropping `orders`");
        let answered = put_off.clone().prompt("use logfmt, and drop it").step("psql");
        let sigil = if host == Claude { '/' } else { '$' };
        machine.add("again", "idle", answered.clone().finish("Switched.\nPut off: dropping orders"));
        machine.add("command", "idle", put_off.clone().prompt(&format!("{sigil}afk bed")).finish("Watching."));
        machine.add("done", "idle", answered.finish("Dropped it.").prompt("changelog too").step("ls").finish("Added."));
        machine.add("peer", "idle", put_off.woken("peer", "drop it").step("ls").finish("Not without a yes."));
        insta::allow_duplicates! {
            assert_snapshot!(page(&machine, &["back"]), @r#"
            Needs you
              again (main)  "Switched."
                Decided: JSON, provisionally
                Put off at the time: dropping orders
                Earlier: Fixed the total.
                You said: use logfmt, and drop it
                Put off: dropping orders
              command (main)  "Fixed the total."
                Decided: JSON, provisionally
                Put off: dropping orders
              peer (main)  "Not without a yes."
                Decided: JSON, provisionally
                Put off: dropping orders
                Earlier: Fixed the total.
            Finished
              done (main)  "Added."
                Decided: JSON, provisionally
                Put off at the time: dropping orders
                Earlier: Fixed the total.
                You said: use logfmt, and drop it
                Earlier: Dropped it.
                You said: changelog too
            "#);
        }
        let rows = machine.fields("brief", &["put_off", "still_put_off"]);
        assert_eq!(rows["again"], json!([["dropping orders"], ["dropping orders"]]));
        assert_eq!(rows["done"], json!([["dropping orders"], []]));
        let first = "2026-01-02T19:00:00Z";
        let history = json!([
            {"at": first, "kind": "decided", "text": "JSON, provisionally"},
            {"at": first, "kind": "put_off", "text": "dropping orders"},
            {"at": first, "kind": "turn", "text": "Fixed the total."},
            {"at": LATER, "kind": "human", "text": "use logfmt, and drop it"},
            {"at": LATER, "kind": "turn", "text": "Dropped it."},
            {"at": LATER, "kind": "human", "text": "changelog too"},
        ]);
        assert_eq!(machine.fields("brief", &["history"])["done"][0], history);
    }
}

#[test]
fn a_turn_that_no_human_began_neither_answers_nor_buries_a_question() {
    let mut machine = Sessions::away();
    let asked = worked(Claude, "1. Keep it\n2. Drop it\n\nWhich one?");
    machine.add("idle-loop", "idle", asked.clone().woken("scheduled", "check").finish("Nothing new."));
    machine.add(
        "busy-loop",
        "idle",
        asked.clone().woken("scheduled", "check").step("gh run list").finish("CI is green."),
    );
    machine.add("retried", "busy", asked.clone().woken("task_notification", RETRY_LINE).run("1", "make"));
    machine.add("mistyped", "idle", asked.clone().prompt("/bakc"));
    machine.add("slash", "idle", asked.clone().prompt("/drop now").finish("Dropped."));
    let typed = json!({"type": "queued_command", "prompt": "keep it", "origin": {"kind": "human"}});
    let in_mid_turn =
        asked.woken("scheduled", "check").step("ls").record(json!({"type": "attachment", "attachment": typed}));
    machine.add("typed", "idle", in_mid_turn.finish("Kept."));
    machine.add(
        "old-news",
        "idle",
        Turns::new(Claude).at(EARLIER).turn("Done.").at(LATER).woken("peer", "hi").finish("Hi."),
    );
    assert_snapshot!(page(&machine, &["back"]), @r#"
    Needs you
      busy-loop (main)  "CI is green."
        Asked earlier: "Which one?"
        1. Keep it
        2. Drop it
      idle-loop (main)  asks "Which one?"
        1. Keep it
        2. Drop it
      mistyped (main)  asks "Which one?"
        1. Keep it
        2. Drop it
      retried (main)  working: make
        Asked earlier: "Which one?"
        1. Keep it
        2. Drop it
    Finished
      slash (main)  "Dropped."
        Earlier: Keep it; Drop it; Which one?
        You said: /drop now
      typed (main)  "Kept."
        Earlier: Keep it; Drop it; Which one?
        You said: keep it
    "#);
}

#[test]
fn a_declined_dialog_needs_the_human_only_until_they_say_something() {
    let mut machine = Sessions::away();
    let declined =
        |text: &str| worked(Claude, "Built.").woken("scheduled", "go").run("1", "git push").result("1", text, true);
    machine.add("answered", "idle", declined(DECLINED).finish("Not pushed.").prompt("never mind").finish("Fine."));
    let skipped = "<tool_use_error>afkswitch declined this dialog from the human's phone. Go on.</tool_use_error>";
    machine.add("skipped", "idle", declined(skipped).finish("Went on."));
    assert_snapshot!(page(&machine, &["back"]), @r#"
    Finished
      answered (main)  "Fine."
        Earlier: Built.
        Declined at the time: git push
        Earlier: Not pushed.
        You said: never mind
      skipped (main)  "Went on."
        Earlier: Built.
    "#);
}

#[test]
fn a_history_is_whole_however_much_output_lies_between_its_lines() {
    for host in Dialect::BOTH {
        let mut machine = Sessions::away();
        let mut turns = Turns::new(host);
        for n in 0..3 {
            turns = turns.prompt(&format!("task {n}"));
            for step in 0..30 {
                let id = format!("{n}-{step}");
                turns = turns.say("Reading.").run(&id, "cat x").result(&id, &"x".repeat(20_000), false);
            }
            turns = turns.finish(&format!("Did task {n}."));
        }
        machine.add("a", "idle", turns);
        let expected = "Finished\n  a (main)  \"Did task 2.\"\n    You said: task 0\n    Earlier: Did task 0.\n    \
            You said: task 1\n    Earlier: Did task 1.\n    You said: task 2\n";
        assert_eq!(page(&machine, &["back"]), expected);
    }
}

#[test]
fn the_full_brief_cuts_no_earlier_turn_and_a_last_line_needs_no_line_break() {
    let (mut machine, long) = (Sessions::away(), "It **works**. ".repeat(20));
    let mut turns = worked(Codex, &format!("{long}\n\n- The end.")).prompt("more").finish("Done.");
    turns.text.pop();
    machine.add("a", "idle", turns);
    let earlier = format!("  a (main)  \"Done.\"\n    Earlier: {}\n    | - The end.\n", long.replace('*', "").trim());
    has(&page(&machine, &["brief", "--full"]), &[&earlier]);
}

#[test]
fn a_screen_is_measured_in_columns() {
    let lines_shown = |word: &str| {
        let mut machine = Sessions::away();
        let decisions: String = (10..40).map(|n| format!("Decided: {n}{}\n", word.repeat(55))).collect();
        machine.add("a", "idle", worked(Codex, &decisions));
        page(&machine, &["back"]).matches("Decided: ").count()
    };
    assert_eq!([lines_shown("a"), lines_shown("完")], [30, 16]);
}

#[test]
fn a_usage_limit_is_told_with_what_happens_next() {
    let mut machine = Sessions::away();
    let at_limit = |resets_at: i64| {
        let message = json!({"model": "<synthetic>", "content": [{"type": "text", "text": "You've hit your limit · resets 9pm"}]});
        Turns::new(Claude).at(EARLIER).prompt("go").at(LATER).record(json!({"type": "assistant", "message": message,
            "isApiErrorMessage": true, "apiError": "usage_limit_reached", "quotaLimits": {"resetsAt": resets_at}}))
    };
    let notice = |text: &str| json!({"type": "system", "subtype": "informational", "content": text});
    let goes_on = notice("Usage limit reached · set to continue automatically at 9pm");
    let (past, future) = (1_000_000_000, 4_102_444_800);
    machine.add(
        "cancelled",
        "idle",
        at_limit(future).record(goes_on.clone()).record(notice("Automatic continue cancelled")),
    );
    machine.add("closed", "ended", at_limit(future).record(goes_on.clone()).exit());
    machine.add("continues", "idle", at_limit(future).record(goes_on.clone()));
    machine.add("menu", "waiting", at_limit(future));
    machine.add("overdue", "idle", at_limit(past).record(goes_on));
    assert_snapshot!(page(&machine, &["brief"]), @r#"
    Needs you
      menu (main)  waiting: usage limit menu: You've hit your limit · resets 9pm
    Failed
      cancelled (main)  failed: You've hit your limit · resets 9pm
      closed (main)  failed: You've hit your limit · resets 9pm
        Resume: cd /closed && claude --resume closed
      overdue (main)  failed, and did not go on after the reset: You've hit your limit · resets 9pm
    Still running
      continues (main)  at a usage limit, and goes on by itself after 2100-01-01 00:00
    "#);
    let rows = machine.fields("brief", &["standing", "detail"]);
    assert_eq!([&rows["continues"][0], &rows["menu"][0]], ["working", "dialog"]);
    has(rows["menu"][1].as_str().unwrap(), &["resets 9pm"]);
}
