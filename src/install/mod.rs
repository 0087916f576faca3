//! One installer for all hosts. A host describes its files as a `Layout`; this turns that into edits.

pub mod entries;
pub mod invocation;
mod json;
pub mod layout;
pub mod leftovers;
pub mod mcp_server;
pub mod plan;
pub mod programs;
pub mod rules;
pub mod shared;
pub mod shell;
