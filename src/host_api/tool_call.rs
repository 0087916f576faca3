//! A tool call in a transcript, and what the human would be asked about it. All text in it is untrusted.

use serde_json::Value;
use time::Duration;

/// One call that a model made.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ToolCall {
    pub id: String,
    /// The command, the tool and what it works on, the plan's title, or the questions and their options.
    pub text: String,
    pub kind: CallKind,
    /// For a host that records no dialog: a call that has had no result for this long is at one.
    pub is_dialog_after: Option<Duration>,
    /// For such a host: the approval that the call openly asks for.
    pub approval: Option<Approval>,
}

/// What a call is for. At a dialog, the first three are permission dialogs.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum CallKind {
    /// A step of the session's work.
    #[default]
    Work,
    /// It only runs `afkswitch msg`, or arranges the session's own next turn.
    Housekeeping,
    /// It waits for more output from the call before it.
    Poll,
    /// A question dialog.
    Questions(Vec<Question>),
    /// Questions that are shown while the turn goes on.
    NonBlockingQuestions(Vec<Question>),
    /// A plan that waits for approval, as Markdown. It is empty if the model wrote none.
    Plan(String),
}

/// An approval that a call is expected to stop at.
#[derive(Debug, Clone, PartialEq)]
pub struct Approval {
    /// The command that needs it.
    pub command: String,
    /// The command that a script runs just before that one.
    pub follows: Option<String>,
    /// The longest that it can take from the call until the dialog is open.
    pub within: Duration,
}

/// One question of a question dialog.
#[derive(Debug, Clone, PartialEq)]
pub struct Question {
    pub text: String,
    /// Empty if the answer is free text.
    pub options: Vec<QuestionOption>,
    pub allows_several: bool,
}

/// One of the answers that a question offers.
#[derive(Debug, Clone, PartialEq)]
pub struct QuestionOption {
    pub label: String,
    pub description: Option<String>,
}

/// The fields that may name what a tool works on, the most telling first.
const OBJECT_FIELDS: [&str; 8] =
    ["file_path", "notebook_path", "url", "query", "pattern", "path", "description", "reason"];

impl ToolCall {
    /// Describes a call by its input, which is JSON with fields that the hosts name alike.
    pub fn of(id: String, tool: &str, input: &str) -> Self {
        let input: Value = serde_json::from_str(input).unwrap_or_default();
        let field = |names: &[&str]| names.iter().find_map(|name| input[name].as_str());
        let call = |text, kind| Self { id, text, kind, ..Self::default() };
        // An MCP tool names its fields as it likes.
        if tool.starts_with("mcp__") && input.is_object() {
            return call(format!("{tool} {input}"), CallKind::Work);
        }
        let questions: Vec<_> = input["questions"].as_array().into_iter().flatten().filter_map(Question::of).collect();
        if !questions.is_empty() {
            let lines: Vec<_> = questions.iter().map(Question::line).collect();
            return call(lines.join("\n"), CallKind::Questions(questions));
        }
        match (field(&["command", "cmd"]), field(&OBJECT_FIELDS)) {
            (Some(command), _) if only_runs_msg(command) => call(command.into(), CallKind::Housekeeping),
            (Some(command), _) => call(command.into(), CallKind::Work),
            (None, Some(object)) => call(format!("{tool} {object}"), CallKind::Work),
            (None, None) => call(tool.into(), CallKind::Work),
        }
    }

    /// The request to approve a plan, which is described by the plan's first line.
    pub fn plan(id: String, plan: &str) -> Self {
        let mut lines = plan.lines().map(|line| line.trim_matches(['#', '*', ' ', '\t', '\r']).replace('`', ""));
        let text = match lines.find(|line| !line.is_empty()) {
            Some(title) => format!("approval of its plan: {title}"),
            None => "approval of its plan".into(),
        };
        Self { id, text, kind: CallKind::Plan(plan.trim().into()), ..Self::default() }
    }

    /// Whether the call is more than running `afkswitch msg` and waiting for its output.
    pub fn is_work(&self) -> bool {
        !matches!(self.kind, CallKind::Housekeeping | CallKind::Poll)
    }

    /// Whether the call may have given the model replies from the phone.
    pub fn runs_msg(&self) -> bool {
        self.text.contains(MSG_COMMAND)
    }
}

/// The start of every command by which a model uses the phone.
pub const MSG_COMMAND: &str = "afkswitch msg";

/// Whether a shell command is one `afkswitch msg` command, with no other chained to it.
pub fn only_runs_msg(command: &str) -> bool {
    if !command.trim_start().starts_with(MSG_COMMAND) {
        return false;
    }
    let words = shlex::split(command).unwrap_or_default();
    !words.iter().any(|word| word == "&&" || word == "||" || word.ends_with(';'))
}

impl Question {
    /// Codex's questions that do not block have a `title`, and their options are bare strings.
    fn of(asked: &Value) -> Option<Self> {
        let option = |option: &Value| {
            let label = option["label"].as_str().or(option.as_str())?.into();
            Some(QuestionOption { label, description: option["description"].as_str().map(String::from) })
        };
        Some(Self {
            text: asked["question"].as_str().or(asked["title"].as_str())?.into(),
            options: asked["options"].as_array().into_iter().flatten().filter_map(option).collect(),
            allows_several: asked["multiSelect"] == true,
        })
    }

    /// "Which database? (Postgres / SQLite)".
    pub fn line(&self) -> String {
        let labels: Vec<_> = self.options.iter().map(|option| option.label.as_str()).collect();
        if labels.is_empty() { self.text.clone() } else { format!("{} ({})", self.text, labels.join(" / ")) }
    }
}
