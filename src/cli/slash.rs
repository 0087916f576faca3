//! `slash`: a typed /afk or /back, as the host's hook JSON. It never blocks the prompt and always exits 0.

use std::io;

use super::{presence, print};
use crate::env::Env;
use crate::error::Result;
use crate::hosts::{Host, Typed, Verb};
use crate::note::Note;
use crate::payload::Payload;
use crate::sessions::report::Colour;
use crate::{hook, notice, state, text};

pub fn run(env: Env, words: impl Iterator<Item = String>) {
    std::panic::set_hook(Box::new(|_| std::process::exit(0)));
    let Some((host, _)) = hook::arguments(words) else { return };
    let Some(typed) = Payload::read(io::stdin().lock()).and_then(|payload| host.command(&payload)) else { return };
    let (context, message) = answer(env, host, &typed).unwrap_or_else(|error| {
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
    let (wake, rest) = flags(&typed.arguments);
    let note = Note::typed(rest)?;
    let dir = env.state_dir()?;
    let change = presence::save(&dir, typed.verb, note.as_ref())?;

    // A blank line ends the notice. The switch module relies on that.
    let mut context = vec![notice::render(&change.state, state::has_messaging(&dir))];
    let mut message = vec![presence::confirmation(&change, note.as_ref())];
    message.extend(presence::sessions(env, &change, typed.session.as_deref(), Colour(false)));
    match (wake, host, typed.verb) {
        (false, ..) => {}
        (true, Host::Claude, Verb::Back) => {
            context
                .push([include_str!("../../commands/wake.txt"), include_str!("../../commands/wake-back.txt")].concat());
        }
        (true, Host::Claude, _) => context.push(include_str!("../../commands/wake.txt").into()),
        (true, ..) => message.push("--wake works only in Claude Code, so no session was woken.".into()),
    }
    Ok((context.join("\n\n").trim_end().into(), message.join("\n")))
}

/// Only a leading flag of ours is a flag. All else is the note, a leading dash included.
fn flags(arguments: &[u8]) -> (bool, &[u8]) {
    let mut words = arguments.splitn(2, u8::is_ascii_whitespace);
    match words.next() {
        Some(b"--wake") => (true, words.next().unwrap_or_default().trim_ascii_start()),
        _ => (false, arguments),
    }
}
