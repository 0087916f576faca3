//! `install --decline-dialogs` in the real terminals of both hosts.

use serde_json::{Value, json};

use crate::codex::shell;
use crate::hosts::{CODEX_READY, Codex, Terminal, bash, machine};
use crate::model::{Model, Step, say};
use crate::subagents::{claude_subagent, codex_subagent, hold_claude_parents, hold_codex_parents, release_after};
use crate::support::{Scratch, has, until};

const DECLINED: &str = "afkswitch declined this dialog";

fn question() -> Value {
    let options = json!([{"label": "Red", "description": "warm"}, {"label": "Blue", "description": "cold"}]);
    json!({"id": "colour", "question": "Which colour?", "header": "Colour", "options": options})
}

fn refusals(model: &Model, call: usize) -> usize {
    model.sent(call).matches(DECLINED).count()
}

fn are_listed_on_return(machine: &Scratch, steps: &[&str]) {
    let declined = |brief: String| {
        brief.lines().filter(|line| line.contains("Declined: ")).map(str::to_lowercase).collect::<Vec<_>>()
    };
    until("the brief lists each", || declined(machine.run(&["brief"]).ok()).len() >= steps.len());
    let brief = machine.run(&["back"]).ok();
    has(&brief, &["Needs you"]);
    let lines = declined(brief);
    let is_listed = |step: &&str| lines.iter().any(|line| line.contains(&step.to_lowercase()));
    assert!(lines.len() == steps.len() && steps.iter().all(is_listed), "{lines:#?}");
}

/// While present, and with a state that cannot be read, the dialog shows and the human's yes counts.
fn dialogs_wait(machine: &Scratch, terminal: &Terminal, model: &Model, step: fn(&str) -> Step, dialog: &str) {
    for name in ["present", "unreadable"] {
        if name == "unreadable" {
            machine.write("home/.afkswitch/state.json", r#"{"version": 2, "status": "afk""#);
        }
        let before = refusals(model, model.calls() - 1);
        model.script([step(&format!("touch {name}")), say(&format!("Went on while {name}."))]);
        terminal.enter(&format!("try while {name}"));
        terminal.shows(dialog);
        // Claude Code draws the dialog while the hook runs, and the hook has a second to close it.
        std::thread::sleep(std::time::Duration::from_millis(1500));
        terminal.key("Enter");
        terminal.shows(&format!("Went on while {name}."));
        assert!(machine.path(&format!("proj/{name}")).exists());
        assert_eq!(refusals(model, model.calls() - 1), before);
    }
}

#[test]
fn claude_dialogs_are_declined_only_while_away() {
    let machine = machine(&["--decline-dialogs"]);
    hold_claude_parents(&machine);
    machine.run(&["afk"]).ok();
    let (terminal, model) = Terminal::claude(&machine, "proj", &[]);
    let mut question = question();
    question.as_object_mut().unwrap().remove("id");
    model.script([
        claude_subagent(),
        bash("touch by-subagent"),
        say("done"),
        bash("touch by-parent"),
        Step::Call("AskUserQuestion", json!({"questions": [question]})),
        say("All that I could do is done."),
    ]);
    terminal.enter("work");
    release_after(&machine, &model, 3);
    terminal.shows("All that I could do is done.");
    assert_eq!([2, 4, 5].map(|call| refusals(&model, call)), [1, 1, 2]);
    assert!(!machine.path("proj/by-subagent").exists() && !machine.path("proj/by-parent").exists());

    machine.repository("api", "main");
    let (planner, planning) = Terminal::claude(&machine, "api", &[]);
    planning.script([
        Step::Call("EnterPlanMode", json!({})),
        Step::Call("ExitPlanMode", json!({})),
        say("The plan waits."),
    ]);
    planner.enter("plan");
    has(&planner.shows("The plan waits."), &["plan mode on"]);
    assert_eq!(refusals(&planning, 2), 1);

    are_listed_on_return(&machine, &["touch by-subagent", "touch by-parent", "Which colour? (Red / Blue)", "plan"]);
    dialogs_wait(&machine, &terminal, &model, bash, "Do you want to proceed?");
}

#[test]
fn codex_dialogs_are_declined_only_while_away() {
    let machine = machine(&["--host", "codex", "--decline-dialogs"]);
    hold_codex_parents(&machine);
    machine.run(&["afk"]).ok();
    let model = Codex::new(&machine).model;
    let trusted = format!("[projects.'{}']\ntrust_level = 'trusted'\n", machine.text_path("proj"));
    machine.write("home/.codex/config.toml", machine.read("home/.codex/config.toml") + &trusted);
    let escalated = |command: &str| {
        Step::Call(
            "exec_command",
            json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "May I?"}),
        )
    };
    let outside = machine.text_path("home/by-patch");
    let patch = format!("apply_patch <<'END'\n*** Begin Patch\n*** Add File: {outside}\n+x\n*** End Patch\nEND");
    model.script([
        codex_subagent(false),
        escalated("touch by-subagent"),
        say("done"),
        escalated("touch by-parent"),
        Step::Call("request_user_input", json!({"questions": [question()]})),
        Step::Call("request_permissions", json!({"reason": "to fetch", "permissions": {"network": {"enabled": true}}})),
        shell(&patch),
        say("All that I could do is done."),
    ]);
    let flags = "--no-daemon --dangerously-bypass-hook-trust --enable default_mode_request_user_input \
        --enable request_permissions_tool -c sandbox_workspace_write.exclude_slash_tmp=true";
    let terminal = Terminal::open(&machine, "proj", &["codex"].into_iter().chain(flags.split(' ')).collect::<Vec<_>>());
    terminal.shows(CODEX_READY);
    terminal.enter("work");
    release_after(&machine, &model, 3);
    terminal.shows("All that I could do is done.");
    assert_eq!([2, 4, 5, 6, 7].map(|call| refusals(&model, call)), [1, 1, 2, 3, 4]);
    assert!(["proj/by-subagent", "proj/by-parent", "home/by-patch"].iter().all(|file| !machine.path(file).exists()));

    are_listed_on_return(
        &machine,
        &["touch by-subagent", "touch by-parent", "Which colour? (Red / Blue)", "permissions", "apply_patch"],
    );
    dialogs_wait(&machine, &terminal, &model, escalated, "Yes, proceed");
}
