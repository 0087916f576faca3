use super::*;
use crate::host_api::turn::{FailureCause, ToolCall};
use crate::sys::clock;

const DISCREET: Style = Style { has_quotes: false, ..Style::PLAIN };

fn session(state: SessionState) -> SessionInfo {
    SessionInfo::example(state)
}

fn finished(words: &str) -> SessionInfo {
    session(SessionState::Finished(Message::parse(words.into())))
}

fn dialog(command: &str) -> SessionInfo {
    let call = ToolCall::of("1".into(), "Bash", &serde_json::json!({ "command": command }).to_string());
    session(SessionState::Dialog { on: "permission prompt".into(), call: Some(call), is_subagent: true })
}

fn post(session: &SessionInfo, style: Style) -> (Tone, String) {
    of(session, false, style).map(|report| (report.tone, report.text)).unwrap()
}

#[test]
fn only_the_last_finish_rings_and_some_standings_are_no_event() {
    assert_eq!(post(&finished("Done.\n- a\x1b[1m"), Style::PLAIN), (Tone::Silent, "api finished: Done.\n- a".into()));
    let last = of(&finished(""), true, Style::PLAIN).unwrap();
    assert_eq!((last.tone, &*last.text, last.words), (Tone::Notify, "api finished.\nNo session is at work now.", None));
    let none =
        [SessionState::Idle, SessionState::Working { step: None }, SessionState::Stopped { step: None }].map(session);
    assert!(none.iter().chain([&finished("Watching.\n")]).all(|it| of(it, true, Style::PLAIN).is_none()));
}

#[test]
fn long_words_keep_their_start_and_a_long_question_its_end() {
    let (_, text) = post(&finished(&"Ça marche. ".repeat(100)), Style::PLAIN);
    assert!(text.ends_with("marche. …") && (590..=600).contains(&(text.chars().count() - "api finished: ".len())));
    let asked = |words: &str| of(&finished(words), false, Style::PLAIN).unwrap().words.unwrap();
    assert_eq!(asked("Done. Shall I push?"), "Done. Shall I push?");
    assert!(asked(&format!("{}Shall I push?", "Done. ".repeat(200))).starts_with("Shall I push?"));
    let endless = asked(&format!("Shall I drop {}or not?", "é, ".repeat(400)));
    assert!(endless.starts_with('…') && endless.ends_with("or not?") && endless.chars().count() == 600);
}

#[test]
fn a_command_is_whole_or_says_that_it_is_cut() {
    let whole =
        "api is waiting: permission prompt in a subagent.\nrm -rf ../..\nIt can be answered only at the keyboard.";
    assert_eq!(post(&dialog("rm -rf ../.."), Style::PLAIN), (Tone::InvitesReply, whole.into()));
    assert!(post(&dialog(&"é".repeat(3001)), Style::PLAIN).1.contains("é… [cut]\n"));
}

#[test]
fn without_quotes_no_word_of_the_session_leaves() {
    let step = || Some("secret".to_owned());
    let died = session(SessionState::Died { step: step() });
    for session in [finished("A secret."), finished("Shall I tell the secret?"), dialog("secret"), died] {
        let (tone, text) = post(&session, DISCREET);
        assert!(
            post(&session, Style::PLAIN).1.contains("secret") && !text.contains("secret") && tone != Tone::Question
        );
    }
    assert!(!overdue("api", Some(&session(SessionState::Working { step: step() })), DISCREET).contains("secret"));
}

#[test]
fn an_unread_reply_gets_the_reason() {
    for (session, why) in [
        (Some(dialog("ls")), "at a dialog"),
        (Some(session(SessionState::Working { step: Some("make".into()) })), "long step, and hears you after it: make"),
        (
            Some(session(SessionState::Failed {
                error: "429".into(),
                cause: FailureCause::Other,
                first_error_at: clock::now(),
            })),
            "still fails",
        ),
        (Some(session(SessionState::Died { step: None })), "has ended. Resume it with: "),
        (Some(finished("Done.")), "out of reach"),
        (None, "out of reach"),
    ] {
        assert!(overdue("api", session.as_ref(), Style::PLAIN).contains(why), "{why}");
    }
}
