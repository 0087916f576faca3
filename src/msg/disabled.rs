//! What the rest of afkswitch sees of `msg` in a build without that feature.

use crate::host_api::host::Host;
use crate::presence::absence::Absence;
use crate::sessions::brief::PhoneInput;
use crate::sys::error::{Error, ErrorCode, Result};

pub fn end_absence() {}

pub fn fetch_open_items(_absence: &Absence) -> PhoneInput {
    PhoneInput::default()
}

pub use fetch_open_items as stored_open_items;

pub fn usable(_name: Option<&str>) -> Result<&'static str> {
    Err(Error::new(
        ErrorCode::NotSetUp,
        "this afkswitch was built without messaging",
        "Install it with its default features.",
    ))
}

pub fn checks(_tries_token: bool) -> Vec<Result<String>> {
    Vec::new()
}

pub fn departure_warnings(_is_starting: bool) -> Vec<String> {
    Vec::new()
}

pub fn listening() -> Option<String> {
    None
}

pub fn is_listening() -> bool {
    false
}

pub fn watch_step(_host: &Host, _transport: Option<&str>) -> Option<String> {
    None
}

pub fn config_folder() -> Result<camino::Utf8PathBuf> {
    usable(None).map(Into::into)
}

pub fn wait_for_standby() {}
