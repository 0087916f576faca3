//! The end of Antigravity's transcript, which has one JSON step on each line.

use std::io::{Read, Seek, SeekFrom};

use camino::Utf8Path;
use serde_json::Value;
use time::OffsetDateTime;

use crate::host_api::transcript::TAIL_BYTES;
use crate::sys::{clock, files};

/// Something that the human typed.
pub struct UserInput {
    pub text: String,
    pub at: OffsetDateTime,
}

/// The last input, if the human typed it and no step of the model's follows it.
/// A line that cannot be parsed might be such a step, so it gives `None` too.
pub fn unanswered_input(path: &Utf8Path) -> Option<UserInput> {
    let (mut file, length) = files::open_regular(path).ok()?;
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(length.saturating_sub(TAIL_BYTES))).ok()?;
    file.take(TAIL_BYTES).read_to_end(&mut tail).ok()?;

    for line in files::without_bom(&tail).rsplit(|&byte| byte == b'\n') {
        if line.trim_ascii().is_empty() {
            continue;
        }
        let step: Value = serde_json::from_slice(line).ok()?;
        match (step["source"].as_str()?, step["type"].as_str()?) {
            ("USER_EXPLICIT", "USER_INPUT") => {
                let at = clock::parse(step["created_at"].as_str()?)?;
                return Some(UserInput { text: step["content"].as_str()?.into(), at });
            }
            ("MODEL", _) | (_, "USER_INPUT") => return None,
            _ => {}
        }
    }
    None
}
