//! `msg`.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use super::terminal::{output_failed, print, read_stdin};
use crate::msg::verbs::{self, Verb};
use crate::msg::{Kind, setup, watch};
use crate::sys::error::{Error, Result};
use crate::sys::text;

#[derive(clap::Subcommand)]
#[command(after_help = "\
Examples:
  afkswitch msg setup slack
  afkswitch msg send 'Tests pass. Starting on the docs.'
  afkswitch msg ask 'Keep the old endpoint?' --default 'keep it'

open, send, ask, wait and close are for agents. Each prints one line of JSON, whose `next` says what to do.
They post only while you are away. Text may be - for standard input.")]
pub enum Command {
    /// Send a test to your phone, wait for your reply, and save the config
    Setup(setup::Arguments),
    /// Start or resume this session's thread
    Open {
        #[command(flatten)]
        transport: Transport,
        /// What the session is working on
        task: Option<String>,
    },
    /// Post a milestone, and return any replies that have arrived
    Send {
        /// The milestone
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Post a question, then wait
    Ask {
        /// The question
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// What happens without a reply; for a reversible choice only
        #[arg(long, value_name = "D", allow_hyphen_values = true)]
        default: Option<String>,
        #[command(flatten)]
        timeout: Timeout,
    },
    /// Wait for a reply, for `back`, or for the timeout
    Wait {
        #[command(flatten)]
        timeout: Timeout,
        /// Leave replies unread
        #[arg(long)]
        peek: bool,
    },
    /// Tell the phone that nobody is listening any more
    Close {
        /// Last words to post
        summary: Option<String>,
    },
    /// In your own terminal: post when a Claude Code session is stuck at a dialog, until you are back
    Watch(Transport),
}

#[derive(clap::Args)]
pub struct Transport {
    /// Instead of the one that was last set up
    #[arg(long, value_name = "T", ignore_case = true)]
    transport: Option<Kind>,
}

#[derive(clap::Args)]
pub struct Timeout {
    /// Seconds to wait; 0 looks once
    #[arg(long, value_name = "S", default_value_t = 100)]
    timeout: u32,
}

impl Command {
    /// Its name in a failure, and whether it answers in JSON.
    pub fn name(&self) -> (&'static str, bool) {
        match self {
            Self::Setup(_) => ("msg setup", false),
            Self::Open { .. } => ("msg open", true),
            Self::Send { .. } => ("msg send", true),
            Self::Ask { .. } => ("msg ask", true),
            Self::Wait { .. } => ("msg wait", true),
            Self::Close { .. } => ("msg close", true),
            Self::Watch(_) => ("msg watch", false),
        }
    }
}

pub fn run(command: Command) -> Result<ExitCode> {
    let say = |line: &str| drop(print(&text::lines(line)));
    let seconds = |timeout: Timeout| Duration::from_secs(timeout.timeout.into());
    let (name, _) = command.name();
    let verb = match command {
        Command::Setup(arguments) => return setup::run(&arguments, say).map(|()| ExitCode::SUCCESS),
        Command::Watch(Transport { transport }) => return watch::run(transport, say).map(|()| ExitCode::SUCCESS),
        Command::Open { transport, task } => Verb::Open { transport: transport.transport, task: optional(task)? },
        Command::Send { text } => Verb::Send(words(text)?),
        Command::Ask { text, default, timeout } => {
            let default = default.filter(|default| !default.trim().is_empty());
            Verb::Ask { text: words(text)?, default, timeout: seconds(timeout) }
        }
        Command::Wait { timeout, peek } => Verb::Wait { timeout: seconds(timeout), peek },
        Command::Close { summary } => Verb::Close(optional(summary)?),
    };
    // Here a closed pipe is an error, since nobody got the replies.
    verbs::run(name, verb, |line| writeln!(io::stdout(), "{line}").map_err(output_failed)).map(|()| ExitCode::SUCCESS)
}

fn words(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    String::from_utf8(read_stdin()?)
        .map_err(|_| Error::new("invalid_text", "standard input is not UTF-8 text", "Convert it."))
}

fn optional(argument: Option<String>) -> Result<Option<String>> {
    Ok(argument.map(words).transpose()?.filter(|words| !words.trim().is_empty()))
}
