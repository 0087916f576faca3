//! `slash`: a typed /afk or /back, as the host's hook JSON. It never blocks the prompt.

use std::io::{self, Write};
use std::sync::mpsc;
use std::time::Duration;

use super::presence;
use super::terminal::print;
use crate::host_api::event::{Slash, Typed};
use crate::host_api::host::Host;
use crate::host_api::payload::Payload;
use crate::presence::note::Note;
use crate::presence::{notice, state};
use crate::sessions::style::Style;
use crate::sys::error::Result;
use crate::sys::{env, platform, text};
use crate::{hook, hosts, msg};

pub fn run(words: impl Iterator<Item = String>) {
    std::panic::set_hook(Box::new(|_| std::process::exit(0)));
    // Only the wait for input gets the hook's deadline: a save must finish, and the brief takes longer.
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(Payload::read(io::stdin().lock())).is_ok());
    let payload = receiver.recv_timeout(Duration::from_secs(1)).ok().flatten();
    let Some(host) = hook::arguments(words).and_then(|(hooks, _)| hosts::named(hooks.names[0])) else { return };
    let Some(typed) = payload.as_ref().and_then(host.typed) else {
        let _ = io::stdout().write_all(host.hooks.silence.as_bytes());
        return;
    };
    let told = if typed.is_tick { tick() } else { answer(host, &typed) };
    let (context, message) = told.unwrap_or_else(|error| {
        let problem = text::lines(&error.to_string());
        (
            format!("afkswitch saved nothing, so presence is as it was. The cause: {problem}"),
            format!("Not saved: {problem}"),
        )
    });
    let _ = print(&(host.hooks.reply)(typed.event, &context, Some(&message)));
    if let Some(status) = host.stderr_status {
        let _ = writeln!(io::stderr(), "{message}");
        std::process::exit(status.into());
    }
}

/// What the model is told, and what the human is shown. Other sessions' words go only to the human.
fn answer(host: &Host, typed: &Typed) -> Result<(String, String)> {
    let flags = Flags::of(&typed.arguments, typed.slash);
    // After --transport or /loop the words are this session's task, which other sessions have no use for.
    let slash = if flags.transport.is_some() { Slash::Phone } else { typed.slash };
    let note = if slash == Slash::Phone { None } else { Note::typed(flags.rest)? };
    let dir = env::state_dir()?;
    let change = presence::save(slash, note.as_ref())?;

    // A blank line ends the notice. The switch module relies on that.
    let mut context = vec![notice::render(&change.state, notice::Phone::of(&dir, hosts::is_watched(host.hooks)))];
    let mut message = vec![presence::confirmation(&change, note.as_ref())];
    if slash == Slash::Phone {
        let (steps, line) = phone(&flags);
        context.push(steps);
        // The switch shows only the first line, and this must be seen before leaving.
        message[0] = format!("{} {line}", message[0]);
    }
    message.extend(presence::sessions(&change, typed.session.as_deref(), Style::PLAIN, msg::stored_open_items));
    if change.state.is_away() {
        msg::wait_for_standby();
        let step = msg::watch_step(host, flags.transport.as_deref());
        if step.is_some() {
            message.push("This session will start the watch that listens to your phone, if its model answers. `afkswitch status` shows whether it has.".into());
        }
        message.extend(msg::departure_warnings(step.is_some()));
        context.splice(1..1, step);
    }
    match host.wake_steps {
        _ if !flags.wake => {}
        Some(steps) => context.push(steps(slash)),
        None => {
            let able: Vec<_> =
                hosts::ALL.iter().filter(|host| host.wake_steps.is_some()).map(|host| host.title).collect();
            message.push(format!("--wake works only in {}, so no session was woken.", able.join(" and ")));
        }
    }
    Ok((context.join("\n\n").trim_end().into(), message.join("\n")))
}

fn phone(flags: &Flags) -> (String, String) {
    // Hosts turn a context of over 10,000 characters into a file.
    let task = match text::one_line(&String::from_utf8_lossy(flags.rest), 3000) {
        task if task.is_empty() => "Carry on with the current task.".into(),
        task => format!("The command's arguments are your task: {}", serde_json::Value::from(task)),
    };
    match msg::usable(flags.transport.as_deref()) {
        Ok(name) => (
            include_str!("../../commands/phone.txt")
                .replace("{transport}", name)
                .replace("{quoting}", platform::QUOTING)
                .replace("{task}", &task)
                .trim_end()
                .into(),
            format!("This session will open a thread over {name}."),
        ),
        Err(error) => (
            format!(
                "The human's phone cannot be reached. Tell them so at once, run no `afkswitch msg` and schedule no wake-up. {task}"
            ),
            format!("Your phone will NOT be reached: {}", text::lines(&error.to_string())),
        ),
    }
}

/// A scheduled wake-up repeats `/loop /afk`, perhaps after the human has returned. It only reads.
fn tick() -> Result<(String, String)> {
    let dir = env::state_dir()?;
    let found = state::read(&dir)?;
    let notice =
        found.state().map(|state| notice::render(state, notice::Phone::of(&dir, false)) + "\n\n").unwrap_or_default();
    let (step, message) = if found.absence().is_some() {
        (
            "Do not start the task again: run `afkswitch msg wait` and follow its `next`.",
            "Still away: this looks like a scheduled wake-up. If you typed it, type it again.",
        )
    } else {
        (
            "The human is back, so end the loop: schedule no wake-up.",
            "You are still marked present: this looks like a scheduled wake-up. If you typed it, type it again.",
        )
    };
    Ok((format!("{notice}This is a scheduled wake-up, not the human typing. {step}"), message.into()))
}

/// Only a leading flag of ours is a flag. All else is the note, a leading dash included.
struct Flags<'a> {
    wake: bool,
    transport: Option<String>,
    rest: &'a [u8],
}

impl<'a> Flags<'a> {
    fn of(arguments: &'a [u8], slash: Slash) -> Self {
        let mut flags = Self { wake: false, transport: None, rest: arguments };
        loop {
            let word = flags.rest.split(u8::is_ascii_whitespace).next().unwrap_or_default();
            match word.strip_prefix(b"--transport=") {
                Some(name) if slash != Slash::Back && flags.transport.is_none() => {
                    flags.transport = Some(String::from_utf8_lossy(name).into());
                }
                None if word == b"--wake" && !flags.wake => flags.wake = true,
                _ => return flags,
            }
            flags.rest = flags.rest[word.len()..].trim_ascii_start();
        }
    }
}
