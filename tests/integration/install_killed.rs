//! What is left when `install` or `uninstall` is killed part of the way through.

use crate::support::{Scratch, has};

const HOSTS: [&str; 6] = ["claude", "codex", "gemini", "copilot", "opencode", "antigravity"];

/// The files that an install writes for `host`, relative to the home folder.
fn installed_files(host: &str) -> Vec<String> {
    let scratch = Scratch::new();
    scratch.run(&["install", "--host", host]).ok();
    scratch.files("home").into_keys().collect()
}

#[test]
fn uninstall_removes_the_temp_file_of_any_write_that_never_finished() {
    for host in HOSTS {
        for name in installed_files(host) {
            let scratch = Scratch::new();
            scratch.write(&format!("home/{name}.afkswitch-tmp"), "half a fi");
            has(&scratch.run(&["uninstall"]).ok(), &["removed"]);
            assert_eq!(Vec::from_iter(scratch.files("home").into_keys()), [""; 0], "{host}");
        }
    }
}

#[test]
fn uninstall_removes_temp_files_beside_a_whole_install_and_nothing_of_the_users() {
    let scratch = Scratch::new();
    for name in ["home/.codex/hooks.json", "home/.claude/settings.json", "home/.codex/notes.tmp"] {
        scratch.write(name, "{}");
    }
    let before = scratch.files("home");
    for host in HOSTS {
        scratch.run(&["install", "--host", host]).ok();
    }
    for name in scratch.files("home").into_keys().filter(|name| !name.ends_with("notes.tmp")) {
        scratch.write(&format!("home/{name}.afkswitch-tmp"), "half a fi");
    }
    // A killed uninstall leaves a whole folder under that name, if the host generated one.
    scratch.write("home/.claude/skills/afkswitch/.claude-plugin/types.afkswitch-tmp/index.d.ts", "");

    let littered = scratch.files("home");
    has(&scratch.run(&["uninstall", "--dry-run"]).ok(), &["would remove", ".afkswitch-tmp"]);
    assert_eq!(scratch.files("home"), littered);
    scratch.run(&["uninstall"]).ok();
    assert_eq!(scratch.files("home"), before);
    assert!(!scratch.path("home/.claude/skills").exists());
}

#[cfg(unix)]
#[test]
fn the_temp_file_of_a_linked_file_is_found_beside_its_target() {
    let scratch = Scratch::new();
    scratch.link(scratch.write("dotfiles/hooks.json", "{}"), "home/.codex/hooks.json");
    scratch.write("dotfiles/hooks.json.afkswitch-tmp", "{\"ho");
    scratch.run(&["uninstall"]).ok();
    assert_eq!(Vec::from_iter(scratch.files("dotfiles").into_keys()), ["hooks.json"]);
}
