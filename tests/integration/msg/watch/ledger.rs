//! The whole watch, with its real processes, files and locks, under seeded kills, bad answers and clock jumps. It is
//! judged by a ledger of what the human wrote and of what the sessions said.

use std::time::Duration;

use super::WatchFixture;
use crate::msg::kill;
use crate::support::records::Dialect::Claude;
use crate::support::slack::{Fault, HISTORY, POST, READ};
use crate::support::{Scratch, spawn, until};

const SESSIONS: [&str; 3] = ["api", "web", "docs"];
const BAD_ANSWERS: [Fault; 6] = [
    Fault::HangUp,
    Fault::HangUpAfter,
    Fault::Status500,
    Fault::Status500After,
    Fault::InternalErrorAfter,
    Fault::RetryAfter(1),
];

/// One message of the human's.
struct Written {
    session: &'static str,
    text: String,
    answers: Option<String>,
}

/// Whose clock jumps in a night.
#[derive(Clone, Copy, PartialEq)]
enum Jumps {
    Service,
    Machine,
}

#[test]
fn every_reply_arrives_once_at_its_question_and_every_question_is_posted_once() {
    run_nights(Jumps::Service);
}

#[test]
#[ignore = "it needs Debian's libfaketime"]
fn jumps_of_the_machines_own_clock_lose_and_repeat_nothing() {
    run_nights(Jumps::Machine);
}

/// AFKSWITCH_RUNS sets the number of nights, and AFKSWITCH_SEED the first seed.
fn run_nights(jumps: Jumps) {
    let setting = |name: &str| std::env::var(name).ok().map(|value| value.parse::<u64>().unwrap());
    let first = setting("AFKSWITCH_SEED").unwrap_or(0);
    for seed in first..first + setting("AFKSWITCH_RUNS").unwrap_or(1) {
        println!("seed {seed}");
        run_night(&mut fastrand::Rng::with_seed(seed), jumps);
    }
}

/// Every program of the fixture gets a wall clock that differs from the real one by what the file `clock` says.
fn fake_the_clock(scratch: &mut Scratch) {
    let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
    assert!(std::path::Path::new(&library).exists(), "{library} is missing");
    scratch.write("clock", "+0");
    scratch.set("LD_PRELOAD", &library);
    scratch.set("FAKETIME_TIMESTAMP_FILE", &scratch.text_path("clock"));
    scratch.set("FAKETIME_NO_CACHE", "1");
    scratch.set("FAKETIME_DONT_FAKE_MONOTONIC", "1");
}

fn run_night(rng: &mut fastrand::Rng, jumps: Jumps) {
    let mut fixture = WatchFixture::with(&SESSIONS.map(|id| (id, Claude)));
    if jumps == Jumps::Machine {
        fake_the_clock(&mut fixture.sessions.scratch);
    }
    let standby = |fixture: &WatchFixture| spawn(&mut fixture.scratch().command(&["msg", "watch", "--standby"]));
    let mut standbys = vec![standby(&fixture), standby(&fixture)];
    fixture.posts(1);
    let (mut ledger, mut heard, mut questions) = (Vec::new(), Vec::new(), Vec::new());
    for step in 0..40 {
        let session = *rng.choice(&SESSIONS).unwrap();
        match rng.u8(..12) {
            0 | 1 => {
                let question = format!("Is step {step} right?");
                fixture.finish(session, &question);
                fixture.wait_for_post(&question);
                let text = format!("answer {step}");
                fixture.reply(&question, &text);
                ledger.push(Written { session, text, answers: Some(question.clone()) });
                questions.push(question);
            }
            2..5 => {
                let text = format!("all: word {step}");
                fixture.phone.say(&text);
                let for_each = |session| Written { session, text: format!("word {step}"), answers: None };
                ledger.extend(SESSIONS.map(for_each));
            }
            5 | 6 => {
                kill(standbys.remove(0));
                standbys.push(standby(&fixture));
            }
            7 | 8 => {
                fixture.phone.inject(rng.choice([POST, READ, HISTORY]).unwrap(), &[rng.choice(BAD_ANSWERS).unwrap()])
            }
            9 if jumps == Jumps::Machine => {
                let new = fixture.scratch().write("clock.new", format!("{:+}", rng.i32(-3600..3600)));
                std::fs::rename(new, fixture.scratch().path("clock")).unwrap();
            }
            9 => fixture.phone.workspace().clock_lag = Duration::from_secs(rng.u64(..600)),
            _ => heard.extend(collect(&fixture, session)),
        }
        std::thread::sleep(Duration::from_millis(rng.u64(..150)));
    }
    until("every reply has arrived", || {
        heard.extend(SESSIONS.iter().flat_map(|session| collect(&fixture, session)));
        heard.len() >= ledger.len()
    });
    for child in standbys {
        kill(child);
    }
    let mut written: Vec<_> = ledger.into_iter().map(|it| (it.session, it.text, it.answers)).collect();
    written.sort();
    heard.sort();
    assert_eq!(heard, written);
    for question in questions {
        assert_eq!(fixture.count_posts(&question), 1, "{question}");
    }
    assert_eq!(fixture.count_posts("Watching"), 1);
}

/// What a session reads if it has been woken: itself, each reply's text, and the question that it answers.
fn collect(fixture: &WatchFixture, session: &'static str) -> Vec<(&'static str, String, Option<String>)> {
    if !fixture.is_rung(session) {
        return Vec::new();
    }
    let answer = fixture.msg(session, &["wait", "--timeout", "0"]);
    let replies = answer["replies"].as_array().unwrap_or_else(|| panic!("{answer}")).iter();
    replies.map(|it| (session, it["text"].as_str().unwrap().into(), it["answers"].as_str().map(Into::into))).collect()
}
