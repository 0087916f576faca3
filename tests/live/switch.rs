//! The switch, the departure check and the return brief, in Claude Code's real terminal.

use serde_json::json;

use crate::hosts::{GATE, Terminal, bash, claude, machine, npm, tool};
use crate::model::{Step, say};
use crate::support::{Scratch, has, run, until};

const ALLOW: &[&str] = &["--allowedTools", "Bash"];
const PLUGIN: &str = "home/.claude/skills/afkswitch";

/// Type-checks an installed plugin against the host's own declarations, and has the host run `tests` on it.
pub fn check_module(machine: &Scratch, folder: &str, module: &str, tests: &str) {
    let plugin = machine.text_path(folder);
    // The host writes its type declarations beside a module when a terminal session loads it.
    let (terminal, _model) = Terminal::claude(machine, "proj", &["--plugin-dir", &plugin]);
    until("the types are written", || machine.path(folder).join("tsconfig.json").exists());
    drop(terminal);
    let tsc = npm("typescript/bin/tsc");
    let checked =
        run(&mut machine.program(tool("node"), &[tsc.to_str().unwrap(), "-p", &plugin, "--listFiles"]), "").ok();
    has(&checked, &[module]);

    machine.write(&format!("{folder}/tests/module.test.ts"), tests);
    let tested = run(&mut claude(machine, &["plugin", "test", &plugin]), "");
    assert_eq!(tested.code, Some(0), "{}{}", tested.stdout, tested.stderr);
    let count = tests.lines().filter(|line| line.starts_with("test(")).count();
    has(&(tested.stdout + &tested.stderr), &[&format!(" {count} pass"), "0 fail"]);
    std::fs::remove_dir_all(machine.path(folder).join("tests")).unwrap();
}

#[test]
fn the_module_type_checks_and_passes_its_own_tests() {
    let machine = machine(&[]);
    check_module(&machine, PLUGIN, "hooks/switch.tsx", include_str!("switch.test.ts"));
    machine.run(&["uninstall"]).ok();
    assert!(!machine.path(PLUGIN).exists(), "{:?}", machine.files(PLUGIN).keys());
}

#[test]
fn afk_and_back_take_effect_in_the_middle_of_a_turn() {
    let machine = machine(&[]);
    let (terminal, model) = Terminal::claude(&machine, "proj", ALLOW);
    model.script([bash(GATE), say("All done.")]);
    terminal.enter("work");
    until("the tool starts", || machine.path("proj/started").exists());
    terminal.enter("/afk it's $(dinner)!");
    terminal.shows("● away · Away since");
    assert_eq!(machine.state()["context"], "it's $(dinner)!");
    terminal.enter("/back");
    terminal.shows("○ present · Back. Away");
    terminal.enter("/afk --wake bed");
    terminal.shows("(bed)");
    assert_eq!(model.calls(), 1, "the turn is still in its first step");

    machine.write("proj/go", "");
    terminal.shows("All done.");
    // The steps come as a prompt, whose hook may run before the notice of the step's hook is on disk.
    assert!(model.notices() == ["g3 afk"] || model.notices() == ["g3 afk"; 2], "{:?}", model.notices());
    until("the steps join this turn, or start the next", || model.last().contains("Call ListAgents"));
    assert!(!model.last().contains("Back. Away"), "the brief reached the model");
}

#[test]
fn a_click_switches_and_the_line_follows_changes_made_elsewhere() {
    let machine = machine(&[]);
    let (terminal, model) = Terminal::claude(&machine, "proj", &[]);
    terminal.shows("◌ presence not set");
    machine.run(&["back"]).ok();
    // The host ignores a click that comes before any key.
    terminal.key("x");
    terminal.key("BSpace");
    terminal.click("○ present");
    terminal.shows("● away · Away since");
    assert_eq!(machine.state()["status"], "afk");
    machine.run(&["afk", "at the gym"]).ok();
    terminal.shows("● away · at the gym");
    terminal.click("● away");
    terminal.shows("○ present · Back. Away");
    assert_eq!(machine.state()["generation"], 4);
    assert_eq!(model.calls(), 0);
}

#[test]
fn the_departure_check_and_the_brief_cover_a_stuck_a_finished_and_a_busy_session() {
    let machine = machine(&[]);
    let start = |folder: &str, branch: &str, flags: &[&str]| {
        machine.repository(folder, branch);
        Terminal::claude(&machine, folder, flags)
    };
    let (stuck, stuck_model) = start("api", "fix-login", &[]);
    let (finished, finished_model) = start("web", "dark-mode", &[]);
    let (busy, busy_model) = start("docs", "rewrite", ALLOW);
    let (own, own_model) = start("proj", "main", &[]);
    stuck_model.script([bash("touch migrated")]);
    stuck.enter("migrate");
    stuck.shows("Do you want to proceed?");
    busy_model.script([say("Rewriting the 12 guides now."), bash(GATE)]);
    busy.enter("plan");
    busy.shows("Rewriting the 12");
    busy.enter("work");
    until("the tool starts", || machine.path("docs/started").exists());

    own_model.script([say("Noted."), say("Nothing was put off here.")]);
    own.enter("/afk dinner");
    let departure = own.shows("Noted.");
    has(
        &departure,
        &[
            "(dinner).",
            "3 other sessions: 1 busy",
            "1 idle",
            "Needs you before you go",
            "api (fix-login)  waiting: permission prompt",
        ],
    );
    assert_eq!(own_model.notices(), ["g1 afk"]);

    finished_model.script([say("Dark mode is in. All 42 tests pass.")]);
    finished.enter("finish it");
    finished.shows("All 42");
    until("only the session that took a step has the notice", || {
        let listed = machine.run(&["sessions", "--json"]).json();
        let web = |session: &&serde_json::Value| session["worktree"] == "web";
        let sessions = listed["sessions"].as_array().unwrap();
        assert!(sessions.iter().all(|session| session["worktree"] != "api" || session["has_notice"] == false));
        sessions
            .iter()
            .filter(web)
            .any(|web| web["has_notice"] == true && web["status"] == "idle" && web["last_message"].is_string())
    });
    let calls = || [&stuck_model, &finished_model, &busy_model].map(|model| model.calls());
    let before = calls();
    own.enter("/back");
    own.shows("Nothing was put off here.");
    let brief = own.shows("○ present");
    println!("{brief}");
    has(&brief, &["Back. Away", "Needs you", "api (fix-login)  waiting: permission prompt", "Finished"]);
    has(
        &brief,
        &["Finished", "web (dark-mode)  \"Dark mode is in.", "Still running", "docs (rewrite)  working: touch started"],
    );
    assert!(!own_model.last().contains("Dark mode"), "another session's words reached the model");
    assert_eq!(calls(), before);
    machine.write("docs/go", "");
}

#[test]
fn a_session_older_than_the_install_is_not_promised_a_notice() {
    let machine = machine(&[]);
    machine.run(&["uninstall"]).ok();
    let (old, old_model) = Terminal::claude(&machine, "proj", &[]);
    machine.run(&["install"]).ok();
    let (_new, _) = Terminal::claude(&machine, "proj", &[]);
    // An upgrade does not make the new session an old one.
    machine.run(&["install", "--no-switch"]).ok();
    until("the departure check tells them apart", || {
        machine
            .run(&["afk"])
            .ok()
            .contains("1 idle, will hear at the next prompt; 1 started before `afkswitch install`")
    });
    assert_eq!(machine.run(&["sessions"]).ok().matches("started before the install").count(), 1);
    old_model.script([say("Heard nothing.")]);
    old.enter("work");
    old.shows("Heard nothing.");
    assert!(old_model.notices().is_empty());
}

#[test]
fn wake_moves_an_idle_session_with_the_hosts_own_tools() {
    let machine = machine(&[]);
    let (_idle, idle_model) = Terminal::claude(&machine, "proj", &["--name", "sleeper"]);
    let (own, model) = Terminal::claude(&machine, "proj", &[]);
    model.script([
        Step::Call("ListAgents", json!({})),
        Step::Call("ToolSearch", json!({"query": "select:SendMessage"})),
        Step::Call("SendMessage", json!({"to": "sleeper", "message": "The human is away.", "summary": "presence"})),
        say("sleeper: sent"),
    ]);
    own.enter("/afk --wake lunch");
    own.shows("sleeper: sent");
    assert_eq!(machine.state()["context"], "lunch");
    has(&model.sent(0), &["Call ListAgents", "not delivered"]);
    until("the idle session takes a turn", || idle_model.calls() > 0);
    assert_eq!(idle_model.notices(), ["g1 afk"]);
}
