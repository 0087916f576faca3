//! The five verbs for agents. Each changes the thread, sends what is queued, and reads until there is something to say.

mod begin;
mod listen;
mod output;

use std::fs::File;
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;

use self::output::{Output, Print};
use super::answer::{Answer, Outcome, Reader};
use super::registry::{self, Holder, Wish};
use super::store::Store;
use super::thread::{Status, Thread};
use super::transport::{Kind, Transport};
use super::{absence, outbox, phone};
use crate::hosts;
use crate::sys::env;
use crate::sys::error::Result;

/// How long a verb that does not wait will stand in line for a read, and how long `close` keeps trying to send.
const PATIENCE: Duration = Duration::from_secs(20);

pub enum Verb {
    Open { transport: Option<Kind>, task: Option<String> },
    Send(String),
    Ask { text: String, default: Option<String>, timeout: Duration },
    Wait { timeout: Duration, peek: bool },
    Close(Option<String>),
}

impl Verb {
    fn timeout(&self) -> Option<Duration> {
        if let Self::Ask { timeout, .. } | Self::Wait { timeout, .. } = self { Some(*timeout) } else { None }
    }

    fn with_clean_words(mut self) -> Result<Self> {
        let texts = match &mut self {
            Self::Open { task: text, .. } | Self::Close(text) => [text.as_mut(), None],
            Self::Send(text) => [Some(text), None],
            Self::Ask { text, default, .. } => [Some(text), default.as_mut()],
            Self::Wait { .. } => [None, None],
        };
        texts.into_iter().flatten().try_for_each(|text| phone::words(text).map(|words| *text = words))?;
        Ok(self)
    }
}

pub fn run(command: &'static str, verb: Verb, print: Print) -> Result<()> {
    let verb = verb.with_clean_words()?;
    let deadline = Instant::now() + verb.timeout().unwrap_or_default();
    let reader = Reader {
        command,
        is_peeking: matches!(verb, Verb::Wait { peek: true, .. }),
        can_sleep: hosts::ALL
            .iter()
            .rfind(|host| host.session_variable.and_then(env::var).is_some())
            .is_some_and(|host| host.can_sleep),
    };
    let output = Output::new(print, reader);
    let (dir, store) = (env::state_dir()?, Store::of_session()?);
    let (absence, thread) = (absence(&dir)?, store.load()?);
    let is_closing = matches!(verb, Verb::Close(_));
    let is_open = thread.as_ref().is_some_and(|thread| thread.status != Status::Closed);
    match (&absence, &thread) {
        (None, _) if !is_open && !is_closing => return output.give(&Answer::bare(Outcome::Present)),
        (_, None) if is_closing || matches!(verb, Verb::Wait { .. }) => {
            return output.give(&Answer::bare(Outcome::Closed));
        }
        (Some(_), _) if verb.timeout().is_some() => output.clone().end_on_return(dir.clone()),
        _ => {}
    }
    let kind = match (&verb, thread) {
        (Verb::Open { transport: Some(kind), .. }, _) if absence.is_some() => *kind,
        (_, Some(thread)) if is_open || is_closing || Some(&thread.absence) == absence.as_ref() => thread.transport,
        _ => Kind::preferred()?,
    };
    let transport = match kind.connect() {
        Err(error) if absence.is_none() && !is_closing => {
            return output.give(&Answer { problem: Some(error.to_string()), ..Answer::bare(Outcome::Present) });
        }
        connected => connected?,
    };
    let call = Call { dir, store, kind, transport, verb, output };
    match call.begin(absence.as_deref())? {
        Some(refusal) => call.output.give(&refusal),
        None => call.listen(deadline),
    }
}

struct Call {
    dir: Utf8PathBuf,
    store: Store,
    kind: Kind,
    transport: Box<dyn Transport>,
    verb: Verb,
    output: Output,
}

impl Call {
    fn answer(&self, outcome: Outcome, thread: Thread) -> Answer {
        let thread_url = thread.root.as_ref().and_then(|root| self.transport.thread_url(root));
        Answer { thread: Some(thread), thread_url, ..Answer::bare(outcome) }
    }

    fn flush(&self, thread: &mut Thread, own: usize) -> Result<()> {
        outbox::flush(thread, &*self.transport, own, |thread| self.store.save(thread))
    }

    fn holder(&self, absence: Option<&str>, wish: Wish) -> Result<Holder> {
        if !self.kind.is_exclusive() {
            return Ok(Holder::Us);
        }
        registry::visit(&self.store, self.transport.recipient(), absence, wish)
    }

    fn lock(&self) -> Result<File> {
        self.store.lock(Duration::from_secs(60))
    }
}
