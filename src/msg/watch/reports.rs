//! What the watch says of a session. It does no I/O.

use super::start::IDLE_WORDS;
use crate::msg::protocol::signals::{Report, Tone};
use crate::msg::protocol::words as post;
use crate::sessions::listing::Listed;
use crate::sessions::standing::Standing;
use crate::sessions::style::Style;
use crate::sessions::words;
use crate::sys::text;

const WORDS: usize = 600;
const COMMAND: usize = 3000;

/// `is_last` says that no other session is at work.
pub fn of(session: &Listed, is_last: bool, style: Style) -> Option<Report> {
    let label = &session.label;
    let quoted = |lead: &str, text: Option<&str>, limit| {
        let text = text.and_then(|text| post::clean(&first(text, limit)).ok()).filter(|_| style.has_quotes);
        text.map(|text| format!("{lead}{text}")).unwrap_or_default()
    };
    let report = |tone, text, words| Some(Report { id: session.event.clone(), text, tone, words });
    match &session.standing {
        Standing::Idle | Standing::Working { .. } | Standing::Stopped { .. } => None,
        Standing::Finished { words, .. } if words.trim() == IDLE_WORDS => None,
        Standing::Finished { words, question: Some(question) } if style.has_quotes => {
            let whole = words.chars().count() <= WORDS;
            report(
                Tone::Asks,
                format!("{label} asks a question."),
                post::clean(&last(if whole { words } else { question }, WORDS)).ok(),
            )
        }
        Standing::Finished { words, question: Some(_) } => {
            report(Tone::Calls, format!("{label} finished its turn with a question."), Some(words.clone()))
        }
        Standing::Finished { words, .. } => {
            let shown = if words.chars().count() <= WORDS { words.clone() } else { words::cut(words, WORDS) };
            let end = if is_last { "\nNo session is at work now." } else { "" };
            let text = format!(
                "{label} finished{}{end}",
                Some(quoted(": ", Some(&shown), WORDS)).filter(|it| !it.is_empty()).unwrap_or(".".into())
            );
            report(
                if is_last { Tone::Rings } else { Tone::Quiet },
                text,
                Some(words.clone()).filter(|it| !it.is_empty()),
            )
        }
        Standing::Dialog { on, call, is_subagent } => {
            let (on, by) = (text::one_line(on, 60), if *is_subagent { " in a subagent" } else { "" });
            let call = quoted("\n", call.as_ref().map(|call| &*call.text), COMMAND);
            report(
                Tone::Calls,
                format!("{label} is waiting: {on}{by}.{call}\nIt can be answered only at the keyboard."),
                None,
            )
        }
        Standing::Failed { error } => {
            let next =
                session.resume().map_or("Any reply makes it try again.".into(), |it| format!("Resume it with: {it}"));
            report(Tone::Calls, format!("{label} failed: {}\n{next}", text::one_line(error, WORDS)), None)
        }
        Standing::Died { step } => {
            let resume = session.resume().map(|it| format!("\nResume it with: {it}")).unwrap_or_default();
            report(
                Tone::Calls,
                format!("{label} died in mid-turn.{}{resume}", quoted("\nIts last step: ", step.as_deref(), WORDS)),
                None,
            )
        }
    }
}

/// Why a reply has not been read. `session` is `None` if no host lists it.
pub fn overdue(label: &str, session: Option<&Listed>, style: Style) -> String {
    let why = match session.map(|it| (it, &it.standing)) {
        Some((it, _)) if it.alive == Some(false) => {
            format!(
                "the session has ended{}",
                it.resume().map(|it| format!(". Resume it with: {it}")).unwrap_or(".".into())
            )
        }
        Some((_, Standing::Dialog { .. })) => "it is at a dialog, which only the keyboard can answer.".into(),
        Some((_, Standing::Working { step: Some(step) })) if style.has_quotes => {
            format!("it is in a long step, and hears you after it: {}", text::one_line(step, 200))
        }
        Some((_, Standing::Working { .. })) => "it is in a long step, and hears you after it.".into(),
        _ => "it is out of reach, and did not wake.".into(),
    };
    format!("{label} has not read that yet: {why}\nYour reply is kept.")
}

fn first(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or(text.into(), |(end, _)| format!("{}… [cut]", &text[..end]))
}

/// A question is at the end.
fn last(text: &str, limit: usize) -> String {
    let is_cut = text.chars().count() > limit;
    text.char_indices()
        .nth_back(limit - 2)
        .filter(|_| is_cut)
        .map_or(text.into(), |(start, _)| format!("…{}", &text[start..]))
}
