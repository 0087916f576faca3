//! What `install` keeps from one run to the next, and the hooks that depend on a choice or on messaging.

use serde_json::{Value, json};

use crate::install::{CODEX_HOOKS, PLUGIN};
use crate::support::{AFKSWITCH, HOOK, Scratch, has};

const MESSAGING: &str = "home/.afkswitch/messaging.json";

fn claude_hooks(scratch: &Scratch) -> Value {
    scratch.read_json(&format!("{PLUGIN}/hooks/claude.json"))
}

#[test]
fn a_plain_install_refreshes_every_host_and_keeps_each_choice_until_its_opposite() {
    let scratch = Scratch::new();
    scratch.run(&["install", "--host", "codex"]).ok();
    let plain = scratch.read(CODEX_HOOKS);
    scratch.run(&["install", "--host", "claude", "--host", "codex", "--no-switch", "--decline-dialogs"]).ok();
    assert_eq!(claude_hooks(&scratch)["hooks"]["PermissionRequest"][0]["hooks"][0]["args"][0], "decline");
    has(
        &scratch.read(CODEX_HOOKS),
        &["PermissionRequest", "decline --host codex", "PreToolUse", "request_", "decline"],
    );
    let chosen = scratch.files("home");
    scratch.write("home/.codex/skills/afk/SKILL.md", "from an older release");
    scratch.write(&format!("{PLUGIN}/commands/afk.md"), "from an older release");
    has(&scratch.run(&["install"]).ok(), &["Claude Code: updated", "Codex: updated", "dialogs are declined"]);
    assert_eq!(scratch.files("home"), chosen);

    scratch.run(&["install", "--no-decline-dialogs"]).ok();
    assert_eq!(scratch.read(CODEX_HOOKS), plain);
    assert!(!claude_hooks(&scratch).to_string().contains("decline") && claude_hooks(&scratch)["modules"].is_null());
    scratch.run(&["install", "--no-switch", "--switch"]).ok();
    assert_eq!(claude_hooks(&scratch)["modules"], json!(["./switch.tsx"]));
}

#[test]
fn a_host_that_cannot_decline_says_so() {
    let scratch = Scratch::new();
    let said = scratch.run(&["install", "--host", "agy", "--decline-dialogs"]).ok();
    has(&said, &["Antigravity cannot decline dialogs"]);
    assert!(!said.contains("are declined") && !scratch.read("home/.gemini/config/hooks.json").contains("decline"));
}

#[test]
fn an_install_by_the_first_release_keeps_its_choice_and_its_entries_in_place() {
    let scratch = Scratch::new();
    let stamp = "Written by `afkswitch install`. Remove it with `afkswitch uninstall`.\n";
    for folder in [PLUGIN, "home/.codex/skills/afk", "home/.codex/skills/back"] {
        scratch.write(&format!("{folder}/.afkswitch"), stamp);
    }
    scratch.write(&format!("{PLUGIN}/hooks/claude.json"), r#"{"hooks": {}}"#);
    let group =
        |command: String, timeout: u8| json!({"hooks": [{"type": "command", "command": command, "timeout": timeout}]});
    let notice = group(format!("{HOOK} --host codex"), 5);
    let prompt = [notice.clone(), group(format!("{AFKSWITCH} slash --host codex"), 30)];
    let released = json!({"SessionStart": [notice], "UserPromptSubmit": prompt, "PostToolUse": [notice]});
    scratch.write(CODEX_HOOKS, format!("{:#}\n", json!({"hooks": released})));
    scratch.run(&["install"]).ok();
    assert!(claude_hooks(&scratch)["modules"].is_null() && claude_hooks(&scratch)["hooks"]["SessionStart"].is_array());
    let now = &scratch.read_json(CODEX_HOOKS)["hooks"];
    assert!(
        released.as_object().unwrap().iter().all(|(event, groups)| now[event] == *groups)
            && now["SubagentStart"].is_array()
    );
    scratch.run(&["uninstall"]).ok();
    assert_eq!(scratch.files("home").len(), 0);
}

#[test]
fn the_ring_is_installed_only_with_messaging_and_every_entry_has_a_timeout() {
    let scratch = Scratch::new();
    scratch.run(&["install", "--host", "claude", "--host", "codex", "--decline-dialogs"]).ok();
    let without = scratch.files(PLUGIN);
    assert!(!claude_hooks(&scratch).to_string().contains("msg"));
    scratch.write(MESSAGING, "{}");
    let doctor = scratch.run(&["doctor"]).stdout;
    scratch.run(&["install"]).ok();
    if cfg!(feature = "msg") {
        has(&doctor, &["Claude Code lacks the hooks by which a reply wakes", "`afkswitch msg allow`"]);
        assert!(!doctor.contains("stale") && !scratch.run(&["doctor"]).stdout.contains("lacks the hooks"));
        let hooks = &claude_hooks(&scratch)["hooks"];
        let (start, changed) = (&hooks["SessionStart"][1], &hooks["FileChanged"][0]["hooks"][0]);
        assert!(start["matcher"].is_null() && changed["asyncRewake"] == true && changed["rewakeSummary"].is_string());
        assert_eq!([&start["hooks"][0]["args"], &changed["args"]], [&json!(["msg", "ring", "--host", "claude"]); 2]);
        assert!(!scratch.path("home/.claude/settings.json").exists(), "allow rules take a yes");
    } else {
        assert_eq!(scratch.files(PLUGIN), without);
    }
    for hooks in [claude_hooks(&scratch).to_string(), scratch.read_json(CODEX_HOOKS).to_string()] {
        assert_eq!(hooks.matches(r#""timeout":"#).count(), hooks.matches(r#""command":"#).count());
    }
    std::fs::remove_file(scratch.path(MESSAGING)).unwrap();
    scratch.run(&["install"]).ok();
    assert_eq!(scratch.files(PLUGIN), without);
}

#[test]
fn beside_the_marketplace_only_the_extras_are_installed() {
    let scratch = Scratch::new();
    scratch.link(AFKSWITCH, "bin/afkswitch");
    scratch.link(HOOK, "bin/presence-hook");
    scratch.write("home/.claude/settings.json", r#"{"enabledPlugins": {"afkswitch@afkswitch-rs": true}}"#);
    has(&scratch.run(&["install"]).ok(), &["nothing to add"]);
    assert!(!scratch.path("home/.claude/skills").exists());
    scratch.run(&["install", "--decline-dialogs"]).ok();
    assert_eq!(claude_hooks(&scratch)["hooks"].as_object().unwrap().keys().collect::<Vec<_>>(), ["PermissionRequest"]);
    has(&scratch.run(&["doctor"]).ok(), &["presence-hook answers"]);
    scratch.run(&["install", "--no-decline-dialogs"]).ok();
    assert!(!scratch.path("home/.claude/skills").exists());

    scratch.run(&["install", "--decline-dialogs"]).ok();
    scratch.write("home/.claude/settings.json", "{}");
    has(&scratch.run(&["doctor"]).failed(), &["missing", "afk.md"]);
    scratch.run(&["install"]).ok();
    has(&claude_hooks(&scratch).to_string(), &["switch.tsx", "SessionStart", "PermissionRequest"]);
}

#[test]
#[cfg_attr(windows, ignore = "it needs links")]
fn a_plain_install_refreshes_this_repository_but_never_through_its_links() {
    let scratch = Scratch::new();
    let command = "proj/.claude/skills/afkswitch/commands/afk.md";
    scratch.run(&["install", "--project"]).ok();
    scratch.write(command, "from an older release");
    has(&scratch.run(&["install"]).ok(), &["Claude Code, in this repository: updated"]);
    has(&scratch.read(command), &["name: afk"]);
    scratch.link(scratch.write("home/.profile", "mine"), command);
    scratch.run(&["install", "--host", "codex"]).ok();
    scratch.run(&["install"]).ok();
    assert_eq!(scratch.read("home/.profile"), "mine");
}

#[cfg(feature = "msg")]
#[test]
#[cfg_attr(windows, ignore = "Windows has a rule for PowerShell beside each one for Bash")]
fn each_hosts_rules_must_be_current_and_never_allow_more_than_the_verbs() {
    let scratch = Scratch::new();
    scratch.run(crate::install::ALL).ok();
    scratch.write(MESSAGING, "{}");
    let files = [
        ("Claude Code", "home/.claude/settings.json", include_str!("../../manifests/claude/allow.json"), "watch"),
        ("Codex", "home/.codex/rules/afkswitch.rules", include_str!("../../manifests/codex/afkswitch.rules"), "watch"),
        (
            "Antigravity",
            "home/.gemini/antigravity-cli/settings.json",
            include_str!("../../manifests/antigravity/allow.json"),
            "ask",
        ),
    ];
    for (host, path, rules, verb) in files {
        let lacks = || scratch.run(&["install"]).ok().contains(&format!("{host} lacks the allow rules"));
        scratch.write(path, rules.replace(verb, "send"));
        assert!(lacks(), "{host}");
        scratch.write(path, rules);
        assert!(!lacks(), "{host}");
        let granted: String = rules.lines().filter(|line| !line.starts_with('#')).collect();
        assert!(["setup", "msg allow", "\"allow\",", "msg *"].iter().all(|more| !granted.contains(more)), "{host}");
    }
    scratch.run(&["uninstall"]).ok();
    assert_eq!(scratch.files("home").keys().collect::<Vec<_>>(), [".afkswitch/messaging.json"]);
}
