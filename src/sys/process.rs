//! Running another program, by argv and with a time limit.

use std::io::{self, Read, Write};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use camino::Utf8Path;

use crate::sys::env;

/// A command for `program` as a shell would find it. On Windows, `Command::new("bw")` alone would miss `bw.cmd`.
pub fn command(program: &str) -> Command {
    let path = Utf8Path::new(program);
    let is_relative_path = path.is_relative() && path.components().count() > 1;
    let found = if is_relative_path { None } else { env::which(program) };
    Command::new(found.as_deref().unwrap_or(path))
}

/// Fails with `TimedOut`, after ending the child, if it or anything holding its pipes outlasts `limit`.
#[expect(clippy::disallowed_methods, reason = "this is the one place that starts a process")]
pub fn run(command: &mut Command, input: &[u8], limit: Duration) -> io::Result<Output> {
    let deadline = Instant::now() + limit;
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    // Every input here is smaller than a pipe's buffer, and a child is free not to read it.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
    let pipes = [child.stdout.take().map(drain), child.stderr.take().map(drain)];
    let [stdout, stderr] =
        pipes.map(|pipe| pipe?.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok());
    if let (Some(stdout), Some(stderr)) = (stdout, stderr) {
        while Instant::now() < deadline {
            if let Some(status) = child.try_wait()? {
                return Ok(Output { status, stdout, stderr });
            }
            thread::sleep(Duration::from_micros(200));
        }
    }
    let _ = child.kill().and_then(|()| child.wait());
    Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {} s", limit.as_secs())))
}

fn drain(pipe: impl Read + Send + 'static) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let _ = pipe.take(16 << 20).read_to_end(&mut bytes);
        sender.send(bytes)
    });
    receiver
}
