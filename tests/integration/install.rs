//! The installer: it adds only what is ours, and takes only that away.

use serde_json::{Value, json};

use crate::support::{AFKSWITCH, HOOK, Scratch, has, run};

pub const ALL: &[&str] = &["install", "--host", "claude", "--host", "codex", "--host", "agy"];
pub const CODEX_HOOKS: &str = "home/.codex/hooks.json";
pub const PLUGIN: &str = "home/.claude/skills/afkswitch";
const CODEX: &[&str] = &["install", "--host", "codex"];

#[cfg(unix)]
fn group(command: &str) -> Value {
    json!({"matcher": "*", "hooks": [{"type": "command", "command": command}]})
}

#[test]
fn bare_install_does_claude_code_and_only_mentions_the_others() {
    let scratch = Scratch::new();
    has(&scratch.run(&["install"]).failed(), &["Claude Code was not found", "--host"]);
    for folder in [".claude", ".codex", ".gemini/config"] {
        std::fs::create_dir_all(scratch.path("home").join(folder)).unwrap();
    }
    has(
        &scratch.run(&["install"]).ok(),
        &["Claude Code: installed", "Found Codex", "Found Antigravity", "Next:", "/afk"],
    );
    assert!(scratch.files("home").keys().all(|name| name.starts_with(".claude/skills/afkswitch/")));
    let hooks = scratch.read_json(&format!("{PLUGIN}/hooks/claude.json"));
    assert_eq!(hooks["hooks"]["PostToolBatch"][0]["hooks"][0]["command"], HOOK);
    scratch.run(&["install", "--no-switch"]).ok();
    assert!(
        scratch
            .files(PLUGIN)
            .iter()
            .all(|(name, bytes)| !format!("{name}{}", String::from_utf8_lossy(bytes)).contains("switch.tsx"))
    );
}

#[test]
fn a_dry_run_and_a_second_install_change_nothing_and_uninstall_leaves_nothing() {
    let scratch = Scratch::new();
    has(
        &scratch.run(&[ALL, &["--dry-run"]].concat()).ok(),
        &["would create", "+", "presence-hook --host codex", "Nothing was changed"],
    );
    assert!(scratch.files("home").is_empty());
    has(&scratch.run(ALL).ok(), &["trust the new hooks", "unverified"]);
    let installed = scratch.files("home");
    assert_eq!(scratch.run(ALL).ok().matches("already up to date").count(), 3);
    has(&scratch.run(&["uninstall", "--dry-run"]).ok(), &["would remove"]);
    assert_eq!(scratch.files("home"), installed);
    assert!(!scratch.path("home/.codex/config.toml").exists(), "the trust record is the human's to write");
    scratch.run(&["uninstall"]).ok();
    assert_eq!(scratch.files("home").len(), 0);
    has(&scratch.run(&["uninstall"]).ok(), &["Nothing to remove"]);
}

#[cfg(unix)]
#[test]
fn other_tools_keep_their_entries_positions_link_mode_and_line_ends() {
    use std::os::unix::fs::PermissionsExt;

    let mut scratch = Scratch::new();
    scratch.set("CODEX_HOME", &scratch.text_path("codex home"));
    let theirs = json!({"hooks": {"Stop": [group("z")], "UserPromptSubmit": [group("first")]}, "description": "mine"});
    let saved = format!("\u{feff}{theirs:#}").replace('\n', "\r\n");
    let real = scratch.write("dotfiles/hooks.json", &saved);
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    scratch.link("../dotfiles/hooks.json", "codex home/hooks.json");
    scratch.run(CODEX).ok();
    has(
        &scratch.read("dotfiles/hooks.json"),
        &["\r\n", "Stop", "first", "presence-hook", "slash", "SessionStart", "mine"],
    );
    assert_eq!(scratch.read("codex home/hooks.json.afkswitch-backup"), saved);
    assert!(scratch.path("codex home/hooks.json").is_symlink() && scratch.files("home").is_empty());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);

    let installed = scratch.read("dotfiles/hooks.json");
    scratch.run(&["uninstall"]).ok();
    assert_eq!(scratch.read("dotfiles/hooks.json"), saved);

    let mut hooks: Value = serde_json::from_str(&installed).unwrap();
    hooks["hooks"]["UserPromptSubmit"].as_array_mut().unwrap().push(group("later"));
    scratch.write("dotfiles/hooks.json", hooks.to_string());
    scratch.run(&["uninstall"]).ok();
    let left: Value = serde_json::from_str(scratch.read("dotfiles/hooks.json").trim_start_matches('\u{feff}')).unwrap();
    assert_eq!(left["hooks"]["UserPromptSubmit"][3], group("later"));
}

#[test]
fn a_file_that_cannot_be_used_is_refused_before_anything_is_written() {
    let cases = [
        ("{\n  \"hooks\": {,}\n}", "line 2 column 13"),
        (r#"{"hooks": {"SessionStart": {}}}"#, "`SessionStart`: expected a list"),
    ];
    for (content, cause) in cases {
        let scratch = Scratch::new();
        scratch.write(CODEX_HOOKS, content);
        has(&scratch.run(ALL).failed(), &["hooks.json", cause]);
        assert_eq!((scratch.files("home").len(), scratch.read(CODEX_HOOKS)), (1, content.into()));
    }
    let scratch = Scratch::new();
    scratch.write("home/.codex/skills/afk/SKILL.md", "theirs");
    has(&scratch.run(CODEX).failed(), &["SKILL.md belongs to", "Move"]);
    scratch.run(&["uninstall"]).ok();
    assert_eq!(scratch.read("home/.codex/skills/afk/SKILL.md"), "theirs");
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn installed_commands_run_from_an_awkward_folder_with_no_path_after_an_upgrade() {
    let mut scratch = Scratch::new();
    let link = |scratch: &Scratch, version: &str| {
        for name in ["afkswitch", "presence-hook"] {
            scratch.link(scratch.path(&format!("{version}/{name}")), &format!("it's my $bin/{name}"));
        }
    };
    scratch.copy_program(AFKSWITCH, "v1/afkswitch");
    scratch.copy_program(HOOK, "v1/presence-hook");
    link(&scratch, "v1");
    scratch.set("PATH", &scratch.text_path("it's my $bin"));
    run(&mut scratch.program(scratch.path("v1/afkswitch"), ALL), "").ok();
    std::fs::rename(scratch.path("v1"), scratch.path("v2")).unwrap();
    link(&scratch, "v2");
    scratch.set("PATH", "");

    let shell = |handler: &Value, payload: Value| {
        run(&mut scratch.program("/bin/sh", &["-c", handler["command"].as_str().unwrap()]), payload.to_string()).ok()
    };
    let codex = &scratch.read_json(CODEX_HOOKS)["hooks"];
    let typed = json!({"hook_event_name": "UserPromptSubmit", "prompt": "$afk"});
    has(&shell(&codex["UserPromptSubmit"][1]["hooks"][0], typed), &["Away since"]);
    has(&shell(&codex["SessionStart"][0]["hooks"][0], json!({"hook_event_name": "SessionStart"})), &["status: afk"]);
    let antigravity = scratch.read_json("home/.gemini/config/hooks.json");
    assert_eq!(antigravity["afkswitch"].as_object().unwrap().keys().collect::<Vec<_>>(), ["PreInvocation"]);
    has(&shell(&antigravity["afkswitch"]["PreInvocation"][0], json!({})), &["ephemeralMessage"]);
    let doctor = run(&mut scratch.program(scratch.path("v2/afkswitch"), &["doctor"]), "").stdout;
    assert_eq!((doctor.matches("answers in").count(), doctor.contains("stale")), (5, false), "{doctor}");
}

#[test]
fn a_project_install_stays_in_the_repository() {
    let scratch = Scratch::new();
    scratch.write("proj/src/main.rs", "");
    run(scratch.command(&["install", "--project"]).current_dir(scratch.path("proj/src")), "").ok();
    assert!(scratch.path("proj/.claude/skills/afkswitch/commands/afk.md").exists() && scratch.files("home").is_empty());
    has(&scratch.run(&["install", "--project", "--host", "codex"]).failed(), &["only for Claude Code"]);
    scratch.run(&["uninstall", "--project"]).ok();
    assert!(scratch.files("proj/.claude").is_empty());
}

#[test]
fn the_default_profile_is_never_taken_for_a_project() {
    let mut scratch = Scratch::new();
    scratch.run(&["install", "--host", "claude"]).ok();
    let installed = scratch.files(PLUGIN);
    scratch.set("CLAUDE_CONFIG_DIR", &scratch.text_path("work"));
    let at_home = |arguments: &[&str]| run(scratch.command(arguments).current_dir(scratch.path("home")), "");
    assert!(!at_home(&["install", "--host", "claude"]).ok().contains("twice"));
    at_home(&["doctor"]).ok();
    has(&at_home(&["uninstall", "--project"]).failed(), &["is your home folder", "leave out --project"]);
    assert_eq!(scratch.files(PLUGIN), installed);
}

#[test]
fn uninstall_names_what_it_leaves_and_no_advice_but_one_needs_the_program() {
    let scratch = Scratch::new();
    scratch.run(&["install", "--host", "claude"]).ok();
    assert!(!scratch.run(&["uninstall"]).ok().contains("Left"));
    scratch.run(&["install", "--host", "claude"]).ok();
    scratch.run(&["install", "--project"]).ok();
    has(&scratch.run(&["uninstall", "--project"]).ok(), &["Left in place", PLUGIN, "`afkswitch uninstall` while"]);

    scratch.run(&["install", "--project"]).ok();
    let settings = json!({"enabledPlugins": {"afkswitch@afkswitch-rs": true}, "statusLine": {"command": "afkswitch status --short"}});
    scratch.write("home/.claude/settings.json", settings.to_string());
    scratch.write("home/.claude/afk/slack.json", "{}");
    scratch.run(&["afk", "-q"]).ok();
    let said = scratch.run(&["uninstall"]).ok();
    has(
        &said,
        &[
            "uninstall --project",
            "or delete",
            "claude plugin uninstall afkswitch@afkswitch-rs",
            "`statusLine`",
            "home/.afkswitch",
            "still marked away",
        ],
    );
    assert_eq!(said.contains("afk: your messaging settings"), cfg!(feature = "msg"));
    assert!(!said.contains("afkswitch back"));
}

/// A marketplace entry cannot name a hook file, so the repository's root needs the manifest too.
#[test]
fn the_marketplace_has_the_installed_manifest_at_this_version() {
    let manifest = include_str!("../../manifests/claude/plugin.json");
    assert_eq!(include_str!("../../.claude-plugin/plugin.json"), manifest);
    assert_eq!(serde_json::from_str::<Value>(manifest).unwrap()["version"], env!("CARGO_PKG_VERSION"));
}
