//! The five commands for agents: `open`, `send`, `ask`, `wait` and `close`.
//!
//! Each has the same three steps. It changes the session's thread and sends what is queued (`Invocation::post`). It
//! reads the phone until there is something to say (`listen.rs`, or `tool_calls.rs` where the model does the reading).
//! Then it prints one line of JSON, and only after that counts the replies as read (`Invocation::respond`).

mod handover;
mod invocation;
mod listen;
mod next;
mod outcome;
mod output;
mod own_thread;
pub mod request;
mod response;
mod tool_calls;

use std::time::Instant;

use self::invocation::Invocation;
use self::next::Audience;
use self::outcome::{CommandKind, Outcome};
use self::output::{Output, Print};
use self::request::Request;
use self::response::Response;
use self::tool_calls::PendingToolCall;
use super::protocol::absence::CurrentAbsence;
use super::protocol::session_thread::SessionThread;
use super::store::caller::Caller;
use super::store::threads::ThreadStore;
use super::store::watch_status::WatchStatus;
use super::store::{presence, unread};
use super::transports::for_watch::ForWatch;
use super::transports::interface::Kind;
use super::transports::{self, Link};
use crate::sys::clock;
use crate::sys::error::{ErrorCode, Result};

/// Runs one command. `name` is what its JSON calls it.
pub fn run(name: &'static str, request: Request, print: Print) -> Result<()> {
    let mut request = request.with_clean_words()?;
    let started = clock::now();
    let deadline = Instant::now() + request.timeout().unwrap_or_default();
    let store = ThreadStore::open()?;
    let caller = Caller::find()?;
    let audience = Audience { command: name, is_peeking: request.kind() == CommandKind::Peek, host: caller.host };
    let output = Output::new(print, audience);
    let away = presence::current_absence(&store.dir)?;
    let mut problems = Vec::new();
    let thread = own_thread::find(&store, &caller, &request, &mut problems)?;
    if thread.is_none() && !(away.is_some() && request.starts_thread()) {
        let outcome = match (&away, request.kind()) {
            (Some(_), _) => Outcome::Unopened,
            (None, CommandKind::Close) => Outcome::Closed,
            (None, _) => Outcome::Present,
        };
        return output.print(&Response { problems, ..Response::new(outcome) });
    }
    if away.is_some() && request.timeout().is_some() {
        output.exit_after_return(&store.dir);
    }
    let kind = choose_transport(&request, thread.as_ref(), away.as_ref())?;
    let _waiting = if audience.is_peeking { None } else { unread::hold_back_flag(&store.dir, &caller.key) };
    let mut invocation = Invocation::new(&store, &caller, request.kind(), output, started, deadline);
    invocation.problems = problems;
    let link = match connect(&store, kind) {
        Ok(link) => link,
        Err(error) => return invocation.respond_without_link(error),
    };
    if kind.is_direct() {
        invocation.post(&link, &request)?;
        return listen::run(&mut invocation, &link);
    }
    let pending = PendingToolCall::load(&store, &caller.key, &request);
    invocation.kind = pending.kind();
    // A `wait` that continues a `close` must close too, because only `close` posts while the human is present.
    if invocation.kind == CommandKind::Close && request.kind() != CommandKind::Close {
        request = Request::Close(None);
    }
    invocation.post(&link, &request)?;
    tool_calls::run(&mut invocation, &link, pending)
}

/// If this process gets no token and a watch is listening, the watch sends and reads in its place.
fn connect(store: &ThreadStore, kind: &'static Kind) -> Result<Link> {
    match Link::to(kind) {
        Err(error) if error.code == ErrorCode::NoToken && WatchStatus::read(&store.dir).listens_to(kind.name) => {
            let Ok(Some(chat)) = store.read_main_chat(kind.name) else { return Err(error) };
            Ok(Link { kind, transport: Box::new(ForWatch { recipient: chat.conversation.address.recipient, error }) })
        }
        link => link,
    }
}

/// A thread stays on its transport, unless `open` names another or the thread was closed in an earlier absence.
fn choose_transport(
    request: &Request,
    thread: Option<&SessionThread>,
    away: Option<&CurrentAbsence>,
) -> Result<&'static Kind> {
    if let (Request::Open { transport: Some(kind), .. }, Some(_)) = (request, away) {
        return Ok(kind);
    }
    let starts_afresh = |thread: &SessionThread| {
        request.starts_thread() && thread.status.is_closed() && away.is_some_and(|away| away.id != *thread.absence_id())
    };
    match thread {
        Some(thread) if !starts_afresh(thread) => transports::named(&thread.address().transport),
        _ => transports::preferred(),
    }
}
