//! Quotes that the human may not have meant.
//!
//! On Android, a reply typed in a Telegram notification quotes the chat's newest post, whichever one rang.

use super::main_chat::MainChat;
use super::outbox::Role;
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
    let open = threads.iter().flat_map(|thread| thread.questions.open_for(message, thread.absence_id()));
    let may_have_asked = threads.iter().any(|thread| thread.conversation.outbox.has_question_in_doubt());
    may_have_asked || open.into_iter().any(|question| question.place() > last_heard)
}
