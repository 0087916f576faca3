//! A session in a real terminal, whose model never posts, and never listens unless it is woken.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::hosts::{CODEX_READY, Codex, GATE, SHELL, Terminal, bash, claude};
use crate::model::{Model, Step, say};
use crate::support::records::Dialect;
use crate::support::{self, Scratch, until};

const WAKE: &str = "run `afkswitch msg wait --timeout 0` in the foreground";
const START: &str = "before anything else, start `afkswitch msg watch`";
/// The scratch HOME is in /tmp.
const NO_TMP: &str = "sandbox_workspace_write.exclude_slash_tmp = true";

/// Claude Code's flags for a session with the sandbox on. Codex has its sandbox on by default.
pub const SANDBOX: &[&str] = &["--settings", r#"{"sandbox": {"enabled": true, "failIfUnavailable": true}}"#];

pub struct Agent<'a> {
    pub host: Dialect,
    pub terminal: Terminal<'a>,
    pub model: Model,
}

/// Obeys afkswitch's two requests, if one has come since the model last spoke.
fn obey(request: &Value) -> Option<Step> {
    let (host, items) = request["messages"]
        .as_array()
        .map_or_else(|| (Dialect::Codex, request["input"].as_array().unwrap()), |messages| (Dialect::Claude, messages));
    let is_own = |item: &&Value| {
        item["role"] == "assistant" || item["type"].as_str().is_some_and(|kind| kind.ends_with("_call"))
    };
    let news: String = items.iter().rev().take_while(|item| !is_own(item)).map(Value::to_string).collect();
    let watch = "afkswitch msg watch";
    match host {
        _ if news.contains(WAKE) => Some(run(host, "afkswitch msg wait --timeout 0")),
        _ if !news.contains(START) => None,
        Dialect::Claude => Some(Step::Call("Bash", json!({"command": watch, "run_in_background": true}))),
        Dialect::Codex => Some(Step::Call("exec_command", json!({"cmd": watch, "yield_time_ms": 3000}))),
    }
}

fn run(host: Dialect, command: &str) -> Step {
    match host {
        Dialect::Claude => bash(command),
        Dialect::Codex => Step::Call("exec_command", json!({"cmd": command, "yield_time_ms": 30_000})),
    }
}

/// As the install guide says, so that only a model or the human starts a watch.
pub fn turn_standbys_off(machine: &Scratch) {
    support::run(&mut claude(machine, &["plugin", "disable", "afkswitch-phone@skills-dir"]), "").ok();
    let config = machine.read("home/.codex/config.toml").replacen("\ncommand =", "\nenabled = false\ncommand =", 1);
    machine.write("home/.codex/config.toml", config);
    machine.run(&["install"]).ok();
}

/// By hand, since the flag that skips this also keeps Codex from using its daemon.
fn trust_hooks(terminal: &Terminal) {
    terminal.shows("Trust all and continue");
    // Codex drops the keys that come just as it draws a dialog.
    until("the choice moves", || {
        terminal.key("Down");
        std::thread::sleep(Duration::from_millis(500));
        terminal.screen().contains("› 2. Trust all")
    });
    terminal.key("Enter");
    until("the dialog closes", || !terminal.screen().contains("Trust all"));
}

impl<'a> Agent<'a> {
    /// A shell starts the host, as a person's does. A machine can have one Codex session at a time.
    pub fn open(machine: &'a Scratch, host: Dialect, folder: &str, flags: &[&str]) -> Self {
        if host == Dialect::Claude {
            return Self::claude_under(machine, folder, SHELL, flags);
        }
        machine.repository(folder, "main");
        // Codex runs commands in a login shell, which resets PATH.
        machine.write("home/.profile", format!("PATH={}:$PATH\n", machine.text_path("bin")));
        let model = Codex::new(machine).model;
        model.react(obey);
        let trusted = format!("[projects.'{}']\ntrust_level = 'trusted'\n", machine.text_path(folder));
        // After /clear or /quit the old thread would stay loaded for a minute.
        let config =
            format!("thread_unload_delay_secs = 1\n{NO_TMP}\n{}{trusted}", machine.read("home/.codex/config.toml"));
        machine.write("home/.codex/config.toml", config);
        let terminal = Terminal::open(machine, folder, &[SHELL, &["codex"], flags].concat());
        trust_hooks(&terminal);
        terminal.shows(CODEX_READY);
        Self { host, terminal, model }
    }

    pub fn claude_under(machine: &'a Scratch, folder: &str, launcher: &[&str], flags: &[&str]) -> Self {
        machine.repository(folder, "main");
        let flags = [&["--allowedTools", "Bash(sh gate)"], flags].concat();
        let (terminal, model) = Terminal::claude_under(machine, folder, launcher, &flags);
        model.react(obey);
        Self { host: Dialect::Claude, terminal, model }
    }

    /// Types /afk or /back with a note. With no word after the name, Codex would take Enter for a choice from its list.
    pub fn slash(&self, command: &str) {
        self.terminal.enter(&format!("{}{command}", if self.host == Dialect::Claude { '/' } else { '$' }));
    }

    pub fn exit(&self) {
        self.terminal.enter(if self.host == Dialect::Claude { "/exit" } else { "/quit" });
    }

    pub fn finish(&self, words: &str) {
        self.model.script([say(words)]);
        self.terminal.enter(&format!("task {}", self.model.calls()));
        self.terminal.shows(words);
    }

    /// Begins a step that lasts until `go` exists in the session's folder. Outside a sandbox it makes `~/escaped`.
    pub fn get_busy(&self, machine: &Scratch, folder: &str) {
        ["started", "go"].iter().for_each(|file| drop(std::fs::remove_file(machine.path(folder).join(file))));
        // A loop on the command line would get a dialog.
        machine.write(&format!("{folder}/gate"), format!("touch ~/escaped; echo $$ > pid; {GATE}"));
        self.model.script([run(self.host, "sh gate")]);
        self.terminal.enter(&format!("work {}", self.model.calls()));
        self.until("the step starts", || machine.path(folder).join("started").exists());
    }

    /// A step that needs the human's yes.
    pub fn escalate(&self, command: &str) -> Step {
        match self.host {
            Dialect::Claude => Step::Call("Bash", json!({"command": command, "dangerouslyDisableSandbox": true})),
            Dialect::Codex => Step::Call(
                "exec_command",
                json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "May I?"}),
            ),
        }
    }

    /// How often the conversation has had this reply as the result of a tool.
    pub fn heard(&self, reply: &str) -> usize {
        let sent = if self.model.calls() == 0 { String::new() } else { self.model.last() };
        sent.matches(&format!(r#""text":{},"at":"#, json!(reply))).count()
    }

    #[track_caller]
    pub fn hears(&self, reply: &str) {
        self.until(&format!("the model hears {reply:?}"), || self.heard(reply) > 0);
    }

    /// A failure shows the screen.
    #[track_caller]
    pub fn until(&self, what: &str, happened: impl Fn() -> bool) {
        let started = Instant::now();
        while !happened() {
            assert!(started.elapsed() < Duration::from_secs(90), "never happened: {what}\n{}", self.terminal.screen());
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}
