//! What a thread remembers of a dialog.

use super::inbox::Reply;
use super::types::Millis;

/// A dialog that has been reported.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Dialog {
    /// The id of its report, which its posts are about.
    pub report: String,
    pub call: String,
    pub can_decline: bool,
    /// The numbers of its questions.
    pub questions: Vec<u32>,
    /// The answers so far. The agent gets them once every question has one.
    pub answers: Vec<Reply>,
    pub state: DialogState,
}

/// Whether a dialog still holds its session.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum DialogState {
    #[default]
    Open,
    /// The phone module was ordered at that time to decline it, and has not been seen to do so yet.
    Ordered(DeclineReason, Millis),
    Closed,
}

/// Why a dialog is declined, which decides what the phone module tells the model.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DeclineReason {
    Answered,
    Skipped,
}
