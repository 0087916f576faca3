//! Sessions on a scratch machine: whole turns as each host records them, and stand-ins for what says who is alive.

use std::fs::File;
use std::io::Write;

use serde_json::{Value, json};

use super::Scratch;
use super::records::Dialect;

/// A time in the absence that `Scratch::set_state` begins.
pub const DURING: &str = "2026-01-02T19:00:00Z";
/// A time before that absence.
pub const EARLIER: &str = "2026-01-02T16:00:00Z";

/// A transcript under construction.
#[derive(Clone)]
pub struct Turns {
    pub host: Dialect,
    pub text: String,
    at: String,
    /// What drives a Claude Code session: "cli" is a terminal.
    entrypoint: String,
}

impl Turns {
    pub fn new(host: Dialect) -> Self {
        Self { host, text: String::new(), at: DURING.into(), entrypoint: "cli".into() }
    }

    pub fn at(self, at: &str) -> Self {
        Self { at: at.into(), ..self }
    }

    pub fn driven_by(self, entrypoint: &str) -> Self {
        Self { entrypoint: entrypoint.into(), ..self }
    }

    /// Adds a record, with the current time.
    pub fn record(self, mut record: Value) -> Self {
        record["timestamp"] = json!(self.at);
        self.raw(&format!("{record}\n"))
    }

    pub fn raw(mut self, lines: &str) -> Self {
        self.text += lines;
        self
    }

    /// Adds the first record for Claude Code, or the payload of the second for Codex.
    fn add(self, mut claude: Value, kind: &str, payload: Value) -> Self {
        claude["timestamp"] = json!(self.at);
        claude["entrypoint"] = json!(self.entrypoint);
        let codex = json!({"timestamp": self.at, "type": kind, "payload": payload});
        let line = if self.host == Dialect::Claude { claude } else { codex };
        self.raw(&format!("{line}\n"))
    }

    pub fn prompt(self, text: &str) -> Self {
        let prompt = self.host.prompt(text, &self.at);
        self.add(json!({"type": "file-history-snapshot"}), "event_msg", json!({"type": "task_started"})).raw(&prompt)
    }

    pub fn say(self, text: &str) -> Self {
        let said = self.host.answer("m", text, &self.at);
        self.raw(&said)
    }

    pub fn call(self, id: &str, tool: &str, input: Value) -> Self {
        let content = json!([{"type": "tool_use", "id": id, "name": tool, "input": input}]);
        let call = json!({"type": "function_call", "call_id": id, "name": tool, "arguments": input.to_string()});
        self.add(
            json!({"type": "assistant", "message": {"stop_reason": "tool_use", "content": content}}),
            "response_item",
            call,
        )
    }

    pub fn run(self, id: &str, command: &str) -> Self {
        match self.host {
            Dialect::Claude => self.call(id, "Bash", json!({"command": command, "description": "a step"})),
            Dialect::Codex => self.call(id, "exec_command", json!({"cmd": command})),
        }
    }

    /// A command and its result.
    pub fn step(self, command: &str) -> Self {
        self.run("step", command).result("step", "", false)
    }

    pub fn result(self, id: &str, output: &str, is_error: bool) -> Self {
        let content = json!([{"type": "tool_result", "tool_use_id": id, "content": output, "is_error": is_error}]);
        let result = json!({"type": "function_call_output", "call_id": id, "output": output});
        self.add(json!({"type": "user", "message": {"content": content}}), "response_item", result)
    }

    pub fn over(self) -> Self {
        self.add(json!({"type": "system", "subtype": "turn_duration"}), "event_msg", json!({"type": "task_complete"}))
    }

    /// Says the last words of a turn. Only a terminal session of Claude Code records the turn's end apart from them.
    pub fn finish(self, words: &str) -> Self {
        if self.host == Dialect::Codex || self.entrypoint == "cli" {
            return self.say(words).over();
        }
        let message =
            json!({"role": "assistant", "stop_reason": "end_turn", "content": [{"type": "text", "text": words}]});
        self.add(json!({"type": "assistant", "message": message}), "", Value::Null)
    }

    /// Starts a subagent in the background.
    pub fn launch(self, agent: &str) -> Self {
        let tool = if self.host == Dialect::Claude { "Agent" } else { "spawn_agent" };
        let content = json!([{"type": "tool_result", "tool_use_id": agent, "content": "Async agent launched."}]);
        let launched = json!({"isAsync": true, "status": "async_launched", "agentId": agent});
        self.call(agent, tool, json!({"description": "a part"})).add(
            json!({"type": "user", "message": {"content": content}, "toolUseResult": launched}),
            "response_item",
            json!({"type": "function_call_output", "call_id": agent, "output": "{}"}),
        )
    }

    /// A prompt that no human typed. `origin` is Claude Code's word for its source. Codex has only its queue.
    pub fn woken(self, origin: &str, text: &str) -> Self {
        let started = json!({"type": "task_started", "turn_attribution": {"turn_trigger": "queue"}});
        let prompt = if self.host == Dialect::Codex { self.host.prompt(text, &self.at) } else { String::new() };
        self.add(json!({"type": "user", "turnOrigin": origin, "message": {"content": text}}), "event_msg", started)
            .raw(&prompt)
    }

    /// A script for the `exec` tool, as Codex's default model writes them.
    pub fn script(self, id: &str, source: &str) -> Self {
        let call = json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": source});
        self.record(json!({"type": "response_item", "payload": call}))
    }

    pub fn turn(self, words: &str) -> Self {
        self.prompt("go").finish(words)
    }

    pub fn fail(self, error: &str) -> Self {
        let message = json!({"model": "<synthetic>", "content": [{"type": "text", "text": error}]});
        let record = json!({"type": "assistant", "isApiErrorMessage": true, "message": message});
        self.add(record, "event_msg", json!({"type": "task_complete", "error": {"message": error}}))
    }

    pub fn interrupt(self) -> Self {
        let content = json!([{"type": "text", "text": "[Request interrupted by user for tool use]"}]);
        self.add(json!({"type": "user", "message": {"content": content}}), "event_msg", json!({"type": "turn_aborted"}))
    }

    pub fn exit(self) -> Self {
        let record = if self.host == Dialect::Claude { "{\"type\":\"cost-state\"}\n" } else { "" };
        self.raw(record)
    }
}

/// A scratch machine with sessions. It holds the listing and the locks that make them look alive.
pub struct Sessions {
    pub scratch: Scratch,
    pub rows: Vec<Value>,
    locks: Vec<File>,
}

impl Sessions {
    /// A machine with both hosts, whose human is away.
    pub fn away() -> Self {
        let scratch = Scratch::new();
        scratch.set_state("afk", Some("dinner"), 1);
        if cfg!(windows) {
            scratch.program_that_prints_file("claude", "home/agents");
        } else {
            scratch.script("claude", r#"[ "$*" = "agents --json" ] && cat "$HOME/agents""#);
        }
        scratch.write("home/agents", "[]");
        scratch.write("home/.codex/thread-writer-locks/.coordination.lock", "");
        Self { scratch, rows: Vec::new(), locks: Vec::new() }
    }

    pub fn file(host: Dialect, id: &str) -> String {
        match host {
            Dialect::Claude => format!("home/.claude/projects/some-folder/{id}.jsonl"),
            Dialect::Codex => format!("home/.codex/sessions/2026/01/02/rollout-2026-01-02T10-00-00-{id}.jsonl"),
        }
    }

    /// Adds a session in a worktree named after it. `status` is what Claude Code would list, or "ended".
    pub fn add(&mut self, id: &str, status: &str, turns: Turns) {
        self.add_in(id, id, status, turns);
    }

    pub fn add_in(&mut self, folder: &str, id: &str, status: &str, turns: Turns) {
        self.scratch.repository(folder, "main");
        let cwd = self.scratch.path(folder);
        let first = match turns.host {
            Dialect::Claude => json!({"type": "attachment", "cwd": cwd}),
            Dialect::Codex => json!({"type": "session_meta", "payload": {"id": id, "cwd": cwd, "source": "cli"}}),
        };
        self.scratch.write(&Self::file(turns.host, id), format!("{first}\n{}", turns.text));
        if turns.host == Dialect::Codex {
            self.lock(id, status != "ended");
        } else if status != "ended" {
            let waiting_for = (status == "waiting").then_some("permission prompt");
            self.list(json!({"sessionId": id, "cwd": cwd, "status": status, "waitingFor": waiting_for, "new": 1}));
        }
    }

    fn lock(&mut self, id: &str, is_held: bool) {
        let lock = File::open(self.scratch.write(&format!("home/.codex/thread-writer-locks/{id}.lock"), "")).unwrap();
        if is_held {
            // The thread was loaded before anything was written.
            lock.set_modified(std::time::UNIX_EPOCH).unwrap();
            lock.lock().unwrap();
            self.locks.push(lock);
        }
    }

    pub fn add_subagent(&mut self, parent: &str, id: &str, turns: Turns) {
        let about = json!({"id": id, "session_id": parent, "cwd": "/", "source": {"subagent": {}}});
        if turns.host == Dialect::Codex {
            self.lock(id, true);
        }
        match turns.host {
            Dialect::Claude => {
                self.scratch.write(&Self::file(turns.host, &format!("{parent}/subagents/agent-{id}")), turns.text)
            }
            Dialect::Codex => self.scratch.write(
                &Self::file(turns.host, id),
                format!("{}\n{}", json!({"type": "session_meta", "payload": about}), turns.text),
            ),
        };
    }

    pub fn list(&mut self, row: Value) {
        self.rows.push(row);
        self.scratch.write("home/agents", json!(self.rows).to_string());
    }

    pub fn append(&self, id: &str, turns: Turns) {
        let mut file = File::options().append(true).open(self.scratch.path(&Self::file(turns.host, id))).unwrap();
        file.write_all(turns.text.as_bytes()).unwrap();
    }

    /// Ends every session, as a crash would.
    pub fn kill_all(&mut self) {
        // A fork in another thread may share a lock for a moment, so closing it is not enough.
        #[cfg(unix)]
        self.locks.iter().for_each(|lock| lock.unlock().unwrap());
        self.locks.clear();
        self.rows.clear();
        self.scratch.write("home/agents", "[]");
    }

    /// These fields of each session that a command lists, by id.
    pub fn fields(&self, command: &str, names: &[&str]) -> Value {
        let listed = self.scratch.run(&[command, "--json"]).json();
        let row = |row: &Value| {
            (row["id"].as_str().unwrap().to_owned(), names.iter().map(|name| row[name].clone()).collect::<Value>())
        };
        listed["sessions"].as_array().unwrap().iter().map(row).collect()
    }
}
