//! A token, from a command or from the environment. It is never stored, and no error holds it or its command's output.

use std::time::Duration;

use clap::Arg;

use super::config::Config;
use super::interface::{self, SetupPrompt};
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{env, files, platform, process};

/// Where one service's token comes from, and what it looks like.
pub struct Token {
    pub service: &'static str,
    pub variable: &'static str,
    /// Completes "It must give one word,".
    pub shape: &'static str,
    /// Whether this word looks like one.
    pub is_one: fn(&str) -> bool,
    /// What else to do when there is none: nothing, or whole sentences.
    pub instead: &'static str,
}

pub fn flag() -> Arg {
    let help = "A command that prints the token, used instead of its variable. It runs without a shell";
    interface::flag("token-command", "COMMAND", help)
}

impl Token {
    /// Takes `--token-command`, and says whether there is any source for a token.
    pub fn set_up(&self, config: &mut Config, prompt: &SetupPrompt) -> Result<bool> {
        if let Some(line) = prompt.flag("token-command") {
            let argv = platform::shell_words(line);
            if argv.is_empty() || argv.iter().any(|word| (self.is_one)(word)) {
                let what = "--token-command must be a command, and is stored, so it must not hold the token";
                return Err(Error::new(
                    ErrorCode::Usage,
                    what,
                    format!("Try 'pass show {}'.", self.service.to_lowercase()),
                ));
            }
            config.set("token_command", argv);
        }
        Ok(config.value("token_command").is_some() || env::var(self.variable).is_some())
    }

    pub fn read(&self, config: &Config) -> Result<String> {
        let argv = config.list("token_command", r#"a list of words, such as ["pass", "show", "afkswitch"]"#)?;
        let missing = |what: String, fix: &str| Error::new(ErrorCode::NoToken, what, fix);
        let (source, token) = match argv.split_first() {
            None => {
                let fix = format!("Set {}, or `token_command` in {}. {}", self.variable, config.path, self.instead);
                let unset = || missing(format!("there is no {} token", self.service), fix.trim_end());
                (self.variable.into(), env::var(self.variable).ok_or_else(unset)?)
            }
            Some((program, arguments)) => {
                let source = format!("`token_command` in {}", config.path);
                let failed = |why: String| missing(format!("{source} failed: {why}"), "Run it by hand to see why.");
                // The command runs in the home folder, so that a repository cannot supply the program.
                let mut command = process::command(program);
                let output =
                    process::run(command.args(arguments).current_dir(env::home()?), b"", Duration::from_secs(20));
                let output = output.map_err(|cause| failed(cause.to_string()))?;
                if !output.status.success() {
                    return Err(failed(output.status.to_string()));
                }
                (source, String::from_utf8_lossy(files::without_bom(&output.stdout)).into_owned())
            }
        };
        let token = token.trim().lines().next().unwrap_or_default().trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let fix = format!("It must give one word, {}.", self.shape);
            return Err(missing(format!("{source} does not give a token"), &fix));
        }
        Ok(token.into())
    }
}
