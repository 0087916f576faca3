//! Subagents in both hosts: each is told once, in its own words, and its parent still is.

use serde_json::{Value, json};

use crate::codex::shell;
use crate::hosts::{Claude, Codex, bash, machine};
use crate::model::{Model, Step, notices, say};
use crate::support::{Scratch, finish, spawn, until};

const FOR_SUBAGENT: &str = "report both to your parent agent";
const FOR_SESSION: &str = "keep going on the work";

/// A hook that holds a parent once it has spawned, so that the script's next steps go to the subagent.
fn hold(tool: &str) -> Value {
    let wait = "until [ -e release ]; do sleep 0.05; done; rm release";
    json!({"matcher": tool, "hooks": [{"type": "command", "command": wait}]})
}

pub fn hold_claude_parents(machine: &Scratch) {
    machine.write("home/.claude/settings.json", json!({"hooks": {"PostToolUse": [hold("Agent")]}}).to_string());
}

pub fn hold_codex_parents(machine: &Scratch) {
    let mut hooks = machine.read_json("home/.codex/hooks.json");
    hooks["hooks"]["PostToolUse"].as_array_mut().unwrap().push(hold(".*spawn_agent"));
    machine.write("home/.codex/hooks.json", hooks.to_string());
}

/// Lets the parent go on once the model has been called this often.
pub fn release_after(machine: &Scratch, model: &Model, calls: usize) {
    until("the subagent's last call", || model.calls() >= calls);
    machine.write("proj/release", "");
}

pub fn claude_subagent() -> Step {
    Step::Call("Agent", json!({"description": "a part", "prompt": "do a part", "subagent_type": "general-purpose"}))
}

pub fn codex_subagent(is_fork: bool) -> Step {
    let (name, turns) = if is_fork { ("fork", "all") } else { ("part", "none") };
    Step::Call("collaboration.spawn_agent", json!({"task_name": name, "message": "do a part", "fork_turns": turns}))
}

/// The human leaves during the first subagent's first step, and returns during the second subagent's last.
fn script([first, second]: [Step; 2], run: fn(&str) -> Step) -> Vec<Step> {
    // The hook judges by the transcript, which the host writes a moment late.
    let written = |files: u8| {
        let count = "grep -rl --include='*.jsonl' 'report[ ]both' ~/.claude ~/.codex 2>/dev/null | wc -l";
        run(&format!("until [ $({count}) -ge {files} ]; do sleep 0.05; done"))
    };
    let gate = |name: &str| run(&format!("until [ -e {name} ]; do sleep 0.05; done"));
    let (parent, done) = (run("true"), say("done"));
    vec![first, gate("left"), written(1), done.clone(), parent, second, written(2), gate("returned"), done]
}

fn leave_and_return(machine: &Scratch, model: &Model) {
    until("the first subagent starts", || model.calls() == 2);
    machine.run(&["afk"]).ok();
    machine.write("proj/left", "");
    release_after(machine, model, 4);
    until("the second subagent's last step", || model.calls() == 8);
    machine.run(&["back"]).ok();
    machine.write("proj/returned", "");
    release_after(machine, model, 9);
}

fn check(model: &Model) {
    let told = |words| (0..9).map(|call| model.sent(call).matches(words).count()).collect::<Vec<_>>();
    assert_eq!(told(FOR_SUBAGENT), [0, 0, 1, 1, 0, 0, 1, 1, 1]);
    assert_eq!((&told(FOR_SESSION)[..4], told(FOR_SESSION)[5] > 0), (&[0; 4][..], true));
    assert_eq!(notices(&model.sent(8)).last().unwrap(), "g2 available");
}

#[test]
fn claude_subagents_are_told_once_and_their_parent_too() {
    let machine = machine(&[]);
    hold_claude_parents(&machine);
    let mut session = Claude::start(&machine, &["--allowedTools", "Bash"]);
    session.model.script(script([claude_subagent(), claude_subagent()], bash));
    session.send("delegate");
    leave_and_return(&machine, &session.model);
    session.finish();
    check(&session.model);
}

#[test]
fn codex_subagents_are_told_once_and_their_parent_too() {
    let machine = machine(&["--host", "codex"]);
    hold_codex_parents(&machine);
    let codex = Codex::new(&machine);
    codex.model.script(script([codex_subagent(false), codex_subagent(true)], shell));
    let mut turn = spawn(&mut codex.command(&["delegate"]));
    drop(turn.stdin.take());
    leave_and_return(&machine, &codex.model);
    assert_eq!(finish(turn).code, Some(0));
    check(&codex.model);
}
