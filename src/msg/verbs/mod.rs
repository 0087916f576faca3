//! The five verbs for agents. Each changes the thread, sends what is queued, and reads until there is something to say.

mod answer;
mod enter;
mod errand;
mod listen;
mod next;
mod outcome;
mod output;
mod relay;
pub mod verb;

use std::time::{Duration, Instant};

use self::answer::Answer;
use self::errand::Errand;
use self::next::Reader;
use self::outcome::{Aim, Outcome};
use self::output::{Output, Print};
use self::relay::Baton;
use self::verb::Verb;
use super::store::absence;
use super::store::desk::{Desk, PATIENCE};
use super::store::owner::Caller;
use super::store::shelf::Shelf;
use super::transports::{self, Link};
use crate::sys::error::Result;
use crate::sys::{env, files};

pub fn run(command: &'static str, verb: Verb, print: Print) -> Result<()> {
    let verb = verb.with_clean_words()?;
    let deadline = Instant::now() + verb.timeout().unwrap_or_default();
    let (shelf, caller) = (Shelf { dir: env::state_dir()? }, Caller::find()?);
    let output = Output::new(print, Reader { command, is_peeking: verb.aim() == Aim::Peek, host: caller.host });
    let away = absence::departure(&shelf.dir)?;
    let thread = enter::own_thread(&shelf, &caller, &verb)?;
    match (&away, &thread, &verb) {
        (_, None, Verb::Close(_)) | (Some(_), None, Verb::Wait { .. }) => {
            let damage = shelf.read(&caller.key).is_err().then(|| Desk::open(&shelf, &caller.key, None, PATIENCE));
            let problems = Vec::from_iter(damage.transpose()?.and_then(|desk| desk.problem));
            let outcome = if away.is_some() { Outcome::Unopened } else { Outcome::Closed };
            return output.give(&Answer { problems, ..Answer::bare(outcome) });
        }
        (None, None, _) => return output.give(&Answer::bare(Outcome::Present)),
        (Some(_), ..) if verb.timeout().is_some() => output.end_on_return(&shelf.dir),
        _ => {}
    }
    let is_finished = |absence: &str| away.as_ref().is_some_and(|away| away.id != absence) && verb.speaks();
    let kind = match (&verb, thread) {
        (Verb::Open { transport: Some(kind), .. }, _) if away.is_some() => *kind,
        (_, Some(thread)) if !(thread.status().is_over() && is_finished(thread.absence())) => {
            transports::named(thread.transport())?
        }
        _ => transports::preferred()?,
    };
    // While this is held, nothing rings the session: it will get its replies from here.
    let _waiting =
        (verb.aim() != Aim::Peek).then(|| files::lock(&shelf.path(&caller.key, "waiting"), Duration::from_millis(20)));
    let mut errand = Errand { shelf: &shelf, caller: &caller, aim: verb.aim(), output, deadline };
    let link = match Link::to(kind) {
        Ok(link) => link,
        Err(error) => return errand.without_link(error),
    };
    let baton = (!kind.is_direct).then(|| Baton::take(&shelf, &caller.key, &verb));
    errand.aim = baton.as_ref().map_or(errand.aim, Baton::aim);
    // Only `close` posts while the human is present, and closing again adds nothing.
    let verb = if errand.aim == verb.aim() || errand.aim != Aim::Close { verb } else { Verb::Close(None) };
    let answer = enter::begin(&shelf, &caller, &link, &verb)?;
    errand.check_post(&link, &answer)?;
    match baton {
        Some(baton) => relay::run(&mut errand, &link, answer, baton),
        None => listen::run(&errand, &link, answer),
    }
}
