//! `msg setup telegram`, and telegram.json as people type it.

use std::io::{BufRead, BufReader, Read};

use serde_json::json;

use super::gist;
use super::telegram::over_telegram;
use crate::support::telegram::{OWNER, SECRET, TOKEN, Telegram};
use crate::support::{AFKSWITCH, Scratch, finish, has, spawn, until};

const CONFIG: &str = "home/.claude/afk/telegram.json";

/// All that setup printed, once `press_start` has been given the link's code and the test has its reply.
fn pair(scratch: &Scratch, phone: &Telegram, flags: &[&str], press_start: impl Fn(&str)) -> String {
    let mut setup = spawn(&mut scratch.command(&[&["msg", "setup", "telegram"], flags].concat()));
    let (mut stdout, mut printed) = (BufReader::new(setup.stdout.take().unwrap()), String::new());
    while !printed.contains("?start=") {
        assert!(stdout.read_line(&mut printed).unwrap() > 0, "{printed}");
    }
    let posts = phone.posts().len();
    press_start(printed.trim_end().rsplit_once("https://t.me/afk_bot?start=").unwrap().1);
    until("the test is posted", || phone.posts().len() > posts || setup.try_wait().unwrap().is_some());
    phone.send(json!({"text": "got it"}));
    stdout.read_to_string(&mut printed).unwrap();
    finish(setup).ok();
    printed
}

#[test]
fn it_goes_from_nothing_to_a_reply_and_pairs_only_with_the_links_holder() {
    let (scratch, phone) = (Scratch::new(), Telegram::start(true));
    scratch.link(AFKSWITCH, "bin/afkswitch");
    let steps = scratch.run(&["msg", "setup", "telegram"]).failed();
    has(&steps, &["1. ", "/newbot", "2. ", "Threaded Mode", "3. ", "--token-command", "no Telegram token"]);
    let stored = scratch.run(&["msg", "setup", "telegram", "--token-command", &format!("echo {TOKEN}")]).failed();
    assert!(stored.contains("must not hold the token") && scratch.files("home").is_empty());

    scratch.write(CONFIG, json!({"api_url": phone.url}).to_string());
    scratch.run(&["install", "--host", "claude"]).ok();
    scratch.script("secret", &format!("echo {TOKEN}"));
    let printed = pair(&scratch, &phone, &["--token-command", "secret", "--allow"], |code| {
        let stranger = json!({"id": 666, "type": "private"});
        phone.send(json!({"text": "/start", "from": stranger, "chat": stranger}));
        phone.send(json!({"text": "/start 0123456789abcdef", "from": stranger, "chat": stranger}));
        phone.send(json!({"text": format!("/start {code}"), "chat": {"id": -5, "type": "group"}}));
        phone.send(json!({"text": format!("/start {code}")}));
        phone.send(json!({"text": format!("/start {code}"), "from": stranger, "chat": stranger}));
    });
    has(&printed, &["█▀", "press Start", "Paired with Owner (@owner)", "a topic of its own", "Got your reply", "Done"]);
    let config = json!({"api_url": phone.url, "token_command": ["secret"], "chat_id": OWNER, "user_id": OWNER});
    assert_eq!(scratch.read_json(CONFIG), config);
    has(&scratch.read("home/.claude/settings.json"), &["afkswitch msg ask"]);
    has(&phone.calls("setMyCommands")[0].to_string(), &["status", "pause", "resume", "stop", "help"]);
    let kept = scratch.files("home").into_values().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(!kept.chain([printed]).any(|text| text.contains(SECRET)));

    scratch.run(&["afk", "-q"]).ok();
    assert_eq!(gist(&scratch.run(&["msg", "open"]).json()), "sent");
    assert_eq!(phone.posts().len(), 2, "the pairing was heard as a message: {:?}", phone.posts());
}

#[test]
fn pairing_again_loses_no_reply_and_a_failure_saves_nothing() {
    let away = over_telegram(false).opened();
    let (scratch, phone, config) = (&away.scratch, &away.phone, away.scratch.read(CONFIG));
    let set_up = || scratch.run(&["msg", "setup", "telegram", "--timeout", "0"]).failed();
    has(&set_up(), &["nobody pressed Start", "nothing was saved", "new link"]);
    phone.cloud().webhook = "https://example.com/hook".into();
    has(&set_up(), &["has a webhook"]);
    phone.cloud().webhook.clear();
    let waiting = away.start(&["wait"]);
    until("it long-polls", || phone.is_long_polled());
    has(&set_up(), &["is polling this bot", "afkswitch back"]);
    super::kill(waiting);
    assert_eq!(scratch.read(CONFIG), config);

    phone.reply("do not deploy");
    let printed = pair(scratch, phone, &[], |code| {
        until("setup has confirmed the reply", || phone.cloud().queue.is_empty());
        phone.send(json!({"text": format!("/start {code}")}));
    });
    has(&printed, &["share one chat", "Threaded Mode"]);
    assert_eq!(away.look()["replies"][0]["text"], "do not deploy");
}

#[test]
fn a_config_works_as_typed_or_names_what_is_wrong() {
    let away = over_telegram(false);
    let send = |ids: &str| {
        away.scratch.write(CONFIG, format!("\u{feff}{{{ids},\r\n\"api_url\": \"{}/\"}}\r\n", away.phone.url));
        away.msg(&["send", "hi"])
    };
    assert_eq!(gist(&send(&format!(r#""Chat_ID": " {OWNER} ", "user_id": {OWNER}"#))), "sent");
    super::says(&send(r#""chat_id": "@owner", "user_id": 1"#), "message", &["`chat_id`", "a whole number"]);
    super::says(&send(r#""chat_id": 1"#), "message", &["no `user_id`", "msg setup telegram"]);
    super::says(&send(r#""chat_id": 1, "user_id": 1"#), "message", &["chat not found", "msg setup telegram"]);
}
