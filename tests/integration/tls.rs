//! Real TLS handshakes with the Telegram stand-in, directly and through a proxy.
//! Only Linux lets a process trust a CA by a variable. Elsewhere, just the refusal can be tested.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::support::telegram::{SECRET, Telegram};
use crate::support::{Scratch, has};

const CONFIG: &str = "home/.claude/afk/telegram.json";

type Authority = CertifiedIssuer<'static, KeyPair>;

fn authority() -> Authority {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "A test's own CA");
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn certificate_for(name: &str) -> CertificateParams {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
    params
}

/// Calls `handle` for each connection to the returned address, on a thread of its own.
fn listen(handle: impl Fn(TcpStream) -> io::Result<()> + Send + Clone + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let handle = handle.clone();
            thread::spawn(move || handle(stream));
        }
    });
    address
}

/// A request's first line and headers, with the blank line that ends them.
fn read_head(reader: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

/// A machine whose human is away, and which reaches the stand-in only through a TLS server in front of it.
struct OverTls {
    scratch: Scratch,
    phone: Telegram,
    #[cfg(target_os = "linux")]
    server: SocketAddr,
}

impl OverTls {
    /// The server shows `certificate`, signed by `signer`. The machine trusts `trusted`.
    fn start(certificate: CertificateParams, signer: &Authority, trusted: &Authority) -> Self {
        let (mut scratch, phone) = (Scratch::new(), Telegram::start(false));
        phone.configure(&mut scratch);

        let key = KeyPair::generate().unwrap();
        let chain = vec![certificate.signed_by(&key, signer).unwrap().der().clone()];
        #[allow(deprecated, reason = "it is the provider that the product uses")]
        let provider = rustls::crypto::ring::default_provider();
        let config =
            ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions().unwrap();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let config = Arc::new(config.with_no_client_auth().with_single_cert(chain, key).unwrap());
        let stand_in = phone.url.trim_start_matches("http://").to_owned();
        let server = listen(move |stream| {
            let mut client = BufReader::new(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream));
            let head = read_head(&mut client)?;
            let length =
                head.to_lowercase().lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut upstream = TcpStream::connect(&stand_in)?;
            io::copy(&mut head.as_bytes().chain((&mut client).take(length.unwrap_or(0))), &mut upstream)?;
            io::copy(&mut upstream, client.get_mut())?;
            client.get_mut().flush()
        });

        let mut config = scratch.read_json(CONFIG);
        config["api_url"] = json!(format!("https://127.0.0.1:{}", server.port()));
        scratch.write(CONFIG, config.to_string());
        scratch.write("ca.pem", trusted.pem());
        scratch.set("SSL_CERT_FILE", &scratch.text_path("ca.pem"));
        scratch.run(&["afk", "-q"]).ok();
        Self {
            scratch,
            phone,
            #[cfg(target_os = "linux")]
            server,
        }
    }

    fn msg(&self, arguments: &[&str]) -> Value {
        self.scratch.run(&[&["msg"], arguments].concat()).json()
    }

    #[cfg(target_os = "linux")]
    fn asks_and_hears(&self) {
        self.msg(&["ask", "Drop the old table?", "--timeout", "0"]);
        self.phone.quote(&self.phone.post("Drop the old table?"), "keep it");
        assert_eq!(self.msg(&["wait", "--timeout", "120"])["replies"][0]["text"], "keep it");
    }
}

#[test]
fn a_certificate_that_cannot_be_trusted_gets_no_request() {
    let (ours, strangers) = (authority(), authority());
    let mut expired = certificate_for("127.0.0.1");
    expired.not_after = rcgen::date_time_ymd(2020, 1, 1);
    let cases =
        [(certificate_for("127.0.0.1"), &strangers), (certificate_for("another.test"), &ours), (expired, &ours)];
    for (certificate, signer) in cases {
        let machine = OverTls::start(certificate, signer, &ours);
        let result = machine.msg(&["send", "Tests pass."]).to_string();
        has(&result, &["invalid peer certificate", "the system's certificates"]);
        assert!(!result.contains(SECRET), "{result}");
        assert_eq!(machine.phone.cloud().calls, []);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_question_and_its_reply_go_over_tls() {
    let ca = authority();
    OverTls::start(certificate_for("127.0.0.1"), &ca, &ca).asks_and_hears();
}

#[cfg(target_os = "linux")]
#[test]
fn a_proxy_carries_them_and_sees_neither_the_token_nor_the_text() {
    use std::sync::Mutex;

    let ca = authority();
    let mut machine = OverTls::start(certificate_for("127.0.0.1"), &ca, &ca);
    let (server, seen) = (machine.server, Arc::new(Mutex::new(Vec::new())));
    let log = seen.clone();
    let proxy = listen(move |mut client| {
        let mut reader = BufReader::new(client.try_clone()?);
        let head = read_head(&mut reader)?;
        log.lock().unwrap().extend(head.bytes());
        let mut upstream = TcpStream::connect(server)?;
        let mut answers = upstream.try_clone()?;
        client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
        thread::spawn(move || io::copy(&mut answers, &mut client));
        let mut chunk = [0; 4096];
        while let length @ 1.. = reader.read(&mut chunk)? {
            log.lock().unwrap().extend(&chunk[..length]);
            upstream.write_all(&chunk[..length])?;
        }
        Ok(())
    });
    machine.scratch.set("HTTPS_PROXY", &format!("http://{proxy}"));
    machine.asks_and_hears();

    let seen = String::from_utf8_lossy(&seen.lock().unwrap()).into_owned();
    let tunnels = seen.matches(&format!("CONNECT {server} HTTP/1.1")).count();
    assert!(tunnels >= machine.phone.cloud().calls.len(), "some requests went around the proxy");
    assert!(!seen.contains(SECRET) && !seen.contains("old table"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_socks_proxy_carries_them_whichever_variable_names_it() {
    use std::sync::atomic::{AtomicUsize, Ordering};

    for variable in ["https_proxy", "ALL_PROXY"] {
        let ca = authority();
        let mut machine = OverTls::start(certificate_for("127.0.0.1"), &ca, &ca);
        let (server, tunnels) = (machine.server, Arc::new(AtomicUsize::new(0)));
        let count = tunnels.clone();
        let proxy = listen(move |mut client| {
            // The client offers to go without a password, and then names an IPv4 address and a port.
            client.read_exact(&mut [0; 3])?;
            client.write_all(&[5, 0])?;
            client.read_exact(&mut [0; 10])?;
            count.fetch_add(1, Ordering::Relaxed);
            let mut upstream = TcpStream::connect(server)?;
            client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
            let (mut answers, mut requests) = (upstream.try_clone()?, client.try_clone()?);
            thread::spawn(move || io::copy(&mut answers, &mut client));
            io::copy(&mut requests, &mut upstream).map(drop)
        });
        machine.scratch.set(variable, &format!("socks5://{proxy}"));
        machine.asks_and_hears();
        assert!(tunnels.load(Ordering::Relaxed) >= machine.phone.cloud().calls.len(), "{variable} was bypassed");
    }
}
