//! From the records of a thread file to the protocol's types.

use super::records as stored;
use crate::msg::protocol::absence::AbsenceState;
use crate::msg::protocol::conversation::{Conversation, Inbound, Via};
use crate::msg::protocol::dialog::{DeclineReason, Dialog, DialogState};
use crate::msg::protocol::ids::{AbsenceId, MessageId, ThreadId};
use crate::msg::protocol::inbox::{AnsweredQuestion, Inbox, Pace, ReadReply, Reply, ReplyKind};
use crate::msg::protocol::main_chat::{MainChat, ThreadBackup};
use crate::msg::protocol::outbox::{Author, Outbox, QueuedPost, Role, SentPost};
use crate::msg::protocol::questions::{Ask, Origin, Posting, Question, QuestionState, Questions};
use crate::msg::protocol::report::FullText;
use crate::msg::protocol::session_thread::{Owner, SessionThread, Status, UnsureReply};
use crate::msg::protocol::styled_text::{StyledRange, StyledText, TextStyle};
use crate::msg::protocol::types::{Address, BestEffortAction, Cursor, Message, Post, Source};

impl stored::ThreadFile {
    pub fn into_session_thread(self) -> SessionThread {
        let mut thread = self.thread;
        let has_header = thread.stay.is_announced;
        let conversation = take_conversation(&mut thread);
        let current = &conversation.absence.id;
        let stored::Owner { session, pid, worktree, former } = self.session;
        SessionThread {
            owner: Owner { session, pid, worktree, former },
            label: thread.label.unwrap_or_default(),
            short_label: thread.short_label,
            has_ended: thread.has_ended,
            has_module: thread.has_module,
            task: thread.task,
            id: thread.root.map(ThreadId::new),
            status: thread.status.into(),
            has_header,
            questions: Questions {
                last_number: thread.questions.last_number,
                list: thread.questions.list.into_iter().map(|question| question.load(current)).collect(),
            },
            inbox: thread.inbox.load(current),
            unsure: thread.unsure.map(|(text, candidates)| UnsureReply { text, candidates }),
            forwarded: thread.forwarded.into_iter().map(MessageId::new).collect(),
            last_pause_or_resume: MessageId::new(thread.steered),
            log: thread.log.into(),
            last_logged: thread.last_logged,
            logged_at: thread.logged_at,
            full_texts: thread.full_texts.into_iter().map(FullText::from).collect(),
            dialogs: thread.dialogs.into_iter().map(|dialog| dialog.load(current)).collect(),
            turn_reported_at: thread.turn_reported_at,
            stopped_at: thread.stopped_at,
            empty_waits: thread.backoff,
            pace: thread.pace.into(),
            has_started_over: false,
            conversation,
        }
    }

    pub fn into_main_chat(self) -> MainChat {
        let mut thread = self.thread;
        let conversation = take_conversation(&mut thread);
        MainChat {
            unrouted: thread.inbox.load(&conversation.absence.id).held,
            own_posts: thread.echoes.into_iter().map(Message::from).collect(),
            thread_backups: thread.thread_backups.into_iter().map(ThreadBackup::from).collect(),
            conversation,
        }
    }
}

fn take_conversation(thread: &mut stored::Thread) -> Conversation {
    use std::mem::take;
    let stay = take(&mut thread.stay);
    let absence = AbsenceState {
        id: AbsenceId::new(stay.absence),
        began: stay.began,
        ended: stay.ended,
        previous_ended: stay.last_return,
        first_post: stay.first_post.map(MessageId::new),
    };
    Conversation {
        address: Address { transport: take(&mut thread.transport), recipient: take(&mut thread.recipient) },
        tag: take(&mut thread.tag),
        cursor: take(&mut thread.cursor).into(),
        outbox: take(&mut thread.outbox).load(take(&mut thread.inbox.news.failures)),
        pending: take(&mut thread.letters).into_iter().map(|letter| letter.load(&absence.id)).collect(),
        reported: take(&mut thread.reported).into(),
        last_heard: MessageId::new(take(&mut thread.last_heard)),
        last_heard_at: thread.last_heard_at,
        all_done_at: thread.all_done_at,
        absence,
    }
}

/// The absence of a stored question, reply or letter, in a thread whose own absence is `current`.
fn absence_of(is_stale: bool, id: Option<String>, current: &AbsenceId) -> AbsenceId {
    if is_stale { id.map_or_else(AbsenceId::earlier, AbsenceId::new) } else { current.clone() }
}

impl stored::Question {
    fn load(self, current: &AbsenceId) -> Question {
        Question {
            number: self.number,
            ask: Ask { text: self.text, default: self.default, options: self.options },
            origin: if self.is_last_words { Origin::Watch } else { Origin::Asked },
            absence: absence_of(self.is_stale, self.absence, current),
            asked_at: self.asked_at,
            posting: match (self.posted.map(MessageId::new), self.presumed_at) {
                (None, _) => Posting::Queued,
                (Some(id), None) => Posting::Posted(id),
                (Some(after), Some(since)) => Posting::MaybePosted { after, since },
            },
            state: match (self.closed.map(MessageId::new), self.lapsed) {
                (None, None) => QuestionState::Open,
                (None, Some(at)) => QuestionState::Expired { at },
                (Some(by), expired_at) => QuestionState::Answered { by, expired_at },
            },
            superseded_by: self.overtaken.map(MessageId::new),
        }
    }
}

impl stored::Dialog {
    fn load(self, current: &AbsenceId) -> Dialog {
        Dialog {
            report: self.report,
            call: self.call,
            can_decline: self.can_decline,
            questions: self.questions,
            answers: self.answers.into_iter().map(|reply| reply.load(current)).collect(),
            state: match self.state {
                stored::DialogState::Open => DialogState::Open,
                stored::DialogState::Answered(at) => DialogState::Ordered(DeclineReason::Answered, at),
                stored::DialogState::Skipped(at) => DialogState::Ordered(DeclineReason::Skipped, at),
                stored::DialogState::Closed => DialogState::Closed,
            },
        }
    }
}

impl From<stored::FullText> for FullText {
    fn from(full: stored::FullText) -> Self {
        let words = StyledText { text: full.text, styles: styles(full.styles) };
        Self { report: full.report, words, summaries: full.summaries, is_cut: full.is_cut }
    }
}

fn styles(ranges: Vec<stored::StyledRange>) -> Vec<StyledRange> {
    let style = |style| match style {
        stored::TextStyle::Bold => TextStyle::Bold,
        stored::TextStyle::Italic => TextStyle::Italic,
        stored::TextStyle::Code => TextStyle::Code,
        stored::TextStyle::CodeBlock => TextStyle::CodeBlock,
        stored::TextStyle::Link => TextStyle::Link,
    };
    ranges.into_iter().map(|(start, end, stored)| StyledRange { range: start..end, style: style(stored) }).collect()
}

impl stored::Outbox {
    fn load(mut self, failures: Vec<String>) -> Outbox {
        let queued = |unsent: stored::Unsent| QueuedPost {
            post: Post {
                text: unsent.text,
                styles: styles(unsent.styles),
                notify: unsent.rings,
                options: unsent.options,
            },
            role: unsent.role.into(),
            tried_at: unsent.tried_at,
            repeats: unsent.repeats,
            author: Author::Earlier,
            about: unsent.about,
            overtakes_below: unsent.overtakes_below,
        };
        let sent = |(id, role): (String, stored::Role)| {
            let (start, about) = self.details.remove(&id).map(|details| (details.start, details.about)).unzip();
            SentPost { id: MessageId::new(id), role: role.into(), start, about: about.flatten() }
        };
        let action = |chore| match chore {
            stored::Chore::Receipt(id) => BestEffortAction::Receipt(MessageId::new(id)),
            stored::Chore::RemoveButtons(id) => BestEffortAction::RemoveButtons(MessageId::new(id)),
        };
        Outbox {
            queue: self.unsent.into_iter().map(queued).collect(),
            delay: self.delay,
            sent: self.posted.into_iter().map(sent).collect(),
            headers: self.headers.into_iter().map(MessageId::new).collect(),
            actions: self.chores.into_iter().map(action).collect(),
            failures,
        }
    }
}

impl stored::Inbox {
    fn load(self, current: &AbsenceId) -> Inbox {
        let read_reply =
            |stored::ReadReply { at, read_at, text, is_command }| ReadReply { at, read_at, text, is_command };
        Inbox {
            ready: self.news.replies.into_iter().map(|reply| reply.load(current)).collect(),
            held: self.held.into_iter().map(|reply| reply.load(current)).collect(),
            new_pace: self.news.new_pace.map(Pace::from),
            serial: self.serial,
            unread_since: self.waiting_since,
            is_delay_explained: self.is_explained,
            woken_for: self.rung,
            woken_at: self.woken_at,
            delivered: self.delivered.into_iter().map(read_reply).collect(),
        }
    }
}

impl stored::Reply {
    pub fn load(self, current: &AbsenceId) -> Reply {
        Reply {
            kind: match self.kind {
                stored::ReplyKind::Text => ReplyKind::Text,
                stored::ReplyKind::Switch => ReplyKind::Switch,
                stored::ReplyKind::Pause => ReplyKind::Pause,
                stored::ReplyKind::Resume => ReplyKind::Resume,
                stored::ReplyKind::End if self.stops => ReplyKind::Stop,
                stored::ReplyKind::End => ReplyKind::End,
            },
            text: self.text,
            at: self.at,
            id: MessageId::new(self.mark),
            absence: absence_of(self.stale, self.absence, current),
            answers: self.answers.map(|(number, text)| AnsweredQuestion { number, text }),
            attachments: self.attachments,
            before_question: self.before_question,
            ambiguous: self.ambiguous,
            replying_to: self.replying_to,
            was_at_dialog: self.was_at_dialog,
            is_repeat: self.is_repeat,
        }
    }
}

impl stored::Letter {
    fn load(self, current: &AbsenceId) -> Inbound {
        let via = match self.via {
            stored::Via::Thread => Via::Thread,
            stored::Via::Contested => Via::Contested,
            stored::Via::Name => Via::Name,
            stored::Via::All => Via::All,
        };
        Inbound { message: self.message.into(), via, absence: absence_of(self.is_stale, self.absence, current) }
    }
}

impl From<stored::Message> for Message {
    fn from(message: stored::Message) -> Self {
        Self {
            id: MessageId::new(message.mark),
            at: message.at,
            text: message.text,
            attachments: message.attachments,
            quotes: message.quotes.map(MessageId::new),
            is_quote_doubtful: message.is_quote_doubtful,
            edit_of: message.edit_of.map(MessageId::new),
            source: match message.source {
                stored::Source::Typed => Source::Typed,
                stored::Source::Undated => Source::Undated,
                stored::Source::Shared => Source::Shared,
                stored::Source::Tap(index) => Source::Tap(index),
                stored::Source::Ours => Source::Ours,
            },
        }
    }
}

impl From<stored::ThreadBackup> for ThreadBackup {
    fn from(backup: stored::ThreadBackup) -> Self {
        let stored::ThreadBackup { key, label, root, cursor, last_number } = backup;
        Self { key, label, id: ThreadId::new(root), cursor: cursor.into(), last_question: last_number }
    }
}

impl From<stored::Role> for Role {
    fn from(role: stored::Role) -> Self {
        match role {
            stored::Role::Header => Self::Header,
            stored::Role::Milestone => Self::Milestone,
            stored::Role::Question(number) => Self::Question(number),
            stored::Role::Aside => Self::Notice,
            stored::Role::Call => Self::Alert,
        }
    }
}

impl From<stored::Cursor> for Cursor {
    fn from(cursor: stored::Cursor) -> Self {
        Self { after: cursor.after, seen: cursor.seen }
    }
}

impl From<stored::Status> for Status {
    fn from(status: stored::Status) -> Self {
        match status {
            stored::Status::Open => Self::Open,
            stored::Status::Paused => Self::Paused,
            stored::Status::Closed => Self::Closed,
            stored::Status::Ended => Self::Ended,
        }
    }
}

impl From<stored::Pace> for Pace {
    fn from(pace: stored::Pace) -> Self {
        match pace {
            stored::Pace::Usual => Self::Usual,
            stored::Pace::Faster => Self::Faster,
            stored::Pace::Slower => Self::Slower,
        }
    }
}
