//! What else a phone and Messages put in chat.db, and which of it is a reply.

use serde_json::json;

use super::{Phone, gist, over_imessage, verdicts};
use crate::support::messages::Shape::*;
use crate::support::messages::{HANDLE, Row, SECOND};
use crate::support::{finish, until};

const PREVIEW: &str = "balloon_bundle_id = 'com.apple.messages.URLBalloonProvider'";

#[test]
fn an_inline_yes_is_for_the_post_that_it_quotes() {
    for shape in [TwoAppleIds, Doubled, DoubledWithEmptyOwnRow] {
        let away = over_imessage(shape).opened();
        away.ask("Rename it?");
        let older = away.phone.mac().set_on_last("error = 0");
        away.phone.write("no");
        away.ask("Drop the table?");
        for quoted in [&older, "of another day"] {
            away.phone.mac().insert(&Row::received("yes"));
            away.phone.mac().set_on_last(&format!("thread_originator_guid = '{quoted}'"));
        }
        assert_eq!(
            verdicts(&away.look()),
            ["yes -> Rename it? (before_question)", "yes (before_question)"],
            "{shape:?}"
        );
        away.phone.write("keep it");
        assert_eq!(verdicts(&away.look()), ["keep it -> Drop the table?"], "{shape:?}");
    }
}

#[test]
fn what_a_phone_sends_by_itself_is_no_reply() {
    let away = over_imessage(TwoAppleIds);
    away.scratch.write("home/.claude/afk/imessage.json", json!({"handle": HANDLE, "service": "SMS"}).to_string());
    let away = away.opened();
    away.ask("Deploy https://example.com/pr/1 ?");
    let insert = |text: &str, columns: &str| {
        let mac = away.phone.mac();
        mac.insert(&Row { service: "SMS".into(), ..Row::received(text) });
        mac.set_on_last(columns);
    };
    let by_themselves = [
        "Liked “🤖 proj Q1: Deploy…”",
        "Laughed at “something else”",
        "Reacted 👍 to \"🤖 proj Q1\"",
        "Removed a like from “🤖 proj Q1”",
        "Loved an image",
        "\u{200a}👍\u{200a} to “\u{200a}🤖 proj Q1\u{200a}”",
        "Gefällt: „🤖 proj Q1: Deploy“",
        "I’m driving with Focus turned on. I’ll see your message when I get where I’m going.",
        "(I’m not receiving notifications. If this is urgent, reply “urgent” to send a notification through.)",
        "https://example.com/pr/1",
    ];
    by_themselves.iter().for_each(|text| insert(text, "error = 0"));
    insert("Back at five", "is_auto_reply = 1");
    insert("https://example.com/pr/1/", PREVIEW);
    assert_eq!(gist(&away.look()), "timeout");

    insert("no, see https://example.com/why", "error = 0");
    insert("https://example.com/why", PREVIEW);
    ["Liked the first one better", "no to “🤖 proj Q1”", "Auto-reply must stay off", "Removed the flag \"force\""]
        .iter()
        .for_each(|text| insert(text, "error = 0"));
    let heard = [
        "no, see https://example.com/why -> Deploy https://example.com/pr/1 ?",
        "Liked the first one better",
        "no to “🤖 proj Q1”",
        "Auto-reply must stay off",
        "Removed the flag \"force\"",
    ];
    assert_eq!(verdicts(&away.look()), heard);
}

#[test]
fn a_picture_with_a_caption_arrives_as_both() {
    let away = over_imessage(OwnRowOnly).opened();
    away.phone.write("\u{fffc}like this");
    let attach = "INSERT INTO attachment VALUES (1, 'image/png', 'shot.png');
        INSERT INTO message_attachment_join SELECT max(message_id), 1 FROM chat_message_join WHERE chat_id = 1";
    away.phone.mac().db.execute_batch(attach).unwrap();
    away.phone.write("\u{fffc}and this");
    let replies = away.look()["replies"].take();
    assert_eq!(
        [0, 1].map(|n| json!([replies[n]["text"], replies[n]["attachments"]])),
        [json!(["like this", ["shot.png"]]), json!(["and this", ["attachment"]])]
    );
}

#[test]
fn a_clock_that_is_set_back_loses_no_reply_and_moves_no_yes() {
    let away = over_imessage(TwoAppleIds).opened();
    away.ask("Rename it?");
    let earlier = |text: &str| Row { date: Row::received("").date - 120 * SECOND, ..Row::received(text) };
    // Nothing tells this from a message that was written before the question, and delivered late.
    away.phone.mac().insert(&earlier("no"));
    assert_eq!(verdicts(&away.look()), ["no (ambiguous)"]);

    // Written before the clock was set back, so dated after a question that comes later.
    away.phone.mac().insert(&Row { date: Row::received("").date + 120 * SECOND, ..Row::received("yes") });
    assert_eq!(verdicts(&away.ask("Drop the table?")), ["yes -> Rename it? (before_question)"]);
    away.phone.write("keep it");
    assert_eq!(verdicts(&away.look()), ["keep it -> Drop the table?"]);
}

#[test]
fn a_question_whose_row_fails_a_moment_later_was_not_asked() {
    let away = over_imessage(OwnRowOnly).opened();
    away.phone.mac().delivers = false;
    let asking = away.start(&["ask", "Deploy?", "--timeout", "0"]);
    until("its row is there", || away.phone.read().len() == 2);
    std::thread::sleep(std::time::Duration::from_secs(1));
    away.phone.mac().set_on_last("error = 22");
    assert_eq!(gist(&finish(asking).json()), "error: send_failed");
    assert!(!away.scratch.run(&["back"]).ok().contains("Deploy?"));
}
