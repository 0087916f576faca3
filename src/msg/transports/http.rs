//! The one HTTP client.

use std::io::ErrorKind;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use serde_json::Value;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc2822;
use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy};

use super::config::Config;
use crate::msg::protocol::types::{Failure, Millis};
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{clock, env};

/// A response's date has whole seconds and takes a while to arrive, so a smaller difference between clocks is ignored.
const CLOCK_TOLERANCE: Millis = 5000;

/// A client for one service's API.
pub struct Http {
    pub agent: Agent,
    /// The address of the API, with no slash at its end.
    pub base: String,
    clock_lead: AtomicI64,
}

impl Http {
    /// For the config's `api_url`, or else `default`. It follows no redirect, and a request gets ten seconds.
    pub fn new(config: &Config, default: &str) -> Result<Self> {
        let base = config.optional("api_url", "an https address, or an http one on this machine", base_url)?;
        let base = base.unwrap_or_else(|| default.into());
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but aws-lc adds minutes to an install")]
        let crypto = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        let agent = Agent::config_builder()
            .tls_config(tls.unversioned_rustls_crypto_provider(crypto.into()).build())
            .proxy(proxy(&base))
            .timeout_global(Some(Duration::from_secs(10)))
            .http_status_as_error(false)
            .max_redirects(0);
        Ok(Self { agent: agent.build().into(), base, clock_lead: AtomicI64::new(0) })
    }

    /// Gives the body, or null if it is not JSON. It also learns the service's time from the response.
    pub fn read_json(&self, response: &mut Response<Body>) -> Value {
        let date =
            response.headers().get("date").and_then(|date| OffsetDateTime::parse(date.to_str().ok()?, &Rfc2822).ok());
        if let Some(date) = date {
            let lead = clock::now_millis() - clock::millis(date);
            self.clock_lead.store(if lead.abs() > CLOCK_TOLERANCE { lead } else { 0 }, Ordering::Relaxed);
        }
        let bytes = response.body_mut().with_config().limit(16 << 20).read_to_vec().unwrap_or_default();
        serde_json::from_str(&without_lone_surrogates(&String::from_utf8_lossy(&bytes))).unwrap_or_default()
    }

    /// How far this machine's clock is ahead of the service's, by the last response.
    pub fn clock_lead(&self) -> Millis {
        self.clock_lead.load(Ordering::Relaxed)
    }
}

/// Whether the request failed before any of it can have reached the service.
pub fn never_left(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::HostNotFound | ureq::Error::ConnectionFailed | ureq::Error::ConnectProxyFailed(_) => true,
        ureq::Error::Io(cause) => {
            matches!(
                cause.kind(),
                ErrorKind::ConnectionRefused | ErrorKind::NetworkUnreachable | ErrorKind::HostUnreachable
            )
        }
        _ => false,
    }
}

/// What to do about a post that something on the way has answered with an HTTP error of its own. If another request
/// gets through, the post is refused for its words, and must not hold up the posts behind it.
pub fn intercepted(status: u16, others_get_through: bool) -> Failure {
    if others_get_through {
        let what = format!("something between here and the service, such as a proxy, answers it with HTTP {status}");
        Failure::Refused(Error::new(ErrorCode::SendFailed, what, "Send it in other words."))
    } else {
        Failure::Later(format!(
            "the answer was HTTP {status}, and not the service's own; check the proxy and `api_url`"
        ))
    }
}

/// Replaces each escape of half a surrogate pair, which serde_json rejects. A service makes one when it cuts a link's
/// preview in the middle of an emoji.
fn without_lone_surrogates(json: &str) -> String {
    let code_at = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(at) = rest.find('\\') {
        mended += &rest[..at];
        rest = &rest[at..];
        let (kept, length) = match (code_at(rest), rest.get(6..).and_then(code_at)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => (&rest[..12], 12),
            (Some(0xd800..=0xdfff), _) => ("\\ufffd", 6),
            _ if rest.starts_with("\\\\") => ("\\\\", 2),
            _ => ("\\", 1),
        };
        mended += kept;
        rest = &rest[length..];
    }
    mended + rest
}

/// A proxy is used only for https, or it would see the token. `https_proxy` comes first, where ureq by itself would put
/// `ALL_PROXY` first.
fn proxy(base: &str) -> Option<Proxy> {
    let url = base.parse::<Uri>().ok().filter(|url| url.scheme_str() == Some("https"))?;
    let general = Proxy::try_from_env().filter(|proxy| !proxy.is_no_proxy(&url))?;
    let for_https = ["https_proxy", "HTTPS_PROXY"].into_iter().find_map(|name| Proxy::new(&env::var(name)?).ok());
    Some(for_https.unwrap_or(general))
}

fn base_url(typed: &str) -> Option<String> {
    let url: Uri = typed.parse().ok()?;
    let host = url.host()?.trim_matches(['[', ']']);
    let is_loopback =
        host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
    let is_safe = url.scheme_str() == Some("https") || (url.scheme_str() == Some("http") && is_loopback);
    is_safe.then(|| url.to_string().trim_end_matches('/').into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::msg::seeded_cases())]

        #[test]
        fn any_string_of_escapes_parses_as_a_lossy_decoding_would(units in prop::collection::vec(prop_oneof![0xd7fe_u16..0xd802, 0xdbfe_u16..0xdc02, Just(0x5c), Just(0x75)], 0..8)) {
            let escape = |unit: &u16| if *unit == 0x5c { r"\\".into() } else { format!("\\u{unit:04x}") };
            let json = format!("\"{}ud83d\"", units.iter().map(escape).collect::<String>());
            let parsed: String = serde_json::from_str(&without_lone_surrogates(&json)).unwrap();
            prop_assert_eq!(parsed, String::from_utf16_lossy(&units) + "ud83d");
        }
    }
}
