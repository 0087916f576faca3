//! Presence in Gemini CLI.

use serde_json::{Value, json};

use crate::guest::{Guest, enter};
use crate::hosts::{Terminal, npm, tool};
use crate::model::{Step, say};

const SETTINGS: &str = "home/.gemini/settings.json";
const HELLO: &[&str] = &["--yolo", "-p", "hello"];

fn guest() -> Guest {
    let shell = |command: &str| Step::Call("run_shell_command", json!({"command": command}));
    Guest::new("gemini", shell, |machine, url| {
        machine.link(npm("@google/gemini-cli/bundle/gemini.js"), "bin/gemini");
        machine.link(tool("node"), "bin/node");
        for (name, value) in
            [("GEMINI_API_KEY", "dummy"), ("GOOGLE_GEMINI_BASE_URL", url), ("GEMINI_CLI_NO_RELAUNCH", "1")]
        {
            machine.set(name, value);
        }
        // Node keeps its compiled code here, which halves each later start.
        machine.set("NODE_COMPILE_CACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/node"));
        machine.write(SETTINGS, settings().to_string());
        machine
            .write("home/.gemini/trustedFolders.json", json!({machine.text_path("proj"): "TRUST_FOLDER"}).to_string());
    })
}

fn settings() -> Value {
    json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "model": {"name": "gemini-2.5-pro"},
        "privacy": {"usageStatisticsEnabled": false},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
    })
}

#[test]
fn a_session_hears_saves_and_is_told_again_after_compression_and_resume() {
    let guest = guest();
    let terminal = Terminal::open(&guest.machine, "proj", &["gemini", "--yolo"]);
    terminal.shows("Type your message");
    guest.hears_a_departure_and_a_return(&terminal, "true");
    guest.saves_what_is_typed(&terminal);

    // Compression keeps the last part of a conversation as it is.
    guest.model.script([say(&(0..1500).map(|n| format!("{n} ")).collect::<String>())]);
    enter(&terminal, "pad");
    terminal.shows("1499");
    guest.ask(&terminal, "last");
    enter(&terminal, "/compress ");
    terminal.shows("compressed from");
    guest.ask(&terminal, "after");
    assert_eq!(guest.model.notices(), ["g7 afk"]);
    terminal.shows("you are marked away");
    drop(terminal);

    guest.run(&["-r", "latest", "-p", "resumed"]);
    // A resume removes the lines that were for the human, which looks like a compression.
    assert_eq!(guest.model.notices(), ["g7 afk", "g7 afk"]);
    guest.machine.run(&["back", "-q"]).ok();
    guest.run(&["-r", "latest", "-p", "resumed"]);
    assert_eq!(guest.model.notices(), ["g7 afk", "g7 afk", "g8 available"]);
    guest.leaked_nothing();
}

#[test]
fn a_new_session_is_told_and_asks_the_phone_under_the_rules() {
    let mut guest = guest();
    let slack = guest.set_up_slack();
    guest.asks_the_phone(&slack, &["-p", "release"]);
    assert_eq!(guest.machine.state()["status"], "afk", "the rules let more than the five verbs through");
    assert_eq!(guest.model.notices(), ["g1 afk"]);
    let delegate = |task: &str| Step::Call("invoke_agent", json!({"agent_name": "generalist", "prompt": task}));
    guest.ignores_a_subagents_task(delegate, &["--yolo", "-p", "hand it over"]);
    guest.uninstalls("home/.gemini", HELLO);
}

#[test]
fn missing_programs_block_nothing_and_doctor_knows_what_turns_us_off() {
    let guest = guest();
    guest.works_without_our_programs(HELLO);
    let project = "proj/.gemini/settings.json";
    guest.machine.write(project, r#"{"hooksConfig": {"disabled": ["presence-hook"]}} // ours"#);
    guest.is_turned_off(HELLO, "turns the hook presence-hook off");
    guest.machine.write(project, "{}");
    guest.run_while(&["extensions", "disable", "afkswitch", "--scope", "workspace"], || {});
    guest.is_turned_off(HELLO, "the extension is disabled");
}
