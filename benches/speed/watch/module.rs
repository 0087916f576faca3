//! What the phone module adds to a tool call, in real Claude Code terminals with a scripted model.
//!
//! Each session's model holds its answer until it is that session's turn. So the sessions make their calls one at a
//! time, in a shuffled order, and a change in the machine's load hits all alike.

use std::sync::OnceLock;
use std::sync::mpsc::{self, Sender};
use std::time::Instant;

use serde_json::{Value, json};

use super::claude;
use super::meter::Times;
use crate::hosts::{Terminal, machine};
use crate::model::Step;

const WARM_UP_CALLS: usize = 30;
const TIMED_CALLS: usize = 200;

/// Each request is sent here, as the means to let its answer go.
static REQUESTS: OnceLock<Sender<Sender<()>>> = OnceLock::new();

pub fn run() {
    claude::isolated("watch-module", measure);
}

fn hold_answer(_: &Value) -> Option<Step> {
    let (release, released) = mpsc::channel();
    let _ = REQUESTS.get()?.send(release);
    let _ = released.recv();
    None
}

fn measure() {
    let machine = machine(&[]);
    machine.write("home/.afkswitch/messaging.json", r#"{"transport": "slack"}"#);
    machine.run(&["install"]).ok();
    let read = Step::Call("Read", json!({"file_path": machine.write("proj/small.txt", "one line\n")}));
    let (sender, requests) = mpsc::channel();
    REQUESTS.set(sender).unwrap();
    // Two processes of the same kind differ too, so there are two of each.
    let mut sessions = [false, true, true, false].map(|has_module| {
        let settings = json!({"enabledPlugins": {"afkswitch-phone@skills-dir": has_module}}).to_string();
        let (terminal, model) = Terminal::claude(&machine, "proj", &["--settings", &settings]);
        model.react(hold_answer);
        model.script(vec![read.clone(); WARM_UP_CALLS + TIMED_CALLS]);
        terminal.enter("read it");
        (terminal, requests.recv().unwrap(), Vec::new())
    });
    let mut order = [0, 1, 2, 3];
    for call in 0..WARM_UP_CALLS + TIMED_CALLS {
        fastrand::shuffle(&mut order);
        for session in order {
            let (_, release, times) = &mut sessions[session];
            let started = Instant::now();
            release.send(()).unwrap();
            *release = requests.recv().unwrap();
            if call >= WARM_UP_CALLS {
                times.push(started.elapsed());
            }
        }
    }
    let [without_a, with_a, with_b, without_b] = sessions.map(|(_, _, times)| Times::from(times).median() * 1000.0);
    let (without, with) = ((without_a + without_b) / 2.0, (with_a + with_b) / 2.0);
    println!(
        "A `Read` in Claude Code, from the model's call to its next request: the median of {TIMED_CALLS} a session."
    );
    println!("  baseline, with the phone plugin turned off: {without_a:.1} ms and {without_b:.1} ms");
    println!("  with the phone module: {with_a:.1} ms and {with_b:.1} ms");
    println!("  the module adds {:.2} ms, and makes it {:.3}x the baseline", with - without, with / without);
}
