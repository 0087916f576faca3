//! The hosts. Each is a private module, and nothing past this one knows a host's field names or folders.

mod antigravity;
mod claude;
mod codex;
mod copilot;
mod gemini;
mod handlers;
pub mod installed;
mod lifecycle;
mod opencode;
mod settings;
mod skills;

use crate::host_api::event::Hooks;
use crate::host_api::host::Host;

macro_rules! list {
    ($($host:ident,)*) => {
        pub static ALL: &[&Host] = &[$(&$host::HOST),*];
        /// The hook's half of each. `presence-hook` uses only this, and so links none of the rest.
        pub static HOOKS: &[&Hooks] = &[$(&$host::HOOKS),*];
    };
}

// The first is the default.
list! {
    claude,
    codex,
    gemini,
    copilot,
    opencode,
    antigravity,
}

pub static DEFAULT: &Host = ALL[0];

pub fn named(name: &str) -> Option<&'static Host> {
    ALL.iter().copied().find(|host| host.hooks.is_named(name))
}

/// Whether the watch can follow and wake this host's sessions. `presence-hook` cannot ask the [`Host`] itself.
pub fn is_watched(hooks: &Hooks) -> bool {
    [&claude::HOOKS, &codex::HOOKS].into_iter().any(|watched| std::ptr::eq(watched, hooks))
}

pub fn hooks_named(name: &str) -> Option<&'static Hooks> {
    HOOKS.iter().copied().find(|hooks| hooks.is_named(name))
}
