//! A watch of the release 3faf305 that is still running after an upgrade, beside this release's commands.

use super::WatchFixture;
use crate::msg::Phone;
use crate::support::records::Dialect::Claude;
use crate::support::telegram::Telegram;
use crate::support::{finish, spawn};

fn nothing_is_lost<P: Phone>(mut fixture: WatchFixture<P>, write: impl Fn(&P, &str)) {
    let old = std::env::var("AFKSWITCH_OLD").expect("AFKSWITCH_OLD names the afkswitch of 3faf305");
    fixture.watch = Some(spawn(&mut fixture.scratch().program(old, &["msg", "watch"])));
    fixture.wait_for_post("Watching");
    for round in 1..=5 {
        for id in ["api", "web"] {
            let question = format!("Step {round} of {id}?");
            assert_eq!(fixture.msg(id, &["ask", &question, "--timeout", "0"])["question"], 2 * round - 1);
            write(&fixture.phone, &format!("{id}: no {round}"));
            assert_eq!(fixture.read(id), [format!("no {round} -> {question}")]);

            let question = format!("Did {id} do {round} well?");
            fixture.finish(id, &question);
            fixture.wait_for_post(&question);
            let waiting = spawn(&mut fixture.msg_command(id, &["wait", "--timeout", "120"]));
            write(&fixture.phone, &format!("{id}: yes"));
            assert_eq!(finish(waiting).json()["replies"][0]["answers"], question);
        }
    }
    write(&fixture.phone, "api: last words");
    assert!(fixture.scratch().run(&["back"]).ok().contains("has not read your reply \"last words\""));
    finish(fixture.watch.take().unwrap()).ok();
}

#[test]
#[ignore = "it needs a build of 3faf305, as docs/development.md says"]
fn on_slack_and_on_telegram_nothing_is_lost() {
    let sessions = [("api", Claude), ("web", Claude)];
    nothing_is_lost(WatchFixture::with(&sessions), |slack, typed| slack.say(typed));
    let on_telegram = WatchFixture::over(&sessions, |scratch| {
        let telegram = Telegram::start(false);
        telegram.configure(scratch);
        telegram
    });
    nothing_is_lost(on_telegram, |telegram, typed| drop(telegram.reply(typed)));
}
