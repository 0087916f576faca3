//! One call to Slack's Web API, and what its failure means.

use std::time::Duration;

use serde_json::Value;

use super::rate_limit::RateLimiter;
use crate::msg::protocol::types::Failure;
use crate::msg::transports::config::Config;
use crate::msg::transports::http::{self, Http};
use crate::msg::transports::token::Token;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{env, text};

pub const TOKEN: Token = Token {
    service: "Slack",
    variable: "SLACK_BOT_TOKEN",
    shape: "which starts with xoxb-",
    is_one: |word| word.contains("xoxb-") || word.contains("xoxp-"),
    instead: "If your workspace allows no apps, run `afkswitch msg setup slack-mcp`, which needs no token.",
};

const SHORT_PAUSE: Duration = Duration::from_secs(5);
const SETUP: &str = "`afkswitch msg setup slack`";

/// Slack's Web API, with our token and the machine's rate limit.
pub struct Api {
    pub http: Http,
    token: String,
    pub limiter: RateLimiter,
}

impl Api {
    pub fn new(config: &Config) -> Result<Self> {
        let http = Http::new(config, "https://slack.com/api")?;
        Ok(Self { http, token: TOKEN.read(config)?, limiter: RateLimiter::new(&env::state_dir()?) })
    }

    pub fn is_bot(&self) -> bool {
        self.token.contains("xoxb-")
    }

    /// Makes a call that only reads. If Slack asks for a short pause, this waits and tries once more, so that a read of
    /// several calls is not started again and again.
    pub fn read(&self, method: &str, form: &[(&str, &str)]) -> Result<Value, Failure> {
        let answer = self.call(method, form);
        match self.limiter.hold_left(method) {
            Some(pause) if answer.is_err() && pause <= SHORT_PAUSE => {
                std::thread::sleep(pause);
                self.call(method, form)
            }
            _ => answer,
        }
    }

    /// The arguments always go as a form, because Slack refuses JSON for its reading methods.
    pub fn call(&self, method: &str, form: &[(&str, &str)]) -> Result<Value, Failure> {
        let limited = || Failure::Later("Slack has asked us to slow down".into());
        if self.limiter.hold_left(method).is_some() {
            return Err(limited());
        }
        let unanswered = |cause: ureq::Error| {
            let why =
                format!("Slack did not answer ({cause}); check the network, the proxy and the system's certificates");
            if http::never_left(&cause) { Failure::Later(why) } else { Failure::InDoubt(why) }
        };
        let request = self
            .http
            .agent
            .post(format!("{}/{method}", self.http.base))
            .header("Authorization", format!("Bearer {}", self.token));
        let mut response = request.send_form(form.iter().copied()).map_err(unanswered)?;
        let retry_after = response.headers().get("retry-after").and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        let status = response.status();
        let body = self.http.read_json(&mut response);
        match body["error"].as_str() {
            code if status == 429 || matches!(code, Some("ratelimited" | "rate_limited")) => {
                self.limiter.hold(method, retry_after.unwrap_or(5));
                Err(limited())
            }
            Some(code) if !status.is_server_error() => {
                Err(refusal(&text::one_line(&code.replace(&self.token, ""), 60), &body))
            }
            _ if body["ok"] == true => Ok(body),
            _ if status.is_client_error() => Err(http::intercepted(
                status.as_u16(),
                method == "chat.postMessage" && self.call("auth.test", &[]).is_ok(),
            )),
            _ => Err(Failure::InDoubt(format!("Slack gave no usable answer (HTTP {})", status.as_u16()))),
        }
    }
}

fn refusal(code: &str, body: &Value) -> Failure {
    let error = |name, fix: &str| Error::new(name, format!("Slack answered {code}"), fix);
    Failure::Blocked(match code {
        "internal_error" | "fatal_error" | "service_unavailable" | "request_timeout" => {
            return Failure::InDoubt(format!("Slack answered {code}"));
        }
        // Both pass once the workspace has moved into its organization.
        "team_added_to_org" | "org_login_required" => return Failure::Later(format!("Slack answered {code}")),
        "thread_not_found" | "message_not_found" | "cannot_reply_to_message" => return Failure::ThreadGone,
        _ if code.contains("metadata") => {
            return Failure::Refused(error(ErrorCode::SlackRefused, "Check the app's settings."));
        }
        "no_text" | "msg_too_long" => {
            return Failure::Refused(error(ErrorCode::InvalidText, "Send it in other words."));
        }
        "not_authed"
        | "invalid_auth"
        | "token_revoked"
        | "token_expired"
        | "account_inactive"
        | "not_allowed_token_type" => error(
            ErrorCode::BadToken,
            "Copy the Bot User OAuth Token from your app's OAuth & Permissions page to SLACK_BOT_TOKEN, or to where token_command reads it.",
        ),
        "missing_scope" => {
            let needed = text::one_line(body["needed"].as_str().unwrap_or("chat:write, im:write and im:history"), 100);
            error(
                ErrorCode::MissingScope,
                &format!("Add {needed} on your app's OAuth & Permissions page, then reinstall the app."),
            )
        }
        "channel_not_found" | "not_in_channel" | "is_archived" => error(
            ErrorCode::BadChannel,
            &format!("This token cannot use `channel_id`: run {SETUP}, which opens the bot's own DM."),
        ),
        "user_not_found" | "user_disabled" => {
            error(ErrorCode::BadUser, &format!("Give {SETUP} your own member ID with --user-id."))
        }
        "messages_tab_disabled" => {
            error(ErrorCode::SlackRefused, "Turn on the Messages tab on your app's App Home page.")
        }
        _ => error(ErrorCode::SlackRefused, &format!("Check the app's settings, then run {SETUP}.")),
    })
}
