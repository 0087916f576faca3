//! What becomes of a session in each real terminal, as `sessions` and the brief tell it.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::hosts::{CODEX_READY, Claude, Codex, GATE, SHELL, Terminal, bash, machine};
use crate::model::{Model, Step, say};
use crate::support::{Scratch, has, until};

/// Waits until the brief has a session that fits, and returns its row.
#[track_caller]
pub fn row_when(machine: &Scratch, what: &str, fits: impl Fn(&Value) -> bool) -> Value {
    let started = Instant::now();
    loop {
        let brief = machine.run(&["brief", "--json"]).json();
        if let Some(row) = brief["sessions"].as_array().unwrap().iter().find(|row| fits(row)) {
            return row.clone();
        }
        assert!(started.elapsed() < Duration::from_secs(60), "never happened: {what}, in {brief:#}");
        std::thread::sleep(Duration::from_millis(200));
    }
}

/// Waits until a session in this worktree is in this state, and returns its row of the brief.
#[track_caller]
pub fn state_is(machine: &Scratch, worktree: &str, state: &str, is_alive: bool) -> Value {
    row_when(machine, &format!("{worktree} is {state}"), |row| {
        row["worktree"] == worktree && row["standing"] == state && row["alive"] == is_alive
    })
}

/// `api` goes through every state and is killed, `web` finishes and exits, and `docs` fails.
fn night<'a>(
    machine: &'a Scratch,
    open: impl Fn(&str) -> (Terminal<'a>, Model),
    step: fn(&str) -> Step,
    asked: Step,
) -> Terminal<'a> {
    machine.run(&["afk"]).ok();
    let (web, model) = open("web");
    model.script([say("Dark mode is in.\nDecided: follow the system theme")]);
    web.enter("finish");
    let finished = state_is(machine, "web", "finished", true);
    web.enter("/exit");
    assert_eq!(state_is(machine, "web", "finished", false)["event"], finished["event"]);

    let (docs, model) = open("docs");
    model.script([Step::Fail(400, "Your credit balance is too low")]);
    docs.enter("fail");
    state_is(machine, "docs", "failed", true);

    let (api, model) = open("api");
    model.script([asked, step(GATE)]);
    api.enter("ask");
    api.shows("Postgres");
    assert_eq!(state_is(machine, "api", "dialog", true)["detail"], "Which database? (Postgres / SQLite)");
    api.key("Escape");
    state_is(machine, "api", "stopped", true);
    api.enter("migrate");
    api.shows("proceed");
    assert_eq!(state_is(machine, "api", "dialog", true)["detail"], GATE);
    until("the step starts", || {
        api.key("Enter");
        std::thread::sleep(Duration::from_millis(300));
        machine.path("api/started").exists()
    });
    api.crash();
    let resume = state_is(machine, "api", "died", false)["resume"].as_str().unwrap().to_owned();
    machine.write("api/go", "");

    let brief = again_while(machine, machine.run(&["back"]).ok(), "could not be listed");
    println!("{brief}");
    has(
        &brief,
        &["Failed\n  api  died in mid-turn, at: touch started", &resume, "\n  docs  failed: ", "balance is too low"],
    );
    has(
        &brief,
        &[
            "Finished\n  web  \"Dark mode is in.\"\n    You said: finish\n    Decided: follow the system theme\n    Resume: ",
        ],
    );
    let resumed = Terminal::open(machine, "proj", &["sh", "-c", &resume]);
    resumed.shows("migrate");
    until("the resumed session is idle, and at no dialog", || {
        let listed = machine.run(&["sessions", "--json"]).json();
        listed["sessions"].as_array().unwrap().iter().any(|row| row["worktree"] == "api" && row["status"] == "idle")
    });
    resumed
}

fn question() -> Value {
    let options =
        json!([{"label": "Postgres", "description": "a server"}, {"label": "SQLite", "description": "a file"}]);
    json!({"question": "Which database?", "header": "DB", "options": options})
}

fn with_folders(machine: Scratch) -> Scratch {
    ["api", "web", "docs"].iter().for_each(|folder| drop(machine.write(&format!("{folder}/README"), "")));
    machine
}

#[test]
fn claude_sessions_end_fail_and_die() {
    let machine = with_folders(machine(&[]));
    let asked = Step::Call("AskUserQuestion", json!({"questions": [question()]}));
    let resumed = night(&machine, |folder| Terminal::claude_under(&machine, folder, SHELL, &[]), bash, asked);
    drop(resumed);

    machine.run(&["afk"]).ok();
    let (terminal, model) = Terminal::claude(&machine, "web", &["--allowedTools", "Bash"]);
    let background = json!({"command": "until [ -e go ]; do sleep 0.2; done", "run_in_background": true});
    model.script([Step::Call("Bash", background), say("Listening.")]);
    terminal.enter("listen");
    terminal.shows("Listening.");
    let old = state_is(&machine, "web", "finished", true);
    terminal.enter("/clear");
    assert_eq!(state_is(&machine, "web", "finished", false)["event"], old["event"]);

    let mut headless = Claude::start(&machine, &["--allowedTools", "Bash"]);
    headless.model.script([bash(GATE)]);
    headless.send("work");
    until("the step starts", || machine.path("proj/started").exists());
    state_is(&machine, "proj", "working", true);
    machine.write("proj/go", "");
    headless.finish();
    state_is(&machine, "proj", "finished", true);
}

#[test]
fn codex_sessions_end_fail_and_die() {
    let machine = with_folders(machine(&["--host", "codex"]));
    // A resumed session would start the shared daemon.
    let real = machine.path("bin/codex").read_link().unwrap();
    std::fs::remove_file(machine.path("bin/codex")).unwrap();
    let flags = "--no-daemon --dangerously-bypass-hook-trust --enable default_mode_request_user_input";
    machine.script("codex", &format!("PATH='{}' exec '{}' \"$@\" {flags}", machine.env["PATH"], real.display()));
    let open = |folder: &str| {
        let model = Codex::new(&machine).model;
        let trusted = format!("[projects.'{}']\ntrust_level = 'trusted'\n", machine.text_path(folder));
        machine.write("home/.codex/config.toml", machine.read("home/.codex/config.toml") + &trusted);
        let terminal = Terminal::open(&machine, folder, &[SHELL, &["codex"]].concat());
        terminal.shows(CODEX_READY);
        (terminal, model)
    };
    let escalated = |command: &str| {
        let input = json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "May I?", "yield_time_ms": 30_000});
        Step::Call("exec_command", input)
    };
    let mut question = question();
    question["id"] = json!("database");
    night(&machine, open, escalated, Step::Call("request_user_input", json!({"questions": [question]})));
}

/// Asks for the brief again for as long as it has these words, which say that something was too slow.
pub fn again_while(machine: &Scratch, mut brief: String, excuse: &str) -> String {
    until(&format!("a brief without {excuse:?}"), || {
        let is_late = brief.contains(excuse);
        if is_late {
            brief = machine.run(&["brief"]).ok();
        }
        !is_late
    });
    brief
}
