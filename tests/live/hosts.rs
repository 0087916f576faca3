//! The pinned hosts on a scratch machine: headless, and in a real terminal.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::model::{Model, Step};
use crate::support::{self, Scratch, run, spawn, until};

const KEY: &str = "dummy-key-for-a-scripted-model";

pub fn npm(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/live/node_modules").join(relative)
}

/// The native package that npm chose for this system.
pub fn native(scope: &str, package: &str) -> PathBuf {
    let packages = npm(scope).read_dir().expect("start the live suite with tests/live/run").flatten();
    packages
        .map(|entry| entry.path())
        .filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with(package))
        .min()
        .unwrap()
}

/// A program from the PATH that the suite was started with.
pub fn tool(name: &str) -> PathBuf {
    let found = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .map(|folder| folder.join(name))
        .find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("the live suite needs {name}"))
}

/// Both hosts on PATH, and nothing of ours installed.
pub fn bare_machine() -> Scratch {
    let mut scratch = Scratch::new();
    scratch.link(native("@anthropic-ai", "claude-code-").join("claude"), "bin/claude");
    let vendor = native("@openai", "codex-").join("vendor").read_dir().unwrap().next().unwrap().unwrap().path();
    scratch.link(vendor.join("bin/codex"), "bin/codex");
    scratch.set("PATH", &format!("{}:/usr/bin:/bin", scratch.text_path("bin")));
    let settings = [
        ("ANTHROPIC_API_KEY", KEY),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("DISABLE_AUTOUPDATER", "1"),
        ("LANG", "C.UTF-8"),
        ("SHELL", "/bin/bash"),
        ("TERM", "xterm-256color"),
    ];
    for (name, value) in settings {
        scratch.set(name, value);
    }
    let trusted = json!({"hasTrustDialogAccepted": true});
    let projects: Value =
        ["proj", "api", "web", "docs"].iter().map(|name| (scratch.text_path(name), trusted.clone())).collect();
    let onboarded = json!({"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": [KEY[KEY.len() - 20..]]}, "projects": projects});
    scratch.write("home/.claude.json", onboarded.to_string());
    scratch
}

/// Both binaries on PATH too, and `afkswitch install` run with these arguments.
pub fn machine(install: &[&str]) -> Scratch {
    let scratch = bare_machine();
    scratch.link(support::AFKSWITCH, "bin/afkswitch");
    scratch.link(support::HOOK, "bin/presence-hook");
    scratch.run(&[&["install"], install].concat()).ok();
    scratch
}

pub fn claude(scratch: &Scratch, arguments: &[&str]) -> Command {
    scratch.program(scratch.path("bin/claude"), arguments)
}

pub fn bash(command: &str) -> Step {
    Step::Call("Bash", json!({"command": command, "description": "a step"}))
}

/// A command that says it has started, and runs until the test lets it go.
pub const GATE: &str = "touch started; until [ -e go ]; do sleep 0.05; done";

/// One headless Claude Code session.
pub struct Claude {
    pub model: Model,
    pub id: String,
    projects: PathBuf,
    last_answer: Option<String>,
    child: Child,
    events: BufReader<ChildStdout>,
}

impl Claude {
    pub fn start(scratch: &Scratch, arguments: &[&str]) -> Self {
        let model = Model::start();
        let mut command =
            claude(scratch, &["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]);
        let mut child = spawn(command.args(arguments).env("ANTHROPIC_BASE_URL", &model.url));
        let (projects, events) = (scratch.path("home/.claude/projects"), BufReader::new(child.stdout.take().unwrap()));
        Self { model, id: String::new(), projects, last_answer: None, events, child }
    }

    pub fn send(&mut self, prompt: &str) {
        let message = json!({"type": "user", "message": {"role": "user", "content": prompt}});
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    /// Waits for the turn to end, and returns all that the host printed during it.
    pub fn finish(&mut self) -> String {
        let mut printed = String::new();
        for line in (&mut self.events).lines().map(Result::unwrap) {
            printed += &line;
            let event: Value = serde_json::from_str(&line).unwrap();
            if event["type"] == "assistant" && event["parent_tool_use_id"].is_null() {
                self.last_answer = event["uuid"].as_str().map(Into::into);
            }
            if event["type"] == "result" {
                assert_eq!((&event["is_error"], &event["permission_denials"]), (&json!(false), &json!([])), "{event}");
                self.id = event["session_id"].as_str().unwrap().into();
                return printed;
            }
        }
        panic!("Claude Code ended early: {printed}");
    }

    pub fn ask(&mut self, prompt: &str) -> String {
        self.send(prompt);
        let printed = self.finish();
        // The host writes its transcript a moment after the turn, sooner than a person types.
        let (started, last) = (Instant::now(), self.last_answer.take().unwrap_or_default());
        let holds = |file: PathBuf| std::fs::read_to_string(file).is_ok_and(|text| text.contains(&last));
        let is_written = || {
            let mut folders = self.projects.read_dir().into_iter().flatten().flatten();
            folders.any(|folder| holds(folder.path().join(format!("{}.jsonl", self.id))))
        };
        std::thread::sleep(Duration::from_millis(300));
        // Not every answer is recorded.
        until("the turn is written", || is_written() || started.elapsed() > Duration::from_secs(3));
        printed
    }
}

impl Drop for Claude {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        if std::thread::panicking() {
            let _ = self.child.kill();
        }
        let _ = self.child.wait();
    }
}

/// What Codex's terminal shows once it takes a prompt: the name of its default model.
pub const CODEX_READY: &str = "GPT-";

pub struct Codex<'a> {
    pub model: Model,
    scratch: &'a Scratch,
}

impl<'a> Codex<'a> {
    pub fn new(scratch: &'a Scratch) -> Self {
        let model = Model::start();
        let config = format!(
            "model_provider = 'scripted'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n\
             features = {{ daemon_updates = false, remote_plugin = false, apps = false }}\n\
             [model_providers.scripted]\nname = 'scripted'\nbase_url = '{}/v1'\nwire_api = 'responses'\n",
            model.url
        );
        // `afkswitch install` may have put its server in the file.
        let installed = std::fs::read_to_string(scratch.path("home/.codex/config.toml")).unwrap_or_default();
        let server = installed.find("[mcp_servers.afkswitch]").map_or("", |start| &installed[start..]);
        let server = server.split("\n[").next().unwrap();
        scratch.write("home/.codex/config.toml", format!("{config}{server}\n"));
        Self { model, scratch }
    }

    /// `codex exec`, which skips hooks that are not trusted.
    pub fn untrusting(&self, arguments: &[&str]) -> Command {
        self.scratch.program(self.scratch.path("bin/codex"), &[&["exec"], arguments].concat())
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.untrusting(&[&["--dangerously-bypass-hook-trust"], arguments].concat())
    }

    pub fn exec(&self, arguments: &[&str]) {
        let ran = run(&mut self.command(arguments), "");
        assert_eq!(ran.code, Some(0), "{ran:?}");
        assert!(!ran.stderr.contains("Failed"), "{}", ran.stderr);
    }
}

/// A launcher that outlives the host, as a person's shell does. Without it, a dead host's children would be hung up.
pub const SHELL: &[&str] = &["/bin/sh", "-c", r#""$@"; exec sleep 3600"#, "sh"];

/// The ids of this machine's `afkswitch msg watch` processes, standbys included, oldest first.
#[cfg(target_os = "linux")]
pub fn watch_processes(machine: &Scratch) -> Vec<u32> {
    let home = format!("HOME={}\0", machine.text_path("home"));
    let holds = |pid: &u32, file: &str, text: &str| {
        std::fs::read(format!("/proc/{pid}/{file}")).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    };
    let entries = std::fs::read_dir("/proc").unwrap().flatten();
    let mut pids: Vec<u32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    pids.retain(|pid| holds(pid, "environ", &home) && holds(pid, "cmdline", "afkswitch\0msg\0watch\0"));
    pids.sort();
    pids
}

/// A host in tmux.
pub struct Terminal<'a> {
    scratch: &'a Scratch,
    socket: String,
}

impl<'a> Terminal<'a> {
    pub fn open(scratch: &'a Scratch, folder: &str, argv: &[&str]) -> Self {
        let terminal = Self { scratch, socket: scratch.text_path(&format!("tmux-{}", fastrand::u32(..))) };
        let start = [
            "-u",
            "-f",
            "/dev/null",
            "new",
            "-d",
            "-x",
            "110",
            "-y",
            "50",
            "-c",
            &scratch.text_path(folder),
            "/usr/bin/env",
        ];
        terminal.tmux(&[&start, argv].concat());
        terminal
    }

    pub fn claude(scratch: &'a Scratch, folder: &str, arguments: &[&str]) -> (Self, Model) {
        Self::claude_under(scratch, folder, &[], arguments)
    }

    /// `launcher` is a command that runs the rest of its arguments.
    pub fn claude_under(scratch: &'a Scratch, folder: &str, launcher: &[&str], arguments: &[&str]) -> (Self, Model) {
        let model = Model::start();
        let url = format!("ANTHROPIC_BASE_URL={}", model.url);
        let host = ["claude", "--permission-mode", "manual"];
        let terminal = Self::open(scratch, folder, &[&[&*url], launcher, &host, arguments].concat());
        terminal.shows("❯");
        (terminal, model)
    }

    pub fn tmux(&self, arguments: &[&str]) -> String {
        run(self.scratch.program(tool("tmux"), &["-S", &self.socket]).args(arguments), "").ok()
    }

    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"])
    }

    /// Waits until the screen has `text`, and returns the screen.
    #[track_caller]
    pub fn shows(&self, text: &str) -> String {
        let started = Instant::now();
        loop {
            let screen = self.screen();
            if screen.contains(text) {
                return screen;
            }
            assert!(started.elapsed() < Duration::from_secs(45), "no {text:?} on:\n{screen}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// Kills a host that runs under `SHELL`, and nothing that it started.
    pub fn crash(&self) {
        let shell = self.tmux(&["display", "-p", "#{pane_pid}"]);
        let pid = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", shell.trim())).unwrap();
        run(&mut self.scratch.program("/bin/sh", &["-c", r#"kill -9 "$0""#, pid.trim()]), "").ok();
    }

    pub fn key(&self, name: &str) {
        self.tmux(&["send-keys", name]);
    }

    pub fn enter(&self, line: &str) {
        let count = || self.screen().matches(line).count();
        let (before, started) = (count(), Instant::now());
        self.tmux(&["send-keys", "-l", "--", line]);
        // The same words may be on the screen already, and may scroll off it just now.
        until(line, || count() > before || started.elapsed() > Duration::from_secs(3));
        self.shows(line);
        // Both hosts take an Enter that comes at once for part of a paste.
        std::thread::sleep(Duration::from_millis(400));
        self.key("Enter");
    }

    pub fn click(&self, text: &str) {
        // Claude Code takes a click within 500 ms of the last for a double click, which presses nothing.
        std::thread::sleep(Duration::from_millis(700));
        let screen = self.shows(text);
        let (row, line) = screen.lines().enumerate().filter(|(_, line)| line.contains(text)).last().unwrap();
        let at = format!("\x1b[<0;{};{}", line[..line.find(text).unwrap()].chars().count() + 2, row + 1);
        self.tmux(&["send-keys", "-l", &format!("{at}M{at}m")]);
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        let _ = self.scratch.program(tool("tmux"), &["-S", &self.socket, "kill-server"]).output();
    }
}
