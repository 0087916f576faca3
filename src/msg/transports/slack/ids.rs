//! Slack's IDs and host names, as people type them.

pub const USER: &str = "your member ID, such as U012AB3CD";
pub const CHANNEL: &str = "a conversation ID, such as D012AB3CD";

pub fn user(typed: &str) -> Option<String> {
    id(typed.trim_start_matches('@'), "UW")
}

/// A name such as "@will" or "Deploys" starts like an ID. But an ID has a digit second, or else nine capitals and digits.
pub fn id(typed: &str, initials: &str) -> Option<String> {
    let id = typed.to_ascii_uppercase();
    let is_no_name = id.as_bytes().get(1)?.is_ascii_digit() || (id == typed && id.len() >= 9);
    (is_no_name && id.starts_with(|c| initials.contains(c)) && id.bytes().all(|byte| byte.is_ascii_alphanumeric()))
        .then_some(id)
}

pub fn host(typed: &str) -> Option<String> {
    let typed = typed.to_ascii_lowercase();
    let host = typed.trim_start_matches("https://").trim_start_matches("http://").split('/').next()?;
    let is_host = !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
    is_host.then(|| if host.contains('.') { host.into() } else { format!("{host}.slack.com") })
}
