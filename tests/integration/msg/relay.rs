//! A model for slack-mcp: it makes the calls that a verb asks for, and its host writes them to a transcript.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::{Away, Phone};
use crate::support::slack_mcp::{DM, ME, SlackMcp};
use crate::support::{AFKSWITCH, Scratch};

/// Stands for a verb in the shared tests, which start, kill and pipe it. Where the verb would have had the model sleep,
/// it looks again at once. The blank finds a closed pipe, which the verb itself must then meet.
const OBEDIENT: &str = r#"
PATH=/usr/bin:/bin; trap '' PIPE
verb=$2 timeout=100 peek=
for word; do
  shift
  case $last:$word in --timeout:*) timeout=$word ;; *:--timeout) ;; *) set -- "$@" "$word" ;; esac
  [ "$word" = --peek ] && peek=--peek; last=$word
done
case $verb in ask | wait) set -- "$@" --timeout 0 ;; *) timeout=0 ;; esac
printf ' ' 2>/dev/null || exec "$0" "$@"
out=$("$0" "$@"); code=$?
while :; do
  case $timeout:$out in
    *'"outcome":"call"'*)
      mail=$HOME/../calls/$$
      printf '%s\n%s' "$CLAUDE_CODE_SESSION_ID" "$out" >"$mail" && mv "$mail" "$mail.call"
      while [ -e "$mail.call" ]; do sleep 0.01; done ;;
    [1-9]*'"outcome":"timeout"'*) sleep 0.1; timeout=$((timeout - 1)) ;;
    *) printf '%s\n' "$out"; exit $code ;;
  esac
  out=$("$0" msg wait $peek --timeout 0); code=$?
done"#;

#[derive(Clone)]
pub struct Relay {
    pub slack: SlackMcp,
    root: PathBuf,
}

impl Relay {
    /// Makes the `call` of an answer.
    pub fn make(&self, session: &str, call: &Value) {
        self.record(session, call, self.slack.call(call["tool"].as_str().unwrap(), &call["arguments"]));
    }

    pub fn transcript(&self, session: &str) -> PathBuf {
        self.root.join(format!("home/.claude/projects/proj/{session}.jsonl"))
    }

    pub fn record(&self, session: &str, call: &Value, result: Result<String, String>) {
        let (id, now) = (format!("toolu_{}", fastrand::u64(..)), OffsetDateTime::now_utc().format(&Rfc3339).unwrap());
        let name = format!("mcp__plugin_slack_slack__{}", call["tool"].as_str().unwrap());
        let mut answered = match result {
            Ok(text) => json!({"content": [{"type": "text", "text": text}]}),
            Err(text) => json!({"content": text, "is_error": true}),
        };
        (answered["type"], answered["tool_use_id"]) = ("tool_result".into(), json!(id));
        let called = json!({"type": "tool_use", "id": id, "name": name, "input": call["arguments"]});
        let line = |role, block| json!({"type": role, "timestamp": now, "message": {"role": role, "content": [block]}});
        fs::create_dir_all(self.transcript(session).parent().unwrap()).unwrap();
        let mut file = File::options().create(true).append(true).open(self.transcript(session)).unwrap();
        file.write_all(format!("{}\n{}\n", line("assistant", called), line("user", answered)).as_bytes()).unwrap();
    }

    /// Until the scratch machine is gone.
    fn serve_the_script(self) {
        while let Ok(mail) = fs::read_dir(self.root.join("calls")) {
            for path in mail.flatten().map(|file| file.path()).filter(|path| path.extension().is_some()) {
                let text = fs::read_to_string(&path).unwrap();
                let (session, answer) = text.split_once('\n').unwrap();
                self.make(session, &serde_json::from_str::<Value>(answer).unwrap()["call"]);
                fs::remove_file(path).unwrap();
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Phone for Relay {
    fn read(&self) -> Vec<String> {
        self.slack.posts()
    }

    fn write(&self, typed: &str) {
        self.slack.reply(ME, typed);
    }

    fn is_direct(&self) -> bool {
        false
    }

    fn afkswitch(&self, scratch: &Scratch) -> Command {
        scratch.program("/bin/sh", &["-c", OBEDIENT, AFKSWITCH])
    }
}

/// With the config of wickdninja/afk.
pub fn over_slack_mcp() -> Away<Relay> {
    let scratch = Scratch::new();
    let config = json!({"user_id": ME, "channel_id": DM, "workspace_host": "acme.slack.com"});
    scratch.write("home/.claude/afk/slack.json", config.to_string());
    scratch.write("home/.afkswitch/messaging.json", r#"{"transport": "slack-mcp"}"#);
    scratch.write("home/.claude/projects/proj/one.jsonl", "");
    fs::create_dir(scratch.path("calls")).unwrap();
    scratch.run(&["afk", "-q"]).ok();
    let phone = Relay { slack: SlackMcp::default(), root: scratch.root.clone() };
    let server = phone.clone();
    std::thread::spawn(move || server.serve_the_script());
    Away { scratch, phone }
}
