//! What must hold of each parser for any bytes. Built only by cargo-fuzz.

use std::io::Read;

use crate::host_api::payload::Payload;
use crate::host_api::transcript::{ScanFor, Tail};
use crate::hosts;
use crate::msg::transports::{decode_body, slack_text};

/// Where the reads end makes no difference.
pub fn tail(bytes: &[u8]) {
    let [cut, flags, bytes @ ..] = bytes else { return };
    let (head, rest) = bytes.split_at(bytes.len() * usize::from(*cut) / 255);
    for format in hosts::HOOKS.iter().filter_map(|hooks| hooks.transcript) {
        let scan = |input: &mut dyn Read| Tail::scan(input, flags % 2 == 0, format, ScanFor::NoticesAndHooks).ok();
        assert_eq!(scan(&mut &*bytes), scan(&mut head.chain(rest)));
    }
}

/// It agrees with serde_json on any object that serde_json takes.
pub fn payload(bytes: &[u8]) {
    Payload::read(bytes).inspect(|payload| drop(payload.text("prompt")));
    if let Ok(serde_json::Value::Object(fields)) = serde_json::from_slice(bytes) {
        assert!(Payload::read(bytes).is_some());
        let expected = fields.get("prompt").and_then(|prompt| prompt.as_str()).map(str::to_owned);
        let written = serde_json::Value::Object(fields).to_string();
        assert_eq!(Payload::read(written.as_bytes()).and_then(|payload| payload.text("prompt")), expected);
    }
}

pub fn attributed_body(bytes: &[u8]) {
    assert!(decode_body(bytes).is_none_or(|text| text.len() < bytes.len()));
}

/// Escaped text has no markup, and decodes to itself.
pub fn slack(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    slack_text::decode(&text);
    let escaped = slack_text::escape(&format!("> {text}"));
    assert!(!escaped.contains(['<', '>']));
    assert_eq!(slack_text::decode(&escaped), format!("> {text}"));
}
