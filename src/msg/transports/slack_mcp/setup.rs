//! This transport's step of `msg setup`. It cannot post a test, so it says what to expect.

use clap::Arg;
use serde_json::Value;

use crate::msg::transports::config::Config;
use crate::msg::transports::interface::{self, SetupPrompt};
use crate::msg::transports::slack::{ids, setup};
use crate::sys::error::Result;

pub fn flags() -> Vec<Arg> {
    vec![setup::user_flag()]
}

pub fn set_up(config: &mut Config, prompt: &SetupPrompt) -> Result<()> {
    let is_known = config.value("channel_id").or(config.value("user_id")).is_some();
    let typed = match prompt.flag("user-id") {
        None if !is_known => Some(interface::ask(setup::WHO, "--user-id")?),
        typed => typed.map(Into::into),
    };
    if let Some(user) = typed.as_deref().map(setup::typed_user_id).transpose()? {
        // That DM was somebody else's.
        let is_dm = config.value("channel_id").and_then(Value::as_str).and_then(|id| ids::id(id.trim(), "D")).is_some();
        if is_dm && config.optional("user_id", ids::USER, ids::user).is_ok_and(|old| old.is_some_and(|old| old != user))
        {
            config.set("channel_id", Value::Null);
        }
        config.set("user_id", user);
    }
    (prompt.say)(include_str!("../../../../manifests/slack/mcp.txt"));
    Ok(())
}
