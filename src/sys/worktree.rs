//! The git worktree around a folder, read from its files so that labelling ten sessions starts no process.

use camino::{Utf8Path, Utf8PathBuf};

use crate::sys::{files, text};

/// The checkout that a session works in, which names the session to the human.
#[derive(Clone)]
pub struct Worktree {
    /// It has one spelling, so two roots can be compared. It is the folder itself when it is in no repository.
    pub root: Utf8PathBuf,
    pub branch: Option<String>,
}

impl Worktree {
    pub fn around(folder: &Utf8Path) -> Self {
        let folder = files::canonical(folder);
        match folder.ancestors().find(|root| root.join(".git").exists()) {
            Some(root) => Self { root: root.to_owned(), branch: branch(root) },
            None => Self { root: folder, branch: None },
        }
    }

    pub fn name(&self) -> &str {
        self.root.file_name().unwrap_or(self.root.as_str())
    }

    /// "api (fix-login)".
    pub fn label(&self) -> String {
        let branch = self.branch.as_ref().map(|branch| format!(" ({})", text::one_line(branch, 40)));
        text::one_line(self.name(), 40) + &branch.unwrap_or_default()
    }
}

fn branch(root: &Utf8Path) -> Option<String> {
    let line =
        |path: &Utf8Path| Some(String::from_utf8(files::read_at_most(path, 4096).ok()??).ok()?.trim().to_owned());
    // In a linked worktree, `.git` is a file that points to the real folder.
    let git = line(&root.join(".git")).and_then(|link| Some(root.join(link.strip_prefix("gitdir: ")?)));
    let head = line(&git.unwrap_or_else(|| root.join(".git")).join("HEAD"))?;
    let commit = || head.get(..7).filter(|hash| hash.bytes().all(|digit| digit.is_ascii_hexdigit()));
    head.strip_prefix("ref: refs/heads/").or_else(commit).map(str::to_owned)
}
