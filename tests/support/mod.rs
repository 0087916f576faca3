//! A scratch machine for one test: its own HOME, an environment built from nothing, and the real executables.
#![allow(dead_code, reason = "the integration suite, the live suite and the benchmark each use a part")]

pub mod http;
#[cfg(feature = "msg")]
pub mod messages;
pub mod records;
pub mod slack;
pub mod slack_mcp;
pub mod telegram;
pub mod turns;
mod typedstream;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

// Under Wine, Cargo gives the Linux paths of the programs, so .ci/wine supplies the Windows ones.
pub const AFKSWITCH: &str = match option_env!("WINE_AFKSWITCH") {
    Some(path) => path,
    None => env!("CARGO_BIN_EXE_afkswitch"),
};
pub const HOOK: &str = match option_env!("WINE_PRESENCE_HOOK") {
    Some(path) => path,
    None => env!("CARGO_BIN_EXE_presence-hook"),
};
pub const SINCE: &str = "2026-01-02T18:02:11+01:00";
pub const AWKWARD_NOTE: &str =
    "it's \"late\"! $(touch pwned) `touch pwned` !`touch pwned` $HOME; \\n 🍝\n'; touch pwned; '";

/// One test's machine: a temp folder with a home, a PATH and a repository, and the environment that points to them.
pub struct Scratch {
    _dir: tempfile::TempDir,
    pub root: PathBuf,
    pub env: BTreeMap<String, String>,
}

impl Scratch {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(dir.path()).unwrap();
        let mut scratch = Self { _dir: dir, root, env: BTreeMap::new() };
        for (name, folder) in [("HOME", "home"), ("USERPROFILE", "home"), ("PATH", "bin"), ("TMPDIR", "tmp")] {
            fs::create_dir_all(scratch.path(folder)).unwrap();
            scratch.set(name, &scratch.text_path(folder));
        }
        scratch.set("TZ", "UTC");
        if cfg!(windows) {
            scratch.add_windows_variables();
        }
        scratch.repository("proj", "main");
        scratch
    }

    /// Windows cannot open a socket or run a shell without these, and every Windows has PowerShell on its PATH.
    fn add_windows_variables(&mut self) {
        for name in ["SystemRoot", "ComSpec", "PATHEXT"] {
            self.set(name, &std::env::var(name).unwrap());
        }
        for name in ["TEMP", "TMP"] {
            self.set(name, &self.text_path("tmp"));
        }
        let path = std::env::var_os("PATH").unwrap();
        let has_powershell = |folder: &PathBuf| folder.join("powershell.exe").is_file();
        let powershell = std::env::split_paths(&path).find(has_powershell).expect("PowerShell is on PATH");
        self.set("PATH", &format!("{};{}", self.text_path("bin"), powershell.display()));
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.env.insert(name.into(), value.into());
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        assert!(!relative.starts_with('/'), "{relative} is outside the scratch machine");
        self.root.join(relative.replace('/', std::path::MAIN_SEPARATOR_STR))
    }

    pub fn text_path(&self, relative: &str) -> String {
        self.path(relative).to_str().unwrap().into()
    }

    /// `text` as it would read on Unix if the scratch folder were `/`, for comparing it with a fixed text.
    pub fn without_root(&self, text: &str) -> String {
        let text = text.replace(self.root.to_str().unwrap(), "");
        let as_on_unix = |line: &str| {
            let (before, rest) = line.split_once("cd -LiteralPath '")?;
            let (folder, rest) = rest.split_once("'; if ($?) { ")?;
            let (command, after) = rest.split_once(" }")?;
            Some(format!("{before}cd {} && {command}{after}", folder.replace('\\', "/")))
        };
        text.split_inclusive('\n')
            .map(|line| as_on_unix(line).filter(|_| cfg!(windows)).unwrap_or(line.into()))
            .collect()
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_else(|cause| panic!("{relative}: {cause}"))
    }

    pub fn read_json(&self, relative: &str) -> Value {
        serde_json::from_str(&self.read(relative)).unwrap()
    }

    /// Every file below a folder, by relative name.
    pub fn files(&self, relative: &str) -> BTreeMap<String, Vec<u8>> {
        let mut found = BTreeMap::new();
        for entry in fs::read_dir(self.path(relative)).into_iter().flatten().flatten() {
            let name = entry.file_name().into_string().unwrap();
            if entry.file_type().unwrap().is_dir() {
                found.extend(
                    self.files(&format!("{relative}/{name}")).into_iter().map(|(k, v)| (format!("{name}/{k}"), v)),
                );
            } else {
                found.insert(name, fs::read(entry.path()).unwrap_or_default());
            }
        }
        found
    }

    pub fn repository(&self, folder: &str, branch: &str) {
        self.write(&format!("{folder}/.git/HEAD"), format!("ref: refs/heads/{branch}\n"));
        for inner in ["objects", "refs"] {
            fs::create_dir_all(self.path(&format!("{folder}/.git/{inner}"))).unwrap();
        }
    }

    /// Copies through a child, because a file that any thread's fork holds open for writing cannot be run.
    #[cfg(unix)]
    pub fn copy_program(&self, from: impl AsRef<Path>, relative: &str) {
        let script = r#"mkdir -p "${2%/*}" && cp "$1" "$2" && chmod 755 "$2""#;
        let mut copy =
            self.program("/bin/sh", &["-c", script, "sh", from.as_ref().to_str().unwrap(), &self.text_path(relative)]);
        run(copy.env("PATH", "/usr/bin:/bin"), "").ok();
    }

    /// Adds `.exe` to the name.
    #[cfg(windows)]
    pub fn copy_program(&self, from: impl AsRef<Path>, relative: &str) {
        self.write(&format!("{relative}.exe"), fs::read(from).unwrap());
    }

    /// Puts both of our programs in a folder.
    pub fn put_programs_in(&self, folder: &str) {
        for (program, name) in [(AFKSWITCH, "afkswitch"), (HOOK, "presence-hook")] {
            self.link(program, &format!("{folder}/{name}"));
        }
    }

    /// A stand-in program on PATH that prints whatever the file at `relative` then holds.
    pub fn program_that_prints_file(&self, name: &str, relative: &str) {
        let print = if cfg!(windows) { "type" } else { "cat" };
        self.script(name, &format!("{print} \"{}\"", self.text_path(relative)));
    }

    /// A stand-in program on PATH that prints `text`.
    pub fn program_that_prints(&self, name: &str, text: &str) {
        let file = format!("bin/{name}.output");
        self.write(&file, text);
        self.program_that_prints_file(name, &file);
    }

    /// A stand-in program on PATH. Windows runs `body` in cmd, which shares little more than `echo` and `exit` with sh.
    #[cfg(windows)]
    pub fn script(&self, name: &str, body: &str) {
        self.write(&format!("bin/{name}.cmd"), format!("@echo off\r\n{body}\r\n"));
    }

    /// A stand-in program on PATH.
    #[cfg(unix)]
    pub fn script(&self, name: &str, body: &str) {
        self.copy_program(
            self.write("tmp/script", format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{body}\n")),
            &format!("bin/{name}"),
        );
    }

    #[cfg(unix)]
    pub fn link(&self, target: impl AsRef<Path>, relative: &str) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        let _ = fs::remove_file(self.path(relative));
        std::os::unix::fs::symlink(target, self.path(relative)).unwrap();
    }

    /// Making a link takes a privilege on Windows, so a program is copied, and nothing else can be linked.
    #[cfg(windows)]
    pub fn link(&self, target: impl AsRef<Path>, relative: &str) {
        assert!(target.as_ref().extension().is_some_and(|it| it == "exe"), "this test should be ignored on Windows");
        self.copy_program(target, relative);
    }

    pub fn program(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(arguments).env_clear().envs(&self.env).current_dir(self.path("proj"));
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.program(AFKSWITCH, arguments)
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        run(&mut self.command(arguments), "")
    }

    pub fn hook(&self, arguments: &[&str], payload: impl AsRef<[u8]>) -> String {
        run(&mut self.program(HOOK, arguments), payload).ok()
    }

    /// What `slash` answers to a command typed in Claude Code.
    pub fn slash(&self, name: &str, arguments: &str) -> Reply {
        let payload = json!({"hook_event_name": "UserPromptExpansion", "command_name": name, "command_args": arguments, "session_id": "own"});
        Reply::parse(&run(&mut self.command(&["slash", "--host", "claude"]), payload.to_string()).ok())
    }

    pub fn state(&self) -> Value {
        self.read_json("home/.afkswitch/state.json")
    }

    pub fn set_state(&self, status: &str, context: Option<&str>, generation: u64) {
        let state =
            json!({"version": 2, "status": status, "since": SINCE, "context": context, "generation": generation});
        self.write("home/.afkswitch/state.json", state.to_string());
    }
}

/// A hook's answer: the context for the model, and the message for the human.
#[derive(Debug)]
pub struct Reply {
    pub context: String,
    pub message: String,
}

impl Reply {
    pub fn parse(stdout: &str) -> Self {
        let reply: Value = serde_json::from_str(stdout).unwrap_or_else(|_| panic!("no reply: {stdout:?}"));
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        Self {
            context: text(&reply["hookSpecificOutput"]["additionalContext"]),
            message: text(&reply["systemMessage"]),
        }
    }
}

/// How a program ended, and what it printed.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!((self.code, self.stderr.as_str()), (Some(0), ""), "{}", self.stdout);
        self.stdout
    }

    /// Everything that a reported error printed.
    #[track_caller]
    pub fn failed(self) -> String {
        assert_eq!(self.code, Some(1), "{self:?}");
        self.stdout + &self.stderr
    }

    #[track_caller]
    pub fn json(self) -> Value {
        assert_eq!(self.stdout.lines().count(), 1, "{self:?}");
        let value: Value = serde_json::from_str(&self.stdout).unwrap();
        assert_eq!(self.code, Some(i32::from(value["ok"] != true)), "{self:?}");
        value
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

pub fn spawn(command: &mut Command) -> Child {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn finish(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
    let mut child = spawn(command);
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    finish(child)
}

/// Waits for something that must happen. The limit is for a hang, not a measure of speed.
#[track_caller]
pub fn until(what: &str, mut happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !happened() {
        assert!(started.elapsed() < Duration::from_secs(180), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Asserts that the pieces come in this order. On Windows, a path may be expected as Unix would spell it.
#[track_caller]
pub fn has(text: &str, pieces: &[&str]) {
    let comparable = |text: &str| if cfg!(windows) { text.replace('\\', "/").replace(".exe", "") } else { text.into() };
    let mut rest = &*comparable(text);
    for piece in pieces {
        rest =
            rest.split_once(&comparable(piece)).unwrap_or_else(|| panic!("no {piece:?} where expected in:\n{text}")).1;
    }
}
