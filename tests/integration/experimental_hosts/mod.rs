//! Gemini CLI, Copilot CLI, opencode and Antigravity without the hosts. The payloads and records have the shapes that
//! the first three sent, and those that Antigravity documents.

mod antigravity;
mod copilot;
mod gemini;
mod opencode;

use serde_json::Value;

use crate::support::{Ran, Scratch, has, run};

const HOSTS: [&str; 3] = ["gemini", "copilot", "opencode"];

/// The context in a reply, or nothing for silence.
fn context(stdout: &str) -> String {
    if stdout.is_empty() {
        return String::new();
    }
    let reply: Value = serde_json::from_str(stdout).unwrap();
    reply.get("hookSpecificOutput").unwrap_or(&reply)["additionalContext"].as_str().unwrap().into()
}

fn hook(scratch: &Scratch, host: &str, payload: &Value) -> String {
    context(&scratch.hook(&["--host", host], payload.to_string()))
}

fn slash(scratch: &Scratch, host: &str, payload: &Value) -> Ran {
    run(&mut scratch.command(&["slash", "--host", host]), payload.to_string())
}

fn lines(records: &[&Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn installed(host: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.run(&["install", "--host", host]).ok();
    scratch
}

/// With `text` in `file`, doctor reports `finding`, or is content if that is empty.
#[track_caller]
fn finds(scratch: &Scratch, file: &str, text: &str, finding: &str) {
    let path = scratch.write(file, text);
    let ran = scratch.run(&["doctor"]);
    if finding.is_empty() {
        has(&ran.ok(), &["Nothing is broken"])
    } else {
        has(&ran.failed(), &["BROKEN", finding])
    }
    std::fs::remove_file(path).unwrap();
}

#[test]
fn each_is_installed_only_when_named_in_files_of_its_own_and_leaves_none() {
    let settings = ["home/.gemini/settings.json", "home/.copilot/settings.json", "home/.config/opencode/opencode.json"];
    for (host, settings) in HOSTS.into_iter().zip(settings) {
        let scratch = Scratch::new();
        scratch.write(settings, "{ // mine\n}");
        let before = scratch.files("home");
        has(&scratch.run(&["install"]).failed(), &["experimental", &format!("--host {host}")]);
        assert_eq!(scratch.files("home"), before);

        scratch.run(&["install", "--host", host]).ok();
        assert_eq!(scratch.read(settings), "{ // mine\n}");
        has(&scratch.run(&["doctor"]).ok(), &["presence-hook answers", "afkswitch slash answers", "Nothing is broken"]);
        has(&scratch.run(&["install"]).ok(), &["already up to date"]);
        scratch.run(&["uninstall"]).ok();
        assert_eq!(scratch.files("home"), before);
    }
}

#[test]
fn each_follows_its_hosts_variable_and_takes_no_file_of_the_users() {
    let cases = [
        ("GEMINI_CLI_HOME", "elsewhere/.gemini/commands/afk.toml"),
        ("COPILOT_HOME", "elsewhere/hooks/afkswitch.json"),
        ("XDG_CONFIG_HOME", "elsewhere/opencode/plugins/afkswitch.ts"),
    ];
    for (host, (variable, file)) in HOSTS.into_iter().zip(cases) {
        let mut scratch = Scratch::new();
        scratch.set(variable, &scratch.text_path("elsewhere"));
        scratch.write(file, "{}");
        has(&scratch.run(&["install", "--host", host]).failed(), &["is not ours"]);
        scratch.run(&["uninstall"]).ok();
        assert_eq!((scratch.files("elsewhere").len(), scratch.files("home").len()), (1, 0));
    }
}

#[cfg(unix)]
#[test]
fn an_awkward_path_stays_a_path_and_doctor_notices_when_it_is_gone() {
    let folder = "it's a \"dir\" $(touch pwned)";
    for host in HOSTS {
        let scratch = Scratch::new();
        scratch.link(crate::support::AFKSWITCH, &format!("{folder}/afkswitch"));
        scratch.link(crate::support::HOOK, &format!("{folder}/presence-hook"));
        run(&mut scratch.program(scratch.path(&format!("{folder}/afkswitch")), &["install", "--host", host]), "").ok();
        // By another spelling of the same programs.
        has(&scratch.run(&["doctor"]).ok(), &["afkswitch slash answers", "Nothing is broken"]);
        std::fs::remove_dir_all(scratch.path(folder)).unwrap();
        has(&scratch.run(&["doctor"]).failed(), &[folder, "missing or not executable"]);
    }
}
