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
#[path = "../../../../tests/support/typedstream.rs"]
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
    fn a_blob_gives_its_text_only_once_the_end_mark_is_there() {
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let text = text(&mut rng, seed as usize % 90);
            let blob = encode(&text, rng.bool());
            let length_at = memchr::memmem::find(&blob, STRING).unwrap() + STRING.len();
            let end = length_at + if text.len() < 128 { 1 } else { 3 } + text.len();
            for cut in 0..=blob.len() {
                assert_eq!(decode(&blob[..cut]), (cut > end).then_some(&*text), "seed {seed}, cut at {cut}");
            }
        }
    }

    #[test]
    fn a_damaged_blob_gives_no_text() {
        let blob = encode("yes, but not now", false);
        let length_at = memchr::memmem::find(&blob, STRING).unwrap() + STRING.len();
        let damages = [
            ("another kind of archive", 2, b'S'),
            ("a length that would cut the text", length_at, 3),
            ("a length that would add to it", length_at, 18),
            ("a length past the end", length_at, 0x7f),
            ("a tag where the length belongs", length_at, 0x84),
            ("bytes that are not UTF-8", length_at + 1, 0xff),
        ];
        for (what, at, byte) in damages {
            let mut damaged = blob.clone();
            damaged[at] = byte;
            assert_eq!(decode(&damaged), None, "{what}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::msg::seeded_cases())]

        #[test]
        fn any_text_decodes_to_itself_and_a_cut_blob_never_to_other_words(text in ".{1,300}", cut in 0..400_usize) {
            let blob = encode(&text, cut % 2 == 0);
            assert_eq!(decode(&blob), Some(&*text));
            assert!(decode(&blob[..cut.min(blob.len())]).is_none_or(|decoded| decoded == text));
        }
    }
}
