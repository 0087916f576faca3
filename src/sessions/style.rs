//! Puts a session's state into words for people. Others' words are quoted, and their further lines are indented.

use super::listing::{Liveness, SessionInfo};
use super::message::{ClosingQuestion, ModelMessage, SUMMARY_COLUMNS};
use super::state::SessionState;
use super::words;
use crate::host_api::turn::{AfterLimit, FailureCause};
use crate::sys::{clock, text};

/// What starts each further line about a session.
pub const INDENT: &str = "\n    ";

/// How much is shown, and how.
#[derive(Clone, Copy)]
pub struct Style {
    pub has_colour: bool,
    /// Whether nothing is cut.
    pub is_full: bool,
    /// Whether a session's words and commands may be shown at all.
    pub has_quotes: bool,
}

impl Style {
    pub const PLAIN: Self = Self { has_colour: false, is_full: false, has_quotes: true };

    pub fn heading(self, title: &str, is_urgent: bool) -> String {
        let code = if is_urgent { "1;33" } else { "1" };
        if self.has_colour { format!("\x1b[{code}m{title}\x1b[0m") } else { title.to_owned() }
    }

    /// Shortens words that do not need the human.
    pub fn cut(self, words: &str) -> String {
        if self.is_full { whole(words) } else { words::cut(words, SUMMARY_COLUMNS) }
    }

    pub fn state(self, session: &SessionInfo) -> String {
        let with_step = |lead: &str, joint: &str, step: &Option<String>| match step {
            Some(step) if self.has_quotes => format!("{lead}{joint}{}", self.cut(step)),
            _ => lead.to_owned(),
        };
        match &session.state {
            SessionState::Idle => match &session.problem {
                Some(problem) => format!("its transcript cannot be read: {}", text::one_line(problem, 200)),
                None => "idle".into(),
            },
            SessionState::Working { step } if session.liveness == Liveness::Unknown => {
                with_step("last seen working", ": ", step)
            }
            SessionState::Working { step } => with_step("working", ": ", step),
            SessionState::Stopped { step } => with_step("stopped in mid-turn", ", at: ", step),
            SessionState::Died { step } => with_step("died in mid-turn", ", at: ", step),
            SessionState::Failed { error, cause, .. } => failed(&whole(error), *cause),
            SessionState::Dialog { on, call, is_subagent } => {
                let mut line = format!("waiting: {}", text::one_line(on, 60));
                if *is_subagent {
                    line += " in a subagent";
                }
                match call {
                    Some(call) if self.has_quotes => format!("{line}: {}", whole(&call.text)),
                    _ => line,
                }
            }
            SessionState::Finished(words) => self.finished(words),
        }
    }

    /// The line for a turn that ended with these words.
    pub fn finished(self, words: &ModelMessage) -> String {
        match &words.question {
            Some(_) if !self.has_quotes => "asks a question".into(),
            _ if !self.has_quotes || words.source.is_empty() => "finished".into(),
            _ if self.is_full => format!("\"{}\"", whole(&words.plain_text())),
            Some(question) => format!("asks {}", self.question(question)),
            // The decisions have lines of their own.
            None if words.summary.is_empty() => "finished".into(),
            None => format!("\"{}\"", words.summary),
        }
    }

    /// A question in quotes, and below it its options or what it is about.
    pub fn question(self, question: &ClosingQuestion) -> String {
        let mut lines = vec![format!("\"{}\"", text::one_line(&question.text, usize::MAX))];
        // An option starts with its number or bullet, so it cannot pass for a line of ours.
        lines.extend(question.options.iter().cloned());
        lines.extend(question.context.iter().map(|line| format!("| {}", whole(line))));
        lines.join(INDENT)
    }
}

fn failed(error: &str, cause: FailureCause) -> String {
    match cause {
        FailureCause::UsageLimit { then: AfterLimit::Continues, resets_at } => match resets_at {
            Some(at) => format!("at a usage limit, and goes on by itself after {}", clock::wall_time(at, clock::now())),
            None => "at a usage limit, and goes on by itself".into(),
        },
        FailureCause::UsageLimit { then: AfterLimit::MenuOpen, .. } => format!("waiting: usage limit menu: {error}"),
        FailureCause::UsageLimit { then: AfterLimit::Overdue, .. } => {
            format!("failed, and did not go on after the reset: {error}")
        }
        _ => format!("failed: {error}"),
    }
}

/// Every line of some words. Each further one stands behind a bar, so that none can pass for a line of ours.
pub fn whole(words: &str) -> String {
    let words = words.replace('\t', "    ").replace(['\r', '\u{2028}', '\u{2029}'], "\n");
    let words = text::lines(&words);
    let lines: Vec<_> = words.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    lines.join(&format!("{INDENT}| "))
}
