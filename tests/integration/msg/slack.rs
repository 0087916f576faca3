//! What is particular to Slack: markup, tokens, faults and the shared rate limit.

use std::time::Duration;

use serde_json::json;

use super::{Phone, gist, kill, over_slack, says, verdicts};
use crate::support::slack::Fault::{self, *};
use crate::support::slack::{BOT_TOKEN, HUMAN, POST, READ, USER_TOKEN};
use crate::support::{finish, has, run, spawn, until};

const CONFIG: &str = "home/.claude/afk/slack.json";

#[test]
fn only_a_question_mentions_anyone() {
    let away = over_slack();
    let sent = away.msg(&["send", "<!channel> <@U1> a & b"]);
    away.msg(&["ask", "<!here>?", "--timeout", "0"]);
    let posts = away.phone.posts(Option::None);
    has(&posts[0], &["🤖 proj\nA reply reaches this session"]);
    assert_eq!(posts[1..], ["🤖 &lt;!channel&gt; &lt;@U1&gt; a &amp; b", "🤖 proj Q1: <@U0HUMAN> &lt;!here&gt;?"]);
    for (form, _) in away.phone.calls(POST) {
        assert!(form["unfurl_links"] == "false" && !form.contains_key("link_names") && !form.contains_key("parse"));
    }
    let ts = away.phone.thread("proj").unwrap().replace('.', "");
    assert_eq!(sent["thread_url"], format!("https://acme.slack.com/archives/D0BOT/p{ts}"));
}

#[test]
fn only_the_configured_users_messages_are_replies() {
    let away = over_slack().opened();
    let thread = away.phone.thread("proj").unwrap();
    let messages = [
        json!({"user": "U0OTHER", "text": "yes"}),
        json!({"user": HUMAN, "bot_id": "B9", "text": "an app that posts as the human"}),
        json!({"subtype": "bot_message", "text": "yes"}),
        json!({"user": HUMAN, "subtype": "tombstone", "text": "This message was deleted."}),
        json!({"user": HUMAN, "subtype": "thread_broadcast", "text": "open <http://main.rs|main.rs>"}),
        json!({"user": HUMAN, "text": ":robot_face: beep"}),
        json!({"user": HUMAN, "subtype": "file_share", "text": ""}),
    ];
    for mut message in messages {
        message["thread_ts"] = json!(thread);
        away.phone.add(message);
    }
    has(&gist(&away.look()), &["reply | text: open main.rs | text: 🤖 beep | text: [The human sent an attachment"]);
    assert_eq!(gist(&away.look()), "timeout");
}

#[test]
fn a_user_token_works_by_the_sentinel() {
    let mut away = over_slack();
    away.scratch.write(CONFIG, away.scratch.read(CONFIG).replace("D0BOT", "D0SELF"));
    away.scratch.set("SLACK_BOT_TOKEN", USER_TOKEN);
    assert_eq!(gist(&away.msg(&["send", &"long ".repeat(2000)])), "sent");
    away.phone.write("mine");
    assert_eq!(gist(&away.look()), "reply | text: mine");
}

#[test]
fn a_post_that_meets_a_fault_is_sent_once_and_in_order() {
    let faults = [RetryAfter(1), Status500, HangUp, Hang, Status500After, HangUpAfter, HangAfter, InternalErrorAfter];
    let case = |fault: Fault, at_header: bool| {
        let away = over_slack();
        away.phone.inject(POST, &[None, fault][usize::from(at_header)..]);
        let queued = away.msg_as("one", &["send", "first"]);
        assert_eq!(gist(&queued), "queued", "{fault:?}");
        says(&queued, "problem", &["Slack"]);
        away.msg_as("one", &["send", "second"]);
        until("the queue is empty", || gist(&away.msg_as("one", &["wait", "--timeout", "1"])) == "timeout");
        assert_eq!(away.phone.read()[1..], ["🤖 first", "🤖 second"], "{fault:?} {at_header}");
        assert_eq!(away.phone.posts(away.phone.thread("first").as_deref()).len(), 3);
    };
    std::thread::scope(|scope| {
        for (fault, at_header) in faults.into_iter().flat_map(|fault| [(fault, false), (fault, true)]) {
            scope.spawn(move || case(fault, at_header));
        }
    });
}

#[test]
fn a_reply_answers_an_unconfirmed_question_only_if_that_arrived() {
    let (answer, too_early) = ("yes -> Deploy?", "yes (before_question)");
    // The reads are: a look for the question, the replies, and a second look for the question.
    let cases = [
        (Status500After, &[Status500][..], answer),
        (Status500After, &[Status500, None, Status500], answer),
        (Status500, &[Status500], too_early),
    ];
    for (post, reads, replies) in cases {
        let away = over_slack().opened();
        away.phone.inject(POST, &[post]);
        assert_eq!(gist(&away.msg(&["ask", "Deploy?", "--timeout", "0"])), "queued");
        away.phone.write("yes");
        away.phone.inject(READ, reads);
        assert_eq!(verdicts(&away.msg(&["wait", "--timeout", "60"])), [replies], "{post:?} {reads:?}");
        assert_eq!(away.scratch.run(&["back"]).ok().contains("Deploy?"), replies == too_early);
    }
}

#[test]
fn retry_after_holds_every_session() {
    let away = over_slack().opened();
    away.phone.inject(POST, &[RetryAfter(600)]);
    away.phone.inject(READ, &[RetryAfter(600)]);
    for session in ["one", "two", "one"] {
        assert_eq!(gist(&away.msg_as(session, &["ask", "There?", "--timeout", "0"])), "queued");
    }
    assert_eq!([POST, READ].map(|method| away.phone.calls(method).len()), [2, 2]);
}

#[test]
fn with_no_network_a_post_waits_on_disk_and_close_delivers_it() {
    let away = over_slack().opened();
    let online = away.scratch.read(CONFIG);
    away.phone.inject(READ, &[HangUp]);
    let unread = away.look();
    says(&unread, "next", &["could not be read"]);
    let closed_port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    away.scratch.write(CONFIG, online.replace(&away.phone.url, &format!("http://{closed_port}")));
    assert_eq!([(); 2].map(|()| gist(&away.msg(&["send", "offline"]))), ["queued"; 2]);
    away.scratch.write(CONFIG, online);
    assert_eq!(gist(&away.msg(&["close"])), "closed");
    assert_eq!(away.phone.read()[1..], ["🤖 offline", "🤖 Closed: nobody is listening here now."]);
}

#[test]
fn a_kill_during_a_send_loses_and_doubles_nothing() {
    for fault in [Hang, HangAfter] {
        let away = over_slack().opened();
        away.phone.inject(POST, &[fault]);
        let sending = away.start(&["send", "once"]);
        until("the post reaches Slack", || away.phone.calls(POST).len() == 2);
        kill(sending);
        away.msg(&["send", "once"]);
        until("the queue is empty", || gist(&away.msg(&["wait", "--timeout", "1"])) == "timeout");
        assert_eq!(away.phone.read()[1..], ["🤖 once"], "{fault:?}");
    }
}

#[test]
fn back_ends_a_wait_whose_request_hangs() {
    let away = over_slack().opened();
    away.phone.inject(READ, &[Hang; 100]);
    let waiting = away.start(&["wait", "--timeout", "600"]);
    until("the read hangs", || away.phone.calls(READ).len() == 2);
    away.scratch.run(&["back", "-q"]).ok();
    let answer = finish(waiting).json();
    // A request that had been left to time out would be the answer's problem.
    assert_eq!((gist(&answer), &answer["problem"]), ("present".into(), &json!(null)));
}

#[test]
fn ten_sessions_answered_out_of_order_under_faults_each_get_their_own_reply() {
    let away = over_slack();
    let mut rng = fastrand::Rng::with_seed(10);
    let mut faults = |from: &[Fault], n| (0..n).map(|_| *rng.choice(from).unwrap()).collect::<Vec<_>>();
    away.phone.inject(POST, &faults(&[None, None, RetryAfter(1), Status500, Status500After, HangUpAfter], 16));
    away.phone.inject(READ, &faults(&[None, None, None, RetryAfter(1), Status500], 8));
    let ask = |n: usize| {
        // Sessions 0 and 9 share a worktree.
        let folder = format!("tree{}", n % 9);
        away.scratch.repository(&folder, "main");
        let mut command = away.command(&format!("session{n}"), &["ask", &format!("Question {n}?"), "--timeout", "300"]);
        spawn(command.current_dir(away.scratch.path(&folder)))
    };
    let asking: Vec<_> = (0..10).map(ask).collect();
    for n in [7, 2, 9, 0, 5, 1, 8, 3, 6, 4] {
        let question = format!("Question {n}?");
        until("the question is posted", || away.phone.thread(&question).is_some());
        away.phone.reply(&away.phone.thread(&question).unwrap(), &format!("answer {n}"));
    }
    for (n, child) in asking.into_iter().enumerate() {
        let answer = finish(child).json();
        assert_eq!(verdicts(&answer), [format!("answer {n} -> Question {n}?")], "{answer}");
        assert_eq!(away.phone.posts(away.phone.thread(&format!("Question {n}?")).as_deref()).len(), 2);
    }
    assert_eq!(away.phone.read().len(), 20);
    assert!(away.phone.reads().windows(50).all(|fifty| fifty[49] - fifty[0] > Duration::from_secs(60)));
    assert_eq!(away.phone.workspace().refused_reads, 0);
}

#[test]
fn a_bad_token_or_scope_names_the_fix_and_keeps_what_was_queued() {
    let mut away = over_slack().opened();
    away.phone.inject(POST, &[RetryAfter(1)]);
    assert_eq!(gist(&away.msg(&["send", "promised"])), "queued");
    away.scratch.set("SLACK_BOT_TOKEN", "xoxb-wrong");
    let refused = away.msg(&["ask", "Refused?"]);
    assert_eq!(gist(&refused), "error: bad_token");
    says(&refused, "message", &["invalid_auth", "Bot User OAuth Token"]);
    assert_eq!(gist(&away.msg_as("two", &["send", "refused"])), "error: bad_token");

    away.scratch.set("SLACK_BOT_TOKEN", "xoxb-no-history");
    says(&away.look(), "message", &["Add im:history", "reinstall"]);
    let sent = away.msg(&["send", "posted"]);
    assert_eq!(gist(&sent), "sent");
    says(&sent, "problem", &["im:history"]);
    assert_eq!(away.phone.read()[1..], ["🤖 promised", "🤖 posted"]);
    assert_eq!(gist(&away.msg_as("two", &["send", "works now"])), "sent");
    assert_eq!(away.phone.read().len(), 5);
    assert!(away.scratch.files(".").values().all(|bytes| !String::from_utf8_lossy(bytes).contains("xoxb-")));
    assert!(!away.scratch.run(&["back"]).ok().contains("Refused?"));
}

#[test]
fn a_deleted_thread_is_opened_again() {
    let away = over_slack().opened();
    away.msg(&["ask", "Still open?", "--timeout", "0"]);
    away.phone.workspace().messages.clear();
    assert_eq!(gist(&away.msg(&["send", "still here"])), "sent");
    has(&away.phone.read().join("|"), &["Task: fix the login", "|🤖 still here|🤖 proj Q1: Still open?"]);
    away.phone.write("good");
    assert_eq!(gist(&away.look()), "reply | text: good");
}

#[test]
fn a_session_that_closed_its_own_thread_can_ask_again() {
    let away = over_slack().opened();
    assert_eq!([gist(&away.msg(&["close"])), gist(&away.look())], ["closed"; 2]);
    assert_eq!(gist(&away.msg(&["ask", "One more?", "--timeout", "0"])), "timeout");
    away.phone.write("yes");
    assert_eq!(gist(&away.look()), "reply | text: yes");
}

#[test]
fn a_question_still_queued_at_the_return_is_in_the_brief_and_never_rings() {
    let away = over_slack().opened();
    away.phone.inject(POST, &[RetryAfter(600)]);
    says(&away.msg(&["ask", "Drop the table?", "--timeout", "0"]), "problem", &["slow down"]);
    has(&away.scratch.run(&["back"]).ok(), &["could not reach your phone to ask", "Drop the table?"]);
    away.scratch.set_state("afk", Option::None, 9);
    assert_eq!(gist(&away.msg(&["send", "unrelated"])), "sent");
    assert_eq!(away.phone.read()[1..], ["🤖 unrelated"]);
}

#[test]
fn a_thread_resumes_in_the_next_absence() {
    let away = over_slack().opened();
    away.phone.write("pause");
    away.look();
    away.scratch.set_state("afk", Option::None, 9);
    let resumed = away.msg(&["open"]);
    says(&resumed, "next", &["Carry on"]);
    assert_eq!(away.phone.posts(away.phone.thread("Paused").as_deref()).len(), 3);
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn config_works_as_people_type_it_and_anything_else_names_the_field() {
    let away = over_slack();
    away.scratch.script("secret", &format!("printf ' {BOT_TOKEN}\\r\\nlogin: me\\n'"));
    let typed = json!({"User_ID": " u0human ", "channel_id": "D0BOT ", "workspace_host": "https://Acme.slack.com/", "note": 1,
        "api_url": format!("{}/ ", away.phone.url), "token_command": ["secret"]});
    away.scratch.write(CONFIG, format!("\u{feff}{typed:#}\n").replace('\n', "\r\n"));
    let sent = run(away.command("one", &["send", "hi"]).env_remove("SLACK_BOT_TOKEN"), "").json();
    says(&sent, "thread_url", &["https://acme.slack.com/archives/D0BOT/"]);

    away.scratch.script("leaky", "echo xoxb-leak; echo xoxb-leak >&2; exit 3");
    let wrong = [
        ("User_ID", json!("alice"), "`user_id`"),
        ("channel_id", json!(7), "`channel_id`"),
        ("channel_id", json!(""), "`channel_id`"),
        ("workspace_host", json!("my team"), "`workspace_host`"),
        ("api_url", json!("http://slack.invalid/api"), "`api_url`"),
        ("api_url", json!("http://127.0.0.1@slack.invalid/api"), "`api_url`"),
        ("token_command", json!("echo xoxb-leak"), "`token_command`"),
        ("token_command", json!(["leaky"]), "`token_command`"),
    ];
    for (key, value, field) in wrong {
        let mut config = typed.clone();
        config[key] = value;
        away.scratch.write(CONFIG, config.to_string());
        let failure = away.msg(&["send", "again"]);
        let message = failure["message"].as_str().unwrap();
        assert!(message.contains(field) && message.contains("slack.json") && !message.contains("leak"), "{message}");
    }
    away.scratch.write(CONFIG, "{\n  \"user_id\": U0HUMAN\n}");
    says(&away.msg(&["send", "again"]), "message", &["slack.json", "line 2"]);
    assert_eq!(away.phone.read().len(), 2);
}
