//! Finds what is broken, because a hook that fails is silent by design.

use std::io::Write;
use std::process::Command;
use std::time::{Duration, Instant};

use camino::Utf8Path;
use serde::Serialize;
use serde_json::Value;

use crate::env::Env;
use crate::error::{Error, Result};
use crate::hosts::{Host, claude};
use crate::install::{self, Layout, Options, Plan, Problem, Programs};
use crate::notice::Header;
use crate::state::{self, Found, Presence};
use crate::{files, msg, platform, process, text};

#[derive(Serialize)]
pub struct Finding {
    pub subject: &'static str,
    pub ok: bool,
    pub message: String,
    pub fix: Option<String>,
}

/// What a check saw: a line of good news, or a problem.
pub type Check = Result<String, Problem>;

impl From<Error> for Problem {
    /// An error's message is its cause, then a sentence with the fix.
    fn from(error: Error) -> Self {
        let (what, fix) = error.message.rsplit_once(". ").unwrap_or((&error.message, "Correct that and try again."));
        Self::new(what, fix)
    }
}

pub fn examine(env: Env) -> Result<Vec<Finding>> {
    let programs = Programs::find(env)?;
    let mut checks = vec![("state", state(env))];
    let mut any_installed = false;
    for host in Host::ALL {
        let found = self::host(env, host, &programs).unwrap_or_else(|error| vec![Err(error.into())]);
        any_installed |= !found.is_empty();
        if found.is_empty() && host.is_found(env) {
            checks
                .push((host.name(), Ok(format!("not installed; `afkswitch install --host {}` adds it", host.name()))));
        }
        checks.extend(found.into_iter().chain(host.rivals(env).into_iter().map(Err)).map(|check| (host.name(), check)));
    }
    if !any_installed {
        checks.push(("hosts", Err(Problem::new("afkswitch is not installed in any host", "Run `afkswitch install`."))));
    }
    checks.extend(msg::checks(env).into_iter().map(|check| ("msg", check)));
    let finding = |(subject, check): (_, Check)| match check {
        Ok(message) => Finding { subject, ok: true, message, fix: None },
        Err(Problem { what, fix }) => Finding { subject, ok: false, message: what, fix: Some(fix) },
    };
    Ok(checks.into_iter().map(finding).collect())
}

fn state(env: Env) -> Check {
    let dir = env.state_dir()?;
    let path = state::file(&dir);
    let found = state::read(&dir)?;
    if let Found::Malformed(problem) = found {
        let fix = "Run `afkswitch afk` or `afkswitch back`, which keeps a copy and starts a new file.";
        return Err(Problem::new(format!("{path} is malformed: {problem}"), fix));
    }
    let existing = dir.ancestors().find(|folder| folder.exists()).unwrap_or(&dir);
    tempfile::tempfile_in(existing)
        .and_then(|mut file| file.write_all(b"\n"))
        .map_err(|cause| Error::write(&path, cause))?;
    if dir.exists() {
        state::lock(&dir)?;
    }
    Ok(found
        .state()
        .map_or(format!("none yet; {path} can be written"), |state| format!("{} in {path}", state.status())))
}

/// Nothing if afkswitch is not installed in this host.
fn host(env: Env, host: Host, programs: &Programs) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    let mut seen = Vec::new();
    for project in [false, true] {
        let options = Options { programs: programs.clone(), project, switch: true };
        let layout = match host.layout(env, &options) {
            Err(_) if project => continue,
            layout => layout?,
        };
        if !seen.contains(&layout.hooks_file().to_owned()) {
            checks.extend(installation(env, host, &layout, options)?);
            seen.push(layout.hooks_file().to_owned());
        }
    }
    if host == Host::Claude && checks.is_empty() && claude::plugin::is_installed_from_marketplace(env) {
        let on_path = |name: &str| {
            env.which(name).ok_or_else(|| {
                Problem::new(format!("the marketplace plugin needs {name} on PATH"), "Add its folder to PATH.")
            })
        };
        checks.push(
            on_path("afkswitch").and(on_path("presence-hook")).and_then(|hook| probe(host, Command::new(hook), false)),
        );
    }
    if !checks.is_empty() {
        checks.extend(host.obstacles(env)?.into_iter().map(Err));
    }
    Ok(checks)
}

fn installation(env: Env, host: Host, layout: &Layout, options: Options) -> Result<Vec<Check>> {
    let hooks: Value = match files::read_json(layout.hooks_file()) {
        Err(_) if !layout.has_folder() => Value::Null,
        hooks => hooks?.unwrap_or_default(),
    };
    let mut handlers = install::our_commands(&hooks);
    if handlers.is_empty() && !layout.has_folder() {
        return Ok(Vec::new());
    }
    handlers.sort_by(|a, b| b.1.cmp(&a.1));
    handlers.dedup_by(|a, b| a.1 == b.1);
    let commands: Vec<_> = handlers.iter().map(|(_, words)| words.clone()).collect();
    let switch = host != Host::Claude || hooks.is_null() || hooks.get("modules").is_some();
    let flags =
        [(options.project, " --project"), (!switch, " --no-switch")].map(|(on, flag)| if on { flag } else { "" });
    let reinstall = format!("Run `afkswitch install --host {}{}`.", host.name(), flags.concat());

    let run = |(handler, words): &(&Value, Vec<String>)| {
        if !platform::is_executable(Utf8Path::new(&words[0])) {
            return Err(Problem::new(format!("{} is missing or not executable", words[0]), &reinstall));
        }
        let line = handler["command"].as_str().filter(|_| handler.get("args").is_none());
        let argv = line.map_or_else(
            || words.iter().map(String::as_str).collect(),
            |line| [&platform::SHELL[..], &[line]].concat(),
        );
        let mut command = Command::new(argv[0]);
        command.args(&argv[1..]);
        probe(host, command, words[1] == "slash")
    };
    let mut plan = Plan::default();
    host.layout(env, &Options { programs: options.programs.as_installed(&commands), switch, ..options })?
        .install(&mut plan)?;
    // A cloned repository can put any command in its hook file, so that runs only if it is what we would write.
    let is_trusted = !options.project || plan.paths().all(|path| path != layout.hooks_file());
    let mut checks: Vec<Check> = handlers.iter().filter(|_| is_trusted).map(run).collect();
    if !plan.is_empty() {
        let paths: Vec<_> = plan.paths().map(Utf8Path::as_str).collect();
        checks.push(Err(Problem::new(format!("stale or missing: {}", paths.join(", ")), reinstall)));
    }
    Ok(checks)
}

/// Runs an installed command as its host would, but with no environment and a state of its own.
fn probe(host: Host, mut command: Command, is_slash: bool) -> Check {
    let name = if is_slash { "afkswitch slash" } else { "presence-hook" };
    let silent = |why: String| {
        Problem::new(format!("{name} does not answer: {why}"), "Reinstall both binaries, then run `afkswitch install`.")
    };
    let temp =
        |cause| Problem::new(format!("cannot make a scratch folder: {cause}"), "Point TMPDIR at a writable folder.");
    let scratch = tempfile::tempdir().map_err(temp)?;
    let dir = camino::absolute_utf8(scratch.path()).map_err(temp)?;
    let away = state::change(&dir, |_| Presence::Away(None))?.state;
    command
        .env_clear()
        .env("AFKSWITCH_STATE_DIR", &dir)
        .env(platform::HOME_VARIABLE, &dir)
        .env("PATH", "")
        .current_dir(&dir);
    let started = Instant::now();
    let output = process::run(&mut command, host.probes()[usize::from(is_slash)].as_bytes(), Duration::from_secs(5));
    let took = started.elapsed();
    let output = output.map_err(|cause| silent(cause.to_string()))?;
    let reply: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    if output.status.success() && holds(&reply, &Header::of(&away)) {
        return Ok(format!("{name} answers in {:.1} ms", took.as_secs_f64() * 1000.0));
    }
    Err(silent(text::one_line(
        &format!("no notice, {} {}", output.status, String::from_utf8_lossy(&output.stderr)),
        200,
    )))
}

fn holds(reply: &Value, header: &Header) -> bool {
    match reply {
        Value::String(text) => Header::find(text).as_ref() == Some(header),
        Value::Array(items) => items.iter().any(|item| holds(item, header)),
        Value::Object(fields) => fields.values().any(|field| holds(field, header)),
        _ => false,
    }
}
