//! What the watch says of a session. It does no I/O.

use super::start::IDLE_WORDS;
use crate::msg::protocol::conversation::{Report, Tone};
use crate::msg::protocol::format as post;
use crate::msg::protocol::ids::AbsenceId;
use crate::msg::protocol::routing;
use crate::sessions::listing::{SessionInfo, Status};
use crate::sessions::message::Message;
use crate::sessions::state::SessionState;
use crate::sessions::style::Style;
use crate::sessions::words;
use crate::sys::text;

const WORDS: usize = 600;
const COMMAND: usize = 3000;

/// A dialog from before the absence gets no post of its own.
pub fn greeting(sessions: &[SessionInfo]) -> String {
    let name =
        |it: &SessionInfo| format!("{}{}", it.label, if it.status() == Status::Waiting { " at a dialog" } else { "" });
    let mut names: Vec<_> = sessions.iter().filter(|it| it.is_alive()).map(name).collect();
    names.sort();
    let help = routing::help(&names.iter().map(String::as_str).collect::<Vec<_>>());
    format!(
        "Watching. {help}\nIf this machine sleeps or loses power, nothing is sent. To check that it hears you, send status."
    )
}

pub fn greeting_id(absence: &AbsenceId) -> String {
    format!("hello {absence}")
}

/// A turn that only started the watch is none.
pub fn is_finish(session: &SessionInfo) -> bool {
    matches!(&session.state, SessionState::Finished(words) if words.source.trim() != IDLE_WORDS)
}

/// `is_last` says that no other session is at work.
pub fn of(session: &SessionInfo, is_last: bool, style: Style) -> Option<Report> {
    let label = &session.label;
    let quoted = |lead: &str, text: Option<&str>, limit| {
        let text = text.and_then(|text| post::clean(&first(text, limit)).ok()).filter(|_| style.has_quotes);
        text.map(|text| format!("{lead}{text}"))
    };
    let resume = || session.resume().map(|command| format!("Resume it with: {command}\nA reply here is kept for it."));
    let (tone, text, words) = match &session.state {
        SessionState::Idle | SessionState::Working { .. } | SessionState::Stopped { .. } => return None,
        SessionState::Finished { .. } if !is_finish(session) => return None,
        SessionState::Finished(Message { source: words, question: Some(question), .. }) if style.has_quotes => {
            let question = &question.whole();
            let asked = post::clean(&last(if fits(words) { words } else { question }, WORDS)).ok();
            (Tone::Question, format!("{label} asks: {}", asked.as_deref().unwrap_or_default()), asked)
        }
        SessionState::Finished(Message { source: words, question: Some(_), .. }) => {
            (Tone::InvitesReply, format!("{label} finished its turn with a question."), Some(words.clone()))
        }
        SessionState::Finished(Message { source: words, .. }) => {
            let shown = if fits(words) { words.clone() } else { words::cut(words, WORDS) };
            let shown = quoted(": ", Some(&shown), WORDS).unwrap_or(".".into());
            let (tone, end) = if is_last { (Tone::Notify, "\nNo session is at work now.") } else { (Tone::Silent, "") };
            (tone, format!("{label} finished{shown}{end}"), Some(words.clone()).filter(|it| !it.is_empty()))
        }
        SessionState::Dialog { on, call, is_subagent } => {
            let (on, by) = (text::one_line(on, 60), if *is_subagent { " in a subagent" } else { "" });
            let call = quoted("\n", call.as_ref().map(|call| &*call.text), COMMAND).unwrap_or_default();
            (
                Tone::InvitesReply,
                format!("{label} is waiting: {on}{by}.{call}\nIt can be answered only at the keyboard."),
                None,
            )
        }
        SessionState::Failed { .. } => return None,
        SessionState::Died { step } => {
            let step = quoted("\nIts last step: ", step.as_deref(), WORDS).unwrap_or_default();
            let next = resume().map(|next| format!("\n{next}")).unwrap_or_default();
            (Tone::InvitesReply, format!("{label} died in mid-turn.{step}{next}"), None)
        }
    };
    Some(Report { id: session.event.clone(), text, tone, words })
}

/// Why a reply has not been read. `session` is `None` if no host lists it.
pub fn overdue(label: &str, session: Option<&SessionInfo>, style: Style) -> String {
    let why = match session.map(|it| (it, &it.state)) {
        Some((it, _)) if it.has_ended() => {
            let resume = it.resume().map(|command| format!(" Resume it with: {command}"));
            format!("the session has ended.{}", resume.unwrap_or_default())
        }
        Some((_, SessionState::Dialog { .. })) => "it is at a dialog, which only the keyboard can answer.".into(),
        Some((_, SessionState::Working { step: Some(step) })) if style.has_quotes => {
            format!("it is in a long step, and hears you after it: {}", text::one_line(step, 200))
        }
        Some((_, SessionState::Working { .. })) => "it is in a long step, and hears you after it.".into(),
        Some((_, SessionState::Failed { .. })) => "it still fails. Another reply makes it try again.".into(),
        _ => "it is out of reach, and did not wake.".into(),
    };
    format!("{label} has not read that yet: {why}\nYour reply is kept.")
}

fn fits(words: &str) -> bool {
    words.chars().nth(WORDS).is_none()
}

fn first(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or(text.into(), |(end, _)| format!("{}… [cut]", &text[..end]))
}

/// A question is at the end.
fn last(text: &str, limit: usize) -> String {
    let start = text.char_indices().nth_back(limit - 2).filter(|_| text.chars().nth(limit).is_some());
    start.map_or(text.into(), |(start, _)| format!("…{}", &text[start..]))
}

#[cfg(test)]
mod tests;
