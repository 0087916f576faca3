//! The rules for turns, dialogs, edits and rings.

use super::{Script, id, rows, typed};
use crate::msg::protocol::quotes;
use crate::msg::protocol::types::Message;

fn posts(lines: &[&str]) -> Vec<String> {
    Script::play("api", lines).posts.into_iter().skip(1).map(|post| post["🤖 ".len()..].to_owned()).collect()
}

fn last_post(lines: &[&str]) -> String {
    posts(lines).pop().unwrap()
}

fn orders(lines: &[&str]) -> String {
    let script = Script::play("api", lines);
    script.thread.declines().map(|(call, reason)| format!("{call} {reason:?}")).collect()
}

#[test]
fn a_later_turn_overtakes_a_question_and_the_turn_that_asked_it_does_not() {
    rows(&[
        (&[". Drop the table?", ". Say yes and I will open a PR.", "yes"], "yes (ambiguous) [1]"),
        (&[". Drop the table?", ". Opened a PR.", "q1 yes"], "q1 yes -> Drop the table? []"),
        (&["? Drop it?", ". Did the rest.", "yes"], "yes -> Drop it? []"),
        (&["? Drop it?", ". Did the rest. Drop it?", "yes"], "yes -> Drop it? []"),
        (&["? Drop it?", ". Did the rest. Any word on Q1?", "yes"], "yes -> Drop it? []"),
        (&["? Drop it?", ". Did the rest. Shall I push?", "yes"], "yes (ambiguous) [1, 2]"),
        (&["? Drop it?", ". Shall I push?", "q2 no", "read", "yes"], "yes (ambiguous) [1]"),
        (&["? Drop it?", ". Did the rest.", ". Did more.", "yes"], "yes (ambiguous) [1]"),
        (
            &["? Go ahead?", ". Waiting.", ". I have a new plan for all this. Go ahead?", "yes"],
            "yes (ambiguous) [1, 2]",
        ),
    ]);
}

#[test]
fn a_closing_question_ends_at_the_next_one_or_at_a_prompt_and_its_number_still_answers_it() {
    rows(&[
        (&[". Plan A. Go?", ". Plan B. Go?", "yes"], "yes -> Go? []"),
        (&[". Plan A. Go?", "yes", ". Plan B. Go?"], "yes -> Go? (before) [2]"),
        (&[". Plan A. Go?", ". Plan B. Go?", "q1 yes"], "q1 yes -> Go? (before) [2]"),
        (&[". Go?", "keyboard", "yes"], "yes []"),
        (&[". Go?", "keyboard", "1> yes"], "yes -> Go? []"),
        (&["? Go?", "keyboard", "yes"], "yes -> Go? []"),
    ]);
    let script = Script::play("api", &[". Plan A. Go?", ". Plan B. Go?", "yes"]);
    let reply = &script.thread.replies()[0];
    assert_eq!(reply.answers.as_ref().unwrap().number, 2);
    assert_eq!(reply.replying_to.as_deref(), Some("🤖 api Q2: Go?\n\nPlan B. Go?"));
}

#[test]
fn a_closing_question_whose_post_is_refused_does_not_end_the_one_before() {
    rows(&[
        (&[". Drop it?", "refuse", ". Push?"], " [1]"),
        (&[". Drop it?", "refuse", ". Push?", "q1 no"], "q1 no -> Drop it? []"),
        (&[". Drop it?", "refuse", ". Push?", "keyboard"], " []"),
    ]);
}

#[test]
fn which_question_is_asked_once_and_in_one_post() {
    let questions: Vec<_> = (0..50).map(|number| format!("? Is it {number} {}?", "very ".repeat(70))).collect();
    let lines: Vec<_> = questions.iter().map(String::as_str).chain(["no", "q77 a, q78 b"]).collect();
    let posts = posts(&lines);
    assert_eq!(posts.len(), 52);
    assert!(posts[50].starts_with("Which question") && posts[50].ends_with("and 45 earlier questions."));
}

#[test]
fn the_phone_rings_for_a_question_and_for_the_answer_to_a_reply() {
    let rings = |lines: &[&str]| Script::play("api", lines).rings;
    assert_eq!(rings(&[". Done.", ". Push?"]), ["🤖 api Q1: Push?"]);
    assert_eq!(rings(&["how far?", "read", ". Halfway.", ". Done."]), ["🤖 api: Halfway."]);
    assert_eq!(rings(&["how far?", "read", "send Halfway.", ". Halfway."]), ["🤖 api finished: Halfway."]);
    assert_eq!(rings(&["?? A? B?"]).len(), 1);
    assert_eq!(posts(&["send All tests pass.", ". All tests pass. Done."]), ["All tests pass."]);
    assert_eq!(posts(&["send All tests pass.", ". All tests pass. Do not merge."]).len(), 2);
    assert_eq!(posts(&[". Nothing new.", ". Nothing new."]).len(), 1);
    assert_eq!(posts(&["resume", "read", ". ok, resumed. What next?"]), ["Resumed."]);
}

#[test]
fn after_an_outage_questions_go_first_and_the_finished_turns_are_one_post() {
    let lines = ["offline", ". One.", ". Two.", ". Three.", "? Drop it?", "online", "yes"];
    let posts = posts(&lines);
    assert!(posts[0].starts_with("api Q1: Drop it?"));
    assert_eq!(
        posts[1..],
        ["api: Three.\n\nEarlier, while the phone could not be reached:\n• Two.\n• One.\nReply more for all of it."]
    );
    rows(&[(&lines, "yes -> Drop it? []")]);
}

#[test]
fn long_words_keep_both_ends_and_more_is_a_command_only_then() {
    let words = format!(". Start. {}Do not merge.", "Ça marche très bien. ".repeat(400));
    let post = last_post(&[&words]);
    assert!(post.starts_with("api: Start.") && post.ends_with("Do not merge.") && post.contains("Reply more"));
    assert!(post.chars().count() < 3000);
    assert_eq!(posts(&[&words, "More"])[1..].concat(), format!("api, in full:\n\n{}", &words[2..]));
    rows(&[
        (&[&words, "more"], " []"),
        (&[". Short.", "more"], "more []"),
        (&[&words, ". Short.", "2> more"], "more []"),
    ]);
}

#[test]
fn skip_declines_only_the_dialog_that_the_human_saw() {
    assert_eq!(orders(&["$ npm install", "skip"]), "1 Skipped");
    assert_eq!(orders(&["$ npm install", "1# 0"]), "1 Skipped");
    assert_eq!(orders(&["?? A?", "skip"]), "1 Skipped");
    assert_eq!(last_post(&["$ a", "skip", "declined 1"]), "api: Skipped. The session is told to put that step off.");
    assert!(last_post(&["$ a", "skip", "gone"]).contains("had closed at the keyboard"));
    for late in
        [&["$ a", "$ b", "1# 0"][..], &["$ a", "$ b", "1> skip"], &["$ a", "gone", "offline", "$ b", "skip", "online"]]
    {
        assert_eq!(orders(late), "", "{late:?}");
        assert!(last_post(late).contains("has closed"), "{late:?}");
    }
    rows(&[
        (&["$ a", "skip", "declined 1", "skip"], " []"),
        (&["skip"], "skip []"),
        (&["$ a", "gone", ". Done.", "skip"], "skip []"),
        (&["? Fix or skip?", "$ a", "1> skip"], "skip -> Fix or skip? []"),
    ]);
}

#[test]
fn a_yes_to_a_dialog_allows_nothing_and_is_never_offered_to_a_question() {
    for lines in [&["? Drop it?", "$ npm install", "yes"][..], &["? Drop it?", "$ npm install", "gone", "yes"]] {
        let script = Script::play("api", lines);
        assert_eq!(script.verdict(), "yes (ambiguous) [1]");
        assert!(script.thread.replies()[0].was_at_dialog && script.thread.declines().next().is_none());
        assert!(!script.posts.last().unwrap().contains("q1 yes"));
    }
    assert!(last_post(&["$ npm install", "yes"]).contains("the dialog still waits"));
    rows(&[(&["? Drop it?", "$ npm install", "yes", "q1"], "yes (ambiguous), q1 [1]")]);
}

#[test]
fn a_question_dialog_is_declined_once_all_its_questions_are_answered() {
    assert_eq!(orders(&["?? A? B?", "1# 1"]), "");
    assert_eq!(orders(&["?? A? B?", "1# 1", "mine"]), "1 Answered");
    rows(&[
        (&["?? A? B?", "1# 1"], " [2]"),
        (&["?? A? B?", "1# 1", "q1 a", "q2 b"], "q1 a -> A?, q2 b -> B? []"),
        (&["?? A? B?", "1# 1", "gone", "q2 b"], " []"),
        (&["?? A?", "gone", "1# 0"], " []"),
        (&["?? A?", "1# 0", "gone"], " []"),
        (&["? Drop it?", "?? A?", "q2 a", "declined 2", "read", "yes"], "yes (ambiguous) [1]"),
    ]);
    assert_eq!(last_post(&["?? A?", "gone", "1# 0"]), "That dialog has closed, so nothing was delivered.");
}

#[test]
fn an_edit_changes_a_reply_only_until_the_agent_has_it() {
    rows(&[
        (&["? A?", "yes", "2= no"], "no -> A? []"),
        (&["? A?", "? B?", "q1 yes", "3= q2 yes"], "q2 yes -> B? [1]"),
        (&["? A?", "? B?", "q1 yes, q2 yes", "3= q1 yes, q2 no"], "q1 yes -> A?, q2 no -> B? []"),
        (&["? A?", "yes", "2= stop"], "stop [1]"),
        (&["? A?", "yes", "read", "2= no"], "no [edited] []"),
    ]);
}

#[test]
fn a_quote_that_android_may_have_added_proves_nothing() {
    rows(&[
        (&["? A?", "send Still at it.", "2^ yes"], "yes -> A? []"),
        (&["? A?", "send Still at it.", "2> yes"], "yes (before) [1]"),
        (&["? A?", "status", "send Still at it.", "3^ yes"], "yes (before) [1]"),
    ]);
}

#[test]
fn a_later_reply_that_is_read_first_does_not_make_an_accidental_quote_count() {
    for later in ["status", "q1 no"] {
        let script = Script::play("api", &["? A?", "send Still at it.", later]);
        let earlier = id(2, 9);
        let newest_post = script.thread.conversation.outbox.sent_before(&earlier).next().unwrap().id.clone();
        let message = Message { id: earlier, quotes: Some(newest_post), ..typed(2, "yes") };
        assert!(quotes::may_be_accidental(&message, &[&script.thread], None), "{later}");
    }
}

#[test]
fn an_accidental_quote_is_still_doubted_when_it_is_read_in_the_next_absence() {
    let script = Script::play("api", &["? A?", "send Still at it.", "afk"]);
    let message = Message { id: id(2, 9), quotes: Some(id(2, 1)), ..typed(2, "yes") };
    assert!(quotes::may_be_accidental(&message, &[&script.thread], None));
}

#[test]
fn under_a_watch_only_a_session_that_has_heard_of_a_pause_is_woken() {
    let flags = |lines: &[&str]| {
        let script = Script::play("api", lines);
        (script.thread.unread_flag(script.context.now).is_some(), script.thread.has_quiet_pause(), script.verdict())
    };
    assert_eq!(flags(&["watched", "pause"]), (false, true, "pause []".into()));
    assert_eq!(flags(&["watched", "pause", "resume"]), (false, false, " []".into()));
    assert_eq!(flags(&["watched", "pause", "read", "resume"]), (true, false, "resume []".into()));
    assert_eq!(flags(&["watched", "pause", "go on", "resume"]), (true, false, "go on []".into()));
}
