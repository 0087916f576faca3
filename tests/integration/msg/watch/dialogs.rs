//! From a dialog to the phone, and from the phone to the orders that the phone module reads.

use serde_json::{Value, json};

use super::WatchFixture;
use crate::msg::says;
use crate::support::records::Dialect::{Claude, Codex};
use crate::support::telegram::OWNER;
use crate::support::{has, until};

pub const DECLINED: &str = "afkswitch declined this dialog from the human's phone";

pub fn question(text: &str, labels: [&str; 2]) -> Value {
    json!({"question": text, "header": "Choice", "options": labels.map(|label| json!({"label": label}))})
}

#[test]
fn taps_answer_a_question_dialog_once_each_question_has_an_answer() {
    let mut fixture = WatchFixture::on_telegram(&[("api", Claude)]);
    let _module = fixture.pretend_module();
    let questions =
        json!({"questions": [question("Which store?", ["Redis", "Disk"]), question("Why?", ["Cost", "Speed"])]});
    fixture.step("api", "waiting", |turns| turns.prompt("go").call("call-1", "AskUserQuestion", questions));
    let second = fixture.shown("Q2: Why?");
    fixture.phone.tap(OWNER, &second, "1");
    until("its buttons are gone", || !fixture.phone.calls("editMessageReplyMarkup").is_empty());
    assert_eq!((fixture.orders("api"), fixture.is_rung("api")), (Value::Null, false));
    fixture.phone.tap(OWNER, &fixture.shown("Q1: Which store?"), "0");
    assert_eq!(fixture.read("api"), ["Speed -> Why?", "Redis -> Which store?"]);
    assert_eq!(fixture.orders("api")["decline"], json!([{"call": "call-1", "reason": "answered"}]));
    fixture.step("api", "busy", |turns| turns.result("call-1", DECLINED, true));
    until("the order is gone", || fixture.orders("api").is_null());
}

#[test]
fn skip_names_the_call_that_was_posted_and_a_yes_allows_nothing() {
    let mut fixture = WatchFixture::on_telegram(&[("api", Claude), ("web", Claude)]);
    let _module = fixture.pretend_module();
    fixture.step("api", "waiting", |turns| turns.prompt("go").run("first", "npm install"));
    let first = fixture.shown("npm install");
    fixture.phone.quote(&first, "yes, allow it");
    has(&fixture.wait_for_post("the dialog still waits"), &["Only the keyboard can allow it", "skip"]);
    assert_eq!(fixture.orders("api"), Value::Null);
    fixture.phone.send(json!({"text": "Skip"}));
    until("it is ordered", || fixture.orders("api")["decline"] == json!([{"call": "first", "reason": "skipped"}]));
    says(&fixture.msg("api", &["wait", "--timeout", "0"]), "next", &["allows nothing that was declined"]);

    fixture.step("api", "waiting", |turns| turns.result("first", DECLINED, true).run("second", "git push"));
    fixture.shown("Skipped.");
    fixture.shown("git push");
    fixture.phone.tap(OWNER, &first, "0");
    fixture.shown("That dialog has closed");
    assert_eq!(fixture.orders("api"), Value::Null);
}

#[test]
fn without_the_module_only_the_keyboard_can_answer() {
    let mut fixture = WatchFixture::on_telegram(&[("api", Claude)]);
    let questions = json!({"questions": [question("Which store?", ["Redis", "Disk"])]});
    fixture.step("api", "waiting", |turns| turns.prompt("go").call("1", "AskUserQuestion", questions));
    let post = fixture.shown("only at the keyboard");
    assert!(post["reply_markup"].is_null());
    fixture.phone.quote(&post, "skip");
    fixture.shown("cannot be skipped from here");
    assert_eq!(fixture.orders("api"), Value::Null);
}

#[test]
fn stop_orders_the_end_of_the_turn_and_says_where_it_cannot() {
    let mut fixture = WatchFixture::on_telegram(&[("api", Claude), ("web", Codex)]);
    let _module = fixture.pretend_module();
    fixture.work("api", "busy", "sleep 600");
    fixture.finish("web", "Done.");
    fixture.shown("Done.");
    fixture.phone.send(json!({"text": "/stop"}));
    has(&fixture.wait_for_post("Sent stop to 2 sessions."), &["In web it is heard at the next step"]);
    assert!(fixture.orders("api")["stop_at"].is_i64());
    fixture.back();
    assert_eq!(fixture.orders("api"), Value::Null);
}
