//! `msg setup`: from nothing to a phone that rings, and hosts that let their agents use it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::{Arg, ArgMatches};

use super::protocol::absence::{Context, CurrentAbsence};
use super::protocol::ids::{AbsenceId, MessageId};
use super::protocol::report::Report;
use super::protocol::types::{Failure, Millis};
use super::reader::{ReadRequest, Reader};
use super::store::cache::ThreadCache;
use super::store::memory::{Machine, Memory};
use super::store::threads::ThreadStore;
use super::store::watch_status;
use super::transports::config::Config;
use super::transports::interface::{Kind, ReadTime, SetupPrompt};
use super::transports::{self, Link};
use super::{allow, delivery};
use crate::hosts::installed;
use crate::install::programs::Programs;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{clock, env};

/// The flags of every transport.
pub fn flags() -> Vec<Arg> {
    let mut flags: Vec<Arg> = Vec::new();
    for flag in transports::ALL.iter().flat_map(|kind| (kind.flags)()) {
        if flags.iter().all(|known| known.get_id() != flag.get_id()) {
            flags.push(flag);
        }
    }
    flags
}

pub fn run(kind: &'static Kind, flags: &ArgMatches, allow: bool, timeout: Duration, say: fn(&str)) -> Result<()> {
    let (mut config, mut preference) = (kind.config()?, Config::messaging()?);
    (kind.set_up)(&mut config, &SetupPrompt { flags, say, timeout })?;
    let link = Link { kind, transport: (kind.connect)(&config)? };
    if kind.is_direct() {
        test(&link, timeout, say)?;
    }
    // The config is saved only now, so that a mistyped recipient never gets a session's posts.
    config.save()?;
    say(&format!("Saved {}.", config.path));
    preference.set("transport", kind.name);
    preference.save()?;
    watch_status::record_fault(&env::state_dir()?, None);

    let has_rules = allow::offer(allow, say)?;
    if env::which("afkswitch").is_none() {
        say("Warning: agents run `afkswitch msg` by name, and afkswitch is not on PATH. Add its folder to PATH.");
    }
    let name = kind.name;
    say(&if installed::sites(&Programs::find()?)?.is_empty() {
        "Done, but no host has afkswitch yet. Run `afkswitch install`, and then `afkswitch msg allow`.".into()
    } else if !has_rules {
        "Done, but for those rules. Run `afkswitch msg allow` before you leave.".into()
    } else if kind.is_direct() {
        format!("Done. Type /afk when you leave: sessions will reach you over {name}, and hear your replies.")
    } else {
        format!("Done. To drive a session from the phone, type /loop /afk --transport={name} in it.")
    });
    Ok(())
}

/// The test post is made in an absence of its own, with a main chat that is never stored.
struct SetupTest {
    began: Millis,
}

impl Machine for SetupTest {
    fn context(&self) -> Context {
        let away = CurrentAbsence { id: AbsenceId::new("setup"), since: self.began, written: self.began };
        Context { now: clock::now_millis(), away: Some(away), last_absence: None, is_watched: false }
    }
}

/// Posts a test, and waits for the human to reply to it.
fn test(link: &Link, timeout: Duration, say: fn(&str)) -> Result<()> {
    let deadline = Instant::now() + timeout;
    // The absence begins a little earlier, in case this machine's clock is ahead of the phone's.
    let machine = Arc::new(SetupTest { began: clock::now_millis() - 300_000 });
    let store = ThreadStore { dir: env::state_dir()?, files: Box::new(Memory::new(machine)) };
    let post = send_test(&store, link, deadline, say)?;
    let url = link.transport.thread_url(&post.clone().into()).map_or(".".into(), |url| format!(": {url}"));
    say(&format!("Sent a test. Reply to it from your phone{url}"));

    let mut reader = Reader::new(&store, link);
    while let Some(left) = deadline.checked_duration_since(Instant::now()) {
        say(&format!("Waiting for your reply, {} s left...", left.as_secs()));
        let next_progress_line = deadline.min(Instant::now() + Duration::from_secs(15));
        let keep_waiting = || Instant::now() < next_progress_line;
        while keep_waiting() {
            let report = reader.read(&ReadRequest { keep_waiting: &keep_waiting, ..ReadRequest::new(ReadTime::Poll) });
            match report.failure {
                None | Some(Failure::Later(_) | Failure::InDoubt(_)) => {}
                Some(failure) => return Err(failure.into()),
            }
            if report.newest_in_main_chat.is_some_and(|newest| newest > post) {
                say("Got your reply.");
                return Ok(());
            }
        }
    }
    let fix = format!("{}, and run setup again.", link.kind.no_reply);
    Err(Error::new(ErrorCode::NoReply, "no reply came, so nothing was saved", fix))
}

fn send_test(store: &ThreadStore, link: &Link, deadline: Instant, say: fn(&str)) -> Result<MessageId> {
    let mut chat = delivery::lock_main_chat(store, link, &ThreadCache::default(), Duration::ZERO)?;
    let text = "This is a test from afkswitch. Reply to it with any word.".into();
    let report = Report::ringing(String::new(), text);
    chat.change(|chat, context| chat.report(&report, "", context))?;
    chat.send_queued(link)?;
    while let Some(why) = &chat.conversation.outbox.delay {
        if Instant::now() >= deadline {
            return Err(Failure::Later(format!("the test was not sent: {why}")).into());
        }
        say(&format!("Not sent yet: {why}. Trying again."));
        std::thread::sleep(Duration::from_secs(3));
        chat.send_queued(link)?;
    }
    let outbox = &chat.conversation.outbox;
    let failed = || Error::new(ErrorCode::SendFailed, outbox.failures.concat().trim_end_matches('.'), "");
    outbox.last_sent_id().cloned().ok_or_else(failed)
}
