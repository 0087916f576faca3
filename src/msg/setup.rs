//! `msg setup`: from nothing to a phone that rings, and hosts that let their agents use it.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use super::config::Config;
use super::thread::Thread;
use super::transport::{Failure, Transport};
use super::{Kind, imessage, outbox, slack, store};
use crate::hosts::installed;
use crate::install::plan::Plan;
use crate::install::programs::Programs;
use crate::install::rules::Rules;
use crate::presence::state;
use crate::sys::env;
use crate::sys::error::{Error, Result};
use crate::sys::platform;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(ignore_case = true)]
    transport: Kind,
    /// Slack: your member ID, from your profile's "Copy member ID"
    #[arg(long, value_name = "ID")]
    user_id: Option<String>,
    /// Slack: a command that prints the token, used instead of SLACK_BOT_TOKEN. It runs without a shell
    #[arg(long, value_name = "COMMAND")]
    token_command: Option<String>,
    /// iMessage: your phone number or Apple ID
    #[arg(long)]
    handle: Option<String>,
    /// iMessage: another of your addresses, under which Messages may file your replies; may be repeated
    #[arg(long = "other-handle", value_name = "HANDLE")]
    other_handles: Vec<String>,
    /// iMessage: iMessage or SMS
    #[arg(long, value_parser = |typed: &str| imessage::service(typed).ok_or("use iMessage or SMS"))]
    service: Option<&'static str>,
    /// Add the hosts' allow rules without asking
    #[arg(long)]
    allow: bool,
    /// Seconds to wait for your reply
    #[arg(long, value_name = "S", default_value_t = 300)]
    timeout: u32,
}

pub fn run(arguments: &Arguments, say: fn(&str)) -> Result<()> {
    let kind = arguments.transport;
    let mut config = Config::of(kind)?;
    match kind {
        Kind::Slack => configure_slack(&mut config, arguments, say)?,
        Kind::Imessage => configure_imessage(&mut config, arguments, say)?,
    }
    test(kind, &*kind.connect_with(&config)?, Duration::from_secs(arguments.timeout.into()), say)?;
    // Only now, so that a mistyped recipient never gets a session's posts.
    config.save()?;
    say(&format!("Saved {}.", config.path));

    let mut preference = Config::read(state::messaging_file(&env::state_dir()?), kind)?;
    preference.set("transport", kind.name());
    preference.save()?;
    offer_rules(arguments, say)?;
    if env::which("afkswitch").is_none() {
        say("Warning: agents run `afkswitch msg` by name, and afkswitch is not on PATH. Add its folder to PATH.");
    }
    say(&format!(
        "Done. While you are away, sessions will ask you over {}. To drive one from the phone, type /loop /afk in it.",
        kind.name()
    ));
    Ok(())
}

fn configure_slack(config: &mut Config, arguments: &Arguments, say: fn(&str)) -> Result<()> {
    if let Some(line) = &arguments.token_command {
        let argv = platform::shell_words(line);
        if argv.is_empty() || argv.iter().any(|word| word.contains("xoxb-") || word.contains("xoxp-")) {
            return Err(Error::new(
                "usage",
                "--token-command must be a command, and is stored, so it must not hold the token",
                "Try 'pass show slack'.",
            ));
        }
        config.set("token_command", argv);
    }
    if let Some(typed) = &arguments.user_id {
        config.set("user_id", slack::typed_user_id(typed)?);
    }
    if config.value("token_command").is_none() && env::var("SLACK_BOT_TOKEN").is_none() {
        say(&include_str!("../../manifests/slack/steps.txt")
            .replace("{manifest}", include_str!("../../manifests/slack/app.yaml")));
    }
    let member_id = || ask("Your Slack member ID (your profile > ⋮ > Copy member ID):", "--user-id");
    if slack::introduce(config, member_id)? {
        say("The bot token works.");
    } else {
        say(
            "The user token works, but Slack does not notify you of your own posts. Only a bot token makes the phone ring.",
        );
    }
    Ok(())
}

fn configure_imessage(config: &mut Config, arguments: &Arguments, say: fn(&str)) -> Result<()> {
    imessage::osascript()?;
    let typed = match (&arguments.handle, config.value("handle")) {
        (None, None) => Some(ask("Your phone number with its country code, or your Apple ID:", "--handle")?),
        (typed, _) => typed.clone(),
    };
    let invalid = || Error::new("usage", "that is no handle", format!("Give {}.", imessage::HANDLE));
    let handle = |typed: &String| imessage::handle(typed).ok_or_else(invalid);
    if let Some(typed) = typed {
        config.set("handle", handle(&typed)?);
    }
    if !arguments.other_handles.is_empty() {
        config.set("other_handles", arguments.other_handles.iter().map(handle).collect::<Result<Vec<_>>>()?);
    }
    if let Some(service) = arguments.service.or(config.value("service").is_none().then_some("iMessage")) {
        config.set("service", service);
    }
    say("If macOS asks whether this app may control Messages, allow it.");
    say("Check that the test makes your phone ring: a message to your own Apple ID may arrive silently.");
    Ok(())
}

fn test(kind: Kind, transport: &dyn Transport, timeout: Duration, say: fn(&str)) -> Result<()> {
    let deadline = Instant::now() + timeout;
    let mut thread = Thread::new(kind, transport.recipient(), "", "msg setup".into(), store::random_word()[..6].into());
    thread.queue("This is a test from afkswitch. Reply to it, in its thread, with any word.", true);
    while let Some(why) = outbox::flush(&mut thread, transport, 1, |_| Ok(())).map(|()| thread.delay.clone())? {
        if Instant::now() >= deadline {
            return Err(Failure::Later(format!("the test was not sent: {why}")).into());
        }
        say(&format!("Not sent yet: {why}. Trying again."));
        std::thread::sleep(Duration::from_secs(3));
    }
    let root = thread.last_post.clone();
    let link = transport.thread_url(&root).map(|url| format!(": {url}")).unwrap_or_default();
    say(&format!("Sent a test. Reply to it from your phone, in its thread{link}"));
    let mut progress = Instant::now();
    while let Some(turn) = transport.book_read(false, deadline.saturating_duration_since(Instant::now()))? {
        std::thread::sleep(turn);
        let messages = match transport.read_since(&root, &mut thread.cursor) {
            Err(Failure::Later(_) | Failure::Unclear(_)) => Vec::new(),
            read => read?,
        };
        if messages.iter().any(|message| transport.sender_distinguishable() || !message.has_sentinel()) {
            say("Got your reply.");
            return Ok(());
        }
        if Instant::now() >= progress {
            say(&format!(
                "Waiting for your reply, {} s left...",
                deadline.saturating_duration_since(Instant::now()).as_secs()
            ));
            progress = Instant::now() + Duration::from_secs(15);
        }
    }
    let hint = match kind {
        Kind::Slack => {
            "Reply inside the test's thread; if Slack does not let you, allow messages on your app's App Home page"
        }
        Kind::Imessage => "If you did reply, it may be filed under your other address: give that with --other-handle",
    };
    Err(Error::new("no_reply", "no reply came, so nothing was saved", format!("{hint}, and run setup again.")))
}

fn offer_rules(arguments: &Arguments, say: fn(&str)) -> Result<()> {
    installed::plan_messaging(false)?.apply()?;
    for (host, rules, _) in installed::rules(&installed::sites(&Programs::find()?)?) {
        let mut plan = Plan::default();
        rules.set(&mut plan, true)?;
        if plan.is_empty() {
            continue;
        }
        let (title, Rules { path, text: rules }) = (host.title, rules);
        say(&format!("\n{title} would stop at a permission prompt, or at its sandbox, before each message."));
        say(&format!("These rules let it run these verbs, which reach nobody but you. They go in {path}:\n\n{rules}"));
        let is_yes = |typed: String| ["y", "yes"].contains(&&*typed.to_lowercase());
        if arguments.allow || ask("Add them? [y/N]", "--allow").is_ok_and(is_yes) {
            plan.apply()?;
            say("Added. Restart running sessions to use them. `afkswitch uninstall` removes them.");
        } else {
            say(&format!(
                "Not added, so {title} will stall when it tries to ask you. Add them yourself, or run `afkswitch msg setup {} --allow`.",
                arguments.transport.name()
            ));
        }
    }
    Ok(())
}

/// Asks only at a terminal, so that a script never hangs here and a pipe is never a yes.
fn ask(question: &str, flag: &str) -> Result<String> {
    let mut typed = String::new();
    if io::stdin().is_terminal() {
        let _ = write!(io::stdout(), "{question} ")
            .and_then(|()| io::stdout().flush())
            .and_then(|()| io::stdin().read_line(&mut typed));
    }
    let unanswered = || Error::new("usage", "setup needs to know who you are", format!("Run it again with {flag}."));
    Some(typed.trim().to_owned()).filter(|typed| !typed.is_empty()).ok_or_else(unanswered)
}
