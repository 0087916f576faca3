//! Holds the hook to its promises with strace, and the writer to its own on really read-only and full disks.

use serde_json::json;

use crate::hosts::tool;
use crate::support::records::Dialect;
use crate::support::{AFKSWITCH, HOOK, SINCE, Scratch, has, run};

#[test]
fn the_hook_writes_starts_and_connects_nothing_and_reads_only_the_tail() {
    for (dialect, status) in Dialect::BOTH.into_iter().flat_map(|dialect| [(dialect, "afk"), (dialect, "available")]) {
        let scratch = Scratch::new();
        scratch.set_state(status, None, 7);
        let transcript = scratch.write("transcript", dialect.tool_finished(&"x".repeat(900), SINCE).repeat(5000));
        let payload = json!({"hook_event_name": dialect.after_tools(), "transcript_path": transcript});
        let traced = ["-f", "-y", "-s0", "-o", &scratch.text_path("trace"), HOOK, "--host", dialect.name()];
        has(
            &run(&mut scratch.program(tool("strace"), &traced), payload.to_string()).ok(),
            &[&format!("status: {status}")],
        );

        let harmless = "access faccessat alarm setitimer arch_prctl brk close exit_group fcntl fstat getrandom gettid lseek mmap mprotect \
            mremap munmap newfstatat openat poll ppoll pread64 prlimit64 read readlinkat rseq rt_sigaction sched_getaffinity \
            set_robust_list set_tid_address sigaltstack statx write";
        let mut read = 0;
        // The first line is the hook's own start, and the last its exit.
        for line in scratch.read("trace").lines().skip(1).filter(|line| !line.contains("+++ exited with 0")) {
            let (call, arguments) = line.split_once(' ').unwrap().1.trim_start().split_once('(').unwrap();
            assert!(harmless.split(' ').any(|name| name == call), "{line}");
            assert!(call != "openat" || (arguments.contains("O_RDONLY") && !arguments.contains("O_CREAT")), "{line}");
            assert!(call != "write" || arguments.starts_with("1<"), "{line}");
            if arguments.contains("/transcript>") {
                assert_ne!(call, "mmap");
                read += if call.contains("read") { line.rsplit(' ').next().unwrap().parse().unwrap() } else { 0 };
            }
        }
        assert!((1..=256 * 1024).contains(&read), "{read}");
    }
}

#[test]
fn in_a_namespace_a_read_only_or_full_disk_keeps_the_old_state() {
    let cases =
        [("mount -o remount,ro .", "Read-only file system"), ("cat /dev/zero > fill 2>/dev/null", "No space left")];
    for (breakage, cause) in cases {
        let mut scratch = Scratch::new();
        scratch.set("PATH", "/usr/bin:/bin");
        let script = format!(
            r#"mount -t tmpfs -o size=64k disk "$HOME" && cd "$HOME" && "$0" back -q; {breakage}; "$0" afk; echo "[$?]"; "$0" status"#
        );
        let ran = run(&mut scratch.program(tool("unshare"), &["--mount", "sh", "-c", &script, AFKSWITCH]), "");
        has(&ran.stdout, &["[1]\nPresent since"]);
        has(&ran.stderr, &["cannot write", "/.afkswitch/state.", cause]);
        assert!(!(ran.stdout + &ran.stderr).to_lowercase().contains("away"));
    }
}
