//! `afkswitch msg`: the sessions' line to the human's phone. The binary does the protocol, and a model only supplies words.

pub mod agent;
pub mod allow;
mod delivery;
mod health;
mod on_return;
mod open_items;
mod protocol;
mod reader;
mod reader_lock;
pub mod setup;
#[cfg(test)]
mod simulation;
mod store;
mod tool_uses;
pub mod transports;
pub mod watch;

pub use self::health::{checks, departure_warnings, is_listening, listening, usable};
pub use self::on_return::{end_absence, fetch_open_items, stored_open_items};
pub use self::protocol::questions::Ask;
pub use self::transports::config::folder as config_folder;
pub use self::watch::start::{step as watch_step, wait_for_standby};

/// The settings of a property test, which gets the same cases in every run.
#[cfg(test)]
fn seeded_cases() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 128, ..Config::default() }
}
