//! Presence in Copilot CLI.

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::guest::{Guest, enter};
use crate::hosts::{Terminal, native};
use crate::model::{Step, notices};
use crate::support::has;

const HELLO: &[&str] = &["--allow-all-tools", "-p", "hello"];

fn guest() -> Guest {
    let shell =
        |command: &str| Step::Call("bash", json!({"command": command, "description": "a step", "initial_wait": 180}));
    Guest::new("copilot", shell, |machine, url| {
        machine.link(native("@github", "copilot-").join("copilot"), "bin/copilot");
        let settings = [
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_MODEL", "scripted"),
            ("COPILOT_PROVIDER_BASE_URL", &format!("{url}/v1")),
            ("COPILOT_PROVIDER_API_KEY", "dummy"),
            // The host unpacks 235 MB of itself here.
            ("COPILOT_PKG_CACHE_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/copilot")),
        ];
        for (name, value) in settings {
            machine.set(name, value);
        }
        machine.write("home/.copilot/config.json", json!({"trustedFolders": [machine.text_path("proj")]}).to_string());
    })
}

#[test]
fn a_session_hears_saves_and_is_told_again_after_compaction_and_resume() {
    let guest = guest();
    let terminal = Terminal::open(&guest.machine, "proj", &["copilot", "--allow-all"]);
    terminal.shows("commands");
    guest.hears_a_departure_and_a_return(
        &terminal,
        "until grep -rqs 'AFKSwitch[ ]g3' ~/.copilot/session-state; do sleep 0.05; done",
    );
    guest.saves_what_is_typed(&terminal);

    enter(&terminal, "/compact ");
    terminal.shows("Compaction completed");
    guest.ask(&terminal, "after");
    assert_eq!(guest.model.notices(), ["g7 afk"]);
    guest.is_rung_by(&terminal, "COPILOT_AGENT_SESSION_ID");
    drop(terminal);

    guest.run(&["--continue", "-p", "resumed"]);
    assert_eq!(guest.model.notices(), ["g7 afk"]);
    guest.machine.run(&["back", "-q"]).ok();
    guest.run(&["--continue", "-p", "resumed"]);
    assert_eq!(guest.model.notices(), ["g7 afk", "g8 available"]);
    guest.leaked_nothing();
}

#[test]
fn a_new_session_is_told_and_asks_the_phone_under_the_documented_flag() {
    let mut guest = guest();
    let slack = guest.set_up_slack();
    guest.asks_the_phone(&slack, &["--allow-tool", "shell(afkswitch)", "-p", "release"]);
    assert_eq!(guest.machine.state()["status"], "available", "the manual warns that this flag allows every command");
    guest.machine.run(&["afk", "-q"]).ok();
    assert_eq!(notices(&guest.model.sent(0)), ["g1 afk"]);
    let delegate = |task: &str| {
        Step::Call(
            "task",
            json!({"name": "helper", "description": "help", "agent_type": "general-purpose", "prompt": task, "mode": "sync"}),
        )
    };
    let sent = guest.ignores_a_subagents_task(delegate, &["--allow-all-tools", "-p", "hand it over"]);
    has(&sent, &["status: afk", "your parent agent"]);
    guest.uninstalls("home/.copilot", HELLO);
}

#[test]
fn missing_programs_block_nothing_and_doctor_knows_what_turns_us_off() {
    let guest = guest();
    guest.works_without_our_programs(HELLO);
    let project = "proj/.github/copilot/settings.local.json";
    guest.machine.write(project, r#"{"disableAllHooks": true}"#);
    guest.is_turned_off(HELLO, "settings.local.json turns all hooks off");
    guest.machine.write(project, "{}");

    let handler = &guest.machine.read_json("home/.copilot/hooks/afkswitch.json")["hooks"]["userPromptSubmitted"][0];
    let key: String =
        Sha256::digest(format!("userPromptSubmitted\0{handler}")).iter().map(|byte| format!("{byte:02x}")).collect();
    guest.machine.write("home/.copilot/settings.json", json!({"disabledHooks": [key]}).to_string());
    guest.is_turned_off(HELLO, "turns a hook of ours off");
}
