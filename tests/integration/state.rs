//! The state file: what is read, and what survives races, kills and bad disks.

use std::collections::BTreeSet;
use std::time::Instant;

use serde_json::{Value, json};

use crate::support::{SINCE, Scratch, finish, has, spawn};

const STATE: &str = "home/.afkswitch/state.json";

fn v2(changes: Value) -> Vec<u8> {
    let mut state = json!({"version": 2, "status": "afk", "since": SINCE, "context": "dinner", "generation": 7});
    state.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    state.as_object_mut().unwrap().retain(|_, value| value != "absent");
    format!("{state:#}").into_bytes()
}

#[test]
fn a_file_as_an_editor_saves_it_reads_like_a_clean_one() {
    let scratch = Scratch::new();
    let crlf = String::from_utf8(v2(json!({}))).unwrap().replace('\n', " \r\n");
    scratch.write(STATE, format!("\u{feff}{crlf}\r\n\r\n"));
    assert_eq!(
        scratch.run(&["read"]).json(),
        json!({"ok": true, "command": "status", "status": "afk", "generation": 7, "since": SINCE, "context": "dinner",
            "found": "v2", "problem": null, "state_file": scratch.path("home").join(".afkswitch").join("state.json")})
    );
}

#[test]
fn version_1_opens_and_the_next_command_rewrites_it() {
    let scratch = Scratch::new();
    scratch.write(STATE, v2(json!({"version": 1, "generation": "absent"})));
    assert_eq!(scratch.run(&["read"]).json()["found"], "v1");
    let saved = scratch.run(&["afk", "dinner", "--json"]).json();
    assert_eq!([&saved["migrated"], &saved["changed"]], [true, false]);
    assert_eq!(
        scratch.state(),
        json!({"version": 2, "status": "afk", "since": SINCE, "context": "dinner", "generation": 1})
    );

    scratch.write(STATE, v2(json!({"version": 1, "generation": "absent", "status": "available"})));
    assert_eq!(scratch.run(&["read"]).json()["context"], json!(null));
    let saved = scratch.run(&["afk", "--json"]).json();
    assert_eq!((&saved["generation"], &saved["reset"]), (&json!(2), &json!(false)));
}

#[test]
fn a_malformed_file_is_kept_and_the_numbering_restarts() {
    let wrong = [
        json!({"status": "away"}),
        json!({"status": "available"}),
        json!({"since": "2026-01-02T18:02:11"}),
        json!({"context": "a\r\nb"}),
        json!({"context": "x".repeat(2049)}),
        json!({"context": "absent"}),
        json!({"generation": 0}),
        json!({"generation": "7"}),
        json!({"generation": "absent"}),
        json!({"version": true}),
        json!({"extra": 1}),
    ];
    let broken =
        [b"[2]".to_vec(), b"{\"version\": 2, \"sta".to_vec(), b"{\"context\": \"\xff\"}".to_vec(), vec![b' '; 70_000]];
    let scratch = Scratch::new();
    for bytes in wrong.map(v2).into_iter().chain(broken) {
        scratch.write(STATE, &bytes);
        let read = scratch.run(&["read"]).json();
        assert!(read["found"] == "malformed" && read["status"].is_null() && read["problem"].is_string(), "{read}");
        assert_eq!(scratch.run(&["status", "--short"]).ok(), "");
        let saved = scratch.run(&["afk", "--json"]).json();
        assert_eq!((&saved["generation"], &saved["reset"]), (&json!(1), &json!(true)));
        assert_eq!(std::fs::read(saved["backup"].as_str().unwrap()).unwrap(), bytes);
    }
}

#[test]
fn an_empty_file_starts_at_1_and_a_newer_one_is_left_alone() {
    let scratch = Scratch::new();
    scratch.write(STATE, "\n");
    assert_eq!(scratch.run(&["read"]).json()["found"], "empty");
    assert_eq!(scratch.run(&["back", "--json"]).json()["generation"], 1);
    let newer = r#"{"version": 3, "presence": {}}"#;
    scratch.write(STATE, newer);
    assert_eq!(scratch.run(&["afk", "--json"]).json()["error"], "unsupported_version");
    has(&scratch.run(&["status"]).failed(), &["state.json has version 3", "Upgrade"]);
    assert_eq!(scratch.read(STATE), newer);
}

#[test]
fn thirty_two_racing_writers_lose_and_double_no_generation() {
    let scratch = Scratch::new();
    let racers: Vec<_> = (0..32).map(|n| spawn(&mut scratch.command(&["afk", "--json", &n.to_string()]))).collect();
    let generations: BTreeSet<_> =
        racers.into_iter().map(|racer| finish(racer).json()["generation"].as_u64().unwrap()).collect();
    assert_eq!((generations, &scratch.state()["generation"]), ((1..=32).collect(), &json!(32)));
}

#[test]
fn a_thousand_kills_leave_the_old_state_or_the_new_and_no_lock() {
    let scratch = Scratch::new();
    let mut rng = fastrand::Rng::with_seed(9);
    // The kills follow how long a write takes here, so that they fall on both sides of the rename.
    let started = Instant::now();
    scratch.run(&["afk", "-q"]).ok();
    let (mut window, mut landed) = (started.elapsed(), 0);
    for n in 0..1000 {
        let old = scratch.state();
        let mut writer = spawn(&mut scratch.command(&["afk", "-q", &n.to_string()]));
        std::thread::sleep(window.mul_f64(0.5 + rng.f64()));
        writer.kill().unwrap();
        writer.wait().unwrap();
        let new = scratch.state();
        let is_new = new["context"] == *n.to_string() && new["generation"] == old["generation"].as_u64().unwrap() + 1;
        assert!(is_new || new == old, "{new}");
        landed += u32::from(is_new);
        window = window.mul_f64(if is_new { 0.95 } else { 1.05 });
        assert!(scratch.files("home/.afkswitch").len() <= 3);
    }
    assert!((100..900).contains(&landed), "{landed} writes landed");
    assert_eq!(scratch.run(&["back", "--json"]).json()["changed"], true);
    assert_eq!(
        scratch.files("home/.afkswitch").into_keys().collect::<Vec<_>>(),
        ["absence.json", "state.json", "state.lock"]
    );
}

#[test]
#[cfg(unix)]
fn the_state_is_private_and_the_python_tools_lock_is_left_alone() {
    use std::os::unix::fs::PermissionsExt;
    let scratch = Scratch::new();
    scratch.run(&["afk", "-q"]).ok();
    let mode = |path| scratch.path(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("home/.afkswitch"), mode(STATE)), (0o700, 0o600));
    assert!(!scratch.path("home/.afkswitch/state.json.lock").exists());
}

#[test]
#[cfg(unix)]
fn a_write_that_fails_names_the_path_and_never_says_away() {
    let scratch = Scratch::new();
    scratch.run(&["back", "-q"]).ok();
    let before = scratch.files("home");
    // A size limit of nothing fails every write as a full disk does, for root too.
    let mut full =
        scratch.program("/bin/sh", &["-c", r#"trap "" XFSZ; ulimit -f 0; exec "$0" afk"#, crate::support::AFKSWITCH]);
    let printed = crate::support::run(&mut full, "").failed();
    has(&printed, &["cannot write", "state.json", "File too large"]);
    assert!(!printed.to_lowercase().contains("away") && scratch.files("home") == before, "{printed}");
}
