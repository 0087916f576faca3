//! A host's hook JSON, reduced to its top-level strings as it streams past.
//!
//! Payloads carry whole tool results, up to 64 MiB of them, and stdin may stay open afterwards. So this finds the
//! end of the object in a fixed buffer and skips nested values unparsed. serde_json decodes the few strings asked for.

use std::fmt;
use std::io::{ErrorKind, Read};

use memchr::memchr;
use serde::de::{Deserialize, Deserializer, Visitor};

const MAX_PAYLOAD: usize = 65 << 20;
/// Of one string's JSON. A valid note fits even if every character is escaped, so a cut one is refused as too long.
const MAX_KEPT: usize = 32 * 1024;

/// The top-level strings of the JSON object that a host gives a hook.
#[derive(Default)]
pub struct Payload {
    /// Keys and values as JSON strings. A value of another type has no entry.
    fields: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Payload {
    /// Returns as soon as one object is complete.
    pub fn read(mut input: impl Read) -> Option<Self> {
        let mut scanner = Scanner::default();
        // No smaller than stdin's own buffer, which is then never touched.
        let mut buffer = vec![0; 8 * 1024];
        let mut total = 0;
        while total < MAX_PAYLOAD {
            let length = match input.read(&mut buffer) {
                Err(cause) if cause.kind() == ErrorKind::Interrupted => continue,
                read => read.ok().filter(|&length| length > 0)?,
            };
            let chunk = if total == 0 { crate::sys::files::without_bom(&buffer[..length]) } else { &buffer[..length] };
            if scanner.feed(chunk)? {
                return Some(scanner.payload);
            }
            total += length;
            // A fresh page costs more than several reads, so only a huge payload repays a larger buffer.
            if total > 512 * 1024 {
                buffer.resize(64 * 1024, 0);
            }
        }
        None
    }

    /// A string field. It is not UTF-8 if it holds half a surrogate pair.
    pub fn bytes(&self, name: &str) -> Option<Vec<u8>> {
        let (_, value) = self.fields.iter().rfind(|(key, _)| &key[1..key.len() - 1] == name.as_bytes())?;
        serde_json::from_slice::<Lenient>(value).ok().map(|string| string.0)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.bytes(name).map(|bytes| Lenient(bytes).text())
    }
}

#[derive(Default)]
struct Scanner {
    payload: Payload,
    depth: usize,
    in_string: bool,
    /// The last chunk ended in the middle of an escape.
    escaped: bool,
    /// The top-level string being read, and the key before it.
    string: Vec<u8>,
    key: Option<Vec<u8>>,
}

impl Scanner {
    /// Whether the object is complete, or `None` if the input is no object.
    fn feed(&mut self, mut chunk: &[u8]) -> Option<bool> {
        while let Some((&byte, rest)) = chunk.split_first() {
            if self.in_string {
                chunk = self.string_from(chunk);
                continue;
            }
            chunk = rest;
            match (byte, self.depth) {
                (b' ' | b'\t' | b'\r' | b'\n', _) => {}
                (b'{', _) | (b'[', 1..) => self.depth += 1,
                (_, 0) | (b']', 1) => return None,
                (b'}', 1) => return Some(true),
                (b'}' | b']', _) => self.depth -= 1,
                (b'"', _) => self.in_string = true,
                (b',', 1) => self.key = None,
                _ => {}
            }
        }
        Some(false)
    }

    /// Consumes as much of the open string as `chunk` has, and returns what follows it.
    fn string_from<'a>(&mut self, chunk: &'a [u8]) -> &'a [u8] {
        let start = usize::from(self.escaped);
        let is_escaped = |at: usize| chunk[start..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
        let mut end = start;
        loop {
            end = memchr(b'"', &chunk[end..]).map_or(chunk.len(), |found| end + found);
            self.escaped = is_escaped(end);
            if end == chunk.len() || !self.escaped {
                break;
            }
            end += 1;
        }
        self.in_string = end == chunk.len();
        if self.depth == 1 {
            self.string.extend_from_slice(&chunk[..end.min(MAX_KEPT - self.string.len())]);
            if !self.in_string {
                self.keep_string();
            }
        }
        chunk.get(end + 1..).unwrap_or_default()
    }

    fn keep_string(&mut self) {
        let mut kept = self.string.len();
        if kept == MAX_KEPT {
            // The cut may have split an escape, of which the longest has six bytes.
            kept = 0;
            while kept < MAX_KEPT - 6 {
                let plain = memchr(b'\\', &self.string[kept..MAX_KEPT - 6]).unwrap_or(MAX_KEPT - 6 - kept);
                kept += plain;
                if plain == 0 {
                    kept += if self.string[kept + 1] == b'u' { 6 } else { 2 };
                }
            }
        }
        let json = [b"\"", &self.string[..kept], b"\""].concat();
        self.string.clear();
        match self.key.take() {
            Some(key) => self.payload.fields.push((key, json)),
            None => self.key = Some(json),
        }
    }
}

/// A JSON string that may hold half a surrogate pair, as it does when JavaScript cut it inside an emoji.
#[derive(Default)]
pub struct Lenient(Vec<u8>);

impl Lenient {
    pub fn text(self) -> String {
        String::from_utf8(self.0).unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned())
    }
}

impl<'de> Deserialize<'de> for Lenient {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;
        impl Visitor<'_> for Bytes {
            type Value = Lenient;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Lenient, E> {
                Ok(Lenient(bytes.to_vec()))
            }
        }
        deserializer.deserialize_bytes(Bytes)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    struct Dribble<'a>(&'a [u8], fastrand::Rng);

    impl Read for Dribble<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            let length = self.1.usize(1..9).min(buffer.len());
            self.0.read(&mut buffer[..length])
        }
    }

    fn awkward(rng: &mut fastrand::Rng, length: usize) -> String {
        (0..length)
            .map(|_| rng.choice(['"', '\\', '{', '}', ']', ',', ':', 'u', '\n', '\u{1}', '🤖']).unwrap())
            .collect()
    }

    #[test]
    fn fields_survive_any_chunking_and_a_cut_payload_is_none() {
        for seed in 0..2000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let [a, b, c] = [(); 3].map(|()| awkward(&mut rng, seed as usize % 12));
            let json = json!({"n": 1, "a": a, "nested": [{"a": c, "b": [c]}], "agent_id": null, "b": b}).to_string();
            let payload = Payload::read(Dribble(json.as_bytes(), rng.fork())).unwrap();
            let found = ["a", "b", "agent_id", "n"].map(|name| payload.text(name));
            assert_eq!(found, [Some(a), Some(b), None, None], "seed {seed}");
            assert!(Payload::read(&json.as_bytes()[..rng.usize(..json.len())]).is_none(), "seed {seed}");
        }
    }

    #[test]
    fn a_huge_string_keeps_its_start_wherever_the_cut_falls() {
        for seed in 0..50 {
            let prompt = awkward(&mut fastrand::Rng::with_seed(seed), 40_000);
            let payload = Payload::read(json!({"prompt": prompt, "after": "x"}).to_string().as_bytes()).unwrap();
            let kept = payload.text("prompt").unwrap();
            assert!(
                kept.chars().count() > 2048 && prompt.starts_with(kept.trim_end_matches('\u{fffd}')),
                "seed {seed}"
            );
            assert_eq!(payload.text("after").unwrap(), "x");
        }
    }
}
