//! What differs on Windows: its two shells, its paths, and files that another program has open.

use std::fs::File;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::process::CommandExt;

use windows_sys::Win32::Storage::FileSystem::FILE_SHARE_READ;
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use crate::support::records::Dialect;
use crate::support::turns::{Sessions, Turns};
use crate::support::{Ran, Scratch, finish, has, run, spawn, until};

const HOSTS: [&str; 6] = ["claude", "codex", "gemini", "copilot", "opencode", "antigravity"];

fn powershell(scratch: &Scratch, line: &str) -> Ran {
    run(scratch.program("powershell", &["-NoProfile", "-Command", line]).creation_flags(CREATE_NO_WINDOW), "")
}

#[test]
fn every_hosts_hook_answers_from_a_folder_with_a_space() {
    for host in HOSTS {
        let scratch = Scratch::new();
        scratch.put_programs_in("Jo Smith/bin");
        let afkswitch =
            |arguments: &[&str]| run(&mut scratch.program(scratch.path("Jo Smith/bin/afkswitch.exe"), arguments), "");
        afkswitch(&["install", "--host", host]).ok();
        let report = afkswitch(&["doctor"]).stdout;
        has(&report, &[&format!("ok      {host}: presence-hook answers")]);
        assert!(!report.contains("does not answer") && !report.contains("stale"), "{report}");
    }
}

#[test]
fn doctor_runs_a_quoted_program_as_cmd_would() {
    let scratch = Scratch::new();
    scratch.put_programs_in("Jo Smith/bin");
    scratch.run(&["install", "--host", "antigravity"]).ok();
    let command = format!("\"{}\" --host antigravity", scratch.text_path("Jo Smith/bin/presence-hook.exe"));
    let hooks = serde_json::json!({"afkswitch": {"PreInvocation": [{"type": "command", "command": command}]}});
    scratch.write("home/.gemini/config/hooks.json", hooks.to_string());
    has(&scratch.run(&["doctor"]).stdout, &["ok      antigravity: presence-hook answers"]);
}

#[test]
fn the_command_in_antigravitys_skill_works_in_powershell_with_the_quoting_that_it_teaches() {
    let scratch = Scratch::new();
    scratch.put_programs_in("Jo Smith/bin");
    run(&mut scratch.program(scratch.path("Jo Smith/bin/afkswitch.exe"), &["install", "--host", "agy"]), "").ok();
    let skill = scratch.read("home/.gemini/config/skills/afk/SKILL.md");
    has(&skill, &["In PowerShell double each ' ‘ or ’"]);
    let command = skill.lines().find(|line| line.starts_with("    ")).unwrap();
    powershell(&scratch, &format!("{command} --context='I''ve gone to Jo’’s for $HOME'")).ok();
    assert_eq!(scratch.state()["context"], "I've gone to Jo’s for $HOME");
}

#[test]
fn printed_paths_have_one_kind_of_slash() {
    let scratch = Scratch::new();
    let mut printed = String::new();
    for host in HOSTS {
        printed += &scratch.run(&["install", "--host", host]).ok();
    }
    scratch.write("home/.claude/settings.json", r#"{"disableAllHooks": true}"#);
    scratch.write("proj/.claude/settings.local.json", r#"{"disableAllHooks": true}"#);
    scratch.write("home/.claude/afk/slack.json", "{");
    for command in [&["doctor"][..], &["uninstall", "--dry-run"], &["uninstall"], &["msg", "send", "hello"]] {
        let ran = scratch.run(command);
        printed += &(ran.stdout + &ran.stderr);
    }
    let paths: Vec<_> = printed.split_whitespace().filter(|word| word.contains(":\\")).collect();
    assert!(paths.len() > 20, "{printed}");
    assert_eq!(Vec::from_iter(paths.into_iter().filter(|path| path.contains('/'))), [""; 0]);
}

#[test]
fn a_save_waits_briefly_for_a_program_that_has_the_state_open() {
    let scratch = Scratch::new();
    scratch.set_state("available", None, 2);
    let path = scratch.path("home/.afkswitch/state.json");
    let reader = File::options().read(true).share_mode(FILE_SHARE_READ).open(path).unwrap();
    has(&scratch.run(&["afk", "-q"]).failed(), &["cannot write", "state.json", "Close any program that has it open"]);
    assert_eq!(scratch.state()["status"], "available");

    let mut afk = spawn(&mut scratch.command(&["afk", "-q"]));
    let temp = scratch.path("home/.afkswitch/state.json.afkswitch-tmp");
    until("the new state is ready", || temp.exists() || afk.try_wait().unwrap().is_some());
    drop(reader);
    finish(afk).ok();
    assert_eq!(scratch.state()["status"], "afk");
}

#[test]
fn the_resume_line_works_in_powershell_and_runs_nothing_else() {
    let (mut machine, folder) = (Sessions::away(), "Jo’s [it's] $(ni pwned)");
    machine.add_in(folder, "a", "ended", Turns::new(Dialect::Claude).prompt("go"));
    let line = machine.fields("brief", &["resume"])["a"][0].as_str().unwrap().to_owned();
    assert!(!line.contains("&&"), "Windows PowerShell 5.1 has no such operator: {line}");
    let scratch = &machine.scratch;
    scratch.script("claude", "echo %*> resumed");
    powershell(scratch, &line).ok();
    assert_eq!(scratch.read(&format!("{folder}/resumed")).trim(), "--resume a");
    assert!(scratch.files(".").keys().all(|name| !name.ends_with("/pwned")));
}

#[cfg(feature = "msg")]
#[test]
fn two_spellings_of_a_folder_share_a_thread_and_a_token_can_come_from_a_cmd_file() {
    use crate::support::telegram::{TOKEN, Telegram};

    let (mut scratch, phone) = (Scratch::new(), Telegram::start(true));
    phone.configure(&mut scratch);
    scratch.env.remove("TELEGRAM_BOT_TOKEN");
    scratch.program_that_prints("bw", TOKEN);
    let mut config = scratch.read_json("home/.claude/afk/telegram.json");
    config["token_command"] = serde_json::json!(["bw", "get", "password", "afkswitch"]);
    scratch.write("home/.claude/afk/telegram.json", config.to_string());
    scratch.run(&["afk", "-q"]).ok();

    let folder = scratch.text_path("proj");
    for spelling in [folder.clone(), folder.to_uppercase(), folder.to_lowercase().replace('\\', "/")] {
        let sent = run(scratch.command(&["msg", "send", "Tests pass."]).current_dir(spelling), "").json();
        assert_eq!(sent["outcome"], "sent");
    }
    assert_eq!(phone.calls("createForumTopic").len(), 1);
}
