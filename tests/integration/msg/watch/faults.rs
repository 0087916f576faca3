//! A bad token, a lost network, sleep and kills.

use std::time::{Duration, SystemTime};

use super::WatchFixture;
use crate::msg::says;
use crate::support::records::Dialect::Claude;
use crate::support::slack::{BOT_TOKEN, Fault, HISTORY, POST, READ};
use crate::support::{AFKSWITCH, has, run, until};

/// `afk`, `status` and `doctor` all tell of it, and none uses the network for that.
#[track_caller]
fn all_tell_of(fixture: &WatchFixture, cause: &str) {
    let (scratch, calls) = (fixture.scratch(), fixture.phone.workspace().calls.len());
    for told in [scratch.run(&["afk"]).ok(), scratch.run(&["status"]).ok(), scratch.slash("afk", "").message] {
        has(&told, &["Your phone is NOT reached", cause]);
    }
    has(&scratch.run(&["doctor"]).failed(), &["BROKEN  msg: the last try to reach your phone failed", cause]);
    assert_eq!(scratch.run(&["status", "--json"]).json()["listening"], false);
    assert!(fixture.watch.is_some() || fixture.phone.workspace().calls.len() == calls);
}

#[test]
fn a_token_that_is_rejected_at_the_start_ends_the_watch_loudly_until_it_works() {
    let mut fixture = WatchFixture::with(&[]);
    fixture.scratch().link(AFKSWITCH, "bin/afkswitch");
    fixture.sessions.scratch.set("SLACK_BOT_TOKEN", "xoxb-stale");
    let told = fixture.scratch().run(&["afk", "--watch"]).failed();
    has(&told, &["Away since", "Slack answered invalid_auth", "OAuth Token"]);
    assert!(!told.contains("xoxb-stale") && !told.contains("listening"), "{told}");
    all_tell_of(&fixture, "invalid_auth");
    has(&fixture.scratch().run(&["doctor", "--phone"]).failed(), &["BROKEN  msg: Slack answered invalid_auth"]);

    fixture.sessions.scratch.set("SLACK_BOT_TOKEN", BOT_TOKEN);
    has(&fixture.scratch().run(&["doctor", "--phone"]).stdout, &["ok      msg: slack answers", "no watch runs"]);
    has(&fixture.scratch().run(&["status"]).ok(), &["Nobody is listening to your phone"]);
    assert_eq!(fixture.phone.posts(None), [""; 0]);
}

#[test]
fn a_refusal_that_comes_later_is_told_and_outlasts_the_watch() {
    let mut fixture = WatchFixture::watched(&[("api", Claude)]);
    let says = |fixture: &WatchFixture, words| until(words, || fixture.scratch().run(&["status"]).ok().contains(words));
    assert_eq!(fixture.scratch().run(&["status", "--json"]).json()["listening"], true);
    fixture.phone.inject(POST, &[Fault::Error("missing_scope"); 100]);
    fixture.finish("api", "Done.");
    says(&fixture, "missing_scope");
    fixture.phone.workspace().faults.clear();
    has(&fixture.posts(1).concat(), &["api: Done."]);
    says(&fixture, "The watch is listening to your phone over slack.");

    fixture.phone.inject(HISTORY, &[Fault::Error("token_revoked"); 100]);
    says(&fixture, "token_revoked");
    all_tell_of(&fixture, "token_revoked");
    assert_eq!(fixture.back().iter().filter(|line| line.contains("token_revoked")).count(), 1);
    all_tell_of(&fixture, "token_revoked");
}

#[test]
fn a_lost_network_delays_posts_and_replies_and_loses_neither() {
    let mut fixture = WatchFixture::with(&[("api", Claude)]);
    fixture.phone.inject(HISTORY, &[Fault::HangUp]);
    fixture.finish("api", "One.");
    fixture.start();
    fixture.posts(2);
    fixture.phone.inject(POST, &[Fault::HangUpAfter]);
    [HISTORY, READ].iter().for_each(|method| fixture.phone.inject(method, &[Fault::HangUp; 5000]));
    fixture.reply("One.", "no");
    fixture.finish("api", "Two.");
    fixture.posts(1);
    until("status tells", || fixture.scratch().run(&["status"]).ok().contains("its last read failed: Slack did not"));
    fixture.phone.workspace().faults.clear();
    assert_eq!(fixture.read("api"), ["no"]);
    fixture.finish("api", "Three.");
    assert_eq!(fixture.posts(1), ["! api: Three.\n\nNo session is at work now."]);
    let printed = fixture.back();
    has(&printed[0], &["Warning: Slack did not answer", "keeps trying"]);
    assert!(printed.len() < 12, "{printed:#?}");
}

#[test]
fn a_verb_does_not_take_the_watchs_failed_reads_for_silence() {
    let fixture = WatchFixture::watched(&[("api", Claude)]);
    fixture.phone.inject(HISTORY, &[Fault::HangUp; 5000]);
    until("status tells", || fixture.scratch().run(&["status"]).ok().contains("its last read failed"));
    let asked = fixture.msg("api", &["ask", "Rename it?", "--default", "yes", "--timeout", "0"]);
    says(&asked, "problem", &["Slack did not answer"]);
    says(&asked, "next", &["could not be read"]);
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_watch_that_slept_is_not_counted_on_and_then_catches_up() {
    let mut fixture = WatchFixture::watched(&[("api", Claude)]);
    let signal = |fixture: &WatchFixture, name: &str| {
        let pid = fixture.watch.as_ref().unwrap().id().to_string();
        run(&mut fixture.scratch().program("/bin/sh", &["-c", r#"kill -s "$0" "$1""#, name, &pid]), "").ok()
    };
    signal(&fixture, "STOP");
    let beacon = std::fs::File::open(fixture.scratch().path("home/.afkswitch/threads/watch.lock")).unwrap();
    until("it counts as stuck", || {
        beacon.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
        fixture.scratch().run(&["status"]).ok().contains("hears nothing. End it, and start it again.")
    });
    has(&fixture.scratch().run(&["doctor"]).failed(), &["BROKEN  msg: a watch is running, but it is stuck"]);
    fixture.finish("api", "Meanwhile.");
    fixture.phone.say("api: awake?");
    signal(&fixture, "CONT");
    has(&fixture.posts(1).concat(), &["Meanwhile."]);
    assert_eq!(fixture.read("api"), ["awake?"]);
    has(&fixture.scratch().run(&["status"]).ok(), &["The watch is listening"]);
}

#[test]
fn kills_at_random_points_repeat_no_event_and_lose_no_reply() {
    let ids = ["api", "web", "docs"];
    let mut fixture = WatchFixture::with(&ids.map(|id| (id, Claude)));
    let (mut rng, mut heard) = (fastrand::Rng::new(), ids.map(|_| Vec::new()));
    println!("seed {}", rng.get_seed());
    fixture.phone.hurry(fixture.scratch(), Duration::from_millis(5));
    for round in 0..4 {
        for id in ids {
            fixture.finish(id, &format!("Round {round} of {id}."));
            fixture.phone.say(&format!("{id}: name {round}"));
            if round > 0 {
                fixture.reply(&format!("of {id}."), &format!("thread {round}"));
            }
        }
        // Counted in calls, so that the kills fall in the work however slow the machine is.
        for _ in 0..6 {
            let goal = fixture.phone.workspace().calls.len() + rng.usize(1..6);
            fixture.start();
            until("it makes its calls", || fixture.phone.workspace().calls.len() >= goal);
            std::thread::sleep(Duration::from_micros(rng.u64(..10_000)));
            fixture.kill();
            // A turn that the dead watch booked would only make the test slow.
            let _ = std::fs::remove_file(fixture.scratch().path("home/.afkswitch/slack-pace.json"));
        }
        fixture.start();
        fixture.posts(if round == 0 { 4 } else { 3 });
        for (id, heard) in ids.iter().zip(&mut heard) {
            while heard.len() <= 2 * round {
                heard.extend(fixture.read(id));
            }
        }
    }
    let posts = fixture.phone.posts(None);
    assert_eq!(posts.len(), 1 + 4 * ids.len(), "{posts:#?}");
    assert_eq!(heard, [["name 0", "name 1", "thread 1", "name 2", "thread 2", "name 3", "thread 3"]; 3]);
}
