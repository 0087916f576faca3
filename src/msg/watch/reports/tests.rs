use time::Duration;

use super::*;
use crate::host_api::turn::FailureCause;

const DISCREET: Style = Style { has_quotes: false, ..Style::PLAIN };

fn turn(origin: Origin, minutes: i64, words: &str, style: Style) -> Option<FinishedTurn> {
    let mut turn = Turn::default();
    turn.origin = origin;
    turn.began = Some(clock::now() - Duration::minutes(minutes));
    finished_turn(&turn, &ModelMessage::parse(words.into()), clock::now_millis(), style)
}

fn command(command: &str) -> ToolCall {
    ToolCall::of("1".into(), "Bash", &serde_json::json!({ "command": command }).to_string())
}

#[test]
fn a_scheduled_turn_is_news_only_if_it_asks_or_is_long_and_an_answer_to_afk_never_is() {
    let is_news = |origin, minutes, words| turn(origin, minutes, words, Style::PLAIN).is_some();
    assert!(!is_news(Origin::Schedule, 4, "CI is still running."));
    assert!(is_news(Origin::Schedule, 6, "CI is green."));
    assert!(is_news(Origin::Schedule, 0, "CI is red. Shall I revert?"));
    assert!(is_news(Origin::Keyboard, 0, "Done."));
    assert!(!is_news(Origin::PresenceCommand, 0, "Noted. Anything else before you go?"));
    assert!(!is_news(Origin::Keyboard, 0, "Watching.\n"));
}

#[test]
fn the_text_of_a_question_is_short_words_whole_or_the_part_of_long_ones_that_asks() {
    let asked = |words: &str| turn(Origin::Keyboard, 0, words, Style::PLAIN).unwrap().question.unwrap();
    assert_eq!(asked("**Done.** Shall I push?").text, "Done. Shall I push?");
    let long = asked(&format!("{}\n\n1. Keep it.\n2. Drop it.\n\nWhich one?", "All is done. ".repeat(60)));
    assert_eq!((&*long.sentence, &*long.text), ("Which one?", "Which one?\n1. Keep it.\n2. Drop it."));
}

#[test]
fn without_quotes_no_word_of_the_session_leaves() {
    let died = SessionInfo::example(SessionState::Died { step: None });
    let working = SessionInfo::example(SessionState::Working { step: Some("secret".into()) });
    let all_words = |style| {
        [
            format!("{:?}", turn(Origin::Keyboard, 0, "A secret. Shall I tell the secret?", style)),
            format!("{:?}", dialog("permission prompt", Some(&command("secret")), false, true, style)),
            death(&died, Some("secret"), style),
            overdue(&SessionThread::new("api"), Some(&working), style),
        ]
    };
    assert!(all_words(Style::PLAIN).iter().all(|words| words.contains("secret")));
    assert!(all_words(DISCREET).iter().all(|words| !words.contains("secret")));
}

#[test]
fn an_unread_reply_gets_the_reason() {
    let failed = SessionState::Failed { error: "429".into(), cause: FailureCause::Other, first_error_at: clock::now() };
    for (state, why) in [
        (Some(SessionState::Dialog { on: String::new(), call: None, is_subagent: false }), "at a dialog"),
        (Some(SessionState::Working { step: Some("make".into()) }), "long step, and hears you after it: make"),
        (Some(failed), "still fails"),
        (Some(SessionState::Died { step: None }), "has ended. Resume it with: "),
        (Some(SessionState::Idle), "out of reach"),
        (None, "out of reach"),
    ] {
        let session = state.map(SessionInfo::example);
        assert!(overdue(&SessionThread::new("api"), session.as_ref(), Style::PLAIN).contains(why), "{why}");
    }
}
