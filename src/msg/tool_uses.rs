//! The tool calls of the session that runs this process, as its host recorded them.

use super::protocol::types::Millis;
use super::store::caller::Caller;
use crate::host_api::host::Host;
use crate::host_api::tool_use::{ToolLog, ToolUse};
use crate::hosts;
use crate::sys::clock;
use crate::sys::error::{Error, ErrorCode, Result};

/// Fails if the calls cannot be read in this session.
pub fn check() -> Result<()> {
    log().map(drop)
}

/// The calls of these tools that have finished since that time, oldest first.
pub fn since(at: Millis, tools: &[&str]) -> Result<Vec<ToolUse>> {
    let (log, session) = log()?;
    log(&session, tools, clock::from_millis(at))
}

fn log() -> Result<(ToolLog, String)> {
    let (caller, of) = (Caller::find()?, |host: &Host| host.sessions?.tool_log());
    caller.host.and_then(of).zip(caller.owner.session).ok_or_else(|| {
        let able: Vec<_> = hosts::ALL.iter().filter(|host| of(host).is_some()).map(|host| host.title).collect();
        let what = format!(
            "this transport reads a model's tool calls from its transcript, which works only in a session of {}",
            able.join(" or ")
        );
        Error::new(ErrorCode::UnsupportedHost, what, "Set up another transport: `afkswitch msg setup --help`.")
    })
}
