//! The ids of messages, threads and absences.

use std::fmt;

macro_rules! text_id {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        #[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(String);

        impl $name {
            pub fn new(id: impl Into<String>) -> Self {
                Self(id.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

text_id! {
    /// A message's place in its chat. Ids are unique there, and sort in the order in which the phone shows them.
    /// The default id belongs to no message, and sorts before all others.
    MessageId
}

text_id! {
    /// What a transport calls a session's thread. For most transports it is the id of the thread's first post.
    ThreadId
}

text_id! {
    /// Names an absence. It is the `since` of the state file, exactly as it is spelled there.
    /// The default id is that of a thread which has seen no absence yet.
    AbsenceId
}

impl From<MessageId> for ThreadId {
    fn from(first_post: MessageId) -> Self {
        Self(first_post.0)
    }
}

impl AbsenceId {
    /// Stands for an absence that is over and whose id is not known.
    pub fn earlier() -> Self {
        Self::new("earlier")
    }
}
