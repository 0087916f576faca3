//! `msg`.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgMatches, FromArgMatches};

use super::terminal::{output_failed, print, read_stdin};
use crate::host_api::payload::Payload;
use crate::msg::agent::{self, request::Request};
use crate::msg::transports::{self, interface::Kind};
use crate::msg::watch::by_hand;
use crate::msg::watch::standby::{self, Streams};
use crate::msg::watch::wake_hook::{self, WakeHookOutput};
use crate::msg::{Ask, allow, setup};
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{platform, text};
use crate::{hook, hosts};

#[derive(clap::Subcommand)]
#[command(after_help = "\
Examples:
  afkswitch msg setup slack
  afkswitch msg watch
  afkswitch msg send 'Tests pass. Starting on the docs.'
  afkswitch msg ask 'Keep the old endpoint?' --default 'keep it'

open, send, ask, wait and close are for agents. Each prints one line of JSON, whose `next` says what to do.
They post only while you are away. Text may be - for standard input.")]
pub enum MsgCommand {
    /// Set up a transport, and check with a test that it reaches your phone where it can
    Setup {
        #[arg(ignore_case = true, value_parser = kind())]
        transport: &'static Kind,
        #[command(flatten)]
        flags: SetupFlags,
        /// Add the hosts' allow rules without asking
        #[arg(long)]
        allow: bool,
        /// Seconds to wait for your reply
        #[arg(long, value_name = "S", default_value_t = 300)]
        timeout: u32,
    },
    /// Add the hook entries and, on your yes, the allow rules that agents need to use the phone
    Allow {
        /// Add the rules without asking
        #[arg(long)]
        yes: bool,
    },
    /// Until you are back: post what happens in every session, and wake the one that you reply to
    Watch {
        #[command(flatten)]
        transport: TransportFlag,
        /// Stop the watch for the rest of this absence. No standby takes over
        #[arg(long, conflicts_with_all = ["transport", "standby"])]
        stop: bool,
        /// For hosts: wait until no other watch runs, watch while you are away, and exit when standard input closes
        #[arg(long, conflicts_with = "transport")]
        standby: bool,
        /// Make the standby an MCP server with no tools
        #[arg(long, requires = "standby")]
        mcp: bool,
    },
    /// Start or resume this session's thread
    Open {
        #[command(flatten)]
        transport: TransportFlag,
        /// What the session is working on
        #[arg(allow_hyphen_values = true)]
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
        /// An answer to offer, as a button where the phone has them; may be repeated
        #[arg(long = "option", value_name = "TEXT", allow_hyphen_values = true)]
        options: Vec<String>,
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
    /// Close this session's thread
    Close {
        /// Last words to post
        #[arg(allow_hyphen_values = true)]
        summary: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct TransportFlag {
    /// Instead of the one that was last set up
    #[arg(long, value_name = "T", ignore_case = true, value_parser = kind())]
    transport: Option<&'static Kind>,
}

fn kind() -> impl TypedValueParser<Value = &'static Kind> {
    PossibleValuesParser::new(transports::names()).try_map(|name| transports::named(&name).map_err(|error| error.what))
}

/// The flags that the transports add to `msg setup`.
pub struct SetupFlags(ArgMatches);

impl clap::Args for SetupFlags {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(setup::flags())
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SetupFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

#[derive(clap::Args)]
pub struct Timeout {
    /// Seconds to wait; 0 looks once
    #[arg(long, value_name = "S", default_value_t = 100)]
    timeout: u32,
}

impl MsgCommand {
    /// Its name in a failure, and whether it answers in JSON.
    pub fn name(&self) -> (&'static str, bool) {
        match self {
            Self::Setup { .. } => ("msg setup", false),
            Self::Allow { .. } => ("msg allow", false),
            Self::Open { .. } => ("msg open", true),
            Self::Send { .. } => ("msg send", true),
            Self::Ask { .. } => ("msg ask", true),
            Self::Wait { .. } => ("msg wait", true),
            Self::Close { .. } => ("msg close", true),
            Self::Watch { .. } => ("msg watch", false),
        }
    }
}

fn say(line: &str) {
    let _ = print(&text::lines(line));
}

/// For `afk --watch`, which has just said whether one is listening.
pub fn watch_unless_listening() -> Result<ExitCode> {
    if crate::msg::is_listening() { Ok(ExitCode::SUCCESS) } else { watch(None) }
}

fn watch(transport: Option<&'static Kind>) -> Result<ExitCode> {
    by_hand::run(transport, say).map(|()| ExitCode::SUCCESS)
}

/// `msg ring`, a hook. It never goes through clap, whose exit status 2 would wake the session.
pub fn ring(words: impl Iterator<Item = String>) -> ExitCode {
    std::panic::set_hook(Box::new(|_| std::process::exit(0)));
    platform::give_up_after_a_second();
    let host = hook::arguments(words).and_then(|(hooks, _)| hosts::named(hooks.names[0]));
    match host.zip(Payload::read(io::stdin().lock())).and_then(|(host, payload)| wake_hook::answer(host, &payload)) {
        Some(WakeHookOutput::Wake(line, status)) if writeln!(io::stderr(), "{line}").is_ok() => return status.into(),
        Some(WakeHookOutput::Stdout(reply)) => drop(print(&reply)),
        _ => {}
    }
    ExitCode::SUCCESS
}

pub fn run(command: MsgCommand) -> Result<ExitCode> {
    let seconds = |timeout: Timeout| Duration::from_secs(timeout.timeout.into());
    let (name, _) = command.name();
    let request = match command {
        MsgCommand::Setup { transport, flags, allow, timeout } => {
            let timeout = Duration::from_secs(timeout.into());
            return setup::run(transport, &flags.0, allow, timeout, say).map(|()| ExitCode::SUCCESS);
        }
        MsgCommand::Allow { yes } => return allow::run(yes, say).map(|()| ExitCode::SUCCESS),
        MsgCommand::Watch { stop: true, .. } => return by_hand::stop(say).map(|()| ExitCode::SUCCESS),
        MsgCommand::Watch { standby: true, mcp, .. } => {
            let streams = if mcp { Streams::Mcp } else { Streams::PhoneLine };
            return standby::run(streams, say).map(|()| ExitCode::SUCCESS);
        }
        MsgCommand::Watch { transport, .. } => return watch(transport.transport),
        MsgCommand::Open { transport, task } => Request::Open { transport: transport.transport, task: optional(task)? },
        MsgCommand::Send { text } => Request::Send(words(text)?),
        MsgCommand::Ask { text, default, options, timeout } => {
            let default = default.filter(|default| !default.trim().is_empty());
            Request::Ask { ask: Ask { text: words(text)?, default, options }, timeout: seconds(timeout) }
        }
        MsgCommand::Wait { timeout, peek } => Request::Wait { timeout: seconds(timeout), peek },
        MsgCommand::Close { summary } => Request::Close(optional(summary)?),
    };
    // Here a closed pipe is an error, since nobody got the replies.
    agent::run(name, request, |line| writeln!(io::stdout(), "{line}").map_err(output_failed))
        .map(|()| ExitCode::SUCCESS)
}

fn words(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    String::from_utf8(read_stdin()?)
        .map_err(|_| Error::new(ErrorCode::InvalidText, "standard input is not UTF-8 text", "Convert it."))
}

fn optional(argument: Option<String>) -> Result<Option<String>> {
    Ok(argument.map(words).transpose()?.filter(|words| !words.trim().is_empty()))
}
