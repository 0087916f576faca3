//! Standard input and output.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use serde_json::Value;

use crate::sessions::style::Style;
use crate::sys::error::{Error, ErrorCode, Result};
use crate::sys::{env, files};

/// Prints a line. A reader that has seen enough, as `head` does, is no error.
pub fn print(line: &str) -> Result<ExitCode> {
    match writeln!(io::stdout(), "{line}") {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(output_failed(cause)),
        _ => Ok(ExitCode::SUCCESS),
    }
}

pub fn output_failed(cause: io::Error) -> Error {
    Error::new(
        ErrorCode::OutputFailed,
        format!("cannot write to standard output: {cause}"),
        "Check where it is redirected.",
    )
}

pub fn print_json(value: &Value) -> Result<ExitCode> {
    print(&value.to_string())
}

pub fn style() -> Style {
    let is_wanted = env::var("NO_COLOR").is_none() && env::var("TERM").as_deref() != Some("dumb");
    Style { has_colour: is_wanted && io::stdout().is_terminal(), ..Style::PLAIN }
}

/// Standard input, without a BOM, and cut at a length that no note or post may have.
pub fn read_stdin() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::Read::read_to_end(&mut io::Read::take(io::stdin(), 1 << 20), &mut bytes).map_err(|cause| {
        Error::new(
            ErrorCode::ReadFailed,
            format!("cannot read standard input: {cause}"),
            "Give the text as an argument.",
        )
    })?;
    Ok(files::without_bom(&bytes).to_vec())
}
