//! `slash`: a typed /afk or /back, as the host's hook JSON. It never blocks the prompt and always exits 0.

use std::io;

use super::{presence, print};
use crate::env::Env;
use crate::error::Result;
use crate::hosts::{Host, Typed, Verb};
use crate::note::Note;
use crate::payload::Payload;
use crate::sessions::report::Colour;
use crate::{hook, msg, notice, state, text};

pub fn run(env: Env, words: impl Iterator<Item = String>) {
    std::panic::set_hook(Box::new(|_| std::process::exit(0)));
    let Some(payload) = Payload::read(io::stdin().lock()) else { return };
    let Some((host, _)) = hook::arguments(words) else { return };
    let Some(typed) = host.command(&payload) else { return };
    let told = if typed.is_tick { tick(env) } else { answer(env, host, &typed) };
    let (context, message) = told.unwrap_or_else(|error| {
        let problem = text::lines(&error.message);
        (
            format!("afkswitch saved nothing, so presence is as it was. The cause: {problem}"),
            format!("Not saved: {problem}"),
        )
    });
    let _ = print(host.reply(typed.event, &context, Some(&message)).trim_end());
}

/// What the model is told, and what the human is shown. Other sessions' words go only to the human.
fn answer(env: Env, host: Host, typed: &Typed) -> Result<(String, String)> {
    let flags = Flags::of(&typed.arguments, typed.verb);
    // After --transport or /loop the words are this session's task, which other sessions have no use for.
    let verb = if flags.transport.is_some() { Verb::Phone } else { typed.verb };
    let note = if verb == Verb::Phone { None } else { Note::typed(flags.rest)? };
    let dir = env.state_dir()?;
    let change = presence::save(env, verb, note.as_ref())?;

    // A blank line ends the notice. The switch module relies on that.
    let mut context = vec![notice::render(&change.state, state::has_messaging(&dir))];
    let mut message = vec![presence::confirmation(&change, note.as_ref())];
    if verb == Verb::Phone {
        let (steps, line) = phone(env, &flags);
        context.push(steps);
        // The switch shows only the first line, and this must be seen before leaving.
        message[0] = format!("{} {line}", message[0]);
    }
    message.extend(presence::sessions(env, &change, typed.session.as_deref(), Colour(false)));
    let wake = include_str!("../../commands/wake.txt");
    match (flags.wake, host, verb) {
        (false, ..) => {}
        (true, Host::Claude, Verb::Back) => context.push([wake, include_str!("../../commands/wake-back.txt")].concat()),
        (true, Host::Claude, _) => context.push(wake.into()),
        (true, ..) => message.push("--wake works only in Claude Code, so no session was woken.".into()),
    }
    Ok((context.join("\n\n").trim_end().into(), message.join("\n")))
}

fn phone(env: Env, flags: &Flags) -> (String, String) {
    // Hosts turn a context of over 10,000 characters into a file.
    let task = match text::one_line(&String::from_utf8_lossy(flags.rest), 3000) {
        task if task.is_empty() => "Carry on with the current task.".into(),
        task => format!("The command's arguments are your task: {}", serde_json::Value::from(task)),
    };
    match msg::usable(env, flags.transport.as_deref()) {
        Ok(name) => (
            include_str!("../../commands/phone.txt")
                .replace("{transport}", name)
                .replace("{task}", &task)
                .trim_end()
                .into(),
            format!("This session will open a thread over {name}."),
        ),
        Err(error) => (
            format!(
                "The human's phone cannot be reached. Tell them so at once, run no `afkswitch msg` and schedule no wake-up. {task}"
            ),
            format!("Your phone will NOT be reached: {}", text::lines(&error.message)),
        ),
    }
}

/// A scheduled wake-up repeats `/loop /afk`, perhaps after the human has returned. It only reads.
fn tick(env: Env) -> Result<(String, String)> {
    let dir = env.state_dir()?;
    let found = state::read(&dir)?;
    let notice =
        found.state().map(|state| notice::render(state, state::has_messaging(&dir)) + "\n\n").unwrap_or_default();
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
    fn of(arguments: &'a [u8], verb: Verb) -> Self {
        let mut flags = Self { wake: false, transport: None, rest: arguments };
        loop {
            let word = flags.rest.split(u8::is_ascii_whitespace).next().unwrap_or_default();
            match word.strip_prefix(b"--transport=") {
                Some(name) if verb != Verb::Back && flags.transport.is_none() => {
                    flags.transport = Some(String::from_utf8_lossy(name).into());
                }
                None if word == b"--wake" && !flags.wake => flags.wake = true,
                _ => return flags,
            }
            flags.rest = flags.rest[word.len()..].trim_ascii_start();
        }
    }
}
