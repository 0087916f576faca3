//! What the phone can do to Claude Code's open dialogs and running turns, and what it cannot.

use std::path::Path;

use serde_json::{Value, json};

use crate::hosts::bash;
use crate::model::{Step, say};
use crate::subagents::{claude_subagent, hold_claude_parents};
use crate::support::records::Dialect::Claude;
use crate::support::{Scratch, has};
use crate::watch_agent::Agent;
use crate::watch_phone::{GREETING, Phone, rings, with_telegram};

const DECLINED: &str = "afkswitch declined this dialog from the human's phone";
const PERMISSION: &str = "Do you want to proceed?";

fn away<'a>(machine: &'a Scratch, phone: &Phone) -> Agent<'a> {
    let agent = Agent::open(machine, Claude, "proj", &[]);
    machine.run(&["afk", "-q"]).ok();
    phone.shows(&agent, GREETING);
    agent
}

fn ask(questions: &[(&str, [&str; 2])]) -> Step {
    let question = |(text, labels): &(&str, [&str; 2])| {
        let options = labels.map(|label| json!({"label": label, "description": "one way"}));
        json!({"question": text, "header": labels[0], "options": options})
    };
    Step::Call("AskUserQuestion", json!({"questions": questions.iter().map(question).collect::<Vec<Value>>()}))
}

fn refusals(agent: &Agent) -> usize {
    agent.model.last().matches(DECLINED).count()
}

#[test]
fn in_a_namespace_taps_answer_a_question_dialog_and_so_does_the_keyboard() {
    let (machine, phone) = with_telegram();
    let agent = away(&machine, &phone);
    agent.model.script([ask(&[("Which colour?", ["Red", "Blue"])]), say("Painted it.")]);
    agent.terminal.enter("paint");
    let post = phone.shows(&agent, "Which colour?");
    assert!(rings(&post));
    phone.tap(&post, "Blue");
    phone.shows(&agent, "Painted it.");
    has(&agent.model.last(), &[DECLINED, r#""text":"Blue""#, r#""answers":"Which colour?"#]);

    agent.model.script([ask(&[("Which store?", ["Redis", "SQLite"]), ("Which size?", ["Small", "Large"])])]);
    agent.model.script([say("Cached it.")]);
    agent.terminal.enter("cache");
    let [store, size] = ["Which store?", "Which size?"].map(|question| phone.shows(&agent, question));
    let calls = agent.model.calls();
    phone.tap(&size, "Large");
    // The answer to `status` comes after the tap has been read.
    phone.answers(&agent, "Needs you", |telegram| drop(telegram.send(json!({"text": "status"}))));
    has(&agent.terminal.screen(), &["Which store?"]);
    assert_eq!(agent.model.calls(), calls, "it was declined with a question unanswered");
    phone.tap(&store, "SQLite");
    phone.shows(&agent, "Cached it.");
    has(&agent.model.last(), &[r#""text":"Large""#, r#""answers":"Which size?"#]);
    has(&agent.model.last(), &[r#""text":"SQLite""#, r#""answers":"Which store?"#]);

    agent.model.script([ask(&[("Which font?", ["Serif", "Mono"])]), say("Set it.")]);
    agent.terminal.enter("typeset");
    let post = phone.shows(&agent, "Which font?");
    agent.terminal.key("Enter");
    phone.shows(&agent, "Set it.");
    let calls = agent.model.calls();
    phone.answers(&agent, "has closed", |_| phone.tap(&post, "Mono"));
    assert_eq!((refusals(&agent), agent.heard("Mono"), agent.model.calls()), (2, 0, calls));
}

#[test]
fn in_a_namespace_skip_declines_its_own_dialog_and_nothing_from_the_phone_allows_a_call() {
    let (machine, phone) = with_telegram();
    hold_claude_parents(&machine);
    machine.run(&["msg", "allow", "--yes"]).ok();
    // This dialog is open before the human leaves.
    let agent = Agent::open(&machine, Claude, "proj", &[]);
    agent.model.script([bash("touch first"), bash("touch second"), say("Did what I could.")]);
    agent.terminal.enter("work");
    agent.terminal.shows(PERMISSION);
    machine.run(&["afk", "-q"]).ok();
    let first = phone.shows(&agent, "touch first");
    phone.answers(&agent, "still waits", |telegram| drop(telegram.quote(&first, "yes")));
    for words in ["1", "allow", "y"] {
        phone.0.quote(&first, words);
    }
    phone.answers(&agent, "Needs you", |telegram| drop(telegram.send(json!({"text": "status"}))));
    assert_eq!(agent.model.calls(), 1);
    phone.tap(&first, "skip");
    phone.shows(&agent, "touch second");
    has(&agent.model.last(), &[DECLINED, "Put off:", r#""text":"yes""#]);

    let calls = agent.model.calls();
    phone.answers(&agent, "has closed", |_| phone.tap(&first, "skip"));
    phone.answers(&agent, "has closed", |telegram| drop(telegram.quote(&first, "skip")));
    has(&agent.terminal.screen(), &["touch second", PERMISSION]);
    assert_eq!(agent.model.calls(), calls);
    agent.terminal.key("Enter");
    phone.shows(&agent, "Did what I could.");
    assert_eq!((refusals(&agent), machine.path("proj/second").exists()), (1, true));

    agent.model.script([claude_subagent(), bash("touch by-subagent"), say("My part is put off.")]);
    agent.terminal.enter("delegate");
    let post = phone.shows(&agent, "touch by-subagent");
    let calls = agent.model.calls();
    phone.0.beside(&post, "Skip");
    agent.until("the subagent goes on", || agent.model.calls() > calls);
    has(&agent.model.sent(calls), &["do a part", DECLINED]);
    machine.write("proj/release", "");
    assert!(!machine.path("proj/first").exists() && !machine.path("proj/by-subagent").exists());
}

#[test]
fn in_a_namespace_a_plan_is_skipped_from_the_phone_or_approved_at_the_keyboard() {
    let (machine, phone) = with_telegram();
    let agent = away(&machine, &phone);
    let exit_plan = Step::Call("ExitPlanMode", json!({}));
    agent.model.script([Step::Call("EnterPlanMode", json!({})), exit_plan.clone(), say("The plan waits.")]);
    agent.terminal.enter("think");
    phone.tap(&phone.shows(&agent, "keyboard"), "skip");
    has(&agent.terminal.shows("The plan waits."), &["plan mode on"]);

    agent.model.script([exit_plan, say("Building it.")]);
    agent.terminal.enter("again");
    agent.until("the second post", || phone.count("keyboard") == 2);
    agent.terminal.key("Enter");
    assert!(!agent.terminal.shows("Building it.").contains("plan mode on"));
    assert_eq!(refusals(&agent), 1);
}

#[test]
fn in_a_namespace_stop_ends_a_running_command_and_its_turn_and_is_then_read() {
    let (machine, phone) = with_telegram();
    let agent = away(&machine, &phone);
    agent.finish("Ready.");
    let post = phone.shows(&agent, "Ready.");
    agent.get_busy(&machine, "proj");
    let (command, calls) = (format!("/proc/{}", machine.read("proj/pid").trim()), agent.model.calls());
    agent.model.script([say("I have stopped.")]);
    phone.0.beside(&post, "stop");
    agent.terminal.shows("I have stopped.");
    assert!(!Path::new(&command).exists(), "the command still runs");
    has(&agent.model.last(), &["sh gate", "afkswitch ended this call", r#""kind":"end""#]);
    assert_eq!(agent.model.calls(), calls + 2, "one request is the wake, and one has the stop");

    agent.model.script([bash("sh gate"), say("A later turn is left alone.")]);
    agent.terminal.enter("once more");
    machine.write("proj/go", "");
    agent.terminal.shows("A later turn is left alone.");
    assert_eq!(agent.model.last().matches("afkswitch ended this call").count(), 1);
}
