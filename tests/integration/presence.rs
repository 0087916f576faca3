//! `afk`, `back` and `status`, as people and programs read them.

use serde_json::json;

use crate::support::{SINCE, Scratch, has, run};

#[test]
fn the_json_tells_the_whole_change() {
    let mut scratch = Scratch::new();
    scratch.set("AFKSWITCH_STATE_DIR", &scratch.text_path("elsewhere"));
    let first = scratch.run(&["afk", "out", "to", "dinner", "--json"]).json();
    let (since, file) = (&first["since"], scratch.path("elsewhere").join("state.json"));
    assert_eq!(
        first,
        json!({"ok": true, "command": "afk", "changed": true, "status": "afk", "generation": 1, "since": since,
            "context": "out to dinner", "event_context": null, "previous": null, "afk_lasted": null,
            "afk_lasted_seconds": null, "migrated": false, "reset": true, "backup": null, "state_file": file})
    );
    let again = scratch.run(&["afk", "--context", "out to dinner", "--json"]).json();
    assert_eq!((&again["changed"], &again["generation"]), (&json!(false), &json!(1)));
    let renoted = scratch.run(&["afk", "--context", "-bed", "--json"]).json();
    assert_eq!((&renoted["generation"], &renoted["since"]), (&json!(2), since));

    let back = scratch.run(&["back", "hello", "--json"]).json();
    assert_eq!(back["previous"], json!({"status": "afk", "generation": 2, "since": since, "context": "-bed"}));
    assert_eq!(
        [&back["status"], &back["context"], &back["event_context"]],
        [&json!("available"), &json!(null), &json!("hello")]
    );
    assert!(back["afk_lasted"].is_string() && back["afk_lasted_seconds"].is_u64());
    assert!(scratch.files("home").is_empty() && !scratch.read("elsewhere/state.json").contains("hello"));
}

#[test]
fn people_get_a_line_or_two() {
    let scratch = Scratch::new();
    has(&scratch.run(&["status"]).ok(), &["Not marked away"]);
    let left = (time::OffsetDateTime::now_utc() - time::Duration::minutes(72)).truncate_to_second();
    let left = left.format(&time::format_description::well_known::Rfc3339).unwrap();
    scratch.set_state("afk", Some("dinner\n\u{202e}out"), 1);
    scratch.write("home/.afkswitch/state.json", scratch.read("home/.afkswitch/state.json").replace(SINCE, &left));
    assert_eq!(scratch.run(&["status", "--short"]).ok(), "AFK 1h 12m (dinner out)\n");
    has(&scratch.run(&["back"]).ok(), &["Back. Away 1h 12m (dinner out).\n", "No session has anything to report."]);
    assert_eq!(scratch.run(&["status", "--short"]).ok() + &scratch.run(&["afk", "--quiet"]).ok(), "");
}

#[test]
#[cfg(unix)]
fn times_are_local() {
    let mut scratch = Scratch::new();
    scratch.set("TZ", "IST-5:30");
    scratch.set_state("afk", None, 1);
    has(&scratch.run(&["status"]).ok(), &["since 2026-01-02 22:32"]);
    assert!(scratch.run(&["back", "--json"]).json()["since"].as_str().unwrap().ends_with("+05:30"));
}

#[test]
fn any_note_is_saved_exactly_or_refused_by_name() {
    let scratch = Scratch::new();
    let good = ["a", " ", "\t", "\n", "\r", "\r\n", "\"", "\\", "$(x)", "é", "🍝", "\u{2028}"];
    let bad = [("\0", "U+0000"), ("\x1b", "U+001B"), ("\x7f", "U+007F"), ("\u{85}", "U+0085")];
    let save = |note: &[u8]| run(&mut scratch.command(&["afk", "--context-stdin", "--json"]), note).json();
    for seed in 0..100 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let note: String = (0..rng.usize(1..500)).map(|_| rng.choice(good).unwrap()).collect();
        let expected = note.replace("\r\n", "\n").replace('\r', "\n");
        assert_eq!(save(note.as_bytes())["context"], expected, "seed {seed}");
        let (control, name) = rng.choice(bad).unwrap();
        has(save((note + control).as_bytes())["message"].as_str().unwrap(), &[name]);
        assert_eq!(scratch.state()["context"], expected, "seed {seed}");
    }
    assert_eq!(save("🍝".repeat(2048).as_bytes())["ok"], true);
    for refused in ["🍝".repeat(2049).as_bytes(), &[b'x'; 2049], b"\xff"] {
        assert_eq!(save(refused)["error"], "invalid_note");
    }
    assert_eq!(save(b"")["context"], json!(null));
}

#[test]
fn wrong_usage_exits_2_and_help_has_examples() {
    let scratch = Scratch::new();
    for wrong in [&["afk", "note", "--context", "too"][..], &["status", "--json", "--short"], &["away"], &[]] {
        assert_eq!(scratch.run(wrong).code, Some(2));
    }
    has(&scratch.run(&["--help"]).ok(), &["Examples:"]);
    has(&scratch.run(&["completions", "bash"]).ok(), &["--context-stdin"]);
    let homeless = run(scratch.command(&["afk", "--json"]).env_remove("HOME").env_remove("USERPROFILE"), "");
    assert_eq!(homeless.json()["error"], "no_home");
}
