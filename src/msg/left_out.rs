//! What the rest of afkswitch sees of `msg` in a build without that feature.

use crate::doctor::Check;
use crate::env::Env;
use crate::error::{Error, Result};
use crate::sessions::report::OpenQuestion;
use crate::state::State;

pub fn open_questions(_env: Env, _absence: &State) -> Vec<OpenQuestion> {
    Vec::new()
}

pub fn end_absence(_env: Env) {}

pub fn usable(_env: Env, _name: Option<&str>) -> Result<&'static str> {
    Err(Error::new("not_set_up", "this afkswitch was built without messaging. Install it with its default features."))
}

pub fn is_set_up(_env: Env) -> bool {
    false
}

pub fn checks(_env: Env) -> Vec<Check> {
    Vec::new()
}

pub use checks as rule_checks;
