//! A reply over the stand-in Telegram, until a real Claude Code's scripted model has it. Slack is the baseline.

use std::time::{Duration, Instant};

use super::meter::Times;
use super::{claude, fleet};
use crate::hosts::{Terminal, bash, machine};
use crate::model::say;
use crate::support::slack::Slack;
use crate::support::telegram::Telegram;
use crate::support::{Scratch, until};

const IDLE: Duration = Duration::from_secs(20);

pub fn run() {
    claude::isolated("watch-telegram", compare);
}

/// Reply times, and the watch's idle share of a core.
fn to_model(configure: impl Fn(&mut Scratch), posts: impl Fn() -> Vec<String>, reply: impl Fn(&str)) -> (Times, f64) {
    let mut machine = machine(&[]);
    configure(&mut machine);
    machine.run(&["msg", "allow", "--yes"]).ok();
    machine.run(&["afk", "-q"]).ok();
    let (terminal, model) = Terminal::claude(&machine, "proj", &[]);
    model.script([say("Ready.")]);
    terminal.enter("begin");
    terminal.shows("Ready.");
    let watch = fleet::watch(&machine);
    let posted = |words: &str| until(words, || posts().concat().contains(words));
    posted("Ready.");
    let cpu = watch.cpu_over(IDLE);
    let times = Times::of(11, |n| {
        let (words, answer) = (format!("reply {n}."), format!("Got {n}."));
        model.script([bash("afkswitch msg wait --timeout 0"), say(&answer)]);
        let (calls, started) = (model.calls(), Instant::now());
        reply(&words);
        until("the request with the reply", || model.calls() > calls + 1);
        let time = started.elapsed();
        assert!(model.last().contains(&words));
        posted(&answer);
        time
    });
    (times, cpu)
}

fn compare() {
    println!("One real Claude Code terminal under the watch: from a reply to the model request that holds it.");
    let slack = Slack::start();
    let reply = |words: &str| slack.reply(&slack.thread("Ready.").unwrap(), words);
    let (baseline, cpu) = to_model(|machine| slack.configure(machine), || slack.posts(None), reply);
    println!("  baseline, Slack: {baseline}; idle {cpu:.2}% of a core");
    for (name, has_topics) in [("topics", true), ("quotes", false)] {
        let phone = Telegram::start(has_topics);
        let reply = |words: &str| _ = phone.quote(&phone.post("Ready."), words);
        let (times, cpu) = to_model(|machine| phone.configure(machine), || phone.posts(), reply);
        let ratio = times.median() / baseline.median();
        println!("  Telegram with {name}: {times}, {ratio:.2}x the baseline; idle {cpu:.2}% of a core");
    }
}
