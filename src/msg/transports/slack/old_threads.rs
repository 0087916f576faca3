//! Threads whose first posts are far back in the direct message.
//!
//! Slack shows that a thread has news only on its first post, so a poll fetches the direct message back to the oldest
//! thread. For a thread from days ago that would be hundreds of messages, every 1.7 s. Such threads are left out of the
//! poll and are read by themselves, in turn.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::message::SlackMessage;
use crate::msg::protocol::ids::ThreadId;
use crate::msg::transports::interface::{FollowedThread, Scope};

/// A thread is old if more than this many messages lie between its first post and the start of the absence.
const NEARBY_MESSAGES: usize = 20;
/// One old thread is read this often, which leaves room under the rate limit for threads that have news.
const READ_INTERVAL: Duration = Duration::from_secs(6);
/// A reply is likelier in a thread that has a post in this absence, so it gets its turn this many times as often.
const ACTIVE_WEIGHT: u32 = 4;

/// The old threads that this process has found, each with the time of its last turn.
#[derive(Default)]
pub struct OldThreads(BTreeMap<ThreadId, Instant>);

impl OldThreads {
    pub fn contains(&self, thread: &ThreadId) -> bool {
        self.0.contains_key(thread)
    }

    /// Finds the old ones among the threads that `history` was fetched for.
    pub fn note_distant(&mut self, threads: &[&FollowedThread], history: &[SlackMessage], absence_start: &str) {
        for thread in threads {
            let between =
                history.iter().filter(|message| thread.id.as_str() < &*message.ts && *message.ts < *absence_start);
            if between.count() > NEARBY_MESSAGES {
                self.0.insert(thread.id.clone(), Instant::now());
            }
        }
    }

    /// The old threads whose turn it is. In the last read of an absence that is all of them.
    pub fn take_due(&mut self, scope: &Scope, absence_start: &str) -> Vec<ThreadId> {
        let waiting = scope.threads.iter().filter_map(|thread| Some((thread, self.0.get(&thread.id)?.elapsed())));
        if scope.is_last_read {
            return waiting.map(|(thread, _)| thread.id.clone()).collect();
        }
        if waiting.clone().any(|(_, wait)| wait < READ_INTERVAL) {
            return Vec::new();
        }
        let is_active =
            |thread: &FollowedThread| thread.posts.last().is_some_and(|post| post.as_str() >= absence_start);
        let most_due =
            waiting.max_by_key(|(thread, wait)| if is_active(thread) { *wait * ACTIVE_WEIGHT } else { *wait });
        let Some((thread, _)) = most_due else { return Vec::new() };
        self.0.insert(thread.id.clone(), Instant::now());
        vec![thread.id.clone()]
    }
}
