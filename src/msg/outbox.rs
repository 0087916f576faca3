//! Sends a thread's queued posts: in order, and once each.

use super::thread::{Thread, Unsent};
use super::transport::{Failure, Lost, Post, Transport};
use crate::sys::error::{Error, Result};
use crate::sys::{clock, text};

/// How long a post whose confirmation was lost gets to show up, before we believe that it never will.
const SETTLE_S: i64 = 3;

/// The last `own` posts are the caller's, and only their failure for good is an error. `save` makes the thread durable.
pub fn flush(
    thread: &mut Thread,
    transport: &dyn Transport,
    own: usize,
    save: impl Fn(&Thread) -> Result<()>,
) -> Result<()> {
    let mut has_reopened = false;
    while let Some(unsent) = thread.unsent.front().cloned() {
        if unsent.tried_at.is_none() && thread.is_moot(&unsent) {
            thread.not_posted();
            thread.delay = None;
            save(thread)?;
            continue;
        }
        let (now, is_own) = (clock::now().unix_timestamp(), thread.unsent.len() <= own);
        let post = match thread.root {
            Some(_) => unsent.post,
            None => Post { text: format!("{} #{}", unsent.post.text, thread.tag), ..unsent.post },
        };
        let result = if let Some(tried_at) = unsent.tried_at {
            transport.find(&lost(thread, &post, tried_at))
        } else {
            thread.unsent[0].tried_at = Some(now);
            save(thread)?;
            let sent =
                thread.root.as_ref().map_or_else(|| transport.open_thread(&post), |root| transport.send(root, &post));
            thread.unsent[0].tried_at = matches!(sent, Err(Failure::Unclear(_))).then(|| clock::now().unix_timestamp());
            sent.map(Some)
        };
        let give_up = |thread: &mut Thread, error: Error| {
            if is_own {
                return Some(Err(error));
            }
            thread.failures.push(format!("About the earlier post {:?}: {}", text::one_line(&post.text, 80), error));
            None
        };
        let stopped = match result {
            Ok(Some(mark)) => {
                thread.root.get_or_insert_with(|| mark.clone());
                thread.posted(mark);
                None
            }
            Ok(None) if unsent.tried_at.is_some_and(|tried_at| (0..SETTLE_S).contains(&(now - tried_at))) => {
                Some(Ok("the last try may still arrive".into()))
            }
            Ok(None) => {
                thread.unsent[0].tried_at = None;
                None
            }
            Err(Failure::Later(why) | Failure::Unclear(why)) => Some(Ok(why)),
            Err(Failure::Refused(error)) => {
                thread.not_posted();
                give_up(thread, error)
            }
            Err(Failure::Unconfirmed(error)) => {
                // It may have arrived, so a reply from here on can answer it.
                thread.posted(thread.last_post.clone());
                give_up(thread, error)
            }
            Err(Failure::ThreadGone) if !has_reopened => {
                has_reopened = true;
                reopen(thread);
                None
            }
            Err(failure) => Some(Err(failure.into())),
        };
        thread.delay = stopped.clone().and_then(Result::ok);
        save(thread)?;
        if let Some(stopped) = stopped {
            return stopped.map(drop);
        }
    }
    Ok(())
}

/// Looks for a question whose confirmation was lost, and sends nothing. Until that is known, no reply can be judged.
pub fn confirm_question(thread: &mut Thread, transport: &dyn Transport) -> Result<(), Failure> {
    let Some(Unsent { post, asks: Some(_), tried_at: Some(tried_at) }) = thread.unsent.front() else { return Ok(()) };
    if let Some(mark) = transport.find(&lost(thread, post, *tried_at))? {
        thread.posted(mark);
        if thread.unsent.is_empty() {
            thread.delay = None;
        }
    }
    Ok(())
}

fn lost<'a>(thread: &'a Thread, post: &'a Post, tried_at: i64) -> Lost<'a> {
    Lost { post, tried_at, after: thread.root.as_ref().map(|root| (root, &thread.last_post)), tag: &thread.tag }
}

/// Starts again in a new thread, after the human deleted the old one.
pub fn reopen(thread: &mut Thread) {
    thread.unsent.iter_mut().for_each(|unsent| unsent.tried_at = None);
    thread.start_over();
}
