//! `msg watch`, against the stand-in Slack. Each group says what stands in for a host.

mod claude;
mod fleet;
mod meter;
mod module;
mod old_threads;
mod standby;

use std::time::{Duration, Instant};

use self::fleet::Fleet;
use self::meter::{Process, Times, busiest_minute};
use crate::support::slack::Slack;
use crate::support::{Scratch, finish, spawn, until};

pub const GROUPS: &[(&str, fn())] = &[
    ("watch-sessions", sessions),
    ("watch-night", night),
    ("watch-claude", claude::over_slack),
    ("watch-telegram", claude::over_telegram),
    ("watch-standby", standby::run),
    ("watch-store", old_threads::run),
    ("watch-module", module::run),
];

const TRIES: usize = 11;
/// Long enough for the listing that a watch makes once a minute.
const IDLE: Duration = Duration::from_secs(62);

/// From a reply until a ring. `reply` types on the phone, and the machine has a watch and a thread for `session`.
pub fn reply_to_ring(scratch: &Scratch, session: &str, reply: impl Fn(&str)) -> Times {
    Times::of(TRIES, |n| {
        let started = Instant::now();
        reply(&format!("reply {n}"));
        until("the ring", || fleet::is_rung(scratch, session));
        let time = started.elapsed();
        assert_eq!(fleet::read(scratch, session), 1);
        time
    })
}

/// What one session costs that listens for itself: its reply times, share of a core, and MiB.
fn lone_wait() -> (Times, f64, f64) {
    let (mut scratch, slack) = (Scratch::new(), Slack::start());
    slack.configure(&mut scratch);
    scratch.run(&["afk", "-q"]).ok();
    scratch.run(&["msg", "open", "alone"]).ok();
    let wait = || spawn(&mut scratch.command(&["msg", "wait"]));
    let idle = Process::from(wait());
    let (cpu, memory) = (idle.cpu_over(IDLE), idle.memory());
    drop(idle);
    let times = Times::of(TRIES, |n| {
        let waiting = wait();
        std::thread::sleep(meter::phase(n + 5) + Duration::from_millis(300));
        let started = Instant::now();
        slack.reply(&slack.thread("alone").unwrap(), "yes");
        assert_eq!(finish(waiting).json()["outcome"], "reply");
        started.elapsed()
    });
    (times, cpu, memory)
}

struct Figures {
    reply: Times,
    event: Times,
    cpu: f64,
    memory: f64,
    idle_rings: usize,
    listings: usize,
    burst: Duration,
    reads: usize,
}

fn measure(count: usize) -> Figures {
    let mut fleet = Fleet::start(count);
    let event = Times::of(TRIES, |n| {
        let started = Instant::now();
        fleet.finish([n % count]);
        started.elapsed()
    });
    let reply = reply_to_ring(fleet.scratch(), &fleet.ids[0], |words| fleet.slack.reply(&fleet.threads[0], words));
    // This also lets the rate limit recover.
    let listings = fleet.listings();
    let (cpu, memory) = (fleet.watch.cpu_over(IDLE), fleet.watch.memory());
    let idle_rings = fleet.ids.iter().filter(|id| fleet::is_rung(fleet.scratch(), id)).count();
    let listings = fleet.listings() - listings;
    let started = Instant::now();
    fleet.threads.iter().for_each(|thread| fleet.slack.reply(thread, "all at once"));
    until("all are rung", || fleet.ids.iter().all(|id| fleet::is_rung(fleet.scratch(), id)));
    assert_eq!(fleet.slack.workspace().refused_reads, 0);
    let (burst, reads) = (started.elapsed(), busiest_minute(&fleet.slack));
    Figures { reply, event, cpu, memory, idle_rings, listings, burst, reads }
}

/// The runs share the machine, since each is asleep nearly all the time.
fn sessions() {
    println!(
        "The watch. Sessions are transcript files, `claude` is a script, and a reply counts once its ring is written."
    );
    let runs = [1, 10, 50].map(|count| (count, std::thread::spawn(move || measure(count))));
    let (reply, cpu, memory) = lone_wait();
    println!("baseline, one `msg wait` with no watch: reply {reply}; idle {cpu:.2}% of a core, {memory:.1} MiB");
    for (count, run) in runs {
        let it = run.join().unwrap();
        println!("sessions: {count}");
        println!("  reply to ring: {}, {:.2}x the baseline", it.reply, it.reply.median() / reply.median());
        println!("  a reply in every thread at once, to the last ring: {:.2} s", it.burst.as_secs_f64());
        println!("  event to post: {}", it.event);
        println!("  reads by one Slack method in its busiest minute: {}", it.reads);
        println!(
            "  idle for {IDLE:?}: {} rings, {} listings, {:.2}% of a core ({:.1}x), {:.1} MiB ({:.2}x)",
            it.idle_rings,
            it.listings,
            it.cpu,
            it.cpu / cpu,
            it.memory,
            it.memory / memory
        );
    }
}

/// The polls, events and replies of eight hours, with no time between them.
fn night() {
    const POLLS_AN_HOUR: usize = 2100;
    /// A post for each event, and a read and a receipt for each reply.
    const OTHER_CALLS: usize = 110;
    let mut fleet = Fleet::start(50);
    fleet.slack.hurry(fleet.scratch(), Duration::ZERO);
    let hour = |hour: usize| {
        fleet.slack.workspace().calls.clear();
        for _ in 0..2 {
            fleet.finish(0..50);
        }
        for n in hour * 5..hour * 5 + 5 {
            fleet.slack.reply(&fleet.threads[n], "go on");
            until("the ring", || fleet::is_rung(fleet.scratch(), &fleet.ids[n]));
            assert_eq!(fleet::read(fleet.scratch(), &fleet.ids[n]), 1);
        }
        for polls in (0..=POLLS_AN_HOUR).step_by(100) {
            until("the hour's polls", || fleet.slack.workspace().calls.len() >= OTHER_CALLS + polls);
        }
        let memory = fleet.watch.memory();
        println!("  after hour {}: {memory:.1} MiB", hour + 1);
        memory
    };
    println!(
        "A night of 50 stand-in sessions. Each hour is {POLLS_AN_HOUR} polls, 100 events and 5 replies, at full speed."
    );
    println!("Looks at the sessions stay one a second, so there are fewer than in a night.");
    let memory: Vec<_> = (0..8).map(hour).collect();
    println!("  the last is {:.2}x the first", memory[7] / memory[0]);
}
