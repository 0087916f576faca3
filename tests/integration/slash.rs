//! `slash`: the typed commands, as each host's JSON.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::records::Dialect;
use crate::support::{AWKWARD_NOTE, Reply, Scratch, finish, has, run, spawn, until};

fn send(scratch: &Scratch, host: &str, payload: impl AsRef<[u8]>) -> String {
    run(&mut scratch.command(&["slash", "--host", host]), payload).ok()
}

#[test]
fn only_a_leading_flag_of_ours_is_a_flag() {
    let scratch = Scratch::new();
    let notes = [AWKWARD_NOTE, "--json", "-h", "dinner --wake", "--wakeful"].map(|note| (note, note));
    for (typed, note) in notes.into_iter().chain([("--wake  at nine", "at nine")]) {
        let reply = scratch.slash("afkswitch:afk", typed);
        assert_eq!((&scratch.state()["context"], reply.context.contains("ListAgents")), (&json!(note), typed != note));
    }
    has(&scratch.slash("back", "--wake").context, &["status: available", "not delivered", "no reply yet"]);
}

#[test]
fn without_a_transport_the_human_is_told_before_leaving() {
    for (name, arguments) in [("afk", "--transport=slack task"), ("afk", "--transport=pigeon"), ("loop", "/afk task")] {
        let scratch = Scratch::new();
        let reply = scratch.slash(name, arguments);
        has(reply.message.lines().next().unwrap(), &["Away since", "Your phone will NOT be reached"]);
        has(&reply.context, &["status: afk\ncontext: none", "cannot be reached"]);
    }
}

#[test]
fn what_is_not_a_typed_command_of_ours_changes_nothing_and_never_blocks() {
    let scratch = Scratch::new();
    let expansion = |name, arguments| json!({"hook_event_name": "UserPromptExpansion", "command_name": name, "command_args": arguments});
    let prompt = |prompt| json!({"hook_event_name": "UserPromptSubmit", "prompt": prompt});
    let others: [(&str, Value); 9] = [
        ("claude", expansion("loop", "5m /afkish")),
        ("claude", expansion("loop", "/back")),
        ("claude", expansion("other:afk", "")),
        ("claude", prompt("/afk")),
        ("claude", json!([])),
        ("codex", prompt("say $afk")),
        ("codex", prompt("$afkish")),
        ("codex", json!({"hook_event_name": "UserPromptSubmit", "prompt": "$afk", "agent_id": "a"})),
        ("cursor", expansion("afk", "")),
    ];
    for (host, payload) in others {
        assert_eq!(send(&scratch, host, payload.to_string()), "");
    }
    assert_eq!(scratch.run(&["slash", "--unknown"]).ok(), "");
    assert!(scratch.files("home").is_empty());
    has(&send(&scratch, "codex", prompt("$afkswitch:afk  lunch\n").to_string()), &[r#"context: \"lunch\""#]);
}

#[test]
fn an_input_that_stays_open_blocks_no_prompt() {
    let scratch = Scratch::new();
    for sent in ["", r#"{"hook_event_name":"UserPromptSubmit","prompt":"$afk"#] {
        let mut slash = spawn(&mut scratch.command(&["slash", "--host", "codex"]));
        let mut input = slash.stdin.take().unwrap();
        input.write_all(sent.as_bytes()).unwrap();
        until("it gives up", || slash.try_wait().unwrap().is_some());
        assert_eq!(finish(slash).ok(), "");
    }
    assert!(scratch.files("home").is_empty());
}

#[test]
fn half_an_emoji_in_a_note_is_refused_and_not_repaired() {
    let scratch = Scratch::new();
    let reply =
        Reply::parse(&send(&scratch, "codex", r#"{"hook_event_name":"UserPromptSubmit","prompt":"$afk \ud83c"}"#));
    has(&reply.message, &["Not saved", "half an emoji"]);
    assert!(!reply.context.contains("[AFKSwitch") && scratch.files("home").is_empty());
}

#[test]
fn a_scheduled_tick_never_writes_but_typing_it_again_does() {
    let schedule = |prompt: &str, at: &str| {
        let call =
            json!({"type": "tool_use", "name": "ScheduleWakeup", "input": {"delaySeconds": 900, "prompt": prompt}});
        format!("{}\n", json!({"type": "assistant", "timestamp": at, "message": {"content": [call]}}))
    };
    let (past, future) = ("2026-01-02T18:00:00Z", "2999-01-01T00:00:00Z");
    let due = schedule("/loop /afk task", past);
    let typed = "<command-name>/loop</command-name>";
    let cases = [
        (due.clone() + &Dialect::Claude.tool_finished(&typed.repeat(20_000), past), "available"),
        (due.clone() + &Dialect::Claude.prompt(typed, past), "afk"),
        (due + &schedule("something else", past), "afk"),
        (schedule("/loop /afk task", future), "afk"),
    ];
    for (transcript, status) in cases {
        let scratch = Scratch::new();
        scratch.set_state("available", None, 2);
        let payload = json!({"hook_event_name": "UserPromptExpansion", "command_name": "loop", "command_args": "/afk task",
            "transcript_path": scratch.write("transcript", transcript)});
        has(&Reply::parse(&send(&scratch, "claude", payload.to_string())).context, &[&format!("status: {status}")]);
        assert_eq!(scratch.state()["status"], status);
    }
}
