//! `afkswitch msg`, against a fake Slack and a fake Messages.

/// Runs each test of the module over every transport, in an open thread.
macro_rules! over_every_transport {
    ($($test:ident),* $(,)?) => {
        mod slack {
            $(#[test] fn $test() { super::$test(crate::msg::over_slack().opened()) })*
        }
        mod telegram_topics {
            $(#[test] fn $test() { super::$test(crate::msg::telegram::over_telegram(true).opened()) })*
        }
        mod telegram_quotes {
            $(#[test] fn $test() { super::$test(crate::msg::telegram::over_telegram(false).opened()) })*
        }
        mod imessage {
            $(#[test] #[cfg_attr(windows, ignore = "its stand-in needs sh")] fn $test() { super::$test(crate::msg::over_imessage(crate::support::messages::Shape::Doubled).opened()) })*
        }
        mod slack_mcp {
            $(#[test] #[cfg_attr(windows, ignore = "its stand-in needs sh")] fn $test() { super::$test(crate::msg::relay::over_slack_mcp().opened()) })*
        }
    };
}

#[cfg(unix)]
mod imessage;
#[cfg(unix)]
mod imessage_replies;
mod protocol;
mod relay;
mod replies;
mod setup;
mod slack;
mod slack_faults;
#[cfg(unix)]
mod slack_mcp;
mod slack_replies;
mod store;
mod stored_20b3134;
mod stored_3faf305;
mod telegram;
mod telegram_polling;
mod telegram_setup;
mod watch;

use std::process::{Child, Command};

use serde_json::Value;

use crate::support::messages::{Messages, Shape};
use crate::support::slack::{HUMAN, Slack};
use crate::support::{Scratch, run, spawn};

/// A machine whose human is away, and their phone.
struct Away<P> {
    scratch: Scratch,
    phone: P,
}

trait Phone {
    /// Everything that was posted, without mentions.
    fn read(&self) -> Vec<String>;
    /// In the newest thread.
    fn write(&self, typed: &str);

    /// Whether the binary reaches it without a model.
    fn is_direct(&self) -> bool {
        true
    }

    /// What runs a verb to its end.
    fn afkswitch(&self, scratch: &Scratch) -> Command {
        scratch.command(&[])
    }
}

impl Phone for Slack {
    fn read(&self) -> Vec<String> {
        self.posts(None).iter().map(|post| post.replace(&format!("<@{HUMAN}> "), "")).collect()
    }

    fn write(&self, typed: &str) {
        self.reply(&self.thread("🤖").unwrap(), typed);
    }
}

impl Phone for Messages {
    fn read(&self) -> Vec<String> {
        self.posts()
    }

    fn write(&self, typed: &str) {
        self.reply(typed);
    }
}

fn over_slack() -> Away<Slack> {
    let (mut scratch, phone) = (Scratch::new(), Slack::start());
    phone.configure(&mut scratch);
    scratch.run(&["afk", "-q"]).ok();
    Away { scratch, phone }
}

fn over_imessage(shape: Shape) -> Away<Messages> {
    let scratch = Scratch::new();
    scratch.run(&["afk", "-q"]).ok();
    Away { phone: Messages::start(&scratch, shape), scratch }
}

impl<P: Phone> Away<P> {
    fn command(&self, session: &str, arguments: &[&str]) -> Command {
        let mut command = self.phone.afkswitch(&self.scratch);
        command.arg("msg").args(arguments).env("CLAUDE_CODE_SESSION_ID", session);
        command
    }

    /// With a fresh rate limit, since a test runs more commands in a second than a session does in a minute.
    fn msg(&self, arguments: &[&str]) -> Value {
        let _ = std::fs::remove_file(self.scratch.path("home/.afkswitch/slack-pace.json"));
        self.msg_as("one", arguments)
    }

    fn msg_as(&self, session: &str, arguments: &[&str]) -> Value {
        run(&mut self.command(session, arguments), "").json()
    }

    fn start(&self, arguments: &[&str]) -> Child {
        spawn(&mut self.command("one", arguments))
    }

    fn look(&self) -> Value {
        self.msg(&["wait", "--timeout", "0"])
    }

    fn ask(&self, question: &str) -> Value {
        self.msg(&["ask", question, "--timeout", "0"])
    }

    /// The one session's file.
    fn stored(&self) -> (String, Value) {
        let files = self.scratch.files("home/.afkswitch/threads");
        let name = files.keys().find(|name| name.ends_with(".json") && !name.starts_with("chat-")).unwrap();
        (format!("home/.afkswitch/threads/{name}"), serde_json::from_slice(&files[name]).unwrap())
    }

    fn opened(self) -> Self {
        assert_eq!(gist(&self.msg(&["open", "fix the login"])), "sent");
        self
    }

    fn last_post(&self) -> String {
        self.phone.read().pop().unwrap()
    }
}

/// An answer as "reply | text: yes", or a failure as "error: bad_token".
fn gist(answer: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let Some(replies) = answer["replies"].as_array() else { return format!("error: {}", text(&answer["error"])) };
    let replies = replies.iter().map(|reply| format!(" | {}: {}", text(&reply["kind"]), text(&reply["text"])));
    text(&answer["outcome"]) + &replies.collect::<String>()
}

/// Each reply as "yes -> Deploy? (stale)".
fn verdicts(answer: &Value) -> Vec<String> {
    let verdict = |reply: &Value| {
        let question = reply["answers"].as_str().map(|question| format!(" -> {question}")).unwrap_or_default();
        let flags = ["before_question", "ambiguous", "stale"].into_iter().filter(|flag| reply[flag] == true);
        flags.fold(format!("{}{question}", reply["text"].as_str().unwrap()), |all, flag| format!("{all} ({flag})"))
    };
    answer["replies"].as_array().unwrap_or_else(|| panic!("{answer}")).iter().map(verdict).collect()
}

#[track_caller]
fn says(answer: &Value, field: &str, pieces: &[&str]) {
    crate::support::has(answer[field].as_str().unwrap_or_else(|| panic!("no {field} in {answer}")), pieces);
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}
