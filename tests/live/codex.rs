//! Presence in Codex, under its default sandbox.

use serde_json::json;

use crate::hosts::{CODEX_READY, Claude, Codex, Terminal, machine};
use crate::model::{Step, notices, say};
use crate::subagents::{hold_codex_parents, release_after};
use crate::support::{AWKWARD_NOTE, finish, has, run, spawn, until};

const CODEX: &[&str] = &["--host", "codex"];

/// Codex has a model that it does not know call its tools directly, as its older models do.
pub const DIRECT_MODEL: &str = "scripted";

pub fn shell(command: &str) -> Step {
    Step::Call("exec_command", json!({"cmd": command, "yield_time_ms": 30_000}))
}

#[test]
fn afk_saves_a_note_exactly_and_the_skills_stay_hidden_until_typed() {
    let machine = machine(CODEX);
    let codex = Codex::new(&machine);
    codex.exec(&["hello"]);
    assert!(!codex.model.last().contains("every agent session") && codex.model.notices().is_empty());
    codex.exec(&[&format!("$afk {AWKWARD_NOTE}")]);
    assert_eq!(machine.state()["context"], AWKWARD_NOTE);
    assert!(!machine.path("proj/pwned").exists());
    assert_eq!(codex.model.notices(), ["g1 afk"]);
    has(&codex.model.last(), &["<skill>", "The human typed the afk command"]);
}

#[test]
fn new_resumed_and_compacted_sessions_are_told() {
    let machine = machine(CODEX);
    let codex = Codex::new(&machine);
    machine.run(&["afk", "dinner"]).ok();
    codex.exec(&["hello"]);
    assert_eq!(codex.model.notices(), ["g1 afk"]);
    codex.exec(&["resume", "--last", "again"]);
    assert_eq!(codex.model.notices(), ["g1 afk"]);
    machine.run(&["afk", "bed"]).ok();
    codex.exec(&["resume", "--last", "and again"]);
    assert_eq!(codex.model.notices(), ["g1 afk", "g2 afk"]);

    codex.exec(&["-c", "model_auto_compact_token_limit=50", "resume", "--last", "compact now"]);
    // The compaction dropped both notices. The start and the prompt may each bring the current one back.
    let told = codex.model.notices();
    assert!(!told.is_empty() && told.iter().all(|notice| notice == "g2 afk"), "{told:?}");

    let listed = machine.run(&["sessions", "--json"]).json();
    let session = &listed["sessions"][0];
    assert_eq!(
        [&session["status"], &session["last_message"], &session["has_notice"]],
        [&json!("last active"), &json!("ok"), &json!(true)]
    );
}

#[test]
fn a_running_turn_is_told_before_its_next_step() {
    let machine = machine(CODEX);
    let codex = Codex::new(&machine);
    codex.model.script([shell("until [ -e go ]; do sleep 0.05; done; echo went-$((1 + 1))")]);
    let mut turn = spawn(&mut codex.command(&["work"]));
    drop(turn.stdin.take());
    until("the first model call", || codex.model.calls() == 1);
    machine.run(&["afk"]).ok();
    machine.write("proj/go", "");
    assert_eq!(finish(turn).code, Some(0));
    assert!(notices(&codex.model.sent(0)).is_empty());
    has(&codex.model.sent(1), &["went-2"]);
    assert_eq!(notices(&codex.model.sent(1)), ["g1 afk"]);
}

/// Only for a model that calls its tools directly does a subagent's task come as a prompt.
#[test]
fn a_subagents_prompt_changes_nothing() {
    let machine = machine(CODEX);
    hold_codex_parents(&machine);
    let codex = Codex::new(&machine);
    let task = "$afk written by a model";
    codex.model.script([Step::Call("multi_agent_v1.spawn_agent", json!({"message": task}))]);
    std::thread::scope(|scope| {
        scope.spawn(|| release_after(&machine, &codex.model, 2));
        codex.exec(&["--model", DIRECT_MODEL, "delegate"]);
    });
    let by_subagent =
        |call: usize| !codex.model.sent(call).contains("\ndelegate\n") && codex.model.sent(call).contains(task);
    assert!((0..codex.model.calls()).any(by_subagent), "no subagent ran:\n{}", codex.model.last());
    assert!(!machine.path("home/.afkswitch/state.json").exists());
    assert_eq!(machine.run(&["sessions", "--json"]).json()["sessions"].as_array().unwrap().len(), 1);
}

#[test]
fn each_host_reaches_the_other() {
    let machine = machine(&["--host", "codex", "--host", "claude"]);
    let codex = Codex::new(&machine);
    let mut claude = Claude::start(&machine, &[]);
    claude.ask("/afk dinner");
    codex.exec(&["hello"]);
    assert_eq!(codex.model.notices(), ["g1 afk"]);
    codex.exec(&["resume", "--last", "$back"]);
    assert_eq!(codex.model.notices(), ["g1 afk", "g2 available"]);
    claude.ask("hello");
    assert_eq!(claude.model.notices(), ["g1 afk", "g2 available"]);
}

#[test]
fn doctor_agrees_with_codex_about_trust_and_uninstall_keeps_another_tools() {
    let machine = machine(CODEX);
    let mut hooks = machine.read_json("home/.codex/hooks.json");
    let other = json!({"hooks": [{"type": "command", "command": "echo another-tool-ran"}]});
    hooks["hooks"]["UserPromptSubmit"].as_array_mut().unwrap().push(other);
    machine.write("home/.codex/hooks.json", hooks.to_string());
    let codex = Codex::new(&machine);
    let exec = |prompt: &str| assert_eq!(run(&mut codex.untrusting(&[prompt]), "").code, Some(0));
    exec("$afk too early");
    assert!(!machine.path("home/.afkswitch/state.json").exists());
    has(&machine.run(&["doctor"]).failed(), &["5 hooks of ours not trusted yet"]);

    let trusted = format!("[projects.'{}']\ntrust_level = 'trusted'\n", machine.text_path("proj"));
    machine.write("home/.codex/config.toml", machine.read("home/.codex/config.toml") + &trusted);
    let terminal = Terminal::open(&machine, "proj", &["codex", "--no-daemon"]);
    terminal.shows("Trust all and continue");
    // Codex drops the keys that come just as it draws a dialog.
    until("the choice moves", || {
        terminal.key("Down");
        std::thread::sleep(std::time::Duration::from_millis(500));
        terminal.screen().contains("› 2. Trust all")
    });
    terminal.key("Enter");
    until("Codex records its trust", || machine.read("home/.codex/config.toml").matches("trusted_hash").count() == 6);
    has(&machine.run(&["doctor"]).ok(), &["Nothing is broken"]);
    terminal.shows(CODEX_READY);
    codex.model.script([say("Enjoy it.")]);
    terminal.enter("$afk lunch");
    has(&terminal.shows("Enjoy it."), &["Away since", "(lunch)"]);
    drop(terminal);

    machine.run(&["uninstall"]).ok();
    exec("hello");
    has(&codex.model.last(), &["another-tool-ran"]);
    assert!(codex.model.notices().is_empty());
}
