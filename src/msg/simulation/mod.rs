//! Seeded nights of sessions, a human who types at any moment, transport faults and kills. The real step, router and
//! runner do the work, and they are judged by the human's own record of what they saw and meant.

mod human;
mod phone;

use std::cell::RefCell;
use std::collections::BTreeSet;

use self::human::Meant;
use self::phone::Phone;
use super::protocol::inbox::{Reply, ReplyKind};
use super::protocol::routing::{Peer, Router};
use super::protocol::signals::{Ask, Context, Input, Report, Tone};
use super::protocol::thread::{Status, Thread};
use super::runner::{self, Halt, World};
use super::transports::interface::{Scope, Transport};
use crate::sys::env;
use crate::sys::error::{Error, Result};

const NAMES: [&str; 3] = ["api", "web", "docs"];

/// A thread's file. A process that is killed loses all that it has not saved here.
struct File<'a> {
    phone: &'a Phone,
    stored: RefCell<Thread>,
}

impl World for File<'_> {
    fn moment(&self) -> Result<Context> {
        Ok(self.phone.moment())
    }

    fn save(&self, thread: &Thread) -> Result<()> {
        if self.phone.kills() {
            return Err(Error::broken("killed", ""));
        }
        *self.stored.borrow_mut() = thread.clone();
        Ok(())
    }

    fn transport(&self) -> Option<&dyn Transport> {
        Some(self.phone)
    }
}

impl File<'_> {
    /// One process: it loads the thread, and runs these until something stops it.
    fn run(&self, inputs: impl IntoIterator<Item = Input>) -> Result<(), Halt> {
        let mut thread = self.stored.borrow().reloaded();
        inputs.into_iter().try_for_each(|input| runner::run(&mut thread, input, self))
    }
}

#[derive(Default, Debug)]
struct Tally {
    written: usize,
    answers: usize,
    ambiguous: usize,
    stale: usize,
    posts: usize,
}

struct Night<'a> {
    phone: &'a Phone,
    chat: File<'a>,
    threads: Vec<File<'a>>,
    /// Each session's milestones in the order said, and whether it was promised that they will arrive.
    said: Vec<Vec<(String, bool)>>,
    /// Session, text, and how many messages the human had written by then. Only those of this absence.
    asked: Vec<(usize, String, usize)>,
    delivered: BTreeSet<String>,
    serial: usize,
}

impl<'a> Night<'a> {
    fn new(phone: &'a Phone, sessions: usize) -> Self {
        let file = |label: Option<&str>| {
            let (mut thread, tag) = (Thread::new(label.map(Into::into)), label.unwrap_or_default().into());
            thread.step(Input::Move { transport: "sim".into(), recipient: "human".into(), tag }, &phone.moment());
            File { phone, stored: thread.into() }
        };
        let threads = NAMES[..sessions].iter().map(|name| file(Some(name))).collect();
        let said = vec![Vec::new(); sessions];
        Self { phone, chat: file(None), threads, said, asked: Vec::new(), delivered: BTreeSet::new(), serial: 0 }
    }

    fn act(&mut self, rng: &mut fastrand::Rng, tally: &mut Tally) {
        let session = rng.usize(..self.threads.len());
        let file = &self.threads[session];
        self.serial += 1;
        let may_post = self.phone.moment().away.is_some() && file.stored.borrow().status() != Status::Ended;
        let event =
            |tone, words| Input::Event(Report { id: self.serial.to_string(), text: "at a dialog".into(), tone, words });
        match rng.u8(..100) {
            0..14 => {
                let text = format!("question {}?", self.serial);
                let ask = Ask { text: text.clone(), default: None, options: vec!["a".into(), "b".into()] };
                let by_then = self.phone.human().written.len();
                if file.run([Input::Ask(ask), Input::Flush]).is_ok() && may_post {
                    self.asked.push((session, text, by_then));
                }
            }
            14..26 => {
                let text = if rng.bool() { format!("milestone {}", self.serial) } else { format!("CI {}", rng.bool()) };
                let is_promised = file.run([Input::Say(text.clone()), Input::Flush]).is_ok();
                self.said[session].push((text, is_promised && may_post));
            }
            26..29 => drop(file.run([Input::Open(Some(format!("task {}", self.serial))), Input::Flush])),
            29..31 => drop(file.run([Input::Close(None), Input::Flush])),
            31..33 => drop(file.run([event(Tone::Calls, None), Input::Flush])),
            33..35 => drop(file.run([event(Tone::Asks, Some(format!("question {}?", self.serial))), Input::Flush])),
            35..42 => drop(file.run([Input::Flush])),
            42..56 => self.read(session),
            56..62 => self.read_chat(),
            62..74 => self.take(session, tally),
            74..77 => {
                self.phone.toggle_presence();
                self.asked.clear();
                // `back` may be killed too, or be another program's.
                self.threads
                    .iter()
                    .chain([&self.chat])
                    .filter(|_| rng.bool())
                    .for_each(|file| drop(file.run([Input::Look])));
            }
            _ => self.phone.let_human_type(),
        }
    }

    fn read(&self, session: usize) {
        let (file, thread) = (&self.threads[session], self.threads[session].stored.borrow().clone());
        let mut cursor = thread.cursor().clone();
        if let Some(Ok(messages)) = thread.root().map(|root| self.phone.read_thread(root, &mut cursor)) {
            let _ = file.run([Input::Heard(messages, cursor), Input::Settle]);
        }
    }

    fn read_chat(&mut self) {
        let mut cursor = self.chat.stored.borrow().cursor().clone();
        let Ok(sighting) = self.phone.read_chat(&Scope::default(), &mut cursor) else { return };
        let mut result = self.chat.run([Input::Heard(sighting.messages, cursor)]);
        while let (Ok(()), chat) = (&result, self.chat.stored.clone().into_inner()) {
            let Some(letter) = chat.letters().next() else { break };
            let threads: Vec<_> = self.threads.iter().map(|file| file.stored.borrow().clone()).collect();
            let is_watched = self.phone.moment().is_watched;
            let peers: Vec<_> =
                threads.iter().map(|it| Peer { label: it.label(), thread: Some(it), is_running: is_watched }).collect();
            let routing = Router { chat: &chat, peers: &peers, is_watched, is_exclusive: false }.route(letter);
            result = (routing.to.into_iter())
                .try_for_each(|(peer, letter)| self.threads[peer].run([Input::Forwarded(letter)]))
                .and_then(|()| self.chat.run([Input::Routed { answer: routing.answer, is_stray: routing.is_stray }]));
            // The brief shows these.
            let strays = self.chat.stored.borrow();
            let is_kept = result.is_ok() && routing.is_stray && strays.unread().contains(&&*letter.message.text);
            self.delivered.extend(is_kept.then(|| letter.message.mark.clone()));
        }
    }

    fn take(&mut self, session: usize, tally: &mut Tally) {
        if self.threads[session].run([Input::Offer]).is_err() {
            return;
        }
        let news = self.threads[session].stored.borrow().news();
        news.replies.iter().for_each(|reply| self.judge(session, reply, tally));
        let _ = self.threads[session].run([Input::Taken]);
    }

    fn judge(&mut self, session: usize, reply: &Reply, tally: &mut Tally) {
        let (human, is_away) = (self.phone.human(), self.phone.moment().away.is_some());
        let (order, written) =
            human.written.iter().enumerate().find(|(_, it)| it.mark == reply.mark).expect("a reply that nobody wrote");
        let answers = reply.answers.as_ref().map(|(_, text)| text);
        match &written.meant {
            Meant::Question { text, is_beyond_doubt: true } if is_away && !reply.stale && !self.phone.has_lost("") => {
                assert_eq!(answers, Some(text), "a plain answer was not taken: {reply:?}")
            }
            Meant::Question { text, .. } => assert!(answers.is_none_or(|it| it == text), "meant for {text}: {reply:?}"),
            Meant::NoQuestion => assert_eq!(answers, None, "meant for no question: {reply:?}"),
        }
        let is_old = is_away && written.absence != human.absence;
        assert!(reply.stale || !is_old, "from an earlier absence, and unmarked: {reply:?}");
        let waits = |(asker, text, by_then): &(usize, String, usize)| {
            *asker == session && *by_then > order && !human.has_meant(text) && !self.phone.has_lost(text)
        };
        let is_marked = reply.before_question || reply.kind != ReplyKind::Text;
        assert!(is_marked || !self.asked.iter().any(waits), "older than the open question, and unmarked: {reply:?}");
        if self.delivered.insert(reply.mark.clone()) {
            tally.answers += usize::from(answers.is_some());
            tally.ambiguous += usize::from(reply.ambiguous);
            tally.stale += usize::from(reply.stale);
        }
    }

    /// With no more faults, everything is sent and read. The return releases what a pause holds.
    fn settle(&mut self, tally: &mut Tally) {
        self.phone.calm_down();
        for _ in 0..2 {
            for session in 0..self.threads.len() {
                self.threads[session].run([Input::Flush]).unwrap();
                self.read(session);
            }
            self.read_chat();
            (0..self.threads.len()).for_each(|session| self.take(session, tally));
            self.phone.toggle_presence();
            self.asked.clear();
        }
        let human = self.phone.human();
        for (order, written) in human.written.iter().enumerate() {
            // A later `pause` or `resume` may be read first, and then stands for both.
            let is_overruled = written.steers && human.written[order + 1..].iter().any(|later| later.steers);
            assert!(self.delivered.contains(&written.mark) || is_overruled, "lost: {written:?}");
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

/// AFKSWITCH_RUNS sets how many.
#[test]
fn no_answer_goes_to_another_question_no_reply_is_lost_and_no_post_is_out_of_order() {
    let (nights, mut tally) = (env::var("AFKSWITCH_RUNS").map_or(1000, |n| n.parse().unwrap()), Tally::default());
    let mut failed = Vec::new();
    for seed in 0..nights {
        let mut rng = fastrand::Rng::with_seed(seed);
        let phone = Phone::new(rng.fork());
        let mut night = Night::new(&phone, rng.usize(1..=NAMES.len()));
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
    let Tally { written, answers, ambiguous, stale, posts } = tally;
    assert!(answers * 5 > written && ambiguous > 0 && stale > 0 && posts as u64 > nights, "{tally:?}");
}
