//! From the protocol's types to the records of a thread file.

use super::records as stored;
use crate::msg::protocol::conversation::{Conversation, Inbound, Via};
use crate::msg::protocol::dialog::{DeclineReason, Dialog, DialogState};
use crate::msg::protocol::ids::{AbsenceId, MessageId};
use crate::msg::protocol::inbox::{Pace, ReadReply, Reply, ReplyKind};
use crate::msg::protocol::main_chat::{MainChat, ThreadBackup};
use crate::msg::protocol::outbox::{Outbox, QueuedPost, Role, SentPost};
use crate::msg::protocol::questions::{Origin, Posting, Question};
use crate::msg::protocol::report::FullText;
use crate::msg::protocol::session_thread::{Owner, SessionThread, Status};
use crate::msg::protocol::styled_text::{StyledRange, TextStyle};
use crate::msg::protocol::types::{BestEffortAction, Cursor, Message, Source};

impl stored::ThreadFile {
    pub fn from_session_thread(source: &SessionThread) -> Self {
        let current = source.absence_id();
        let mut thread = conversation(&source.conversation);
        thread.label = Some(source.label.clone());
        thread.task = source.task.clone();
        thread.root = source.id.as_ref().map(ToString::to_string);
        thread.stay.is_announced = source.has_header;
        thread.status = match source.status {
            Status::Open => stored::Status::Open,
            Status::Paused => stored::Status::Paused,
            Status::Closed => stored::Status::Closed,
            Status::Ended => stored::Status::Ended,
        };
        thread.backoff = source.empty_waits;
        thread.pace = pace(source.pace);
        thread.questions.last_number = source.questions.last_number;
        thread.questions.list = source.questions.list.iter().map(|it| question(it, current)).collect();
        thread.inbox.news.replies = replies(&source.inbox.ready, current);
        thread.inbox.news.new_pace = source.inbox.new_pace.map(pace);
        thread.inbox.held = replies(&source.inbox.held, current);
        thread.inbox.serial = source.inbox.serial;
        thread.inbox.waiting_since = source.inbox.unread_since;
        thread.inbox.is_explained = source.inbox.is_delay_explained;
        thread.inbox.rung = source.inbox.woken_for.clone();
        thread.unsure = source.unsure.clone().map(|unsure| (unsure.text, unsure.candidates));
        thread.forwarded = source.forwarded.iter().map(MessageId::to_string).collect();
        thread.log = source.log.clone().into();
        thread.logged_at = source.logged_at;
        thread.steered = source.last_pause_or_resume.to_string();
        thread.short_label = source.short_label.clone();
        thread.has_ended = source.has_ended;
        thread.has_module = source.has_module;
        thread.last_logged = source.last_logged.clone();
        thread.turn_reported_at = source.turn_reported_at;
        thread.stopped_at = source.stopped_at;
        thread.full_texts = source.full_texts.iter().map(full_text).collect();
        thread.dialogs = source.dialogs.iter().map(|it| dialog(it, current)).collect();
        thread.inbox.woken_at = source.inbox.woken_at;
        thread.inbox.delivered = source.inbox.delivered.iter().map(read_reply).collect();
        let Owner { session, pid, worktree, former } = source.owner.clone();
        Self { version: stored::VERSION, session: stored::Owner { session, pid, worktree, former }, thread }
    }

    pub fn from_main_chat(source: &MainChat) -> Self {
        let mut thread = conversation(&source.conversation);
        thread.inbox.held = replies(&source.unrouted, &source.conversation.absence.id);
        thread.thread_backups = source.thread_backups.iter().map(thread_backup).collect();
        thread.echoes = source.own_posts.iter().map(message).collect();
        Self { version: stored::VERSION, session: stored::Owner::default(), thread }
    }
}

fn conversation(source: &Conversation) -> stored::Thread {
    let absence = &source.absence;
    let mut thread = stored::Thread {
        transport: source.address.transport.clone(),
        recipient: source.address.recipient.clone(),
        tag: source.tag.clone(),
        cursor: cursor(&source.cursor),
        stay: stored::Stay {
            absence: absence.id.to_string(),
            began: absence.began,
            ended: absence.ended,
            last_return: absence.previous_ended,
            first_post: absence.first_post.as_ref().map(MessageId::to_string),
            is_announced: false,
        },
        outbox: outbox(&source.outbox),
        letters: source.pending.iter().map(|inbound| letter(inbound, &absence.id)).collect(),
        reported: source.reported.clone().into(),
        last_heard: source.last_heard.to_string(),
        last_heard_at: source.last_heard_at,
        all_done_at: source.all_done_at,
        ..stored::Thread::default()
    };
    thread.inbox.news.failures = source.outbox.failures.clone();
    thread
}

/// The id to store for the absence of a question, reply or letter. The thread's own absence is not repeated.
fn other_absence(id: &AbsenceId, current: &AbsenceId) -> Option<String> {
    if id == current || *id == AbsenceId::earlier() { None } else { Some(id.to_string()) }
}

fn question(source: &Question, current: &AbsenceId) -> stored::Question {
    stored::Question {
        number: source.number,
        text: source.ask.text.clone(),
        default: source.ask.default.clone(),
        options: source.ask.options.clone(),
        posted: source.place().map(MessageId::to_string),
        presumed_at: if let Posting::MaybePosted { since, .. } = source.posting { Some(since) } else { None },
        closed: source.answered_by().map(MessageId::to_string),
        overtaken: source.superseded_by.as_ref().map(MessageId::to_string),
        lapsed: source.expired_at(),
        is_stale: source.absence != *current,
        is_last_words: source.origin == Origin::Watch,
        absence: other_absence(&source.absence, current),
        asked_at: source.asked_at,
    }
}

fn full_text(source: &FullText) -> stored::FullText {
    stored::FullText {
        report: source.report.clone(),
        text: source.words.text.clone(),
        styles: styles(&source.words.styles),
        summaries: source.summaries.clone(),
        is_cut: source.is_cut,
    }
}

fn styles(source: &[StyledRange]) -> Vec<stored::StyledRange> {
    let style = |style| match style {
        TextStyle::Bold => stored::TextStyle::Bold,
        TextStyle::Italic => stored::TextStyle::Italic,
        TextStyle::Code => stored::TextStyle::Code,
        TextStyle::CodeBlock => stored::TextStyle::CodeBlock,
        TextStyle::Link => stored::TextStyle::Link,
    };
    source.iter().map(|styled| (styled.range.start, styled.range.end, style(styled.style))).collect()
}

fn dialog(source: &Dialog, current: &AbsenceId) -> stored::Dialog {
    stored::Dialog {
        report: source.report.clone(),
        call: source.call.clone(),
        can_decline: source.can_decline,
        questions: source.questions.clone(),
        answers: replies(&source.answers, current),
        state: match source.state {
            DialogState::Open => stored::DialogState::Open,
            DialogState::Ordered(DeclineReason::Answered, at) => stored::DialogState::Answered(at),
            DialogState::Ordered(DeclineReason::Skipped, at) => stored::DialogState::Skipped(at),
            DialogState::Closed => stored::DialogState::Closed,
        },
    }
}

fn read_reply(source: &ReadReply) -> stored::ReadReply {
    let ReadReply { at, read_at, text, is_command } = source.clone();
    stored::ReadReply { at, read_at, text, is_command }
}

fn outbox(source: &Outbox) -> stored::Outbox {
    let unsent = |queued: &QueuedPost| stored::Unsent {
        text: queued.post.text.clone(),
        rings: queued.post.notify,
        options: queued.post.options.clone(),
        role: role(queued.role),
        tried_at: queued.tried_at,
        repeats: queued.repeats,
        styles: styles(&queued.post.styles),
        about: queued.about.clone(),
        overtakes_below: queued.overtakes_below,
    };
    let details = |sent: &SentPost| {
        Some((sent.id.to_string(), stored::PostDetails { start: sent.start.clone()?, about: sent.about.clone() }))
    };
    let chore = |action: &BestEffortAction| match action {
        BestEffortAction::Receipt(id) => stored::Chore::Receipt(id.to_string()),
        BestEffortAction::RemoveButtons(id) => stored::Chore::RemoveButtons(id.to_string()),
    };
    stored::Outbox {
        unsent: source.queue.iter().map(unsent).collect(),
        delay: source.delay.clone(),
        posted: source.sent.iter().map(|sent| (sent.id.to_string(), role(sent.role))).collect(),
        headers: source.headers.iter().map(MessageId::to_string).collect(),
        chores: source.actions.iter().map(chore).collect(),
        details: source.sent.iter().filter_map(details).collect(),
    }
}

fn replies(source: &[Reply], current: &AbsenceId) -> Vec<stored::Reply> {
    let record = |reply: &Reply| stored::Reply {
        kind: match reply.kind {
            ReplyKind::Text => stored::ReplyKind::Text,
            ReplyKind::Switch => stored::ReplyKind::Switch,
            ReplyKind::Pause => stored::ReplyKind::Pause,
            ReplyKind::Resume => stored::ReplyKind::Resume,
            ReplyKind::End | ReplyKind::Stop => stored::ReplyKind::End,
        },
        text: reply.text.clone(),
        at: reply.at,
        mark: reply.id.to_string(),
        answers: reply.answers.clone().map(|question| (question.number, question.text)),
        attachments: reply.attachments.clone(),
        before_question: reply.before_question,
        ambiguous: reply.ambiguous,
        stale: reply.absence != *current,
        stops: reply.kind == ReplyKind::Stop,
        absence: other_absence(&reply.absence, current),
        replying_to: reply.replying_to.clone(),
        was_at_dialog: reply.was_at_dialog,
        is_repeat: reply.is_repeat,
    };
    source.iter().map(record).collect()
}

fn letter(source: &Inbound, current: &AbsenceId) -> stored::Letter {
    stored::Letter {
        message: message(&source.message),
        via: match source.via {
            Via::Thread => stored::Via::Thread,
            Via::Contested => stored::Via::Contested,
            Via::Name => stored::Via::Name,
            Via::All => stored::Via::All,
        },
        is_stale: source.absence != *current,
        absence: other_absence(&source.absence, current),
    }
}

fn message(source: &Message) -> stored::Message {
    stored::Message {
        mark: source.id.to_string(),
        at: source.at,
        text: source.text.clone(),
        attachments: source.attachments.clone(),
        quotes: source.quotes.as_ref().map(MessageId::to_string),
        is_quote_doubtful: source.is_quote_doubtful,
        edit_of: source.edit_of.as_ref().map(MessageId::to_string),
        source: match source.source {
            Source::Typed => stored::Source::Typed,
            Source::Undated => stored::Source::Undated,
            Source::Shared => stored::Source::Shared,
            Source::Tap(index) => stored::Source::Tap(index),
            Source::Ours => stored::Source::Ours,
        },
    }
}

fn thread_backup(source: &ThreadBackup) -> stored::ThreadBackup {
    stored::ThreadBackup {
        key: source.key.clone(),
        label: source.label.clone(),
        root: source.id.to_string(),
        cursor: cursor(&source.cursor),
        last_number: source.last_question,
    }
}

fn cursor(source: &Cursor) -> stored::Cursor {
    stored::Cursor { after: source.after.clone(), seen: source.seen.clone() }
}

fn role(source: Role) -> stored::Role {
    match source {
        Role::Header => stored::Role::Header,
        Role::Milestone => stored::Role::Milestone,
        Role::Question(number) => stored::Role::Question(number),
        Role::Notice => stored::Role::Aside,
        Role::Alert => stored::Role::Call,
    }
}

fn pace(source: Pace) -> stored::Pace {
    match source {
        Pace::Usual => stored::Pace::Usual,
        Pace::Faster => stored::Pace::Faster,
        Pace::Slower => stored::Pace::Slower,
    }
}
