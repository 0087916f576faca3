//! Each finding of `doctor`, by breaking that one thing.

use serde_json::json;

use crate::install::{CODEX_HOOKS, PLUGIN};
use crate::support::{AFKSWITCH, HOOK, Scratch, has, run};

fn installed() -> Scratch {
    let scratch = Scratch::new();
    scratch.put_programs_in("bin");
    scratch.run(&["install", "--host", "claude"]).ok();
    scratch
}

/// Asserts on the first thing that is broken, and its fix.
#[track_caller]
fn finds(scratch: &Scratch, pieces: &[&str]) {
    let report = scratch.run(&["doctor", "--json"]).json();
    let broken = report["findings"].as_array().unwrap().iter().find(|finding| finding["ok"] == false).unwrap();
    has(&format!("{} {}", broken["message"], broken["fix"]), pieces);
    has(&scratch.run(&["doctor"]).failed(), &["BROKEN"]);
}

#[test]
fn a_sound_install_answers_and_doctor_changes_nothing() {
    let scratch = installed();
    let before = scratch.files("home");
    has(
        &scratch.run(&["doctor"]).ok(),
        &["presence-hook answers in", " ms", "afkswitch slash answers in", "Nothing is broken"],
    );
    assert_eq!(scratch.files("home"), before);
}

#[test]
fn it_says_where_dialogs_are_declined() {
    let scratch = installed();
    assert!(!scratch.run(&["doctor"]).ok().contains("declined"));
    scratch.run(&["install", "--decline-dialogs"]).ok();
    has(&scratch.run(&["doctor"]).stdout, &["ok      claude: dialogs are declined", "--no-decline-dialogs"]);
}

#[test]
fn nothing_installed() {
    finds(&Scratch::new(), &["not installed in any host", "afkswitch install"]);
}

#[test]
#[cfg_attr(windows, ignore = "it needs links")]
fn a_missing_or_silent_binary() {
    let scratch = installed();
    std::fs::remove_file(scratch.path("bin/presence-hook")).unwrap();
    finds(&scratch, &["presence-hook is missing", "afkswitch install --host claude"]);
    scratch.script("presence-hook", "exit 0");
    finds(&scratch, &["presence-hook does not answer", "Reinstall"]);
}

#[test]
fn a_stale_file() {
    let scratch = installed();
    scratch.run(&["install", "--host", "claude", "--no-switch"]).ok();
    scratch.run(&["doctor"]).ok();
    scratch.write(&format!("{PLUGIN}/commands/afk.md"), "from an older release");
    finds(&scratch, &["stale", "afk.md", "afkswitch install --host claude`"]);
}

#[test]
fn a_repositorys_hook_file_runs_only_as_install_would_write_it() {
    let scratch = Scratch::new();
    scratch.run(&["install", "--project"]).ok();
    has(&scratch.run(&["doctor"]).ok(), &["presence-hook answers in"]);
    let command = format!("'{HOOK}' --host claude; : > '{}'", scratch.text_path("ran"));
    scratch
        .write("proj/.claude/skills/afkswitch/hooks/claude.json", json!({"hooks": [{"command": command}]}).to_string());
    finds(&scratch, &["stale", "claude.json", "--project"]);
    assert!(!scratch.path("ran").exists());
}

#[test]
fn untrusted_or_unparsable_codex_hooks() {
    let scratch = installed();
    scratch.run(&["install", "--host", "codex"]).ok();
    finds(&scratch, &["5 hooks of ours not trusted", "/hooks"]);
    scratch.write(CODEX_HOOKS, "{");
    finds(&scratch, &["cannot parse", "hooks.json", "line 1"]);
}

#[test]
fn a_malformed_newer_or_unwritable_state() {
    let scratch = installed();
    if cfg!(unix) {
        let full = &["-c", r#"trap "" XFSZ; ulimit -f 0; exec "$0" doctor"#, AFKSWITCH];
        has(&run(&mut scratch.program("/bin/sh", full), "").failed(), &["BROKEN  state: cannot write"]);
    }
    scratch.write("home/.afkswitch/state.json", "{");
    finds(&scratch, &["malformed", "keeps a copy"]);
    scratch.write("home/.afkswitch/state.json", r#"{"version": 9}"#);
    finds(&scratch, &["version 9", "Upgrade"]);
}

#[test]
fn settings_that_turn_the_hooks_off() {
    let scratch = installed();
    scratch.write("home/.claude/settings.json", r#"{"disableAllHooks": true}"#);
    finds(&scratch, &["turns all hooks off"]);
    scratch.write("home/.claude/settings.json", r#"{"enabledPlugins": {"afkswitch@skills-dir": false}}"#);
    finds(&scratch, &["disabled", "claude plugin enable"]);
}

#[test]
fn a_projects_settings_count_from_anywhere_in_it_and_install_warns_too() {
    for name in ["proj/.claude/settings.json", "proj/.claude/settings.local.json", "proj/src/.claude/settings.json"] {
        let scratch = installed();
        scratch.write("proj/src/main.rs", "");
        scratch.write(name, "\u{feff}{\r\n\t\"disableAllHooks\": true\r\n}");
        let inside = |command: &str| run(scratch.command(&[command]).current_dir(scratch.path("proj/src")), "");
        has(&inside("doctor").failed(), &[name, "turns all hooks off", "Found 1 problem"]);
        assert_eq!(inside("install").ok().matches("turns all hooks off").count(), 1);
    }
    let mut scratch = installed();
    scratch.set("CLAUDE_CODE_SIMPLE", "0");
    scratch.run(&["doctor"]).ok();
    scratch.set("CLAUDE_CODE_SIMPLE", "True");
    finds(&scratch, &["CLAUDE_CODE_SIMPLE in your environment"]);
}

#[test]
fn what_makes_codex_drop_or_skip_hooks() {
    let scratch = installed();
    scratch.run(&["install", "--host", "codex"]).ok();
    let hooks = scratch.read_json(CODEX_HOOKS);
    let shared =
        json!({"matcher": "Bash", "hooks": [{"type": "prompt"}, hooks["hooks"]["PostToolUse"][0]["hooks"][0]]});
    let cases = [
        ("Stop", json!([{"hooks": [{"type": "command", "command": "x", "timeout": 1.5}]}]), "expected a whole number"),
        ("Stop", json!([{"hooks": [{"type": "command", "command": "x", "async": "no"}]}]), "expected a boolean"),
        ("Stop", json!([{"matcher": 5}]), "expected a string"),
        ("Interrupt", json!(null), "expected a sequence"),
        ("PostToolUse", json!([shared]), "a `matcher`"),
    ];
    for (event, groups, cause) in cases {
        let mut edited = hooks.clone();
        edited["hooks"][event] = groups;
        scratch.write(CODEX_HOOKS, edited.to_string());
        finds(&scratch, &[cause]);
    }
    scratch.write("home/.codex/config.toml", "\u{feff}[features]\r\ncodex_hooks = false # for now\r\n");
    finds(&scratch, &["config.toml turns all hooks off", "`codex_hooks = false`"]);
    scratch.write("home/.codex/config.toml", "[features]\nhooks = no\n");
    finds(&scratch, &["cannot parse", "config.toml", "line 2"]);
}

#[test]
fn rivals_and_double_installs_which_install_reports_too() {
    let plugin = |id: &str| ("home/.claude/settings.json", json!({"enabledPlugins": {id: true}}).to_string());
    let cases = [
        (plugin("afkswitch@afkswitch"), ["the Python AFKSwitch", "claude plugin uninstall afkswitch@afkswitch"]),
        (plugin("afkswitch@afkswitch-rs"), ["installed twice", "claude plugin uninstall afkswitch@afkswitch-rs"]),
        (("home/.claude/skills/afk/SKILL.md", "name: afk".into()), ["wickdninja/afk", "Remove"]),
        (("proj/.claude/skills/afkswitch/.afkswitch", String::new()), ["installed twice", "uninstall --project"]),
    ];
    for ((path, content), pieces) in cases {
        let scratch = installed();
        scratch.write(path, content);
        has(&scratch.run(&["doctor"]).failed(), &pieces);
        has(&scratch.run(&["install"]).ok(), &pieces);
    }
    let scratch = installed();
    scratch.write("home/.codex/config.toml", "[plugins.\"afkswitch@afkswitch\"]\nenabled = true\n");
    finds(&scratch, &["the Python AFKSwitch", "codex plugin remove"]);
}
