//! Quotes that the human may not have meant.
//!
//! On Android, a reply typed in a Telegram notification quotes the chat's newest post, whichever one rang.

use super::main_chat::MainChat;
use super::outbox::Role;
use super::questions::Question;
use super::session_thread::SessionThread;
use super::types::Message;

/// Whether the message quotes the newest post, which is no question, although a question that is still open has been
/// posted since the human last wrote. `threads` and `chat` are those whose posts appear beside the message.
pub fn may_be_accidental(message: &Message, threads: &[&SessionThread], chat: Option<&MainChat>) -> bool {
    let conversations = || threads.iter().map(|it| &it.conversation).chain(chat.map(|it| &it.conversation));
    let latest_posts = conversations().filter_map(|it| it.outbox.sent_before(&message.id).next());
    let Some(newest) = latest_posts.max_by_key(|post| &post.id) else { return false };
    if message.quotes.as_ref() != Some(&newest.id) || matches!(newest.role, Role::Question(_)) {
        return false;
    }
    // A thread may have been read ahead of the main chat, so what it last heard may have been written later.
    let last_heard = conversations().map(|it| &it.last_heard).filter(|heard| **heard < message.id).max();
    let mut open = threads.iter().flat_map(|thread| perhaps_open(thread, message));
    let may_have_asked = threads.iter().any(|thread| thread.conversation.outbox.has_question_in_doubt());
    may_have_asked || open.any(|question| question.place() > last_heard)
}

/// The questions that may have been open when the message was written. The end of an absence is not always on record,
/// so these include the unanswered ones of an ended absence in which the message may have been written.
fn perhaps_open<'a>(thread: &'a SessionThread, message: &Message) -> Vec<&'a Question> {
    let absence = &thread.conversation.absence;
    let ended_later = |question: &&Question| {
        let has_ended = question.absence != absence.id || absence.ended.is_some();
        has_ended && absence.may_have_lasted_until(&question.absence, message.at)
    };
    let unanswered = thread.questions.list.iter().filter(|question| question.was_unanswered_at(&message.id));
    unanswered.filter(ended_later).chain(thread.questions.open_for(message, &absence.id)).collect()
}
