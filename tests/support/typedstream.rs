//! Text as Messages stores it in `attributedBody`.

fn length(n: usize) -> Vec<u8> {
    match n {
        0..0x80 => vec![n as u8],
        0x80..0x8000 => [&[0x81][..], &(n as u16).to_le_bytes()].concat(),
        _ => [&[0x82][..], &(n as u32).to_le_bytes()].concat(),
    }
}

pub fn encode(text: &str, is_mutable: bool) -> Vec<u8> {
    let classes: &[u8] = if is_mutable {
        b"\x84\x84\x84\x19NSMutableAttributedString\0\x84\x84\x12NSAttributedString\0\x84\x84\x08NSObject\0\x85\
          \x92\x84\x84\x84\x0fNSMutableString\x01\x84\x84\x08NSString\x01\x95"
    } else {
        b"\x84\x84\x84\x12NSAttributedString\0\x84\x84\x08NSObject\0\x85\x92\x84\x84\x84\x08NSString\x01\x94"
    };
    let parts: [&[u8]; 8] = [
        b"\x04\x0bstreamtyped\x81\xe8\x03\x84\x01\x40",
        classes,
        b"\x84\x01\x2b",
        &length(text.len()),
        text.as_bytes(),
        b"\x86\x84\x02\x69\x49\x01",
        &length(text.encode_utf16().count()),
        b"\x92\x84\x84\x84\x0cNSDictionary\0\x94\x84\x01\x69\0\x86\x86",
    ];
    parts.concat()
}
