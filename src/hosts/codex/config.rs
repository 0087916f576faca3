//! Codex's layers of configuration, and what in them keeps our hooks or commands from running.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::install::mcp_server::read_toml;
use crate::sys::error::{Error, Result};
use crate::sys::worktree::Worktree;
use crate::sys::{env, files};

/// The configuration files of a session that starts in the current folder. A later file wins.
pub struct ConfigStack(Vec<(Utf8PathBuf, Value)>);

impl ConfigStack {
    pub fn read(home: &Utf8Path) -> Result<Self> {
        let system: Utf8PathBuf = match env::var("ProgramData").filter(|_| cfg!(windows)) {
            Some(data) => format!(r"{data}\OpenAI\Codex").into(),
            None => "/etc/codex".into(),
        };
        let user = home.join("config.toml");
        let project = trusted_folders(&read_toml(&user)?)?
            .into_iter()
            .rev()
            .map(|folder| folder.join(".codex").join("config.toml"));
        let managed = ["managed_config.toml", "requirements.toml"].map(|name| system.join(name));
        let paths = [system.join("config.toml"), user].into_iter().chain(project).chain(managed);
        paths.map(|path| read_toml(&path).map(|config| (path, config))).collect::<Result<_>>().map(Self)
    }

    /// The file that turns a setting off, or `Some(None)` if one turns it on.
    fn turned_off(&self, pointer: &str) -> Option<Option<&Utf8Path>> {
        self.0
            .iter()
            .rev()
            .find_map(|(path, config)| Some((config.pointer(pointer)? == false).then_some(path.as_path())))
    }

    pub fn obstacles(&self) -> Vec<Error> {
        let mut found = Vec::new();
        // The older name counts only where no layer has the newer.
        let feature =
            ["hooks", "codex_hooks"].iter().find_map(|key| Some((key, self.turned_off(&format!("/features/{key}"))?)));
        if let Some((key, Some(path))) = feature {
            found.push(Error::broken(
                format!("{path} turns all hooks off"),
                format!("Remove `{key} = false` from its [features]."),
            ));
        }
        if let Some((path, _)) =
            self.0.last().filter(|(_, requirements)| requirements["allow_managed_hooks_only"] == true)
        {
            let what = format!("`allow_managed_hooks_only` in {path} keeps our hooks from running");
            found.push(Error::broken(what, "Ask your administrator to allow afkswitch."));
        }
        found
    }

    /// A login shell may set PATH afresh, whatever Codex itself was started with.
    #[cfg(unix)]
    pub fn path_obstacle(&self) -> Option<Error> {
        use crate::sys::{platform, process};

        let shell = platform::login_shell().filter(|_| self.turned_off("/allow_login_shell").flatten().is_none())?;
        // Codex reads these two shells' interactive files as well, and uses `sh` in place of one that it does not know.
        let (shell, rc) = match shell.file_name() {
            Some("bash") => (shell.as_str(), "~/.bashrc"),
            Some("zsh") => (shell.as_str(), "\"${ZDOTDIR:-$HOME}/.zshrc\""),
            _ => ("/bin/sh", "/dev/null"),
        };
        let script = format!("[ -r {rc} ] && . {rc}; command -v afkswitch");
        let limit = std::time::Duration::from_secs(10);
        let what = match process::run(std::process::Command::new(shell).args(["-lc", &script]), b"", limit) {
            Ok(output) if output.status.success() => return None,
            Ok(_) => {
                format!("agents run `afkswitch msg` in a login shell, and afkswitch is not on the PATH of `{shell} -l`")
            }
            Err(cause) => format!("cannot tell whether `{shell} -l` finds afkswitch: {cause}"),
        };
        Some(Error::broken(what, "Add its folder to PATH in that shell's profile."))
    }
}

/// The current folder and those above it in its repository, if the user trusts that project.
fn trusted_folders(user: &Value) -> Result<Vec<Utf8PathBuf>> {
    let cwd = env::cwd()?;
    let root = Worktree::around(&cwd).root;
    let folders: Vec<Utf8PathBuf> =
        cwd.ancestors().take_while(|folder| folder.starts_with(&root)).map(Into::into).collect();
    // A linked worktree has the trust of the repository that its `.git` file names.
    let link =
        String::from_utf8_lossy(&files::read(&root.join(".git")).ok().flatten().unwrap_or_default()).into_owned();
    let main = link.strip_prefix("gitdir: ").and_then(|link| link.rsplit_once("/.git/")).map(|(main, _)| main);
    let level = folders
        .iter()
        .map(|folder| folder.as_str())
        .chain(main)
        .find_map(|folder| user["projects"][folder]["trust_level"].as_str());
    Ok(if level == Some("trusted") { folders } else { Vec::new() })
}
