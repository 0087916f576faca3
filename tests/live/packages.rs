//! The ways to get afkswitch other than building this checkout.

use std::path::Path;

use crate::hosts::{Claude, Terminal, bare_machine, bash, claude};
use crate::model::say;
use crate::support::{AFKSWITCH, HOOK, Scratch, has, run};

fn afk_reaches_a_new_session(machine: &Scratch) {
    Claude::start(machine, &[]).ask("/afk dinner");
    assert_eq!(machine.state()["context"], "dinner");
    let mut other = Claude::start(machine, &[]);
    other.ask("hello");
    assert_eq!(other.model.notices().last().unwrap(), "g1 afk");
}

#[test]
#[ignore = "needs the binaries that .ci/install-packages installs, so .ci/run runs it after that script"]
fn binaries_from_the_crate_and_from_git_work_with_their_source_gone() {
    for source in ["crate", "git"] {
        let machine = bare_machine();
        for name in ["afkswitch", "presence-hook"] {
            machine.copy_program(
                Path::new(env!("CARGO_TARGET_TMPDIR")).join(source).join("bin").join(name),
                &format!("bin/{name}"),
            );
        }
        for command in ["install", "doctor"] {
            run(&mut machine.program(machine.path("bin/afkswitch"), &[command]), "").ok();
        }
        afk_reaches_a_new_session(&machine);
    }
}

#[test]
fn the_repository_is_a_marketplace_and_doctor_notices_a_double_install() {
    let machine = bare_machine();
    machine.link(AFKSWITCH, "bin/afkswitch");
    machine.link(HOOK, "bin/presence-hook");
    // Without the build folder, which the host would copy.
    let market = machine.text_path("market");
    let copy = ["-c", r#"mkdir "$0" && cp -R .claude-plugin commands hooks "$0""#, &market];
    run(machine.program("/bin/sh", &copy).current_dir(env!("CARGO_MANIFEST_DIR")), "").ok();
    for step in [
        &["validate", "--strict", &market][..],
        &["marketplace", "add", &market],
        &["install", "afkswitch@afkswitch-rs"],
    ] {
        run(claude(&machine, &["plugin"]).args(step), "").ok();
    }
    afk_reaches_a_new_session(&machine);
    has(&machine.run(&["install"]).ok(), &["nothing to add"]);
    // What depends on a choice comes from a second plugin, which the host must load beside the first.
    machine.run(&["install", "--decline-dialogs"]).ok();
    let (terminal, model) = Terminal::claude(&machine, "proj", &[]);
    terminal.shows("● away · dinner");
    model.script([bash("touch needs-a-yes"), say("Put that off.")]);
    terminal.enter("work");
    terminal.shows("Put that off.");
    assert!(!machine.path("proj/needs-a-yes").exists());
    has(&machine.run(&["doctor"]).ok(), &["presence-hook answers"]);
    machine.run(&["install", "--project"]).ok();
    has(&machine.run(&["doctor"]).failed(), &["installed twice", "claude plugin uninstall afkswitch@afkswitch-rs"]);
}
