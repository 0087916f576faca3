//! The code behind the `afkswitch` and `presence-hook` programs. Their commands, flags, JSON and exit codes are
//! the interface; this library exports only their entry points.

mod cli;
mod hook;
mod host_api;
mod hosts;
mod install;
#[cfg_attr(not(feature = "msg"), path = "msg/disabled.rs")]
mod msg;
mod presence;
mod sessions;
mod sys;

/// The parsers that we wrote, for the targets in fuzz/.
#[cfg(fuzzing)]
pub mod fuzzing;

/// Runs `afkswitch` with this process's arguments and environment.
pub fn afkswitch() -> std::process::ExitCode {
    cli::main()
}

/// Runs `presence-hook` with this process's arguments and environment. It may end the process, with status 0.
pub fn presence_hook() {
    hook::main();
}
