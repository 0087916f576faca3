//! Presence in opencode.

use serde_json::json;

use crate::guest::{Guest, enter};
use crate::hosts::{Terminal, native, npm, tool};
use crate::model::{Step, notices, say};
use crate::support::{has, run, until};

const CONFIG: &str = "home/.config/opencode/opencode.json";
const HELLO: &[&str] = &["run", "hello"];

fn shell(command: &str) -> Step {
    Step::Call("bash", json!({"command": command, "description": "a step"}))
}

fn guest() -> Guest {
    Guest::new("opencode", shell, |machine, url| {
        machine.link(native("", "opencode-linux").join("bin/opencode"), "bin/opencode");
        for part in ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD"] {
            machine.set(&format!("OPENCODE_DISABLE_{part}"), "1");
        }
        machine.set("npm_config_offline", "true");
        let provider = json!({
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": format!("{url}/v1"), "apiKey": "dummy"},
            "models": {"scripted": {"limit": {"context": 100_000, "output": 4000}}},
        });
        let config = json!({"model": "mock/scripted", "enabled_providers": ["mock"], "provider": {"mock": provider}});
        machine.write(CONFIG, config.to_string());
    })
}

#[test]
fn a_session_hears_saves_and_is_told_again_after_compaction_and_resume() {
    let guest = guest();
    let terminal = Terminal::open(&guest.machine, "proj", &["opencode"]);
    terminal.shows("Ask anything");
    guest.hears_a_departure_and_a_return(&terminal, "true");
    guest.saves_what_is_typed(&terminal);

    // Both commands save at once, while a step still runs.
    guest.model.script([shell("touch busy; until [ -e done ]; do sleep 0.05; done"), say("Finished.")]);
    enter(&terminal, "long job");
    until("the command runs", || guest.machine.path("proj/busy").exists());
    for (line, status) in [("/back for a moment", "available"), ("/afk for good", "afk")] {
        enter(&terminal, line);
        until(line, || guest.machine.state()["status"] == status);
    }
    terminal.shows("(for good)");
    guest.machine.write("proj/done", "");
    terminal.shows("Finished.");
    assert_eq!(guest.model.notices()[5..], ["g8 available", "g9 afk"]);

    enter(&terminal, "/compact");
    terminal.shows("Compaction · ");
    guest.ask(&terminal, "after");
    assert_eq!(guest.model.notices(), ["g9 afk"]);
    guest.is_rung_by(&terminal, "OPENCODE_SESSION_ID");
    drop(terminal);

    guest.model.script([shell("true")]);
    guest.run(&["run", "--continue", "resumed"]);
    assert_eq!(guest.model.notices(), ["g9 afk"]);
    guest.machine.run(&["back", "-q"]).ok();
    guest.run(&["run", "--continue", "resumed"]);
    assert_eq!(guest.model.notices(), ["g9 afk", "g10 available"]);
    guest.leaked_nothing();
}

#[test]
fn a_new_session_is_told_and_asks_the_phone_under_the_rules() {
    let mut guest = guest();
    let slack = guest.set_up_slack();
    guest.machine.write("proj/opencode.json", r#"{"permission": {"bash": "deny"}}"#);
    guest.asks_the_phone(&slack, &["run", "release"]);
    assert_eq!(guest.machine.state()["status"], "afk", "the rules let more than the five verbs through");
    assert_eq!(notices(&guest.model.sent(0)), ["g1 afk"]);
    let delegate =
        |task: &str| Step::Call("task", json!({"description": "help", "subagent_type": "general", "prompt": task}));
    let sent = guest.ignores_a_subagents_task(delegate, &["run", "hand-it-over"]);
    has(&sent, &["status: afk", "your parent agent"]);

    // As installed, against the host's own types.
    guest.machine.link(npm(""), "node_modules");
    let plugins = ["afkswitch", "afkswitch-allow"]
        .map(|name| guest.machine.text_path(&format!("home/.config/opencode/plugins/{name}.ts")));
    let mut tsc = guest.machine.program(tool("node"), &[npm("typescript/bin/tsc").to_str().unwrap()]);
    let flags = "--noEmit --strict --skipLibCheck --target es2023 --module preserve --types node";
    run(tsc.args(flags.split(' ')).args(plugins), "").ok();
    guest.uninstalls("home/.config/opencode", HELLO);
}

#[test]
fn missing_programs_block_nothing_and_doctor_knows_what_turns_us_off() {
    let mut guest = guest();
    guest.works_without_our_programs(HELLO);
    guest.machine.set("OPENCODE_PURE", "1");
    guest.is_turned_off(HELLO, "turns all plugins off");
}
