//! What the watch has seen of a session. Its thread decides what of that is posted, and whether the phone rings.

use super::questions::Ask;
use super::styled_text::StyledText;
use super::types::Millis;

/// Something that has happened. A thread takes each id once.
#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    pub id: String,
    pub content: Content,
    /// Whether the phone must not ring for it, because it is no cause for alarm or the human has seen it already.
    pub is_quiet: bool,
}

/// What kind of thing has happened.
#[derive(Debug, Clone, PartialEq)]
pub enum Content {
    /// These are afkswitch's own words, such as those about a failure or a death.
    Text(String),
    Turn(FinishedTurn),
    Dialog(OpenDialog),
    /// The session asked these at that time, and went on without an answer.
    Questions(Vec<Ask>, Millis),
}

/// A turn that has ended on words.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FinishedTurn {
    /// Its last words. They are empty if the session's words may not be posted.
    pub words: StyledText,
    /// Their beginning, as one line.
    pub summary: String,
    /// Whether the words ask something, which is known even if they may not be posted.
    pub asks: bool,
    pub question: Option<ClosingQuestion>,
    pub began: Option<Millis>,
    pub ended: Millis,
    /// Whether the session has begun no turn since.
    pub is_latest: bool,
    /// Whether it did more than run `afkswitch msg`.
    pub did_work: bool,
    /// Whether afkswitch woke the session for it, and the session then looked for replies.
    pub followed_wake: bool,
    /// Whether it was a short scheduled or headless run, which is no news by itself.
    pub is_routine: bool,
    /// Whether its post should say that no session is at work now.
    pub is_last_at_work: bool,
}

/// The question that a turn's last words ask.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ClosingQuestion {
    /// The sentence that a lock screen shows.
    pub sentence: String,
    /// What the agent is told that a reply answers.
    pub text: String,
}

/// A dialog that holds a session.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct OpenDialog {
    /// The id of the tool call that waits. It is empty if that is not known.
    pub call: String,
    /// What kind of dialog it is, such as "permission prompt in a subagent".
    pub title: String,
    /// The command, the plan or the questions.
    pub subject: StyledText,
    /// This is empty unless it is a question dialog.
    pub questions: Vec<Ask>,
    /// Whether the phone module runs in the session, and can be ordered to decline this call.
    pub can_decline: bool,
}

/// How a session stands at one look of the watch.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SessionFacts {
    pub has_ended: bool,
    pub has_module: bool,
    pub is_at_work: bool,
    /// The call of the dialog that is open, as in [`OpenDialog::call`].
    pub dialog_call: Option<String>,
    /// The calls that the phone module has declined.
    pub declined_calls: Vec<String>,
    pub last_typed_at: Option<Millis>,
}

/// All the words behind one of the watch's latest posts.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FullText {
    /// The id of the post's report.
    pub report: String,
    pub words: StyledText,
    /// One line for each turn that the post stands for, the latest first. A dialog's post has none.
    pub summaries: Vec<String>,
    /// Whether the post left some of the words out, so that `more` posts them.
    pub is_cut: bool,
}

impl Report {
    pub fn quiet(id: String, text: String) -> Self {
        Self { id, content: Content::Text(text), is_quiet: true }
    }

    pub fn ringing(id: String, text: String) -> Self {
        Self { id, content: Content::Text(text), is_quiet: false }
    }
}
