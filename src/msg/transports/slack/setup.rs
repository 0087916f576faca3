//! Slack's step of `msg setup`.

use clap::Arg;
use serde_json::Value;

use super::api::{Api, TOKEN};
use super::ids;
use crate::msg::transports::config::Config;
use crate::msg::transports::interface::{self, SetupPrompt};
use crate::msg::transports::token;
use crate::sys::error::{Error, ErrorCode, Result};

pub const WHO: &str = "Your Slack member ID (your profile > ⋮ > Copy member ID):";

pub fn flags() -> Vec<Arg> {
    vec![user_flag(), token::flag()]
}

pub fn user_flag() -> Arg {
    interface::flag("user-id", "ID", "Slack: your member ID, from your profile's \"Copy member ID\"")
}

/// Checks the token, asks for the member ID if the config has none, and opens the DM.
pub fn set_up(config: &mut Config, prompt: &SetupPrompt) -> Result<()> {
    if let Some(typed) = prompt.flag("user-id") {
        config.set("user_id", typed_user_id(typed)?);
    }
    if !TOKEN.set_up(config, prompt)? {
        let steps = include_str!("../../../../manifests/slack/steps.txt");
        (prompt.say)(&steps.replace("{manifest}", include_str!("../../../../manifests/slack/app.yaml")));
    }
    let api = Api::new(config)?;
    let identity = api.call("auth.test", &[])?;
    let user = match (config.optional("user_id", ids::USER, ids::user)?, identity["user_id"].as_str()) {
        (Some(user), _) => user,
        (None, Some(own)) if !api.is_bot() => own.into(),
        (None, _) => typed_user_id(&interface::ask(WHO, "--user-id")?)?,
    };
    if api.is_bot() && identity["user_id"] == *user {
        return Err(Error::new(ErrorCode::BadUser, format!("{user} is the bot's ID"), "Give your own with --user-id."));
    }
    // A channel is the human's own choice. A DM may be wickdninja/afk's, which a bot cannot use.
    let chosen = config.value("channel_id").and_then(Value::as_str).and_then(|typed| ids::id(typed.trim(), "CG"));
    let channel = match chosen {
        Some(channel) => channel.into(),
        None => api.call("conversations.open", &[("users", &user)])?["channel"]["id"].take(),
    };
    config.set("user_id", user);
    config.set("channel_id", channel);
    if let Some(host) = identity["url"].as_str().and_then(ids::host) {
        config.set("workspace_host", host);
    }
    (prompt.say)(if api.is_bot() {
        "The bot token works. By default, Slack waits up to ten minutes after you leave your desk before it notifies \
         your phone. In its notification settings, choose \"Immediately, even if I'm active\" for mobile, and check that \
         your notification schedule covers the hours when you are away."
    } else {
        "The user token works, but Slack does not notify you of your own posts. Only a bot token makes the phone ring."
    });
    Ok(())
}

pub fn typed_user_id(typed: &str) -> Result<String> {
    let fix = format!("Give {}, from your Slack profile.", ids::USER);
    ids::user(typed.trim()).ok_or_else(|| Error::new(ErrorCode::BadUser, "that is no member ID", fix))
}
