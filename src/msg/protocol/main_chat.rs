//! The main chat: the part of the conversation that is in no session's thread.

use std::collections::VecDeque;

use super::absence::Context;
use super::conversation::{Conversation, Inbound, Progress, Thread};
use super::format;
use super::ids::{AbsenceId, ThreadId};
use super::inbox::{Reply, ReplyKind};
use super::outbox::{Attempt, AttemptResult, Author, Fate, QueuedPost, Role, remember};
use super::report::{Content, Report};
use super::session_thread::SessionThread;
use super::styled_text::StyledText;
use super::types::{Address, Cursor, Destination, Failure, Message, Source};
use crate::sys::text;

const REMEMBERED_OWN_POSTS: usize = 100;

/// One transport's main chat. It has no questions of its own. Its messages wait in `conversation.pending` until they
/// are routed to the sessions' threads.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct MainChat {
    pub conversation: Conversation,
    /// The messages of this absence that reached no session, unless the phone has been told so. The brief shows them.
    pub unrouted: Vec<Reply>,
    /// The last posts of afkswitch's that were read back here, from this machine or another. The text of each is only
    /// the tag that ends it, and is empty unless the post opened a thread.
    pub own_posts: VecDeque<Message>,
    pub thread_backups: Vec<ThreadBackup>,
}

/// Where a session's thread is on the phone. If the thread's file is damaged, this lets replies there still be heard.
#[derive(Debug, Clone, PartialEq)]
pub struct ThreadBackup {
    /// The name of the thread's file.
    pub key: String,
    pub label: String,
    pub id: ThreadId,
    pub cursor: Cursor,
    pub last_question: u32,
}

impl ThreadBackup {
    /// Gives `None` for a thread that is not on the phone yet.
    pub fn of(key: &str, thread: &SessionThread) -> Option<Self> {
        Some(Self {
            key: key.into(),
            label: thread.label.clone(),
            id: thread.id.clone()?,
            cursor: thread.conversation.cursor.clone(),
            last_question: thread.questions.last_number,
        })
    }
}

impl MainChat {
    pub fn new(address: Address) -> Self {
        Self { conversation: Conversation { address, ..Conversation::default() }, ..Self::default() }
    }

    /// A main chat that has been read as far as `thread` has read it. Threads of format version 1 read the main chat
    /// for themselves, and must not be given the same messages again.
    pub fn continuing(thread: &SessionThread) -> Self {
        let mut chat = Self::new(thread.conversation.address.clone());
        let after = thread.id.as_ref().map(ToString::to_string).unwrap_or_default();
        chat.conversation.cursor = Cursor { after, seen: thread.conversation.cursor.seen.clone() };
        chat.conversation.absence = thread.conversation.absence.clone();
        chat
    }

    /// Makes a thread in place of one whose file is damaged. It is in the same place on the phone, and has no questions.
    pub fn restore_thread(&self, key: &str) -> Option<SessionThread> {
        let backup = self.thread_backups.iter().find(|backup| backup.key == key)?;
        let mut thread = SessionThread::new(&backup.label);
        thread.id = Some(backup.id.clone());
        thread.has_header = true;
        // The backup may be a little behind, and a number that the phone shows must not be used again.
        thread.questions.last_number = backup.last_question + 10;
        thread.conversation.address = self.conversation.address.clone();
        thread.conversation.absence = self.conversation.absence.clone();
        thread.conversation.cursor = backup.cursor.clone();
        let notice = format!(
            "{}: the record of this thread was damaged. Replies here are still heard, but a pause, an open question or an \
             unread reply from before is lost. Say it again if it still matters.",
            thread.name()
        );
        thread.conversation.outbox.add(format::posts(&notice, true), Role::Alert, Author::Earlier);
        Some(thread)
    }

    /// Takes the messages of one read, and the cursor that is past them.
    pub fn receive(&mut self, messages: Vec<Message>, cursor: Cursor) {
        self.conversation.cursor = cursor;
        for message in messages {
            if message.source == Source::Ours {
                let last_word = message.text.rsplit(' ').next().unwrap_or_default();
                let tag = if last_word.starts_with('#') { text::one_line(last_word, 10) } else { String::new() };
                remember(&mut self.own_posts, Message { text: tag, ..message }, REMEMBERED_OWN_POSTS);
            } else {
                self.conversation.add_pending(message);
            }
        }
    }

    /// The next message to route.
    pub fn first_pending(&self) -> Option<&Inbound> {
        self.conversation.pending.front()
    }

    /// Removes the first pending message, once every thread that it is for has stored it.
    pub fn finish_routing(&mut self, answer: Option<&str>, is_unrouted: bool, context: &Context) {
        let Some(inbound) = self.conversation.pending.pop_front() else { return };
        self.conversation.note_heard(&inbound.message, context.now);
        if is_unrouted {
            self.unrouted.push(Reply::new(&inbound, ReplyKind::Text));
        }
        if let Some(answer) = answer
            && context.is_away()
        {
            for post in format::posts(answer, false) {
                let post = QueuedPost::new(post, Role::Notice, Author::Earlier).about(inbound.message.id.as_str());
                self.conversation.outbox.queue.push_back(post);
            }
        }
    }

    /// Queues a report of the watch's, unless it has been queued before. `name` is that of the session that it is about.
    /// A session is reported here if it has chosen another transport, where replies to it belong.
    pub fn report(&mut self, report: &Report, name: &str, context: &Context) {
        if !context.is_away() || !self.conversation.remember_report(&report.id) {
            return;
        }
        let (lead, words, is_wanted) = match &report.content {
            Content::Text(text) => (text.clone(), StyledText::default(), true),
            Content::Turn(turn) if turn.asks => (format!("{name} asks: "), turn.words.clone(), true),
            Content::Turn(turn) => (format!("{name} finished: "), turn.words.clone(), turn.is_last_at_work),
            Content::Dialog(dialog) => {
                (format!("{name} is waiting: {}.\n", dialog.title), dialog.subject.clone(), true)
            }
            Content::Questions(asks, _) => {
                let texts: Vec<_> = asks.iter().map(|ask| &*ask.text).collect();
                (format!("{name} asks: "), StyledText::from(&*texts.join("\n")), true)
            }
        };
        let mut text = StyledText::from(if words.is_empty() { lead.trim_end_matches([':', ' ', '\n']) } else { &lead });
        text.append(&words);
        let rings = is_wanted && !report.is_quiet;
        let role = if rings { Role::Alert } else { Role::Notice };
        self.conversation.outbox.add(format::styled_posts(&text, rings), role, Author::Earlier);
    }
}

impl Thread for MainChat {
    fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    fn follow_presence(&mut self, context: &Context) {
        let conversation = &mut self.conversation;
        if conversation.absence.notice_return(context).is_some() {
            conversation.outbox.drop_notices();
        }
        if let Some(previous) = conversation.absence.notice_departure(context) {
            // The brief of their own absence has shown these.
            self.unrouted.clear();
            // Two absences that begin in the same second have the same id.
            if previous == conversation.absence.id {
                for inbound in &mut conversation.pending {
                    inbound.absence = AbsenceId::earlier();
                }
            }
        }
    }

    fn next_attempt(&mut self, context: &Context) -> Option<Attempt> {
        self.conversation.outbox.start_attempt(Destination::MainChat, context.is_away(), context.now)
    }

    fn finish_attempt(&mut self, result: AttemptResult, context: &Context) -> Progress {
        let conversation = &mut self.conversation;
        match conversation.outbox.finish_attempt(result, &mut conversation.absence, context.now) {
            Fate::Dropped { queued, error, may_have_arrived: false } if context.is_watched => {
                conversation.outbox.add_failure_notice(&queued, "afkswitch", &error);
                Progress::Continue
            }
            Fate::Arrived { queued, .. } => {
                self.unrouted.retain(|reply| Some(reply.id.as_str()) != queued.about.as_deref());
                Progress::Continue
            }
            Fate::NotFound | Fate::Repeated(_) | Fate::Dropped { .. } => Progress::Continue,
            Fate::Delayed => Progress::Delayed,
            Fate::NeedsToolCall(call) => Progress::NeedsToolCall(call),
            Fate::ThreadGone => Progress::Failed(Failure::ThreadGone.into()),
            Fate::Blocked(error) => Progress::Failed(error),
        }
    }
}
