//! Presence in headless Claude Code.

use serde_json::json;

use crate::hosts::{Claude, GATE, bash, claude, machine};
use crate::model::{Step, notices};
use crate::support::{AWKWARD_NOTE, has, run, until};

#[test]
fn nothing_is_sent_while_present_or_after_uninstall() {
    let machine = machine(&[]);
    let is_silent = || {
        let mut session = Claude::start(&machine, &["--allowedTools", "Bash"]);
        session.model.script([bash("echo one")]);
        session.ask("hello");
        session.ask("again");
        session.model.calls() == 3 && !session.model.last().to_lowercase().contains("afkswitch")
    };
    assert!(is_silent(), "with no state");
    machine.run(&["back"]).ok();
    assert!(is_silent(), "while present");
    machine.run(&["afk"]).ok();
    assert!(!is_silent(), "while away");
    machine.run(&["uninstall"]).ok();
    assert!(is_silent(), "after uninstall");
    assert!(!machine.path("home/.claude/skills/afkswitch").exists());
}

#[test]
fn a_note_is_saved_exactly_with_nothing_executed_and_bare_back_is_ours() {
    let machine = machine(&[]);
    let mut session = Claude::start(&machine, &["--permission-mode", "acceptEdits"]);
    let printed = session.ask(&format!("/afk {AWKWARD_NOTE}"));
    assert_eq!(machine.state()["context"], AWKWARD_NOTE);
    assert!(!machine.path("proj/pwned").exists());
    has(&printed, &["Away since"]);
    has(&session.model.last(), &[&format!("context: {}\n", json!(AWKWARD_NOTE))]);
    assert_eq!(session.model.notices(), ["g1 afk"]);

    has(&session.ask("/back"), &["Back. Away "]);
    assert_eq!(machine.state()["status"], "available");
    assert_eq!(session.model.notices(), ["g1 afk", "g2 available"]);
}

#[test]
fn a_failed_save_is_shown_and_the_model_gets_no_notice() {
    let machine = machine(&[]);
    let mut session = Claude::start(&machine, &[]);
    has(&session.ask(&format!("/afk {}", "x".repeat(2049))), &["Not saved: the note is longer"]);
    has(&session.model.last(), &["afkswitch saved nothing"]);
    assert!(session.model.notices().is_empty());
}

#[test]
fn a_new_session_is_told_once_and_again_after_compact() {
    let machine = machine(&[]);
    machine.run(&["afk", "dinner"]).ok();
    let mut session = Claude::start(&machine, &[]);
    has(&session.ask("hello"), &["you are marked away (dinner)"]);
    // There is no transcript yet at the first prompt, so that one may repeat the notice from the start.
    let told = session.model.notices();
    assert!(matches!(told.len(), 1 | 2) && told.iter().all(|notice| notice == "g1 afk"), "{told:?}");
    session.ask("again");
    assert_eq!(session.model.notices(), told);

    session.ask("/compact");
    session.ask("and now");
    assert!(!session.model.last().contains("\nhello\n"), "the conversation was not compacted");
    assert_eq!(session.model.notices().last().unwrap(), "g1 afk");
}

#[test]
fn resumed_and_forked_sessions_are_told() {
    let machine = machine(&[]);
    let mut first = Claude::start(&machine, &[]);
    first.ask("hello");
    let id = first.id.clone();
    drop(first);
    let resume = |flags: &[&str]| {
        let mut session = Claude::start(&machine, &[&["--resume", &id], flags].concat());
        session.ask("go on");
        session.model.notices()
    };
    machine.run(&["afk"]).ok();
    assert_eq!(resume(&[]).last().unwrap(), "g1 afk");
    machine.run(&["back"]).ok();
    assert_eq!(resume(&["--fork-session"]).last().unwrap(), "g2 available");
}

#[test]
fn a_running_turn_is_told_before_its_next_step() {
    let machine = machine(&[]);
    let mut session = Claude::start(&machine, &["--allowedTools", "Bash"]);
    session.model.script([bash(GATE)]);
    session.send("work");
    until("the tool starts", || machine.path("proj/started").exists());
    machine.run(&["afk", "dinner"]).ok();
    machine.write("proj/go", "");
    session.finish();
    assert!(notices(&session.model.sent(0)).is_empty());
    assert_eq!(notices(&session.model.sent(1)), ["g1 afk"]);
}

#[test]
fn the_return_is_told_after_a_megabyte_of_tool_output() {
    let machine = machine(&[]);
    let mut session = Claude::start(&machine, &["--allowedTools", "Bash"]);
    session.ask("/afk");
    session.model.script(vec![bash("seq 100000 104000"); 40]);
    session.ask("work");
    assert!(session.model.last().len() > 1_000_000);
    // A long last answer pushes every away notice out of the tail.
    session.model.script([Step::Say("word ".repeat(60_000))]);
    session.ask("sum up");
    machine.run(&["back"]).ok();
    session.ask("what now");
    assert_eq!(session.model.notices().last().unwrap(), "g2 available");
}

#[test]
fn the_installed_plugin_validates_with_and_without_the_switch() {
    for flags in [&[][..], &["--no-switch"]] {
        let machine = machine(flags);
        let plugin = machine.text_path("home/.claude/skills/afkswitch");
        has(&run(&mut claude(&machine, &["plugin", "validate", "--strict", &plugin]), "").ok(), &["Validation passed"]);
        assert!(!machine.path("home/.claude/settings.json").exists());
        Claude::start(&machine, &[]).ask("/afk lunch");
        assert_eq!(machine.state()["context"], "lunch");
    }
}

#[test]
fn a_project_install_and_a_moved_config_folder_both_load() {
    let mut machine = machine(&["--project"]);
    Claude::start(&machine, &[]).ask("/afk here");
    assert_eq!(machine.state()["context"], "here");

    machine.run(&["uninstall", "--project"]).ok();
    machine.set("CLAUDE_CONFIG_DIR", &machine.text_path("it's elsewhere"));
    machine.run(&["install"]).ok();
    Claude::start(&machine, &[]).ask("/afk there");
    assert_eq!(machine.state()["context"], "there");
}
