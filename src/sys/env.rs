//! The process environment, read in one place. Tests run the real programs, each in an environment of its own.

use camino::{Utf8Path, Utf8PathBuf};

use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{files, platform};

/// An empty variable counts as unset.
#[expect(clippy::disallowed_methods, reason = "this is the one place")]
pub fn var(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn home() -> Result<Utf8PathBuf> {
    let name = platform::HOME_VARIABLE;
    let unset = || Error::new(ErrorCode::NoHome, format!("{name} is not set"), "Set it to your home folder.");
    absolute(var(name).ok_or_else(unset)?)
}

/// The folder that `variable` names, or else `default` in the home folder.
pub fn folder(variable: &str, default: &str) -> Result<Utf8PathBuf> {
    var(variable).map_or_else(|| absolute(home()?.join(default)), absolute)
}

pub fn state_dir() -> Result<Utf8PathBuf> {
    folder("AFKSWITCH_STATE_DIR", ".afkswitch")
}

/// The current folder, in its one spelling.
pub fn cwd() -> Result<Utf8PathBuf> {
    Ok(files::canonical(&absolute(".")?))
}

/// Every file called `program` on PATH, in order. Relative entries are left out: they would let the
/// current repository supply the program.
pub fn on_path(program: &str) -> Vec<Utf8PathBuf> {
    std::env::split_paths(&var("PATH").unwrap_or_default())
        .filter_map(|folder| Utf8PathBuf::from_path_buf(folder).ok())
        .filter(|folder| folder.is_absolute())
        .flat_map(|folder| platform::PROGRAM_SUFFIXES.iter().map(move |end| folder.join(format!("{program}{end}"))))
        .filter(|path| platform::is_executable(path))
        .collect()
}

pub fn which(program: &str) -> Option<Utf8PathBuf> {
    on_path(program).into_iter().next()
}

fn absolute(path: impl AsRef<Utf8Path>) -> Result<Utf8PathBuf> {
    let path = path.as_ref();
    camino::absolute_utf8(path).map_err(|cause| Error::read(path, cause))
}
