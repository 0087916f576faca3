//! The rules of the conversation with the phone. Nothing here touches a file, a clock or a socket.
//!
//! There are two kinds of thread. A [`SessionThread`](session_thread::SessionThread) belongs to one session, and a
//! [`MainChat`](main_chat::MainChat) holds what is in no session's thread. A caller uses either in this order:
//!
//! 1. It calls [`follow_presence`](conversation::Thread::follow_presence) with the current
//!    [`Context`](absence::Context), so that the thread notices a return or a new absence.
//! 2. It calls the method for what happened, such as `ask` or `receive`, and saves the thread.
//! 3. To post, it calls [`next_attempt`](conversation::Thread::next_attempt), saves the thread, makes the attempt, and
//!    hands the result to [`finish_attempt`](conversation::Thread::finish_attempt).
//!
//! `store::Locked` does these steps for every caller.

pub mod absence;
pub mod conversation;
pub mod dialog;
pub mod format;
pub mod ids;
pub mod inbox;
pub mod main_chat;
mod matching;
mod names;
pub mod outbox;
pub mod phone_command;
pub mod questions;
mod quotes;
pub mod report;
pub mod routing;
pub mod session_thread;
pub mod styled_text;
#[cfg(test)]
mod tests;
pub mod types;
