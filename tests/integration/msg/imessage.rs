//! What is particular to iMessage: chat.db's shapes, `osascript`, and one session per handle.

use serde_json::json;

use super::{Phone, gist, kill, over_imessage, says, verdicts};
use crate::support::messages::Shape::*;
use crate::support::messages::{HANDLE, Row, SECOND};
use crate::support::{AWKWARD_NOTE, finish, has, run, spawn, until};

const CONFIG: &str = "home/.claude/afk/imessage.json";
const REGISTRY: &str = "home/.claude/afk/imessage_sessions.json";

#[test]
fn every_shape_of_chat_gives_each_reply_once() {
    for shape in [TwoAppleIds, Doubled, DoubledWithEmptyOwnRow, OwnRowOnly, UnderOtherAddress] {
        let away = over_imessage(shape).opened();
        assert_eq!(gist(&away.msg(&["send", "It's done."])), "sent", "{shape:?}");
        away.phone.write("yes");
        away.phone.write("yes");
        assert_eq!(gist(&away.look()), "reply | text: yes | text: yes", "{shape:?}");
        assert_eq!(gist(&away.look()), "timeout", "{shape:?}");
    }
}

#[test]
fn only_the_humans_new_words_are_replies() {
    let away = over_imessage(OwnRowOnly);
    away.phone.write("history");
    let away = away.opened();
    let first = Row::sent("go");
    away.phone.mac().insert(&first);
    assert_eq!(gist(&away.look()), "reply | text: go");
    let noise = [
        Row { is_from_me: false, date: first.date + SECOND, ..first.clone() },
        first.clone(),
        Row { chat: 3, ..Row::received("in a group") },
        Row { tapback: 2001, ..Row::received("Liked “🤖 proj”") },
        Row { date: first.date - 3600 * SECOND, ..Row::received("backfill") },
        Row { service: "SMS".into(), ..Row::received("forged") },
        Row::received(""),
    ];
    noise.iter().for_each(|row| away.phone.mac().insert(row));
    away.phone
        .mac()
        .db
        .execute(
            "UPDATE message SET text = 'edited' WHERE ROWID = (SELECT min(ROWID) FROM message WHERE date = ?)",
            [first.date],
        )
        .unwrap();
    assert_eq!(gist(&away.look()), "timeout");

    away.phone.mac().insert(&Row { date: first.date - 1, ..Row::received("delivered late") });
    away.phone.mac().insert(&Row { body: b"\x04\x0bstreamtyped cut".into(), ..Row::received("") });
    has(&gist(&away.look()), &["reply | text: delivered late | text: [", "could not be decoded"]);
}

#[test]
fn the_script_is_constant_and_sms_works_with_a_handle_as_typed() {
    let away = over_imessage(TwoAppleIds);
    away.scratch.write(CONFIG, "\u{feff}{\r\n\"handle\": \" +1 (555) 010-0123\", \"service\": \"sms\"}\r\n");
    let away = away.opened();
    away.msg(&["send", AWKWARD_NOTE]);
    assert_eq!(away.phone.mac().calls[1], ["-", HANDLE, &format!("🤖 {AWKWARD_NOTE}"), "SMS"]);
    assert_eq!(away.scratch.read("home/script"), include_str!("../../../src/msg/transports/imessage/send.applescript"));
    away.phone.mac().insert(&Row { service: "SMS".into(), ..Row::received("by text") });
    assert_eq!(gist(&away.look()), "reply | text: by text");
    for (config, field) in
        [(json!({"handle": "555-0123"}), "`handle`"), (json!({"handle": HANDLE, "service": "fax"}), "`service`")]
    {
        away.scratch.write(CONFIG, config.to_string());
        says(&away.look(), "message", &[field, "imessage.json"]);
    }
}

#[test]
fn a_send_with_no_row_is_unconfirmed_and_never_sent_again() {
    let away = over_imessage(Doubled).opened();
    away.phone.mac().send_error = None;
    assert_eq!(gist(&away.msg(&["ask", "Lost?"])), "error: unconfirmed");
    let sending = away.start(&["send", "killed"]);
    until("Messages takes it", || away.phone.read().len() == 3);
    kill(sending);
    away.phone.mac().send_error = Some(0);
    let next = away.msg(&["send", "next"]);
    assert_eq!(gist(&next), "sent");
    says(&next, "problem", &["earlier post", "killed", "unconfirmed"]);
    let again = away.msg(&["ask", "Lost?", "--timeout", "0"]);
    assert_eq!((gist(&again), &again["problem"]), ("timeout".into(), &json!(null)));
    assert_eq!(away.phone.read()[1..], ["🤖 proj Q1: Lost?", "🤖 killed", "🤖 next"]);
}

#[test]
fn a_question_that_bounced_is_not_open_and_can_be_asked_again() {
    let away = over_imessage(Doubled).opened();
    away.phone.mac().send_error = Some(22);
    assert_eq!(gist(&away.msg(&["ask", "Deploy?"])), "error: send_failed");
    away.phone.mac().send_error = Some(0);
    assert_eq!(gist(&away.msg(&["ask", "Deploy?", "--timeout", "0"])), "timeout");
    assert_eq!(away.phone.read()[1..], ["🤖 proj Q1: Deploy?", "🤖 proj Q2: Deploy?"]);
}

#[test]
fn a_send_killed_in_one_absence_is_not_repeated_in_the_next() {
    let away = over_imessage(Doubled).opened();
    away.phone.mac().send_error = None;
    let sending = away.start(&["send", "once"]);
    until("Messages takes it", || away.phone.read().len() == 2);
    kill(sending);
    away.phone.mac().insert(&Row::sent("🤖 once"));
    away.phone.mac().send_error = Some(0);
    away.scratch.set_state("afk", None, 9);
    let opened = away.msg(&["open"]);
    assert_eq!((gist(&opened), &opened["problem"], away.phone.read().len()), ("sent".into(), &json!(null), 3));
}

#[test]
fn a_yes_after_a_post_of_watch_is_ambiguous() {
    let away = over_imessage(Doubled).opened();
    away.msg(&["ask", "Force-push main?", "--timeout", "0"]);
    away.phone.mac().insert(&Row::sent("🤖 watch: web is waiting: permission prompt."));
    away.phone.write("yes");
    assert_eq!(verdicts(&away.msg(&["send", "news"])), ["yes (ambiguous)"]);
}

#[test]
fn the_preflight_names_each_fix_and_a_failed_open_holds_nothing() {
    let away = over_imessage(Doubled);
    away.scratch.write("home/refusal", "45:94: execution error: Keine Berechtigung für „Nachrichten“. (-1743)\n");
    says(&away.msg(&["open"]), "message", &["Privacy & Security > Automation"]);
    std::fs::remove_file(away.scratch.path("home/refusal")).unwrap();
    assert_eq!(gist(&away.msg_as("two", &["open"])), "sent");

    // A link to itself can be neither examined nor opened, like a file that macOS guards. That holds for root too.
    away.scratch.link("guarded", "home/guarded");
    for (path, fix) in
        [("~/guarded", "Full Disk Access"), ("~/none.db", "sign in"), ("~/script", "database of Messages")]
    {
        away.scratch.write(CONFIG, json!({"handle": HANDLE, "chat_db": path}).to_string());
        says(&away.msg(&["open"]), "message", &[fix]);
        has(&away.scratch.run(&["msg", "setup", "imessage"]).failed(), &[fix]);
    }
    std::fs::remove_file(away.scratch.path("bin/osascript")).unwrap();
    says(&away.msg(&["open"]), "message", &["needs a Mac", "Use Slack"]);
    assert_eq!(away.phone.read().len(), 1);
}

#[test]
fn one_session_has_the_handle_until_it_closes_or_the_absence_ends() {
    let away = over_imessage(Doubled);
    away.scratch.write(REGISTRY, json!({"active": {HANDLE: {"cwd": "/"}, "x@example.com": {"cwd": "/"}}}).to_string());
    let unopened = away.msg(&["ask", "May I?"]);
    says(&unopened, "next", &["run `afkswitch msg open` first"]);
    let racers: Vec<_> = (0..6).map(|n| spawn(&mut away.command(&n.to_string(), &["open"]))).collect();
    let outcomes: Vec<_> = racers.into_iter().map(|racer| gist(&finish(racer).json())).collect();
    assert_eq!(outcomes.iter().filter(|outcome| *outcome == "busy").count(), 5, "{outcomes:?}");
    let busy = away.msg(&["send", "hi"]);
    says(&busy, "next", &[&away.scratch.text_path("proj"), "use Slack"]);
    assert_eq!((gist(&busy), away.phone.read().len()), ("busy".into(), 1));

    away.msg_as(&outcomes.iter().position(|outcome| outcome == "sent").unwrap().to_string(), &["close"]);
    assert_eq!(gist(&away.msg(&["open"])), "sent");
    away.msg(&["close"]);
    says(&away.msg(&["send", "more"]), "next", &["nothing was posted", "run `afkswitch msg open` first"]);
    assert_eq!(gist(&away.msg(&["open"])), "sent");
    away.scratch.run(&["back", "-q"]).ok();
    away.scratch.run(&["afk", "-q"]).ok();
    assert_eq!(gist(&away.msg_as("two", &["open"])), "sent");
    away.phone.write("for two");
    assert_eq!(gist(&away.look()), "busy");
    assert_eq!(gist(&away.msg_as("two", &["wait"])), "reply | text: for two");
    assert_eq!(away.scratch.read_json(REGISTRY)["active"]["x@example.com"], json!({"cwd": "/"}));
}

#[test]
fn a_dead_owner_never_blocks_the_next() {
    let away = over_imessage(Doubled);
    let host = spawn(&mut away.scratch.program("/bin/cat", &[]));
    assert_eq!(gist(&run(away.command("one", &["open"]).env("CLAUDE_PID", host.id().to_string()), "").json()), "sent");
    assert_eq!(gist(&away.msg_as("two", &["open"])), "busy");
    kill(host);
    assert_eq!(gist(&away.msg_as("two", &["open"])), "sent");

    // That owner's process is not known, so its silence is what counts.
    assert_eq!(gist(&away.msg(&["open"])), "busy");
    let mut registry = away.scratch.read_json(REGISTRY);
    registry["active"][HANDLE]["seen_at"] = json!(0);
    away.scratch.write(REGISTRY, registry.to_string());
    assert_eq!(gist(&away.msg(&["open"])), "sent");
}
