//! What the rest of afkswitch sees of `msg` in a build without that feature.

use crate::presence::absence::Absence;
use crate::sessions::brief::PhoneItem;
use crate::sys::error::{Error, Result};

pub fn open_questions(_absence: &Absence) -> Vec<PhoneItem> {
    Vec::new()
}

pub fn end_absence() {}

pub fn usable(_name: Option<&str>) -> Result<&'static str> {
    Err(Error::new("not_set_up", "this afkswitch was built without messaging", "Install it with its default features."))
}

pub fn is_set_up() -> bool {
    false
}

pub fn checks() -> Vec<Result<String>> {
    Vec::new()
}

pub fn config_folder() -> Result<camino::Utf8PathBuf> {
    usable(None).map(Into::into)
}
