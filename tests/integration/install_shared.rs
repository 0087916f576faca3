//! Files that are the user's: `uninstall` is the inverse of `install`, byte for byte, and a failure changes nothing.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::install::{ALL, CODEX_HOOKS, PLUGIN};
use crate::support::{AFKSWITCH, HOOK, Scratch, has};

const CODEX: &[&str] = &["install", "--host", "codex"];
const BACKUP: &str = "home/.codex/hooks.json.afkswitch-backup";

fn group(command: &str) -> Value {
    json!({"hooks": [{"type": "command", "command": command}]})
}

/// One value as people and their editors save it.
pub fn spellings(value: &Value) -> Vec<String> {
    let two = format!("{value:#}\n");
    vec![
        two.replace("  ", "    "),
        two.replace("  ", "\t"),
        two.replace('\n', "\r\n"),
        format!("\u{feff}{two}"),
        two.trim_end().into(),
        format!("\n{}\n\n", two.replace('\n', "  \n\n")),
        two.replace("\":", "\" :").replace('/', "\\/").replace('é', "\\u00e9"),
        value.to_string(),
        value.to_string().replace('{', "{ ").replace('}', " }").replace(',', ", "),
        two,
    ]
}

/// Every folder and file of the scratch home.
fn tree(scratch: &Scratch) -> impl PartialEq + std::fmt::Debug + use<> {
    let (mut folders, mut unread) = (BTreeSet::new(), vec![scratch.path("home")]);
    while let Some(folder) = unread.pop() {
        unread.extend(folder.read_dir().unwrap().flatten().map(|entry| entry.path()).filter(|path| path.is_dir()));
        folders.insert(folder);
    }
    let files = scratch.files("home").into_iter().map(|(name, bytes)| (name, String::from_utf8(bytes).unwrap()));
    (folders, files.collect::<Vec<_>>())
}

#[test]
fn a_hook_file_comes_back_byte_for_byte_however_it_was_saved() {
    let values = [
        json!({"description": "café", "hooks": {"Stop": [group("/bin/z")], "UserPromptSubmit": [group("first")]}}),
        json!({"hooks": {"PreToolUse": [group("x")]}}),
        json!({"hooks": {}}),
        json!({"hooks": null}),
        json!({"hooks": {"SessionStart": [], "PermissionRequest": [], "PostToolUse": [{"hooks": []}]}}),
        json!({}),
    ];
    let odd = ["", "\n", "\u{feff}", "{\n}", r#"{"hooks":{"Stop":[{"hooks":[{"command":"z","timeout":1.50e1}]}]}}"#];
    let scratch = Scratch::new();
    for saved in values.iter().flat_map(spellings).chain(odd.map(String::from)) {
        scratch.write(CODEX_HOOKS, &saved);
        let before = tree(&scratch);
        scratch.run(CODEX).ok();
        has(&scratch.read(CODEX_HOOKS), &["slash --host codex"]);
        scratch.run(&["install", "--decline-dialogs"]).ok();
        if saved.len() % 2 == 0 {
            scratch.run(&["install", "--no-decline-dialogs"]).ok();
        }
        assert_eq!(scratch.read(BACKUP), saved);
        scratch.run(&["uninstall"]).ok();
        assert_eq!(tree(&scratch), before);
    }
}

#[test]
fn what_the_user_changes_in_between_is_kept_with_their_formatting() {
    let theirs = json!({"description": "before", "hooks": {"SessionStart": [], "UserPromptSubmit": [group("first")]}});
    for saved in &spellings(&theirs)[..5] {
        let scratch = Scratch::new();
        scratch.write(CODEX_HOOKS, saved);
        scratch.run(CODEX).ok();
        let installed = scratch.read(CODEX_HOOKS);
        let indent = saved.lines().nth(1).unwrap().split('"').next().unwrap();
        has(&installed, &[&format!("\n{}\"PostToolUse\"", indent.repeat(2))]);
        assert_eq!(installed.matches("\r\n").count() == installed.matches('\n').count(), saved.contains('\r'));
        scratch.write(CODEX_HOOKS, installed.replace("before", "after"));
        has(&scratch.run(&["uninstall"]).ok(), &["Left in place", BACKUP]);
        assert_eq!((scratch.read(CODEX_HOOKS), &scratch.read(BACKUP)), (saved.replace("before", "after"), saved));
    }
    let scratch = Scratch::new();
    scratch.write(CODEX_HOOKS, theirs.to_string());
    scratch.run(CODEX).ok();
    scratch.write(CODEX_HOOKS, &spellings(&scratch.read_json(CODEX_HOOKS))[1]);
    scratch.run(&["uninstall"]).ok();
    assert_eq!(scratch.read(CODEX_HOOKS), spellings(&theirs)[1]);
}

#[test]
fn folders_that_install_made_go_and_those_that_were_there_stay() {
    for there in ["home", "home/.claude", "home/.codex/skills", "home/.gemini/config/plugins"] {
        let scratch = Scratch::new();
        fs::create_dir_all(scratch.path(there)).unwrap();
        let before = tree(&scratch);
        scratch.run(ALL).ok();
        scratch.run(&["uninstall"]).ok();
        assert_eq!(tree(&scratch), before);
    }
}

#[test]
fn a_dry_run_shows_only_what_is_ours() {
    let theirs = json!({"description": "SECRET", "hooks": {"UserPromptSubmit": [group("notify --token SECRET")]}});
    let scratch = Scratch::new();
    for saved in spellings(&theirs) {
        scratch.write(CODEX_HOOKS, saved);
        let coming = scratch.run(&[CODEX, &["--dry-run"]].concat()).ok();
        scratch.run(CODEX).ok();
        let going = scratch.run(&["uninstall", "--dry-run"]).ok();
        has(&coming, &["would change", "+ hooks.UserPromptSubmit", "slash --host codex"]);
        has(&going, &["would change", "- hooks.UserPromptSubmit", "slash --host codex"]);
        assert!(!coming.contains("SECRET") && !going.contains("SECRET"), "{coming}{going}");
    }
}

/// A folder in the way of the temporary file stops a write even for root, whom permissions do not.
#[test]
#[cfg_attr(windows, ignore = "it needs links")]
fn a_write_that_fails_undoes_all_the_others() {
    let scratch = Scratch::new();
    scratch.link(scratch.write("store/hooks.json", "{}"), CODEX_HOOKS);
    let obstacle = scratch.path("store/hooks.json.afkswitch-tmp");
    let fails = |arguments: &[&str]| {
        fs::create_dir(&obstacle).unwrap();
        let before = tree(&scratch);
        has(
            &scratch.run(arguments).failed(),
            &["cannot write", CODEX_HOOKS, "links to", "store/hooks.json", "Nothing was changed"],
        );
        assert_eq!(tree(&scratch), before);
        fs::remove_dir(&obstacle).unwrap();
    };
    fails(ALL);
    scratch.run(ALL).ok();
    scratch.write(&format!("{PLUGIN}/.claude-plugin/types/host.d.ts"), "written by the host");
    fails(&["install", "--no-switch", "--decline-dialogs"]);
    fails(&["uninstall"]);
}

#[test]
fn entries_that_only_look_like_ours_are_left_alone() {
    let scratch = Scratch::new();
    // With no afkswitch beside it, this counts as another tool's program.
    scratch.copy_program(HOOK, "bin/presence-hook");
    let lookalikes = [
        format!("{}{} --host codex", scratch.text_path("bin/presence-hook"), std::env::consts::EXE_SUFFIX),
        "presence-hook --host codex".into(),
        "/gone/presence-hook --host chat.example".into(),
        "/gone/my-presence-hook --host codex".into(),
        "echo afkswitch slash --host codex".into(),
        format!(r#"logger "{HOOK} --host codex""#),
        format!("{AFKSWITCH} status --short"),
        format!("{AFKSWITCH} msg send --host codex"),
    ];
    let theirs =
        json!({"hooks": {"SessionStart": lookalikes.iter().map(|command| group(command)).collect::<Vec<_>>()}});
    scratch.write(CODEX_HOOKS, theirs.to_string());
    has(&scratch.run(&["uninstall"]).ok(), &["Nothing to remove"]);
    scratch.run(CODEX).ok();
    let groups = scratch.read_json(CODEX_HOOKS)["hooks"]["SessionStart"].as_array().unwrap().clone();
    assert_eq!(json!(groups.split_last().unwrap().1), theirs["hooks"]["SessionStart"]);
    scratch.run(&["uninstall"]).ok();
    assert_eq!(scratch.read(CODEX_HOOKS), theirs.to_string());
}

#[test]
fn an_entry_is_still_ours_after_the_user_has_edited_it() {
    let scratch = Scratch::new();
    let state = scratch.text_path("their state");
    let commands = [
        format!("AFKSWITCH_STATE_DIR='{state}' {AFKSWITCH} slash --host codex"),
        format!("env A=1 timeout 3 {AFKSWITCH} slash --host=codex 2>/dev/null"),
        format!("bash -lc '{AFKSWITCH} slash --host codex; true'"),
        format!("\"{AFKSWITCH}\"  slash --host codex || true"),
        "~/.cargo/bin/afkswitch slash --host codex".into(),
        "afkswitch slash --host codex".into(),
        "/moved/away/afkswitch slash --host codex".into(),
    ];
    scratch.run(CODEX).ok();
    let installed = scratch.read_json(CODEX_HOOKS);
    let ours = &installed["hooks"]["UserPromptSubmit"][1];
    let others =
        [json!({"matcher": "never", "hooks": ours["hooks"]}), group(&format!("{AFKSWITCH} slash --host codex"))];
    for (index, entry) in commands.iter().map(|command| group(command)).chain(others).enumerate() {
        let mut edited = installed.clone();
        edited["hooks"]["UserPromptSubmit"][1] = entry.clone();
        scratch.write(CODEX_HOOKS, edited.to_string());
        has(&scratch.run(&["doctor"]).failed(), &["edited", "hooks.json"]);
        assert!(!scratch.path("their state").exists(), "doctor ran an edited command");
        assert_eq!(scratch.run(CODEX).ok().contains("replaced a hook that was edited"), index < 4, "{entry}");
        assert_eq!(scratch.read_json(CODEX_HOOKS), installed);

        edited["hooks"]["UserPromptSubmit"].as_array_mut().unwrap().push(entry);
        scratch.write(CODEX_HOOKS, edited.to_string());
        scratch.run(CODEX).ok();
        assert_eq!(scratch.read_json(CODEX_HOOKS), installed, "a copy of an entry goes");
        scratch.write(CODEX_HOOKS, edited.to_string());
        scratch.run(&["uninstall"]).ok();
        assert!(!scratch.path(CODEX_HOOKS).exists());
        scratch.run(CODEX).ok();
    }
}
