//! `presence-hook` as a process: each host's reply, bad input, and its promises.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::records::Dialect;
use crate::support::{HOOK, Reply, SINCE, Scratch, finish, has, run, spawn};

const START: &str = r#"{"hook_event_name":"SessionStart","source":"startup"}"#;

fn away() -> Scratch {
    let scratch = Scratch::new();
    scratch.set_state("afk", Some("dinner"), 7);
    scratch
}

fn event(scratch: &Scratch, name: &str) -> String {
    json!({"hook_event_name": name, "transcript_path": scratch.path("transcript")}).to_string()
}

#[test]
fn each_host_is_told_once_in_its_own_words() {
    for dialect in Dialect::BOTH {
        let (scratch, host) = (away(), ["--host", dialect.name()]);
        let at_prompt = Reply::parse(&scratch.hook(&host, event(&scratch, "UserPromptSubmit")));
        has(
            &at_prompt.context,
            &[&format!("[AFKSwitch g7]\nstatus: afk\ncontext: \"dinner\"\nsince: {SINCE}\n"), "approves nothing"],
        );
        has(&at_prompt.message, &["marked away (dinner)", if dialect == Dialect::Codex { "$back" } else { "/back" }]);

        let after_tools = event(&scratch, dialect.after_tools());
        assert_eq!(scratch.hook(&host, &after_tools), "");
        scratch.write("transcript", "");
        let reply: Value = serde_json::from_str(&scratch.hook(&host, &after_tools)).unwrap();
        assert_eq!(
            reply,
            json!({"hookSpecificOutput": {"hookEventName": dialect.after_tools(), "additionalContext": at_prompt.context}})
        );
        scratch.write("transcript", dialect.hook_context(&at_prompt.context, SINCE));
        assert_eq!(scratch.hook(&host, &after_tools), "");
    }
}

#[test]
fn bad_input_and_what_is_not_ours_get_silence() {
    let scratch = away();
    let prompt = |prompt| json!({"hook_event_name": "UserPromptSubmit", "prompt": prompt}).to_string();
    let payloads = [
        "",
        "null",
        &START[..30],
        &"[".repeat(100_000),
        &"{\"a\":".repeat(100_000),
        &START.replace("SessionStart", "Stop"),
    ];
    for payload in payloads.into_iter().chain([&*prompt("/back"), &prompt("/afkswitch:afk x"), &prompt("/loop /afk")]) {
        assert_eq!(scratch.hook(&[], payload), "");
    }
    for flags in [&["--help"][..], &["--host"], &["--host", "cursor"], &["--event", "Stop"], &["--what", "x"]] {
        assert_eq!(scratch.hook(flags, START), "");
    }
    assert_eq!(run(scratch.program(HOOK, &[]).env_clear(), START).ok(), "");
    for state in ["{", r#"{"version": 3, "status": "afk"}"#] {
        scratch.write("home/.afkswitch/state.json", state);
        assert_eq!(scratch.hook(&[], START), "");
    }
}

#[test]
fn fields_that_it_does_not_use_never_cost_a_notice() {
    let scratch = away();
    let deep = "[".repeat(50_000) + &"]".repeat(50_000);
    let huge = format!("\"{}\"", "line\\n".repeat(3 << 20));
    for value in [
        r#""cut \ud83c""#.as_bytes(),
        b"\"\xff\"",
        b"1e999",
        b"null",
        br#"{"agent_id":"a"}"#,
        deep.as_bytes(),
        huge.as_bytes(),
    ] {
        let payload =
            [b"{\"x\":", value, b",\"prompt\":", value, br#","hook_event_name":"UserPromptSubmit"}"#].concat();
        has(&scratch.hook(&[], payload), &["status: afk"]);
    }
}

#[test]
fn a_stdin_that_never_closes_hangs_nothing() {
    let scratch = away();
    for (payload, is_answered) in [(START, true), (&START[..30], false)] {
        let mut hook = spawn(&mut scratch.program(HOOK, &[]));
        let mut stdin = hook.stdin.take().unwrap();
        stdin.write_all(payload.as_bytes()).unwrap();
        assert_eq!(finish(hook).ok().contains("status: afk"), is_answered);
    }
}

/// A sparse file of 4 GiB that ends in `end`.
#[cfg(unix)]
fn huge(scratch: &Scratch, name: &str, end: &str) {
    use std::io::{Seek, SeekFrom};
    let mut file = std::fs::File::create(scratch.path(name)).unwrap();
    file.seek(SeekFrom::Start(4 << 30)).and_then(|_| write!(file, "\n{end}")).unwrap();
}

#[test]
#[cfg(unix)]
fn fifos_huge_files_and_a_broken_stdout_hang_and_print_nothing() {
    let scratch = away();
    let shell = |script: &str, input: &str| {
        run(scratch.program("/bin/sh", &["-c", script, HOOK]).env("PATH", "/usr/bin:/bin"), input).ok()
    };
    let full = if cfg!(target_os = "linux") { r#""$0" >/dev/full"# } else { r#""$0" 1</dev/null"# };
    assert_eq!(shell(r#""$0" >&-"#, START) + &shell(full, START), "");
    let mut unread = spawn(&mut scratch.program(HOOK, &[]));
    drop(unread.stdout.take());
    unread.stdin.take().unwrap().write_all(START.as_bytes()).unwrap();
    finish(unread).ok();

    let prompt = event(&scratch, "UserPromptSubmit");
    shell("mkfifo ../transcript", "");
    let notice = Reply::parse(&scratch.hook(&[], &prompt)).context;
    shell("rm ../transcript", "");
    huge(&scratch, "transcript", &Dialect::Claude.hook_context(&notice, SINCE));
    assert_eq!(scratch.hook(&[], &prompt), "");
    huge(&scratch, "home/.afkswitch/state.json", "");
    assert_eq!(scratch.hook(&[], START), "");
    shell(r#"cd "$HOME/.afkswitch"; rm state.json; mkfifo state.json"#, "");
    assert_eq!(scratch.hook(&[], START), "");
    has(&scratch.run(&["afk"]).failed(), &["state.json", "not a regular file"]);
}

#[test]
fn the_binary_holds_no_clap_network_or_sqlite_code() {
    let holds = |program, text: &str| memchr::memmem::find(&std::fs::read(program).unwrap(), text.as_bytes()).is_some();
    let mut texts = vec!["For more information, try"];
    texts.extend(cfg!(feature = "msg").then_some(["chat.postMessage", "SQLite format 3"]).into_iter().flatten());
    for text in texts {
        assert!(holds(crate::support::AFKSWITCH, text) && !holds(HOOK, text), "{text}");
    }
}

/// A release builds the hook without that feature, beside an `afkswitch` that has it.
#[test]
fn what_the_hook_says_does_not_depend_on_the_msg_feature() {
    for folder in ["src/hook", "src/presence"] {
        for entry in std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap() {
            let path = entry.unwrap().path();
            let code = if path.is_file() { std::fs::read_to_string(&path).unwrap() } else { String::new() };
            assert!(!code.contains(r#"cfg!(feature = "msg")"#), "{path:?} should test for `phone-notice`");
        }
    }
}
