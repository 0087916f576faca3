//! `afkswitch`: parse, run, report. Each command has a file.

mod brief;
mod decline;
mod doctor;
mod install;
#[cfg(feature = "msg")]
mod msg;
mod presence;
mod sessions;
mod slash;
mod status;
mod terminal;
mod uninstall;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use serde_json::json;

use self::terminal::{print, print_json};
use crate::host_api::event::Slash;
use crate::sys::error::Result;
use crate::sys::text;

/// Tell every coding agent on this machine that you are away, and that you are back.
#[derive(Parser)]
#[command(
    name = "afkswitch",
    version,
    after_help = "\
Examples:
  afkswitch install        add /afk and /back to Claude Code
  afkswitch afk dinner     leave, with a note for the agents
  afkswitch back           return, and see what needs you
  afkswitch doctor         find out why a session did not hear

Presence is information for the agents. It never approves anything."
)]
struct Cli {
    #[command(subcommand)]
    command: TopCommand,
}

#[derive(Subcommand)]
enum TopCommand {
    /// Mark yourself away, and see which sessions already wait for you
    #[command(after_help = "\
Examples:
  afkswitch afk
  afkswitch afk dinner, back at nine
  afkswitch afk --context-stdin --json < note.txt")]
    Afk {
        #[command(flatten)]
        arguments: presence::PresenceArguments,
        /// Then stay here and run `afkswitch msg watch`
        #[cfg(feature = "msg")]
        #[arg(long, conflicts_with = "json")]
        watch: bool,
    },
    /// Mark yourself present, and see what happened while you were away
    #[command(
        after_help = "Examples:\n  afkswitch back\n  afkswitch back --quiet\n\nThe note of `back` is shown, not stored."
    )]
    Back(presence::PresenceArguments),
    /// Show what the sessions did in this absence, or else in the last one
    #[command(after_help = "Examples:\n  afkswitch brief\n  afkswitch brief --full | less")]
    Brief(brief::BriefArguments),
    /// Show whether you are marked away
    #[command(
        after_help = "Examples:\n  afkswitch status\n  afkswitch status --short    prints \"AFK 1h 12m (dinner)\", or nothing"
    )]
    Status(status::StatusArguments),
    /// The same as `status --json`
    Read,
    /// List the agent sessions on this machine
    Sessions(Json),
    /// Add afkswitch to your agent hosts
    #[command(after_help = "\
Examples:
  afkswitch install                          Claude Code, and every host that has it already
  afkswitch install --host codex --dry-run   show what that would change
  afkswitch install --project                Claude Code, in this repository only

Your choices are kept until you give the opposite flag.")]
    Install(install::InstallArguments),
    /// Remove afkswitch from your agent hosts; the state file stays
    #[command(
        after_help = "Examples:\n  afkswitch uninstall                every host\n  afkswitch uninstall --host codex"
    )]
    Uninstall(uninstall::UninstallArguments),
    /// Check that every installed hook answers, and say how to fix what is broken
    Doctor {
        #[command(flatten)]
        json: Json,
        /// Also try the phone's token, over the network. Nothing is posted
        #[arg(long)]
        phone: bool,
    },
    /// Connect the sessions to your phone while you are away
    #[cfg(feature = "msg")]
    #[command(subcommand)]
    Msg(msg::MsgCommand),
    /// Print a completion script for your shell
    #[command(after_help = "Example:\n  afkswitch completions fish > ~/.config/fish/completions/afkswitch.fish")]
    Completions { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
struct Json {
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

pub fn main() -> ExitCode {
    let mut words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    // Never through clap, whose exit status 2 would make the host block the prompt.
    let first = words.next();
    if first.as_deref() == Some("slash") {
        slash::run(words);
        return ExitCode::SUCCESS;
    }
    if first.as_deref() == Some("decline") {
        decline::run(words);
        return ExitCode::SUCCESS;
    }
    #[cfg(feature = "msg")]
    if (first.as_deref(), words.next().as_deref()) == (Some("msg"), Some("ring")) {
        return msg::ring(words);
    }
    let (name, json, result) = match Cli::parse().command {
        #[cfg(feature = "msg")]
        TopCommand::Afk { arguments, watch: true } => {
            ("afk", false, presence::run(Slash::Afk, arguments, true).and_then(|_| msg::watch_unless_listening()))
        }
        TopCommand::Afk { arguments, .. } => ("afk", arguments.json, presence::run(Slash::Afk, arguments, false)),
        TopCommand::Back(arguments) => ("back", arguments.json, presence::run(Slash::Back, arguments, false)),
        TopCommand::Brief(arguments) => ("brief", arguments.json, brief::run(arguments)),
        TopCommand::Status(arguments) => ("status", arguments.json, status::run(arguments)),
        TopCommand::Read => ("status", true, status::run(status::StatusArguments { json: true, short: false })),
        TopCommand::Sessions(Json { json }) => ("sessions", json, sessions::run(json)),
        TopCommand::Install(arguments) => ("install", false, install::run(arguments)),
        TopCommand::Uninstall(arguments) => ("uninstall", false, uninstall::run(arguments)),
        TopCommand::Doctor { json: Json { json }, phone } => ("doctor", json, doctor::run(json, phone)),
        #[cfg(feature = "msg")]
        TopCommand::Msg(command) => (command.name().0, command.name().1, msg::run(command)),
        TopCommand::Completions { shell } => ("completions", false, completions(shell)),
    };
    result.unwrap_or_else(|error| {
        if json {
            let _ =
                print_json(&json!({"ok": false, "command": name, "error": error.code, "message": error.to_string()}));
        } else {
            let _ = writeln!(io::stderr(), "afkswitch: {}", text::lines(&error.to_string()));
        }
        ExitCode::FAILURE
    })
}

fn completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "afkswitch", &mut script);
    print(String::from_utf8_lossy(&script).trim_end())
}
