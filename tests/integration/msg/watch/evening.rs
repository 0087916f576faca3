//! One evening with five sessions, and all that the phone shows of it.

use serde_json::{Value, json};

use super::WatchFixture;
use super::dialogs::{DECLINED, question};
use crate::support::records::Dialect::{Claude, Codex};
use crate::support::telegram::{OWNER, Telegram};
use crate::support::turns::{EARLIER, Turns};
use crate::support::until;

const WAKE: &str = "The human's phone has a message for this session: run `afkswitch msg wait --timeout 0` in the foreground to read it.";
const DARK_MODE: &str = "## Summary\n\nDark mode is in, behind the `theme` flag.\n\n- **Done:** colours and icons\n\
    - **Not done:** print styles\n\nThe contrast test fails on Safari. Do not merge until that is resolved.";
const MIGRATION: &str = "The orders table has 40 million rows, so there are two ways:\n\n\
    1. Add a nullable column, and fill it in batches.\n2. Rewrite the table in one transaction.\n\nWhich approach?";

/// The session is woken, reads its replies, and goes on with these steps.
fn wake(fixture: &mut WatchFixture<Telegram>, id: &str, status: &str, steps: impl FnOnce(Turns) -> Turns) {
    fixture.read(id);
    let woken = |turns: Turns| turns.woken("task_notification", WAKE).step("afkswitch msg wait --timeout 0");
    fixture.step(id, status, |turns| steps(woken(turns)));
}

fn screen(phone: &Telegram, root: &str) -> String {
    let messages = phone.cloud().messages.clone();
    let entry = |message: &Value| {
        let text = message["text"].as_str().unwrap().replace(root, "/");
        if message["from"]["is_bot"] != true {
            return format!("[you] {text}");
        }
        let sent = phone.calls("sendMessage").into_iter().find(|sent| sent["text"] == message["text"]).unwrap();
        let rows = sent["reply_markup"]["inline_keyboard"].as_array().cloned().unwrap_or_default();
        let buttons: String = rows.iter().map(|row| format!("\n( {} )", row[0]["text"].as_str().unwrap())).collect();
        format!("[{}] {text}{buttons}", if message["disable_notification"] == true { "quiet" } else { "RINGS" })
    };
    messages.iter().map(entry).collect::<Vec<_>>().join("\n\n")
}

#[test]
#[cfg_attr(windows, ignore = "the snapshot holds a command for a Unix shell")]
fn an_evening_with_five_sessions() {
    let mut fixture =
        WatchFixture::over(&[("api", Claude), ("web", Claude), ("db", Codex), ("ci", Claude)], |scratch| {
            let telegram = Telegram::start(false);
            telegram.configure(scratch);
            telegram
        });
    let _module = fixture.pretend_module();
    fixture.sessions.add(
        "docs",
        "idle",
        Turns::new(Claude).at(EARLIER).turn("The guide is drafted. Shall I publish it?"),
    );
    for id in ["api", "web"] {
        fixture.step(id, "busy", |turns| turns.prompt("go").step("make"));
    }
    fixture.step("db", "busy", |turns| turns.prompt("go"));
    fixture.start();
    let publish = fixture.shown("Shall I publish it?");

    fixture.step("ci", "idle", |turns| {
        turns.woken("scheduled", "check CI").step("gh run list").finish("CI is still running.")
    });
    fixture.step("web", "idle", |turns| turns.finish(DARK_MODE));
    fixture.shown("Do not merge");
    fixture.step("api", "waiting", |turns| turns.run("install", "npm install left-pad"));
    fixture.phone.tap(OWNER, &fixture.shown("npm install"), "0");
    until("it is skipped", || !fixture.orders("api").is_null());
    fixture.step("api", "busy", |turns| turns.result("install", DECLINED, true));
    fixture.shown("Skipped.");

    fixture.step("db", "idle", |turns| turns.step("psql").finish(MIGRATION));
    fixture.phone.quote(&fixture.shown("Which approach?"), "1, in batches");
    wake(&mut fixture, "db", "idle", |turns| turns.step("migrate").finish("The column is added and filled."));
    fixture.shown("added and filled");

    let questions = json!({"questions": [question("Where should sessions be kept?", ["Redis", "Postgres"])]});
    fixture.step("api", "waiting", |turns| turns.call("ask", "AskUserQuestion", questions));
    fixture.phone.tap(OWNER, &fixture.shown("Where should sessions"), "1");
    fixture.read("api");
    let words = "Sessions are now kept in Postgres.\n\nPut off: installing left-pad";
    fixture.step("api", "idle", |turns| turns.result("ask", DECLINED, true).step("make").finish(words));
    fixture.shown("now kept in Postgres");

    fixture.step("ci", "idle", |turns| turns.woken("scheduled", "check CI").step("gh run list").finish("CI is green."));
    fixture
        .step("web", "idle", |turns| turns.woken("task_notification", "lint ended").step("cat").finish("Lint passes."));
    fixture.shown("Lint passes.");
    for (command, answer) in [("pause", "Paused 5"), ("resume", "Resumed 5")] {
        fixture.phone.send(json!({"text": command}));
        fixture.shown(answer);
    }
    fixture.phone.quote(&publish, "not yet");
    wake(&mut fixture, "docs", "idle", |turns| turns.finish("Understood. The guide stays a draft."));
    fixture.shown("stays a draft");
    fixture.work("web", "ended", "npm run e2e");
    fixture.shown("web died");
    insta::assert_snapshot!(screen(&fixture.phone, &fixture.scratch().text_path("")));
}
