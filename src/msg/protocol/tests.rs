//! The rules for replies and for the main chat, a row at a time.

use super::inbox::Reply;
use super::outbox::Author;
use super::routing::{Peer, Router, Routing};
use super::signals::{Ask, Context, CurrentAbsence, Effect, Inbound, Input, Report, Tone, Via};
use super::thread::Thread;
use super::types::{Cursor, Failure, Message, Source};
use crate::sys::error::Error;

impl Thread {
    /// As the next process would load it.
    pub fn reloaded(&self) -> Self {
        let mut thread = Self { has_restarted: false, ..self.clone() };
        thread.outbox.unsent.iter_mut().for_each(|unsent| unsent.author = Author::Earlier);
        thread
    }
}

/// A chat in which line `n` of a script has the mark `n`.
struct Script {
    thread: Thread,
    moment: Context,
    posts: Vec<String>,
    line: usize,
}

fn mark(line: usize, post: usize) -> String {
    format!("{line:03}.{post}")
}

impl Script {
    /// `? text` asks, `! text` is the watch at a dialog, and `~ text` asks but is never confirmed. `N> text` quotes line
    /// N, `N# i` taps its option, `afk` is a return and a departure, and `read` is the agent. All else is typed.
    fn play(label: &str, lines: &[&str]) -> Self {
        let away = Some(CurrentAbsence { id: "0".into(), since: 0, written: 0 });
        let moment = Context { now: 0, away, returned: None, is_watched: false };
        let mut script = Self { thread: Thread::new(Some(label.into())), moment, posts: Vec::new(), line: 0 };
        script.run(Input::Open(None), false);
        for line in lines {
            script.line += 1;
            script.moment.now += 10_000;
            let (now, ask) = (script.moment.now, |text: &str| {
                Input::Ask(Ask { text: text.into(), default: None, options: vec!["keep".into(), "stop".into()] })
            });
            let typed =
                |text: &str| Message { mark: mark(script.line, 0), at: now, text: text.into(), ..Message::default() };
            let heard = |message| Input::Heard(vec![message], Cursor::default());
            let quoting = |lead: &str| Some(mark(lead[..1].parse().ok()?, 1));
            let input = match line.split_once(' ').unwrap_or((line, "")) {
                ("?" | "~", text) => ask(text),
                ("!", text) => {
                    Input::Event(Report { id: now.to_string(), text: text.into(), tone: Tone::Calls, words: None })
                }
                ("read", "") => Input::Taken,
                ("afk", "") => {
                    script.moment.away = Some(CurrentAbsence { id: now.to_string(), since: now, written: now });
                    Input::Look
                }
                (lead, text) if lead.len() == 2 && lead.ends_with('>') => {
                    heard(Message { quotes: quoting(lead), ..typed(text) })
                }
                (lead, i) if lead.ends_with('#') => {
                    heard(Message { quotes: quoting(lead), source: Source::Tap(i.parse().unwrap()), ..typed("") })
                }
                _ => heard(typed(line)),
            };
            script.run(input, line.starts_with('~'));
        }
        script
    }

    fn run(&mut self, input: Input, is_unknowable: bool) {
        self.thread.step(input, &self.moment);
        let mut effects = self.thread.step(Input::Flush, &self.moment);
        for post in 1.. {
            let Some(Effect::Send(outgoing)) = effects.pop() else { break };
            self.posts.push(outgoing.post.text);
            let sent = if is_unknowable {
                Err(Failure::Unknowable(Error::broken("lost", "")))
            } else {
                Ok(mark(self.line, post).into())
            };
            effects = self.thread.step(Input::Sent(sent), &self.moment);
        }
    }

    /// The unread replies as "yes -> A? (stale)", and then the open questions.
    fn verdict(&self) -> String {
        let reply = |reply: &Reply| {
            let question = reply.answers.as_ref().map(|(_, text)| format!(" -> {text}")).unwrap_or_default();
            let flags = [("before", reply.before_question), ("ambiguous", reply.ambiguous), ("stale", reply.stale)];
            flags
                .iter()
                .filter(|flag| flag.1)
                .fold(format!("{}{question}", reply.text), |all, flag| format!("{all} ({})", flag.0))
        };
        format!(
            "{} {:?}",
            self.thread.news().replies.iter().map(reply).collect::<Vec<_>>().join(", "),
            self.thread.open_numbers()
        )
    }
}

#[track_caller]
fn rows(table: &[(&[&str], &str)]) {
    for (lines, verdict) in table {
        assert_eq!(Script::play("api (main)", lines).verdict(), *verdict, "{lines:?}");
    }
}

#[test]
fn a_number_a_quote_or_a_tap_answers_that_question() {
    rows(&[
        (&["? A?", "? B?", "q1 keep"], "q1 keep -> A? [2]"),
        (&["? A?", "? B?", "Q2: keep"], "Q2: keep -> B? [1]"),
        (&["? A?", "? B?", "q1 yes, q2 no"], "q1 yes -> A?, q2 no -> B? []"),
        (&["? A?", "? B?", "1> yes"], "yes -> A? [2]"),
        (&["? A?", "? B?", "> 🤖 api Q1: A?\nyes"], "> 🤖 api Q1: A?\nyes -> A? [2]"),
        (&["? A?", "? B?", "1# 1"], "stop -> A? [2]"),
        (&["? A?", "1# 7"], " [1]"),
        (&["? A?", "0# 0"], " [1]"),
        (&["? A?", "q7 yes"], "q7 yes (ambiguous) [1]"),
        (&["? A?", "q2 yes", "? B?"], "q2 yes (before) (ambiguous) [1, 2]"),
        (&["? A?", "? B?", "1> q2 yes"], "q2 yes (ambiguous) [1, 2]"),
        (&["? A?", "q1"], "q1 [1]"),
    ]);
}

#[test]
fn a_plain_reply_answers_only_if_one_question_can_be_meant() {
    rows(&[
        (&["? A?", "yes"], "yes -> A? []"),
        (&["? A?", "? B?", "q1 no", "read", "actually yes to q1"], "actually yes to q1 (ambiguous) [2]"),
        (&["? A?", "api Q1: yes"], "api Q1: yes -> A? []"),
        (&["? A?", "yes", "no"], "yes -> A?, no []"),
        (&["? A?", "? B?", "yes"], "yes (ambiguous) [1, 2]"),
        (&["? A?", "? B?", "yes", "read", "q2"], "yes -> B? [1]"),
        (&["? A?", "? B?", "q1 no", "read", "yes"], "yes -> B? []"),
        (&["? A?", "! rm -rf?", "yes"], "yes (ambiguous) [1]"),
        (&["? A?", "! rm -rf?", "q1 yes"], "q1 yes -> A? []"),
        (&["! rm -rf?", "? A?", "yes"], "yes -> A? []"),
        (&["~ A?", "yes"], "yes (ambiguous) [1]"),
        (&["~ A?", "q1 yes"], "q1 yes -> A? []"),
    ]);
    let asked = Script::play("api (main)", &["? A?", "? B?", "yes"]).posts;
    assert_eq!(asked[1], "🤖 api Q1: A?\nOptions: keep | stop");
    assert_eq!(
        asked[3],
        "🤖 Which question is \"yes\" for? It counts for none yet. Start with the number, as in: q2 yes\nQ1: A?\nQ2: B?"
    );
}

#[test]
fn a_reply_that_is_older_or_about_something_else_leaves_the_question_open() {
    rows(&[
        (&["yes", "? A?"], "yes (before) [1]"),
        (&["? A?", "pause", "yes", "? B?", "resume"], "pause, resume, yes -> A? (before) [2]"),
        (&["? A?", "no", "read", "? B?", "1> yes"], "yes -> A? (before) [2]"),
        (&["? A?", "0> yes"], "yes (before) [1]"),
        (&["? A?", "> something else\nyes"], "> something else\nyes (before) [1]"),
        (&["? A?", "yes", "afk", "? B?"], "yes -> A? (before) (stale) [2]"),
        (&["? A?", "afk", "? B?", "q1 yes"], "q1 yes -> A? (before) (stale) [2]"),
        (&["? A?", "afk", "yes"], "yes []"),
        (&["? A?", "yes", "? A?"], "yes -> A? []"),
        (&["? A?", "yes", "read", "? A?"], " [2]"),
    ]);
}

#[test]
fn a_command_word_is_the_answer_where_it_could_be() {
    rows(&[
        (&["? Log or throw?", "log"], "log -> Log or throw? []"),
        (&["? Log or throw?", "/log"], " [1]"),
        (&["? Login or throw?", "log"], " [1]"),
        (&["? Switch to redis or stay?", "Switch to Redis"], "Switch to Redis -> Switch to redis or stay? []"),
        (&["? Pause the queue?", "pause"], "pause [1]"),
        (&["? A?", "stop"], "stop [1]"),
        (&["? Resume it?", "pause", "resume"], "pause, resume [1]"),
    ]);
    for command in ["pause", "resume", "status", "log", "end", "stop", "switch to x", "faster", "slower", "help"] {
        assert_eq!(Script::play("api", &[command]).posts.len(), 2, "{command} was not acknowledged");
    }
}

#[test]
fn the_main_chat_reaches_only_the_session_that_is_meant() {
    let [api, web, idle] = [("api (main)", &["? A?"][..]), ("web-api (main)", &[]), ("docs", &[])]
        .map(|(label, lines)| Script::play(label, lines));
    let route = |threads: &[&Script], is_watched, text: &str| {
        let routing = routed(threads, is_watched, Message { text: text.into(), ..Message::default() });
        let to = routing
            .to
            .iter()
            .map(|(peer, it)| format!("{peer} {:?} {}; ", it.via, it.message.text))
            .collect::<String>();
        let answer = routing.answer.as_deref().and_then(|it| it.split([':', '.']).next()).unwrap_or_default();
        format!(
            "{to}{answer}{}{}",
            if routing.wants_brief { "brief" } else { "" },
            if routing.is_stray { " (kept)" } else { "" }
        )
    };
    let with_three = [
        ("API: yes", "0 Name yes; "),
        ("web: go on", "1 Name go on; "),
        ("doc: see https://example.com", "2 Name see https://example.com; "),
        ("api Q1: yes", "0 Name q1 yes; "),
        ("main: go on", "Not sent (kept)"),
        ("nobody: go on", "Not sent (kept)"),
        ("yes", "Not sent (kept)"),
        ("/back", "Not sent (kept)"),
        ("all: yes", "0 All yes; 1 All yes; 2 All yes; Sent to 3 sessions"),
        ("Pause.", "0 All Pause.; 1 All Pause.; 2 All Pause.; Paused 3 sessions"),
        ("api: yes\nweb: no", "Not sent (kept)"),
        ("api: yes\nnote: later", "0 Name yes\nnote: later; "),
        ("status", "brief"),
        ("help", "Running"),
    ];
    for (text, expected) in with_three {
        assert_eq!(route(&[&api, &web, &idle], true, text), expected, "{text}");
    }
    for text in ["yes", "status", "no: keep it"] {
        assert_eq!(route(&[&api], false, text), format!("0 Thread {text}; "));
    }
    let mut asked = api;
    let message = Message { mark: mark(9, 0), at: 90_000, text: "yes".into(), ..Message::default() };
    asked.run(Input::Forwarded(Inbound { message, via: Via::All, is_stale: false }), false);
    assert_eq!(asked.verdict(), "yes [1]");
}

#[test]
fn what_only_looks_like_an_answer_or_a_command_is_neither() {
    let mut script = Script::play("api", &["read", "? Drop the old table in prod?"]);
    let typed = |line, text: &str| Message { mark: mark(line, 0), at: 10_000, text: text.into(), ..Message::default() };
    let file = Message { attachments: vec!["crash.txt".into()], ..typed(1, "log") };
    script.run(Input::Heard(vec![typed(1, "> drop the old table\nyes"), file], Cursor::default()), false);
    assert_eq!(script.verdict(), "> drop the old table\nyes (before), log (before) [1]");

    let mut holder = Script::play("api", &[]);
    holder.run(Input::Forwarded(Inbound { message: typed(1, "yes"), via: Via::Contested, is_stale: false }), false);
    assert_eq!(holder.verdict(), "yes (ambiguous) []");
    assert!(holder.posts[1].starts_with("🤖 Which session is \"yes\" for?"));
}

/// What the main chat does with a message that comes after all that the scripts did.
fn routed(scripts: &[&Script], is_watched: bool, message: Message) -> Routing {
    let mut chat = Thread::new(None);
    chat.step(Input::Look, &scripts[0].moment);
    let peers =
        scripts.iter().map(|it| Peer { label: it.thread.label(), thread: Some(&it.thread), is_running: is_watched });
    let letter =
        Inbound { message: Message { mark: mark(9, 0), at: 90_000, ..message }, via: Via::Thread, is_stale: false };
    Router { chat: &chat, peers: &peers.collect::<Vec<_>>(), is_watched, is_exclusive: false }.route(&letter)
}

#[test]
fn a_file_whose_caption_is_a_command_word_is_kept_when_it_fits_no_session() {
    let file = Message { text: "log".into(), attachments: vec!["crash.txt".into()], ..Message::default() };
    assert!(routed(&[&Script::play("api", &[]), &Script::play("web", &[])], false, file).is_stray);
}

#[test]
fn a_plain_yes_may_be_for_a_closed_session_that_the_watch_has_reported_on_since() {
    let (api, mut web) = (Script::play("api", &["? Drop it?"]), Script::play("web", &[]));
    let reached =
        |web: &Script| routed(&[&api, web], false, Message { text: "yes".into(), ..Message::default() }).to.len();
    web.line = 1;
    web.run(Input::Close(None), false);
    assert_eq!(reached(&web), 1);
    web.line = 2;
    web.run(Input::Event(Report { id: "1".into(), text: "died".into(), tone: Tone::Calls, words: None }), false);
    assert_eq!(reached(&web), 0);
}

#[test]
fn a_mark_of_another_chat_is_no_duplicate() {
    let mut script = Script::play("api", &[]);
    let letter = |text: &str| {
        let message = Message { mark: mark(1, 0), at: 10_000, text: text.into(), ..Message::default() };
        Input::Forwarded(Inbound { message, via: Via::Name, is_stale: false })
    };
    script.run(letter("go"), false);
    script.run(Input::Move { transport: "other".into(), recipient: "bot".into(), tag: "tag".into() }, false);
    script.run(letter("no"), false);
    assert_eq!(script.verdict(), "go, no []");
}
