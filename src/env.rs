//! The process environment, read in one place and passed in as a value.

use camino::{Utf8Path, Utf8PathBuf};

use crate::error::{Error, Result};
use crate::platform;

#[derive(Clone, Copy)]
pub struct Env {
    lookup: fn(&str) -> Option<String>,
}

impl Env {
    #[expect(clippy::disallowed_methods, reason = "this is the one place")]
    pub fn of_process() -> Self {
        Self { lookup: |name| std::env::var(name).ok() }
    }

    /// An empty variable counts as unset.
    pub fn var(&self, name: &str) -> Option<String> {
        (self.lookup)(name).filter(|value| !value.is_empty())
    }

    pub fn home(&self) -> Result<Utf8PathBuf> {
        let name = platform::HOME_VARIABLE;
        let unset = || Error::new("no_home", format!("{name} is not set. Set it to your home folder."));
        absolute(self.var(name).ok_or_else(unset)?)
    }

    /// The folder that `variable` names, or else `default` in the home folder.
    pub fn folder(&self, variable: &str, default: &str) -> Result<Utf8PathBuf> {
        self.var(variable).map_or_else(|| Ok(self.home()?.join(default)), absolute)
    }

    pub fn state_dir(&self) -> Result<Utf8PathBuf> {
        self.folder("AFKSWITCH_STATE_DIR", ".afkswitch")
    }

    pub fn cwd(&self) -> Result<Utf8PathBuf> {
        absolute(".")
    }

    /// Every file called `program` on PATH, in order. Relative entries are left out: they would let the
    /// current repository supply the program.
    pub fn on_path(&self, program: &str) -> Vec<Utf8PathBuf> {
        std::env::split_paths(&self.var("PATH").unwrap_or_default())
            .filter_map(|folder| Utf8PathBuf::from_path_buf(folder).ok())
            .filter(|folder| folder.is_absolute())
            .flat_map(|folder| platform::PROGRAM_SUFFIXES.iter().map(move |end| folder.join(format!("{program}{end}"))))
            .filter(|path| platform::is_executable(path))
            .collect()
    }

    pub fn which(&self, program: &str) -> Option<Utf8PathBuf> {
        self.on_path(program).into_iter().next()
    }
}

fn absolute(path: impl AsRef<Utf8Path>) -> Result<Utf8PathBuf> {
    let path = path.as_ref();
    camino::absolute_utf8(path).map_err(|cause| Error::read(path, cause))
}
