//! `doctor` complains exactly where the real host is silent. Each command gets a scratch /etc, for managed policy.

use std::io::{BufRead, BufReader, Write};
use std::process::Command;

use serde_json::{Value, json};

use crate::codex::shell;
use crate::hosts::{Codex, machine, tool};
use crate::model::Model;
use crate::support::{Scratch, has, run, spawn};

/// Files to write, and a piece of doctor's complaint, or nothing where the host still tells its model.
type Case<'a> = (&'a [(&'a str, &'a str)], &'a str);

fn within(machine: &Scratch, argv: &[&str]) -> Command {
    machine.write("etc/passwd", "root:x:0:0::/:/bin/bash\n");
    let mount = ["--mount", "/bin/sh", "-c", r#"mount --bind "$0" /etc && exec "$@""#, &machine.text_path("etc")];
    machine.program(tool("unshare"), &[&mount, argv].concat())
}

fn agree(machine: &Scratch, cases: &[Case], is_told: impl Fn() -> bool) {
    let mut wrong = Vec::new();
    for (files, complaint) in cases {
        let before: Vec<_> = files.iter().map(|(name, _)| std::fs::read(machine.path(name)).ok()).collect();
        files.iter().for_each(|(name, text)| drop(machine.write(name, text)));
        let (doctor, is_told) = (run(&mut within(machine, &["afkswitch", "doctor"]), ""), is_told());
        if [is_told, doctor.code == Some(0)] != [complaint.is_empty(); 2] || !doctor.stdout.contains(complaint) {
            wrong.push(format!("{files:?}\ntold: {is_told}\n{}", doctor.stdout));
        }
        for ((name, _), before) in files.iter().zip(before) {
            before.map_or_else(
                || std::fs::remove_file(machine.path(name)).unwrap(),
                |bytes| drop(machine.write(name, bytes)),
            );
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn in_a_namespace_doctor_agrees_with_claude_code_about_each_layer() {
    let machine = machine(&["--host", "claude"]);
    machine.run(&["afk", "-q"]).ok();
    let (user, project, local) =
        ("home/.claude/settings.json", "proj/.claude/settings.json", "proj/.claude/settings.local.json");
    let (policy, drop_in) = ("etc/claude-code/managed-settings.json", "etc/claude-code/managed-settings.d/10.json");
    let (off, on, only) =
        (r#"{"disableAllHooks": true}"#, r#"{"disableAllHooks": false}"#, r#"{"allowManagedHooksOnly": true}"#);
    let [disabled, enabled] =
        [false, true].map(|on| json!({"enabledPlugins": {"afkswitch@skills-dir": on}}).to_string());
    let cases: &[Case] = &[
        (&[(project, off)], "proj/.claude/settings.json turns all hooks off"),
        (&[(local, off)], "settings.local.json turns"),
        (&[(user, off), (project, off), (local, on)], ""),
        (&[(user, off), (project, on)], "home/.claude/settings.json turns"),
        (&[(user, off), (policy, on)], ""),
        (&[(drop_in, off)], "10.json turns"),
        (&[(policy, only)], "`allowManagedHooksOnly` in /etc/claude-code/managed-settings.json"),
        (&[(policy, only), (drop_in, r#"{"allowManagedHooksOnly": false}"#), (user, only), (project, "{")], ""),
        (&[(project, &disabled)], "disabled in"),
        (
            &[
                (user, &disabled),
                (local, &enabled),
                (policy, r#"{"strictKnownMarketplaces": [{"source": "skills-dir"}]}"#),
            ],
            "",
        ),
        (&[(policy, r#"{"strictKnownMarketplaces": []}"#)], "strictKnownMarketplaces"),
        (&[(policy, r#"{"blockedMarketplaces": [{"source": "skills-dir"}]}"#)], "blockedMarketplaces"),
        (&[(policy, r#"{"strictPluginOnlyCustomization": ["hooks"]}"#)], "strictPluginOnlyCustomization"),
        (&[(user, r#"{"env": {"CLAUDE_CODE_SAFE_MODE": "1"}}"#)], "CLAUDE_CODE_SAFE_MODE"),
        (&[(user, r#"{"env": {"AFKSWITCH_STATE_DIR": "/tmp/another"}}"#)], "/tmp/another"),
    ];
    agree(&machine, cases, || {
        let model = Model::start();
        run(within(&machine, &["claude", "-p", "hello"]).env("ANTHROPIC_BASE_URL", &model.url), "");
        !model.notices().is_empty()
    });
}

/// Records trust in every hook as the human would, with the keys and hashes that Codex itself gives.
fn trust(machine: &Scratch) {
    let mut server = spawn(&mut machine.program(machine.path("bin/codex"), &["app-server"]));
    let hello = json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "0"}}});
    let list = json!({"id": 2, "method": "hooks/list", "params": {"cwds": [machine.text_path("proj")]}});
    writeln!(server.stdin.as_mut().unwrap(), "{hello}\n{}\n{list}", json!({"method": "initialized"})).unwrap();
    let mut replies = BufReader::new(server.stdout.take().unwrap())
        .lines()
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let reply = replies.find(|reply| reply["id"] == 2).unwrap();
    server.kill().and_then(|()| server.wait()).unwrap();
    let record = |hook: &Value| format!("[hooks.state.{}]\ntrusted_hash = {}\n", hook["key"], hook["currentHash"]);
    let records: String = reply["result"]["data"][0]["hooks"].as_array().unwrap().iter().map(record).collect();
    machine.write("home/.codex/config.toml", machine.read("home/.codex/config.toml") + &records);
}

#[test]
fn in_a_namespace_doctor_agrees_with_codex_about_each_layer() {
    let machine = machine(&["--host", "codex", "--decline-dialogs"]);
    machine.run(&["afk", "-q"]).ok();
    let codex = Codex::new(&machine);
    trust(&machine);
    let (user, project, file) = ("home/.codex/config.toml", "proj/.codex/config.toml", "home/.codex/hooks.json");
    let with = |features: &str| machine.read(user).replace("apps = false", &format!("apps = false, {features}"));
    let trusting = |folder: &str| {
        format!("{}[projects.'{}']\ntrust_level = 'trusted'\n", machine.read(user), machine.text_path(folder))
    };
    let (off, hooks) = ("[features]\nhooks = false\n", machine.read(file));
    let at_root = |field: &str| hooks.replacen('{', &format!("{{{field},"), 1);
    let event = |field: &str| hooks.replacen(r#""SessionStart""#, &format!(r#"{field}, "SessionStart""#), 1);
    let theirs = |fields: &str| event(&format!(r#""Stop": [{{"hooks": [{{"command": "true", {fields}}}]}}]"#));
    let cases: &[Case] = &[
        (&[(user, &with("hooks = false"))], "`hooks = false`"),
        (&[(user, &with("codex_hooks = false"))], "`codex_hooks = false`"),
        (&[(user, &with("hooks = true, codex_hooks = false")), ("etc/codex/config.toml", off), (project, off)], ""),
        (&[(user, &with("codex_hooks = true")), ("etc/codex/config.toml", off)], "/etc/codex/config.toml turns"),
        (&[(user, &trusting("proj")), (project, off)], "proj/.codex/config.toml turns"),
        (&[(user, &trusting("proj")), (project, "features.hooks = true"), ("etc/codex/config.toml", off)], ""),
        (&[(user, &with("hooks = true")), ("etc/codex/managed_config.toml", off)], "managed_config.toml turns"),
        (&[("etc/codex/requirements.toml", off)], "requirements.toml turns"),
        (&[("etc/codex/requirements.toml", "allow_managed_hooks_only = true")], "allow_managed_hooks_only"),
        (&[(file, &at_root(r#""//": "a comment""#))], "unknown field `//`"),
        (&[(file, &at_root(r#""Stop": []"#))], "unknown field `Stop`"),
        (&[(file, &theirs(r#""type": "command", "timeout": "5""#))], r#"string "5", expected a whole number"#),
        (&[(file, &theirs(r#""type": "http""#))], "unknown variant `http`"),
        (&[(file, &theirs(r#""timeout": 5"#))], "missing field `type`"),
        (&[(file, &event(r#""Stop": [], "Stop": []"#))], "duplicate field `Stop`"),
        (&[(file, &theirs(r#""type": "command", "timeout": null, "//": 1}]}], "//": [{"a": [{"b": 1"#))], ""),
        (&[(file, &format!("\u{feff}{hooks}"))], "byte order mark"),
    ];
    let exec = || assert_eq!(run(&mut within(&machine, &["codex", "exec", "hello"]), "").code, Some(0));
    let is_told = || {
        exec();
        !codex.model.notices().is_empty()
    };
    agree(&machine, cases, is_told);
    machine.write(file, format!("\u{feff}{hooks}"));
    machine.run(&["install", "--host", "codex"]).ok();
    agree(&machine, &[(&[], "")], is_told);

    // A linked worktree has the trust of its repository.
    let git = "rm -r .git; git init -q ../main; cd ../main; git commit -q --allow-empty -m first; git worktree add -q ../proj";
    machine.write("home/.gitconfig", "[user]\nname = test\nemail = test@example.com\n");
    std::fs::remove_dir_all(machine.path("proj/.codex")).unwrap();
    run(&mut machine.program("/bin/sh", &["-ec", git]), "").ok();
    agree(&machine, &[(&[(user, &trusting("main")), (project, off)], "proj/.codex/config.toml turns")], is_told);

    // With messaging the model runs afkswitch by name. Debian's /etc/profile sets PATH afresh, as this one does.
    machine.write("etc/profile", "PATH=/usr/bin:/bin\n");
    machine.write("home/.afkswitch/messaging.json", "{}");
    let line = format!("PATH=$PATH:{}\n", machine.text_path("bin"));
    for rc in ["home/.unread", "home/.bashrc", "home/.profile"] {
        machine.write(rc, &line);
        codex.model.script([shell("afkswitch status --short")]);
        exec();
        let doctor = run(&mut within(&machine, &["afkswitch", "doctor"]), "").stdout;
        let seen =
            [codex.model.last().contains("command not found"), doctor.contains("not on the PATH of `/bin/bash -l`")];
        assert_eq!(seen, [rc == "home/.unread"; 2], "{rc}: {doctor}");
        std::fs::remove_file(machine.path(rc)).unwrap();
    }
}

#[test]
fn in_a_namespace_a_hook_file_in_a_read_only_store_leaves_nothing_half_installed() {
    let machine = Scratch::new();
    machine.link(machine.write("store/hooks.json", "{}"), "home/.codex/hooks.json");
    let script = r#"/bin/mount --bind -o ro "$0" "$0" && exec "$1" install --host claude --host codex"#;
    let argv = ["--mount", "/bin/sh", "-c", script, &machine.text_path("store"), crate::support::AFKSWITCH];
    has(
        &run(&mut machine.program(tool("unshare"), &argv), "").failed(),
        &["Read-only file system", "Nothing was changed"],
    );
    assert_eq!(machine.files("home").keys().collect::<Vec<_>>(), [".codex/hooks.json"]);
}
