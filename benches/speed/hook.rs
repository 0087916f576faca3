//! `presence-hook`.

use std::fs::File;
use std::path::Path;

use serde_json::json;

use crate::support::records::Dialect;
use crate::support::{Reply, Scratch, run};
use crate::{Programs, long_file, medians, quietly};

const TAIL: usize = 256 * 1024;
const BEFORE: &str = "2026-01-02T16:00:00.000Z";
pub const AFTER: &str = "2026-01-02T19:00:00.000Z";
const CODE: &str = "    let name = format!(\"{}: {}\", entry.path().display(), count); // one line of a file\n";

/// Tool calls and their 2 KB results, `length` bytes of them or a step less.
pub fn steps(dialect: Dialect, text: &str, at: &str, length: usize) -> String {
    steps_with(dialect, &text.repeat(2000 / text.len()), at, length)
}

fn steps_with(dialect: Dialect, output: &str, at: &str, length: usize) -> String {
    let step = |n: usize| {
        dialect.tool_call(&format!("{n:04}"), at)
            + &dialect.tool_finished(output, at)
            + &dialect.tool_result(output, at)
    };
    (0..length / step(0).len()).map(step).collect()
}

/// A machine with this state, and the notice that goes with it.
fn machine(status: &str) -> (Scratch, String) {
    let scratch = Scratch::new();
    scratch.set_state(status, None, 7);
    let notice = Reply::parse(&scratch.hook(&[], r#"{"hook_event_name":"SessionStart","source":"fork"}"#)).context;
    (scratch, notice)
}

fn payload(dialect: Dialect, transcript: &Path, bytes: usize) -> String {
    let calls = json!([{"tool_name": "Read", "tool_response": CODE.repeat(bytes / CODE.len())}]);
    json!({"session_id": "s", "transcript_path": transcript, "hook_event_name": dialect.after_tools(), "tool_calls": calls}).to_string()
}

/// Prints a row: each build of the hook against the empty program, all run by `start`.
fn compare(name: &str, programs: &Programs, rounds: usize, start: impl Fn(&Path)) {
    let jobs: Vec<_> = [&programs.empty].into_iter().chain(&programs.hooks).map(|program| || start(program)).collect();
    let times = medians(rounds, &jobs.iter().map(|job| job as &dyn Fn()).collect::<Vec<_>>());
    let ratios: String = times[1..].iter().map(|time| format!("{:9.2}x", time / times[0])).collect();
    println!("{name:<48}{:7.3} ms{ratios}", times[0]);
}

fn from_file(scratch: &Scratch, dialect: Dialect, payload: &str) -> impl Fn(&Path) {
    let input = scratch.write("payload", payload);
    move |program| quietly(scratch.program(program, &["--host", dialect.name()]).stdin(File::open(&input).unwrap()))
}

pub fn cases(programs: &Programs) {
    println!("{:<48}{:>10}{:>10}{:>10}", "presence-hook", "empty", "installed", "static");
    for dialect in Dialect::BOTH {
        let ((away, notice), (present, _)) = (machine("afk"), machine("available"));
        let told = dialect.hook_context(&notice, AFTER);
        let full = |text: &str, at| steps(dialect, text, at, TAIL + 10_000);
        let cases = [
            // The notice is as far back as it can be.
            ("away, silent", &away, false, full(CODE, AFTER) + &told + &steps(dialect, CODE, AFTER, TAIL - 2000)),
            ("away, speaking", &away, true, full(CODE, AFTER)),
            ("away, quoted notices", &away, true, full(&told, AFTER)),
            ("present, silent", &present, false, full(CODE, AFTER)),
            ("present, speaking", &present, true, full(CODE, BEFORE)),
            ("present, quoted notices", &present, false, full(&told, AFTER)),
        ];
        for (case, scratch, speaks, tail) in cases {
            for (size, length) in [("256 KiB", 0), ("100 MB", 100_000_000), ("1 GB", 1_000_000_000)] {
                let payload = payload(dialect, &long_file(scratch, "transcript", length, &tail), 2000);
                assert_eq!(!scratch.hook(&["--host", dialect.name()], &payload).is_empty(), speaks, "{case}");
                compare(
                    &format!("{}, {case}, {size}", dialect.name()),
                    programs,
                    1000,
                    from_file(scratch, dialect, &payload),
                );
            }
        }
    }
}

/// The dearest cases: 100 MB really on disk with no notice in the tail, and large results there and in the payload.
pub fn written(programs: &Programs) {
    println!("{:<48}{:>10}{:>10}{:>10}", "presence-hook, 100 MB written out", "empty", "installed", "static");
    for (dialect, kb) in Dialect::BOTH.into_iter().flat_map(|dialect| [(dialect, 4), (dialect, 30)]) {
        let ((away, _), (present, _)) = (machine("afk"), machine("available"));
        let result = CODE.repeat(kb * 1024 / CODE.len() + 1);
        let text = steps_with(dialect, &result, BEFORE, 1_000_000).repeat(100);
        // Claude Code works out this path from the parent's. As a session's, it is a path like any other.
        let own = away.write("parent/subagents/agent-a.jsonl", text);
        File::open(&own).and_then(|file| file.sync_all()).unwrap();
        let session = payload(dialect, &own, result.len());
        let named = if dialect == Dialect::Claude { away.path("parent.jsonl") } else { own };
        let subagent = payload(dialect, &named, result.len()).replacen('{', r#"{"agent_id":"a","#, 1);
        let (rung, _) = machine("afk");
        rung.write("home/.afkswitch/messaging.json", "{}");
        rung.write("home/.afkswitch/rings/s", "1");
        let cases = [
            ("away, no notice", &away, &session, "keep going"),
            ("away, no notice, rung", &rung, &session, "--timeout 0"),
            ("away, no notice, subagent", &away, &subagent, "your parent"),
            ("present, no notice", &present, &session, "status: available"),
            ("present, no notice, subagent", &present, &subagent, "status: available"),
        ];
        for (case, scratch, payload, words) in cases {
            assert!(scratch.hook(&["--host", dialect.name()], payload).contains(words), "{case}");
            compare(
                &format!("{}, {kb} KB, {case}", dialect.name()),
                programs,
                1000,
                from_file(scratch, dialect, payload),
            );
        }
    }
}

pub fn payloads(programs: &Programs) {
    let (scratch, _) = machine("afk");
    let transcript = scratch.write("transcript", steps(Dialect::Claude, CODE, AFTER, 2 * TAIL));
    for megabytes in [5, 25, 50] {
        let payload = payload(Dialect::Claude, &transcript, megabytes * 1_000_000);
        assert!(scratch.hook(&[], &payload).contains("status: afk"));
        compare(&format!("{megabytes} MB payload"), programs, 100, from_file(&scratch, Dialect::Claude, &payload));
        // This adds the writer's time, which the empty program is spared by not reading.
        let through_pipe = |program: &Path| drop(run(&mut scratch.program(program, &[]), &payload));
        compare(&format!("{megabytes} MB payload, with the writer's pipe"), programs, 100, through_pipe);
    }
}

#[cfg(target_os = "linux")]
pub fn size(programs: &Programs) {
    use std::io::Write;
    let (scratch, notice) = machine("afk");
    let transcript = scratch.write("transcript", steps(Dialect::Claude, CODE, AFTER, 2 * TAIL));
    for (build, hook) in ["installed", "static"].iter().zip(&programs.hooks) {
        let peaks = [2000, 50_000_000].map(|bytes| {
            // A full stdout stops the hook at its last step, where its peak can be read.
            let (_reader, mut writer) = std::io::pipe().unwrap();
            writer.write_all(&[0; 65_536]).unwrap();
            let input = File::open(scratch.write("payload", payload(Dialect::Claude, &transcript, bytes))).unwrap();
            let mut child = scratch.program(hook, &[]).stdin(input).stdout(writer).spawn().unwrap();
            std::thread::sleep(std::time::Duration::from_millis(500));
            let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
            child.wait().unwrap();
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim().to_owned()
        });
        let kib = hook.metadata().unwrap().len() / 1024;
        println!("{build}: binary {kib} KiB; peak memory {}, and {} with a 50 MB payload", peaks[0], peaks[1]);
    }
    scratch.write("home/.afkswitch/messaging.json", "{}");
    let with_phone = Reply::parse(&scratch.hook(&[], r#"{"hook_event_name":"SessionStart"}"#)).context;
    let [away, phone, back] = [notice, with_phone, machine("available").1].map(|notice| notice.chars().count());
    println!("notice with no note, in characters: away {away}, with messaging {phone}, return {back}");
}
