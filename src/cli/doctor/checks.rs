//! Finds what is broken, because a hook that fails is silent by design.

use std::io::Write;
use std::time::{Duration, Instant};

use camino::Utf8Path;
use serde::Serialize;
use serde_json::Value;

use crate::host_api::setup::Probe;
use crate::hosts::installed::{self, Site};
use crate::install::plan::Plan;
use crate::install::programs::Programs;
use crate::presence::change;
use crate::presence::notice::Header;
use crate::presence::state::{self, Found, Presence};
use crate::sys::error::{Error, Result};
use crate::sys::{env, platform, process, text};
use crate::{hosts, msg};

const START: &str = r#"{"hook_event_name":"SessionStart","source":"startup"}"#;

/// One line of the report, with the fix if something is broken.
#[derive(Serialize)]
pub struct Finding {
    pub subject: &'static str,
    pub ok: bool,
    pub message: String,
    pub fix: Option<String>,
}

/// What a check saw: a line of good news, or a problem.
type Check = Result<String>;

pub fn examine(tries_phone: bool) -> Result<Vec<Finding>> {
    let programs = Programs::find()?;
    let mut checks = vec![("state", state())];
    let sites = installed::sites(&programs)?;
    for &host in hosts::ALL {
        let own: Vec<_> = sites.iter().filter(|site| site.host == host).collect();
        let mut found: Vec<_> =
            own.iter().flat_map(|site| installation(site).unwrap_or_else(|error| vec![Err(error)])).collect();
        if !own.is_empty() {
            for obstacle in host.setup.obstacles().unwrap_or_else(|error| vec![error]).into_iter().map(Err) {
                if !found.contains(&obstacle) {
                    found.push(obstacle);
                }
            }
        } else if host.setup.is_found() {
            found.push(Ok(format!("found; `afkswitch install --host {}` adds afkswitch to it", host.name())));
        }
        found.extend(host.setup.rivals().into_iter().map(Err));
        checks.extend(found.into_iter().map(|check| (host.name(), check)));
    }
    if sites.is_empty() {
        let fix = "Run `afkswitch install`. If it does not find your host, name that with `--host`.";
        checks.push(("hosts", Err(Error::broken("afkswitch is not installed in any host", fix))));
    }
    checks.extend(msg::checks(tries_phone).into_iter().map(|check| ("msg", check)));
    checks.extend(installed::messaging_gaps().into_iter().map(|gap| ("msg", Err(gap))));
    let finding = |(subject, check): (_, Check)| match check {
        Ok(message) => Finding { subject, ok: true, message, fix: None },
        Err(Error { what, fix, .. }) => Finding { subject, ok: false, message: what, fix: Some(fix) },
    };
    Ok(checks.into_iter().map(finding).collect())
}

fn state() -> Check {
    let dir = env::state_dir()?;
    let path = state::file(&dir);
    let found = state::read(&dir)?;
    if let Found::Malformed(problem) = found {
        let fix = "Run `afkswitch afk` or `afkswitch back`, which keeps a copy and starts a new file.";
        return Err(Error::broken(format!("{path} is malformed: {problem}"), fix));
    }
    let existing = dir.ancestors().find(|folder| folder.exists()).unwrap_or(&dir);
    tempfile::tempfile_in(existing)
        .and_then(|mut file| file.write_all(b"\n"))
        .map_err(|cause| Error::write(&path, cause))?;
    if dir.exists() {
        change::lock(&dir)?;
    }
    Ok(found
        .state()
        .map_or(format!("none yet; {path} can be written"), |state| format!("{} in {path}", state.status())))
}

fn installation(site: &Site) -> Result<Vec<Check>> {
    let (host, project) = (site.host, site.options.project);
    // Hooks that messaging lacks are a finding of their own.
    let options = site.options_without_gaps();
    let layout = host.setup.layout(&options)?;
    let reinstall =
        format!("Run `afkswitch install --host {}{}`.", host.name(), if project { " --project" } else { "" });
    let run = |probe: &Probe| {
        if !platform::is_executable(&probe.program) {
            return Err(Error::broken(format!("{} is missing or not executable", probe.program), &reinstall));
        }
        answers(probe)
    };
    let mut plan = Plan::default();
    layout.install(&mut plan)?;
    // A cloned repository can put any command in its hook file, so that runs only if it is what we would write.
    let is_trusted = !project || plan.paths().all(|path| path != layout.hooks_file);
    let mut checks: Vec<Check> = host.setup.probes(&layout)?.iter().filter(|_| is_trusted).map(run).collect();
    if checks.is_empty() && !project && host.setup.is_from_marketplace() {
        checks.push(marketplace());
    }
    if options.decline_dialogs {
        checks.push(Ok(
            "dialogs are declined while you are away; `afkswitch install --no-decline-dialogs` ends that".into()
        ));
    }
    if !plan.is_empty() {
        let paths: Vec<_> = plan.paths().map(Utf8Path::as_str).collect();
        checks.push(Err(Error::broken(format!("stale, edited or missing: {}", paths.join(", ")), reinstall)));
    }
    Ok(checks)
}

fn marketplace() -> Check {
    let on_path = |name: &str| {
        env::which(name).ok_or_else(|| {
            Error::broken(format!("the marketplace plugin needs {name} on PATH"), "Add its folder to PATH.")
        })
    };
    let hook = on_path("afkswitch").and(on_path("presence-hook"))?;
    answers(&Probe { argv: vec![hook.to_string()], program: hook, payload: START, is_slash: false })
}

/// Runs an installed command as its host would, but with only the system's own variables and a state of its own.
fn answers(probe: &Probe) -> Check {
    let name = if probe.is_slash { "afkswitch slash" } else { "presence-hook" };
    let silent = |why: String| {
        Error::broken(
            format!("{name} does not answer: {why}"),
            "Reinstall both binaries, then run `afkswitch install`.",
        )
    };
    let temp =
        |cause| Error::broken(format!("cannot make a scratch folder: {cause}"), "Point TMPDIR at a writable folder.");
    let scratch = tempfile::tempdir().map_err(temp)?;
    let dir = camino::absolute_utf8(scratch.path()).map_err(temp)?;
    let away = change::save(&dir, |_| Presence::Away(None))?.state;
    let mut command = process::command(&probe.argv[0]);
    platform::add_hook_arguments(&mut command, &probe.argv[1..]);
    command
        .env_clear()
        .envs(platform::SYSTEM_VARIABLES.iter().filter_map(|name| Some((name, env::var(name)?))))
        .env("AFKSWITCH_STATE_DIR", &dir)
        .env(platform::HOME_VARIABLE, &dir)
        .env("PATH", "")
        .current_dir(&dir);
    let started = Instant::now();
    // PowerShell can take many seconds to start on a busy machine, and that is no fault of the hook's.
    let output = process::run(&mut command, probe.payload.as_bytes(), Duration::from_secs(30));
    let took = started.elapsed();
    let output = output.map_err(|cause| silent(cause.to_string()))?;
    let reply: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    // In some hosts, `slash` reaches the human by its exit status.
    if (output.status.success() || probe.is_slash) && holds(&reply, &Header::of(&away)) {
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
