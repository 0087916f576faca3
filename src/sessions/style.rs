//! How a session's standing is put to people. Others' words are quoted, and their further lines indented.

use super::listing::{Liveness, SessionInfo};
use super::state::SessionState;
use super::{decisions, words};
use crate::sys::text;

/// Of words that do not need the human.
const LIMIT: usize = 120;

#[derive(Clone, Copy)]
pub struct Style {
    pub has_colour: bool,
    /// Nothing is cut.
    pub is_full: bool,
    /// Without them, no words or commands of any session are shown.
    pub has_quotes: bool,
}

impl Style {
    pub const PLAIN: Self = Self { has_colour: false, is_full: false, has_quotes: true };

    pub fn heading(self, title: &str, is_urgent: bool) -> String {
        let code = if is_urgent { "1;33" } else { "1" };
        if self.has_colour { format!("\x1b[{code}m{title}\x1b[0m") } else { title.to_owned() }
    }

    pub fn cut(self, words: &str) -> String {
        if self.is_full { whole(words) } else { words::cut(words, LIMIT) }
    }

    pub fn state(self, session: &SessionInfo) -> String {
        let with = |lead: &str, joint: &str, quoted: Option<String>| match quoted.filter(|_| self.has_quotes) {
            Some(quoted) => format!("{lead}{joint}{quoted}"),
            None => lead.to_owned(),
        };
        let step = |step: &Option<String>| step.as_ref().map(|step| self.cut(step));
        match &session.state {
            SessionState::Idle => match &session.problem {
                Some(problem) => format!("its transcript cannot be read: {}", text::one_line(problem, 200)),
                None => "idle".into(),
            },
            SessionState::Working { step: at } if session.liveness == Liveness::Unknown => {
                with("last seen working", ": ", step(at))
            }
            SessionState::Working { step: at } => with("working", ": ", step(at)),
            SessionState::Stopped { step: at } => with("stopped in mid-turn", ", at: ", step(at)),
            SessionState::Died { step: at } => with("died in mid-turn", ", at: ", step(at)),
            SessionState::Failed { error } => format!("failed: {}", whole(error)),
            SessionState::Dialog { on, call, is_subagent } => {
                let lead = format!("waiting: {}", text::one_line(on, 60));
                let lead = if *is_subagent { lead + " in a subagent" } else { lead };
                with(&lead, ": ", call.as_ref().map(|call| whole(&call.text)))
            }
            SessionState::Finished { question: Some(_), .. } if !self.has_quotes => "asks a question".into(),
            SessionState::Finished { words, .. } if words.is_empty() || !self.has_quotes => "finished".into(),
            SessionState::Finished { words, .. } if self.is_full => format!("\"{}\"", whole(words)),
            SessionState::Finished { question: Some(question), .. } => format!("asks \"{}\"", whole(question)),
            // The choices have lines of their own.
            SessionState::Finished { words, .. } => match decisions::split(words).1 {
                others if others.is_empty() => "finished".into(),
                others => format!("\"{}\"", self.cut(&others)),
            },
        }
    }
}

/// Every line, each further one behind a bar so that none can pass for a line of ours.
pub fn whole(words: &str) -> String {
    let words = words.replace('\t', "    ").replace(['\r', '\u{2028}', '\u{2029}'], "\n");
    let words = text::lines(&words);
    let lines: Vec<_> = words.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    lines.join("\n    | ")
}
