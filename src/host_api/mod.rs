//! What a host must supply, and what it gets. Nothing here names a host.

pub mod event;
pub mod file_stamp;
pub mod host;
pub mod payload;
pub mod reverse;
pub mod session;
pub mod setup;
pub mod tool_call;
#[cfg_attr(not(feature = "msg"), expect(dead_code))]
pub mod tool_use;
pub mod transcript;
pub mod turn;
#[cfg_attr(not(feature = "msg"), expect(dead_code))]
pub mod waking;
