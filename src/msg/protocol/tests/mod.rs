//! The rules for replies and for the main chat, a row at a time.

mod with_watch;

use super::absence::{Context, CurrentAbsence};
use super::conversation::{Inbound, Thread, Via};
use super::ids::{AbsenceId, MessageId};
use super::inbox::Reply;
use super::main_chat::MainChat;
use super::outbox::{Attempt, AttemptResult};
use super::questions::Ask;
use super::report::{ClosingQuestion, Content, FinishedTurn, OpenDialog, Report, SessionFacts};
use super::routing::{Candidate, ChatAnswer, Router, Routing};
use super::session_thread::{SessionThread, Status};
use super::types::{Address, Cursor, EDITED, Failure, Message, Source};
use crate::sys::error::Error;

/// A conversation in which line `n` of a script has the message id `n`, and happens after `n` times ten seconds.
struct Script {
    thread: SessionThread,
    context: Context,
    posts: Vec<String>,
    line: usize,
    /// Whether the next posts get no confirmation.
    is_unconfirmed: bool,
    is_offline: bool,
    /// Whether the service refuses the next post.
    refuses_next: bool,
    turn_began: i64,
    /// The posts that rang.
    rings: Vec<String>,
}

fn id(line: usize, post: usize) -> MessageId {
    MessageId::new(format!("{line:03}.{post}"))
}

fn typed(line: usize, text: &str) -> Message {
    Message { id: id(line, 0), at: line as i64 * 10_000, text: text.into(), ..Message::default() }
}

fn absence_since(now: i64) -> Option<CurrentAbsence> {
    Some(CurrentAbsence { id: AbsenceId::new(now.to_string()), since: now, written: now })
}

fn alert(id: &str, text: &str) -> Report {
    Report::ringing(id.into(), text.into())
}

impl Script {
    /// Each line is one of these, and any other line is a message that the human typed.
    ///
    /// - `? text` asks a question, and `~ text` asks one whose post is never confirmed.
    /// - `! text` is the watch's report of a failure.
    /// - `. words` ends a turn that began after the last such line, and `$ command` opens a permission dialog.
    /// - `?? A? B?` opens a question dialog, `keyboard` is a prompt typed there, and `gone` is a dialog's closing.
    /// - `N= text` edits line N, and `N^ text` is typed in an Android notification when line N is the newest post.
    /// - `offline` and `online` are an outage of the transport, and `watched` starts a watch.
    /// - `refuse` makes the service refuse the next post.
    /// - `N> text` quotes line N, and `N# i` taps its option i.
    /// - `afk` is a return and a new departure, and `read` is the agent reading its replies.
    fn play(label: &str, lines: &[&str]) -> Self {
        let context = Context { now: 0, away: absence_since(0), last_absence: None, is_watched: false };
        let mut script = Self {
            thread: SessionThread::new(label),
            context,
            posts: Vec::new(),
            line: 0,
            is_unconfirmed: false,
            is_offline: false,
            refuses_next: false,
            turn_began: 0,
            rings: Vec::new(),
        };
        script.change(|thread, context| thread.open(None, context));
        script.rings.clear();
        for line in lines {
            script.play_line(line);
        }
        script
    }

    fn play_line(&mut self, line: &str) {
        self.line += 1;
        self.context.now += 10_000;
        self.is_unconfirmed = line.starts_with('~');
        let now = self.context.now;
        let quoted = |lead: &str| Some(id(lead[..1].parse().ok()?, 1));
        match line.split_once(' ').unwrap_or((line, "")) {
            ("?" | "~", text) => {
                let ask = Ask { text: text.into(), default: None, options: vec!["keep".into(), "stop".into()] };
                self.change(|thread, context| _ = thread.ask(&ask, context));
            }
            ("!", text) => self.change(|thread, context| thread.report(&alert(&now.to_string(), text), context)),
            ("read", "") => self.change(|thread, context| thread.finish_printing(&thread.replies(), context)),
            ("send", text) => self.change(|thread, context| thread.send(text, context)),
            (".", words) => self.finish_turn(words),
            ("$", command) => self.open_dialog(OpenDialog { subject: command.into(), ..OpenDialog::default() }),
            ("??", texts) => {
                let ask = |text: &str| Ask { text: text.into(), default: None, options: vec!["a".into(), "b".into()] };
                self.open_dialog(OpenDialog { questions: texts.split(' ').map(ask).collect(), ..Default::default() });
            }
            ("keyboard", "") => self.observe(SessionFacts { last_typed_at: Some(now), ..SessionFacts::default() }),
            ("gone", "") => self.observe(SessionFacts::default()),
            ("declined", call) => {
                self.observe(SessionFacts { declined_calls: vec![call.into()], ..Default::default() })
            }
            ("refuse", "") => self.refuses_next = true,
            ("watched", "") => self.context.is_watched = true,
            (word @ ("offline" | "online"), "") => {
                self.is_offline = word == "offline";
                self.change(|_, _| ());
            }
            (lead, text) if lead.len() == 2 && lead.ends_with('=') => {
                let edit_of = Some(id(lead[..1].parse().unwrap(), 0));
                self.receive(Message {
                    edit_of,
                    source: Source::Shared,
                    ..typed(self.line, &format!("{text}{EDITED}"))
                });
            }
            (lead, text) if lead.len() == 2 && lead.ends_with('^') => {
                self.receive(Message { quotes: quoted(lead), is_quote_doubtful: true, ..typed(self.line, text) });
            }
            ("afk", "") => {
                self.context.away = absence_since(now);
                self.change(|_, _| ());
            }
            (lead, text) if lead.len() == 2 && lead.ends_with('>') => {
                self.receive(Message { quotes: quoted(lead), ..typed(self.line, text) });
            }
            (lead, index) if lead.ends_with('#') => {
                let source = Source::Tap(index.parse().unwrap());
                self.receive(Message { quotes: quoted(lead), source, ..typed(self.line, "") });
            }
            _ => self.receive(typed(self.line, line)),
        }
    }

    /// Words that start with "ok" are those of a turn that did no work.
    fn finish_turn(&mut self, words: &str) {
        let sentence = words.rsplit(". ").next().unwrap();
        let turn = FinishedTurn {
            words: words.into(),
            summary: words.into(),
            asks: words.ends_with('?'),
            question: words
                .ends_with('?')
                .then(|| ClosingQuestion { sentence: sentence.into(), text: sentence.into() }),
            began: Some(std::mem::replace(&mut self.turn_began, self.context.now + 1)),
            ended: self.context.now,
            is_latest: true,
            did_work: !words.starts_with("ok"),
            ..FinishedTurn::default()
        };
        self.report(Content::Turn(turn));
    }

    /// The id of its call is the number of the line.
    fn open_dialog(&mut self, dialog: OpenDialog) {
        let call = self.line.to_string();
        self.observe(SessionFacts { dialog_call: Some(call.clone()), ..SessionFacts::default() });
        self.report(Content::Dialog(OpenDialog { call, title: "a dialog".into(), can_decline: true, ..dialog }));
    }

    fn report(&mut self, content: Content) {
        let report = Report { id: self.line.to_string(), content, is_quiet: false };
        self.change(|thread, context| thread.report(&report, context));
    }

    fn observe(&mut self, facts: SessionFacts) {
        self.change(|thread, context| thread.observe(&facts, context));
    }

    fn receive(&mut self, message: Message) {
        self.change(|thread, context| thread.receive(vec![message], Cursor::default(), context));
    }

    fn forward(&mut self, message: Message, via: Via) {
        let inbound = Inbound { message, via, absence: self.thread.absence_id().clone() };
        self.change(|thread, context| thread.forward(inbound, context));
    }

    /// Makes a change, and posts all that it has queued.
    fn change(&mut self, change: impl FnOnce(&mut SessionThread, &Context)) {
        self.thread.follow_presence(&self.context);
        change(&mut self.thread, &self.context);
        for post in (1..).take_while(|_| !self.is_offline) {
            let Some(Attempt::Send(outgoing)) = self.thread.next_attempt(&self.context) else { break };
            self.rings.extend(outgoing.post.notify.then(|| outgoing.post.text.clone()));
            self.posts.push(outgoing.post.text);
            let result = if self.is_unconfirmed {
                Err(Failure::Unknowable(Error::broken("lost", "")))
            } else if std::mem::take(&mut self.refuses_next) {
                Err(Failure::Refused(Error::broken("refused", "")))
            } else {
                Ok(id(self.line, post).into())
            };
            self.thread.finish_attempt(AttemptResult::Sent(result), &self.context);
        }
    }

    /// The unread replies as "yes -> A? (stale)", and then the numbers of the open questions.
    fn verdict(&self) -> String {
        let describe = |reply: &Reply| {
            let question = reply.answers.as_ref().map(|question| format!(" -> {}", question.text)).unwrap_or_default();
            let flags = [
                ("before", reply.before_question),
                ("ambiguous", reply.ambiguous),
                ("stale", self.thread.is_stale(reply)),
            ];
            let flags: String =
                flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| format!(" ({flag})")).collect();
            format!("{}{question}{flags}", reply.text)
        };
        let replies: Vec<_> = self.thread.replies().iter().map(describe).collect();
        let open: Vec<_> = self.thread.questions.open().map(|question| question.number).collect();
        format!("{} {open:?}", replies.join(", "))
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
        let answer = match &routing.answer {
            Some(ChatAnswer::Text(text)) => text.split([':', '.']).next().unwrap(),
            Some(ChatAnswer::Brief) => "brief",
            None => "",
        };
        format!("{to}{answer}{}", if routing.is_unrouted { " (kept)" } else { "" })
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
    asked.forward(typed(9, "yes"), Via::All);
    assert_eq!(asked.verdict(), "yes [1]");
}

#[test]
fn what_only_looks_like_an_answer_or_a_command_is_neither() {
    let mut script = Script::play("api", &["read", "? Drop the old table in prod?"]);
    script.receive(typed(1, "> drop the old table\nyes"));
    script.receive(Message { attachments: vec!["crash.txt".into()], ..typed(1, "log") });
    assert_eq!(script.verdict(), "> drop the old table\nyes (before), log (before) [1]");

    let mut holder = Script::play("api", &[]);
    holder.forward(typed(1, "yes"), Via::Contested);
    assert_eq!(holder.verdict(), "yes (ambiguous) []");
    assert!(holder.posts[1].starts_with("🤖 Which session is \"yes\" for?"));
}

/// What the main chat does with a message that comes after all that the scripts did.
fn routed(scripts: &[&Script], is_watched: bool, message: Message) -> Routing {
    let message = Message { id: id(9, 0), at: 90_000, ..message };
    routed_in(main_chat_beside(scripts[0]), scripts, is_watched, message)
}

/// A main chat in the same absence as the script's thread.
fn main_chat_beside(script: &Script) -> MainChat {
    let mut chat = MainChat::default();
    chat.follow_presence(&script.context);
    chat
}

fn routed_in(mut chat: MainChat, scripts: &[&Script], is_watched: bool, message: Message) -> Routing {
    chat.receive(vec![message], Cursor::default());
    let candidates: Vec<_> = (scripts.iter())
        .map(|script| Candidate {
            label: &script.thread.label,
            name: super::format::name(&script.thread.label),
            has_module: false,
            thread: Some(&script.thread),
            is_running: is_watched,
        })
        .collect();
    let inbound = chat.first_pending().unwrap();
    Router { chat: &chat, candidates: &candidates, inbound, is_watched, is_exclusive: false }.route()
}

#[test]
fn a_file_whose_caption_is_a_command_word_is_kept_when_it_fits_no_session() {
    let file = Message { text: "log".into(), attachments: vec!["crash.txt".into()], ..Message::default() };
    assert!(routed(&[&Script::play("api", &[]), &Script::play("web", &[])], false, file).is_unrouted);
}

#[test]
fn a_plain_yes_may_be_for_a_closed_session_that_the_watch_has_reported_on_since() {
    let (api, mut web) = (Script::play("api", &["? Drop it?"]), Script::play("web", &[]));
    let reached =
        |web: &Script| routed(&[&api, web], false, Message { text: "yes".into(), ..Message::default() }).to.len();
    web.line = 1;
    web.change(|thread, context| thread.close(None, context));
    assert_eq!(reached(&web), 1);
    web.line = 2;
    web.change(|thread, context| thread.report(&alert("1", "died"), context));
    assert_eq!(reached(&web), 0);
}

#[test]
fn a_named_reply_that_quotes_an_unknown_post_does_not_answer_the_open_question() {
    let answers = |quoted: MessageId| {
        let mut api = Script::play("api", &["? Drop it?"]);
        let mut chat = main_chat_beside(&api);
        chat.conversation.last_heard = id(2, 0);
        let message = Message { quotes: Some(quoted), ..typed(3, "api: yes") };
        let (_, inbound) = routed_in(chat, &[&api], true, message).to.remove(0);
        api.forward(inbound.message, inbound.via);
        api.verdict()
    };
    assert_eq!(answers(id(0, 9)), "yes (before) [1]");
    assert_eq!(answers(id(2, 0)), "yes -> Drop it? []", "that is the human's own last message");
}

#[test]
fn a_session_that_has_gone_on_to_a_later_absence_still_gets_a_reply_from_the_one_before() {
    let mut api = Script::play("api", &["? Drop it?"]);
    let (web, chat) = (Script::play("web", &[]), main_chat_beside(&api));
    api.line = 2;
    api.context.now = 20_000;
    api.play_line("afk");
    let reached = routed_in(chat, &[&api, &web], false, typed(2, "api: no")).to;
    assert_eq!(Vec::from_iter(reached.iter().map(|(candidate, _)| *candidate)), [0]);
}

#[test]
fn the_same_id_in_another_chat_is_no_duplicate() {
    let mut script = Script::play("api", &[]);
    script.forward(typed(1, "go"), Via::Name);
    let address = Address { transport: "other".into(), recipient: "bot".into() };
    script.change(|thread, context| thread.move_to(address, "tag".into(), context));
    script.forward(typed(1, "no"), Via::Name);
    assert_eq!(script.verdict(), "go, no []");
}

#[test]
fn a_pause_or_resume_that_is_read_late_does_not_overrule_a_newer_one() {
    for (newer, older, status) in [("pause", "resume", Status::Paused), ("resume", "pause", Status::Open)] {
        let mut script = Script::play("api", &[]);
        script.forward(typed(2, newer), Via::All);
        script.receive(typed(1, older));
        assert_eq!((script.thread.status, script.verdict()), (status, format!("{newer} []")));
    }
}

#[test]
fn a_reply_is_stale_in_a_next_absence_that_began_in_the_same_second() {
    let mut script = Script::play("api", &["? A?", "yes"]);
    let away = script.context.away.take();
    script.change(|_, _| ());
    script.context.away = away;
    script.change(|_, _| ());
    assert_eq!(script.verdict(), "yes -> A? (stale) []");
}
