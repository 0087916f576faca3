//! `cargo bench`: whole processes, interleaved with an empty Rust program, as ratios of median wall times.
//! Words after `--` pick groups: hook, written, payload, size, commands, brief, phone, and watch, which is
//! watch-sessions, watch-night, watch-claude, watch-telegram, watch-standby, watch-store and watch-module.
#![allow(clippy::disallowed_methods, reason = "those bans are for the product")]

#[cfg(unix)]
mod brief;
#[cfg(unix)]
mod commands;
mod hook;
#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "the live suite uses the rest")]
#[path = "../../tests/live/hosts.rs"]
mod hosts;
#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "the live suite uses the rest")]
#[path = "../../tests/live/model.rs"]
mod model;
#[path = "../../tests/support/mod.rs"]
mod support;
#[cfg(target_os = "linux")]
mod watch;

use std::cell::LazyCell;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use support::Scratch;

pub struct Programs {
    empty: PathBuf,
    /// The hook as `cargo install` builds it, and on Linux as the release does.
    hooks: Vec<PathBuf>,
}

type Group = fn(&Programs);

fn main() {
    let named: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let programs = LazyCell::new(build);
    let groups: &[(&str, Group)] = &[
        ("hook", hook::cases),
        ("written", hook::written),
        ("payload", hook::payloads),
        #[cfg(target_os = "linux")]
        ("size", hook::size),
        #[cfg(unix)]
        ("commands", commands::speed),
        #[cfg(unix)]
        ("brief", brief::speed),
        #[cfg(unix)]
        ("phone", commands::delays),
    ];
    for (_, run) in groups.iter().filter(|(name, _)| named.is_empty() || named.iter().any(|word| word == name)) {
        run(&programs);
        println!();
    }
    #[cfg(target_os = "linux")]
    for &(name, run) in watch::GROUPS {
        if named.is_empty() || named.iter().any(|word| word == name || word == "watch") {
            run();
            println!();
        }
    }
}

fn build() -> Programs {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (source, empty) = (folder.join("empty.rs"), folder.join(format!("empty{}", std::env::consts::EXE_SUFFIX)));
    std::fs::write(&source, "fn main() {}").unwrap();
    let profile = ["-Copt-level=3", "-Clto", "-Ccodegen-units=1", "-Cpanic=abort", "-Cstrip=symbols", "-o"];
    assert!(Command::new("rustc").args(profile).args([&empty, &source]).status().unwrap().success());
    let mut hooks = vec![PathBuf::from(support::HOOK)];
    if cfg!(target_os = "linux") {
        let target = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join(".ci/static-hook");
        assert!(Command::new(script).arg(&target).env("CARGO_TARGET_DIR", folder).status().unwrap().success());
        hooks.push(folder.join(target).join("release/presence-hook"));
    }
    Programs { empty, hooks }
}

/// The median milliseconds of each job. They take turns in a shuffled order, so that drift hits all alike.
fn medians(rounds: usize, jobs: &[&dyn Fn()]) -> Vec<f64> {
    let mut times = vec![Vec::new(); jobs.len()];
    let mut order: Vec<_> = (0..jobs.len()).collect();
    for _ in 0..rounds {
        fastrand::shuffle(&mut order);
        for &job in &order {
            let started = Instant::now();
            jobs[job]();
            times[job].push(started.elapsed().as_secs_f64() * 1000.0);
        }
    }
    times.iter_mut().map(|times| *times.select_nth_unstable_by(rounds / 2, f64::total_cmp).1).collect()
}

fn quietly(command: &mut Command) {
    assert!(command.stdout(Stdio::null()).status().unwrap().success());
}

/// A file of `length` bytes that ends in `tail`. What no program may read is left sparse.
fn long_file(scratch: &Scratch, name: &str, length: u64, tail: &str) -> PathBuf {
    let path = scratch.write(name, "");
    let mut file = File::create(&path).unwrap();
    file.seek(SeekFrom::Start(length.saturating_sub(tail.len() as u64)))
        .and_then(|_| file.write_all(tail.as_bytes()))
        .unwrap();
    path
}
