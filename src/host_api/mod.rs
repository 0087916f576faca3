//! What a host must supply, and what it gets. Nothing here names a host.

pub mod event;
pub mod host;
pub mod mark;
pub mod payload;
pub mod session;
pub mod setup;
#[cfg_attr(not(feature = "msg"), expect(dead_code))]
pub mod tool_use;
pub mod trace;
pub mod transcript;
#[cfg_attr(not(feature = "msg"), expect(dead_code))]
pub mod waking;
