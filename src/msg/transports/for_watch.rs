//! A stand-in for a transport whose token this process cannot get, as when a vault has locked with the screen. A watch
//! that has the token is listening, so posts are left in the queue for it to send.

use super::interface::{ChatBatch, Scope, Transport};
use crate::msg::protocol::ids::ThreadId;
use crate::msg::protocol::types::{Cursor, Failure, Message, Outgoing, Posted};
use crate::sys::error::Error;

/// Delays every post, and fails every read.
pub struct ForWatch {
    /// The recipient that the watch posts to.
    pub recipient: String,
    /// Why there is no token.
    pub error: Error,
}

impl Transport for ForWatch {
    fn check(&self) -> Result<(), Failure> {
        Err(self.error.clone().into())
    }

    fn send(&self, _outgoing: &Outgoing) -> Result<Posted, Failure> {
        Err(Failure::Later(format!("{}, so the watch will send the post", self.error.what)))
    }

    fn find(&self, outgoing: &Outgoing) -> Result<Option<Posted>, Failure> {
        self.send(outgoing).map(Some)
    }

    fn read_chat(&self, _scope: &Scope, _cursor: &mut Cursor) -> Result<ChatBatch, Failure> {
        Err(self.error.clone().into())
    }

    fn read_thread(&self, _thread: &ThreadId, _cursor: &mut Cursor) -> Result<Vec<Message>, Failure> {
        Err(self.error.clone().into())
    }

    fn recipient(&self) -> &str {
        &self.recipient
    }
}
