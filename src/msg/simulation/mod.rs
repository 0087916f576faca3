//! Seeded nights of sessions, a human who types at any moment, transport faults and kills.
//!
//! The real protocol, store, file format, cache, reader and delivery do the work, with the thread files in memory. They
//! are judged by the human's own record of what they saw and meant. The locks and the watch's loops are not in it.

mod human;
mod phone;
mod rare_events;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use self::human::{GO_AHEAD, Meant, question_key};
use self::phone::Phone;
use super::delivery::{self, KnownSessions, RunningSession};
use super::protocol::absence::Context;
use super::protocol::ids::MessageId;
use super::protocol::inbox::{Reply, ReplyKind};
use super::protocol::questions::Ask;
use super::protocol::report::{ClosingQuestion, Content, FinishedTurn, Report};
use super::protocol::session_thread::{Owner, SessionThread, Status};
use super::reader::{self, ReadRequest, Reader};
use super::store::locked::Locked;
use super::store::memory::{Machine, Memory};
use super::store::thread_files::SessionKey;
use super::store::threads::ThreadStore;
use super::transports::Link;
use super::transports::interface::{Kind, ReadTime, Reading};
use crate::sys::env;
use crate::sys::error::Result;

const NAMES: [&str; 3] = ["api", "web", "docs"];

static WITH_THREADS: Kind = kind(false);
static EXCLUSIVE: Kind = kind(true);

const fn kind(is_exclusive: bool) -> Kind {
    Kind {
        name: "simulated",
        file: "",
        is_exclusive,
        reading: Reading::Poll,
        connect: |_| unreachable!("the simulation makes its own link"),
        flags: Vec::new,
        set_up: |_, _| unreachable!("the simulation needs no setup"),
        no_reply: "",
    }
}

#[derive(Default, Debug)]
struct Tally {
    written: usize,
    answers: usize,
    ambiguous: usize,
    stale: usize,
    edits: usize,
    posts: usize,
    answers_without_threads: usize,
}

struct Night<'a> {
    phone: &'a Phone,
    store: &'a ThreadStore,
    link: &'a Link,
    /// This lasts all night, as the watch's does, so that its cache is tested too.
    reader: Reader<'a>,
    keys: Vec<SessionKey>,
    /// Each session's milestones in the order said, each with whether the agent was promised that it will arrive.
    said: Vec<Vec<(String, bool)>>,
    /// The questions of this absence: the session, the text, and how many messages the human had written by then.
    asked: Vec<(usize, String, usize)>,
    delivered: BTreeSet<MessageId>,
    /// The messages to which the phone answered "Not sent".
    not_sent: BTreeSet<MessageId>,
    serial: usize,
}

impl<'a> Night<'a> {
    fn new(phone: &'a Phone, store: &'a ThreadStore, link: &'a Link, sessions: usize) -> Self {
        let night = Self {
            phone,
            store,
            link,
            reader: Reader::new(store, link),
            keys: NAMES[..sessions].iter().map(|name| SessionKey::of(name)).collect(),
            said: vec![Vec::new(); sessions],
            asked: Vec::new(),
            delivered: BTreeSet::new(),
            not_sent: BTreeSet::new(),
            serial: 0,
        };
        // Every first command reads the main chat, and so starts its file.
        while night.save_main_chat().is_err() {}
        night
    }

    /// Loads a session's thread, as a new process does.
    fn lock(&self, session: usize) -> Locked<'a, SessionThread> {
        let mut thread = self.store.lock_session(&self.keys[session], NAMES[session], Duration::ZERO).unwrap();
        if thread.is_new {
            let tag = NAMES[session].into();
            thread.change(|thread, context| thread.move_to(self.link.address(), tag, context)).unwrap();
        }
        thread
    }

    /// Makes a change and sends what is queued. Returns whether the agent was allowed to post, and got no error.
    fn post(&self, session: usize, change: impl FnOnce(&mut SessionThread, &Context)) -> bool {
        let mut thread = self.lock(session);
        let may_post = self.phone.context().is_away() && thread.status != Status::Ended;
        thread.change(change).unwrap();
        thread.send_queued(self.link).is_ok() && may_post
    }

    fn act(&mut self, rng: &mut fastrand::Rng, tally: &mut Tally) {
        let session = rng.usize(..self.keys.len());
        self.serial += 1;
        let serial = self.serial;
        let turn = |words: &str, asks: bool| {
            let question = asks.then(|| ClosingQuestion { sentence: words.into(), text: words.into() });
            let ended = self.phone.context().now;
            let turn =
                FinishedTurn { words: words.into(), asks, question, ended, did_work: true, ..Default::default() };
            Report { id: serial.to_string(), content: Content::Turn(turn), is_quiet: false }
        };
        match rng.u8(..100) {
            0..3 => {
                let report = turn(&format!("turn {serial} is done. Say yes and I will open a PR."), false);
                self.post(session, |thread, context| thread.report(&report, context));
            }
            3..14 => {
                let ask =
                    Ask { text: format!("question {serial}?"), default: None, options: vec!["a".into(), "b".into()] };
                let written_by_then = self.phone.human().written.len();
                if self.post(session, |thread, context| _ = thread.ask(&ask, context)) {
                    self.asked.push((session, ask.text, written_by_then));
                }
            }
            14..26 => {
                let text = if rng.bool() { format!("milestone {serial}") } else { format!("CI {}", rng.bool()) };
                let is_promised = self.post(session, |thread, context| thread.send(&text, context));
                self.said[session].push((text, is_promised));
            }
            26..29 => _ = self.post(session, |thread, context| thread.open(Some(&format!("task {serial}")), context)),
            29..31 => _ = self.post(session, |thread, context| thread.close(None, context)),
            31..33 => {
                let dialog = Report::ringing(serial.to_string(), "at a dialog".into());
                self.post(session, |thread, context| thread.report(&dialog, context));
            }
            33..37 => {
                let question = turn(GO_AHEAD, true);
                self.post(session, |thread, context| thread.report(&question, context));
            }
            37..42 => _ = self.post(session, |_, _| ()),
            42..56 => self.read_thread(session),
            56..62 => self.read_main_chat(),
            62..72 => self.print_replies(session, tally),
            72..74 => self.print_without_being_seen(session, rng),
            74..77 => self.toggle_presence(rng),
            _ => self.phone.let_human_type(),
        }
    }

    /// Only some threads are told, because `back` may be killed, or may be another program's.
    fn toggle_presence(&mut self, rng: &mut fastrand::Rng) {
        self.phone.toggle_presence();
        self.asked.clear();
        for session in 0..self.keys.len() {
            if rng.bool() {
                let _ = self.lock(session).save();
            }
        }
        if rng.bool() {
            let _ = self.save_main_chat();
        }
        // Every command reads the main chat, so it does not miss a whole absence in which anything is posted. Without
        // threads, only that lets it tell a reply from a note.
        while self.phone.is_exclusive && self.phone.context().is_away() && self.save_main_chat().is_err() {}
    }

    fn save_main_chat(&self) -> Result<()> {
        delivery::lock_main_chat(self.store, self.link, &self.reader.cache, Duration::ZERO)?.save()
    }

    fn read_thread(&self, session: usize) {
        let _ = reader::read_thread(&mut self.lock(session), self.link);
    }

    fn read_main_chat(&mut self) {
        let running = |name: &&str| RunningSession {
            owner: Owner { session: Some((*name).into()), ..Owner::default() },
            label: (*name).into(),
            short_label: (*name).into(),
            has_module: false,
        };
        let is_watched = self.phone.context().is_watched;
        let sessions = if is_watched {
            KnownSessions::Running { sessions: NAMES[..self.keys.len()].iter().map(running).collect(), warning: None }
        } else {
            KnownSessions::OnlyThreads
        };
        self.reader.sessions = Box::new(move || sessions.clone());
        self.reader.read_and_store(&ReadRequest::new(ReadTime::Now), &|| ());
        self.note_unrouted();
        if is_watched
            && let Ok(mut chat) = delivery::lock_main_chat(self.store, self.link, &self.reader.cache, Duration::ZERO)
        {
            let _ = chat.send_queued(self.link);
        }
    }

    /// A message that reached no session is in the brief, unless the phone has been told.
    fn note_unrouted(&mut self) {
        if let Some(chat) = self.store.read_main_chat(self.link.kind.name).unwrap() {
            let told =
                chat.conversation.outbox.sent.into_iter().filter(|it| it.start.as_ref().unwrap().contains("Not sent"));
            self.not_sent.extend(told.filter_map(|post| post.about).map(MessageId::new));
            self.delivered.extend(chat.unrouted.into_iter().map(|reply| reply.id));
        }
    }

    fn print_replies(&mut self, session: usize, tally: &mut Tally) {
        let mut thread = self.lock(session);
        if thread.update(|thread, _| thread.prepare_to_print()).is_ok() {
            let mut replies = thread.replies();
            let edits: Vec<_> =
                self.phone.human().written.iter().filter_map(|it| Some((it.edit_of.clone()?, it.id.clone()))).collect();
            for (original, edit) in edits {
                let count = replies.iter().filter(|reply| reply.id == original || reply.id == edit).count();
                assert!(count < 2, "an edit did not replace the unread reply: {replies:?}");
            }
            // The output has room for only so many.
            if !self.phone.is_calm() {
                replies.truncate(3);
            }
            for reply in &replies {
                self.judge(session, reply, thread.is_stale(reply), tally);
            }
            let _ = thread.update(|thread, context| thread.finish_printing(&replies, context));
        }
    }

    /// The output goes to the null device, or the host has stopped waiting for it.
    fn print_without_being_seen(&self, session: usize, rng: &mut fastrand::Rng) {
        let count = rng.usize(..3);
        let _ = self.lock(session).update(|thread, _| {
            thread.prepare_to_print();
            thread.mark_as_repeats(count);
        });
    }

    fn judge(&mut self, session: usize, reply: &Reply, is_stale: bool, tally: &mut Tally) {
        let (human, is_away) = (self.phone.human(), self.phone.context().is_away());
        let (order, written) =
            human.written.iter().enumerate().find(|(_, it)| it.id == reply.id).expect("a reply that nobody wrote");
        let answers = reply.answers.as_ref().map(|it| question_key(NAMES[session], &it.number.to_string(), &it.text));
        let answers = answers.as_ref();
        assert!(written.only_for.as_ref().is_none_or(|it| it == NAMES[session]), "{written:?} reached {session}");
        let edits = human.written.iter().filter(|it| it.edit_of.as_ref() == Some(&reply.id) && reply.text == it.text);
        for edit in edits {
            tally.edits += usize::from(self.delivered.insert(edit.id.clone()));
        }
        // An answer that got "Not sent" leaves its question open. The simulated human does not read that notice, so their
        // next plain words may rightly answer the question although they meant none.
        let was_not_sent = |it: &human::Written| {
            self.not_sent.contains(&it.id) && matches!(&it.meant, Meant::Question { text, .. } if Some(text) == answers)
        };
        match &written.meant {
            Meant::NoQuestion if human.written[..order].iter().any(was_not_sent) => {}
            Meant::Question { text, is_beyond_doubt: true } if is_away && !is_stale && !self.phone.has_lost("") => {
                assert_eq!(answers, Some(text), "a plain answer was not taken: {reply:?}")
            }
            Meant::Question { text, .. } => assert!(answers.is_none_or(|it| it == text), "meant for {text}: {reply:?}"),
            Meant::NoQuestion => assert_eq!(answers, None, "meant for no question: {reply:?}"),
        }
        let is_old = is_away && written.absence != human.absence;
        assert!(is_stale || !is_old, "from an earlier absence, and unmarked: {reply:?}");
        let waits = |(asker, text, by_then): &(usize, String, usize)| {
            *asker == session && *by_then > order && !human.has_meant(text) && !self.phone.has_lost(text)
        };
        let is_marked = reply.before_question || reply.kind != ReplyKind::Text;
        assert!(is_marked || !self.asked.iter().any(waits), "older than the open question, and unmarked: {reply:?}");
        if self.delivered.insert(reply.id.clone()) {
            tally.answers += usize::from(answers.is_some());
            tally.answers_without_threads += usize::from(answers.is_some() && self.phone.is_exclusive);
            tally.ambiguous += usize::from(reply.ambiguous);
            tally.stale += usize::from(is_stale);
        }
    }

    /// With no more faults, everything is sent and read. The return releases what a pause holds.
    fn settle(&mut self, tally: &mut Tally) {
        self.phone.calm_down();
        for _ in 0..2 {
            for session in 0..self.keys.len() {
                self.lock(session).send_queued(self.link).unwrap();
                self.read_thread(session);
            }
            self.read_main_chat();
            for session in 0..self.keys.len() {
                self.print_replies(session, tally);
            }
            self.phone.toggle_presence();
            self.asked.clear();
        }
        let human = self.phone.human();
        for (order, written) in human.written.iter().enumerate() {
            // A later `pause` or `resume` may be read first, and then stands for both. Under a watch, a session is not
            // told of one that changes nothing for it.
            let has_later = human.written[order + 1..].iter().any(|later| later.is_pause_or_resume);
            let has_earlier = human.written[..order].iter().any(|earlier| earlier.is_pause_or_resume);
            let is_overruled = written.is_pause_or_resume && (has_later || (has_earlier && self.phone.has_watch()));
            // Without threads the chat is also a notepad, and what is written there outside an absence is a note.
            let is_note = self.phone.is_exclusive && !written.was_away;
            // With no watch, a message for a session that is not there may be for another machine.
            let is_for_nobody = written.only_for.as_deref() == Some("gone");
            let is_accounted_for = self.delivered.contains(&written.id) || self.not_sent.contains(&written.id);
            assert!(is_accounted_for || is_overruled || is_note || is_for_nobody, "lost: {written:?}");
        }
        tally.written += human.written.len();
        for (said, name) in self.said.iter().zip(NAMES) {
            let shown = self.phone.milestones(name);
            tally.posts += shown.len();
            let mut rest = said.iter();
            assert!(
                shown.iter().all(|post| rest.any(|(text, _)| text == post)),
                "out of order, or twice: {shown:?} of {said:?}"
            );
            let owed = said.iter().filter(|(text, is_promised)| *is_promised && !self.phone.has_lost(text));
            let (mut owed, mut rest): (Vec<_>, _) = (owed.map(|(text, _)| text).collect(), shown.iter());
            // The same words twice in a row may be a retry.
            owed.dedup();
            assert!(owed.iter().all(|text| rest.any(|post| post == *text)), "never posted: {shown:?} of {said:?}");
        }
    }
}

/// An empty store in memory, and a link to the phone.
fn connect(phone: &Arc<Phone>) -> (ThreadStore, Link) {
    let store = ThreadStore { dir: "".into(), files: Box::new(Memory::new(phone.clone())) };
    let kind = if phone.is_exclusive { &EXCLUSIVE } else { &WITH_THREADS };
    (store, Link { kind, transport: Box::new(phone.clone()) })
}

/// AFKSWITCH_RUNS sets the number of nights, and AFKSWITCH_SEED the first seed.
#[test]
fn no_answer_goes_to_another_question_no_reply_is_lost_and_no_post_is_out_of_order() {
    let (nights, mut tally) = (env::var("AFKSWITCH_RUNS").map_or(400, |n| n.parse().unwrap()), Tally::default());
    let mut failed = Vec::new();
    let first = env::var("AFKSWITCH_SEED").map_or(0, |n| n.parse().unwrap());
    for seed in first..first + nights {
        let mut rng = fastrand::Rng::with_seed(seed);
        let phone = Arc::new(Phone::new(rng.fork()));
        let (store, link) = connect(&phone);
        let mut night = Night::new(&phone, &store, &link, rng.usize(1..=NAMES.len()));
        let run = std::panic::AssertUnwindSafe(|| {
            (0..100).for_each(|_| night.act(&mut rng, &mut tally));
            night.settle(&mut tally);
        });
        if std::panic::catch_unwind(run).is_err() {
            failed.push(seed);
            println!("night {seed}:\n{}", phone.screen());
        }
        assert!(failed.len() < 5, "{failed:?}");
    }
    assert_eq!(failed, [0; 0]);
    println!("{nights} nights: {tally:?}");
    // A protocol that answered nothing, or a night in which nothing happened, would pass the rest.
    let Tally { written, answers, ambiguous, stale, edits, posts, answers_without_threads } = tally;
    assert!(answers * 5 > written && ambiguous > 0 && stale > 0 && edits > 0 && posts as u64 > nights, "{tally:?}");
    assert!(answers_without_threads * 10 > answers, "{tally:?}");
}
