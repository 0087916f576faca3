//! The five verbs for agents. Each changes the thread, sends what is queued, and reads until there is something to say.

mod answer;
mod enter;
mod listen;
mod output;
pub mod verb;

use std::time::{Duration, Instant};

use self::answer::{Answer, Outcome, Reader};
use self::listen::Errand;
use self::output::{Output, Print};
use self::verb::Verb;
use super::store::absence;
use super::store::owner::Caller;
use super::store::shelf::Shelf;
use super::transports::{self, Link};
use crate::sys::error::Result;
use crate::sys::{env, files};

pub fn run(command: &'static str, verb: Verb, print: Print) -> Result<()> {
    let verb = verb.with_clean_words()?;
    let deadline = Instant::now() + verb.timeout().unwrap_or_default();
    let (shelf, caller) = (Shelf { dir: env::state_dir()? }, Caller::find()?);
    let output = Output::new(print, Reader { command, is_peeking: verb.is_peeking(), host: caller.host });
    let away = absence::departure(&shelf.dir)?;
    let thread = enter::own_thread(&shelf, &caller, &verb)?;
    match (&away, &thread, &verb) {
        (_, None, Verb::Close(_)) | (Some(_), None, Verb::Wait { .. }) => {
            return output.give(&Answer::bare(Outcome::Closed));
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
        (!verb.is_peeking()).then(|| files::lock(&shelf.path(&caller.key, "waiting"), Duration::from_millis(20)));
    let errand = Errand { shelf: &shelf, caller: &caller, verb: &verb, output, deadline };
    match Link::to(kind) {
        Ok(link) => errand.listen(&link, enter::begin(&shelf, &caller, &link, &verb)?),
        Err(error) => errand.without_link(error),
    }
}
