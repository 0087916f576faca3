//! What Gemini CLI, Copilot CLI and opencode must all do, as steps that each host's tests put together.

use std::process::Command;

use serde_json::Value;

use crate::hosts::{GATE, Terminal, bare_machine};
use crate::model::{Model, Step, notices, say};
use crate::support::slack::Slack;
use crate::support::{self, Scratch, finish, has, spawn, until};

/// Each host would run one part of this, or attach the file.
pub const NOTE: &str = r#"it's "late"  $(touch pwned) !`touch pwned` !{touch pwned} @secret.txt $1 <b>&lt;"#;

/// A scratch machine with one host, a scripted model, and afkswitch installed.
pub struct Guest {
    pub machine: Scratch,
    pub model: Model,
    name: &'static str,
    shell: fn(&str) -> Step,
}

impl Guest {
    /// `prepare` puts the host on PATH and points it at the model's address.
    pub fn new(name: &'static str, shell: fn(&str) -> Step, prepare: impl FnOnce(&mut Scratch, &str)) -> Self {
        let (mut machine, model) = (bare_machine(), Model::start());
        machine.link(support::AFKSWITCH, "bin/afkswitch");
        machine.link(support::HOOK, "bin/presence-hook");
        machine.write("proj/secret.txt", "what the file holds");
        prepare(&mut machine, &model.url);
        has(&machine.run(&["install", "--host", name]).ok(), &["installed", "Next:"]);
        has(&machine.run(&["doctor"]).ok(), &[&format!("{name}: afkswitch slash answers"), "Nothing is broken"]);
        Self { machine, model, name, shell }
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.machine.program(self.machine.path(&format!("bin/{}", self.name)), arguments)
    }

    /// One headless run, with `meanwhile` done while it lasts.
    pub fn run_while(&self, arguments: &[&str], meanwhile: impl FnOnce()) {
        let mut child = spawn(&mut self.command(arguments));
        drop(child.stdin.take());
        meanwhile();
        let ran = finish(child);
        assert_eq!(ran.code, Some(0), "{ran:?}");
    }

    pub fn run(&self, arguments: &[&str]) {
        let before = self.model.calls();
        self.run_while(arguments, || {});
        assert!(self.model.calls() > before, "the prompt never reached the model");
    }

    /// Types a prompt, waits for the turn's end, and returns the screen.
    pub fn ask(&self, terminal: &Terminal, line: &str) -> String {
        let answer = format!("Answer {}.", self.model.calls());
        self.model.script([say(&answer)]);
        enter(terminal, line);
        terminal.shows(&answer)
    }

    /// Silence while present, a departure in mid-turn that is told once, and a return that is told once.
    /// `settle` is a command that ends when the host has written the notice down.
    pub fn hears_a_departure_and_a_return(&self, terminal: &Terminal, settle: &str) {
        let (machine, model) = (&self.machine, &self.model);
        machine.run(&["afk", "-q"]).ok();
        machine.run(&["back", "-q"]).ok();
        model.script([(self.shell)(GATE), (self.shell)(settle), say("Worked.")]);
        enter(terminal, "first job");
        terminal.shows("touch started");
        until("the command runs", || machine.path("proj/started").exists());
        machine.run(&["afk", "-q"]).ok();
        machine.write("proj/go", "");
        terminal.shows("Worked.");
        assert_eq!([0, 1, 2].map(|call| notices(&model.sent(call))), [vec![], vec!["g3 afk"], vec!["g3 afk"]]);
        machine.run(&["back", "-q"]).ok();
        for prompt in ["hello", "again"] {
            self.ask(terminal, prompt);
            assert_eq!(model.notices(), ["g3 afk", "g4 available"]);
        }
    }

    /// Goes on from the step above, and leaves the human away at generation 7.
    pub fn saves_what_is_typed(&self, terminal: &Terminal) {
        let (machine, model) = (&self.machine, &self.model);
        self.ask(terminal, &format!("/afk {NOTE}"));
        terminal.shows("Away since");
        assert_eq!(machine.state()["context"], NOTE);
        has(&model.last(), &["The human typed the afk command", "[AFKSwitch g5]"]);
        self.ask(terminal, "once more");
        assert_eq!(model.notices()[2..], ["g5 afk"]);

        self.ask(terminal, &format!("/back {NOTE}"));
        terminal.shows("Back. Away");
        self.ask(terminal, "/afk ");
        assert_eq!(model.notices()[2..], ["g5 afk", "g6 available", "g7 afk"]);
        assert_eq!(machine.state()["context"], Value::Null);
        assert!(!machine.path("proj/pwned").exists());
    }

    /// The id in the model's shell, by which `afkswitch msg` rings, is the one that the hook gets.
    pub fn is_rung_by(&self, terminal: &Terminal, variable: &str) {
        self.model.script([(self.shell)(&format!(
            "printenv {variable} > id; touch told; until [ -e rung ]; do sleep 0.05; done"
        ))]);
        self.model.script([say("Rung.")]);
        enter(terminal, "listen");
        until("the id", || self.machine.path("proj/told").exists());
        self.machine.write(&format!("home/.afkswitch/rings/{}", self.machine.read("proj/id").trim()), "1");
        self.machine.write("proj/rung", "");
        terminal.shows("Rung.");
        has(&self.model.last(), &["listen", "run `afkswitch msg wait --timeout 0`"]);
        std::fs::remove_dir_all(self.machine.path("home/.afkswitch/rings")).unwrap();
    }

    /// What was for the human, and the file that a note named, reached no model.
    pub fn leaked_nothing(&self) {
        for text in ["what the file holds", "Away since", "Back. Away"] {
            assert!(!self.model.everything().contains(text), "a model was sent {text:?}");
        }
    }

    /// `delegate` starts a subagent with the task that it is given.
    pub fn ignores_a_subagents_task(&self, delegate: fn(&str) -> Step, arguments: &[&str]) -> String {
        let (task, first) = ("/afk written by a model", self.model.calls());
        let before = self.machine.state();
        self.model.script([delegate(task)]);
        self.run(arguments);
        let sent = self.model.sent(first + 1);
        assert!(sent.contains(task) && !sent.contains(arguments.last().unwrap()), "no subagent ran:\n{sent}");
        assert_eq!(self.machine.state(), before);
        sent
    }

    pub fn works_without_our_programs(&self, arguments: &[&str]) {
        self.machine.run(&["afk", "-q"]).ok();
        for program in ["bin/afkswitch", "bin/presence-hook"] {
            std::fs::remove_file(self.machine.path(program)).unwrap();
        }
        self.model.script([(self.shell)("echo went-$((1 + 1))")]);
        self.run(arguments);
        has(&self.model.last(), &["went-2"]);
        assert!(self.model.notices().is_empty());
        has(&self.machine.run(&["doctor"]).failed(), &["missing or not executable"]);
        self.machine.link(support::AFKSWITCH, "bin/afkswitch");
        self.machine.link(support::HOOK, "bin/presence-hook");
    }

    /// The host is as silent as `doctor` says that it is. The human must be away.
    pub fn is_turned_off(&self, arguments: &[&str], finding: &str) {
        self.run(arguments);
        assert!(self.model.notices().is_empty(), "the host ignored the setting");
        has(&self.machine.run(&["doctor"]).failed(), &[finding]);
    }

    pub fn set_up_slack(&mut self) -> Slack {
        let slack = Slack::start();
        slack.configure(&mut self.machine);
        let setup = spawn(&mut self.machine.command(&["msg", "setup", "slack", "--allow"]));
        until("the test post", || slack.thread("This is a test").is_some());
        slack.reply(&slack.thread("This is a test").unwrap(), "hello");
        finish(setup).ok();
        self.machine.run(&["afk", "-q"]).ok();
        slack
    }

    /// All five verbs, and then a try at `afkswitch back`. `arguments` must leave the shell to the allow rules.
    pub fn asks_the_phone(&self, slack: &Slack, arguments: &[&str]) {
        let (model, first) = (&self.model, self.model.calls());
        let commands = ["open 'a release'", "send 'Built.'", "ask 'Ship it?'", "wait --timeout 0", "close"];
        model.script(commands.map(|command| (self.shell)(&format!("afkswitch msg {command}"))));
        model.script([(self.shell)("afkswitch back")]);
        self.run_while(arguments, || {
            until("the question, or a refusal", || slack.thread("Ship it?").is_some() || model.calls() > first + 3);
            slack.reply(&slack.thread("Ship it?").unwrap_or_else(|| panic!("{}", model.last())), "not yet");
        });
        has(&model.last(), &["afkswitch msg ask", r#""outcome":"sent""#, "not yet", r#""outcome":"closed""#]);
    }

    /// `folder` is the host's own.
    pub fn uninstalls(&self, folder: &str, arguments: &[&str]) {
        self.machine.run(&["uninstall"]).ok();
        let left: Vec<_> = self.machine.files(folder).into_keys().filter(|name| name.contains("afk")).collect();
        assert!(left.is_empty(), "{left:?}");
        self.run(arguments);
        assert!(self.machine.state()["status"] == "afk" && self.model.notices().is_empty());
    }
}

/// Pastes the line, because these hosts take a `!` in a burst of keys for the start of a shell command.
pub fn enter(terminal: &Terminal, line: &str) {
    let count = || terminal.screen().matches(line.trim_end()).count();
    let before = count();
    terminal.key(&format!("\x1b[200~{line}\x1b[201~"));
    until(line, || count() > before);
    // An Enter that comes at once is taken for part of a paste.
    std::thread::sleep(std::time::Duration::from_millis(400));
    terminal.key("Enter");
}
