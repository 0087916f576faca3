//! Slack posts that arrive late, and reads that are cut short between their pages.

use super::{Away, Phone, gist, over_slack, verdicts};
use crate::support::slack::Fault::{self, *};
use crate::support::slack::{HISTORY, POST, READ, Slack};
use crate::support::until;

/// Runs commands until nothing is queued, and gives the replies that they printed.
fn drain(away: &Away<Slack>) -> Vec<String> {
    away.phone.workspace().has_no_limit = true;
    let mut replies = Vec::new();
    until("the queue is empty", || {
        std::thread::sleep(std::time::Duration::from_millis(200));
        let response = away.look();
        replies.extend(verdicts(&response));
        response["problem"].is_null()
    });
    replies
}

/// The first post times out and is sent again. The second gets a 500. Only then does the first try of the first land.
fn late_copy_then_failure(first: &[&str], second: &[&str], drops_metadata: bool) -> Away<Slack> {
    let away = over_slack().opened();
    away.phone.workspace().drops_metadata = drops_metadata;
    away.phone.inject(POST, &[LandsLate, None, Status500]);
    assert_eq!(gist(&away.msg(first)), "queued");
    drain(&away);
    assert_eq!(gist(&away.msg(second)), "queued");
    away.phone.land_late_posts();
    away
}

#[test]
fn a_late_copy_of_one_post_is_not_taken_for_the_next() {
    for drops_metadata in [false, true] {
        let away = late_copy_then_failure(&["send", "first"], &["send", "second"], drops_metadata);
        drain(&away);
        assert_eq!(away.phone.read()[1..], ["🤖 first", "🤖 first", "🤖 second"]);
    }
}

#[test]
fn a_late_copy_is_not_taken_for_a_later_post_in_the_same_words() {
    let away = late_copy_then_failure(&["send", "CI is red"], &["send", "CI is red"], false);
    drain(&away);
    assert_eq!(away.phone.read()[1..], ["🤖 CI is red"; 3]);
}

#[test]
fn a_yes_to_a_late_copy_does_not_answer_a_question_that_never_arrived() {
    for drops_metadata in [false, true] {
        let ask = |text| ["ask", text, "--timeout", "0"];
        let away = late_copy_then_failure(&ask("Rename it?"), &ask("Drop it?"), drops_metadata);
        away.phone.write("yes");
        assert_eq!(drain(&away), ["yes (before_question) (ambiguous)"]);
        assert!(away.phone.read().contains(&"🤖 proj Q2: Drop it?".into()));
    }
}

#[test]
fn a_yes_under_a_late_copy_does_not_answer_the_question_above_it() {
    let away = over_slack().opened();
    away.phone.inject(POST, &[LandsLate]);
    away.ask("Rename it?");
    drain(&away);
    away.phone.write("no");
    away.look();
    away.ask("Drop it?");
    away.phone.land_late_posts();
    away.phone.write("yes");
    assert_eq!(verdicts(&away.look()), ["yes (ambiguous)"]);
}

#[test]
fn replies_in_short_pages_arrive_though_every_second_request_is_refused() {
    // A short hold is waited for. After a long one, the next command goes on from the last page that was read.
    for (method, seconds) in [(READ, 1), (READ, 600), (HISTORY, 1)] {
        let away = over_slack().opened();
        away.phone.workspace().page_size = Some(2);
        for reply in ["yes", "wait", "NO"] {
            if method == READ { away.phone.write(reply) } else { away.phone.say(reply) }
        }
        let faults: [Fault; 2] = [None, RetryAfter(seconds)];
        away.phone.inject(method, &faults.repeat(100));
        // No reply may come before the others, or the agent would act on the "yes".
        let looks: Vec<_> = (0..3).map(|_| verdicts(&away.look())).filter(|replies| !replies.is_empty()).collect();
        assert_eq!(looks, [["yes", "wait", "NO"]], "{method} {seconds}");
    }
}
