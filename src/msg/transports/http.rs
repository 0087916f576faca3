//! The one HTTP client.

use std::time::Duration;

use serde_json::Value;
use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy};

use super::config::Config;
use crate::sys::env;
use crate::sys::error::Result;

/// A client for one service's API.
pub struct Http {
    pub agent: Agent,
    /// The address of the API, with no slash at its end.
    pub base: String,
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
        Ok(Self { agent: agent.build().into(), base })
    }
}

/// Gives the body, or null if it is not JSON.
pub fn json(response: &mut Response<Body>) -> Value {
    let bytes = response.body_mut().with_config().limit(16 << 20).read_to_vec().unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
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
