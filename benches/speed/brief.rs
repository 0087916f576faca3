//! The brief and the listing, on transcripts that the page cache holds. If `AFKSWITCH_BASELINE` names another release
//! build of `afkswitch`, that is timed in the same run.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;

use crate::support::records::Dialect;
use crate::support::turns::{DURING, EARLIER, Sessions, Turns};
use crate::{Programs, medians, quietly};

const MB: usize = 1_000_000;

/// A megabyte of steps, each with a remark and a 4 KB result, and one decision.
fn megabyte(host: Dialect, at: &str, decision: usize) -> String {
    let output = "    let name = format!(\"{}: {}\", entry.path().display(), count);\n".repeat(60);
    let mut turns = Turns::new(host).at(at).prompt("go").say(&format!("Decided: choice {decision}"));
    while turns.text.len() < MB {
        let id = turns.text.len().to_string();
        turns = turns.say("Reading the next file.").run(&id, "cat src/lib.rs").result(&id, &output, false);
    }
    turns.say("All done.").over().text
}

/// Adds five sessions of each host, and many old transcripts. Returns each session's file, and where the absence starts
/// in it.
fn night(machine: &mut Sessions, scale: usize) -> Vec<(File, u64)> {
    for n in 0..5000 * scale {
        let name = match n % 2 {
            0 => format!("home/.claude/projects/project-{}/{n:036}.jsonl", n % 200),
            _ => format!("home/.codex/sessions/2025/{:02}/{:02}/rollout-{n:056}.jsonl", n % 11 + 1, n % 27 + 1),
        };
        File::open(machine.scratch.write(&name, "")).unwrap().set_modified(UNIX_EPOCH).unwrap();
    }
    let session = |n: usize| {
        let (host, id) = (Dialect::BOTH[n % 2], format!("tree{n}"));
        machine.add(&id, "idle", Turns::new(host));
        let path = machine.scratch.path(&Sessions::file(host, &id));
        let mut file = File::options().read(true).write(true).open(path).unwrap();
        // What lies well before the absence is left sparse.
        let start = file.seek(SeekFrom::Start(((80 * scale - 1) * MB) as u64)).unwrap() + MB as u64;
        write!(file, "\n{}", megabyte(host, EARLIER, 0)).unwrap();
        let steps = megabyte(host, DURING, 0);
        for decision in 1..=20 * scale {
            file.write_all(steps.replace("choice 0", &format!("choice {decision}")).as_bytes()).unwrap();
        }
        file.sync_all().unwrap();
        (file, start)
    };
    (0..10).map(session).collect()
}

/// The brief's peak memory. A full pipe stops the program as it prints, which is when that can be read.
fn peak_memory(machine: &Sessions, milliseconds: f64) -> String {
    if !cfg!(target_os = "linux") {
        return "not measured".into();
    }
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(&[0; 65_536]).unwrap();
    let mut child = machine.scratch.command(&["brief"]).stdout(writer).spawn().unwrap();
    std::thread::sleep(Duration::from_secs_f64(1.0 + milliseconds * 0.003));
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    drop(reader);
    child.wait().unwrap();
    status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim().into()
}

/// Times a command against the baseline build, if there is one.
fn compare_with_baseline(machine: &Sessions, command: &str, runs: usize) {
    let Some(baseline) = std::env::var_os("AFKSWITCH_BASELINE") else { return };
    let old = || quietly(&mut machine.scratch.program(&baseline, &[command]));
    let times = medians(runs, &[&old, &|| quietly(&mut machine.scratch.command(&[command]))]);
    println!("  {:.2}x the baseline build ({:.0} ms against {:.0} ms)", times[1] / times[0], times[1], times[0]);
}

pub fn speed(_: &Programs) {
    for scale in [1, 10] {
        let mut machine = Sessions::away();
        let nights = night(&mut machine, scale);
        let decided = machine.fields("brief", &["decided"]);
        assert!((0..10).all(|n| decided[format!("tree{n}")][0].as_array().unwrap().len() == 20 * scale));
        let read = || {
            let mut buffer = vec![0; 65_536];
            for (file, start) in &nights {
                let mut file = file;
                file.seek(SeekFrom::Start(*start)).unwrap();
                while file.read(&mut buffer).unwrap() > 0 {}
            }
        };
        let times = medians(7, &[&read, &|| quietly(&mut machine.scratch.command(&["brief"]))]);
        println!(
            "the brief, ten sessions of {} MB with {} MB from the absence, among {} old: {:.0} ms, {:.1}x only reading \
             those bytes ({:.0} ms); peak memory {}",
            100 * scale,
            20 * scale,
            5000 * scale,
            times[1],
            times[1] / times[0],
            times[0],
            peak_memory(&machine, times[1]),
        );
        compare_with_baseline(&machine, "brief", 9);
    }
    for count in [50, 500] {
        let mut machine = Sessions::away();
        let turns = Turns::new(Dialect::Claude).raw(&megabyte(Dialect::Claude, DURING, 0));
        for n in 0..count {
            machine.add_in(&format!("tree{}", n / 2), &format!("{n:036}"), "idle", turns.clone());
        }
        assert_eq!(machine.fields("sessions", &["last_message"])[format!("{:036}", 0)], json!(["All done."]));
        let listing =
            || quietly(&mut machine.scratch.program(machine.scratch.path("bin/claude"), &["agents", "--json"]));
        let times = medians(21, &[&listing, &|| quietly(&mut machine.scratch.command(&["sessions"]))]);
        let ratio = times[1] / times[0];
        println!(
            "sessions, {count} of 1 MB: {:.0} ms, {ratio:.1}x a stand-in listing alone ({:.1} ms)",
            times[1], times[0]
        );
        compare_with_baseline(&machine, "sessions", 21);
    }
}
