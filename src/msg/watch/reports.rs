//! Turns what a session is doing into reports for its thread. It does no I/O.

use super::markup;
use super::start::IDLE_WORDS;
use crate::host_api::tool_call::{CallKind, Question, ToolCall};
use crate::host_api::turn::Origin;
use crate::msg::protocol::ids::AbsenceId;
use crate::msg::protocol::questions::Ask;
use crate::msg::protocol::report::{ClosingQuestion, FinishedTurn, OpenDialog};
use crate::msg::protocol::session_thread::SessionThread;
use crate::msg::protocol::styled_text::StyledText;
use crate::msg::protocol::types::Millis;
use crate::msg::protocol::{format, routing};
use crate::sessions::conversation::Turn;
use crate::sessions::listing::{Listing, SessionInfo, Status};
use crate::sessions::message::ModelMessage;
use crate::sessions::state::SessionState;
use crate::sessions::style::Style;
use crate::sys::error::Error;
use crate::sys::{clock, text};

/// Last words up to this length are the text of their question. Of longer ones, only the part that asks is.
const SHORT_WORDS: usize = 600;
/// A scheduled or headless turn that is shorter than this is no news, unless it asks or fails.
const ROUTINE_LIMIT: Millis = 5 * 60_000;

pub fn greeting(listing: &Listing) -> String {
    let name = |it: &SessionInfo| {
        format!("{}{}", it.short_label, if it.status() == Status::Waiting { " at a dialog" } else { "" })
    };
    let mut names: Vec<_> = listing.sessions.iter().filter(|it| it.is_alive()).map(name).collect();
    names.sort();
    let mut help = routing::help(&names.iter().map(String::as_str).collect::<Vec<_>>());
    if let Some(problem) = &listing.problem {
        help += &format!("\n{}", listing_warning(problem));
    }
    format!(
        "Watching. {help}\nIf this machine sleeps or loses power, nothing is sent. To check that it hears you, send status."
    )
}

/// What follows any post that names or counts the running sessions, while a host cannot list its own.
pub fn listing_warning(problem: &Error) -> String {
    format!("That may leave some sessions out. {problem}")
}

/// The post for a host that has long been unable to list its sessions.
pub fn listing_problem(problem: &Error) -> String {
    format!(
        "{problem}\nUntil that works, you may not hear of their dialogs or deaths. Finished turns are still posted."
    )
}

pub fn greeting_id(absence: &AbsenceId) -> String {
    format!("hello {absence}")
}

/// Whether this is a scheduled turn or a headless run that has not worked for long by the time `at`.
pub fn is_routine(turn: &Turn, at: Millis) -> bool {
    let is_short = turn.began.is_some_and(|began| at - clock::millis(began) <= ROUTINE_LIMIT);
    (turn.origin == Origin::Schedule || turn.is_headless) && is_short
}

/// Gives `None` for a turn that is no news: a routine one, or one that only answers `/afk`.
pub fn finished_turn(turn: &Turn, words: &ModelMessage, ended: Millis, style: Style) -> Option<FinishedTurn> {
    let only_answers_afk =
        words.source.trim() == IDLE_WORDS || (turn.origin == Origin::PresenceCommand && !turn.did_work);
    if only_answers_afk || (is_routine(turn, ended) && words.question.is_none() && !turn.ran_msg) {
        return None;
    }
    let mut finished = FinishedTurn {
        asks: words.question.is_some(),
        began: turn.began.map(clock::millis),
        ended,
        did_work: turn.did_work,
        followed_wake: turn.origin == Origin::Wake && turn.ran_msg,
        is_routine: is_routine(turn, ended),
        ..FinishedTurn::default()
    };
    if style.has_quotes {
        finished.words = markup::from_markdown(&words.source);
        finished.summary = words.summary.clone();
        finished.question = words.question.as_ref().map(|question| {
            let is_short = !finished.words.is_empty() && finished.words.text.chars().nth(SHORT_WORDS).is_none();
            let text = if is_short { finished.words.text.clone() } else { format::visible(&question.whole()) };
            ClosingQuestion { sentence: format::visible(&question.sentence), text }
        });
    }
    Some(finished)
}

/// `has_module` says whether the phone module runs in the session.
pub fn dialog(on: &str, call: Option<&ToolCall>, is_subagent: bool, has_module: bool, style: Style) -> OpenDialog {
    let id = call.map(|call| call.id.clone()).unwrap_or_default();
    let mut dialog = OpenDialog {
        title: format!("{}{}", text::one_line(on, 60), if is_subagent { " in a subagent" } else { "" }),
        can_decline: has_module && !id.is_empty(),
        call: id,
        ..OpenDialog::default()
    };
    let Some(call) = call.filter(|_| style.has_quotes) else { return dialog };
    dialog.subject = match &call.kind {
        CallKind::Plan(plan) if !plan.trim().is_empty() => {
            dialog.title = "a plan needs your approval".into();
            markup::from_markdown(plan)
        }
        CallKind::Questions(questions) => {
            dialog.questions = asks(questions);
            StyledText::from(&*format::visible(&call.text))
        }
        _ => markup::from_command(&call.text),
    };
    dialog
}

pub fn asks(questions: &[Question]) -> Vec<Ask> {
    let ask = |question: &Question| {
        let mut lines = vec![format::visible(&question.text)];
        for option in &question.options {
            if let Some(description) = option.description.as_deref().filter(|it| !it.trim().is_empty()) {
                lines.push(format!("• {}: {}", format::short(&option.label), format::short(description)));
            }
        }
        if question.allows_several {
            lines.push("To choose several, type them.".into());
        }
        let options = question.options.iter().map(|option| format::short(&option.label)).collect();
        Ask { text: lines.join("\n"), default: None, options }
    };
    questions.iter().map(ask).collect()
}

pub fn death(session: &SessionInfo, step: Option<&str>, style: Style) -> String {
    let mut text = format!("{} died in mid-turn.", session.short_label);
    if let (Some(step), true) = (step, style.has_quotes) {
        text += &format!("\nIts last step: {}", text::one_line(step, SHORT_WORDS));
    }
    if let Some(command) = session.resume() {
        text += &format!("\nResume it with: {command}\nA reply here is kept for it.");
    }
    text
}

/// Why a reply has not been read. `session` is `None` if no host lists it.
pub fn overdue(thread: &SessionThread, session: Option<&SessionInfo>, style: Style) -> String {
    let why = match session.map(|it| (it, &it.state)) {
        Some((it, _)) if it.has_ended() => {
            let resume = it.resume().map(|command| format!(" Resume it with: {command}"));
            format!("the session has ended.{}", resume.unwrap_or_default())
        }
        _ if thread.has_ended => "the session has ended.".into(),
        _ if thread.open_dialog().is_some_and(|dialog| dialog.can_decline) => {
            "it is at a dialog. Say skip to decline that, and your reply is read.".into()
        }
        Some((_, SessionState::Dialog { .. })) => "it is at a dialog, which only the keyboard can answer.".into(),
        Some((_, SessionState::Working { step: Some(step) })) if style.has_quotes => {
            format!("it is in a long step, and hears you after it: {}", text::one_line(step, 200))
        }
        Some((_, SessionState::Working { .. })) => "it is in a long step, and hears you after it.".into(),
        Some((_, SessionState::Failed { .. })) => "it still fails. Another reply makes it try again.".into(),
        _ => "it is out of reach, and did not wake.".into(),
    };
    format!("{} has not read that yet: {why}\nYour reply is kept.", thread.name())
}

#[cfg(test)]
mod tests;
