//! What Telegram adds to the protocol: topics or quotes, buttons, who is heard, and posts in doubt.

use serde_json::{Value, json};

use super::{Away, Phone, gist, kill, says, verdicts};
use crate::support::telegram::{Fault, OWNER, Telegram};
use crate::support::{Scratch, finish, has, run, until};

impl Phone for Telegram {
    /// Without what a chat with no topics adds: the session's name, and how to reply.
    fn read(&self) -> Vec<String> {
        let bare = |post: &String| {
            let post = post.split("\nThis chat has no threads").next().unwrap();
            post.replacen("🤖 proj: ", "🤖 ", 1)
        };
        self.posts().iter().map(bare).collect()
    }

    fn write(&self, typed: &str) {
        self.reply_unhurried(typed);
    }
}

pub(super) fn over_telegram(has_topics: bool) -> Away<Telegram> {
    let (mut scratch, phone) = (Scratch::new(), Telegram::start(has_topics));
    phone.configure(&mut scratch);
    scratch.run(&["afk", "-q"]).ok();
    Away { scratch, phone }
}

impl Away<Telegram> {
    /// As the session of this name, in a repository of that name.
    pub(super) fn at(&self, name: &str, arguments: &[&str]) -> Value {
        self.scratch.repository(name, "main");
        run(self.command(name, arguments).current_dir(self.scratch.path(name)), "").json()
    }

    fn look_at(&self, name: &str) -> Vec<String> {
        verdicts(&self.at(name, &["wait", "--timeout", "0"]))
    }

    fn offer(&self, question: &str) -> Value {
        self.msg(&["ask", question, "--option", "keep", "--option", "drop", "--timeout", "0"]);
        self.phone.post(question)
    }

    fn buttons(&self, question: &str) -> usize {
        self.phone.post(question)["reply_markup"]["inline_keyboard"].as_array().unwrap().len()
    }
}

#[test]
fn each_session_gets_a_topic_and_the_humans_own_topic_is_the_main_chat() {
    let away = over_telegram(true);
    let phone = &away.phone;
    for name in ["api", "web"] {
        away.at(name, &["ask", "Deploy?", "--timeout", "0"]);
    }
    assert_eq!(phone.cloud().topics.iter().map(|(_, name)| name).collect::<Vec<_>>(), ["api", "web"]);
    phone.beside(&phone.post("api Q1"), "yes");
    assert_eq!([away.look_at("web"), away.look_at("api")], [vec![], vec!["yes -> Deploy?"]]);

    phone.cloud().topics.push((900, "go".into()));
    phone.send(json!({"message_thread_id": 900, "forum_topic_created": {"name": "go", "is_name_implicit": true}}));
    phone.reply("go");
    assert!(away.look_at("web").is_empty());
    assert_eq!(phone.post("Not sent")["message_thread_id"], 900);
    phone.reply("web: no");
    assert_eq!(away.look_at("web"), ["no -> Deploy?"]);

    phone.cloud().topics.remove(0);
    assert_eq!(gist(&away.at("api", &["send", "Still here."])), "sent");
    let (topic, name) = phone.cloud().topics.pop().unwrap();
    assert_eq!((&phone.post("Still here.")["message_thread_id"], &*name), (&json!(topic), "api"));
}

#[test]
fn without_topics_a_post_names_its_session_and_only_a_quote_or_a_name_reaches_it() {
    let away = over_telegram(false);
    let phone = &away.phone;
    away.at("api", &["send", "apiary is done"]);
    for name in ["api", "web"] {
        away.at(name, &["ask", "Deploy?", "--timeout", "0"]);
    }
    has(&phone.posts()[0], &["🤖 api\n", "reply to one of its posts"]);
    assert_eq!(phone.posts()[1..3], ["🤖 api: apiary is done", "🤖 api Q1: Deploy?"]);
    let quiet = ["apiary", "api Q1"].map(|words| phone.post(words)["disable_notification"].clone());
    assert_eq!(quiet, [true, false]);

    phone.reply("yes");
    assert!(away.look_at("api").is_empty() && away.look_at("web").is_empty());
    has(&away.last_post(), &["Not sent", "api, web"]);
    phone.quote(&phone.post("apiary"), "good");
    phone.quote(&phone.post("web Q1"), "no");
    assert_eq!([away.look_at("api"), away.look_at("web")], [["good (before_question)"], ["no -> Deploy?"]]);
    assert_eq!(phone.cloud().throttled, 0, "a look waited 3 s for nothing");
}

#[test]
fn a_tap_answers_its_own_question_and_the_buttons_go_once_it_is_closed() {
    for has_topics in [true, false] {
        let away = over_telegram(has_topics).opened();
        let phone = &away.phone;
        let (table, _, _) = (away.offer("The table?"), away.offer("The index?"), away.offer("The view?"));
        assert_eq!(table["reply_markup"]["inline_keyboard"][1], json!([{"text": "drop", "callback_data": "1"}]));
        phone.tap(OWNER, &table, "0");
        phone.expire_taps();
        assert_eq!((gist(&away.look()), away.buttons("The table?")), ("timeout".into(), 2));

        phone.tap(OWNER, &table, "1");
        let typed = phone.reply("q2 neither");
        assert_eq!(verdicts(&away.look()), ["drop -> The table?", "q2 neither -> The index?"]);
        assert_eq!(["The table?", "The index?", "The view?"].map(|question| away.buttons(question)), [0, 0, 2]);
        assert_eq!(phone.calls("answerCallbackQuery").len(), 1);
        let receipts: Vec<_> = phone.calls("setMessageReaction").iter().map(|it| it["message_id"].clone()).collect();
        assert_eq!(receipts, [typed["message_id"].clone()]);
        away.scratch.run(&["back"]).ok();
        assert_eq!(away.buttons("The view?"), 0);
    }
}

#[test]
fn what_is_typed_after_a_tap_is_for_the_question_that_the_tap_left_open() {
    let away = over_telegram(true).opened();
    let (table, _) = (away.offer("The table?"), away.offer("The index?"));
    away.phone.tap(OWNER, &table, "0");
    away.phone.reply("yes");
    let answer = away.msg(&["send", "A later post."]);
    assert_eq!(verdicts(&answer), ["keep -> The table?", "yes -> The index?"]);
}

#[test]
fn a_stranger_a_forward_and_a_forged_button_are_not_heard() {
    for has_topics in [true, false] {
        let away = over_telegram(has_topics).opened();
        let (phone, question) = (&away.phone, away.offer("The table?"));
        let yes = |field: &str, value: Value| {
            phone.send(json!({"text": "yes", "message_thread_id": question["message_thread_id"], field: value}))
        };
        yes("from", json!({"id": 666}));
        yes("chat", json!({"id": -100, "type": "group"}));
        yes("forward_origin", json!({"type": "hidden_user"}));
        phone.tap(666, &question, "0");
        for data in ["2", "-1", "yes", ""] {
            phone.tap(OWNER, &question, data);
        }
        phone.tap(OWNER, &phone.post("Task:"), "0");
        let (mut unknown, mut elsewhere) = (question.clone(), question.clone());
        (unknown["message_id"], elsewhere["chat"]["id"]) = (json!(4000), json!(666));
        phone.tap(OWNER, &unknown, "0");
        phone.tap(OWNER, &elsewhere, "0");
        assert_eq!((gist(&away.look()), phone.posts().len()), ("timeout".into(), 2));
        assert!(phone.cloud().queue.is_empty());

        yes("via_bot", json!({"id": 1}));
        yes("external_reply", json!({"message_id": question["message_id"]}));
        assert_eq!(verdicts(&away.look()), ["yes", "yes (before_question)"]);
        phone.reply("/start");
        assert_eq!(gist(&away.look()), "timeout");
        has(&away.last_post(), &["Commands: pause"]);
        assert_eq!(away.buttons("The table?"), 2);
    }
}

#[test]
fn an_attachment_is_named_and_an_edit_is_news_that_answers_nothing() {
    let away = over_telegram(false).opened();
    let phone = &away.phone;
    phone.send(json!({"voice": {"duration": 3}}));
    phone.send(json!({"caption": "see this", "document": {"file_name": "trace.log"}}));
    let replies = away.look()["replies"].take();
    assert_eq!(json!([replies[0]["attachments"], replies[1]["attachments"]]), json!([["voice"], ["trace.log"]]));
    assert_eq!(replies[1]["text"], "see this");

    away.ask("Deploy?");
    let mut message = phone.reply("yes");
    assert_eq!(verdicts(&away.look()), ["yes -> Deploy?"]);
    away.ask("Keep the backup?");
    for words in ["yes", "no", "no"] {
        (message["text"], message["edit_date"]) = (words.into(), message["date"].clone());
        phone.push("edited_message", message.clone());
    }
    assert_eq!(verdicts(&away.look()), ["no [edited]"]);
}

#[test]
fn a_question_in_doubt_is_repeated_and_its_yes_goes_to_no_other() {
    let away = over_telegram(true).opened();
    away.ask("Force-push main?");
    away.phone.inject("sendMessage", &[Fault::LoseAnswer]);
    let first = away.offer("The table?");
    away.phone.reply("yes");
    // Whether it also counts as older than the question depends on when the repeat went out.
    assert_eq!(verdicts(&away.msg(&["wait"])).join("|").replace(" (before_question)", ""), "yes (ambiguous)");
    let second = away.phone.post("The table?\nOptions");
    assert_eq!(
        second["text"],
        format!("{}\n(Sent again, in case the first try did not arrive.)", first["text"].as_str().unwrap())
    );
    away.phone.tap(OWNER, &second, "0");
    assert_eq!(verdicts(&away.look()), ["keep -> The table?"]);
    assert_eq!(away.phone.calls("editMessageReplyMarkup")[0]["message_id"], second["message_id"]);
}

#[test]
fn a_tap_on_the_first_copy_of_a_repeated_question_is_told_that_it_did_not_count() {
    for has_topics in [true, false] {
        let away = over_telegram(has_topics).opened();
        away.phone.inject("sendMessage", &[Fault::LoseAnswer]);
        let first = away.offer("The table?");
        until("it is repeated", || gist(&away.look()) == "timeout" && away.last_post().contains("Sent again"));
        away.phone.tap(OWNER, &first, "1");
        assert_eq!(gist(&away.look()), "timeout");
        has(&away.last_post(), &["That tap did not count", "later copy"]);
    }
}

#[test]
fn a_reply_to_a_session_of_an_earlier_absence_is_in_the_brief() {
    let away = over_telegram(false);
    away.at("api", &["send", "Shipping at noon."]);
    away.scratch.run(&["back", "-q"]).ok();
    // An absence is known by its second.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    away.scratch.run(&["afk", "-q"]).ok();
    away.at("web", &["open"]);
    away.phone.quote(&away.phone.post("at noon"), "NO, do not ship");
    has(&away.scratch.run(&["back"]).ok(), &["api (main)", "has not read your reply \"NO, do not ship\""]);
}

#[test]
fn a_sender_killed_in_mid_post_leaves_one_topic_and_a_marked_repeat() {
    let away = over_telegram(true);
    away.phone.inject("sendMessage", &[Fault::Hang]);
    away.phone.inject("getMe", &[Fault::Refuse(502, "Bad Gateway")]);
    let opening = away.start(&["open"]);
    until("the header arrives", || away.phone.posts().len() == 1);
    kill(opening);
    let waiting = away.start(&["wait"]);
    until("it is repeated", || away.phone.posts().len() == 2);
    away.phone.reply("hello");
    assert_eq!(gist(&finish(waiting).json()), "reply | text: hello");
    has(&away.last_post(), &["proj", "Sent again"]);
    assert_eq!((away.phone.calls("getMe").len(), away.phone.cloud().topics.len()), (2, 1));
}

#[test]
fn a_post_that_never_left_waits_and_is_sent_once_with_no_mark() {
    let away = over_telegram(false).opened();
    let file = "home/.claude/afk/telegram.json";
    let config = away.scratch.read(file);
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    away.scratch.write(file, config.replace(&away.phone.url, &format!("http://{closed}")));
    assert_eq!(gist(&away.msg(&["send", "one"])), "queued");
    says(&away.look(), "problem", &["Telegram did not answer"]);

    away.scratch.write(file, config);
    away.phone.inject("sendMessage", &[Fault::Refuse(429, "Too Many Requests: retry after 2")]);
    let started = std::time::Instant::now();
    until("the hold has passed", || gist(&away.look()) == "timeout");
    assert!(started.elapsed().as_secs() >= 2);
    assert_eq!((&away.phone.read()[1..], away.phone.calls("sendMessage").len()), (&["🤖 one".to_owned()][..], 3));
}
