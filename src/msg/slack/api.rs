//! One call to Slack's Web API, and what its failure means. This is all the network code there is.

use std::process::Command;
use std::time::Duration;

use serde_json::Value;
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use super::pace::Pace;
use crate::msg::config::Config;
use crate::msg::transport::Failure;
use crate::sys::env;
use crate::sys::error::{Error, Result};
use crate::sys::{process, text};

const SETUP: &str = "`afkswitch msg setup slack`";

pub struct Api {
    agent: Agent,
    base: String,
    token: String,
    pub pace: Pace,
}

impl Api {
    pub fn new(config: &Config) -> Result<Self> {
        let base = config.optional("api_url", "an https address, or an http one on this machine", base_url)?;
        let base = base.unwrap_or_else(|| "https://slack.com/api".into());
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but aws-lc adds minutes to an install")]
        let crypto = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        let agent = Agent::config_builder()
            .tls_config(tls.unversioned_rustls_crypto_provider(crypto.into()).build())
            // Over plain http a proxy would see the token.
            .proxy(Proxy::try_from_env().filter(|_| base.starts_with("https:")))
            .timeout_global(Some(Duration::from_secs(10)))
            .http_status_as_error(false)
            .max_redirects(0);
        Ok(Self { agent: agent.build().into(), base, token: token(config)?, pace: Pace::new(&env::state_dir()?) })
    }

    pub fn is_bot(&self) -> bool {
        self.token.contains("xoxb-")
    }

    /// Always a form: Slack refuses JSON for its reading methods.
    pub fn call(&self, method: &str, form: &[(&str, &str)]) -> Result<Value, Failure> {
        let limited = || Failure::Later("Slack has asked us to slow down".into());
        if self.pace.is_held(method) {
            return Err(limited());
        }
        let unclear = |cause: ureq::Error| {
            Failure::Unclear(format!(
                "Slack did not answer ({cause}); check the network, the proxy and the system's certificates"
            ))
        };
        let request = self
            .agent
            .post(format!("{}/{method}", self.base))
            .header("Authorization", format!("Bearer {}", self.token));
        let mut response = request.send_form(form.iter().copied()).map_err(unclear)?;
        let retry_after = response.headers().get("retry-after").and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        let status = response.status();
        let body: Value =
            serde_json::from_reader(response.body_mut().with_config().limit(16 << 20).reader()).unwrap_or_default();
        match body["error"].as_str() {
            code if status == 429 || matches!(code, Some("ratelimited" | "rate_limited")) => {
                self.pace.hold(method, retry_after.unwrap_or(5))?;
                Err(limited())
            }
            Some(code) if !status.is_server_error() => {
                Err(refusal(&text::one_line(&code.replace(&self.token, ""), 60), &body))
            }
            _ if body["ok"] == true => Ok(body),
            _ => Err(Failure::Unclear(format!("Slack gave no usable answer (HTTP {})", status.as_u16()))),
        }
    }
}

fn refusal(code: &str, body: &Value) -> Failure {
    let error = |name, fix: &str| Error::new(name, format!("Slack answered {code}"), fix);
    Failure::Blocked(match code {
        "internal_error" | "fatal_error" | "service_unavailable" | "request_timeout" => {
            return Failure::Unclear(format!("Slack answered {code}"));
        }
        "thread_not_found" | "message_not_found" | "cannot_reply_to_message" => return Failure::ThreadGone,
        "no_text" | "msg_too_long" => return Failure::Refused(error("invalid_text", "Send it in other words.")),
        "not_authed"
        | "invalid_auth"
        | "token_revoked"
        | "token_expired"
        | "account_inactive"
        | "not_allowed_token_type" => error(
            "bad_token",
            "Copy the Bot User OAuth Token from your app's OAuth & Permissions page to SLACK_BOT_TOKEN, or to where token_command reads it.",
        ),
        "missing_scope" => {
            let needed = text::one_line(body["needed"].as_str().unwrap_or("chat:write, im:write and im:history"), 100);
            error(
                "missing_scope",
                &format!("Add {needed} on your app's OAuth & Permissions page, then reinstall the app."),
            )
        }
        "channel_not_found" | "not_in_channel" | "is_archived" => error(
            "bad_channel",
            &format!("This token cannot use `channel_id`: run {SETUP}, which opens the bot's own DM."),
        ),
        "user_not_found" | "user_disabled" => {
            error("bad_user", &format!("Give {SETUP} your own member ID with --user-id."))
        }
        "messages_tab_disabled" => error("slack_refused", "Turn on the Messages tab on your app's App Home page."),
        _ => error("slack_refused", &format!("Check the app's settings, then run {SETUP}.")),
    })
}

fn base_url(typed: &str) -> Option<String> {
    let url: Uri = typed.parse().ok()?;
    let host = url.host()?.trim_matches(['[', ']']);
    let is_loopback =
        host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
    let is_safe = url.scheme_str() == Some("https") || (url.scheme_str() == Some("http") && is_loopback);
    is_safe.then(|| url.to_string().trim_end_matches('/').into())
}

/// Neither the token nor anything that its command printed goes into an error.
fn token(config: &Config) -> Result<String> {
    let argv = config.list("token_command", r#"a list of words, such as ["pass", "show", "slack"]"#)?;
    let missing = |what: String, fix: &str| Error::new("no_token", what, fix);
    let (source, token) = match argv.split_first() {
        None => {
            let unset = || {
                missing(
                    "there is no Slack token".into(),
                    &format!("Set SLACK_BOT_TOKEN, or `token_command` in {}.", config.path),
                )
            };
            ("SLACK_BOT_TOKEN".into(), env::var("SLACK_BOT_TOKEN").ok_or_else(unset)?)
        }
        Some((program, arguments)) => {
            let source = format!("`token_command` in {}", config.path);
            let failed = |why: String| missing(format!("{source} failed: {why}"), "Run it by hand to see why.");
            // From the home folder, so that a repository cannot supply the program.
            let mut command = Command::new(program);
            let output = process::run(command.args(arguments).current_dir(env::home()?), b"", Duration::from_secs(20));
            let output = output.map_err(|cause| failed(cause.to_string()))?;
            if !output.status.success() {
                return Err(failed(output.status.to_string()));
            }
            (source, String::from_utf8_lossy(crate::sys::files::without_bom(&output.stdout)).into_owned())
        }
    };
    let token = token.trim().lines().next().unwrap_or_default().trim();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(missing(
            format!("{source} does not give a token"),
            "It must give one word, which starts with xoxb-.",
        ));
    }
    Ok(token.into())
}
