//! A loopback server that can also misbehave: hang, or hang up.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

pub struct Request {
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

pub fn response(status: u16, header: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} Status\r\n{header}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

/// Returns the server's address. `None` from `answer` leaves the client waiting until it gives up.
pub fn serve(answer: impl Fn(Request) -> Option<String> + Send + Clone + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = answer.clone();
            std::thread::spawn(move || {
                let mut reader = BufReader::new(&stream);
                let mut head = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let path = head.next()?.split(' ').nth(1)?.to_owned();
                let header =
                    |line: String| line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().into()));
                let headers: HashMap<String, String> = head.filter_map(header).collect();
                let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
                reader.read_exact(&mut body).ok()?;
                match answer(Request { path, headers, body }) {
                    Some(response) => (&stream).write_all(response.as_bytes()).ok(),
                    None => reader.read(&mut [0]).ok().map(drop),
                }
            });
        }
    });
    url
}
