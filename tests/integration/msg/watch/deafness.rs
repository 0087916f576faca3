//! Faults that must not leave the watch deaf, or make it flood the phone, while it seems to be listening.

use std::time::Duration;

use serde_json::json;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::WatchFixture;
use crate::support::records::Dialect::{Claude, Codex};
use crate::support::slack::{HALF_EMOJI, HUMAN, POST};
use crate::support::telegram::{Fault, Telegram};
use crate::support::{has, until};

fn thread_file(fixture: &WatchFixture, words: &str) -> String {
    let files = fixture.scratch().files("home/.afkswitch/threads");
    let is_it = |name: &str, bytes: &[u8]| !name.starts_with("chat-") && String::from_utf8_lossy(bytes).contains(words);
    format!("home/.afkswitch/threads/{}", files.iter().find(|(name, bytes)| is_it(name, bytes)).unwrap().0)
}

/// Starts a watch whose writes can be made to fail, as on a full disk.
#[cfg(target_os = "linux")]
fn start_on_small_disk(fixture: &mut WatchFixture) -> impl Fn(bool) + use<> {
    let arguments = ["-c", r#"trap "" XFSZ; exec "$0" msg watch"#, crate::support::AFKSWITCH];
    let watch = crate::support::spawn(&mut fixture.scratch().program("/bin/sh", &arguments));
    let pid = watch.id().to_string();
    fixture.watch = Some(watch);
    move |is_full| {
        let limit = if is_full { "--fsize=0:unlimited" } else { "--fsize=unlimited" };
        let status = std::process::Command::new("/usr/bin/prlimit").args(["--pid", &pid, limit]).env_clear().status();
        assert!(status.unwrap().success());
    }
}

#[test]
fn a_post_that_a_proxy_refuses_holds_up_no_other_and_the_phone_is_told() {
    let mut fixture = WatchFixture::watched(&[("api", Claude), ("web", Claude)]);
    fixture.phone.workspace().forbidden_words = Some("DROP TABLE");
    fixture.finish("api", "Shall I run DROP TABLE users?");
    has(&fixture.wait_for_post("could not be sent"), &["api", "proxy", "403"]);
    fixture.finish("api", "Api goes on.");
    fixture.finish("web", "Web goes on.");
    fixture.wait_for_post("Api goes on.");
    fixture.wait_for_post("Web goes on.");
    assert_eq!(fixture.phone.calls(POST).iter().filter(|(form, _)| form["text"].contains("DROP")).count(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn with_a_full_disk_the_phone_is_told_and_a_stop_is_heard_once_there_is_room() {
    let mut fixture = WatchFixture::with(&[("api", Claude)]);
    let set_full = start_on_small_disk(&mut fixture);
    fixture.finish("api", "Working on it.");
    fixture.posts(2);
    set_full(true);
    fixture.reply("Working on it.", "stop");
    until("status says so", || !fixture.is_listening());
    has(&fixture.wait_for_post("Not hearing your replies"), &["cannot write"]);
    set_full(false);
    assert_eq!(fixture.read("api"), ["stop"]);
    fixture.wait_for_post("Listening again");
    assert_eq!(fixture.count_posts("Not hearing"), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_disk_that_fills_after_a_reply_is_stored_causes_one_wake() {
    let mut fixture = WatchFixture::with(&[("api", Codex)]);
    let set_full = start_on_small_disk(&mut fixture);
    // This writes no file itself, since it inherits the watch's limit.
    fixture.scratch().script("codex", r#"ulimit -f unlimited; echo "$@" >> "$HOME/queued""#);
    fixture.step("api", "busy", |turns| turns.prompt("go"));
    fixture.posts(1);
    fixture.phone.say("api: hello");
    until("it is stored", || fixture.is_rung("api"));
    set_full(true);
    fixture.step("api", "idle", |turns| turns.finish("Over."));
    until("it is woken", || !fixture.scratch().read("home/queued").is_empty());
    fixture.let_polls_pass(5);
    assert_eq!(fixture.scratch().read("home/queued").lines().count(), 1);
}

#[test]
fn another_program_that_polls_the_bot_is_told_of_on_the_phone() {
    let fixture = WatchFixture::on_telegram(&[]);
    until("the phone is told", || {
        fixture.phone.rival_polls();
        fixture.count_posts("Not hearing your replies") > 0
    });
    let post = fixture.phone.post("Not hearing");
    has(post["text"].as_str().unwrap(), &["another program"]);
    assert_eq!((&post["disable_notification"], fixture.is_listening()), (&json!(false), false));
}

#[test]
fn a_stop_in_the_thread_of_a_damaged_file_is_still_heard() {
    for damage in [b"{\"version\": 2, \"thr".to_vec(), Vec::new(), vec![b'x'; 20 << 20]] {
        let mut fixture = WatchFixture::watched(&[("api", Claude)]);
        fixture.finish("api", "First words.");
        fixture.posts(1);
        until("it is backed up", || {
            fixture.scratch().read("home/.afkswitch/threads/chat-slack.json").contains("backups")
        });
        fixture.scratch().write(&thread_file(&fixture, "First words."), damage);
        fixture.finish("api", "Second words.");
        fixture.wait_for_post("the record of this thread was damaged");
        fixture.wait_for_post("Second words.");
        fixture.reply("First words.", "stop");
        assert_eq!(fixture.read("api"), ["stop"]);
    }
}

#[test]
fn a_watch_that_moves_to_another_transport_asks_open_questions_again_there() {
    let mut fixture = WatchFixture::watched(&[("api", Claude)]);
    fixture.finish("api", "Drop the table?");
    fixture.posts(1);
    let telegram = Telegram::start(false);
    telegram.configure(&mut fixture.sessions.scratch);
    fixture.start();
    until("it is asked again", || telegram.posts().iter().any(|post| post.contains("Q1: Drop the table?")));
    fixture.wait_for_post("The watch has moved to telegram");
    telegram.quote(&telegram.post("Q1: Drop"), "no");
    assert_eq!(fixture.read("api"), ["no -> Drop the table?"]);
}

#[test]
fn a_clock_that_is_ahead_of_slacks_hides_no_message() {
    let mut fixture = WatchFixture::with(&[("api", Claude)]);
    fixture.phone.workspace().clock_lag = Duration::from_secs(120);
    fixture.scratch().run(&["back", "-q"]).ok();
    fixture.scratch().run(&["afk", "-q"]).ok();
    fixture.start();
    fixture.wait_for_post("Watching");
    fixture.phone.say("pause");
    fixture.wait_for_post("Paused 1 session.");
}

#[test]
#[cfg_attr(windows, ignore = "its stand-in for claude is a shell script")]
fn a_slow_listing_is_not_taken_for_an_empty_one() {
    let mut fixture = WatchFixture::with(&[("api", Claude), ("web", Codex)]);
    fixture.scratch().script("claude", r#"/bin/sleep 3; /bin/cat "$HOME/agents""#);
    fixture.phone.say("pause");
    fixture.start();
    has(&fixture.posts(2).concat(), &["Watching. Running: api, web.", "Paused 2 sessions."]);
    fixture.phone.say("status");
    let brief = fixture.posts(1).concat();
    assert!(brief.contains("api") && !brief.contains("could not be listed"), "{brief}");
}

#[test]
#[cfg_attr(windows, ignore = "its stand-in for claude is a shell script")]
fn a_listing_that_never_works_is_told_of_and_the_phone_is_still_heard() {
    let mut fixture = WatchFixture::with(&[("api", Claude), ("web", Codex)]);
    fixture.scratch().script("claude", "exit 1");
    fixture.start();
    has(&fixture.posts(1)[0], &["Watching. Running: web.", "may leave some sessions out", "could not be listed"]);
    fixture.finish("api", "Drop the table?");
    has(&fixture.posts(1)[0], &["! api Q1: Drop the table?"]);
    fixture.phone.say("api: no");
    assert_eq!(fixture.read("api"), ["no -> Drop the table?"]);
    fixture.phone.say("pause");
    has(&fixture.wait_for_post("Paused 2 sessions."), &["may leave some sessions out"]);
    assert!(fixture.rings_with("you may not hear of their dialogs"));
    assert_eq!(fixture.count_posts("No session is at work"), 0);
}

#[test]
fn half_an_emoji_in_a_link_preview_hides_no_message() {
    let fixture = WatchFixture::watched(&[("api", Claude)]);
    fixture.phone.add(json!({"user": HUMAN, "text": "api: see this", "attachments": [{"text": HALF_EMOJI}]}));
    assert_eq!(fixture.read("api"), ["see this"]);
}

#[test]
fn a_post_that_arrives_but_is_never_confirmed_is_repeated_three_times() {
    let mut fixture = WatchFixture::on_telegram(&[("api", Claude)]);
    fixture.phone.inject("sendMessage", &[Fault::GatewayTimeout; 100]);
    fixture.finish("api", "Drop the table?");
    until("the fourth copy is out", || fixture.count_posts("Drop the table?") == 4);
    fixture.phone.inject("sendMessage", &[]);
    fixture.finish("api", "Went on.");
    fixture.shown("Went on.");
    assert_eq!(fixture.count_posts("Drop the table?"), 4);
}

#[test]
fn a_thread_of_an_earlier_absence_is_heard_without_a_download_of_all_since() {
    let mut fixture = WatchFixture::watched(&[("api", Claude)]);
    fixture.finish("api", "Long ago.");
    fixture.posts(1);
    fixture.back();
    for _ in 0..300 {
        fixture.phone.add(json!({"user": "U0OTHER", "text": "x".repeat(1000)}));
    }
    std::thread::sleep(Duration::from_secs(1));
    fixture.scratch().run(&["afk", "-q"]).ok();
    fixture.start();
    fixture.posts(1);
    fixture.let_polls_pass(3);
    let before = fixture.phone.workspace().bytes_read;
    fixture.let_polls_pass(10);
    assert!(fixture.phone.workspace().bytes_read - before < 50_000);
    fixture.reply("Long ago.", "still there?");
    assert_eq!(fixture.read("api"), ["still there?"]);
}

#[test]
fn an_overloaded_server_gets_a_wake_and_no_ring_unless_retries_are_off() {
    let mut fixture = WatchFixture::watched(&[("api", Claude), ("paused", Claude), ("web", Claude)]);
    fixture.phone.say("paused: pause");
    fixture.posts(1);
    let failed_at = (OffsetDateTime::now_utc() - Duration::from_secs(90)).format(&Rfc3339).unwrap();
    let message = json!({"model": "<synthetic>", "content": [{"type": "text", "text": "API Error: 529 Overloaded"}]});
    let error = json!({"type": "assistant", "isApiErrorMessage": true, "error": "server_error", "message": message});
    fixture.step("api", "idle", |turns| turns.at(&failed_at).prompt("go").record(error.clone()));
    until("it is woken", || fixture.is_rung("api"));
    assert!(fixture.scratch().read("home/.afkswitch/rings/api").starts_with("retry "));
    assert_eq!(fixture.posts(0), [""; 0]);

    fixture.step("paused", "idle", |turns| turns.at(&failed_at).prompt("go").record(error.clone()));
    assert!(!fixture.rings_with("paused failed: API Error: 529 Overloaded\nIt is paused"));
    assert!(!fixture.is_rung("paused"));

    fixture.scratch().write("home/.afkswitch/messaging.json", r#"{"transport": "slack", "retry": false}"#);
    fixture.step("web", "idle", |turns| turns.at(&failed_at).prompt("go").record(error));
    assert!(fixture.rings_with("web failed: API Error: 529 Overloaded\nAny reply makes it try again."));
    assert!(!fixture.is_rung("web"));
}
