//! The shells in which hosts run a hook that is given as one string.

use crate::sys::{platform, powershell};

/// Decides how the path of one of our programs is quoted in a hook.
#[derive(Clone, Copy)]
pub enum Shell {
    /// `sh`, or `cmd` on Windows.
    System,
    PowerShell,
}

impl Shell {
    /// A program's path as the start of a command.
    pub fn program(self, path: &str) -> String {
        match self {
            Self::System => platform::shell_word(path),
            Self::PowerShell if path.chars().all(|c| c.is_alphanumeric() || r"\/:._-".contains(c)) => path.into(),
            // Without `&`, a quoted path is only a string.
            Self::PowerShell => format!("& {}", powershell::quote(path)),
        }
    }

    pub fn argv(self, line: &str) -> Vec<String> {
        let shell: &[&str] = match self {
            Self::System => &platform::SHELL,
            Self::PowerShell => &["powershell", "-NoProfile", "-Command"],
        };
        shell.iter().chain([&line]).map(|&word| word.into()).collect()
    }
}

/// The words of a command that was written for either shell.
pub fn words(line: &str) -> Vec<String> {
    let Some((path, arguments)) = line.strip_prefix("& '").and_then(|rest| rest.rsplit_once("' ")) else {
        return platform::shell_words(line);
    };
    [powershell::unescape(path)].into_iter().chain(platform::shell_words(arguments)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn powershell_calls_a_quoted_path_and_expands_nothing_in_it() {
        assert_eq!(Shell::PowerShell.program(r"C:\bin\presence-hook.exe"), r"C:\bin\presence-hook.exe");
        let cases = [
            (r"C:\Program Files (x86)\a.exe", r"& 'C:\Program Files (x86)\a.exe'"),
            (r"C:\it's $HOME `n\a.exe", r"& 'C:\it''s $HOME `n\a.exe'"),
            (r"C:\Jo’s' \a.exe", r"& 'C:\Jo’’s'' \a.exe'"),
        ];
        for (path, written) in cases {
            assert_eq!(Shell::PowerShell.program(path), written);
            assert_eq!(words(&format!("{written} --host x")), [path, "--host", "x"]);
        }
    }
}
