//! The text in `attributedBody`, an NSArchiver typedstream. The attributes after it are of no use to us.

const HEADER: &[u8] = b"\x04\x0bstreamtyped";
/// Introduces the string's bytes. It can recur inside the text, so only the first one counts.
const STRING: &[u8] = b"\x84\x01\x2b";
const END: u8 = 0x86;

/// `None` for anything unexpected. It never guesses.
pub fn decode(blob: &[u8]) -> Option<&str> {
    let stream = blob.strip_prefix(HEADER)?;
    let (length, rest) = match &stream[memchr::memmem::find(stream, STRING)? + STRING.len()..] {
        [length @ 0..=0x7f, rest @ ..] => (u32::from(*length), rest),
        [0x81, a, b, rest @ ..] => (u16::from_le_bytes([*a, *b]).into(), rest),
        [0x82, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return None,
    };
    let (text, rest) = rest.split_at_checked(length.try_into().ok()?)?;
    str::from_utf8(text).ok().filter(|_| rest.first() == Some(&END))
}

#[cfg(test)]
#[path = "../../../tests/support/typedstream.rs"]
mod typedstream;

#[cfg(test)]
mod tests {
    use super::typedstream::encode;
    use super::*;

    fn text(rng: &mut fastrand::Rng, length: usize) -> String {
        (0..length).map(|_| rng.choice(["a", "\r", "🤖", "\u{fffc}", "\u{84}\u{1}+", "\u{86}"]).unwrap()).collect()
    }

    #[test]
    fn any_text_survives_the_round_trip() {
        let mut rng = fastrand::Rng::with_seed(1);
        let edges = [0, 127, 128, 145, 255, 256, 32_767, 32_768, 65_535, 65_536].map(|length| "a".repeat(length));
        let random: Vec<_> = (0..500).map(|length| text(&mut rng, length)).collect();
        for text in edges.iter().chain(&random) {
            assert_eq!([decode(&encode(text, false)), decode(&encode(text, true))], [Some(&**text); 2]);
        }
    }

    #[test]
    fn a_cut_blob_never_gives_other_text_and_no_bytes_panic() {
        for seed in 0..3000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let text = text(&mut rng, seed as usize % 90);
            let mut blob = encode(&text, rng.bool());
            assert!(decode(&blob[..rng.usize(..blob.len())]).is_none_or(|found| found == text), "seed {seed}");
            for _ in 0..rng.usize(1..6) {
                let at = rng.usize(..blob.len());
                blob[at] = if rng.bool() { rng.u8(..) } else { rng.u8(0x80..0x88) };
            }
            assert!(decode(&blob).is_none_or(|found| found.len() < blob.len()), "seed {seed}");
        }
    }
}
