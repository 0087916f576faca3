//! The five verbs for agents. Each changes the thread, sends what is queued, and reads until there is something to say.

mod enter;
mod invocation;
mod listen;
mod next;
mod outcome;
mod output;
pub mod request;
mod response;
mod tool_calls;

use std::time::{Duration, Instant};

use self::invocation::Invocation;
use self::next::Reader;
use self::outcome::{CommandKind, Outcome};
use self::output::{Output, Print};
use self::request::Request;
use self::response::Response;
use self::tool_calls::PendingToolCall;
use super::store::absence;
use super::store::locked::{LockedThread, PATIENCE};
use super::store::owner::Caller;
use super::store::shelf::ThreadStore;
use super::transports::{self, Link};
use crate::sys::error::Result;
use crate::sys::{env, files};

pub fn run(command: &'static str, verb: Request, print: Print) -> Result<()> {
    let verb = verb.with_clean_words()?;
    let deadline = Instant::now() + verb.timeout().unwrap_or_default();
    let (store, caller) = (ThreadStore { dir: env::state_dir()? }, Caller::find()?);
    let output = Output::new(print, Reader { command, is_peeking: verb.aim() == CommandKind::Peek, host: caller.host });
    let away = absence::departure(&store.dir)?;
    let thread = enter::own_thread(&store, &caller, &verb)?;
    match (&away, &thread, &verb) {
        (_, None, Request::Close(_)) | (Some(_), None, Request::Wait { .. }) => {
            let damage =
                store.read(&caller.key).is_err().then(|| LockedThread::open(&store, &caller.key, None, PATIENCE));
            let problems = Vec::from_iter(damage.transpose()?.and_then(|desk| desk.problem));
            let outcome = if away.is_some() { Outcome::Unopened } else { Outcome::Closed };
            return output.give(&Response { problems, ..Response::bare(outcome) });
        }
        (None, None, _) => return output.give(&Response::bare(Outcome::Present)),
        (Some(_), ..) if verb.timeout().is_some() => output.end_on_return(&store.dir),
        _ => {}
    }
    let is_finished = |absence: &str| away.as_ref().is_some_and(|away| away.id != absence) && verb.speaks();
    let kind = match (&verb, thread) {
        (Request::Open { transport: Some(kind), .. }, _) if away.is_some() => *kind,
        (_, Some(thread)) if !(thread.status().is_over() && is_finished(thread.absence())) => {
            transports::named(thread.transport())?
        }
        _ => transports::preferred()?,
    };
    // While this is held, nothing rings the session: it will get its replies from here.
    let _waiting = (verb.aim() != CommandKind::Peek)
        .then(|| files::lock(&store.path(&caller.key, "waiting"), Duration::from_millis(20)));
    let mut errand = Invocation { store: &store, caller: &caller, aim: verb.aim(), output, deadline };
    let link = match Link::to(kind) {
        Ok(link) => link,
        Err(error) => return errand.without_link(error),
    };
    let baton = (!kind.is_direct).then(|| PendingToolCall::take(&store, &caller.key, &verb));
    errand.aim = baton.as_ref().map_or(errand.aim, PendingToolCall::aim);
    // Only `close` posts while the human is present, and closing again adds nothing.
    let verb = if errand.aim == verb.aim() || errand.aim != CommandKind::Close { verb } else { Request::Close(None) };
    let answer = enter::begin(&store, &caller, &link, &verb)?;
    errand.check_post(&link, &answer)?;
    match baton {
        Some(baton) => tool_calls::run(&mut errand, &link, answer, baton),
        None => listen::run(&errand, &link, answer),
    }
}
