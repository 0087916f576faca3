//! `msg setup`: from nothing to a phone that rings, and hosts that let their agents use it.

use std::time::{Duration, Instant};

use clap::{Arg, ArgMatches};

use super::allow;
use super::protocol::signals::{Context, CurrentAbsence, Input, Report, Tone};
use super::protocol::thread::Thread;
use super::protocol::types::Failure;
use super::runner::{self, World};
use super::store::shelf::ThreadStore;
use super::store::watch_status::WatchStatus;
use super::transports::config::Config;
use super::transports::interface::{Kind, Scope, SetupPrompt, Transport};
use super::transports::{self, Link};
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
    if kind.is_direct {
        test(&link, timeout, say)?;
    }
    // Only now, so that a mistyped recipient never gets a session's posts.
    config.save()?;
    say(&format!("Saved {}.", config.path));
    preference.set("transport", kind.name);
    preference.save()?;
    WatchStatus::note(&ThreadStore { dir: env::state_dir()? }, None);

    let has_rules = allow::offer(allow, say)?;
    if env::which("afkswitch").is_none() {
        say("Warning: agents run `afkswitch msg` by name, and afkswitch is not on PATH. Add its folder to PATH.");
    }
    say(&match kind.is_direct {
        _ if !has_rules => "Done, but for those rules. Run `afkswitch msg allow` before you leave.".into(),
        true => format!(
            "Done. Type /afk when you leave: sessions will reach you over {}, and hear your replies.",
            kind.name
        ),
        false => format!("Done. To drive a session from the phone, type /loop /afk --transport={} in it.", kind.name),
    });
    Ok(())
}

/// A main chat that is never stored, in an absence that began with the test.
struct SetupTest<'a>(&'a Link, i64);

impl World for SetupTest<'_> {
    fn moment(&self) -> Result<Context> {
        let away = CurrentAbsence { id: "setup".into(), since: self.1, written: self.1 };
        Ok(Context { now: clock::now_millis(), away: Some(away), returned: None, is_watched: false })
    }

    fn save(&self, _thread: &Thread) -> Result<()> {
        Ok(())
    }

    fn transport(&self) -> Option<&dyn Transport> {
        Some(&*self.0.transport)
    }
}

fn test(link: &Link, timeout: Duration, say: fn(&str)) -> Result<()> {
    let (deadline, transport) = (Instant::now() + timeout, &link.transport);
    // A little earlier, in case this machine's clock is ahead of the phone's.
    let (mut chat, world) = (Thread::new(None), SetupTest(link, clock::now_millis() - 300_000));
    let text = "This is a test from afkswitch. Reply to it with any word.".into();
    for input in
        [link.moving(), Input::Event(Report { id: String::new(), text, tone: Tone::Rings, words: None }), Input::Flush]
    {
        runner::run(&mut chat, input, &world)?;
    }
    while let Some(why) = chat.delay() {
        if Instant::now() >= deadline {
            return Err(Failure::Later(format!("the test was not sent: {why}")).into());
        }
        say(&format!("Not sent yet: {why}. Trying again."));
        std::thread::sleep(Duration::from_secs(3));
        runner::run(&mut chat, Input::Flush, &world)?;
    }
    let Some(post) = chat.posts().next().cloned() else {
        return Err(Error::new(ErrorCode::SendFailed, chat.news().failures.concat().trim_end_matches('.'), ""));
    };
    let url = transport.thread_url(&post).map(|url| format!(": {url}")).unwrap_or(".".into());
    say(&format!("Sent a test. Reply to it from your phone{url}"));
    let (scope, mut progress) =
        (Scope { since: world.1, posts: vec![post.clone()], threads: Vec::new() }, Instant::now());
    let left = || deadline.saturating_duration_since(Instant::now());
    while let Some(turn) = transport.book_read(false, left()).filter(|_| !left().is_zero()) {
        std::thread::sleep(turn);
        let mut cursor = chat.cursor().clone();
        match transport.read_chat(&scope, &mut cursor) {
            Err(Failure::Later(_) | Failure::InDoubt(_)) => {}
            read => runner::run(&mut chat, Input::Heard(read?.messages, cursor), &world)?,
        }
        if chat.letters().any(|letter| letter.message.mark > post) {
            say("Got your reply.");
            return Ok(());
        }
        if Instant::now() >= progress {
            say(&format!("Waiting for your reply, {} s left...", left().as_secs()));
            progress = Instant::now() + Duration::from_secs(15);
        }
    }
    Err(Error::new(
        ErrorCode::NoReply,
        "no reply came, so nothing was saved",
        format!("{}, and run setup again.", link.kind.no_reply),
    ))
}
