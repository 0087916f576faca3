//! What iMessage needs of the Mac and of its config, and its step of `msg setup`.

use camino::Utf8PathBuf;
use clap::{Arg, ArgAction};

use crate::msg::transports::config::Config;
use crate::msg::transports::interface::{self, SetupPrompt, flag};
use crate::sys::env;
use crate::sys::error::{Error, ErrorCode, Result};

pub const HANDLE: &str = "a phone number with its country code, such as +15550100123, or an e-mail address";

pub fn flags() -> Vec<Arg> {
    let other = "iMessage: another of your addresses, under which Messages may file your replies; may be repeated";
    vec![
        flag("handle", "HANDLE", "iMessage: your phone number or Apple ID"),
        flag("other-handle", "HANDLE", other).action(ArgAction::Append),
        flag("service", "SERVICE", "iMessage: iMessage or SMS")
            .value_parser(|typed: &str| service(typed).map(String::from).ok_or("use iMessage or SMS")),
    ]
}

pub fn set_up(config: &mut Config, prompt: &SetupPrompt) -> Result<()> {
    osascript()?;
    let checked = |typed: &str| {
        handle(typed).ok_or_else(|| Error::new(ErrorCode::Usage, "that is no handle", format!("Give {HANDLE}.")))
    };
    match (prompt.flag("handle"), config.value("handle")) {
        (Some(typed), _) => config.set("handle", checked(typed)?),
        (None, None) => {
            let typed = interface::ask("Your phone number with its country code, or your Apple ID:", "--handle")?;
            config.set("handle", checked(&typed)?);
        }
        (None, Some(_)) => {}
    }
    if let Some(others) = prompt.flags.get_many::<String>("other-handle") {
        config.set("other_handles", others.map(|other| checked(other)).collect::<Result<Vec<_>>>()?);
    }
    if let Some(service) = prompt.flag("service").or(config.value("service").is_none().then_some("iMessage")) {
        config.set("service", service);
    }
    (prompt.say)("If macOS asks whether this app may control Messages, allow it.");
    (prompt.say)("Check that the test makes your phone ring: a message to your own Apple ID may arrive silently.");
    Ok(())
}

pub fn osascript() -> Result<Utf8PathBuf> {
    env::which("osascript").ok_or_else(|| {
        Error::new(
            ErrorCode::NotAMac,
            "iMessage needs a Mac, and there is no `osascript` on PATH",
            "Use Slack: `afkswitch msg setup slack`.",
        )
    })
}

/// A handle as chat.db spells it.
pub fn handle(typed: &str) -> Option<String> {
    let typed = typed.trim();
    if typed.split_once('@').is_some_and(|(name, domain)| !name.is_empty() && domain.contains('.')) {
        return (!typed.contains(|c: char| c.is_whitespace() || c.is_control())).then(|| typed.to_lowercase());
    }
    // Contacts wraps a copied number in marks of direction, and uses its own hyphens.
    let is_filler = |c: char| {
        c.is_whitespace() || "()-.".contains(c) || matches!(c, '\u{200e}'..='\u{2015}' | '\u{202a}'..='\u{202e}')
    };
    let number = typed.replace(is_filler, "");
    let digits = number.strip_prefix('+')?;
    ((7..=15).contains(&digits.len()) && digits.bytes().all(|digit| digit.is_ascii_digit())).then_some(number)
}

pub fn service(typed: &str) -> Option<&'static str> {
    ["iMessage", "SMS"].into_iter().find(|service| service.eq_ignore_ascii_case(typed.trim()))
}
