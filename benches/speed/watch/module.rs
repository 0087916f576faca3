//! What the phone module adds to a tool call, in real Claude Code terminals with a scripted model.
//!
//! The sessions take short turns, one at a time and in a shuffled order, so that a change in the machine's load hits all
//! alike. The others are idle meanwhile, because a terminal that waits in mid-turn keeps drawing.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::claude;
use super::meter::Times;
use crate::hosts::{Terminal, machine};
use crate::model::{Step, say};
use crate::support::{Scratch, until};

const WARM_UP_TURNS: usize = 2;
const TIMED_TURNS: usize = 20;
const CALLS_IN_A_TURN: usize = 10;

/// This hooks the two events that the phone module needs and only passes them on, so it shows the host's own cost.
const EMPTY_MODULE: &str = "export const register = on => {
  on('tool.call', (_, e, next) => next(e)).catch((_, e, next) => next(e))
  on('tool.run', (_, e, next) => next(e)).catch((_, e, next) => next(e))
}";

/// When each request of the current turn came.
static REQUESTS: Mutex<Vec<Instant>> = Mutex::new(Vec::new());

pub fn run() {
    claude::isolated("watch-module", measure);
}

fn record_request(_: &Value) -> Option<Step> {
    REQUESTS.lock().unwrap().push(Instant::now());
    None
}

/// Writes a plugin that holds only the empty module, and returns its folder.
fn empty_plugin(machine: &Scratch) -> String {
    machine.write("empty/.claude-plugin/plugin.json", r#"{"name": "empty", "hooks": "./hooks/empty.json"}"#);
    machine.write("empty/hooks/empty.json", r#"{"modules": ["./empty.ts"]}"#);
    machine.write("empty/hooks/empty.ts", EMPTY_MODULE);
    machine.text_path("empty")
}

fn measure() {
    let machine = machine(&[]);
    machine.write("home/.afkswitch/messaging.json", r#"{"transport": "slack"}"#);
    machine.run(&["install"]).ok();
    let read = Step::Call("Read", json!({"file_path": machine.write("proj/small.txt", "one line\n")}));
    let folder = empty_plugin(&machine);
    let off: &[&str] = &["--settings", r#"{"enabledPlugins": {"afkswitch-phone@skills-dir": false}}"#];
    let empty: &[&str] = &[off, &["--plugin-dir", &folder]].concat();
    // Two processes of the same kind differ too, so there are two of each.
    let mut sessions = [off, empty, &[], &[], empty, off].map(|arguments| {
        let (terminal, model) = Terminal::claude(&machine, "proj", arguments);
        model.react(record_request);
        (terminal, model, Vec::<Duration>::new())
    });
    // The host writes its type declarations beside a module that it has loaded from a folder.
    until("the empty module is loaded", || machine.path("empty/tsconfig.json").exists());
    let mut order = [0, 1, 2, 3, 4, 5];
    for turn in 0..WARM_UP_TURNS + TIMED_TURNS {
        fastrand::shuffle(&mut order);
        for session in order {
            let (terminal, model, times) = &mut sessions[session];
            let last_words = format!("Turn {turn} is over.");
            model.script(vec![read.clone(); CALLS_IN_A_TURN]);
            model.script([say(&last_words)]);
            terminal.enter(&format!("read it for turn {turn}"));
            until("the calls are made", || REQUESTS.lock().unwrap().len() > CALLS_IN_A_TURN);
            terminal.shows(&last_words);
            let requests = std::mem::take(&mut *REQUESTS.lock().unwrap());
            assert_eq!(requests.len(), CALLS_IN_A_TURN + 1);
            if turn >= WARM_UP_TURNS {
                times.extend(requests.windows(2).map(|pair| pair[1] - pair[0]));
            }
        }
    }
    let [off_a, empty_a, phone_a, phone_b, empty_b, off_b] =
        sessions.map(|(_, _, times)| Times::from(times).median() * 1000.0);
    let baseline = (off_a + off_b) / 2.0;
    let calls = TIMED_TURNS * CALLS_IN_A_TURN;
    println!("A `Read` in Claude Code, from one model request to the next: the median of {calls} a session.");
    println!("  baseline, with the phone plugin turned off: {off_a:.1} ms and {off_b:.1} ms");
    for (name, a, b) in [("an empty module", empty_a, empty_b), ("the phone module", phone_a, phone_b)] {
        let mean = (a + b) / 2.0;
        println!(
            "  with {name}: {a:.1} ms and {b:.1} ms, which adds {:.2} ms ({:.3}x)",
            mean - baseline,
            mean / baseline
        );
    }
}
