//! Where the two binaries are, spelled so that the path outlives an upgrade.

use std::env::consts::EXE_SUFFIX;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::shell::Shell;
use crate::sys::env;
use crate::sys::error::{Error, ErrorCode, Result};

/// The absolute paths of our two programs, as they are written into a host's hooks.
#[derive(Clone)]
pub struct Programs {
    pub afkswitch: Utf8PathBuf,
    pub hook: Utf8PathBuf,
}

impl Programs {
    /// A package manager keeps a symlink on PATH and moves the file behind it, so the link is the better path.
    pub fn find() -> Result<Self> {
        let real = std::env::current_exe().and_then(camino::absolute_utf8);
        let real = real.map_err(|cause| {
            Error::new(
                ErrorCode::NoBinary,
                format!("cannot tell where afkswitch is: {cause}"),
                "Run it by its full path.",
            )
        })?;
        let invoked = std::env::args_os().next().and_then(|path| camino::absolute_utf8(path).ok());
        let afkswitch = spelling_of(&real, env::on_path("afkswitch").into_iter().chain(invoked));
        let beside = |path: &Utf8Path| path.with_file_name(format!("presence-hook{EXE_SUFFIX}"));
        let candidates = [beside(&afkswitch)].into_iter().chain(env::on_path("presence-hook"));
        let hook = spelling_of(&beside(&real.canonicalize_utf8().unwrap_or(real)), candidates);
        Ok(Self { afkswitch, hook })
    }

    /// The same two files, spelled as an earlier install did.
    pub fn as_installed(&self, installed: &[Utf8PathBuf]) -> Self {
        let installed = || installed.iter().cloned();
        // A host's hooks may name only presence-hook, and its skills the afkswitch beside that.
        let beside = installed().map(|path| path.with_file_name(format!("afkswitch{EXE_SUFFIX}")));
        Self {
            afkswitch: spelling_of(&self.afkswitch, installed().chain(beside)),
            hook: spelling_of(&self.hook, installed()),
        }
    }

    /// A hook file from hooks/, with each bare program name replaced by its path.
    pub fn fill(&self, template: &str) -> Value {
        self.fill_all(&[template], Shell::System)
    }

    /// Several such files as one.
    pub fn fill_all(&self, templates: &[&str], shell: Shell) -> Value {
        let mut hooks = Value::Null;
        for template in templates {
            join(&mut hooks, serde_json::from_str(template).expect("the embedded hook files are JSON"));
        }
        self.fill_in(&mut hooks, shell);
        hooks
    }

    fn fill_in(&self, value: &mut Value, shell: Shell) {
        let path = |name: &str| if name == "afkswitch" { self.afkswitch.as_str() } else { self.hook.as_str() };
        let key = if value.get("exec").is_some() { "exec" } else { "command" };
        if let Some(command) = value[key].as_str() {
            value[key] = match command.split_once(' ') {
                Some((name, arguments)) => format!("{} {arguments}", shell.program(path(name))).into(),
                // Exec form: no shell, so no quotes.
                None => path(command).into(),
            };
        }
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill_in(item, shell)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.fill_in(field, shell)),
            _ => {}
        }
    }
}

fn join(hooks: &mut Value, more: Value) {
    match (hooks, more) {
        (hooks @ Value::Object(_), Value::Object(more)) => {
            more.into_iter().for_each(|(key, more)| join(&mut hooks[key], more))
        }
        (Value::Array(entries), Value::Array(more)) => entries.extend(more),
        (hooks, more) => *hooks = more,
    }
}

/// The first candidate that is the same file as `path`, or else `path`.
fn spelling_of(path: &Utf8Path, mut candidates: impl Iterator<Item = Utf8PathBuf>) -> Utf8PathBuf {
    let same = path
        .canonicalize()
        .ok()
        .and_then(|real| candidates.find(|other| other.canonicalize().is_ok_and(|other| other == real)));
    same.unwrap_or_else(|| path.to_owned())
}
