//! One call to Telegram's Bot API, and what its failure means. The token is in the URL, so every cause is scrubbed.

use std::time::Duration;

use serde_json::{Value, json};
use ureq::SendBody;

use super::inbox::Inbox;
use crate::msg::protocol::types::{Failure, Millis};
use crate::msg::transports::config::Config;
use crate::msg::transports::http::{self, Http};
use crate::msg::transports::token::Token;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{clock, text};

pub const TOKEN: Token = Token {
    service: "Telegram",
    variable: "TELEGRAM_BOT_TOKEN",
    shape: "as BotFather wrote it: digits, a colon and letters",
    is_one: |word| word.split(['=', ' ', '\'', '"']).filter_map(parts).any(|(_, secret)| secret.len() >= 30),
    instead: "",
};

const NEW_TOKEN: &str =
    "Send /token to BotFather, and copy its answer to TELEGRAM_BOT_TOKEN, or to where token_command reads it.";
const LONGEST_HOLD: Millis = 3_600_000;

/// The bot's public id, and the secret. Telegram's own examples put `bot` before them.
fn parts(token: &str) -> Option<(&str, &str)> {
    let (id, secret) = token.trim_start_matches("bot").split_once(':')?;
    let is_secret = !secret.is_empty() && secret.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    (id.parse::<u64>().is_ok() && is_secret).then_some((id, secret))
}

/// Telegram's Bot API, with one bot's token and inbox.
pub struct Bot {
    pub http: Http,
    pub id: String,
    secret: String,
    pub inbox: Inbox,
}

impl Bot {
    pub fn new(config: &Config) -> Result<Self> {
        let (http, token) = (Http::new(config, "https://api.telegram.org")?, TOKEN.read(config)?);
        let misshapen =
            || Error::new(ErrorCode::BadToken, "the Telegram token is not digits, a colon and letters", NEW_TOKEN);
        let (id, secret) = parts(&token).ok_or_else(misshapen)?;
        Ok(Self { http, id: id.into(), secret: secret.into(), inbox: Inbox::of(id)? })
    }

    /// Gives the answer's `result`.
    pub fn call(&self, method: &str, arguments: Value) -> Result<Value, Failure> {
        let limited = || Failure::Later("Telegram has asked us to slow down".into());
        let held = self.inbox.read().ok().and_then(|content| content.holds.get(method).copied());
        if held.is_some_and(|until| (1..=LONGEST_HOLD).contains(&(until - clock::now_millis()))) {
            return Err(limited());
        }
        let (json, long_poll) = (arguments.to_string(), arguments["timeout"].as_u64().unwrap_or(0));
        let request = self.http.agent.post(format!("{}/bot{}:{}/{method}", self.http.base, self.id, self.secret));
        let request = request.content_type("application/json").header("Content-Length", json.len());
        // Telegram waits out up to 8 s of its own rate limit before it answers a post.
        let patience = if method == "sendMessage" { 20 } else { 10 };
        let request = request.config().timeout_global(Some(Duration::from_secs(long_poll + patience))).build();
        let mut unsent = json.as_bytes();
        let mut response = request.send(SendBody::from_reader(&mut unsent)).map_err(|cause| {
            let cause = self.scrub(&cause.to_string());
            let why = format!(
                "Telegram did not answer ({cause}); check the network, the proxy and the system's certificates"
            );
            // Whatever failed, Telegram cannot have acted on a request whose body never left.
            if unsent.is_empty() { Failure::InDoubt(why) } else { Failure::Later(why) }
        })?;
        let (status, mut body) = (response.status().as_u16(), self.http.read_json(&mut response));
        match (status, body["description"].as_str()) {
            (429, _) => {
                let wait = body["parameters"]["retry_after"].as_i64().unwrap_or(5).clamp(1, LONGEST_HOLD / 1000);
                let _ = self.inbox.edit(|content, now| content.holds.insert(method.into(), now + wait * 1000));
                Err(limited())
            }
            (400..500, Some(description)) => Err(refusal(status, &self.scrub(description))),
            (300..500, None) => {
                Err(http::intercepted(status, method == "sendMessage" && self.call("getMe", json!({})).is_ok()))
            }
            _ if body["ok"] == true => Ok(body["result"].take()),
            _ => Err(Failure::InDoubt(format!("Telegram gave no usable answer (HTTP {status})"))),
        }
    }

    /// With a webhook set, posts would go out and no reply would ever come.
    pub fn check_webhook(&self) -> Result<(), Failure> {
        let info = self.call("getWebhookInfo", json!({}))?;
        if info["url"].as_str().is_none_or(str::is_empty) { Ok(()) } else { Err(webhook().into()) }
    }

    fn scrub(&self, cause: &str) -> String {
        text::one_line(&cause.replace(&self.secret, "…"), 200)
    }
}

/// The webhook's address is left out, since people put the token in that too.
fn webhook() -> Error {
    Error::new(
        ErrorCode::WebhookActive,
        "this bot has a webhook, so its messages go to another program",
        "Make a bot for afkswitch alone with BotFather's /newbot, or remove the webhook with the Bot API's deleteWebhook.",
    )
}

fn refusal(status: u16, description: &str) -> Failure {
    let error = |code, fix: &str| Error::new(code, format!("Telegram answered \"{description}\""), fix);
    let says = |words: &str| description.to_lowercase().contains(words);
    Failure::Blocked(match status {
        401 | 404 | 421 => error(ErrorCode::BadToken, &format!("The token is wrong or revoked. {NEW_TOKEN}")),
        403 if says("blocked") => {
            error(ErrorCode::BotBlocked, "Open the bot's chat in Telegram, and unblock or restart it.")
        }
        409 if says("webhook") => webhook(),
        409 => Error::new(
            ErrorCode::RivalPoller,
            "another program or machine polls this bot, and takes its replies",
            "Stop it, or make a bot for this machine alone with BotFather's /newbot.",
        ),
        _ if status == 403 || says("chat not found") => {
            error(ErrorCode::BadChannel, "This bot is not paired with `chat_id`: run `afkswitch msg setup telegram`.")
        }
        _ if says("thread not found") || says("topic_deleted") => return Failure::ThreadGone,
        _ => return Failure::Refused(error(ErrorCode::TelegramRefused, "Send it in other words.")),
    })
}
