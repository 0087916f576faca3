//! One queue for many processes: who polls, what a kill loses, and what each refusal says.

use std::process::Child;

use serde_json::json;

use super::telegram::over_telegram;
use super::{Away, gist, kill, says, verdicts};
use crate::support::slack::Slack;
use crate::support::telegram::{Fault, OWNER, SECRET, TOKEN, Telegram};
use crate::support::{finish, has, spawn, until};

const SPOOL: &str = "home/.afkswitch/telegram/7000000001.json";

fn watch(away: &Away<Telegram>) -> Child {
    spawn(&mut away.scratch.command(&["msg", "watch"]))
}

#[track_caller]
fn keeps_the_secret(away: &Away<Telegram>, printed: &str) {
    assert!(!printed.contains(SECRET), "{printed}");
    for (name, bytes) in away.scratch.files(".") {
        assert!(!name.contains(SECRET) && !String::from_utf8_lossy(&bytes).contains(SECRET), "{name}");
    }
}

fn ten_sessions_hear_their_own_replies_while_pollers_are_killed(has_topics: bool) {
    let (away, seed) = (over_telegram(has_topics), fastrand::u64(..));
    let (phone, mut rng) = (&away.phone, fastrand::Rng::with_seed(seed));
    let names: Vec<_> = (0..10).map(|n| format!("repo{n}")).collect();
    names.iter().for_each(|name| assert_eq!(gist(&away.at(name, &["open"])), "sent"));
    let mut written = vec![Vec::new(); 10];
    phone.cloud().page = 2;
    for round in 0..20 {
        let polls = phone.calls("getUpdates").len();
        let fault = [Fault::Hang, Fault::LoseAnswer, Fault::Refuse(502, "Bad Gateway")][round % 3];
        phone.inject("getUpdates", &[fault][..usize::from(round % 4 == 0)]);
        let peek = || spawn(&mut away.command(&names[round % 10], &["wait", "--peek"]));
        let mut pollers = [if rng.bool() { watch(&away) } else { peek() }, peek()];
        for _ in 0..3 {
            let session = rng.usize(..10);
            let words = format!("reply {} for {session}", written[session].len());
            phone.quote(&phone.post(&format!("repo{session}\nA reply")), &words);
            written[session].push(words);
        }
        until("somebody polls", || {
            phone.calls("getUpdates").len() > polls || pollers.iter_mut().any(|it| it.try_wait().unwrap().is_some())
        });
        for poller in pollers {
            std::thread::sleep(std::time::Duration::from_micros(rng.u64(..40_000)));
            kill(poller);
        }
    }
    phone.inject("getUpdates", &[]);
    let heard: Vec<_> = names.iter().map(|name| verdicts(&away.at(name, &["wait", "--timeout", "0"]))).collect();
    assert_eq!(heard, written, "seed {seed}");
    keeps_the_secret(&away, "");
}

#[test]
fn no_kill_loses_or_misdelivers_a_reply_in_topics() {
    ten_sessions_hear_their_own_replies_while_pollers_are_killed(true);
}

#[test]
fn no_kill_loses_or_misdelivers_a_quote() {
    ten_sessions_hear_their_own_replies_while_pollers_are_killed(false);
}

#[test]
fn a_look_leaves_a_long_poll_alone_and_a_waiting_session_takes_over() {
    let away = over_telegram(true).opened();
    let (phone, mine) = (&away.phone, away.phone.post("proj"));
    away.at("api", &["open"]);
    let first = away.start(&["wait"]);
    until("it long-polls", || phone.is_long_polled());
    let polls = phone.calls("getUpdates").len();
    assert_eq!(gist(&away.at("api", &["wait", "--timeout", "1"])), "timeout");
    assert_eq!((phone.calls("getUpdates").len(), phone.cloud().conflicts), (polls, 0));

    let second = spawn(&mut away.command("api", &["wait"]));
    phone.beside(&mine, "for proj");
    assert_eq!(gist(&finish(first).json()), "reply | text: for proj");
    phone.reply("for api");
    assert_eq!(gist(&finish(second).json()), "reply | text: for api");

    for _ in 0..2 {
        assert_eq!(gist(&away.msg(&["wait", "--timeout", "1"])), "timeout");
    }
    assert_eq!((gist(&away.look()), phone.cloud().throttled), ("timeout".into(), 0), "a look waited 3 s for nothing");
}

#[test]
fn with_the_watch_a_tap_is_heard_also_after_the_ids_start_again_lower() {
    for has_topics in [true, false] {
        let away = over_telegram(has_topics).opened();
        let (phone, watch) = (&away.phone, watch(&away));
        until("the watch long-polls", || phone.is_long_polled());
        let asking = away.start(&["ask", "The table?", "--option", "keep", "--option", "drop"]);
        until("the question is posted", || phone.posts().concat().contains("The table?"));
        phone.tap(OWNER, &phone.post("The table?"), "1");
        assert_eq!(verdicts(&finish(asking).json()), ["drop -> The table?"]);
        until("the buttons go", || phone.post("The table?")["reply_markup"]["inline_keyboard"] == json!([]));

        until("the tap is confirmed", || phone.cloud().queue.is_empty());
        phone.cloud().next_update = 5;
        phone.quote(&phone.post("Task:"), "thanks");
        assert_eq!(gist(&away.msg(&["wait"])), "reply | text: thanks");
        until("it gets a receipt", || phone.calls("setMessageReaction").len() == 1);
        phone.send(json!({"text": "/start"}));
        until("the help is posted", || away.last_post().contains("NAME: your words"));
        phone.quote(&phone.post("Task:"), "NO");
        until("it is confirmed", || phone.cloud().queue.is_empty());
        let brief = away.scratch.slash("back", "").message;
        assert!(brief.contains("has not read your reply \"NO\"") && !brief.contains("could not look"), "{brief}");
        keeps_the_secret(&away, &finish(watch).ok());
        assert_eq!(phone.cloud().conflicts, 0);
    }
}

#[test]
fn nothing_is_confirmed_until_it_is_stored_and_nothing_stored_comes_twice() {
    let away = over_telegram(true).opened();
    let (phone, waiting) = (&away.phone, away.start(&["wait", "--peek"]));
    until("it long-polls", || phone.is_long_polled());
    let obstacle = away.scratch.path(&format!("{SPOOL}.afkswitch-tmp"));
    std::fs::create_dir(&obstacle).unwrap();
    phone.reply("no");
    until("it has the reply", || !phone.is_long_polled());
    says(&away.look(), "problem", &["cannot write"]);
    kill(waiting);
    let update = phone.cloud().queue[0].clone();
    std::fs::remove_dir(obstacle).unwrap();
    assert_eq!(gist(&away.look()), "reply | text: no");
    phone.push("message", update["message"].clone());
    assert_eq!(gist(&away.look()), "timeout");

    away.scratch.write(SPOOL, "{\"arrivals\": [");
    says(&away.look(), "problem", &["set aside as"]);
    phone.reply("still there?");
    assert_eq!(gist(&away.look()), "reply | text: still there?");
}

#[test]
fn a_rival_poller_is_named_and_one_conflict_is_not() {
    let away = over_telegram(true).opened();
    let (phone, waiting) = (&away.phone, away.start(&["wait"]));
    for _ in 0..2 {
        until("it long-polls", || phone.is_long_polled());
        phone.rival_polls();
    }
    let answer = finish(waiting).json();
    assert_eq!(gist(&answer), "error: rival_poller");
    says(&answer, "message", &["another program or machine", "Stop it", "/newbot"]);
}

#[test]
fn a_webhook_a_blocked_bot_and_a_bad_token_name_their_fix_and_never_the_token() {
    let mut away = over_telegram(false).opened();
    let fails = |away: &Away<Telegram>, verb: &[&str], code: &str, fix: &[&str]| {
        let answer = away.msg(verb);
        assert_eq!(gist(&answer), format!("error: {code}"));
        let (watch, doctor) = (finish(watch(away)).failed(), away.scratch.run(&["doctor", "--phone"]).failed());
        for printed in [answer.to_string(), watch, doctor] {
            has(&printed, fix);
            keeps_the_secret(away, &printed);
        }
    };
    away.phone.cloud().webhook = format!("https://example.com/{TOKEN}");
    fails(&away, &["wait"], "webhook_active", &["has a webhook", "/newbot", "deleteWebhook"]);
    away.phone.cloud().webhook.clear();
    away.phone.cloud().is_blocked = true;
    fails(&away, &["send", "hi"], "bot_blocked", &["blocked by the user", "unblock"]);
    away.phone.cloud().is_blocked = false;
    for token in [format!("{TOKEN}x"), format!("{TOKEN}/../x"), SECRET.into()] {
        away.scratch.set("TELEGRAM_BOT_TOKEN", &token);
        fails(&away, &["send", "hi"], "bad_token", &["/token", "TELEGRAM_BOT_TOKEN"]);
    }

    away.scratch.set("TELEGRAM_BOT_TOKEN", &format!("bot{TOKEN}"));
    away.phone.inject("sendMessage", &[Fault::Refuse(400, "Bad Request: no route for {path}")]);
    let echoed = away.msg(&["send", "hi"]);
    says(&echoed, "message", &["no route for /bot7000000001:…/sendMessage"]);
    keeps_the_secret(&away, &echoed.to_string());
    assert_eq!((gist(&away.msg(&["send", "hi"])), away.phone.posts().len()), ("sent".into(), 2));
}

#[test]
fn an_outage_is_reported_and_not_hammered() {
    let away = over_telegram(true).opened();
    away.phone.inject("getUpdates", &[Fault::Refuse(502, "Bad Gateway"); 1000]);
    let (polls, started) = (away.phone.calls("getUpdates").len(), std::time::Instant::now());
    says(&away.msg(&["wait", "--timeout", "2"]), "problem", &["HTTP 502"]);
    assert!(away.phone.calls("getUpdates").len() - polls <= 3 + started.elapsed().as_secs() as usize);
}

/// As after a sleep, or a change of network.
#[test]
fn a_return_does_not_count_on_a_long_poll_that_is_dead() {
    // If the poll that replaces it works, the brief has the reply at once.
    for (dead_polls, shown) in [(1, "has not read your reply \"NO\""), (2, "could not look for your replies")] {
        let away = over_telegram(true).opened();
        let (phone, watch) = (&away.phone, watch(&away));
        until("the watch long-polls", || phone.is_long_polled());
        phone.inject("getUpdates", &[Fault::Hang; 2][..dead_polls]);
        let polls = phone.calls("getUpdates").len();
        phone.reply("first");
        until("its next poll is made", || phone.calls("getUpdates").len() > polls);
        phone.reply("NO");
        has(&away.scratch.slash("back", "").message, &[shown]);
        finish(watch).ok();
        has(&away.scratch.run(&["brief"]).ok(), &["has not read your reply \"NO\""]);
    }
}

#[test]
fn what_is_stored_does_not_hide_a_poll_that_fails_at_the_return() {
    let away = over_telegram(true).opened();
    let mine = away.phone.post("proj");
    away.phone.beside(&mine, "yes");
    away.at("api", &["open"]);
    away.phone.beside(&mine, "NO, wait");
    away.phone.inject("getUpdates", &[Fault::Refuse(502, "Bad Gateway"); 1000]);
    let brief = away.scratch.run(&["back"]).ok();
    assert!(brief.contains("your reply \"yes\"") && brief.contains("could not look"), "{brief}");
}

#[test]
fn a_thread_that_moves_away_takes_its_last_replies_along() {
    let mut away = over_telegram(true).opened();
    Slack::start().configure(&mut away.scratch);
    away.ask("Deploy?");
    away.phone.reply("NO");
    assert_eq!(verdicts(&away.msg(&["open", "--transport", "slack"])), ["NO -> Deploy?"]);
}

#[test]
fn a_quote_of_a_post_whose_sender_has_not_stored_it_yet_reaches_that_session() {
    let away = over_telegram(false).opened();
    let phone = &away.phone;
    away.at("api", &["open"]);
    phone.inject("sendMessage", &[Fault::AnswerWhenReleased]);
    let asking = away.start(&["ask", "Drop it?", "--timeout", "0"]);
    until("the question shows", || phone.posts().concat().contains("Drop it?"));
    phone.quote(&phone.post("Drop it?"), "no");

    let other = spawn(&mut away.command("api", &["wait", "--timeout", "0"]));
    until("the other session has read the quote", || {
        let chat = away.scratch.read("home/.afkswitch/threads/chat-telegram.json");
        chat.contains("\"text\": \"no\"")
    });
    // Routing that did not wait would be over well within this time.
    std::thread::sleep(std::time::Duration::from_millis(500));
    phone.release_answers();
    assert_eq!(gist(&finish(other).json()), "timeout");
    let mut replies = verdicts(&finish(asking).json());
    replies.extend(verdicts(&away.look()));
    assert_eq!(replies, ["no -> Drop it?"]);
}
