//! Sends a thread's queued posts: in order, and once each.

use super::thread::Thread;
use super::transport::{Cursor, Failure, Lost, Post, Transport};
use crate::clock;
use crate::error::Result;

/// How long a post whose confirmation was lost gets to show up, before we believe that it never will.
const SETTLE_S: i64 = 3;

/// Returns why posts are still queued, if any are. `save` makes the thread durable.
pub fn flush(
    thread: &mut Thread,
    transport: &dyn Transport,
    save: impl Fn(&Thread) -> Result<()>,
) -> Result<Option<String>> {
    let mut has_reopened = false;
    while let Some(unsent) = thread.unsent.front().cloned() {
        let now = clock::now().unix_timestamp();
        let post = match thread.root {
            Some(_) => unsent.post,
            None => Post { text: format!("{} #{}", unsent.post.text, thread.tag), ..unsent.post },
        };
        let result = if let Some(tried_at) = unsent.tried_at {
            let after = thread.root.as_ref().map(|root| (root, &thread.last_post));
            transport.find(&Lost { post: &post, tried_at, after, tag: &thread.tag })
        } else {
            thread.unsent[0].tried_at = Some(now);
            save(thread)?;
            let sent =
                thread.root.as_ref().map_or_else(|| transport.open_thread(&post), |root| transport.send(root, &post));
            thread.unsent[0].tried_at = matches!(sent, Err(Failure::Unclear(_))).then(|| clock::now().unix_timestamp());
            sent.map(Some)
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
            Err(Failure::Final(error)) => {
                // It may have arrived, so a reply from here on can answer it.
                thread.posted(thread.last_post.clone());
                Some(Err(error))
            }
            Err(Failure::ThreadGone) if !has_reopened => {
                has_reopened = true;
                reopen(thread);
                None
            }
            Err(failure) => Some(Err(failure.into())),
        };
        save(thread)?;
        if let Some(stopped) = stopped {
            return stopped.map(Some);
        }
    }
    Ok(None)
}

/// Starts again in a new thread, after the human deleted the old one.
pub fn reopen(thread: &mut Thread) {
    (thread.root, thread.cursor) = (None, Cursor::default());
    thread.unsent.iter_mut().for_each(|unsent| unsent.tried_at = None);
    thread.queue_header();
}
