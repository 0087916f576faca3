//! One run of a command: its first step, which posts, and its last, which responds.

use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use serde_json::Value;
use time::OffsetDateTime;

use super::handover::{self, Handover, Seen};
use super::outcome::{CommandKind, Facts, Outcome};
use super::output::Output;
use super::request::Request;
use super::response::{Listener, Response};
use crate::msg::protocol::format;
use crate::msg::protocol::session_thread::SessionThread;
use crate::msg::protocol::types::Failure;
use crate::msg::reader::{ReadRequest, Reader};
use crate::msg::store::cache::ThreadCache;
use crate::msg::store::caller::Caller;
use crate::msg::store::claims::{self, ClaimRequest, Holder};
use crate::msg::store::locked::{LONG_WAIT, Locked, SendError};
use crate::msg::store::threads::ThreadStore;
use crate::msg::store::{presence, summary};
use crate::msg::transports::interface::ReadTime;
use crate::msg::transports::{self, Link};
use crate::sys::error::{Error, Result};

/// How long `close` keeps trying to send, since no later command will.
const CLOSE_RETRY_LIMIT: Duration = Duration::from_secs(20);

/// A running command, and what it has found out so far.
pub struct Invocation<'a> {
    pub store: &'a ThreadStore,
    pub caller: &'a Caller,
    pub kind: CommandKind,
    started: OffsetDateTime,
    pub deadline: Instant,
    pub output: Output,
    /// The outcome that says why this session may not post, if it may not.
    pub refusal: Option<Outcome>,
    /// The worktree of the other session that holds an exclusive transport.
    holder: Option<Utf8PathBuf>,
    pub question: Option<u32>,
    /// Whether posts were still queued after the last try to send them. The thread's file can be behind on this.
    pub has_queued: bool,
    /// The tool call that the first queued post needs.
    pub tool_call: Option<Value>,
    pub listener: Listener,
    /// Why the last read came to nothing. A later read that succeeds clears it.
    pub read_problem: Option<String>,
    /// What only the human can fix. It becomes the command's error, unless there are replies to print.
    pub blocked: Option<Error>,
    /// Everything else that went wrong, and did not stop the command.
    pub problems: Vec<String>,
}

impl<'a> Invocation<'a> {
    pub fn new(
        store: &'a ThreadStore,
        caller: &'a Caller,
        kind: CommandKind,
        output: Output,
        started: OffsetDateTime,
        deadline: Instant,
    ) -> Self {
        Self {
            store,
            caller,
            kind,
            started,
            deadline,
            output,
            refusal: None,
            holder: None,
            question: None,
            has_queued: false,
            tool_call: None,
            listener: Listener::Commands,
            read_problem: None,
            blocked: None,
            problems: Vec::new(),
        }
    }

    pub fn is_away(&self) -> Result<bool> {
        Ok(presence::current_absence(&self.store.dir)?.is_some())
    }

    pub fn lock_thread(&self) -> Result<Locked<'a, SessionThread>> {
        self.store.lock_session(&self.caller.key, &self.caller.label, LONG_WAIT)
    }

    pub fn claim(&self, link: &Link, request: ClaimRequest) -> Result<Holder> {
        claims::request(self.store, self.caller, link, request)
    }

    /// Makes the request's change to the thread, and sends what is queued. Fails if the command's own post did.
    pub fn post(&mut self, link: &Link, request: &Request) -> Result<()> {
        let is_away = self.is_away()?;
        let before = self.store.read_session(&self.caller.key).ok().flatten();
        if !self.may_use(link, request, before.as_ref(), is_away)? {
            return Ok(());
        }
        if let Some(old) = before.map(|thread| thread.conversation.address.transport)
            && is_away
            && old != link.kind.name
            && let Err(error) = self.leave_transport(&old)
        {
            self.problems.push(format!("Replies over {old} may be unread: {error}"));
        }

        let mut thread = self.lock_thread()?;
        self.problems.extend(thread.damage.take());
        if is_away {
            thread.move_to(link)?;
        }
        let needs_branch = thread.is_new && self.has_namesake(&thread);
        self.question = thread.change(|thread, context| {
            thread.set_owner(&self.caller.owner);
            thread.note_running(context.now);
            if needs_branch {
                thread.set_labels(&self.caller.label, &self.caller.label);
            }
            request.apply(thread, context)
        })?;
        let is_closing = matches!(request, Request::Close(_));
        if is_away || is_closing {
            self.send_with_retries(&mut thread, link, if is_closing { CLOSE_RETRY_LIMIT } else { Duration::ZERO });
        }
        // Nothing is sent before a save, so without one the agent can safely be told that the command failed.
        if !thread.was_saved && !matches!(request, Request::Wait { .. }) {
            thread.save()?;
        }
        match &self.blocked {
            Some(error) if !matches!(self.kind, CommandKind::Wait | CommandKind::Peek) => {
                if thread.status.is_closed() {
                    self.claim(link, ClaimRequest::Release)?;
                }
                Err(error.clone())
            }
            _ => Ok(()),
        }
    }

    pub fn send_queued(&mut self, thread: &mut Locked<SessionThread>, link: &Link) {
        if link.carries(&**thread) {
            self.note_stored(thread.send_queued(link));
            self.has_queued = thread.has_queued();
        }
    }

    /// Notes how sending or storing went. A post may have gone out, so a file that cannot be written is no error.
    pub fn note_stored(&mut self, result: Result<(), SendError>) {
        match result {
            Ok(()) => {}
            Err(SendError::Unsaved(error)) if self.problems.contains(&error.to_string()) => {}
            Err(SendError::Unsaved(error)) => self.problems.push(error.to_string()),
            Err(SendError::Failed(error)) => self.blocked = Some(error),
            Err(SendError::NeedsToolCall(call)) => self.tool_call = Some(call),
        }
    }

    pub fn note_read_failure(&mut self, failure: Failure) {
        match failure {
            Failure::Blocked(error) if self.kind.listens() => self.blocked = Some(error),
            // The command's post has gone out, and an error would make the agent send it again.
            failure => self.read_problem = Some(Error::from(failure).to_string()),
        }
    }

    /// Ends a command whose transport cannot be used. A missing token does not keep back the replies that are stored.
    pub fn respond_without_link(&mut self, error: Error) -> Result<()> {
        let has_to_post = match self.kind {
            CommandKind::Close => true,
            CommandKind::Post | CommandKind::Ask => self.is_away()?,
            CommandKind::Wait | CommandKind::Peek => false,
        };
        if has_to_post {
            return Err(error);
        }
        self.blocked = Some(error);
        self.respond(&mut self.lock_thread()?, None, false).map(drop)
    }

    /// Prints the response, and then counts its replies as read. Returns false, and prints nothing, if there is nothing
    /// to say yet and the command `may_wait`.
    pub fn respond(&mut self, thread: &mut Locked<SessionThread>, link: Option<&Link>, may_wait: bool) -> Result<bool> {
        self.note_stored(thread.save().map_err(SendError::Unsaved));
        let facts = Facts {
            refusal: self.refusal,
            is_present: !self.is_away()?,
            is_closed: thread.status.is_closed(),
            is_watched: self.listener == Listener::Watch,
            has_news: !thread.inbox.ready.is_empty() || thread.inbox.new_pace.is_some(),
            has_queued: self.has_queued,
            has_time: may_wait && Instant::now() < self.deadline && thread.conversation.outbox.failures.is_empty(),
        };
        let outcome = facts.outcome(self.kind);
        if let (None | Some(Outcome::Timeout | Outcome::Queued), Some(error)) = (outcome, &self.blocked)
            && self.kind.listens()
        {
            return Err(error.clone());
        }
        let Some(outcome) = outcome else { return Ok(false) };

        let consumes = self.kind != CommandKind::Peek;
        if consumes && facts.has_news && thread.update(|thread, _| thread.prepare_to_print()).is_err() {
            let problem = "These replies cannot be marked as read, so they will come again: act on each once.";
            self.problems.push(problem.into());
        }
        if consumes && outcome == Outcome::Timeout {
            self.note_stored(thread.update(|thread, _| thread.count_empty_wait()).map_err(SendError::Unsaved));
        }
        let mut response = self.response(outcome, thread, link);
        response.handover = Handover::of(thread, self.caller);
        response.problems.splice(..0, thread.conversation.outbox.failures.clone());
        self.print(&response)?;
        if consumes {
            let printed = &response.handover.replies;
            let _ = match handover::was_seen(self.caller, self.started) {
                Seen::Yes => thread.update(|thread, context| thread.finish_printing(printed, context)),
                Seen::Perhaps => thread.update(|thread, _| thread.mark_as_repeats(printed.len())),
                Seen::No => Ok(()),
            };
        }
        Ok(true)
    }

    /// A response that hands over no replies yet.
    pub fn response(&self, outcome: Outcome, thread: &Locked<SessionThread>, link: Option<&Link>) -> Response {
        let delay = thread.conversation.outbox.delay.clone();
        let blocked = self.blocked.as_ref().map(Error::to_string);
        let problems = [delay, self.read_problem.clone(), blocked].into_iter().flatten().chain(self.problems.clone());
        Response {
            thread: Some(SessionThread::clone(thread)),
            thread_url: link.and_then(|link| thread.url(link)),
            question: self.question,
            problems: problems.collect(),
            could_not_read: self.read_problem.is_some(),
            holder: self.holder.clone(),
            listener: self.listener,
            ..Response::new(outcome)
        }
    }

    pub fn print(&self, response: &Response) -> Result<()> {
        if let Some(thread) = &response.thread {
            summary::write(&self.caller.owner.worktree, thread, response.thread_url.as_deref());
        }
        self.output.print(response)
    }

    /// Ends a command whose session turns out to have no thread.
    pub fn respond_without_thread(&self) -> Result<()> {
        let outcome = self.refusal.unwrap_or(Outcome::Unopened);
        self.print(&Response { problems: self.problems.clone(), holder: self.holder.clone(), ..Response::new(outcome) })
    }

    /// Whether a session on another branch has a thread of the same name in this absence.
    fn has_namesake(&self, own: &SessionThread) -> bool {
        let mut cache = ThreadCache::default();
        cache.refresh(self.store, own.conversation.absence.began);
        let mut others = cache.sessions.values().filter(|other| other.absence_id() == own.absence_id());
        others.any(|other| other.label != own.label && format::name(&other.label) == own.name())
    }

    /// Whether this session may use the transport now. If it may not, this notes why.
    fn may_use(
        &mut self,
        link: &Link,
        request: &Request,
        thread: Option<&SessionThread>,
        is_away: bool,
    ) -> Result<bool> {
        let is_closing = matches!(request, Request::Close(_));
        let claim = if matches!(request, Request::Open { .. }) { ClaimRequest::Take } else { ClaimRequest::Renew };
        match self.claim(link, claim)? {
            Holder::Caller => return Ok(true),
            _ if is_closing && thread.is_some_and(|thread| thread.status.is_closed()) => return Ok(true),
            _ if !is_away && !is_closing => {}
            Holder::Other(worktree) if !is_closing => {
                self.refusal = Some(Outcome::Busy);
                self.holder = Some(worktree);
            }
            _ => self.refusal = Some(Outcome::Unopened),
        }
        Ok(false)
    }

    /// Makes a last read of the transport that the thread is moving away from.
    fn leave_transport(&self, name: &str) -> Result<()> {
        let link = Link::to(transports::named(name)?)?;
        let request = ReadRequest { own_thread: Some(&self.caller.key), ..ReadRequest::new(ReadTime::Now) };
        let report = Reader::new(self.store, &link).read(&request);
        let stored = report.own_thread.map_or(Ok(()), |(_, stored)| stored);
        self.claim(&link, ClaimRequest::Release)?;
        stored?;
        report.failure.map_or(Ok(()), |failure| Err(failure.into()))
    }

    fn send_with_retries(&mut self, thread: &mut Locked<SessionThread>, link: &Link, limit: Duration) {
        let give_up = Instant::now() + limit;
        self.send_queued(thread, link);
        while self.has_queued && self.blocked.is_none() && thread.conversation.outbox.delay.is_some() {
            if Instant::now() >= give_up {
                break;
            }
            std::thread::sleep(Duration::from_secs(1));
            self.send_queued(thread, link);
        }
    }
}
